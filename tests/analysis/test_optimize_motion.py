"""Trajectory optimisation, against optima that are known in closed form and on arms that are not ours."""

import json

import numpy as np
import pinocchio as pin
import pybullet_data
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.integrate import quad

import linkwright as lw

PADDED = 0.995  # the share of a limit that the optimiser uses at its samples, with no reserve
MOTOR = {"stall_torque": 1e4, "no_load_speed": 1e3}  # its heat is F²/10
NET = {"braking": "recovered", "efficiency": 1, "reserve": 0}
SQUARE = [[x, y, 0] for x in (-0.1, 0.1) for y in (-0.1, 0.1)]
KUKA = f"{pybullet_data.getDataPath()}/kuka_iiwa/model.urdf"


def slider(shop, keys=None, axis=(1, 0, 0), mass=2.0, height=0.5):
    """A mass on a rail above a massless base."""
    limit = '<limit lower="-5" upper="5" effort="0" velocity="0"/>'
    rail = shop.joint("j", "base", "cart", "prismatic", (0, 0, height), axis, limit)
    parts = ['<link name="base"/>', shop.link("cart", mass, (0.01 * mass,) * 3), rail]
    return shop.load(parts, {"world.base": "fixed", "world.ground": False} | (keys or {}))


@pytest.mark.parametrize("mass, distance, duration", [(2, 1, 1), (1e-4, 1e-3, 0.01), (3e3, 4, 20)])
def test_the_cubic_heats_a_sliders_motor_least(shop, mass, distance, duration):
    scenario = slider(shop, {"actuators.j": MOTOR, "duration": duration, "start.rpy": [0, 0, 1]}, mass=mass)
    motion = lw.optimize_motion(lw.load(scenario, {"engine.time_step": duration / 1000}), {"j": distance}, **NET)
    assert (motion.energy, motion.heat) == approx((12 * mass**2 * distance**2 / duration**3 / 10,) * 2, rel=1e-4)
    phase = motion.run.time / duration
    assert_allclose(motion.run.joint("j") / distance, (3 - 2 * phase) * phase**2, atol=2e-3)


def test_the_cubic_is_found_from_a_guess_far_from_it(shop):
    motion = lw.optimize_motion(slider(shop, {"actuators.j": MOTOR}), {"j": 1}, via={"j": -2}, **NET)
    assert motion.energy == approx(4.8, rel=1e-4) and motion.as_dict()["confirmed"]


@pytest.mark.parametrize("first, last, degree", [(0.5, 2, 3), (0, -1, 5)])
def test_the_cubic_with_given_end_speeds(shop, first, last, degree):
    """∫a² dt is 12·(d − T·(u + v)/2)²/T³ + (v − u)²/T, and the work is the kinetic energy gained."""
    speeds = {"start_speeds": {"j": first}, "end_speeds": {"j": last}}
    motion = lw.optimize_motion(slider(shop, {"actuators.j": MOTOR}), {"j": 1}, **speeds, degree=degree, **NET)
    heat = 0.4 * (12 * (1 - (first + last) / 2) ** 2 + (last - first) ** 2)
    assert (motion.heat, motion.energy) == approx((heat, heat + last**2 - first**2), rel=1e-4)
    assert_allclose(motion.run.speeds[[0, -1], 0], [first, last], atol=0.01)
    assert motion.as_dict()["confirmed"] and motion.as_dict()["warning"] is None


def test_a_motion_that_only_starts_moving_stays_at_its_end(shop):
    motion = lw.optimize_motion(slider(shop), {"j": 1}, start_speeds={"j": 1}, intervals=4)
    assert motion.scenario.drive.gait.state(9.0)[0] == approx(1, abs=1e-5)
    assert "too few pieces" in motion.as_dict()["warning"]


