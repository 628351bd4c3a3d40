"""A program written against release d02bc28: robot files, their tags, and what those record."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import linkwright as lw

INERTIAL = """<inertial>
  <origin xyz="0 0 0" rpy="0 0 0"/><mass value="2"/>
  <inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/>
</inertial>"""
BODY = f'<link name="body">{INERTIAL}</link>'
SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}
WEIGHT = 2 * 9.81
TETRAHEDRON = "v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def robot(parts, tags="", keys=None, file="robot.urdf"):
    Path(file).write_text(f'<robot name="mine">{parts}<linkwright>{tags}</linkwright></robot>')
    return lw.load(file, {"duration": 0.1} | (keys or {}))


def on_joint(kind="continuous", inside="", name="j"):
    """The link `name` on a joint of that name, about or along z of the link "world"."""
    return (
        f'<link name="{name}">{INERTIAL}</link><joint name="{name}" type="{kind}">'
        f'<parent link="world"/><child link="{name}"/><origin xyz="0 0 0"/><axis xyz="0 0 1"/>{inside}</joint>'
    )


def fixed(parts, tags="", keys=None):
    return robot(f'<link name="world"/>{parts}', tags, keys)


def kinds(run):
    return {event.kind for event in run.events}


def test_wheel_and_caster():
    tags = """
      <wheel link="body" xyz="0 -0.1 0" radius="0.03" track="0.2" yaw="1.5707963268"
             friction="0.9" rolling_damping="4"/>
      <caster link="body" xyz="0 0.3 0" radius="0.03"/>"""
    scenario = robot(BODY, tags, {"start.velocity": [0, 0.1, 0]})
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        assert run.xyz[0, 2] == approx(0.03, abs=1e-4)
        assert run.velocity[-1] == approx([0, 0.1 * np.exp(-0.2), 0], abs=1e-3)
    channels = lw.simulate(scenario).channels
    assert channels["wheel_force"][-1, 0, 2] == approx(0.75 * WEIGHT, rel=0.01)
    assert channels["caster_force"][-1, 0] == approx([0, 0, 0.25 * WEIGHT], abs=0.1)
    assert channels["wheel_slip"][-1] == approx([0], abs=1e-5)
    assert "lift" in kinds(lw.simulate(lw.load(scenario, {"world.gravity": [0, 0, 1]})))


@pytest.mark.parametrize(("direction", "friction"), [([0, 1, 0], 0.1), ([0, -1, 0], 0.3), ([1, 0, 0], 0.2)])
def test_foot(direction, friction):
    grip = 'radius="0.01" yaw="1.5707963268" forward="0.1" backward="0.3" sideways="0.2" creep="0.002"'
    places = ("0.2 0.2 0", "0.2 -0.2 0", "-0.2 0.2 0", "-0.2 -0.2 0")
    feet = "".join(f'<foot link="body" xyz="{xyz}" {grip}/>' for xyz in places)
    run = lw.simulate(robot(BODY, feet, {"start.velocity": direction}))
    speed = 1 - friction * 9.81 * 0.1
    assert run.velocity[-1] @ direction == approx(speed, abs=0.02)
    assert run.channels["foot_slip"][-1].max() == approx(speed, abs=0.02)
    assert run.channels["foot_force"][-1, :, 2].sum() == approx(WEIGHT, rel=0.02)


@pytest.mark.parametrize(
    ("law", "force"),
    [('law="linear"', [-2, -6, -6]), ('law="quadratic" normal="0 0 1"', [-4, 0, -12])],
    ids=["rod", "plate"],
)
def test_drag(law, force):
    tag = f'<drag link="body" from="-0.5 0 0" to="0.5 0 0" along="1" across="3" {law}/>'
    channels = lw.simulate(robot(BODY, tag, SPACE | {"start.velocity": [2, 2, 2], "duration": 0.01})).channels
    assert channels["drag_force"][0, 0] == approx(force, abs=0.01)
    assert channels["drag_power"][0] == approx([-2 * sum(force)], rel=0.01)
    assert channels["drag_centre"][0] == approx([0], abs=1e-6)


def test_spring():
    run = lw.simulate(fixed(on_joint(), '<spring joint="j" stiffness="10" rest="0.2"/>'))
    assert run.joint("j") == approx(0.2 * (1 - np.cos(10 * run.time)), abs=0.002)


@pytest.mark.parametrize("hinge", ["", 'axis="0 0 1" to_axis="0 0 1"'], ids=["ball", "hinge"])
def test_loop(hinge):
    loop = f'<loop link="a" xyz="0.3 0 0" to_link="b" to_xyz="0 0.3 0" {hinge}/>'
    keys = {"start.joints": {"a": 0, "b": -1.4}, "start.hold": ["a"], "start.joint_speeds.a": 1}
    run = lw.simulate(fixed(on_joint(name="a") + on_joint(name="b"), loop, keys))
    assert run.positions[-1] == approx([0.1, 0.1 - np.pi / 2], abs=0.002)
    assert run.channels["loop_gap"].shape == (101, 1) and run.channels["loop_gap"].max() < 1e-4


def test_a_loop_forced_open():
    keys = {"duration": 0.5, "controller": {"kind": "sine", "joints": ["rocker"], "amplitude": [2], "offset": [1.3]}}
    keys |= {"start.joints.rocker": None, "start.hold": None, "controller.omega": 3}
    assert "gap" in kinds(lw.simulate(lw.load("four-bar", keys)))


def test_limits():
    slider = on_joint("prismatic", '<limit lower="-0.01" upper="1" effort="0" velocity="0"/>')
    run = lw.simulate(fixed(slider))
    assert run.joint("j")[-1] == approx(-0.01, abs=1e-3) and kinds(run) == {"limit"}

    hinge = on_joint("revolute", '<limit lower="-1" upper="1" effort="0.5" velocity="0.3"/>')
    run = lw.simulate(fixed(hinge, keys={"controller": {"kind": "step", "target": [9], "drive": "torque"}}))
    assert run.efforts.max() == approx(0.5) and run.speeds[-1] == approx([0.3], abs=0.01)


@pytest.mark.parametrize(("dynamics", "speed"), [('damping="1"', np.exp(-1)), ('friction="0.5"', 0.5)])
def test_dynamics(dynamics, speed):
    run = lw.simulate(fixed(on_joint(inside=f"<dynamics {dynamics}/>"), keys={"start.joint_speeds.j": 1}))
    assert run.speeds[-1] == approx([speed], abs=0.01)


def test_mimic():
    follower = on_joint(inside='<mimic joint="j" multiplier="-2" offset="0.1"/>', name="follower")
    run = lw.simulate(fixed(on_joint() + follower + on_joint("fixed", name="welded"), keys={"start.joint_speeds.j": 1}))
    assert list(run.joints) == ["j", "follower"] and run.joint("j")[-1] == approx(0.1, abs=0.01)
    assert run.joint("follower") == approx(0.1 - 2 * run.joint("j"), abs=1e-3)


@pytest.mark.parametrize(
    ("shape", "height"),
    [
        ('<box size="0.2 0.2 0.1"/>', 0.05),
        ('<cylinder radius="0.1" length="0.2"/>', 0.1),
        ('<sphere radius="0.07"/>', 0.07),
        ('<mesh filename="part.obj"/>', 0),
        ('<mesh filename="file://{folder}/part.obj"/>', 0),
        ('<mesh filename="package://mine/part.obj"/>', 0),
    ],
)
def test_shapes_rest_on_the_ground(shape, height, tmp_path):
    Path("part.obj").write_text(TETRAHEDRON)
    Path("package.xml").write_text("<package><name>mine</name></package>")
    geometry = f"<geometry>{shape.format(folder=tmp_path)}</geometry>"
    visual = f'<visual>{geometry}<material name="red"><color rgba="1 0 0 1"/></material></visual>'
    run = lw.simulate(robot(f'<link name="body">{INERTIAL}{visual}<collision>{geometry}</collision></link>'))
    assert run.xyz[-1, 2] == approx(height, abs=0.005) and "collision" in kinds(run)


def test_contact():
    contact = """<contact>
      <lateral_friction value="0.2"/><rolling_friction value="0"/><spinning_friction value="0"/>
      <restitution value="0"/><stiffness value="100000"/><damping value="1000"/><friction_anchor/>
    </contact>"""
    box = '<collision><geometry><box size="0.4 0.4 0.05"/></geometry></collision>'
    scenario = robot(f'<link name="body">{INERTIAL}{box}{contact}</link>', keys={"start.velocity": [1, 0, 0]})
    assert list(scenario.notes) == []
    assert lw.simulate(scenario).velocity[-1, 0] == approx(1 - 0.2 * 9.81 * 0.1, abs=0.03)


def test_what_is_ignored_and_what_is_noted():
    others = '<gazebo/><transmission name="t"/><x:any xmlns:x="urn:example"/>'
    material = '<material name="m"><color rgba="1 0 0 1"/><texture filename="m.png"/><specular rgb="1 1 1"/></material>'
    sphere = '<geometry><sphere radius="0.1"/></geometry>'
    collision = f'<collision>{sphere}<verbose value="true"/><contact_coefficients mu="0"/></collision>'
    shapes = f"<visual>{sphere}{material}</visual>{collision}"
    link = f'<link name="world">{INERTIAL}{shapes}<collision_checking/></link>'
    joint = on_joint(inside='<calibration rising="0"/><safety_controller k_velocity="1"/>')
    Path("robot.urdf").write_text(f'<robot name="mine">{others}{link}{joint}</robot>')
    Path("robot.toml").write_text('robot = "robot.urdf"')
    assert list(lw.load("robot.toml").notes) == []

    noted = fixed(on_joint(inside='<joint_properties damping="1"/>'))
    assert "joint_properties" in " ".join(noted.notes)
    scaled = robot(f'<link name="body">{INERTIAL}<contact><inertia_scaling value="3"/></contact></link>')
    assert "inertia_scaling" in " ".join(scaled.notes)
    assert (noted.settings.world.base, noted.settings.world.ground) == ("fixed", False)


def test_repair_inertia(command):
    with pytest.raises(lw.InputError, match="repair_inertia"):
        robot(BODY.replace('izz="0.1"', 'izz="0.5"'), file="robot.xml")
    status, out, errors = command("inspect", "robot.xml", "--set", "repair_inertia=true", "--json")
    assert status == 0 and json.loads(out)["notes"][0] in errors


@pytest.mark.parametrize("joint", [on_joint("spherical"), on_joint(inside='<dynamics dampng="1"/>')])
def test_what_is_refused(joint):
    with pytest.raises(lw.InputError):
        fixed(joint)


def test_xacro():
    Path("vendor").mkdir()
    Path("vendor/robot.urdf").write_text(f'<robot name="theirs">{BODY}</robot>')
    Path("tagged.xacro").write_text("""<robot name="tagged" xmlns:xacro="http://www.ros.org/wiki/xacro">
      <xacro:include filename="vendor/robot.urdf"/>
      <xacro:arg name="radius" default="0.03"/>
      <xacro:arg name="nose" default="0.3 0 0"/>
      <linkwright><wheel link="body" xyz="-0.1 0 0" radius="$(arg radius)" track="0.2"/></linkwright>
      <linkwright><caster link="body" xyz="$(arg nose)" radius="$(arg radius)"/></linkwright>
    </robot>""")
    keys = {"duration": 0.02, "parameters.radius": 0.05, "parameters.nose": "0.1 0 0"}
    run = lw.simulate(lw.load("tagged.xacro", keys))
    assert run.xyz[-1, 2] == approx(0.05, abs=1e-4)
    assert run.channels["caster_force"][-1, 0, 2] == approx(WEIGHT / 2, rel=0.01)
