"""The `rolling` tag in both solvers, against closed forms and against each other."""

import numpy as np
import pytest
from engines import in_every_engine, in_pybullet_alone
from wheeled_robots import ball, four_wheeler, hinge, link, random_cart, wheel, write

import linkwright as lw

pytestmark = in_every_engine

G = 9.81
SOLVERS = pytest.mark.parametrize(("solve", "tolerance"), [(lw.predict, 1e-9), (lw.simulate, 3e-3)])
TAG = '<linkwright><rolling link="disc" radius="0.1" {}/></linkwright>'


def smooth(amplitudes, **keys):
    """A prescribed gait that starts from rest."""
    return {"kind": "sine", "amplitude": amplitudes, "phase": [-np.pi / 2] * len(amplitudes), "omega": 3, **keys}


def kinds(run):
    return {event.kind for event in run.events}


def test_the_bicycle_follows_the_reference_and_the_engine_agrees():
    result = lw.check(lw.load("bicycle"))
    final = result.theory.final
    assert final["xyz"] == pytest.approx([9.0856383846, -1.6499436811, 0.2995266820], abs=1e-9)
    assert final["rpy"][::2] == pytest.approx([0.0561808113, -0.1926461646], abs=1e-9)
    assert (result.verdict, round(result.order, 1)) == ("agree", 1.0)


@SOLVERS
@pytest.mark.parametrize("crown", [0.0, 0.1])
def test_a_leaning_disc_keeps_to_its_steady_circle(solve, tolerance, crown):
    """Its spin comes from the balance of moments about the contact. It leans left, and turns left."""
    radius, lean, turning = 0.25, 0.3, 0.8
    axle, up = np.array([0, np.cos(lean), -np.sin(lean)]), np.array([0, 0, 1.0])
    arm = (radius - crown) * np.cross([1, 0, 0], axle) + crown * up  # from the contact to the centre

    def unbalanced(spin):
        omega = turning * up + spin * axle
        velocity = np.cross(omega, arm)
        momentum = radius**2 / 4 * (omega + axle * (omega @ axle))
        ground = np.cross(turning * up, velocity) + G * up
        return (np.cross(turning * up, momentum) + np.cross(arm, ground))[0], omega, velocity

    at_0, at_1 = unbalanced(0)[0], unbalanced(1)[0]
    _, omega, velocity = unbalanced(at_0 / (at_0 - at_1))
    start = {"rpy": [-lean, 0, 0], "velocity": velocity, "angular_velocity": omega}
    run = solve(lw.load("rolling-disc", {"start": start, "parameters.crown": crown, "duration": 0.5}))
    circle = velocity[0] / turning * np.array([np.sin(0.4), 1 - np.cos(0.4)])
    assert run.xyz[-1] == pytest.approx([*circle, arm[2]], abs=tolerance)
    assert not run.events


@SOLVERS
def test_wheel_torques_accelerate_the_mass_and_the_wheels_spin(solve, tolerance):
    keys = {"controller": {"kind": "step", "drive": "torque", "target": [0.05, 0.05]}, "duration": 1}
    run = solve(lw.load("differential-drive", keys | {"start.rpy": [0, 0, 0.7]}))
    acceleration = 2 * 0.05 / 0.05 / (3.0 + 2 * 1.5 * 0.2)
    assert run.xyz[-1, :2] == pytest.approx(acceleration / 2 * np.array([np.cos(0.7), np.sin(0.7)]), abs=tolerance)
    pushes = run.channels["rolling_force"][-1].sum(axis=0)[:2]
    assert np.hypot(*pushes) == pytest.approx(3.4 * acceleration, rel=1e-5)


@pytest.mark.parametrize(
    ("seed", "scale", "wheel_share"),
    [(0, 1, 0.05), (1, 1, 0.05), (2, 1, 0.5), (3, 0.02, 0.05), (4, 20, 0.05), (5, 1, 1e-3)],
)
def test_random_carts_agree(tmp_path, seed, scale, wheel_share):
    path, keys = random_cart(tmp_path, seed, scale, wheel_share)
    result = lw.check(lw.load(path, keys | {"check.tolerance": 1e-7}))
    assert result.verdict == "agree", result.reason
    assert np.ptp(result.theory.planar[:, 2]) > 0.05


