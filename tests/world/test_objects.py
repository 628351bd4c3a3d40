"""Fixed and free objects, and links that collide with each other."""

import numpy as np
import pytest
import trimesh
from engines import in_every_engine, in_pybullet_alone
from solids import G, along, relative_error, solid

import linkwright as lw

pytestmark = in_every_engine

AWAY = {"start.xyz": [9, 9]}
TRAY = """<robot name="tray">
  <link name="plate">
    <inertial><origin xyz="0.1 0 0"/><mass value="7"/>
      <inertia ixx="1" iyy="2" izz="2.5" ixy="0.2" ixz="0" iyz="0"/></inertial>
    <collision><geometry><box size="0.6 0.4 0.02"/></geometry></collision>
  </link>
  <link name="post"><collision><origin xyz="0 0 0.1"/><geometry><sphere radius="0.05"/></geometry></collision></link>
  <joint name="weld" type="{}"><parent link="plate"/><child link="post"/><origin xyz="0.2 0 0"/></joint>
</robot>"""


def test_a_free_object_flies_is_recorded_and_replayed(shop):
    (shop.folder / "tray.urdf").write_text(TRAY.format("fixed"))
    tray = {
        "name": "tray",
        "urdf": "tray.urdf",
        "mass": 2,
        "xyz": [1, 2, 3],
        "rpy": [0.3, 0.2, 1],
        "velocity": [1, 0, 2],
    }
    post = {"name": "post", "cylinder": [0.1, 0.6], "xyz": [-1, 0]}
    keys = {"world.objects": [post, tray], "duration": 0.6, "engine.record_every": 7}
    run = lw.simulate(solid(shop, "box", keys))
    time = run.time[:, None]
    assert run.objects["tray"].xyz == pytest.approx([1, 2, 3] + time * [1, 0, 2] - [0, 0, G / 2] * time * (time + 1e-3))
    assert run.objects["tray"].rotation[-1] == pytest.approx(run.objects["tray"].rotation[0])
    assert run.objects["post"].xyz[-1] == pytest.approx([-1, 0, 0.3])

    run.save(shop.folder / "run.npz")
    (shop.folder / "tray.urdf").unlink()
    loaded = lw.load_run(shop.folder / "run.npz")
    for other in (loaded, lw.simulate(loaded.scenario)):
        assert (other.objects["tray"].xyz == run.objects["tray"].xyz).all()
        assert (other.contacts.force == run.contacts.force).all()


@pytest.mark.parametrize("mass", [0.02, 200])
def test_a_stack_stands_and_its_forces_add_up(shop, mass):
    objects = [
        {"name": "crate", "box": [0.2, 0.2, 0.1], "xyz": [0, 0, 0.15], "rpy": [0, 0, 0.5], "mass": mass},
        {"name": "ball", "sphere": 0.05, "xyz": [0, 0, 0.25], "mass": 1},
    ]
    run = lw.simulate(solid(shop, "box", {"world.objects": objects, "duration": 0.2}))
    assert run.objects["ball"].xyz[-1] == pytest.approx([0, 0, 0.25], abs=3e-4)
    assert run.contact_force("ground")[-1] == pytest.approx([0, 0, -G * (3 + mass)], abs=1e-3 * mass)
    assert run.contact_force("crate", "body")[-1] == pytest.approx([0, 0, G * (1 + mass)], abs=1e-3 * mass)
    assert set(map(tuple, run.contacts.links)) == {("body", "ground"), ("body", "crate"), ("crate", "ball")}


@pytest.mark.parametrize("heading", [0.0, 0.7])
def test_a_robot_pushes_a_box_against_its_friction(shop, heading):
    crate = {
        "name": "crate",
        "box": [0.2, 0.4, 0.1],
        "xyz": 0.25 * along(heading)[:2],
        "rpy": [0, 0, heading],
        "mass": 3,
    }
    push = {"link": "body", "force": 20 * along(heading)}
    keys = {
        "world.objects": [crate | {"friction": 0.3}],
        "loads": [push],
        "start.rpy": [0, 0, heading],
        "duration": 0.3,
    }
    run = lw.simulate(solid(shop, "box", keys, friction=0))
    assert relative_error(run.objects["crate"].velocity[-1], (20 - 0.3 * 3 * G) / 5 * 0.3 * along(heading)) < 0.01


