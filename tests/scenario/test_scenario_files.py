"""Scenario files, overrides, and the contract of the built-ins."""

import copy

import numpy as np
import pytest
from input_samples import CART, SCENARIO, edited, mechanics, write

import linkwright as lw
from linkwright.robots.catalogue import builtin_robots, builtin_scenarios, descriptions


@pytest.fixture
def scenario_file(tmp_path):
    write(tmp_path / "cart.urdf", CART)
    return write(tmp_path / "cart.toml", SCENARIO)


def load_error(path, overrides=None):
    """Return the message with which `load` refuses a file, after checking that it begins with the file's name."""
    with pytest.raises(lw.InputError) as caught:
        lw.load(path, overrides)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value).removeprefix(f"{path}: ")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (edited(SCENARIO, "2.5", "2,5"), "line 2"),
        (SCENARIO[:-3], "not valid TOML"),
        (SCENARIO.encode("utf-16"), "save the file as UTF-8"),
        ("", "robot: is required"),
        (edited(SCENARIO, "duration", "durration"), "unknown key 'durration' (did you mean 'duration'?)"),
        (SCENARIO + "duration = 3", "controller: unknown key 'duration'"),
        (SCENARIO + "[wrold]", "unknown key 'wrold'"),
        (edited(SCENARIO, "cart.urdf", "gone.urdf"), "gone.urdf: cannot read it"),
        (edited(SCENARIO, "cart.urdf", "pendulun"), "did you mean 'pendulum'"),
    ],
)
def test_broken_file(content, cause, scenario_file):
    assert cause in load_error(write(scenario_file, content))


def controller(kind, **keys):
    """Return overrides that give the cart's hinge another controller."""
    return {"controller": {"kind": kind, "joints": ["hinge"], **keys}}


PIECE = {"duration": 1.0, "amplitude": [0.5]}


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"duration": 0}, "duration: should be greater than 0"),
        ({"duration": float("inf")}, "duration: should be a finite number"),
        ({"duration": "long"}, "duration: should be a valid number"),
        ({"duration": True}, "duration cannot be true or false"),
        ({"world.gravity": [0, 0, True]}, "gravity cannot be true or false"),
        ({"start.joint_speeds.hinge": True}, "joint_speeds cannot be true or false"),
        ({"world.gravity": [0, -9.81]}, "world.gravity: the list should have at least 3"),
        ({"world.gravity": [0, 0, "down"]}, "world.gravity.2: should be a valid number"),
        ({"world.base": "floating"}, "world.base: should be 'free' or 'fixed'"),
        ({"world": "flat"}, "world: should be a table"),
        ({"world.base": "fixed", "start.velocity": [1, 0, 0]}, "a fixed base has no velocity"),
        ({"engine.record_every": 1.5}, "engine.record_every: should be a valid integer"),
        ({"start.xyz": [0, 0, 0]}, "0.03 m below the ground"),
        ({"start.joints.elbow": 1}, "start.joints: unknown independent joint 'elbow'"),
        ({"start.joints.hinge": 1}, "a prescribed joint starts on its gait"),
        ({"controller": None, "start.joints.hinge": 2}, "outside its limits"),
        ({"loads": [{"link": "hull", "force": [1, 0, 0]}]}, "loads.0.link: unknown link 'hull'"),
        ({"loads": [{"link": "arm"}]}, "loads.0.force: is required"),
        ({"controller.kind": "sin"}, "did you mean 'sine'"),
        ({"controller.kind": None}, "kind: is required"),
        ({"controller.drive": "force"}, "unknown drive 'force'"),
        ({"controller.drve": "torque"}, "did you mean 'drive'"),
        ({"controller.joints": ["knee"]}, "unknown moving joint 'knee'"),
        ({"controller.joints": ["hinge", "hinge"]}, "listed twice"),
        ({"controller.amplitude": 0.5}, "amplitude: should be a list, such as [0.5]"),
        (
            {"links.link1.com.2": 0.5},
            "links.link1.com: is not set, so one entry of it cannot be changed; give the whole",
        ),
        ({"controller.amplitude": [1, 2]}, "amplitude: has 2 values for 1 joints"),
        (controller("fourier", sin=[[1], [1, 2]]), "sin.1: has 2 values"),
        (controller("piecewise", pieces=[PIECE]), "the position jumps by 0.421 at t = 1 s"),
        (controller("piecewise", pieces=[PIECE], blend=1), "blend: is as long as a piece"),
        (controller("waypoints", points=[[0], [1]], times=[0]), "times: give 2 increasing times"),
        (controller("waypoints", points=[[0], [1]], times=[0, 0]), "times: give 2 increasing times"),
        (controller("waypoints", points=[[0], [1]], times=[0, 1], repeat=True), "must end where it starts"),
        ({"controller.amplitude.3": 1}, "cannot set 'controller.amplitude.3'"),
        ({"duration.unit": "s"}, "cannot set 'duration.unit'"),
        ({"controller omega": 1}, "not a dotted key"),
    ],
)
def test_wrong_value(overrides, cause, scenario_file):
    assert cause in load_error(scenario_file, overrides)