def test_a_slightly_heavier_wheel_disagrees():
    assert lw.check(lw.load("car-with-trailer", {"engine.parameters.wheel_mass": 0.404})).verdict == "disagree"


@pytest.mark.parametrize("heading", [0, 0.5, np.pi / 4])
def test_a_bowled_ball_skids_until_it_rolls_at_five_sevenths_of_its_speed(tmp_path, heading):
    along = np.array([np.cos(heading), np.sin(heading), 0])
    run = lw.simulate(
        lw.load(ball(tmp_path), {"start.xyz": [0, 0, 0.1 + 1e-8], "start.velocity": along, "duration": 0.5})
    )
    assert run.velocity[-1] == pytest.approx(5 / 7 * along, abs=1e-9)
    assert run.displacement == pytest.approx((5 / 14 + 2 / 49 / (0.2 * G)) * along, abs=3e-4)
    assert run.channels["rolling_slip"][[0, -1], 0] == pytest.approx([1, 0], abs=0.01)
    assert kinds(run) == {"slip"}


@SOLVERS
def test_a_ball_that_starts_sliding_on_the_ground_takes_an_impulse_with_a_note(tmp_path, solve, tolerance):
    scenario = lw.load(ball(tmp_path), {"start.velocity": [0.6, 0.8, 0], "duration": 0.01})
    assert solve(scenario).velocity[0] == pytest.approx([3 / 7, 4 / 7, 0], abs=1e-7)
    assert "would start sliding at 1 m/s" in scenario.notes[0]


def test_a_dropped_wheel_lands_without_bouncing(tmp_path):
    run = lw.simulate(lw.load(ball(tmp_path, radius=0.03), {"start.xyz": [0, 0, 0.5], "duration": 0.6}))
    assert run.xyz[run.time > 0.32, 2].max() < 0.033 and run.xyz[-1, 2] == pytest.approx(0.03, abs=1e-8)
    assert kinds(run) == {"lift"}


@pytest.mark.parametrize("heading", [0, 0.9])
def test_spinning_wheels_pull_with_their_friction_times_the_weight(tmp_path, heading):
    controller = {"kind": "step", "drive": "torque", "target": [1.0] * 4}
    keys = {"controller": controller, "start.rpy": [0, 0, heading], "duration": 0.2}
    scenario = lw.load(four_wheeler(tmp_path, friction=0.2), keys)
    assert lw.simulate(scenario).velocity[-1] == pytest.approx(
        0.2 * G * 0.2 * np.array([np.cos(heading), np.sin(heading), 0]), abs=2e-3
    )
    assert "slip" in kinds(lw.predict(scenario))


def test_skid_steering_turns_alike_at_any_heading_and_check_says_why_it_slips(tmp_path):
    keys = {"controller": smooth([1, 1, 3, 3]), "duration": 0.5}
    results = [lw.check(lw.load(four_wheeler(tmp_path), keys | {"start.rpy": [0, 0, yaw]})) for yaw in (0, 0.8)]
    turns = [np.ptp(result.engine.planar[:, 2]) for result in results]
    assert turns[0] == pytest.approx(turns[1], rel=1e-3)
    assert 0.1 < turns[0] < 0.1 * 2 * (1 - np.cos(1.5)) / 0.4  # which is the turn of a robot with one axle
    assert results[0].verdict == "inconclusive"
    assert "parallel and 0.6 m apart, so they must slip sideways" in results[0].reason


@pytest.mark.parametrize(("torque", "verdict"), [(0.1, "agree"), (3.0, "inconclusive")])
def test_skid_steering_by_torque_is_named_whether_or_not_it_breaks_loose(tmp_path, torque, verdict):
    controller = {"kind": "step", "drive": "torque", "target": [0, 0, torque, torque]}
    result = lw.check(lw.load(four_wheeler(tmp_path), {"controller": controller, "duration": 0.2}))
    assert (result.verdict, "skid steering" in result.reason) == (verdict, True)


