"""Robot files as exporters and other simulators leave them load with the right values, and say what they skip."""

import json
from pathlib import Path

import numpy as np
import pytest
from input_samples import CART, INERTIAL, XMLNS, edited, mechanics, write

import linkwright as lw

FOUND = Path(__file__).parent / "as_found"
FIXED = {"world.base": "fixed", "world.ground": False}
PUSH = FIXED | {"controller": {"kind": "step", "drive": "torque", "target": [0.02]}}
"""It turns the 0.02 kg·m² of a turntable by 0.5 rad in a second."""


def load_text(folder, text, overrides=None):
    return lw.load(write(folder / "robot.urdf", text), overrides)


def assert_turns_half_a_radian(scenario):
    assert lw.predict(scenario).joint("spin")[-1] == pytest.approx(0.5, abs=1e-9)
    assert lw.simulate(scenario).joint("spin")[-1] == pytest.approx(0.5, abs=6e-4)  # the step's error is t·dt/2


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("harmless-extra", "rpy in <axis>"),
        ("symmetric-inertia", "iyx"),
        ("foreign-prefix", None),
        ("unlimited", None),
        ("urdf-1.1", None),
        ("repeated-material", None),
    ],
)
def test_a_turntable_turns(name, note):
    scenario = lw.load(FOUND / f"{name}.urdf", PUSH)
    assert_turns_half_a_radian(scenario)
    assert [note in text for text in scenario.notes] == ([True] if note else [])


@pytest.mark.parametrize("name", ["mesh-margin", "ascii-stl", "dae-unit"])
@pytest.mark.parametrize("step", [1e-3, 2e-5, 1e-5])
def test_a_block_rests_at_its_true_height(name, step):
    run = lw.simulate(lw.load(FOUND / name / "robot.urdf", {"engine.time_step": step, "duration": 200 * step}))
    assert np.abs(run.xyz - (0, 0, 0.1)).max() < 1e-8


def test_an_empty_range_is_noted_and_a_key_frees_it(tmp_path):
    held = lw.load(FOUND / "empty-range.urdf", PUSH)
    assert "holds joint 'spin' still" in held.notes[0] and 'joints.NAME.type = "continuous"' in held.notes[0]
    for keys in ({"joints.spin.type": "continuous"}, {"joints.spin.lower": -1, "joints.spin.upper": 1}):
        freed = lw.load(held, keys)
        assert_turns_half_a_radian(freed)
        assert (freed.notes, freed.robot.joints[0].effort) == ((), 3)
    lw.simulate(freed).save(tmp_path / "run.npz")
    assert lw.load_run(tmp_path / "run.npz").robot.joints[0].upper == 1


def test_joint_keys_replace_the_files_values(tmp_path):
    values = {"lower": -0.5, "effort": 7, "velocity": 9, "damping": 0.3, "friction": 0}
    (hinge,) = load_text(tmp_path, CART, {"joints.hinge": values}).robot.joints
    assert (hinge.lower, hinge.upper, hinge.effort, hinge.speed) == (-0.5, 1.25, 7, 9)
    assert (hinge.damping, hinge.friction) == (0.3, 0)
    assert load_text(tmp_path, CART, {"joints.hinge.type": "fixed"}).robot.joint_names == ()


def test_a_bound_on_a_continuous_joint_stops_it_on_that_side_alone(command):
    path = FOUND / "harmless-extra.urdf"
    assert lw.simulate(lw.load(path, PUSH | {"joints.spin.upper": 0.2})).joint("spin")[-1] == pytest.approx(0.2)
    _, out, _ = command("inspect", path, "--set", "joints.spin.upper=0.2", "--json")
    assert json.loads(out)["joints"][0]["limits"] == [None, 0.2]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"joints.hing.damping": 1}, "did you mean 'hinge'"),
        ({"joints.hinge": {"type": "fixed", "damping": 1}}, "a fixed joint has no damping"),
        ({"joints.hinge": {"type": "continuous", "lower": 0}}, "has no lower"),
        ({"joints.hinge.lower": 2}, "lower is above upper"),
    ],
)
def test_a_joint_key_that_cannot_act_is_refused(keys, cause, tmp_path):
    with pytest.raises(lw.InputError, match=cause):
        load_text(tmp_path, CART, keys)


