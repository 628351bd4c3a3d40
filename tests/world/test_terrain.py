"""Each kind of terrain has the shape that its keys say, in the engine too, and bad keys are refused by name."""

import numpy as np
import pytest
from engines import in_every_engine, in_pybullet_alone
from PIL import Image
from solids import G, along, kinds, relative_error, slope, solid

import linkwright as lw

pytestmark = in_every_engine

MAP = [[0.0, 0.1, 0.4], [-0.2, 0.0, 0.3]]  # its first row is at y = 1, and its columns at x = -2, 0 and 2
STAIRS = {"kind": "stairs", "rise": 0.1, "run": 0.3, "steps": 3, "start": 0.5, "heading": 0.7, "landing": 1}
DRIVE = {"kind": "sine", "drive": "velocity", "amplitude": [0, 0], "offset": [8, 8], "omega": 1}


def height_at(shop, terrain, xy):
    """The ground's height as a ray of the engine finds it, and as a small ball is placed on it."""
    sensor = {"kind": "range", "link": "body", "rpy": [0, np.pi / 2, 0], "max_range": 10}
    keys = {"world.terrain": terrain, "start.xyz": [*xy, 5], "sensors.down": sensor}
    measured = 5 - lw.Simulator(solid(shop, "sphere", keys)).state.sensors["down"].item()
    placed = solid(shop, "sphere", {"world.terrain": terrain, "start.xyz": xy}, size=1e-4).start.root.xyz[2]
    return [measured, placed]


@pytest.mark.parametrize(
    ("terrain", "xy", "height"),
    [
        (slope(0.3, 0.7), 2 * along(0.7)[:2], 2 * np.tan(0.3)),
        (slope(-0.3, 0.7), [-np.sin(0.7), np.cos(0.7)], 0),
        *((STAIRS, x * along(0.7)[:2], z) for x, z in ((0.45, 0), (0.55, 0.1), (0.85, 0.2), (2.05, 0.3), (2.15, 0))),
        *(
            (STAIRS | {"rise": -0.1}, x * along(0.7)[:2], z)
            for x, z in ((0.45, 0), (0.55, -0.1), (0.85, -0.2), (9, -0.3))
        ),
        *(
            ({"kind": "heightmap", "heights": MAP, "size": [4, 2], "xy": [10, 0], "scale": 2}, (10 + x, y), 2 * z)
            for x, y, z in ((1.9, 0.99, 0.3845), (-1.9, -0.99, -0.189), (1, -0.9, 0.155), (1, 0.9, 0.245), (9, 0, -0.2))
        ),
    ],
)
def test_the_ground_has_its_height(shop, terrain, xy, height):
    assert height_at(shop, terrain, list(xy)) == pytest.approx([height] * 2, abs=3e-4)


def test_rough_ground_is_seeded_and_within_its_height(shop):
    def heights(seed):
        terrain = {"kind": "rough", "height": 0.05, "size": [2, 2], "seed": seed}
        return np.array([height_at(shop, terrain, [x, 0.13]) for x in (-0.72, 0.04, 0.55)])

    first = heights(1)
    assert first[:, 0] == pytest.approx(first[:, 1], abs=1e-4)
    assert ((first > 0) & (first < 0.05)).all()
    assert (first == heights(1)).all()
    assert np.abs(first - heights(2)).max() > 0.005


@pytest.mark.parametrize(
    "text",
    [
        "0,0.1,0.4\n-0.2,0,0.3\n",
        "\ufeff0;0,1;0,4;\r\n-0,2;0;0,3;\r\n;;\r\n",
        "# metres\n0  0.1 4e-1\n\n-0.2 0 0.3",
        '"0"\t0.1\t0.4\n-0.2\t0\t0.3',
    ],
)
def test_a_table_as_people_save_it_travels_with_its_run(shop, text):
    (shop.folder / "map é.csv").write_text(text, newline="")
    keys = {"world.terrain": {"kind": "heightmap", "file": "map é.csv", "size": [4, 2]}, "start.xyz": [1, 0.2]}
    run = lw.simulate(solid(shop, "sphere", keys | {"duration": 0.05}))
    inline = lw.load(run.scenario, {"world.terrain.file": None, "world.terrain.heights": MAP})
    assert (lw.simulate(inline).xyz == run.xyz).all()
    run.scenario.save(shop.folder / "elsewhere/copy.toml")
    assert (lw.load(shop.folder / "elsewhere/copy.toml").start.root.xyz == run.xyz[0]).all()
    run.save(shop.folder / "run.npz")
    (shop.folder / "map é.csv").unlink()
    assert (lw.simulate(lw.load_run(shop.folder / "run.npz").scenario).xyz == run.xyz).all()