@pytest.mark.parametrize(("digits", "verdict"), [(16, "agree"), (7, "agree"), (5, "inconclusive"), (1, "inconclusive")])
def test_two_steered_wheels_roll_only_at_ackermanns_angles(tmp_path, digits, verdict):
    angles = np.arctan(0.6 / (1.5 - np.array([0.18, -0.18]))).round(digits)
    controller = smooth([0, 0, 1], joints=["steer_left", "steer_right", "rear_left"], offset=[*angles, 0])
    result = lw.check(lw.load(four_wheeler(tmp_path, steered=True), {"controller": controller, "duration": 0.5}))
    assert (result.verdict, "Ackermann" in result.reason) == (verdict, verdict != "agree")
    if digits > 1:
        assert kinds(result.theory) == (set() if verdict == "agree" else {"slip"})
        assert result.engine.planar[-1, 2] == pytest.approx(
            0.1 * (1 - np.cos(1.5)) / 1.3, abs=1e-4 if digits < 7 else 1e-6
        )


def test_wheels_geared_together_agree_in_the_iterative_solver(tmp_path):
    path = geared(tmp_path)
    controller = {"kind": "sine", "drive": "torque", "joints": ["rear_left"], "amplitude": [1.0], "omega": 5}
    result = lw.check(lw.load(path, {"controller": controller, "duration": 0.3, "start.rpy": [0, 0, 1]}))
    assert result.verdict == "agree", result.reason


def geared(folder, **arguments):
    """A four-wheeler with a solid rear axle, which only the iterative solver can take."""
    path = four_wheeler(folder, **arguments)
    child = '<child link="rear_right_wheel"/>'
    path.write_text(path.read_text().replace(child, f'{child}<mimic joint="rear_left"/>'))
    return path


def test_geared_wheels_start_at_speed_without_a_bounce(tmp_path):
    run = lw.simulate(lw.load(geared(tmp_path), {"start.velocity": [2, 0, 0], "duration": 0.01}))
    assert run.velocity[0] == pytest.approx([2, 0, 0], abs=1e-6) and not run.events
    assert run.channels["rolling_force"][..., 2].sum(axis=1) == pytest.approx(12 * G, rel=1e-3)


@pytest.mark.parametrize("heading", [0, np.pi / 4])
def test_the_iterative_solver_holds_a_wheel_near_its_limit_from_the_first_step(tmp_path, heading):
    slope = 0.9 * 0.3  # of the ground, to the left
    keys = {"world.gravity": [-slope * np.sin(heading), slope * np.cos(heading), -1], "start.rpy": [0, 0, heading]}
    run = lw.simulate(lw.load(geared(tmp_path, friction=0.3), keys | {"duration": 0.02}))
    assert not run.events and np.abs(run.velocity).max() < 1e-8


def test_skid_steering_that_starts_at_speed_starts_from_rest_at_any_heading(tmp_path):
    keys = {"controller": {"kind": "step", "drive": "velocity", "target": [2, 2, 5, 5]}, "duration": 0.1}
    runs = [lw.simulate(lw.load(four_wheeler(tmp_path), keys | {"start.rpy": [0, 0, yaw]})) for yaw in (0, 0.6)]
    assert np.ptp(runs[0].planar[:, 2]) == pytest.approx(np.ptp(runs[1].planar[:, 2]), rel=1e-2)
    assert np.abs(runs[1].velocity[0]).max() < 0.01


def test_a_gait_that_starts_at_speed_has_a_note_unless_the_robot_does_too():
    keys = {"controller": {"kind": "step", "drive": "velocity", "target": [10, 10]}}
    assert "would start sliding at 0.5 m/s" in lw.load("differential-drive", keys).notes[0]
    assert not lw.load("differential-drive", keys | {"start.velocity": [0.5, 0, 0]}).notes


def test_a_wheel_that_starts_moving_into_the_ground_has_a_note():
    (note,) = lw.load("bicycle", {"start": {"angular_velocity": [0, 1, 0]}}).notes
    assert "'front_wheel' would start moving into the ground at 1.02 m/s" in note


def test_both_solvers_give_a_controller_its_first_reading_after_the_impulse():
    controller = {"kind": "sine", "drive": "computed-torque", "amplitude": [1, 1], "rate": 100}
    result = lw.check(lw.load("differential-drive", {"controller": controller, "duration": 0.05}))
    assert result.verdict == "agree", result.reason


def test_a_car_that_steers_straight_is_not_taken_for_a_skid_steer(tmp_path):
    controller = smooth([0, 0, 1], joints=["steer_left", "steer_right", "rear_left"])
    result = lw.check(lw.load(four_wheeler(tmp_path, steered=True), {"controller": controller, "duration": 0.2}))
    assert (result.verdict, "skid" in result.reason) == ("agree", False)


