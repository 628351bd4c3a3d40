"""The exoskeleton's stride: against Pinocchio, on a free foot, and beside one from rest that cannot stand."""

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import linkwright as lw
from linkwright.validation.exoskeleton import PRESSURE_RANGE, STEP_WORK

# The hip passes from 0.22 m behind the ankle to 0.26 m ahead of it.
STRIDE = [
    [0.07, -0.22, 0.06, 0.05, -0.09, 0.0, 0.05],
    [0.0, 0.15, 0.02, 0.045, -0.28, 0.02, 0.045],
    [-0.07, 0.36, 0.06, 0.055, -0.12, 0.0, 0.055],
]
FROM_REST = {"controller.points": STRIDE, "controller.ends": "rest", "controller.degree": 5}


def by_pinocchio(scenario):
    """The work, and the centre of pressure at every millisecond."""
    model = pin.buildModelFromXML(scenario.robot.urdf)
    data = model.createData()
    times = np.linspace(0, 0.8, 801)
    powers, points = [], []
    for time in times:
        q, v, a = scenario.drive.gait.state(time)
        powers.append(np.abs(pin.rnea(model, data, pin.integrate(model, pin.neutral(model), q), v, a) * v).sum())
        on_sole = pin.SE3(np.eye(3), np.array([0, 0, 0.07])).act(data.liMi[1].act(data.f[1]))
        points.append(np.cross([0, 0, 1], on_sole.angular)[:2] / on_sole.linear[2])
    return np.trapezoid(powers, times), np.array(points)


def test_the_step_keeps_a_tenth_of_its_sole_in_reserve():
    scenario = lw.load("exoskeleton-leg")
    work, points = by_pinocchio(scenario)
    assert work == approx(STEP_WORK, abs=1e-7)
    assert_allclose(np.r_[points.min(axis=0), points.max(axis=0)], PRESSURE_RANGE, atol=1e-7)
    assert (np.abs(points - [0.06, 0]) <= 0.9 * np.array([0.13, 0.05])).all()
    values = lw.analyze(lw.predict(scenario)).values
    assert values["base"] == {"time_off_sole": 0, "warning": None}
    assert values["energy"]["braking"]["paid"]["battery"] == approx(1000 * work / 0.7 / 3600, rel=1e-6)


def test_the_hip_travels_a_stride_and_leaves_as_it_came():
    run = lw.predict(lw.load("exoskeleton-leg"))
    hip = run.frames()[run.robot.link_index("body")]
    assert_allclose(hip.xyz[-1] - hip.xyz[0], [0.48, 0, 0], atol=1e-5)
    assert_allclose(hip.velocity[[0, -1]], [[hip.velocity[0, 0], 0, 0]] * 2, atol=1e-5)


def test_the_three_built_ins_take_the_same_step():
    plain, *others = (lw.load(f"exoskeleton-leg{suffix}").settings.controller for suffix in ("", "-servo", "-free"))
    assert all(other[key] == plain[key] for other in others for key in plain)


def test_analyze_warns_of_the_stride_from_rest():
    scenario = lw.load("exoskeleton-leg", FROM_REST)
    analysis = lw.analyze(lw.predict(scenario))
    work, points = by_pinocchio(scenario)
    assert work == approx(207, abs=0.5)
    assert_allclose(analysis.arrays["centre_of_pressure"][1:-1, :2], points[1:-1], atol=1e-4)
    assert np.mean(np.abs(points[:, 0] - 0.06) > 0.13) == approx(0.91, abs=0.005)
    assert analysis.values["base"]["time_off_sole"] == approx(1)  # for the rest of the time it is beside the sole
    assert "off the base's sole for 100 %" in analysis.values["base"]["warning"]


@pytest.mark.slow
def test_the_command_warns_too(command, tmp_path):
    report = tmp_path / "analysis.html"
    status, _, errors = command("analyze", "exoskeleton-leg", "--set", f"controller.points={STRIDE}", "--out", report)
    assert status == 0 and "warning: the centre of pressure is off" in errors and "would tip" in report.read_text()


def test_no_motion_starts_from_the_strides_first_pose():
    with pytest.raises(lw.SimulationError, match=r"start pose.*sole.centre_of_pressure.*\(-0.206, -0.0629, -0.07\)"):
        lw.optimize_motion(lw.load("exoskeleton-leg", {"controller.points": STRIDE}), sole=True)


def test_the_free_foot_stays_flat_in_the_stride_and_tips_in_one_from_rest(engine):
    run = lw.simulate(lw.load("exoskeleton-leg-free", {"start.rpy": [0, 0, 0.7], "start.xyz": [2, 1]}))
    assert np.ptp(run.rpy, axis=0).max() < 1e-6 and np.ptp(run.xyz, axis=0).max() < 1e-6
    assert [event.kind for event in run.events] == ["collision"]
    stride = lw.simulate(lw.load("exoskeleton-leg-free", FROM_REST | {"joints": None}))
    assert "fall" in [event.kind for event in stride.events]


def test_the_servo_tracks_the_step():
    run = lw.simulate(lw.load("exoskeleton-leg-servo", {"engine.time_step": 5e-4}))  # its speeds lag by half a step
    errors = np.abs(run.positions - run.scenario.drive.gait.at(run.time)).max(axis=0)
    is_prismatic = np.array([joint.kind == "prismatic" for joint in run.robot.moving])
    assert errors[~is_prismatic].max() < 1e-3 and errors[is_prismatic].max() < 1e-4