def test_a_row_that_starts_with_a_spreadsheets_error_is_no_comment(shop):
    (shop.folder / "map.csv").write_text("0,0\n#DIV/0!,1\n0,0\n")
    with pytest.raises(lw.InputError, match="line 2, column 1 holds '#DIV/0!'"):
        solid(shop, "box", {"world.terrain": {"kind": "heightmap", "file": "map.csv", "size": [4, 2]}})


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535)])
def test_an_image_is_read_from_black_to_white(shop, dtype, white):
    Image.fromarray(np.array([[white, white], [0, 0]], dtype=dtype)).save(shop.folder / "map.png")
    terrain = {"kind": "heightmap", "file": "map.png", "size": [2, 2], "scale": 0.4}
    assert height_at(shop, terrain, [0.3, 0.5]) == pytest.approx([0.3, 0.3], abs=1e-4)


@pytest.mark.parametrize(
    ("terrain", "message"),
    [
        ({"kind": "stair"}, r"world\.terrain: unknown kind 'stair' \(did you mean 'stairs'"),
        ({"angle": 0.1}, r"world\.terrain: needs a table with a kind"),
        ("rough", r"world\.terrain: needs a table with a kind"),
        ({"kind": "slope"}, r"world\.terrain\.angle: is required"),
        ({"kind": "slope", "angle": 10}, r"world\.terrain: angle is 10.*give radians"),
        ({"kind": "slope", "angle": 0.1, "rise": 1}, r"world\.terrain: unknown key 'rise'"),
        (STAIRS | {"rise": 0}, r"world\.terrain: rise is zero"),
        (STAIRS | {"run": -1}, r"world\.terrain\.run: should be greater than 0"),
        (STAIRS | {"steps": 201}, r"world\.terrain\.steps: should be less than or equal to 200"),
        ({"kind": "rough", "height": float("nan")}, r"world\.terrain\.height"),
        ({"kind": "rough", "height": 0.1, "cell": 1e-5}, r"world\.terrain: .* past the limit of 1,100,000; raise cell"),
        ({"kind": "heightmap", "size": [1, 1]}, r"world\.terrain: a heightmap needs either file or heights"),
        ({"kind": "heightmap", "size": [1, 1], "heights": [[0, 0], [0]]}, r"rows of different lengths"),
        ({"kind": "heightmap", "size": [1, 1], "heights": [[0, 0]]}, r"at least two rows of two"),
        ({"kind": "heightmap", "size": [1, 1], "file": "none.csv"}, r"world\.terrain: .*none\.csv: cannot read it"),
        ({"kind": "heightmap", "size": [1, 1], "file": "header.csv"}, r"header\.csv: line 1, column 1 holds 'x'"),
        ({"kind": "heightmap", "size": [1, 1], "file": "ragged.csv"}, r"ragged\.csv: line 2 has 1 heights"),
        ({"kind": "heightmap", "size": [1, 1], "file": "text.png"}, r"text\.png: cannot read it as an image"),
    ],
)
def test_bad_terrain_is_refused_by_name(shop, terrain, message):
    for name, text in (("header.csv", "x,y\n0,0\n0,0"), ("ragged.csv", "0,0\n0"), ("text.png", "0,0\n0,0")):
        (shop.folder / name).write_text(text)
    with pytest.raises(lw.InputError, match=message):
        solid(shop, "box", {"world.terrain": terrain})


def test_terrain_needs_a_ground_and_a_start_above_it(shop):
    with pytest.raises(lw.InputError, match=r"world\.terrain: there is no ground"):
        solid(shop, "box", {"world.terrain": STAIRS, "world.ground": False})
    with pytest.raises(lw.InputError, match=r"start\.xyz: the robot starts 0\.05 m inside the ground"):
        lw.simulate(solid(shop, "box", {"world.terrain": STAIRS, "start.xyz": [1.2, 1, 0.3]}))