def test_unknown_builtin():
    with pytest.raises(lw.InputError, match="did you mean 'two-link-snake'"):
        lw.load("two-link-snak")


def test_defaults(scenario_file):
    assert lw.load(scenario_file.with_name("cart.urdf")).settings.model_dump(mode="json") == {
        "robot": "cart.urdf",
        "description": "",
        "duration": 1.0,
        "parameters": {},
        "world": {"base": "free", "ground": True, "gravity": [0, 0, -9.81]}
        | {
            "friction": 1,
            "restitution": None,
            "self_collision": False,
            "wind": [0, 0, 0],
            "terrain": None,
            "objects": [],
        },
        "start": {"xyz": [0, 0], "joints": {}, "joint_speeds": {}, "impulse": True, "hold": []}
        | {key: [0, 0, 0] for key in ("rpy", "velocity", "angular_velocity")},
        "engine": {"time_step": 0.001, "record_every": 1, "iterations": 200, "residual": 1e-9, "parameters": {}}
        | {"backend": "pybullet", "max_substeps": 100, "links": {}, "joints": {}},
        "repair_inertia": False,
        "estimate_inertia": None,
        "detect_wheels": False,
        "close_loops": False,
        "joints": {},
        "links": {},
        "actuators": {},
        "sensors": {},
        "loads": [],
        "elements": [],
        "theory": {"inertia": None},
        "check": {"tolerance": 1e-6, "extrapolate": True, "relative": 1e-4},
        "controller": None,
    }


def test_overrides_set_index_and_remove(scenario_file):
    overrides = {"duration": None, "controller.amplitude.0": 0.25, "start.rpy": np.array([0, 0, 1.0])}
    settings = lw.load(
        scenario_file, overrides | {"world.gravity": (0, 0, -1), "world.gravity.0": np.float32(2)}
    ).settings
    assert (settings.duration, settings.controller["amplitude"], settings.start.rpy) == (1, [0.25], (0, 0, 1))
    assert settings.world.gravity == (2, 0, -1)


def test_removing_an_absent_key_changes_nothing():
    assert lw.load("pendulum", {"controller.omega": None}).settings == lw.load("pendulum").settings


def test_a_quoted_key_reaches_a_name_with_a_dot(tmp_path):
    path = write(tmp_path / "cart.urdf", edited(CART, '"hinge"', '"arm.1"'))
    assert lw.load(path, {'start.joints."arm.1"': 0.5}).start.positions.tolist() == [0.5]


def test_overrides_are_left_as_given(scenario_file):
    overrides = controller("sine", amplitude=[0.5]) | {"controller.amplitude.0": 0.25}
    before = copy.deepcopy(overrides)
    lw.load(scenario_file, overrides)
    assert overrides == before


def test_engine_parameters_reach_the_engine_alone():
    scenario = lw.load("pendulum", {"parameters.mass": 2, "engine.parameters.mass": 3})
    assert (scenario.robot.mass, scenario.engine_robot.mass) == (2, 3)


@pytest.mark.parametrize("name", builtin_scenarios())
def test_builtin_contract(name):
    scenario = lw.load(name)
    assert scenario.name == name
    assert scenario.settings.description == descriptions()[name] != ""
    assert scenario.settings.robot in builtin_robots()
    assert scenario.robot.mass > 0
    assert mechanics(lw.load(name)) == mechanics(scenario)


def test_every_builtin_robot_has_a_scenario():
    assert builtin_robots().keys() == {lw.load(name).settings.robot for name in builtin_scenarios()}


def test_a_saved_scenario_finds_a_robot_that_was_named_from_the_home_folder(scenario_file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    scenario = lw.load(scenario_file, {"robot": "~/cart.urdf"})
    scenario.save(tmp_path / "copies" / "copy.toml")
    assert lw.load(tmp_path / "copies" / "copy.toml").robot.urdf == scenario.robot.urdf


def test_a_scenario_saved_through_a_symbolic_link_finds_its_robot(scenario_file, tmp_path):
    (tmp_path / "scratch" / "runs").mkdir(parents=True)
    (tmp_path / "results").symlink_to(tmp_path / "scratch" / "runs")
    scenario = lw.load(scenario_file)
    scenario.save(tmp_path / "results" / "copy.toml")
    copied = lw.load(tmp_path / "results" / "copy.toml")
    assert copied.robot.urdf == scenario.robot.urdf
    copied.save(tmp_path / "again.toml")
    assert lw.load(tmp_path / "again.toml").settings.robot == "cart.urdf"


def test_engine_parameters_cannot_gear_two_joints_together(shop, tmp_path):
    mimic = '<xacro:if value="$(arg geared)"><mimic joint="j"/></xacro:if>'
    parts = [*map(shop.link, "abc"), shop.joint("j", "a", "b"), shop.joint("k", "b", "c", extra=mimic)]
    (tmp_path / "pair.xacro").write_text(
        '<robot name="pair" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:arg name="geared" default="0"/>'
        f"{''.join(parts)}</robot>"
    )
    with pytest.raises(lw.InputError, match="move them to `parameters`"):
        lw.load(tmp_path / "pair.xacro", {"engine.parameters.geared": 1})