@pytest.mark.parametrize(
    "servo",
    [
        {"drive": "computed-torque"},
        {"drive": "pd-gravity", "kp": 10, "kd": 0.1},
        {"drive": "impedance", "stiffness": 10, "damping": 0.1},
    ],
    ids=lambda servo: servo["drive"],
)
def test_a_servo_with_a_fixed_base_in_its_model_drives_the_free_leg_like_the_bolted_one(servo):
    keys = {f"controller.{key}": value for key, value in servo.items()} | {"duration": 0.05}
    keys["controller.points"] = [[0, pitch, 0.02, 0.05, -0.4, 0, 0.05] for pitch in (0.19, 0.2, 0.21)]  # over the sole
    bolted = lw.simulate(lw.load("exoskeleton-leg", keys))
    free = lw.simulate(lw.load("exoskeleton-leg-free", keys | {"controller.fixed_base": True}))
    assert_allclose(free.positions, bolted.positions, atol=1e-8)


def test_the_free_foot_stays_flat_under_a_delay_only_if_the_servo_knows_of_it():
    servo = {"controller.drive": "computed-torque", "controller.fixed_base": True, "controller.delay": 0.01}
    unaware = lw.load("exoskeleton-leg-free", servo | {"duration": 0.15})
    aware = lw.load(unaware, {"controller.known_delay": 0.01})
    assert np.abs(lw.simulate(aware).rpy).max() < 1e-6 and np.abs(lw.simulate(unaware).rpy).max() > 1e-2


@pytest.mark.parametrize("known, lead", [(0, 0.02), (0.005, 0.015), (0.02, 0)])
def test_a_servo_runs_ahead_of_a_ramp_by_the_delay_that_it_does_not_know(shop, known, lead):
    ramp = {"kind": "spline", "ends": "moving", "times": [0, 2], "points": [[0], [2]], "drive": "computed-torque"}
    run = lw.predict(
        shop.rotor(
            {
                "duration": 1,
                "controller": ramp | {"delay": 0.02, "known_delay": known, "kp": 100, "kd": 20, "rate": 200},
            }
        )
    )
    assert run.joint("j")[-1] == approx(1 + lead, abs=1e-4)


def test_a_known_delay_needs_a_gait(shop):
    controller = {"kind": "python", "function": lambda state: [0], "drive": "computed-torque", "known_delay": 0.01}
    with pytest.raises(lw.InputError, match="known_delay: needs a gait"):
        shop.rotor({"controller": controller})


@pytest.mark.parametrize("degree, count, power", [(3, 7, 3), (5, 9, 5), (5, 5, 4), (3, 3, 2), (3, 2, 1)])
def test_a_spline_with_moving_ends_is_the_polynomial_that_its_points_lie_on(shop, degree, count, power):
    curve = np.polynomial.Polynomial([1, 1]) ** power
    times = np.linspace(0, 1, count) ** 1.5
    controller = {"kind": "spline", "ends": "moving", "degree": degree, "times": times, "points": curve(times)[:, None]}
    gait = shop.rotor({"controller": controller}).drive.gait
    for time in (0, 0.37, 1 - 1e-12, 1 + 1e-12):
        assert_allclose(gait.state(time)[:, 0], [curve.deriv(order)(time) for order in range(3)], atol=1e-6)
    stopped = 2 - times[-2]
    assert_allclose([gait.state(stopped - 1e-12), gait.state(9)], [gait.state(9) * [[1], [0], [0]]] * 2, atol=1e-6)


def test_a_free_base_recoils_from_a_moving_gait_only_with_the_impulse(engine):
    floating = lw.load("exoskeleton-leg-free", {"world.ground": False, "duration": 0.002})
    for solve in (lw.simulate, lw.predict):
        calm, kicked = (solve(lw.load(floating, {"start.impulse": impulse})) for impulse in (False, True))
        assert np.abs(calm.velocity[0]).max() < 1e-6 and np.abs(kicked.velocity[0]).max() > 0.1


def test_subdivided_times_are_evenly_spaced_between_those_given():
    controller = {"kind": "waypoints", "points": [[0], [1], [3], [2], [5]], "times": [0, 1, 4]}
    gait = lw.load("pendulum", {"start": None, "controller": controller | {"subdivide": True}}).drive.gait
    assert_allclose(gait.at(np.array([0, 0.5, 1, 2.5, 4]))[:, 0], [0, 1, 3, 2, 5], atol=1e-12)
    for wrong in ({}, {"subdivide": True, "times": [0, 1, 2, 4]}):
        with pytest.raises(lw.InputError, match="times: give 5 increasing times"):
            lw.load("pendulum", {"start": None, "controller": controller | wrong})


@pytest.mark.parametrize("push, share", [(1, 0), (3, 0.5)])
def test_a_push_moves_the_centre_of_pressure_of_a_turned_round_base(shop, push, share):
    """A push F at the height h moves it by F·h/(m·g). The base's x axis points along the world's y."""
    base = shop.link("base", shape='<cylinder radius="0.1" length="0.2"/>')
    parts = [base, shop.link("top"), shop.joint("j", "base", "top", xyz=(0, 0, 0.9))]
    start = {"xyz": [2, 3, 0.1], "rpy": [0, 0, np.pi / 2]}
    loads = [{"link": "top", "force": [push, 0, 0], "start": 0.05}]
    analysis = lw.analyze(shop.load(parts, {"world.base": "fixed", "duration": 0.1, "start": start, "loads": loads}))
    assert_allclose(analysis.arrays["centre_of_pressure"][-1], [0, -push / (2 * 9.81), -0.1], atol=1e-9)
    assert analysis.values["base"]["time_off_sole"] == approx(share, abs=0.01)