@pytest.mark.parametrize("heading", [0.0, 0.7])
@pytest.mark.parametrize("rise", [0.004, -0.004])
def test_wheels_take_stairs(heading, rise):
    stairs = {"kind": "stairs", "rise": rise, "run": 0.1, "steps": 2, "start": 0.1, "heading": heading}
    keys = {"world.terrain": stairs, "start.rpy": [0, 0, heading], "controller": DRIVE, "duration": 1.5}
    run = lw.simulate(lw.load("differential-drive", keys | {"start.velocity": 0.4 * along(heading)}))
    assert run.displacement[2] == pytest.approx(2 * rise, abs=1e-5)
    assert relative_error(run.displacement[:2], 0.6 * along(heading)[:2]) < 0.02
    assert "fall" not in kinds(run)


@pytest.mark.parametrize("name", ["differential-drive", "bicycle", "two-link-snake"])
@pytest.mark.parametrize(
    "world",
    [
        {"objects": [{"name": "far", "sphere": 1, "xyz": [50, 0]}]},
        {"terrain": {"kind": "rough", "height": 0, "cell": 0.7}},
    ],
)
def test_wheels_on_level_terrain_go_where_the_theory_says(name, world):
    scenario = lw.load(name, {"duration": 1, "engine.time_step": 1e-3})
    run = lw.simulate(lw.load(scenario, {"world": world}))
    assert relative_error(run.displacement, lw.predict(scenario).displacement) < 0.01


@pytest.mark.parametrize("heading", [0.0, 2.0])
def test_a_disc_rolls_down_a_sloping_height_map(shop, heading):
    x, y = np.meshgrid(np.linspace(-2, 2, 9), np.linspace(2, -2, 9))
    terrain = {"kind": "heightmap", "heights": -0.2 * (np.cos(heading) * x + np.sin(heading) * y), "size": [4, 4]}
    disc = [shop.link("disc", 1, (0.0025, 0.005, 0.0025)), shop.tag("rolling", "disc", radius=0.1, axis=(0, 1, 0))]
    run = lw.simulate(shop.load(disc, {"world.terrain": terrain, "start.rpy": [0, 0, heading], "duration": 0.6}))
    assert np.linalg.norm(run.displacement) == pytest.approx(G * np.sin(np.arctan(0.2)) / 3 * 0.6**2, rel=0.01)


@pytest.mark.parametrize("terrain", [slope(0.2, 0), {"kind": "heightmap", "size": [9, 9], "heights": [[0.4] * 2] * 2}])
def test_a_start_under_the_terrain_is_refused(shop, terrain):
    with pytest.raises(lw.InputError, match=r"start\.xyz: the robot starts 0\.3\d* m inside the ground"):
        solid(shop, "box", {"world.terrain": terrain, "start.xyz": [2, 0, 0.1]})
    with pytest.raises(lw.InputError, match=r"\('a'\): starts 0\.\d+ m inside the ground"):
        solid(
            shop,
            "box",
            {"world.terrain": terrain, "world.objects": [{"name": "a", "sphere": 0.1, "xyz": [2, 0, 0.1], "mass": 1}]},
        )


def test_a_tilt_that_fits_the_terrain_is_kept():
    terrain = {"kind": "heightmap", "size": [4, 4], "heights": [[0.4, 0], [0.4, 0]]}
    run = lw.simulate(
        lw.load("differential-drive", {"world.terrain": terrain, "start.rpy": [0, np.arctan(0.1), 0], "duration": 0.01})
    )
    assert run.rpy[[0, -1], 1] == pytest.approx(np.arctan(0.1), abs=1e-3)


@pytest.mark.parametrize(("speed", "passes"), [(5, False), (300, True)])
@in_pybullet_alone
def test_passing_through_the_terrain_is_reported(shop, speed, passes):
    terrain = {"kind": "heightmap", "size": [4, 4], "heights": [[1, 1], [1, 1]]}
    keys = {"world.terrain": terrain, "start.xyz": [0.5, 0, 1.15], "start.velocity": [0, 0, -speed], "duration": 0.02}
    run = lw.simulate(solid(shop, "sphere", keys))
    assert (run.xyz[-1, 2] < 1) == passes
    assert any("'body' passed through the terrain" in str(event) for event in run.events) == passes