@pytest.mark.parametrize("turn", [0.0, 0.7])
def test_a_gripper_holds_a_box_off_its_centre_without_letting_it_swing(shop, turn):
    """All the grip on one corner of each pad would be a solution too, if contacts were quite rigid."""
    pad = '<box size="0.02 0.01 0.02"/>'
    limit = '<limit lower="-1" upper="1" effort="100" velocity="1"/>'
    parts = [
        '<link name="palm"/>',
        *(shop.link(name, 0.015, (1e-6,) * 3, shape=pad) for name in ("left", "right")),
        shop.joint("l", "palm", "left", "prismatic", (0, 0.025, 0), (0, -1, 0), limit),
        shop.joint("r", "palm", "right", "prismatic", (0, -0.025, 0), (0, 1, 0), limit + '<mimic joint="l"/>'),
    ]
    box = {"name": "box", "box": [0.04, 0.04, 0.06], "xyz": 0.003 * along(turn), "rpy": [0, 0, turn], "mass": 0.5}
    squeeze = {"kind": "sine", "drive": "torque", "amplitude": [0], "offset": [40], "omega": 1}
    world = {"base": "fixed", "ground": False, "objects": [box]}
    run = lw.simulate(
        shop.load(parts, {"world": world, "controller": squeeze, "start.rpy": [0, 0, turn], "duration": 0.2})
    )
    assert run.objects["box"].xyz[-1] == pytest.approx(0.003 * along(turn), abs=2e-4)
    assert run.objects["box"].rotation[-1, 2, 2] == pytest.approx(1, abs=1e-4)
    assert run.contact_force("box", "left")[-1] @ along(turn + np.pi / 2) == pytest.approx(-20, rel=0.01)


@in_pybullet_alone
def test_a_fixed_mesh_is_hollow_and_a_free_one_is_its_hull(shop):
    trimesh.creation.annulus(200, 300, 100).export(shop.folder / "ring.stl")
    ring = {"name": "ring", "mesh": "ring.stl", "scale": 0.001}
    keys = {"start.xyz": [0, 0, 0.25], "duration": 0.3}
    scenario = solid(shop, "sphere", keys | {"world.objects": [ring]})
    assert lw.simulate(scenario).xyz[-1, 2] == pytest.approx(0.1, abs=1e-4)
    assert lw.simulate(lw.load(scenario, {"start.xyz": [0.25, 0, 0.25]})).xyz[-1, 2] == pytest.approx(0.2, abs=1e-4)
    scenario = solid(shop, "sphere", keys | {"world.objects": [ring | {"mass": 5}]})
    assert lw.simulate(scenario).xyz[-1, 2] == pytest.approx(0.2, abs=1e-3)
    assert any("object 'ring' collides as its convex hull" in note for note in scenario.notes)