def test_infinite_limits_are_none(tmp_path):
    text = edited(
        CART, '"-1.5" upper="1.25" effort="2.5" velocity="3"', '"-inf" upper="inf" effort="inf" velocity="-1"'
    )
    (hinge,) = load_text(tmp_path, text).robot.joints
    assert (hinge.lower, hinge.upper, hinge.effort, hinge.speed) == (-np.inf, np.inf, np.inf, np.inf)


def test_a_quaternion_is_normalised_and_ends_with_its_scalar(tmp_path):
    text = edited(CART, '<origin xyz="0.25 0 0"/>', '<origin xyz="0.25 0 0" quat_xyzw="0 0 1 2"/>')
    turn_about_z = [[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]]
    np.testing.assert_allclose(load_text(tmp_path, text).robot.joints[0].rotation, turn_about_z, atol=1e-15)


def test_a_capsule_has_its_radius_and_length():
    (shape,) = lw.load(FOUND / "urdf-1.1.urdf").robot.links[1].collisions
    assert (shape.kind, shape.size) == ("capsule", (0.02, 0.1))


def in_joint(text):
    return edited(CART, "<axis ", f"{text}<axis ")


def in_link(text):
    return edited(CART, "<visual>", f"{text}<visual>")


def in_robot(text):
    return edited(CART, "</robot>", f"{text}</robot>")


SAME_MECHANICS = {
    "dashes in a comment": (in_link("<!-- a -- b --->"), None),
    "Latin-1 in a comment": (in_link("<!-- é -->").encode("latin-1"), None),
    "comment before the declaration": ("<!-- licence -->\n" + CART, None),
    "comment marks in CDATA": (in_robot("<gazebo><![CDATA[<!-- &]]></gazebo><!-- -->"), None),
    "no such version of XML": (edited(CART, '"1.0"', '"0.0"'), None),
    "bare ampersand": (edited(CART, '"cart"', '"R&D"'), None),
    "end of a C string": (CART + "\0", None),
    "undeclared prefix": (in_joint('<my:label my:colour="red"/>'), None),
    "tags with a prefix": (CART.replace("linkwright>", "lw:linkwright>").replace("<wheel", "<lw:wheel"), None),
    "substitution in a plugin": (
        in_robot('<gazebo><plugin name="${ns}" filename="$(find gone)/a.so"/></gazebo>'),
        None,
    ),
    "default of a variable": (edited(CART, '"0.25 0 0"', '"$(optenv LINKWRIGHT_UNSET 0.25 0 0)"'), None),
    "gravity left on": (in_robot("<gazebo><turnGravityOff>false</turnGravityOff><gravity>1</gravity></gazebo>"), None),
    "lookalike element": (in_joint('<traits colour="red"/>'), "skipped <traits> in <joint>"),
    "repeated axis": (in_joint('<axis xyz="0.0 0 1"/>'), "repeated with the same values"),
    "leftover macro call": (in_link("<xacro:grey/>"), "<xacro:grey>"),
    "broken visual": (in_link("<visual><geometry><cone/></geometry></visual>"), "does not draw"),
    "broken colour": (in_robot('<material name="m"><color rgba="1 0 0"/></material>'), "does not draw"),
    "misplaced origin": (in_link('<origin xyz="0 0 1"/>'), "misplaced <origin> in link 'body'"),
    "lopsided inertia": (edited(CART, "<inertia ", '<inertia iyx="0.001" '), "where the other differs"),
    "Gazebo's friction": (in_robot('<gazebo reference="arm"><mu1>0</mu1></gazebo>'), "<mu1> of 'arm'"),
    "Gazebo's spring": (in_robot("<gazebo><springStiffness>2</springStiffness></gazebo>"), "add a <spring>"),
    "Gazebo's loop": (in_robot('<gazebo><joint name="pin" type="revolute"/></gazebo>'), "add a <loop>"),
    "Gazebo's gravity": (in_robot("<gazebo><gravity>0</gravity></gazebo>"), "exemption from gravity"),
    "Gazebo's mimic": (in_robot('<gazebo><plugin filename="libmimic_joint.so"/></gazebo>'), "a <mimic>"),
    "Drake's rotor": (
        in_robot('<transmission><actuator><drake:rotor_inertia value="1e-5"/></actuator></transmission>'),
        "rotor inertia",
    ),
    "damping elsewhere": (in_joint('<joint_properties damping="1"/>'), "joints.NAME.damping"),
    "limit of URDF 1.2": (edited(CART, "<limit ", '<limit acceleration="4" '), "acceleration or jerk"),
}


