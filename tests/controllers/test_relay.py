"""The relay, against the closed forms of an inertia that a DC motor or a constant torque reverses."""

from pathlib import Path

import numpy as np
import pybullet_data
import pytest
from scipy.optimize import brentq

import linkwright as lw

RELAY = {"kind": "relay", "lower": [-0.2], "upper": [0.3], "rate": 2000}
LIMIT = '<limit lower="-1" upper="1" effort="0" velocity="0"/>'
# At the joint: 8 N·m, 2 rad/s, and 0.1 kg·m² on top of the body's 0.1.
MOTOR = {"gear_ratio": 10, "stall_torque": 0.8, "no_load_speed": 20, "rotor_inertia": 1e-3}
SPEED, TIME_CONSTANT = 2.0, 0.2 * 2.0 / 8.0


def reversals(run, column=0):
    return run.time[1:][np.diff(run.channels["strokes"][:, column]) > 0]


def remarks(run):
    return [event for event in run.events if event.kind == "remark"]


def assert_a_motor_reverses_an_inertia(shop, solve):
    """In the limit cycle a stroke starts at the speed −v and ends at v = ω·tanh(T / 2t), and covers ω·T − 2·v·t."""
    stroke_time = brentq(lambda t: SPEED * (t - 2 * TIME_CONSTANT * np.tanh(t / 2 / TIME_CONSTANT)) - 0.5, 0.1, 1)
    arrival = SPEED * np.tanh(stroke_time / 2 / TIME_CONSTANT)
    overshoot = TIME_CONSTANT * (arrival - SPEED * np.log1p(arrival / SPEED))
    start = {"start.joints.j": -0.2, "start.joint_speeds.j": -arrival}
    run = solve(shop.rotor({"controller": RELAY, "actuators.j": MOTOR, "duration": 0.8} | start))
    # A reversal is up to one control period late, which costs as much again on the way back.
    assert np.diff(reversals(run), prepend=0) == pytest.approx([stroke_time] * 2, abs=1.5e-3)
    assert [run.joint("j").min(), run.joint("j").max()] == pytest.approx(
        [-0.2 - overshoot, 0.3 + overshoot], abs=1.5e-3
    )
    assert run.efforts.min() == pytest.approx(-8 * (1 + arrival / SPEED), rel=0.01)  # full voltage against the motion
    assert not run.events


def test_a_motor_reverses_an_inertia_in_the_engine(shop, engine):
    assert_a_motor_reverses_an_inertia(shop, lw.simulate)


def test_a_motor_reverses_an_inertia_in_the_theory(shop):
    assert_a_motor_reverses_an_inertia(shop, lw.predict)


def test_joints_reverse_independently_and_set_out_for_the_farther_end(shop):
    """From rest, a constant acceleration a covers the distance d in √(2·d / a)."""
    slider = [shop.link("slider", 2.0), shop.joint("s", "base", "slider", "prismatic", axis=(1, 0, 0), extra=LIMIT)]
    relay = RELAY | {"joints": ["s", "j"], "lower": [-0.4, -0.2], "upper": [0.1, 0.3], "effort": [10, 1.5]}
    run = lw.simulate(shop.rotor({"controller": relay, "duration": 0.5}, more=slider))
    assert reversals(run, 0) == pytest.approx([(2 * 0.4 / 5) ** 0.5], abs=1e-3)
    assert reversals(run, 1) == pytest.approx([(2 * 0.3 / 15) ** 0.5], abs=1e-3)


def test_a_constant_effort_widens_the_swing_by_a_stroke_at_each_reversal(shop):
    """The work done between the ends is undone only beyond them: 0.3 rad at first, and then 0.5 rad more each time."""
    run = lw.simulate(shop.rotor({"controller": RELAY | {"effort": 1.5}, "duration": 1.1}))
    assert [run.joint("j").max(), run.joint("j").min()] == pytest.approx([0.3 + 0.3, -0.2 - 0.8], abs=0.01)


@pytest.mark.parametrize(("friction", "stalls"), [(7.0, False), (8.1, True)])
def test_a_joint_that_the_motor_cannot_turn_gets_a_remark(shop, friction, stalls):
    settings = {"controller": RELAY | {"stall_time": 0.1}, "actuators.j": MOTOR, "joints.j.friction": friction}
    run = lw.simulate(shop.rotor(settings | {"duration": 0.2}))
    expected = ["joint 'j' stalled short of the end of its stroke at t = 0.1 s"] if stalls else []
    assert [str(event) for event in remarks(run)] == expected


def test_a_joint_that_its_load_drives_backward_gets_a_remark(shop):
    settings = {"controller": RELAY | {"stall_time": 0.1}, "actuators.j": MOTOR, "duration": 0.2}
    run = lw.simulate(shop.rotor(settings | {"loads": [{"link": "rotor", "xyz": [1, 0, 0], "force": [0, -10, 0]}]}))
    assert run.joint("j")[-1] < -0.05
    assert len(remarks(run)) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, r"effort: is needed, since joint 'j' has no DC motor"),
        ({"effort": 1, "upper": [-0.2]}, r"upper: is -0.2 for joint 'j'; give more than its lower"),
        ({"effort": 1, "upper": [1.0]}, r"upper: joint 'j' cannot pass 1; give a position between its limits"),
        ({"effort": 1, "lower": [0, 0]}, r"lower: "),
        ({"effort": -1}, r"effort"),
        ({"effort": 1, "drive": "prescribed"}, r"drive"),
    ],
)
def test_bad_keys_are_refused(shop, keys, message):
    with pytest.raises(lw.InputError, match=message):
        shop.rotor({"controller": RELAY | keys}, LIMIT, "revolute")


def test_it_swings_the_joints_of_a_published_arm(engine):
    """Without gravity, and with little inertia beside the motor's damping, a stroke takes its length over ω₀."""
    names = [f"lbr_iiwa_joint_{number}" for number in range(1, 8)]
    settings = {
        "world": {"base": "fixed", "ground": False, "gravity": [0, 0, 0]},
        "duration": 0.5,
        "actuators": {name: {"stall_torque": 250, "no_load_speed": 0.5, "rotor_inertia": 1} for name in names},
        "controller": {"kind": "relay", "lower": [-0.05] * 7, "upper": [0.1] * 7},
    }
    run = lw.simulate(lw.load(Path(pybullet_data.getDataPath()) / "kuka_iiwa/model.urdf", settings))
    assert [reversals(run, column)[0] for column in range(7)] == pytest.approx([0.1 / 0.5] * 7, abs=0.015)
