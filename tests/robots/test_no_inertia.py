"""A robot without inertias can be inspected, drawn and assembled, and `estimate_inertia` lets it run."""

import json
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh
from input_samples import INERTIAL, joint, write
from PIL import Image
from scipy.spatial.transform import Rotation

import linkwright as lw
from linkwright.viewer.preview import kinematic_preview
from linkwright.wholebody import Body

ARM = Path(__file__).parent / "as_found/no-inertia.urdf"
BALL = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
PUSH = {"controller": {"kind": "step", "drive": "torque", "target": [1 / 150]}}
"""At 1000 kg/m³ the boom has 4 kg and 1/150 kg·m², so it turns by 0.5 rad in a second."""


def test_inspect_and_render_work_and_say_what_is_missing(command, tmp_path):
    status, out, _ = command("inspect", ARM, "--json")
    assert (status, "estimate_inertia" in json.loads(out)["locomotion"]["reason"]) == (0, True)
    status, _, errors = command("render", ARM, "--out", tmp_path / "arm.png", "--width", 64)
    assert (status, "no simulation" in errors) == (0, True)
    assert np.asarray(Image.open(tmp_path / "arm.png"))[:35, :64].std() > 10


def test_a_linkage_needs_no_mass_and_is_drawn_on_its_gait(tmp_path):
    gait = {"controller": {"kind": "sine", "joints": ["crank"], "amplitude": [0.3]}, "duration": 0.2}
    whole = lw.load("four-bar", gait | {"start.joints.crank": None, "start.hold": None})
    path = write(tmp_path / "four-bar.urdf", re.sub(r"(?s)<inertial>.*?</inertial>", "", whole.robot.urdf))
    bare = lw.load(whole, {"robot": str(path), "parameters": None})
    assert bare.robot.mass == 0
    assert lw.linkage(bare).assemble([0.4]) == pytest.approx(lw.linkage(whole).assemble([0.4]), abs=1e-12)
    assert kinematic_preview(bare)[0].positions[-1] == pytest.approx(lw.predict(whole).positions[-1], abs=1e-8)


@pytest.mark.parametrize("function", [lw.simulate, lw.predict, lw.check, lw.reduce, lw.Simulator, lw.optimize])
def test_what_needs_mass_refuses_with_the_remedy(function):
    with pytest.raises(lw.InputError, match=r"no-inertia: joint 'turn' moves no mass.*estimate_inertia"):
        function(lw.load(ARM, PUSH))


def test_every_massless_joint_is_named(shop):
    parts = [shop.link("a"), '<link name="b"/><link name="c"/>', joint("j", "a", "b"), joint("k", "a", "c")]
    with pytest.raises(lw.InputError, match="joint 'j' moves no mass, nor 'k'"):
        lw.simulate(shop.load(parts))


def test_the_estimate_runs_it_and_says_what_it_did():
    scenario = lw.load(ARM, PUSH | {"estimate_inertia": 1000})
    assert "'boom' (4 kg) as solids of 1000 kg/m³" in scenario.notes[0]
    assert lw.predict(scenario).joint("turn")[-1] == pytest.approx(0.5, abs=1e-9)
    assert lw.simulate(scenario).joint("turn")[-1] == pytest.approx(0.5, abs=6e-4)
    assert lw.load(scenario, {"estimate_inertia": 2000}).robot.mass == pytest.approx(8)
    assert lw.load(scenario, {"estimate_inertia": None}).robot.mass == 0


def test_a_root_that_gets_mass_is_free_however_the_density_is_given(tmp_path):
    path = write(tmp_path / "ball.urdf", ARM.read_text().replace('"base"/>', f'"base">{BALL}</link>', 1))
    massless = lw.load(path)
    fresh, varied = (lw.load(source, {"estimate_inertia": 1000}) for source in (path, massless))
    assert (massless.free_base, varied.free_base) == (False, True)
    assert (varied.settings, varied.notes) == (fresh.settings, fresh.notes)


def part(folder, shapes, keys=None, tag="collision"):
    """A link of shapes that are all turned alike, each given with its position."""
    elements = [
        f'<{tag}><origin xyz="{xyz}" rpy="0.3 -0.5 0.9"/><geometry>{shape}</geometry></{tag}>' for shape, xyz in shapes
    ]
    path = write(folder / "part.urdf", f'<robot name="r"><link name="part">{"".join(elements)}</link></robot>')
    return lw.load(path, {"estimate_inertia": 700, "world.ground": False, "duration": 0.002} | (keys or {}))


def properties(link):
    return np.r_[link.mass, link.com, link.inertia.ravel()]


PRIMITIVES = [
    ('<box size="0.2 0.4 0.6"/>', 'type="box" size="0.1 0.2 0.3"', "1 0 0"),
    ('<cylinder radius="0.1" length="0.6"/>', 'type="cylinder" size="0.1 0.3"', "0 2 0"),
    ('<capsule radius="0.1" length="0.6"/>', 'type="capsule" size="0.1 0.3"', "0 0 -1"),
    ('<sphere radius="0.2"/>', 'type="sphere" size="0.2"', "1 1 1"),
]


@pytest.mark.parametrize("shapes", [*([shape] for shape in PRIMITIVES), PRIMITIVES])
def test_primitives_have_mujocos_inertia(shapes, tmp_path):
    geoms = "".join(f'<geom {geom} pos="{xyz}" euler="0.3 -0.5 0.9" density="700"/>' for _, geom, xyz in shapes)
    compiler = '<compiler angle="radian" eulerseq="XYZ"/>'
    body = mujoco.MjModel.from_xml_string(
        f"<mujoco>{compiler}<worldbody><body>{geoms}</body></worldbody></mujoco>"
    ).body(1)
    axes = Rotation.from_quat(np.roll(body.iquat, -1)).as_matrix()
    expected = np.r_[body.mass, body.ipos, (axes * body.inertia @ axes.T).ravel()]
    scenario = part(tmp_path, [(shape, xyz) for shape, _, xyz in shapes])
    assert properties(scenario.robot.links[0]) == pytest.approx(expected, rel=1e-5, abs=1e-12)  # its axes are iterated
    assert any("counts twice" in note for note in scenario.notes) == (len(shapes) > 1)


