"""`detect_wheels` turns the wheels and casters of a plain URDF into tags, and nothing else."""

import itertools
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
import trimesh

import linkwright as lw
from linkwright.elements import Caster, Rolling, Support
from linkwright.robots.ground import links_against_ground, support_gaps

DATA = Path(pybullet_data.getDataPath())
ON = {"detect_wheels": True}
QUARTER = np.pi / 2
R, TRACK = 0.1, 0.4
_numbers = itertools.count()


def words(values):
    return " ".join(repr(float(value)) for value in values)


def shape(kind, xyz=(0, 0, 0), rpy=(0, 0, 0), element="collision", **sizes):
    attributes = " ".join(f'{key}="{value}"' for key, value in sizes.items())
    origin = f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/>'
    return f"<{element}>{origin}<geometry><{kind} {attributes}/></geometry></{element}>"


def cylinder(radius=R, length=0.04, **keys):
    return shape("cylinder", radius=radius, length=length, **keys)


def link(name, content="", mass=0.5, com=(0, 0, 0), moment=0.002):
    inertia = f'<inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><origin xyz="{words(com)}"/><mass value="{mass}"/>{inertia}</inertial>' if mass else ""
    return f'<link name="{name}">{inertial}{content}</link>'


def joint(child, parent="body", xyz=(0, 0, 0), rpy=(0, 0, 0), kind="continuous", axis=(0, 0, 1), extra=""):
    """The joint that carries a link. Its name is the link's, with "_j" added."""
    return (
        f'<joint name="{child}_j" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><axis xyz="{words(axis)}"/>{extra}</joint>'
    )


def wheel(name, xyz, content=None, rpy=(-QUARTER, 0, 0), **keys):
    """A link that spins about its z axis, which points to the robot's left."""
    return link(name, cylinder() if content is None else content) + joint(name, xyz=xyz, rpy=rpy, **keys)


def axle(content=None, x=0.0, prefix="", **keys):
    return [wheel(prefix + name, (x, y * TRACK / 2, 0), content, **keys) for name, y in (("a", 1), ("b", -1))]


def skid(name, x, gap=0.0, y=0.0, content=None):
    """A welded link whose shape, by default a ball, reaches to `gap` above the ground."""
    content = shape("sphere", radius=0.02) if content is None else content
    return link(name, content, mass=0) + joint(name, xyz=(x, y, 0.02 - R + gap), kind="fixed")


BODY = link("body", shape("box", size="0.5 0.3 0.1"), mass=4.0, com=(-0.05, 0, 0), moment=0.05)
TAIL = skid("tail", -0.2)


@pytest.fixture
def load(tmp_path):
    def load(*parts, keys=ON):
        path = tmp_path / f"robot{next(_numbers)}.urdf"
        path.write_text(f'<robot name="r" xmlns:xacro="http://ros.org/wiki/xacro">{"".join(parts)}</robot>')
        return lw.load(path, keys)

    return load


@pytest.fixture
def mesh(tmp_path):
    def mesh(solid, **keys):
        path = tmp_path / f"mesh{next(_numbers)}.stl"
        solid.export(path)
        return shape("mesh", filename=path, **keys)

    return mesh


def tagged(scenario, kind=Support):
    return [tag.link for tag in scenario.robot.tagged(kind)]


def noted(scenario, text):
    return any(text in note for note in scenario.notes)


def frames_of(scenario):
    return dict(zip(scenario.robot.link_names, scenario.start.frames(scenario.robot), strict=True))


def axles_of(scenario):
    """Each wheel's centre and axis in the world, at the start."""
    frames = frames_of(scenario)
    wheels = scenario.robot.tagged(Rolling)
    centres = [frames[tag.link].point(tag.xyz) for tag in wheels]
    return np.array(centres), np.array([frames[tag.link].rotation @ tag.axis for tag in wheels])


def all_touch(scenario):
    frames = scenario.start.frames(scenario.robot)
    return all(abs(support_gaps(scenario.robot, frames, tag)).max() < 1e-12 for tag in scenario.supports)


def push(*torques):
    return {"controller": {"kind": "step", "drive": "torque", "joints": ["a_j", "b_j"], "target": list(torques)}}