def test_an_inverted_pendulum_coasts_over_its_foot_for_nothing(shop):
    """It starts at the speed at which ∫dθ/θ̇ is the duration."""
    parts = ['<link name="base"/>', shop.link("hub", 1e-9, (1e-12,) * 3), shop.link("top", 1, (1e-12,) * 3)]
    parts += [shop.joint("j", "base", "hub", axis=(0, 1, 0)), shop.joint("k", "hub", "top", "fixed", (0, 0, 1))]
    duration = quad(lambda angle: (1.2**2 + 2 * 9.81 * (np.cos(0.3) - np.cos(angle))) ** -0.5, -0.3, 0.3)[0]
    scenario = shop.load(parts, {"world.base": "fixed", "world.ground": False, "duration": duration})
    motion = lw.optimize_motion(scenario, {"j": 0.3}, start={"j": -0.3}, periodic=True)
    assert motion.energy < 1e-3
    assert motion.scenario.drive.gait.at(np.array([0, duration]), 1) == approx(1.2, rel=2e-3)


@pytest.mark.parametrize("rise, energy", [(0.5, 9.81), (-0.5, 2 * 9.81)])
def test_a_periodic_motion_pays_for_the_mechanical_energy_that_it_uses_up(shop, rise, energy):
    """Going down, m·g·h is paid once for braking and once more to restore it."""
    motion = lw.optimize_motion(slider(shop, axis=(0, 0, 1)), {"j": rise}, periodic=True, efficiency=0.5)
    assert motion.energy == approx(energy / 0.5, rel=1e-4) and motion.as_dict()["confirmed"]
    assert motion.as_dict()["restoring_energy"] == approx((energy - 9.81) / 0.5, abs=1e-3)


@pytest.mark.slow
def test_an_arms_tool_passes_both_ends_at_one_velocity_along_its_way():
    bent = {"lbr_iiwa_joint_2": 0.6, "lbr_iiwa_joint_4": -1.2, "lbr_iiwa_joint_6": 0.5}
    keys = {"world.base": "fixed", "world.ground": False, "start.joints": bent, "start.rpy": [0, 0, 0.7]}
    arm = lw.load(KUKA, keys | {"duration": 1})
    way = np.array([-0.2, 0.2, -0.05])
    reach = {"link": "lbr_iiwa_link_7", "target": arm.start.point(arm.robot, "lbr_iiwa_link_7", (0, 0, 0)) + way}
    motion = lw.optimize_motion(arm, reach=reach, periodic=True, intervals=6)
    run = lw.predict(motion.scenario)
    first, last = run.frames()[arm.robot.link_index(reach["link"])].velocity[[0, -1]]
    assert first @ way > 1e-3
    assert_allclose([last - first, np.cross(first, way)], 0, atol=1e-5)
    values = lw.analyze(run).values["energy"]
    assert motion.energy == approx((values["absolute_work"] + max(-values["energy_gained"], 0)) / 0.7, rel=1e-3)


def test_a_result_warns_if_half_the_pieces_give_another_energy(shop):
    """Without a force limit, the least work is that of an instant start, which no spline reaches."""
    motion = lw.optimize_motion(slider(shop), {"j": 1}, intervals=8)
    assert motion.coarse_energy == approx(lw.optimize_motion(slider(shop), {"j": 1}, intervals=4).energy)
    assert motion.coarse_energy > 1.05 * motion.energy and "may not have converged" in motion.as_dict()["warning"]


def test_a_speed_limit_flattens_the_cubic(shop):
    """The speed rises on a parabola to the limit v in τ = 3·(T − d/v)/2, and ∫a² dt is 8·v²/(3·τ)."""
    scenario = slider(shop, {"actuators.j": MOTOR, "joints.j.velocity": 1.25 / PADDED})
    motion = lw.optimize_motion(scenario, {"j": 1}, **NET)
    assert motion.energy == approx(0.4 * 8 * 1.25**2 / (3 * 0.3), rel=2e-3)
    assert 0 <= motion.margins["j.speed"] < 0.006