def test_a_hard_push_lifts_the_front_wheels(tmp_path):
    controller = {"kind": "step", "drive": "torque", "joints": ["rear_left", "rear_right"], "target": [20, 20]}
    scenario = lw.load(four_wheeler(tmp_path, friction=10), {"controller": controller, "duration": 0.1})
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        assert {event.name for event in run.events if event.kind == "lift"} == {"front_left_wheel", "front_right_wheel"}


@in_pybullet_alone
def test_a_disc_that_falls_over_lies_on_the_ground_and_the_theory_says_so():
    result = lw.check(lw.load("rolling-disc", {"start": {"rpy": [0.2, 0, 0]}}))
    assert "has fallen flat" in result.reason and result.engine.xyz[-1, 2] == pytest.approx(0, abs=1e-3)


def test_a_robot_is_stood_on_its_wheels_which_start_rolling(tmp_path):
    caster = '<linkwright><caster link="chassis" xyz="-0.3 0 -0.05" radius="0.02"/></linkwright>'
    wheels = [wheel(name, "chassis", (0, y, 0), 0.1, 0.2) for name, y in (("left", 0.2), ("right", -0.2))]
    path = write(tmp_path, link("chassis", 3, (0.1, 0.1, 0.1), (-0.1, 0, 0)), *wheels, caster)
    scenario = lw.load(path, {"start.velocity": [0, 2, 0], "start.rpy": [0, 0, np.pi / 2], "duration": 0.1})
    pitch = np.arctan2(0.05, 0.3) - np.arcsin(0.08 / np.hypot(0.3, 0.05))
    assert scenario.notes == (
        f"changed the starting pitch by {pitch:.3g} rad, so that every wheel and caster is on the ground",
    )
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        assert run.rpy[-1] == pytest.approx([0, pitch, np.pi / 2], abs=1e-8)
        assert run.speeds[-1] == pytest.approx([20, 20]) and not run.events


@pytest.mark.parametrize("heading", [0, 0.7])
def test_unequal_wheels_on_one_axle_are_stood_by_roll_alone(heading, tmp_path):
    wheels = wheel("left", "chassis", (0, 0.2, 0), 0.1, 0.2), wheel("right", "chassis", (0, -0.2, 0), 0.09, 0.2)
    path = write(tmp_path, link("chassis", 3, (0.1, 0.1, 0.1), (0, 0, -0.03)), *wheels)
    scenario = lw.load(path, {"start.rpy": [0, 0, heading], "duration": 0.1})
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        assert run.rpy[-1] == pytest.approx([np.arctan(0.01 / 0.4), 0, heading], abs=1e-8) and not run.events


def test_the_tag_replaces_its_links_shapes_and_takes_its_axle_from_the_hinge_above(tmp_path):
    shape = '<contact><lateral_friction value="0.1"/></contact>'
    shape += '<collision><geometry><box size="1 1 1"/></geometry></collision>'
    weld = '<joint name="weld" type="fixed"><parent link="hub"/><child link="disc"/><origin rpy="0 0 1.2"/></joint>'
    parts = (
        link("body", 1, (0.1,) * 3, (0, 0, -0.03)),
        link("hub", 1, (0.1,) * 3),
        link("disc", 1, (0.1,) * 3, more=shape),
    )
    path = write(tmp_path, *parts, hinge("spin", "body", "hub", (0, 0, 0)), weld, TAG.format(""))
    scenario = lw.load(path, {"start.velocity": [1, 0, 0], "duration": 0.2})
    lw.simulate(scenario).save(tmp_path / "run.npz")
    for run in (lw.load_run(tmp_path / "run.npz"), lw.predict(scenario)):
        assert run.xyz[-1] == pytest.approx([0.2, 0, 0.1]) and not run.events
    assert any("link's <contact> says is left out" in note for note in scenario.notes)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("", "axis: no hinge spins this link"),
        ('crown="0.2"', "crown is larger than radius"),
        ('axis="0 0 0"', "is zero"),
    ],
)
def test_a_wrong_tag_is_refused(tmp_path, attributes, message):
    with pytest.raises(lw.InputError, match=message):
        lw.load(write(tmp_path, link("disc", 1, (0.1,) * 3), TAG.format(attributes)))
