"""Terrain and objects in pictures, and the overlays on them."""

import numpy as np
import pytest
from PIL import Image
from pytest import approx

import linkwright as lw
from linkwright.viewer.displays.pybullet.camera import Camera
from linkwright.viewer.overlays import Overlays
from linkwright.viewer.sources import Live, Replay

SIZE = (120, 90)
RAMP = {"kind": "heightmap", "heights": [[0, 2], [1, 3]], "size": [6, 6]}


def ball(shop, keys):
    """A green ball of radius 0.1 m."""
    sphere = '<geometry><sphere radius="0.1"/></geometry>'
    visual = f'<visual>{sphere}<material name="green"><color rgba="0 1 0 1"/></material></visual>'
    link = shop.link("ball", 2.0, (0.008,) * 3, shape='<sphere radius="0.1"/>').replace("</link>", f"{visual}</link>")
    return shop.load([link], {"duration": 0.01} | keys)


def picture(run):
    return np.asarray(Camera(run.scenario, run.posture, SIZE)(0.0, run.posture[0]), dtype=int)


def green(image):
    return image[..., 1] > image[..., 0] + 80


def amber(image):
    return (image[..., 0] > image[..., 2] + 80) & (image[..., 1] > image[..., 2] + 50)


@pytest.mark.parametrize(
    "terrain",
    [
        {"kind": "slope", "angle": 0.7, "heading": -1.0},
        {"kind": "stairs", "rise": 0.4, "run": 0.6, "start": -2.0, "heading": -1.0, "width": 20},
        {"kind": "stairs", "rise": -0.4, "run": 0.6, "start": -2.0, "width": 20},
        RAMP,
        RAMP | {"heights": np.add.outer(np.linspace(0, 1, 300), np.linspace(0, 2, 300)).tolist()},
    ],
    ids=["slope", "up", "down", "map", "large map"],
)
def test_the_ground_is_drawn_where_it_is(shop, terrain):
    """It hides nothing of a ball that rests on it, and all of one that is buried just under it."""
    resting = lw.simulate(ball(shop, {"world.terrain": terrain, "start.xyz": [0.1, 0.05]}))
    alone = green(picture(lw.simulate(ball(shop, {})))).sum()
    camera = Camera(resting.scenario, resting.posture, SIZE)
    depth = 2.05 * (resting.xyz[0, 2] - resting.scenario.environment.ground.height(resting.xyz[0, :2]))
    buried = ball(shop, {"world.ground": False, "start.xyz": (resting.xyz[0] - (0, 0, depth)).tolist()})
    seen = [green(np.asarray(camera(0.0, state), dtype=int)).sum() for state in (resting.posture[0], buried.start)]
    assert seen == [approx(alone, rel=0.05), 0]


def test_the_camera_looks_past_a_wall(shop):
    wall = {"name": "wall", "box": [3, 0.05, 2], "xyz": [0, -0.25]}
    behind, alone = (green(picture(lw.simulate(ball(shop, {"world.objects": each})))).sum() for each in ([wall], []))
    assert behind == approx(alone, rel=0.05)


def test_a_free_object_is_replayed(shop):
    pebble = {"name": "pebble", "sphere": 0.02, "mass": 0.1, "xyz": [0.13, -0.08, 0.2]}
    lw.simulate(ball(shop, {"world.objects": [pebble], "duration": 0.18})).save(shop.folder / "run.npz")
    run = lw.load_run(shop.folder / "run.npz")
    lw.render(run, shop.folder / "run.png", size=SIZE)
    image = np.asarray(Image.open(shop.folder / "run.png"), dtype=int)
    stills = image.reshape(2, SIZE[1], 3, SIZE[0], 3).swapaxes(1, 2).reshape(6, SIZE[1], SIZE[0], 3)
    rows = np.array([np.nonzero(amber(still))[0].mean() for still in stills])
    assert (rows - rows[0]) / (rows[-1] - rows[0]) == approx(np.linspace(0, 1, 6) ** 2, abs=0.06)  # free fall

    for source in (Replay(run), Live(run.scenario)):
        source.play(0.1)
        assert source.sample().objects["pebble"].xyz[2] == approx(0.2 - 9.81 * 0.1**2 / 2, abs=2e-3)


def test_a_run_whose_object_has_lost_its_mesh_is_drawn_with_a_note(shop):
    mesh = shop.folder / "rock.obj"
    mesh.write_text("v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4")
    rock = {"name": "rock", "mesh": "rock.obj", "mass": 1, "xyz": [0.1, -0.1]}
    run = lw.simulate(ball(shop, {"world.objects": [rock]}))
    assert amber(picture(run)[15:]).sum() > 50
    run.save(shop.folder / "run.npz")
    mesh.unlink()
    run = lw.load_run(shop.folder / "run.npz")
    assert "rock.obj" in Camera(run.scenario, run.posture, SIZE)._scene.note
    assert green(picture(run)).any()


@pytest.mark.parametrize("live", [False, True], ids=["replay", "live"])
def test_overlays_stand_on_the_slope(shop, live):
    angle, heading = 0.4, 2.0
    normal = np.array([-np.sin(angle) * np.cos(heading), -np.sin(angle) * np.sin(heading), np.cos(angle)])
    downhill = np.cross(normal, np.cross(normal, (0, 0, 1))) / np.sin(angle)
    keys = {
        "world.terrain": {"kind": "slope", "angle": angle, "heading": heading},
        "start.xyz": [1, 2],
        "duration": 0.2,
    }
    scenario = shop.load([shop.link("box", shape='<box size="0.3 0.2 0.1"/>')], keys | {"links.box.friction": 0.2})
    source = Live(scenario) if live else Replay(lw.simulate(scenario))
    source.play(0.1)
    lines = Overlays(scenario, 0.2).lines({"forces", "slip", "mass", "polygon"}, source.sample())

    def ends(overlay):
        return np.array([line[:2] for (name, _), line in lines.items() if name == overlay]).swapaxes(0, 1)

    assert ends("mass")[1, -1] @ normal == approx(0, abs=1e-9)
    assert ends("polygon")[0] @ normal == approx([0] * 4, abs=2e-3)
    start, end = ends("forces")
    assert start @ normal == approx(0, abs=1e-3)
    for arrows, direction in zip(np.split(end - start, 2), (normal, -downhill), strict=True):
        assert arrows.sum(axis=0) / np.linalg.norm(arrows.sum(axis=0)) == approx(direction, abs=0.01)
    start, end = ends("slip")
    speed = 9.81 * (np.sin(angle) - 0.2 * np.cos(angle)) * 0.1
    assert (end - start)[0] == approx(0.5 * speed * downhill, abs=2e-3)
