"""The `lqr` controller: its gain against one by hand, its trim, its targets and its refusals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_discrete_are
from scipy.signal import cont2discrete

import linkwright as lw

G = 9.81
LQR = {"kind": "lqr", "rate": 50}


def test_the_gain_is_that_of_the_discrete_riccati_equation():
    weights = {"state_weights": {"swing": 40.0, "swing_rate": 0.5}, "input_weights": {"swing": 0.02}}
    controller = LQR | weights | {"pose": {"swing": 2.5}, "ramp": 0}
    start = {"joints": {"swing": 2.4}, "joint_speeds": {"swing": 0.3}}
    run = lw.predict(lw.load("pendulum", {"controller": controller, "start": start, "duration": 0.02}))
    continuous = np.array([[0, 1], [-G * np.cos(2.5), 0]]), np.array([[0.0], [1.0]]), np.eye(2), np.zeros((2, 1))
    A, B, *_ = cont2discrete(continuous, 0.02)
    cost = solve_discrete_are(A, B, np.diag([40.0, 0.5]), [[0.02]])
    gain = np.linalg.solve(0.02 + B.T @ cost @ B, B.T @ cost @ A)
    assert_allclose(run.efforts[0], G * np.sin(2.5) - gain @ [-0.1, 0.3], rtol=1e-9)


def test_the_balancer_recovers_alike_at_any_heading_and_scale():
    run = lw.predict(lw.load("balancer"))
    assert run.rpy[:, 1].min() < -0.1
    assert np.abs([*run.xyz[-1, :2], *run.rpy[-1]]).max() < 1e-3 and not run.events

    scale, yaw = 0.01, 2.0  # times go with the root of the scale
    parameters = {
        "radius": 0.08 * scale,
        "track": 0.3 * scale,
        "height": 0.25 * scale,
        "mass": 4e-6,
        "wheel_mass": 4e-7,
    }
    start = {"rpy": [0, 0, yaw], "velocity": [0.05 * np.cos(yaw), 0.05 * np.sin(yaw), 0]}
    settings = {"parameters": parameters, "start": start, "controller.rate": 1000, "duration": 0.05}
    small = lw.predict(lw.load("balancer", settings))
    assert small.rpy[-1, 1] == pytest.approx(np.interp(0.5, run.time, run.rpy[:, 1]), abs=1e-8)


def test_the_balancer_ends_upright_in_the_engine():
    assert abs(lw.simulate(lw.load("balancer")).final["rpy"][1]) <= 0.01


def lopsided_balancer(shop, settings):
    """Its body hangs on a hip above the axle, with the centre of mass ahead and to one side."""
    parts = [shop.link("legs", 1.0, (0.01, 0.01, 0.01)), shop.link("body", 3.0, (0.05, 0.04, 0.03), (0.04, 0.02, 0.1))]
    parts.append(shop.joint("hip", "legs", "body", xyz=(0, 0, 0.2), axis=(0, 1, 0)))
    for name, side in (("left", 1), ("right", -1)):
        parts.append(shop.link(f"{name}_wheel", 0.3, (0.001, 0.002, 0.001)))
        parts.append(shop.joint(name, "legs", f"{name}_wheel", xyz=(0, 0.15 * side, 0), axis=(0, side, 0)))
        parts.append(shop.tag("rolling", f"{name}_wheel", radius=0.1))
    controller = LQR | {"drive": {"hip": "prescribed", "left": "torque", "right": "torque"}}
    return lw.load(shop.load(parts, {"controller": controller, "start.joints.hip": 0.2, "duration": 6}), settings)


def test_a_lopsided_balancer_settles_with_its_mass_above_the_axle(shop):
    run = lw.simulate(lopsided_balancer(shop, {}))
    assert run.rpy[-1, 1] == pytest.approx(-np.angle(0.2 + (0.1 + 0.04j) * np.exp(0.2j)), abs=1e-5)
    assert_allclose(run.joint("hip"), 0.2, atol=1e-8)


def test_a_lopsided_balancer_drives_through_a_turn(shop):
    targets = {"controller.speed": 0.5, "controller.turn_rate": -0.8, "start.rpy": [0, -0.2, 3.0]}
    run = lw.predict(lopsided_balancer(shop, targets))
    yaw = 3.0 - 0.8 * (6 - 0.5)  # the ramp loses half of its second
    assert_allclose(run.velocity[-1], [0.5 * np.cos(yaw), 0.5 * np.sin(yaw), 0], atol=1e-4)
    assert_allclose(run.angular_velocity[-1], [0, 0, -0.8], atol=1e-4)
    assert not run.events


def test_a_bicycle_is_steered_upright_below_its_stable_speeds():
    start = {"velocity": [2.5, -0.06, 0], "angular_velocity": [0.2, 0, 0]}
    controller = LQR | {"joints": ["steer", "rear"], "speed": 2.5}
    run = lw.predict(lw.load("bicycle", {"start": start, "controller": controller, "duration": 8}))
    assert np.abs(run.rpy[:, 0]).max() > 0.01 > 10 * np.abs(run.rpy[-1, 0])


def test_a_linkage_reaches_a_pose_and_holds_it_against_gravity():
    controller = LQR | {"joints": ["crank"], "pose": {"crank": 2.0}}
    run = lw.predict(lw.load("four-bar", {"controller": controller, "duration": 4}))
    assert run.joint("crank")[-1] == pytest.approx(2.0, abs=1e-6)
    assert np.abs(np.diff(run.efforts[:, 0])).max() < 0.2 * np.abs(run.efforts[:, 0]).max()


def test_a_running_controller_ramps_to_a_new_target():
    scenario = lw.load("balancer", {"start": {}, "controller.speed": 0.2, "controller.rate": 50})
    faster = lw.load(scenario, {"controller.speed": 0.4}).drive
    law = scenario.drive.feedback.begin()
    with lw.Simulator(scenario) as simulator:
        efforts = []
        for period in range(300):
            if period == 100:
                law = faster.source.retune(law, faster.context)
            efforts.append(law(simulator.state))
            simulator.step(efforts[-1])
        assert simulator.state.velocity[0] == pytest.approx(0.4, abs=1e-3)
    assert np.abs(np.diff(efforts, axis=0)).max() < 0.02


def test_errors_that_no_effort_corrects_are_remarked():
    controller = LQR | {"joints": ["steer", "drive"]}
    run = lw.simulate(lw.load("car-with-trailer", {"controller": controller, "duration": 0.02}))
    assert [event.name for event in run.events] == ["lqr: no effort corrects some errors in yaw, hitch at the target"]


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("bicycle", {"joints": ["rear"]}, r"cannot control the unstable mode of roll, steer.* grows at 5\.53 1/s"),
        ("car-with-trailer", {"joints": ["steer", "drive"], "turn_rate": 0.2, "ramp": 0}, "no steady motion at 0 m/s"),
        ("balancer", {"state_weights": {"pich": 1}}, r"state_weights: unknown state 'pich' \(did you mean 'pitch'"),
        ("balancer", {"state_weights": {"y": 1}}, "state_weights.y: no effort can change this state"),
        ("balancer", {"input_weights": {"left": 0}}, "input_weights.left: should be greater than 0"),
        ("balancer", {"pose": {"left": 1}}, "pose.left: this joint spins a wheel"),
        ("balancer", {"drive": "prescribed"}, "drive: every joint is prescribed"),
        ("pendulum", {"speed": 1}, "speed: a fixed base cannot travel"),
        ("pendulum", {"pose": {"sway": 1}}, "pose: unknown independent joint 'sway'"),
    ],
)
def test_what_cannot_be_designed_is_refused_by_name(name, keys, message):
    with pytest.raises(lw.InputError, match=f"controller: .*{message}"):
        lw.load(name, {"controller": LQR | keys})


@pytest.mark.parametrize("angle", [0.6, np.pi / 2])
def test_the_speed_is_along_the_wheels_wherever_the_root_points(shop, angle):
    ahead, left = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0]])
    parts = [shop.link("body", 3.0, (0.05, 0.04, 0.03), 0.03 * ahead + (0, 0, 0.2))]
    for name, side in (("left", 1), ("right", -1)):
        parts.append(shop.link(f"{name}_wheel", 0.3, (0.002, 0.002, 0.002)))
        parts.append(shop.joint(name, "body", f"{name}_wheel", xyz=0.15 * side * left, axis=left))
        parts.append(shop.tag("rolling", f"{name}_wheel", radius=0.1))
    run = lw.predict(shop.load(parts, {"controller": LQR | {"speed": 0.5}, "duration": 6}))
    assert_allclose(run.speeds[-1], 0.5 / 0.1, rtol=1e-4)