@pytest.mark.parametrize("braking, factor", [("paid", 2 / 0.8), ("free", 1 / 0.8), ("recovered", 1 / 0.8 - 0.8)])
def test_least_work_is_full_force_and_coasting(shop, braking, factor):
    """At 6.25 m/s², a metre in a second needs a top speed of 1.25 m/s."""
    scenario = slider(shop, {"joints.j.effort": 12.5 / PADDED})
    motion = lw.optimize_motion(scenario, {"j": 1}, braking=braking, efficiency=0.8, reserve=0, intervals=60)
    assert motion.energy == approx(factor * 1.25**2, rel=3e-3) and motion.energy > factor * 1.25**2
    battery = lw.analyze(motion.run, runs=3600, efficiency=0.8).values["energy"]["braking"][braking]["battery"]
    assert motion.energy == approx(battery, rel=0.02) and motion.as_dict()["confirmed"]


def test_viscous_damping_gives_hyperbolic_speeds(shop):
    """The least ∫(α·a² + β·v²) dt is β·d²/(T − 2·tanh(k·T/2)/k), where k² = β/α."""
    motion = lw.optimize_motion(slider(shop, {"actuators.j": MOTOR, "joints.j.damping": 6}), {"j": 1}, **NET)
    alpha, beta = 2**2 / 10, 6 + 6**2 / 10
    k = np.sqrt(beta / alpha)
    assert motion.energy == approx(beta / (1 - 2 * np.tanh(k / 2) / k), rel=1e-4)


def test_a_lift_heats_the_motor_by_its_weight_and_its_rotor(shop):
    scenario = slider(shop, {"actuators.j": MOTOR | {"rotor_inertia": 0.5}}, axis=(0, 0, 1))
    motion = lw.optimize_motion(scenario, {"j": 0.5}, **NET)
    assert motion.energy == approx(2 * 9.81 * 0.5 + ((2 * 9.81) ** 2 + 12 * 2.5**2 * 0.5**2) / 10, rel=1e-4)


@pytest.mark.parametrize("rise, energy", [(0.5, (19.62 + 3) * 0.5 / 0.6), (-0.5, (19.62 - 3) * 0.5 * 0.4)])
def test_a_lift_through_a_gear_with_friction(shop, rise, energy):
    keys = {"actuators.j": {"efficiency": 0.6, "backdrive_efficiency": 0.4}, "joints.j.friction": 3}
    motion = lw.optimize_motion(slider(shop, keys, axis=(0, 0, 1)), {"j": rise}, efficiency=1)
    assert motion.energy == approx(energy, rel=2e-3) and motion.as_dict()["confirmed"]


def test_a_motors_line_is_kept(shop):
    motor = {"stall_torque": 14, "no_load_speed": 2.6}
    motion = lw.optimize_motion(slider(shop, {"actuators.j": motor}), {"j": 1})
    run = lw.predict(motion.scenario)
    assert 0.98 < np.abs(run.efforts / 14 + run.speeds / 2.6).max() <= 0.99
    assert motion.as_dict()["confirmed"]


def test_a_joint_that_mimics_lends_its_limits(shop):
    extra = '<limit lower="-1" upper="1" effort="0" velocity="1"/><mimic joint="j" multiplier="-2"/>'
    follower = [shop.link("wheel"), shop.joint("k", "base", "wheel", "revolute", extra=extra)]
    scenario = shop.rotor({}, more=follower)
    motion = lw.optimize_motion(scenario, {"j": 0.4}, **NET | {"efficiency": 0.99, "reserve": 0.1})
    assert np.abs(motion.run.speeds[:, 1]).max() <= 0.9 and motion.as_dict()["confirmed"]
    with pytest.raises(lw.InputError, match=r"end_speeds.j: is 0.6; .* allow 0.495"):
        lw.optimize_motion(scenario, {"j": 0.4}, end_speeds={"j": 0.6})
    with pytest.raises(lw.InputError, match=r"end.j: is 0.6; give a position from -0.5 to 0.5"):
        lw.optimize_motion(scenario, {"j": 0.6})


@pytest.mark.slow
def test_a_range_is_kept_between_the_samples(shop):
    """A pendulum that has one period to come back swings there for nothing, unless its range is in the way."""
    scenario = lw.load("pendulum", {"start": None, "duration": 2, "actuators.swing": MOTOR})
    poses = {"end": {"swing": 0.3}, "start": {"swing": 0.3}} | NET
    free = lw.optimize_motion(scenario, **poses)
    lowest = (free.run.joint("swing").min() + 0.3) / 2
    held = lw.optimize_motion(lw.load(scenario, {"joints.swing": {"lower": lowest, "upper": 1}}), **poses)
    assert free.run.joint("swing").min() == approx(-0.3, abs=0.01) and held.energy > 100 * free.energy
    assert lowest <= held.run.joint("swing").min() + 1e-9 < lowest + 1e-3


