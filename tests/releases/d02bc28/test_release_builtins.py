"""A program written against release d02bc28: the built-in scenarios, and the xacro arguments of their robots."""

import json

import numpy as np
import pytest
from pytest import approx

import linkwright as lw

ALPHAS = "alpha1 alpha2 alpha3 alpha4 alpha5"
WINGS = "right_shoulder right_elbow left_shoulder left_elbow"
LEG = "ankle_yaw ankle_pitch ankle_roll shank_length knee_pitch knee_roll thigh_length"
CRAWLER = " ".join(f"{half}_q{joint}" for half in ("rear", "front") for joint in "ABCDE")


def limbs(*names):
    return " ".join(f"{name}_{number}" for name in names for number in range(1, 8))


# The mass in kg, and the joints.
SCENARIOS = {
    "chaplygin-sleigh": (1, ""),
    "double-four-bar": (6, "crank1 coupler1 crank2 coupler2 crank3"),
    "exoskeleton-leg": (74, LEG),
    "exoskeleton-leg-servo": (74, LEG),
    "floating-snake": (3, "alpha1 alpha2"),
    "four-bar": (2.6, "crank coupler rocker"),
    "n-link-snake": (1.2, ALPHAS),
    "n-link-snake-scales": (1.2, ALPHAS),
    "n-link-snake-waypoints": (1.2, ALPHAS),
    "n-link-swimmer": (0.3, ALPHAS),
    "ornithopter": (5, WINGS),
    "ornithopter-free": (5, WINGS),
    "ornithopter-light": (0.02, f"height {WINGS}"),
    "ornithopter-smooth": (5, WINGS),
    "pendulum": (1, "swing"),
    "purcell-swimmer": (0.15, "alpha1 alpha2"),
    "sarrus-crawler": (0.6, f"pitch {CRAWLER}"),
    "sarrus-crawler-spring": (0.6, f"pitch tie_pitch tie {CRAWLER}"),
    "sarrus-linkage": (0.18, "qA qB qC qD qE"),
    "sarrus-planar": (0.12, "qA qB qD qE extension"),
    "simian-reach": (100.36, limbs("fl", "fr", "hl", "hr")),
    "simian-walk": (100.36, limbs("fl", "fr", "hl", "hr")),
    "snakeboard": (4, "psi"),
    "surrogate-reach": (90.7, limbs("spine", "left", "right")),
    "three-link-snake": (3, "alpha1 alpha2"),
    "two-link-snake": (0.12748, "alpha"),
    "two-link-snake-exchanged": (0.12748, "alpha"),
    "two-link-snake-identical": (0.1052, "alpha"),
    "two-link-snake-smooth": (0.12748, "alpha"),
    "two-link-snake-torque": (0.12748, "alpha"),
    "two-link-snake-two-rate": (0.12748, "alpha"),
}

LIMB = {"effort": 300, "speed": 1.5, "drive_inertia": 3}
RODS = {"length": 0.8, "mass": 0.1, "along": 1.5, "across": 2.5, "limit": 1.8}
SNAKE = {"links": 4, "length": 0.2, "mass": 0.3}

# The mass that the robot has when each of its arguments is given this value, which is not its default.
ARGUMENTS = {
    "chaplygin-sleigh": (2, {"mass": 2, "inertia": 0.3, "offset": 0.4, "friction": 1}),
    "exoskeleton-leg": (62, {"section_length": 0.2, "shank_mass": 4, "thigh_mass": 8, "body_mass": 50}),
    "floating-snake": (6, {"length": 0.5, "mass": 2}),
    "four-bar": (4.02, {"frame": 0.41, "crank": 0.16, "coupler": 0.46, "rocker": 0.31, "density": 3}),
    "n-link-snake": (1.2, SNAKE | {"friction": 0.5, "rolling_damping": 0.1}),
    "n-link-snake-scales": (1.2, SNAKE | {"forward": 0.1, "backward": 0.4}),
    "n-link-snake-waypoints": (1.2, {"scales": True}),
    "n-link-swimmer": (0.32, RODS | {"links": 4}),
    "ornithopter-free": (
        4,
        {"length": 0.8, "chord": 0.4, "body_mass": 2, "wing_mass": 0.5, "density": 1, "drag_coefficient": 1.1},
    ),
    "ornithopter-light": (0.02, {"guide": False}),
    "pendulum": (2, {"mass": 2, "length": 0.5}),
    "purcell-swimmer": (0.24, RODS | {"middle_length": 0.8}),
    "sarrus-crawler-spring": (
        0.6,
        {"forward": 0.2, "backward": 0.9, "sideways": 0.4, "tie": 150, "knee_stiffness": 0.02},
    ),
    "sarrus-linkage": (0.32, {"length": 0.07, "link_mass": 0.03, "plate_mass": 0.1, "stiffness": 0.01}),
    "sarrus-planar": (0.18, {"length": 0.07, "link_mass": 0.03}),
    "simian-reach": (90.36, LIMB | {"torso_mass": 30, "friction": 0.7}),
    "snakeboard": (
        5,
        {"mass": 5, "board_inertia": 0.4, "rotor_inertia": 0.1, "half_length": 0.4, "steer_degrees": 20, "friction": 1},
    ),
    "surrogate-reach": (100.7, LIMB | {"base_mass": 51.43, "friction": 0.7}),
    "three-link-snake": (6, {"length": 0.5, "mass": 2, "friction": 1}),
    "two-link-snake": (
        0.3,
        {"length1": 0.2, "length2": 0.4, "mass1": 0.1, "mass2": 0.2, "inertia1": 0.01, "inertia2": 0.02}
        | {"friction": 1, "rolling_damping": 0.01, "joint_damping": 0.001},
    ),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name):
    mass, joints = SCENARIOS[name]
    run = lw.simulate(lw.load(name, {"duration": 0.01}))
    assert run.scenario.robot.mass == approx(mass, rel=0.01) and set(run.joints) == set(joints.split())
    assert run.time[-1] == approx(0.01) and np.isfinite(run.xyz).all()


def test_all_are_listed(command):
    assert {entry["name"] for entry in json.loads(command("list", "--json")[1])["scenarios"]} >= set(SCENARIOS)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments(name):
    mass, arguments = ARGUMENTS[name]
    scenario = lw.load(name, {f"parameters.{key}": value for key, value in arguments.items()})
    assert scenario.robot.mass == approx(mass, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", ARGUMENTS)
def test_each_argument_changes_the_robot(name, tmp_path):
    def expanded(keys):
        lw.simulate(lw.load(name, keys | {"duration": 0.001})).save(tmp_path / "run.npz")
        with np.load(tmp_path / "run.npz") as stored:
            return json.loads(str(stored["meta"]))["urdf"]

    usual = expanded({})
    for key, value in ARGUMENTS[name][1].items():
        assert expanded({f"parameters.{key}": value}) != usual, key


@pytest.mark.parametrize("name", ["simian", "surrogate"])
def test_robots_that_no_scenario_is_named_after(name, tmp_path):
    (tmp_path / "mine.toml").write_text(f'robot = "{name}"')
    assert lw.load(tmp_path / "mine.toml").robot.mass == approx(SCENARIOS[f"{name}-reach"][0], rel=0.01)
