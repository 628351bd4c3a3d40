"""Heavy loads, mimic joints and limits, against closed forms and Pinocchio: right, or else an event."""

import numpy as np
import pinocchio as pin
import pytest
from engines import in_every_engine, in_pybullet_alone
from numpy.testing import assert_allclose
from scaled_robots import drawn, error_of_plain_run, scaled_robot
from scipy.optimize import nnls

import linkwright as lw

pytestmark = in_every_engine

HELD = {"world.base": "fixed", "world.ground": False}
SINE = {"controller": {"kind": "sine", "amplitude": [1.0]}}


def happened(run):
    return {(event.kind, event.name) for event in run.events}


def geared(shop, settings, leader="", follower="", multiplier=1.0):
    """A knob of 1e-6 kg·m², and an arm of 0.35 kg·m² that mimics it."""
    kinds = ["revolute" if "lower" in extra else "continuous" for extra in (leader, follower)]
    parts = ['<link name="base"/>', shop.link("knob", 0.01, (1e-6,) * 3), shop.link("arm", xyz=(0.5, 0, 0))]
    mimic = f'<mimic joint="lead" multiplier="{multiplier}"/>'
    parts += [
        shop.joint("lead", "base", "knob", kinds[0], extra=leader),
        shop.joint("follow", "base", "arm", kinds[1], extra=follower + mimic),
    ]
    return shop.load(parts, HELD | settings)


@pytest.mark.parametrize("payload", [10, 1000, 1e5])
def test_light_links_under_a_heavy_load_have_the_true_torques(shop, payload):
    parts = ['<link name="l0"/>', *(shop.link(f"l{i}", 0.1, (9e-5, 7.5e-4, 7.5e-4), (0.15, 0, 0)) for i in (1, 2))]
    parts.append(shop.link("l3", payload, payload * np.array([2.5e-5, 2e-4, 2e-4]), (0.025, 0, 0)))
    parts += [shop.joint(f"j{i}", f"l{i}", f"l{i + 1}", xyz=(0.3 * (i > 0), 0, 0), axis=(0, 1, 0)) for i in range(3)]
    scenario = shop.load(parts, HELD | {"controller": {"kind": "sine", "amplitude": [0.3] * 3, "omega": 3}})
    run, peer = lw.simulate(scenario), pin.buildModelFromXML(scenario.robot.urdf)
    data, exact = peer.createData(), []
    for sin, cos in zip(np.sin(3 * run.time), np.cos(3 * run.time), strict=True):
        pose = pin.integrate(peer, pin.neutral(peer), np.full(3, 0.3 * sin))
        exact.append(pin.rnea(peer, data, pose, np.full(3, 0.9 * cos), np.full(3, -2.7 * sin)).copy())
    assert_allclose(run.efforts, exact, atol=2e-3 * np.abs(exact).max())
    assert run.events == ()


def test_a_joint_with_almost_no_inertia_moves(shop):
    parts = ['<link name="base"/>', shop.link("a", 1e-9, (1e-18,) * 3), shop.joint("j", "base", "a")]
    run = lw.simulate(shop.load(parts, HELD | SINE))
    assert (run.positions[-1, 0], run.efforts[-1, 0] / 1e-18) == pytest.approx((np.sin(1), -np.sin(1)), rel=1e-3)


def test_a_tiny_finger_on_a_large_arm_moves(shop):
    finger = shop.link("finger", 1e-9, (1e-18,) * 3), shop.joint("k", "rotor", "finger", axis=(1, 0, 0))
    run = lw.simulate(shop.rotor({"controller": {"kind": "sine", "amplitude": [1.0, 1.0]}}, more=finger))
    assert_allclose(run.positions[-1], np.sin(1))


def test_a_heavy_follower_keeps_up_with_a_prescribed_knob(shop):
    run = lw.simulate(geared(shop, SINE, multiplier=-2))
    assert_allclose(run.joint("follow"), -2 * np.sin(run.time), atol=1e-12)
    assert_allclose(run.efforts[1:-1], np.outer(-(1e-6 + 4 * 0.35) * np.sin(run.time[1:-1]), (1, 0)), atol=1e-6)
    assert run.events == ()


def test_a_saturated_leader_holds_its_follower_back(shop):
    gait = {"kind": "sine", "amplitude": [-1], "offset": [1], "phase": [np.pi / 2], "omega": 10}
    run = lw.simulate(geared(shop, {"controller": gait, "duration": 0.1}, leader='<limit effort="0.7"/>'))
    assert_allclose(run.speeds[-1], 0.1 * 0.7 / 0.350001, rtol=1e-6)
    assert_allclose(run.joint("follow"), run.joint("lead"), atol=1e-9)
    assert happened(run) == {("saturation", "lead")}