# What is found, and how it moves


@pytest.mark.parametrize(("heading", "size"), [(0.0, 1.0), (0.7, 0.01), (-2.0, 30.0)])
def test_a_cart_with_rounded_angles_turns_as_its_wheel_angles_say(load, heading, size):
    parts = [link("root", mass=0), link("body", mass=4, com=(-0.05 * size, 0, 0), moment=0.05 * size**2)]
    parts += [joint("body", "root", rpy=(0, 0, heading), kind="fixed")]
    for name, y, rpy in (("a", 1, (-1.57, 0, 0)), ("b", -1, (-1.57, 0, 3.14))):
        parts += [link(name, cylinder(R * size, 0.04 * size), moment=0.002 * size**2)]
        parts += [joint(name, xyz=(0, y * size * TRACK / 2, 0), rpy=rpy)]
    parts += [link("tail", shape("box", size=words([0.03 * size, 0.02 * size, 0.02 * size])), mass=0)]
    parts += [joint("tail", xyz=(-0.2 * size, 0, (0.01 - R) * size), kind="fixed")]
    gait = {"kind": "waypoints", "points": [[0, 0], [1, -3]], "times": [0, 20]}  # b's axis points to the right
    scenario = load(*parts, keys=ON | {"controller": gait, "duration": 20, "engine.time_step": 0.1})
    assert (tagged(scenario, Rolling), tagged(scenario, Caster)) == (["a", "b"], ["tail"])
    assert noted(scenario, "squared up the axis of 'a_j' (by 0.0008 rad), 'b_j' (by 0.0018 rad)")
    assert lw.predict(scenario).planar[-1, 2] == pytest.approx(R * (3 - 1) / TRACK, abs=1e-8)


def test_both_solvers_give_a_detected_cart_the_acceleration_of_the_closed_form(load):
    scenario = load(BODY, *axle(rpy=(-1.57, 0, 0)), TAIL, keys=ON | push(0.1, 0.1) | {"duration": 0.2})
    result = lw.check(scenario)
    acceleration = 2 * 0.1 / R / (4 + 2 * 0.5 + 2 * 0.002 / R**2)
    assert result.verdict == "agree"
    assert result.engine.xyz[-1, 0] == pytest.approx(acceleration * 0.2**2 / 2, rel=1e-6)


def test_pybullets_racecar_agrees_on_a_turn():
    steering = [np.arctan(0.325 / (1 - side)) for side in (0.1, -0.1)]  # Ackermann's angles for a radius of 1 m
    joints = [f"{side}_{part}_joint" for part in ("steering_hinge", "rear_wheel") for side in ("left", "right")]
    drives = ["prescribed", "prescribed", "torque", "torque"]
    controller = {"kind": "step", "joints": joints, "drive": drives, "target": [*steering, 0.1, 0.1]}
    result = lw.check(lw.load(DATA / "racecar" / "racecar.urdf", ON | {"controller": controller, "duration": 0.3}))
    assert result.verdict == "agree"
    x, y, _ = result.engine.planar[-1]
    assert x > 0.01
    assert np.hypot(x, y - 1) == pytest.approx(1, abs=1e-7)


def test_each_wheel_and_caster_is_noted(load):
    scenario = load(BODY, *axle(), TAIL)
    disc = "a disc, of radius 0.1 m from its cylinder, with friction 1 (the default)"
    assert scenario.notes == (
        f"detect_wheels found a wheel on link 'a': {disc}",
        f"detect_wheels found a wheel on link 'b': {disc}",
        "detect_wheels found a caster on link 'tail': a sphere of radius 0.02 m without friction, in place of its "
        "collision sphere",
    )