@pytest.mark.parametrize("case", SAME_MECHANICS)
def test_what_is_left_out_is_noted_if_it_could_matter(case, tmp_path):
    text, note = SAME_MECHANICS[case]
    scenario = load_text(tmp_path, text)
    assert mechanics(scenario) == mechanics(load_text(tmp_path, CART))
    assert note in scenario.notes[0] if note else scenario.notes == ()


def test_anything_goes_in_what_a_fixed_joint_does_not_use(tmp_path):
    text = edited(edited(CART, "revolute", "fixed"), "<axis xyz=", '<limit lower="?"/><axis xzy=')
    assert load_text(tmp_path, text).notes == ()


def test_the_first_of_two_contact_values_counts(tmp_path):
    frictions = '<lateral_friction value="0.1"/><lateral_friction value="1"/>'
    scenario = load_text(tmp_path, in_link(f"<contact>{frictions}</contact>"))
    assert scenario.robot.links[0].contact == (("lateral_friction", 0.1),) and "used the first" in scenario.notes[0]


def test_one_bound_on_a_joint_without_limits_leaves_the_other_open(tmp_path):
    text = edited(CART, '<limit lower="-1.5" upper="1.25" effort="2.5" velocity="3"/>', "")
    (hinge,) = load_text(tmp_path, text, {"joints.hinge.lower": -1}).robot.joints
    assert (hinge.lower, hinge.upper) == (-1, np.inf)


def test_too_much_damping_is_traced_to_its_joint(tmp_path):
    scenario = load_text(tmp_path, CART, {"joints.hinge.damping": 1e5})
    with pytest.raises(lw.InputError, match=r"too long for the damping.*joints\.hinge\.damping"):
        lw.simulate(scenario)


def test_a_colour_is_shared_between_links_and_may_be_redefined(tmp_path):
    box = '<geometry><box size="1 1 1"/></geometry>'
    colours = ["", '<color rgba="1 0 0 1"/>', '<color rgba="0 1 0 1"/>']
    first, second, third = (f'<visual>{box}<material name="paint">{colour}</material></visual>' for colour in colours)
    robot = load_text(tmp_path, edited(in_link(first), INERTIAL, INERTIAL + second + third)).robot
    shapes = [robot.links[0].visuals[0], *robot.links[1].visuals]
    assert [shape.rgba for shape in shapes] == [(1, 0, 0, 1), (1, 0, 0, 1), (0, 1, 0, 1)]


def test_physics_for_other_tools_is_honoured_or_noted():
    folder = FOUND / "dropped-physics"
    assert lw.load(folder / "base.urdf", FIXED).notes == ()
    assert "add a <spring>" in " ".join(lw.load(folder / "dyn_spring.urdf", FIXED).notes)
    assert "armature in joint 'j'" in lw.load(folder / "dyn_armature.urdf", FIXED).notes[0]
    keys = FIXED | {"world.gravity": [0, 0, 0], "start.joints.j": 0.1}
    swing = lw.predict(lw.load(folder / "xmlns_tag.urdf", keys)).joint("j")[-1]
    assert swing == pytest.approx(0.1 * np.cos(np.sqrt(5 / 0.26)), abs=1e-8)