def test_a_snapshot_restores_the_objects(shop):
    ball = {"name": "ball", "sphere": 0.05, "xyz": [0.02, 0, 0.2], "mass": 1, "restitution": 0.6}
    simulator = lw.Simulator(solid(shop, "box", {"world.objects": [ball]}))

    def after(steps):
        for _ in range(steps):
            simulator.step()
        return simulator.state.objects["ball"].xyz

    assert after(0) == pytest.approx([0.02, 0, 0.2])
    after(90)
    snapshot, later = simulator.snapshot(), after(60)
    simulator.restore(snapshot)
    assert (after(60) == later).all()
    assert later == pytest.approx(simulator.trajectory().objects["ball"].xyz[-1])


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"box": [1, 1, 1]}, r"world\.objects\.0\.name: is required"),
        ({"name": "a"}, r"world\.objects\.0: 'a' has no shape; give exactly one of box"),
        ({"name": "a", "box": [1, 1, 1], "sphere": 1}, r"'a' has box and sphere"),
        ({"name": "a", "box": [1, 1]}, r"world\.objects\.0\.box: .*at least 3"),
        ({"name": "a", "sphere": 0}, r"world\.objects\.0\.sphere: should be greater than 0"),
        ({"name": "a", "sphere": 1, "mass": 0}, r"world\.objects\.0\.mass: should be greater than 0"),
        ({"name": "a", "sphere": 1, "restitution": 2}, r"world\.objects\.0\.restitution"),
        ({"name": "a", "sphere": 1, "velocity": [1, 0, 0]}, r"'a' has a velocity, but is fixed"),
        ({"name": "a", "sphere": 1, "scale": 2}, r"'a' has a scale, which only a mesh takes"),
        ({"name": "body", "sphere": 1}, r"world\.objects\.0\.name: 'body' is the name of"),
        ({"name": "a", "mesh": "none.stl"}, r"world\.objects\.0\.mesh \('a'\): .*cannot find .*none\.stl"),
        ({"name": "a", "urdf": "none.urdf"}, r"world\.objects\.0\.urdf \('a'\): .*none\.urdf: cannot read it"),
        ({"name": "a", "urdf": "hinged.urdf"}, r"hinged\.urdf: joint 'weld' moves, and an object is rigid"),
        ({"name": "a", "sphere": 0.1, "xyz": [9.1, 9]}, r"link 'body' starts 0\.\d+ m inside object 'a'"),
        ({"name": "a", "sphere": 0.1, "xyz": [0, 0, 0], "mass": 1}, r"\('a'\): starts 0\.1 m inside the ground"),
        ({"name": "a", "sphere": 0.1, "mass": 1e7}, r"world\.objects\.0\.mass: 'a' has 5e\+06 times the robot's mass"),
    ],
)
def test_a_bad_object_is_refused_by_name(shop, item, message):
    (shop.folder / "hinged.urdf").write_text(TRAY.format("continuous"))
    with pytest.raises(lw.InputError, match=message):
        lw.simulate(solid(shop, "box", AWAY | {"world.objects": [item]}))


def test_keys_that_do_less_than_they_seem_to_get_a_note():
    world = {"wind": [1, 0, 0], "self_collision": True, "friction": 0.1, "objects": [{"name": "a", "sphere": 1}]}
    notes = " ".join(lw.load("two-link-snake", {"world": world}).notes)
    for words in (
        "world.wind acts through <drag>",
        "self_collision does nothing",
        "lowers only to 1;",
        "no <collision>",
    ):
        assert words in notes


def folding_arm(shop, self_collision, reach=0.3):
    """A ball swings about z, on a link that is two joints from a fixed ball in its way at an angle of 2 rad."""
    ball = '<sphere radius="0.05"/>'
    parts = [
        shop.link("base", shape=ball),
        shop.link("hub", shape=ball),
        shop.link("arm", moments=(0.01,) * 3, shape=ball),
        shop.link("tip", 0.1, (1e-4,) * 3, shape=ball),
        shop.joint("lock", "base", "hub", "prismatic", -0.3 * along(2.0), extra='<limit lower="0" upper="0"/>'),
        shop.joint("swing", "hub", "arm"),
        shop.joint("weld", "arm", "tip", "fixed", reach * along(0.0)),
    ]
    torque = {"kind": "sine", "drive": "torque", "joints": ["swing"], "amplitude": [0], "offset": [0.6], "omega": 1}
    world = {"base": "fixed", "ground": False, "gravity": [0, 0, 0], "self_collision": self_collision}
    return shop.load(parts, {"world": world, "controller": torque, "duration": 0.6})


def test_links_stop_each_other_only_if_asked(shop):
    assert lw.simulate(folding_arm(shop, False)).joint("swing")[-1] > 3
    run = lw.simulate(folding_arm(shop, True))
    half_angle = np.arcsin(0.05 / 0.3)
    assert run.joint("swing")[-1] == pytest.approx(2 - 2 * half_angle, abs=1e-3)
    assert np.cross(0.3 * along(2.0), run.contact_force("base", "tip")[-1])[2] == pytest.approx(0.6, rel=0.3)
    assert set(map(tuple, run.contacts.links)) == {("base", "tip")}


def test_links_that_start_inside_each_other_pass_through_with_a_remark(shop):
    run = lw.simulate(lw.load(folding_arm(shop, True), {"start.joints.swing": 2.0, "duration": 0.1}))
    assert not run.contacts
    assert "pass through each other: 'base' with 'tip'" in str(run.events[0])