@pytest.mark.parametrize(
    ("solid", "crown"),
    [
        (lambda: trimesh.creation.cylinder(R, 0.04, sections=16), 0),
        (lambda: trimesh.creation.torus(R - 0.02, 0.02), 0.02),
        (lambda: trimesh.creation.uv_sphere(R, count=[33, 16]), R),
    ],
)
def test_a_round_mesh_is_a_disc_a_tyre_or_a_ball(load, mesh, solid, crown):
    tag = load(BODY, *axle(mesh(solid(), xyz=(0, 0, 0.03))), TAIL).robot.tags[0]
    assert tag.radius == pytest.approx(R, rel=2e-3)
    assert tag.crown == pytest.approx(crown, rel=0.05)
    assert tag.xyz == pytest.approx((0, 0, 0.03), abs=1e-7)


def test_meshes_that_differ_by_rounding_get_one_radius_but_typed_radii_stay(load, mesh):
    places = [(0, 0.2, 0), (0, -0.2, 0)]
    for make, radii in ((lambda r: mesh(trimesh.creation.cylinder(r, 0.04)), (R, R)), (cylinder, (R, R + 1e-4))):
        wheels = [wheel(name, xyz, make(r)) for name, xyz, r in zip("ab", places, (R, R + 1e-4), strict=True)]
        scenario = load(BODY, *wheels, TAIL)
        assert [tag.radius for tag in scenario.robot.tagged(Rolling)] == pytest.approx(radii, rel=1e-6)
        assert all_touch(scenario)


def test_a_sphere_is_a_ball_and_visual_shapes_serve_if_there_are_no_others(load):
    scenario = load(BODY, *axle(shape("sphere", element="visual", radius=R)), TAIL)
    assert [(tag.crown, tag.axis) for tag in scenario.robot.tagged(Rolling)] == [(R, None)] * 2
    assert noted(scenario, "a ball, of radius 0.1 m from its visual sphere")


def test_a_welded_tyre_is_the_wheel_and_a_rim_of_its_radius_leaves_the_ground_to_it(load):
    parts = axle(cylinder(0.03))
    for hub in "ab":
        parts += [link(f"{hub}_rim", cylinder(length=0.02)), joint(f"{hub}_rim", hub, (0, 0, 0.02), kind="fixed")]
        parts += [link(f"{hub}_tyre", cylinder(length=0.02, rpy=(QUARTER, 0, 0)))]
        parts += [joint(f"{hub}_tyre", f"{hub}_rim", (0, 0, 0.02), (QUARTER, 0, 0), kind="fixed")]
    scenario = load(BODY, *parts, TAIL)
    assert [each.name for each in links_against_ground(scenario.robot) if each.collisions] == ["body", "a", "b"]
    assert axles_of(scenario)[0] == pytest.approx(np.array([[0, 0.23, R], [0, -0.17, R]]), abs=1e-15)
    assert noted(scenario, "removed the collision shape of 'a_tyre', 'b_tyre'")


@pytest.mark.parametrize("content", [cylinder(xyz=(0, 0, 0.3)) + cylinder(xyz=(0, 0, -0.3)), cylinder(length=0.6)])
def test_a_solid_axle_or_a_roller_stands_on_both_ends(load, content):
    scenario = load(link("body", mass=4, com=(-0.05, 0, 0)), wheel("a", (0, 0, 0), content), TAIL)
    assert axles_of(scenario)[0][:, 1] == pytest.approx([-0.3, 0.3])


def test_a_bicycle_and_a_unicycle_are_found(load):
    fork = [link("fork"), joint("fork", xyz=(0.5, 0, 0), rpy=(0, -0.3, 0)), wheel("b", (0.03, 0, 0), parent="fork")]
    frame = link("body", mass=4, com=(0.05, 0, 0.4))
    assert tagged(load(frame, wheel("a", (0, 0, 0)), *fork)) == ["a", "b"]
    assert tagged(load(frame, wheel("a", (0, 0, 0)))) == ["a"]


# What is no wheel