def test_the_quickest_move_on_a_sole_is_that_of_the_cart_table_model(shop):
    """With p = x − ẍ/ω² on one edge and then the other, going from −c to c takes 2·acosh(b/(b − c))/ω."""
    quickest = 2 * np.arccosh(0.1 * PADDED / (0.1 * PADDED - 0.05)) / np.sqrt(9.81 / 0.5)
    request = {"end": {"j": 0.05}, "start": {"j": -0.05}, "sole": SQUARE, "reserve": 0, "intervals": 40}
    keys = {"start.rpy": [0, 0, 2], "start.xyz": [3, -2, 1]}
    motion = lw.optimize_motion(slider(shop, keys | {"duration": 1.01 * quickest}), **request)
    position, _, acceleration = (motion.scenario.drive.gait.at(motion.run.time, order) for order in range(3))
    assert 0.099 < np.abs(position - 0.5 / 9.81 * acceleration).max() <= 0.1 and motion.as_dict()["confirmed"]
    with pytest.raises(lw.SimulationError, match=r"held back by sole.centre_of_pressure \(most at t = [^,]*;"):
        lw.optimize_motion(slider(shop, keys | {"duration": 0.99 * quickest}), **request)


@pytest.mark.slow
def test_friction_limits_the_acceleration(shop):
    """At μ·g, a distance d takes 2·√(d/(μ·g)), which is 0.64 s."""
    request = {"end": {"j": 0.1}, "sole": 20 * np.array(SQUARE), "friction": 0.1, "reserve": 0}
    motion = lw.optimize_motion(slider(shop, {"duration": 0.66}), **request)
    assert 0.97 < np.abs(motion.run.efforts).max() / (0.1 * 2 * 9.81) <= 1
    with pytest.raises(lw.SimulationError, match=r"held back by .*sole.(friction|twist)"):
        lw.optimize_motion(slider(shop, {"duration": 0.63}), **request)


def test_the_sole_has_the_friction_of_the_scenario(shop):
    """A move of 0.1 m in 1 s takes at least 0.4 m/s², and this ground gives 0.5·0.04·g."""
    icy = slider(shop, {"world.ground": True, "world.friction": 0.04})
    request = {"end": {"j": 0.1}, "sole": 20 * np.array(SQUARE), "intervals": 4}
    with pytest.raises(lw.SimulationError, match=r"held back by .*sole.(friction|twist)"):
        lw.optimize_motion(icy, **request)
    assert lw.optimize_motion(icy, **request, friction=0.5).margins["sole.friction"] > 0.5
    with pytest.raises(lw.InputError, match="friction: the scenario has none"):
        lw.optimize_motion(lw.load(icy, {"world.friction": 0}), **request)


def test_only_what_touches_the_ground_gives_the_sole_its_friction(shop):
    """The base is a rough plate under a slippery cover."""
    limit = '<limit lower="-5" upper="5" effort="0" velocity="0"/>'
    parts = [shop.link("base", shape='<box size="2 2 0.1"/>'), shop.link("cover", shape='<sphere radius="0.1"/>')]
    parts += [shop.link("cart", 20), shop.joint("w", "base", "cover", "fixed", (0, 0, 0.5))]
    parts.append(shop.joint("j", "base", "cart", "prismatic", (0, 0, 0.2), (1, 0, 0), limit))
    keys = {"world.base": "fixed", "start.xyz": [0, 0, 0.05], "links.base.friction": 1, "links.cover.friction": 0.01}
    scenario = shop.load(parts, keys)
    request = {"end": {"j": 0.2}, "sole": True, "intervals": 4}
    motion = lw.optimize_motion(scenario, **request)
    assert motion.margins["sole.friction"] == approx(1 - np.abs(motion.run.efforts).max() / (22 * 9.81), abs=0.01)
    assert motion.as_dict()["confirmed"]
    on_ice = lw.optimize_motion(lw.load(scenario, {"engine.links.base.friction": 0.02}), **request).as_dict()
    assert not on_ice["confirmed"] and "more than its friction of 0.02" in on_ice["reason"]