def test_a_passive_mimic_on_its_leaders_link_holds(shop):
    parts = [
        '<link name="base"/>',
        shop.link("a", 0.1, (1e-4,) * 3, (0.01, 0, 0)),
        shop.link("b", 1, (0.01,) * 3, (0.1, 0, 0)),
    ]
    parts += [
        shop.joint("j", "base", "a", axis=(0, 1, 0)),
        shop.joint("k", "a", "b", xyz=(0.02, 0, 0), axis=(0, 1, 0), extra='<mimic joint="j"/>'),
    ]
    run = lw.simulate(shop.load(parts, HELD | {"duration": 2}))
    assert np.ptp(run.joint("j")) > 1 and run.events == ()
    assert_allclose(run.joint("k"), run.joint("j"), atol=1e-9)


def test_a_gripper_that_starts_on_its_limits_does_not_hit_them(shop):
    limit, opening = '<limit lower="0" upper="1"/>', {"kind": "waypoints", "points": [[0.0], [0.2]], "times": [0, 1]}
    assert lw.check(geared(shop, {"controller": opening}, limit, limit)).verdict == "agree"


@pytest.mark.parametrize("settings", [SINE, {"start.joint_speeds.lead": 1.0}])
def test_a_followers_limit_stops_its_leader(shop, settings):
    run = lw.simulate(geared(shop, settings, follower='<limit lower="-0.8" upper="9"/>', multiplier=-2))
    assert_allclose(run.positions[-1], (0.4, -0.8), atol=1e-8)
    assert happened(run) == {("limit", "follow")}


@pytest.mark.parametrize("speed", [1.0, -300.0])
@pytest.mark.parametrize("step", [1e-2, 1e-4])
def test_a_joint_stops_exactly_at_its_limit_and_stays(shop, speed, step):
    settings = {"duration": 0.4, "start.joint_speeds.j": speed, "engine.time_step": step}
    run = lw.simulate(shop.rotor(settings, '<limit lower="-0.3123" upper="0.3123"/>', "revolute"))
    assert_allclose(run.joint("j"), np.clip(speed * run.time, -0.3123, 0.3123), atol=1e-9)
    assert happened(run) == {("limit", "j")}


@pytest.mark.parametrize("mass", [1500, 1e6])
@pytest.mark.parametrize("drive", [None, {"kind": "sine", "amplitude": [0.0]}])
def test_a_heavy_load_rests_on_its_stop(shop, mass, drive):
    """The drive, if there is one, is too weak to hold it."""
    slide = shop.joint("j", "base", "load", "prismatic", extra='<limit lower="-1" upper="1" effort="100"/>')
    keys = {"engine.time_step": 0.01, "controller": drive}
    run = lw.simulate(shop.load(['<link name="base"/>', shop.link("load", mass, (mass,) * 3), slide], HELD | keys))
    assert run.joint("j").min() == pytest.approx(-1, abs=1e-9) == run.joint("j")[-1]
    assert_allclose(run.efforts[:, 0], 100 if drive else 0)


def test_a_stop_on_a_free_robot_keeps_its_momentum(shop):
    """Two equal rotors on one axis, one at rest, end at half the speed."""
    parts = [
        shop.link("a"),
        shop.link("b"),
        shop.joint("j", "a", "b", "revolute", extra='<limit lower="-1" upper="0.5"/>'),
    ]
    run = lw.simulate(
        shop.load(parts, {"world.ground": False, "world.gravity": [0, 0, 0], "start.joint_speeds.j": 7.0})
    )
    assert_allclose([run.angular_velocity[-1, 2], run.speeds[-1, 0]], (3.5, 0), atol=1e-9)


@pytest.mark.parametrize("iterations", [1, 200])
def test_the_iterative_solver_works_harder_by_itself(shop, iterations):
    scenario = lw.load(scaled_robot(shop, "four-bar", 3, 1.0, ratio=3e3), {"engine.iterations": iterations})
    run = lw.simulate(scenario)
    assert run.events == () and error_of_plain_run(run, lw.predict(scenario)) < 0.01


@in_pybullet_alone
def test_what_it_cannot_solve_is_an_event_that_names_a_joint(shop):
    run = lw.simulate(lw.load(scaled_robot(shop, "four-bar", 3, 1.0, ratio=1e6), {"duration": 0.3}))
    assert run.events[0].kind == "unconverged" and run.events[0].name in run.joints


def test_a_planar_loop_is_solved_through_its_singular_poses():
    """PyBullet's residual overlooks the error there, and at this step the tip would end 1e-4 m off."""
    run = lw.simulate(lw.load("double-four-bar", {"engine.time_step": 10 / 16128, "duration": 4}))
    exact = lw.predict(run.scenario)
    assert run.events == () and np.abs(run.positions - exact.positions).max() < 2e-5