@pytest.mark.parametrize(
    "part",
    [
        wheel("lidar", (0.1, 0, 0.1), rpy=(0, 0, 0)),
        wheel("brush", (0.1, 0, 0.02 - R), rpy=(0, 0, 0)),
        wheel("gear", (-0.08, 0.1, 0), cylinder(0.05)),
        wheel("flywheel", (0.1, 0, 0.3)),
        wheel("cam", (0.3, 0, 0), cylinder(xyz=(0.02, 0, 0))),
        wheel("paddle", (0.3, 0, 0), cylinder() + shape("box", size="0.3 0.02 0.02")),
        wheel("housing", (0.3, 0, 0)) + link("hand") + joint("hand", "housing"),
        wheel("slider", (0.3, 0, 0), kind="prismatic", extra='<limit lower="-9" upper="9"/>'),
    ],
    ids=lambda part: part.split('"')[1],
)
def test_other_round_parts_are_no_wheels(load, part):
    assert tagged(load(BODY, *axle(), TAIL, part), Rolling) == ["a", "b"]


def test_a_mesh_that_is_not_round_is_no_wheel(load, mesh):
    assert not tagged(load(BODY, *axle(mesh(trimesh.creation.cylinder(R, 0.04, sections=6))), TAIL))


@pytest.mark.parametrize("file", ["kuka_iiwa/model.urdf", "quadruped/minitaur_single_motor.urdf", "cartpole.urdf"])
def test_robots_without_wheels_get_only_a_note(file):
    scenario = lw.load(DATA / file, ON | {"repair_inertia": True})
    assert not scenario.robot.tags
    assert noted(scenario, "detect_wheels found no wheel")


@pytest.mark.parametrize(
    ("wheels", "cause"),
    [
        (axle(kind="fixed"), "'a', 'b' for no wheel, though it has a disc on the ground: no hinge spins"),
        (axle(axis=(1, 0, 0)), "no hinge spins that about its own axis"),
        (axle(kind="revolute", extra='<limit lower="-1" upper="1"/>'), "'b' (joint 'b_j') for no wheel"),
        (axle(cylinder(0.03)), "'a', 'b' for no wheel, since link 'tail' keeps it off the ground"),
        ([*axle(cylinder(0.095)), skid("l", 0.2, y=0.1), skid("r", 0.2, y=-0.1)], "smaller shapes beside it keep it"),
        (axle(shape("mesh", filename="absent.stl")), "'a', 'b' for no wheel, since a mesh"),
    ],
)
def test_a_near_miss_is_noted_with_its_cause(load, wheels, cause):
    scenario = load(BODY, *wheels, TAIL, keys=ON | {"start.xyz": [0, 0, 1]})
    assert not scenario.robot.tags
    assert noted(scenario, cause)


def test_the_rollers_of_an_omni_wheel_are_no_wheels(load):
    parts = axle(cylinder(0.05))
    for hub, turn in itertools.product("ab", np.arange(8) * np.pi / 4):
        name, outward = f"{hub}{turn:.1f}", np.array([np.cos(turn), np.sin(turn), 0])
        parts += [link(name, shape("sphere", radius=0.02))]
        parts += [joint(name, hub, 0.08 * outward, axis=np.cross((0, 0, 1), outward))]
    scenario = load(BODY, *parts, TAIL)
    assert not scenario.robot.tags
    assert noted(scenario, "rollers of an omni or mecanum wheel")


# Casters


def test_the_robot_is_pitched_onto_boxes_that_hover(load):
    box = shape("box", size="0.03 0.04 0.02", rpy=(1.57, 0, 0))
    scenario = load(BODY, *axle(), skid("l", -0.2, 0.001, 0.1, box), skid("r", -0.2, 0.00101, -0.1, box))
    assert tagged(scenario) == ["a", "b", "l", "r"]
    assert all_touch(scenario)
    assert scenario.plant.tilt == pytest.approx((0, -0.001 / 0.2), abs=6e-5)
    assert [each.name for each in links_against_ground(scenario.robot) if each.collisions] == ["body"]


@pytest.mark.parametrize(("com", "used", "left"), [(-0.05, "tail", "nose"), (0.05, "nose", "tail")])
def test_of_two_casters_the_one_under_the_weight_is_tagged(load, com, used, left):
    scenario = load(link("body", mass=4, com=(com, 0, 0)), *axle(), skid("tail", -0.2, 0.003), skid("nose", 0.2))
    assert tagged(scenario, Caster) == [used]
    assert noted(scenario, f"left '{left}' (0.003")
    assert scenario.robot.links[scenario.robot.link_index(left)].collisions