def test_convergence_is_judged_by_the_net_energy():
    """The pendulum gets back nearly all of its work, so its heat is small beside what is drawn and fed back."""
    motor = {"stall_torque": 1e4, "no_load_speed": 30}
    keys = {"duration": 1.5, "start.joints.swing": -1.5, "actuators.swing": motor}
    result = lw.optimize_motion(lw.load("pendulum", keys), {"swing": 1.5}, intervals=4, **NET).as_dict()
    assert 0.05 * result["energy"] < result["coarse_energy"] - result["energy"] < 0.05 * 2 * 9.81 * (1 - np.cos(1.5))
    assert "may not have converged" in result["warning"]


def test_the_twist_is_what_four_corners_can_resist(shop):
    """A rotor above the middle of a square gets μ·m·g·r from corners at the radius r."""
    torque = 0.5 * 9.81 * np.hypot(0.1, 0.1)
    quickest = 2 * np.sqrt(0.1 * 2 / torque)
    request = {"end": {"j": 2}, "sole": SQUARE, "reserve": 0}
    motion = lw.optimize_motion(shop.rotor({"duration": 1.02 * quickest}), **request)
    assert 0.99 < np.abs(motion.run.efforts).max() / torque <= 1
    with pytest.raises(lw.SimulationError, match=r"held back by sole.twist"):
        lw.optimize_motion(shop.rotor({"duration": 0.99 * quickest}), **request)


@pytest.mark.slow
def test_a_base_is_not_pulled_off_the_ground(shop):
    """A drop of 1 m from rest to rest cannot take less than the 0.45 s of a free fall."""
    with pytest.raises(lw.SimulationError, match=r"held back by .*sole"):
        lw.optimize_motion(slider(shop, {"duration": 0.44}, (0, 0, 1)), {"j": -1}, sole=SQUARE)
    motion = lw.optimize_motion(slider(shop, {"duration": 0.6}, (0, 0, 1)), {"j": -1}, sole=SQUARE)
    assert motion.run.efforts.min() > 0


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"joints.j.effort": 7}, r"held back by j.effort \(most at t = [^,]*;"),
        ({"joints.j.velocity": 0.9}, r"held back by j.speed \(most at t = [^,]*;"),
        ({"joints.j.effort": 10, "joints.j.velocity": 1.3}, "held back by j.(speed|effort) .*, j.(speed|effort)"),
        ({"actuators.j": {"stall_torque": 9, "no_load_speed": 2}}, "held back by j.voltage"),
        ({"joints.j.effort": 15, "world.gravity": [-10, 0, 0]}, "rest in its start pose.*j.effort has a margin of -33"),
    ],
)
def test_limits_in_conflict_are_named(shop, keys, message):
    with pytest.raises(lw.SimulationError, match=message):
        lw.optimize_motion(slider(shop, keys), {"j": 1})