def test_a_wheel_that_slides_without_load_is_an_event(shop):
    """The light end of this chain would have to pull on the ground for an even share of the weight."""
    run = lw.simulate(lw.load(drawn(shop, 420), {"duration": 0.1}))
    assert any(event.kind == "slip" for event in run.events)


@pytest.mark.parametrize("side", [1, -1])
def test_an_arm_falls_onto_two_stops_and_rests_whichever_way_its_axes_point(shop, side):
    parts = ['<link name="l0"/>', *(shop.link(f"l{i}", moments=(0.01,) * 3, xyz=(0.25, 0, 0)) for i in (1, 2))]
    for i, limit in enumerate((0.3, 0.2)):
        extra = f'<limit lower="{-limit}" upper="{limit}"/>'
        parts.append(shop.joint(f"j{i}", f"l{i}", f"l{i + 1}", "revolute", (0.5 * i, 0, 0), (0, side, 0), extra))
    run = lw.simulate(shop.load(parts, HELD))
    assert np.all(np.abs(run.positions) <= (0.3 + 1e-10, 0.2 + 1e-10)) and np.abs(run.speeds).max() < 10
    assert_allclose(np.r_[run.positions[-1], run.speeds[-1]], (0.3 * side, 0.2 * side, 0, 0), atol=1e-9)
    assert happened(run) == {("limit", "j0"), ("limit", "j1")}


def test_a_stop_lets_go_when_the_torque_reverses(shop):
    """0.1·cos(t) N·m presses the rotor on its stop until π/2, and then moves it as 0.1·q̈ = 0.1·cos(t) says."""
    drive = {"kind": "sine", "drive": "torque", "amplitude": [0.1], "phase": [np.pi / 2]}
    run = lw.simulate(shop.rotor({"duration": 2.5, "controller": drive}, '<limit lower="-9" upper="0"/>', "revolute"))
    since = np.maximum(run.time - np.pi / 2, 0)
    assert_allclose(run.joint("j"), np.sin(since) - since, atol=1e-3)


@pytest.mark.parametrize(("effort", "friction", "acceleration"), [(12, 5, 0), (1, 20, 0), (3, 2, -4.81)])
def test_dry_friction_helps_a_drive_to_hold_a_weight(shop, effort, friction, acceleration):
    extra = f'<limit lower="-9" upper="9" effort="{effort}"/><dynamics friction="{friction}"/>'
    run = lw.simulate(shop.rotor({"controller": {"kind": "sine", "amplitude": [0]}}, extra, "prismatic"))
    assert_allclose(run.speeds[:, 0], acceleration * run.time, atol=1e-9)
    assert_allclose(run.efforts, min(effort, 9.81))
    assert happened(run) == ({("saturation", "j")} if effort < 9.81 else set())


@pytest.mark.parametrize(("step", "is_stable"), [(1e-3, False), (1e-4, True)])
def test_a_step_too_long_for_the_damping_of_a_saturated_joint_is_an_event(shop, step, is_stable):
    keys = SINE | {"duration": 0.01, "engine.time_step": step}
    run = lw.simulate(shop.rotor(keys, '<limit effort="100"/><dynamics damping="250"/>'))
    assert (("unstable", "j") not in happened(run)) == is_stable
    assert not is_stable or run.speeds[-1, 0] == pytest.approx(0.4)


@pytest.mark.parametrize("carriage", [1, 1000])
def test_a_light_foot_under_a_heavy_robot_has_coulombs_friction(shop, carriage):
    """The foot of a 1 kg arm is 0.3 m ahead of its hinge and 0.1 m below, so friction presses it down."""
    parts = ['<link name="base"/>', shop.link("carriage", carriage), shop.link("arm", xyz=(0.3, 0, 0))]
    parts.append(
        shop.joint("x", "base", "carriage", "prismatic", axis=(1, 0, 0), extra='<limit lower="-9" upper="9"/>')
    )
    parts += [shop.link("weight", carriage), shop.tag("caster", "weight", (0, 0, -0.05))]
    parts.append(shop.joint("z", "carriage", "weight", "prismatic", extra='<limit lower="-9" upper="9"/>'))
    parts += [shop.joint("hinge", "carriage", "arm", axis=(0, 1, 0))]
    parts.append(shop.tag("foot", "arm", (0.3, 0, -0.05), forward=0.5, backward=0.5, sideways=0.5))
    gait = {"kind": "sine", "joints": ["x"], "amplitude": [1]}
    run = lw.simulate(shop.load(parts, {"world.base": "fixed", "duration": 0.01, "controller": gait}))
    load = 9.81 * 0.3 / (0.3 - 0.5 * 0.1)
    assert_allclose(run.channels["foot_force"][-1, 0], (-0.5 * load, 0, load), atol=0.01)