def test_a_caster_can_be_one_of_the_chassis_shapes(load):
    shapes = shape("box", size="0.5 0.3 0.1") + shape("sphere", (-0.2, 0, -0.05), radius=0.05)
    robot = load(link("body", shapes, com=(-0.05, 0, 0)), *axle()).robot
    assert robot.tagged(Caster) == (Caster(link="body", xyz=(-0.2, 0, -0.05), radius=0.05),)
    assert [each.kind for each in robot.links[0].collisions] == ["box"]


@pytest.mark.parametrize(("axes", "kind"), [("xyz", Caster), ("zxy", Caster), ("xy", Caster), ("zy", Rolling)])
def test_a_ball_joint_makes_a_caster_and_a_swivel_a_wheel(load, axes, kind):
    parts = []
    for parent, name in itertools.pairwise(["body", *axes]):
        parts += [link(name, shape("sphere", radius=0.02) * (name == axes[-1]))]
        place = (-0.2, 0, 0.02 - R) if parent == "body" else (0, 0, 0)
        parts += [joint(name, parent, place, axis=np.eye(3)["xyz".index(name)])]
    last = load(BODY, *axle(), *parts).robot.tags[-1]
    assert (last.link, type(last)) == (axes[-1], kind)


def test_a_hinged_ball_without_friction_is_a_caster(load):
    ball = shape("sphere", radius=0.02) + '<contact><lateral_friction value="0"/></contact>'
    assert tagged(load(BODY, *axle(), wheel("ball", (-0.2, 0, 0.02 - R), ball)), Caster) == ["ball"]


@pytest.mark.parametrize(
    "part",
    [
        skid("bumper", -0.1, gap=0.03),
        skid("sensor", 0.0, gap=0.005),
        skid("plate", -0.3, content=shape("box", size="0.3 0.3 0.04")),
        link("leg", shape("sphere", (0, 0, 0.02 - R), radius=0.02)) + joint("leg", xyz=(-0.2, 0, 0), axis=(0, 1, 0)),
    ],
    ids=lambda part: part.split('"')[1],
)
def test_a_balancer_has_no_caster(load, part):
    scenario = load(BODY, *axle(), part)
    assert tagged(scenario) == ["a", "b"]
    assert noted(scenario, "found no caster")


@pytest.mark.parametrize("is_sprung", [False, True])
def test_a_wheel_in_the_air_is_tagged_only_if_a_joint_can_lower_it(load, is_sprung):
    kind = "prismatic" if is_sprung else "continuous"
    fork = [link("fork"), joint("fork", xyz=(0.4, 0, 0.005), kind=kind, extra='<limit lower="-1" upper="1"/>')]
    scenario = load(BODY, *axle(), *axle(x=-0.3, prefix="rear_"), *fork, wheel("c", (-0.02, 0, 0), parent="fork"))
    assert ("c" in tagged(scenario)) == is_sprung
    assert noted(scenario, "left 'c' (0.005 m above the ground)") != is_sprung


# Rounding


def test_axes_and_axles_are_made_exact(load):
    parts = [wheel("a", (0, 0.2, 0), rpy=(-1.57, 0, 0.001)), wheel("b", (0.0003, -0.2, 0.0002), rpy=(1.571, 0, 0))]
    for name, y in (("c", 0.2), ("d", -0.2)):
        parts += [link(f"{name}_hub"), joint(f"{name}_hub", xyz=(-0.5, y, 0.0004), rpy=(0, 1.57, 0), axis=(1, 0, 0))]
        parts += [wheel(name, (0, 0, 0), cylinder(xyz=(0.001, 0, 0)), (1.57, 0, 0), parent=f"{name}_hub")]
    scenario = load(BODY, *parts)
    centres, axes = axles_of(scenario)
    expected = np.array([[0, 0.2, R], [0, -0.2, R], [-0.5, 0.2, R], [-0.5, -0.2, R]])
    assert np.abs(centres - expected).max() < 1e-15
    assert np.abs(np.abs(axes) - (0, 1, 0)).max() < 1e-15
    assert np.abs(frames_of(scenario)["c_hub"].rotation[:, 0] - (0, 0, -1)).max() < 1e-15
    assert noted(scenario, "moved joint 'b_j' (by 0.00036 m), joint 'c_j' (by 0.0004 m), joint 'd_j' (by 0.0004 m)")
    assert noted(scenario, "centred 'c' (by 0.001 m), 'd' (by 0.001 m) on its hinge's axis")