@pytest.mark.parametrize(
    "name, keys, message",
    [
        ("floating-snake", {}, "a free base"),
        ("four-bar", {}, "closed loops"),
        ("two-link-snake", {"world.base": "fixed"}, "wheels, casters or feet"),
        ("pendulum", {"world.objects": [{"name": "ball", "sphere": 0.1, "xyz": [3, 0, 0]}]}, "obstacles"),
        ("pendulum", {"world.self_collision": True}, "world.self_collision"),
        ("pendulum", {"loads": [{"link": "bob", "force": [1, 0, 0], "stop": 0.1}]}, "loads with a start or a stop"),
        ("pendulum", {"actuators.swing.lag": 0.01}, "actuators.swing.lag"),
        ("exoskeleton-leg", {"controller": {"kind": "step", "joints": ["ankle_yaw"], "target": [0]}}, "'ankle_pitch'"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(name, keys, message):
    with pytest.raises(lw.TheoryError, match=message):
        lw.optimize_motion(lw.load(name, keys), {})


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"end": None}, "end: is required"),
        ({"end": [1.0]}, "end: should be a table"),
        ({"end": {"k": 1}}, "end: unknown independent joint 'k'"),
        ({"end": {"j": np.nan}}, "end.j: should be a finite number"),
        ({"start": {"j": 6}}, "start.j: is 6"),
        ({"start": np.zeros(2)}, "start: should be a table"),
        ({"start": {"j": 5}, "start_speeds": {"j": 1}}, "start_speeds.j: the joint is on its limit"),
        ({"end": {"j": 5}, "end_speeds": {"j": -1}}, "end_speeds.j: the joint is on its limit"),
        ({"locked": ["j"]}, "locked: no joint is left"),
        ({"locked": "j"}, "locked: should be a list"),
        ({"intervals": 201}, "intervals: should be less than or equal to 200"),
        ({"end_speeds": {"k": 1}}, "end_speeds: unknown independent joint 'k'"),
        ({"start_speeds": {"j": 1}, "periodic": True}, "start_speeds: the optimiser chooses"),
        ({"periodic": True, "intervals": 2}, "intervals: is 2; give at least 3"),
        ({"degree": 4}, "degree: should be 3 or 5"),
        ({"braking": "paied"}, "braking: should be 'paid'"),
        ({"reserve": 1}, "reserve: should be less"),
        ({"sole": True}, "sole: no collision shape"),
        ({"sole": [[0, 0], [1, 0], [0, 1]]}, "sole: give true, or"),
        ({"sole": [[0, 0, 0], [1, 0, 0], [2, 0, 0]]}, "sole: its corners are on one line"),
        ({"sole": [*SQUARE, [0, 0, 0.1]]}, "sole: its corners are not in one plane"),
        ({"end": None, "reach": {"link": "car", "target": [0, 0, 0]}}, "reach.link: unknown link 'car'"),
        ({"end": None, "reach": {"link": "cart", "target": [1, 0.3, 0.5]}}, "reach.target: .* than 0.3 m"),
    ],
)
def test_a_wrong_argument_is_named(shop, arguments, message):
    with pytest.raises(lw.InputError, match=message):
        lw.optimize_motion(slider(shop), **{"end": {"j": 1}} | arguments)


def test_the_engine_does_not_confirm_a_robot_that_differs_or_a_motion_through_the_ground(shop):
    heavier = lw.optimize_motion(slider(shop, {"engine.links.cart.mass": 2.2}), {"j": 1}).as_dict()
    assert not heavier["confirmed"] and heavier["engine"] == approx(1.1 * heavier["energy"], rel=0.01)
    rail = shop.joint(
        "j", "base", "ball", "prismatic", (0, 0, 1), extra='<limit lower="-2" upper="2" effort="99" velocity="9"/>'
    )
    parts = ['<link name="base"/>', shop.link("ball", shape='<sphere radius="0.1"/>'), rail]
    sunk = lw.optimize_motion(shop.load(parts, {"world.base": "fixed"}), {"j": -1}).as_dict()
    assert not sunk["confirmed"] and "'ball' meets the ground" in sunk["reason"]


def test_a_motion_in_a_plane_of_symmetry_does_not_stall():
    """From a guess that is exactly in the plane, IPOPT meets negative curvature at every step, and takes 870."""
    welded = {f"joints.{name}_length.type": "fixed" for name in ("shank", "thigh")}
    leg = lw.load("exoskeleton-leg", {"controller": None} | welded)
    start, end = ({"ankle_pitch": ankle, "knee_pitch": knee} for ankle, knee in ((0.15, -0.4), (0.3, -0.3)))
    assert lw.optimize_motion(leg, end, start=start, locked=["ankle_yaw"], intervals=10).iterations < 200


def test_standing_still_costs_nothing(shop):
    motion = lw.optimize_motion(slider(shop), {})
    assert motion.energy == approx(0, abs=1e-9) and motion.as_dict()["confirmed"]