def test_an_impossible_inertia_stops_neither_inspect_nor_a_robot_that_it_cannot_affect(command, tmp_path):
    path = write(tmp_path / "cart.urdf", edited(CART, 'izz="0.04"', 'izz="0.07"'))
    status, out, _ = command("inspect", path, "--json")
    assert (status, "other commands refuse it" in json.loads(out)["notes"][-1]) == (0, True)
    assert lw.load(path, FIXED).notes[0].startswith("repaired link 'body'")
    assert command("inspect", path, "--set", "duration=-1")[0] == 2


def test_xacro_expands_as_in_ros():
    assert 'name="${robot_ns}"' in lw.load(FOUND / "xacro/xacro_escape.xacro").robot.urdf
    assert lw.load(FOUND / "xacro/xacro_only_expr.xacro").robot.joints[0].upper == np.pi / 2
    assert lw.load(FOUND / "xacro/wrap/mine.xacro").robot.link_names == ("h",)


def test_a_urdf_with_a_leftover_call_can_be_included(tmp_path):
    write(tmp_path / "cart.urdf", in_link("<xacro:grey/>"))
    path = write(tmp_path / "mine.xacro", f'<robot {XMLNS}><xacro:include filename="cart.urdf"/></robot>')
    assert "<xacro:grey>" in lw.load(path).notes[0]


@pytest.mark.parametrize(
    ("place", "variable", "value"),
    [
        ("ws/src/other/deep/parts-main", None, ""),
        ("elsewhere/stack/parts-main", "ROS_PACKAGE_PATH", "elsewhere"),
        ("opt/share/parts", "AMENT_PREFIX_PATH", "opt"),
    ],
)
def test_a_package_is_found_where_ros_keeps_it(place, variable, value, tmp_path, monkeypatch):
    write(tmp_path / place / "package.xml", "<package><name>parts</name></package>")
    write(tmp_path / place / "cart.urdf", CART)
    text = f'<robot {XMLNS}><xacro:include filename="$(find parts)/cart.urdf"/></robot>'
    path = write(tmp_path / "ws/src/mine/urdf/mine.xacro", text)
    if variable:
        with pytest.raises(lw.InputError, match=r"cannot find the package 'parts'.*ROS_PACKAGE_PATH"):
            lw.load(path)
        monkeypatch.setenv(variable, str(tmp_path / value))
    assert lw.load(path).robot.mass == 2


@pytest.mark.parametrize(
    ("filename", "is_guess"),
    [
        ("package:///../meshes/hull.stl", False),
        ("package:///kit-main/meshes/hull.stl", False),
        ("..\\Meshes\\HULL.STL", False),
        ("model://kit-main/meshes/hull.stl", False),
        ("file://$(find kit-main)/meshes/hull.stl", False),
        ("file://$(find kit)/meshes/hull.stl", True),
        ("package://kit/meshes/hull.stl", True),
        ("package://big/models/kit/meshes/hull.stl", True),
    ],
)
def test_a_mesh_is_found_as_exporters_name_it(filename, is_guess, tmp_path):
    mesh = write(tmp_path / "kit-main/meshes/hull.stl", "")
    text = edited(CART, '<box size="0.4 0.1 0.02"/>', f'<mesh filename="{filename}"/>')
    scenario = lw.load(write(tmp_path / "kit-main/urdf/cart.urdf", text))
    assert mesh.samefile(scenario.robot.links[0].visuals[0].file)
    assert any("which holds such meshes" in note for note in scenario.notes) == is_guess


def test_another_packages_mesh_is_not_taken_for_a_missing_one(tmp_path):
    write(tmp_path / "arm/package.xml", "<package><name>arm</name></package>")
    write(tmp_path / "arm/meshes/base.stl", "")
    text = edited(CART, '<box size="0.4 0.1 0.02"/>', '<mesh filename="package://hand/meshes/base.stl"/>')
    scenario = lw.load(write(tmp_path / "arm/cart.urdf", text))
    assert scenario.robot.links[0].visuals[0].file == "package://hand/meshes/base.stl"