def test_real_camber_and_toe_stay(load):
    wheels = [wheel(name, (0, 0.2 * y, 0), rpy=(0.1 * y - QUARTER, 0, -0.01 * y)) for name, y in (("a", 1), ("b", -1))]
    plain, detected = (load(BODY, *wheels, TAIL, keys=keys) for keys in ({}, ON))
    assert tagged(detected) == ["a", "b", "tail"]
    for before, after in zip(plain.robot.joints, detected.robot.joints, strict=True):
        assert np.array_equal(before.rotation, after.rotation)
        assert np.array_equal(before.xyz, after.xyz)


# Friction, limits and other keys


@pytest.mark.parametrize(
    ("contact", "gazebo", "friction", "source"),
    [
        ('<contact><lateral_friction value="0.7"/></contact>', "<mu1>0.2</mu1>", 0.7, "from its <contact>"),
        ("", '<mu1> 0.4 </mu1><mu2 value="0.4"/>', 0.4, "from Gazebo's mu"),
        ("", "<mu1>200</mu1><mu2>100</mu2>", 10, "the most allowed"),
        ("", "<mu1>1.5</mu1><mu2>0</mu2>", 1, "differs by direction"),
        ("", "<mu1>high</mu1>", 1, "the default"),
    ],
)
def test_friction_is_the_files(load, contact, gazebo, friction, source):
    scenario = load(BODY, *axle(cylinder() + contact), TAIL, f'<gazebo reference="a">{gazebo}</gazebo>')
    assert scenario.robot.tags[0].friction == friction
    assert source in scenario.notes[0]
    assert noted(scenario, "ignored friction") == (friction in (0.7, 1))


def test_a_wheel_with_an_empty_range_is_freed_unless_the_scenario_says_otherwise(load):
    scenario = load(BODY, *axle(kind="revolute", extra='<limit lower="0" upper="0" effort="2"/>'), TAIL)
    assert [(each.kind, each.upper, each.effort) for each in scenario.robot.moving] == [("continuous", np.inf, 2)] * 2
    assert noted(scenario, "made 'a_j', 'b_j' continuous")
    assert not noted(scenario, "holds joint")
    varied = lw.load(scenario, {"joints.a_j": {"lower": -9, "upper": 9}, "joints.b_j.damping": 0.1})
    assert [(each.upper, each.damping) for each in varied.robot.moving] == [(9, 0), (np.inf, 0.1)]


def test_limits_that_a_wheel_can_reach_are_kept_with_a_note(load):
    for limit, is_noted in ((3.14, True), (1e16, False)):
        scenario = load(BODY, *axle(kind="revolute", extra=f'<limit lower="{-limit}" upper="{limit}"/>'), TAIL)
        assert (tagged(scenario), scenario.robot.moving[0].upper) == (["a", "b", "tail"], limit)
        assert noted(scenario, "kept the limits of joint 'a_j', joint 'b_j'") == is_noted


def test_overrides_decide_which_joints_spin(load):
    scenario = load(BODY, *axle(kind="fixed"), TAIL)
    assert tagged(lw.load(scenario, {f"joints.{name}_j.type": "continuous" for name in "ab"})) == ["a", "b", "tail"]


def test_the_key_can_be_set_and_removed_in_a_variation(load):
    plain = load(link("body", mass=4), *axle(cylinder(element="visual")), keys={})
    assert noted(plain, "falls through")
    detected = lw.load(plain, ON)
    assert (tagged(detected), detected.start.root.xyz[2]) == (["a", "b"], pytest.approx(R))
    assert not noted(detected, "falls through")
    assert lw.load(detected, {"detect_wheels": False}).robot.urdf == plain.robot.urdf