def slides_in_series(shop, masses, extras, settings):
    parts = ['<link name="l0"/>', *(shop.link(f"l{i + 1}", mass) for i, mass in enumerate(masses))]
    parts += [
        shop.joint(f"j{i}", f"l{i}", f"l{i + 1}", "prismatic", axis=(1, 0, 0), extra=extra)
        for i, extra in enumerate(extras)
    ]
    return lw.simulate(shop.load(parts, HELD | settings))


@pytest.mark.parametrize("weak", [0, 1])
def test_a_drive_that_a_saturated_one_relieves_keeps_to_its_gait(shop, weak):
    """Two carriages of 1 kg in series. The weak drive's 1 N moves both, or else the outer one alone."""
    extras = [
        f'<limit lower="-9" upper="9" effort="{1 if i == weak else 3}"/><dynamics friction="1e-9"/>' for i in (0, 1)
    ]
    gait = {"kind": "waypoints", "points": [[0, 0], [1 - weak, weak]], "times": [0, 0.3]}
    run = slides_in_series(shop, (1, 1), extras, {"controller": gait, "duration": 0.2})
    assert_allclose(run.positions[:, 1 - weak], 0, atol=1e-12)
    assert_allclose(run.efforts[100], (1, 1 if weak else 0.5), atol=1e-6)
    assert happened(run) == {("saturation", f"j{weak}")}


def test_a_light_link_between_two_saturated_dampers_is_unstable_though_neither_is_alone(shop):
    extras = ['<limit lower="-1" upper="1" effort="1"/><dynamics damping="20"/>'] * 2
    gait = {"kind": "sine", "amplitude": [0.1, 0.1], "omega": 3}
    run = slides_in_series(shop, (0.01, 1), extras, {"controller": gait, "duration": 0.01})
    assert "unstable" in {event.kind for event in run.events}


@pytest.mark.parametrize("seed", range(440, 460))
def test_many_stops_at_once_give_the_inelastic_impact(shop, seed):
    """Its speeds are the nearest to the free ones, in kinetic energy, that move no joint into its stop."""
    random, count = np.random.default_rng(seed), 8
    masses, speeds = 10 ** random.uniform(-2, 2, count), random.normal(size=count)
    axes = random.normal(size=(count, 3))
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    parts = ['<link name="l0"/>', *(shop.link(f"l{i + 1}", mass) for i, mass in enumerate(masses))]
    parts += [
        shop.joint(f"j{i}", f"l{i}", f"l{i + 1}", "prismatic", axis=tuple(axis), extra='<limit lower="0" upper="9"/>')
        for i, axis in enumerate(axes)
    ]
    keys = {"duration": 0.002, "world.gravity": [0, 0, 0]}
    keys["start.joint_speeds"] = {f"j{i}": float(speed) for i, speed in enumerate(speeds)}
    run = lw.simulate(shop.load(parts, HELD | keys))
    momenta = np.vstack([np.sqrt(mass) * axes.T * (np.arange(count) <= i) for i, mass in enumerate(masses)])
    assert_allclose(run.speeds[1], nnls(momenta, momenta @ speeds)[0], atol=1e-7)
    assert {event.kind for event in run.events} <= {"limit"}


@pytest.mark.parametrize("slope", [-2.0, 2.0])
def test_a_foot_that_is_dragged_slowly_has_coulombs_friction(shop, slope):
    """It moves at 1 mm/s, and its load depends on the friction of the other feet."""
    parts = [shop.link("body", 100), shop.link("toe", 0.01, (1e-4,) * 3)]
    parts.append(shop.joint("j", "body", "toe", "prismatic", (1, 0, 0), (1, 0, 0), '<limit lower="-1" upper="1"/>'))
    parts += [
        shop.tag("foot", link, at, radius=0.02, forward=friction, backward=friction, sideways=friction)
        for link, at, friction in (
            ("body", (-0.012, 0.3, 0), 1),
            ("body", (-0.012, -0.3, 0), 1),
            ("toe", (0, 0, 0), 0.5),
        )
    ]
    gait = {"kind": "sine", "amplitude": [0.01], "omega": 0.1}
    run = lw.simulate(shop.load(parts, {"duration": 0.1, "world.gravity": [slope, 0, -9.81], "controller": gait}))
    friction, _, load = run.channels["foot_force"][-1, 2]
    assert friction / load == pytest.approx(-0.5, rel=1e-3)