@pytest.mark.parametrize("kind", ["closed", "inside out", "open"])
def test_a_scaled_and_mirrored_mesh_has_the_inertia_of_its_box(kind, tmp_path):
    cube = trimesh.creation.box()
    faces = {"closed": cube.faces, "inside out": cube.faces[:, ::-1], "open": cube.faces[1:]}[kind]
    trimesh.Trimesh(cube.vertices, faces).export(tmp_path / "cube.stl")
    box = part(tmp_path, [('<box size="0.2 0.4 0.6"/>', "1 2 3")])
    mesh = part(tmp_path, [('<mesh filename="cube.stl" scale="0.2 -0.4 0.6"/>', "1 2 3")])
    assert properties(mesh.robot.links[0]) == pytest.approx(properties(box.robot.links[0]), rel=1e-12)
    assert any("convex hull" in note for note in mesh.notes) == (kind == "open")


def test_a_hollow_mesh_is_hollow_and_its_estimate_outlives_it(tmp_path):
    tube = trimesh.creation.annulus(0.25, 0.5, 1)
    tube.export(tmp_path / "tube.stl")
    scenario = part(tmp_path, [('<mesh filename="tube.stl"/>', "0 0 0")], tag="visual")
    link = scenario.robot.links[0]
    assert link.mass == pytest.approx(700 * 16 * np.sin(np.pi / 16) * (0.5**2 - 0.25**2), rel=1e-6)
    assert np.linalg.eigvalsh(link.inertia) == pytest.approx(700 * tube.principal_inertia_components, rel=1e-6)
    assert "from visual shapes" in scenario.notes[1]
    lw.simulate(scenario).save(tmp_path / "run.npz")
    (tmp_path / "tube.stl").unlink()
    stored = lw.load_run(tmp_path / "run.npz").scenario
    assert (stored.robot.mass, stored.notes[:2]) == (link.mass, scenario.notes[:2])
    with pytest.raises(lw.InputError, match=r"estimate_inertia: link 'part'.*tube\.stl"):
        lw.load(scenario, {"estimate_inertia": 800})


def cube(side, x=0.0, inward=False):
    mesh = trimesh.creation.box([side] * 3).apply_translation([x, 0, 0])
    return mesh.triangles[:, ::-1] if inward else mesh.triangles


@pytest.mark.parametrize(
    ("objects", "volume", "may_overlap"),
    [
        ([cube(2), cube(1, inward=True)], 7, False),
        (list(cube(2)[:, None]), 8, False),
        ([cube(2), cube(1, x=3, inward=True)], 9, True),
        ([cube(2), cube(2, x=0.5)], 16, True),
    ],
    ids=["hollow", "one object for each triangle", "one body inside out", "overlapping"],
)
def test_the_objects_of_an_obj_file_make_one_solid(objects, volume, may_overlap, tmp_path):
    lines = []
    for number, triangles in enumerate(objects):
        lines.append(f"o part{number}")
        for triangle in triangles:
            lines += [*("v {} {} {}".format(*vertex) for vertex in triangle), "f -3 -2 -1"]
    write(tmp_path / "parts.obj", "\n".join(lines))
    scenario = part(tmp_path, [('<mesh filename="parts.obj"/>', "0 0 0")])
    assert scenario.robot.mass == pytest.approx(700 * volume, rel=1e-12)
    assert any("counts twice" in note for note in scenario.notes) == may_overlap


def test_a_robot_without_mass_has_no_centre_of_mass():
    scenario = lw.load(ARM)
    for ask in (lambda: scenario.start.centre_of_mass(scenario.robot), lambda: Body(scenario.robot, scenario.start)):
        with pytest.raises(lw.InputError, match="has no mass"):
            ask()


def test_point_masses_in_a_line_are_free_once_they_start_bent(shop):
    parts = [shop.link("a", moments=(0, 0, 0)), shop.link("b", moments=(0, 0, 0))]
    parts += [shop.joint("weld", "a", "b", "fixed", xyz=(1, 0, 0))]
    parts += [shop.link("c", moments=(0, 0, 0), xyz=(1, 0, 0)), shop.joint("j", "b", "c")]
    assert [shop.load(parts, {"start.joints.j": angle}).free_base for angle in (0, 1)] == [False, True]


def test_an_inertial_is_kept_and_mass_that_may_count_twice_is_noted(shop):
    parts = [f'<link name="a">{INERTIAL}{BALL}</link><link name="b">{BALL}</link>', joint("j", "a", "b", "fixed")]
    scenario = shop.load(parts, {"estimate_inertia": 750})
    assert [link.mass for link in scenario.robot.links] == pytest.approx([0.5, np.pi])
    assert "'b' though welded to other mass" in scenario.notes[1]


@pytest.mark.slow
def test_a_sweep_varies_the_density_of_visual_shapes(tmp_path):
    path = write(tmp_path / "arm.urdf", ARM.read_text().replace("collision", "visual"))
    scenario = lw.load(path, PUSH | {"estimate_inertia": 1000})
    result = lw.sweep(scenario, tmp_path / "out", vary={"estimate_inertia": [500, 2000]}, solver="theory", workers=1)
    assert [row["energy"] for row in result.rows] == pytest.approx([1 / 150, 0.25 / 150], rel=1e-5)