def test_links_with_tags_are_left_alone(load):
    tags = '<linkwright><rolling link="a" radius="0.1" friction="0.3"/></linkwright>'
    scenario = load(BODY, *axle(), TAIL, tags)
    assert tagged(scenario) == ["a", "b", "tail"]
    assert scenario.robot.tags[0].friction == 0.3
    built_in = lw.load("differential-drive", ON)
    assert built_in.robot.tags == lw.load("differential-drive").robot.tags
    assert noted(built_in, "no wheel or caster besides those that have tags")


def test_inertia_is_estimated_from_the_shape_that_a_caster_replaces(load):
    robot = load(BODY, *axle(), TAIL, keys=ON | {"estimate_inertia": 1000}).robot
    assert (robot.links[-1].mass, robot.links[-1].collisions) == (pytest.approx(1000 * 4 / 3 * np.pi * 0.02**3), ())


def test_the_engines_robot_gets_wheels_of_its_own(load):
    parts = ['<xacro:arg name="r" default="0.1"/>', BODY, *axle(cylinder("$(arg r)")), TAIL]
    scenario = load(*parts, keys=ON | {"engine.parameters.r": 0.101})
    assert [robot.tags[0].radius for robot in (scenario.robot, scenario.engine_robot)] == [0.1, 0.101]


def test_a_saved_run_reopens_without_its_meshes(load, mesh, tmp_path):
    scenario = load(BODY, *axle(mesh(trimesh.creation.cylinder(R, 0.04))), TAIL, keys=ON | {"duration": 0.01})
    lw.simulate(scenario).save(tmp_path / "run.npz")
    for path in [*tmp_path.glob("*.stl"), *tmp_path.glob("*.urdf")]:
        path.unlink()
    reopened = lw.load_run(tmp_path / "run.npz").scenario
    assert (reopened.robot.tags, reopened.robot.notes) == (scenario.robot.tags, scenario.robot.notes)
    assert tagged(lw.load(reopened, {"joints.a_j.damping": 0.1})) == ["a", "b", "tail"]


@pytest.mark.slow
def test_a_sweep_keeps_wheels_that_were_found_from_visual_shapes(load, tmp_path):
    scenario = load(BODY, *axle(cylinder(element="visual")), TAIL, keys=ON | push(0.1, 0.1))
    result = lw.sweep(scenario, tmp_path / "out", vary={"duration": [0.5, 1.0]}, solver="theory", workers=1)
    work = [(0.2 / R) ** 2 / (5 + 0.004 / R**2) * time**2 / 2 for time in (0.5, 1.0)]
    assert [row["energy"] for row in result.rows] == pytest.approx(work, rel=1e-5)


# What the theory says


def test_without_the_key_it_is_the_one_remedy_and_comes_before_dry_friction(load):
    scenario = load(BODY, *axle(extra='<dynamics friction="0.01"/>'), TAIL, keys={"duration": 0.01})
    reason = lw.check(scenario).reason
    assert "set detect_wheels = true (on the command line, --set detect_wheels=true)" in reason
    assert "<caster>" not in reason
    with pytest.raises(lw.TheoryError, match=r"set joints\.a_j\.friction = 0, joints\.b_j\.friction = 0, or use"):
        lw.predict(lw.load(scenario, ON))


def test_the_key_is_not_offered_if_it_would_find_nothing(load):
    with pytest.raises(lw.TheoryError, match="<rolling>, <caster>") as refusal:
        lw.predict(load(BODY, *axle(kind="fixed"), keys={}))
    assert "detect_wheels" not in str(refusal.value)


@pytest.mark.parametrize("gap", [0.0, -0.005])
def test_a_robot_on_rolling_tags_that_also_rests_on_a_shape_is_refused(load, gap):
    tags = "".join(f'<rolling link="{name}" radius="0.1"/>' for name in ("a", "b", "rear_a", "rear_b"))
    parts = [*axle(), *axle(x=-0.3, prefix="rear_"), skid("plough", 0.3, gap), f"<linkwright>{tags}</linkwright>"]
    with pytest.raises(lw.TheoryError, match="link 'plough' starts on the ground with its collision shape"):
        lw.predict(load(BODY, *parts, keys={}))