@pytest.mark.slow
def test_an_arm_takes_the_same_motion_when_turned_and_heavier():
    """Pinocchio confirms the energy and the torque limit, which binds."""
    keys = {"world.base": "fixed", "world.ground": False, "duration": 1.5, "joints.lbr_iiwa_joint_2.effort": 17}
    arm = lw.load(KUKA, keys)
    target = np.array([0.3, 0.3, 0.8])
    tool = {"link": "lbr_iiwa_link_7", "xyz": [0, 0.02, 0.1]}
    motion = lw.optimize_motion(arm, reach=tool | {"target": target}, intervals=8)
    assert motion.as_dict()["confirmed"]
    assert_allclose(motion.run.point(tool["link"], tool["xyz"])[-1], target, atol=1e-5)

    model = pin.buildModelFromXML(arm.robot.urdf)
    data = model.createData()
    times = np.linspace(0, 1.5 - 1e-12, 2001)
    states = np.array([motion.scenario.drive.gait.state(time) for time in times])
    torques = np.array([pin.rnea(model, data, q, v, a) + model.damping * v for q, v, a in states])
    assert motion.energy == approx(np.trapezoid(np.abs(torques * states[:, 1]).sum(axis=1), times) / 0.7, rel=1e-3)
    assert 1 - np.abs(torques[:, 1]).max() / 17 == approx(motion.margins["lbr_iiwa_joint_2.effort"], abs=1e-4)
    assert 0.01 <= motion.margins["lbr_iiwa_joint_2.effort"] < 0.02

    heavy = {f"links.{link.name}.mass": 100 * link.mass for link in arm.robot.links if link.mass}
    for joint in arm.robot.moving:
        heavy |= {f"joints.{joint.name}.{key}": 100 * getattr(joint, key) for key in ("effort", "damping")}
    turned = lw.load(arm, heavy | {"start.rpy": [0, 0, np.pi / 2], "start.xyz": [1, 0, 0]})
    twin = lw.optimize_motion(turned, reach=tool | {"target": [0.7, 0.3, 0.8]}, intervals=8)
    assert twin.energy == approx(100 * motion.energy, rel=1e-3)


@pytest.mark.slow
def test_the_command_writes_a_scenario_and_a_report(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ("--start", "swing=0", "--reach", "bob=[0.6, 0, -0.8]", "--point", "[0, 0, -1]", "--report", "lift.html")
    status, output, _ = command("optimize-motion", "pendulum", *flags, "--efficiency", 1, "--json")
    facts = json.loads(output)
    assert status == 0 and facts["confirmed"] and facts["scenario"] == "pendulum-motion.toml"
    assert_allclose(lw.simulate(lw.load(facts["scenario"])).point("bob", (0, 0, -1))[-1], [0.6, 0, -0.8], atol=1e-5)
    assert "The optimum is local" in (tmp_path / "lift.html").read_text()
    speeds = ("--start-speed", "swing=0.2", "--end-speed", "swing=-0.4", "--set", "duration=1", "--out", "moving.toml")
    assert command("optimize-motion", "pendulum", "--end", "swing=1", *speeds)[0] == 0
    assert_allclose(lw.predict(lw.load("moving.toml")).speeds[[0, -1], 0], [0.2, -0.4], atol=1e-5)
    assert command("optimize-motion", "pendulum", "--end", "swing=1", *speeds, "--periodic")[0] == 2
    assert command("optimize-motion", "pendulum", "--end", "swing")[0] == 2
    assert command("optimize-motion", "pendulum", "--end", "swing=1", "--set", "joints.swing.effort=1")[0] == 1


@pytest.mark.parametrize(("turns", "drop"), [(6, 0.0), (5.75, -1.0), (6.25, 1.0)])
def test_the_charge_for_lost_height_is_right_after_many_turns(turns, drop):
    """The bob starts level and turns downward, and its speed repeats."""
    scenario = lw.load("pendulum", {"duration": 1, "start.joints.swing": np.pi / 2})
    motion = lw.optimize_motion(scenario, {"swing": np.pi / 2 - 2 * np.pi * turns}, periodic=True, efficiency=0.5)
    assert motion.restoring_energy == approx(max(9.81 * drop, 0) / 0.5, abs=1e-4)
