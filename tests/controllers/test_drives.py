"""Velocity drives, and different drives on different joints, in both solvers and against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import linkwright as lw
from linkwright.analysis.energy import inverse_dynamics, work
from linkwright.analysis.overview import overview
from linkwright.analysis.tracking import tracking_errors
from linkwright.gym import Env
from linkwright.viewer.preview import kinematic_preview
from linkwright.viewer.sliders import controller_sliders
from linkwright.viewer.sources import Live

both = pytest.mark.parametrize("solve", [lw.simulate, lw.predict])
TWO_SPEEDS = [
    {"duration": 0.1, "amplitude": [0.0], "offset": [3.0]},
    {"duration": 0.2, "amplitude": [2.0], "omega": 5.0, "phase": [0.4]},
    {"duration": 0.1, "amplitude": [1.0], "omega": 0.0, "phase": [-0.5]},
]


def velocity_rotor(shop, controller, settings=(), extra=""):
    controller = controller | {"drive": "velocity"}
    return shop.rotor({"duration": 1.0, "controller": controller} | dict(settings), extra)


def stack(shop, controller, settings=(), count=2):
    """Rotors of 0.1 kg·m² on one axis, each carried by the one before: the joints are j, k and l."""
    names = ["rotor", "second", "third"]
    more = []
    for joint, parent, child in list(zip("kl", names, names[1:], strict=False))[: count - 1]:
        more += [shop.link(child), shop.joint(joint, parent, child)]
    return shop.rotor({"duration": 0.5, "controller": controller} | dict(settings), more=more)


@both
def test_a_velocity_drive_gives_the_integral_of_its_gait_from_the_start(shop, solve):
    sine = {"kind": "sine", "amplitude": [2.0], "offset": [1.5], "omega": 4.0, "phase": [0.3]}
    run = solve(velocity_rotor(shop, sine, {"start.joints.j": 0.7}))
    angle = 4 * run.time + 0.3
    assert_allclose(run.joint("j"), 0.7 + 1.5 * run.time + 0.5 * (np.cos(0.3) - np.cos(angle)), atol=1e-11)
    assert run.speeds[0, 0] == pytest.approx(1.5 + 2 * np.sin(0.3))
    assert_allclose(run.efforts[1:-1, 0], 0.1 * 8 * np.cos(angle[1:-1]), atol=1e-5)
    assert_allclose(inverse_dynamics(run)[:, 0], 0.1 * 8 * np.cos(angle), atol=1e-12)


@both
def test_a_repeating_speed_may_jump_and_carries_the_joint_further_in_each_cycle(shop, solve):
    def speed(time):
        time %= 0.4
        return 3.0 if time < 0.1 else 2 * np.sin(5 * time + 0.4) if time < 0.3 else np.sin(-0.5)

    scenario = velocity_rotor(shop, {"kind": "piecewise", "pieces": TWO_SPEEDS})
    run = solve(scenario)
    for row in (50, 250, 399, 450, 930, 1000):
        time = run.time[row]
        expected = quad(speed, 0, time, points=np.arange(0.1, time, 0.1))[0]
        assert run.joint("j")[row] == pytest.approx(expected, abs=1e-10)
        assert scenario.drive.gait.state(time)[0, 0] == pytest.approx(expected, abs=1e-10)


def test_a_velocity_drive_goes_on_drifting_past_the_duration(shop):
    pieces = [{"duration": 0.05, "amplitude": [0.0], "offset": [speed]} for speed in (3.0, -1.0)]
    with lw.Simulator(velocity_rotor(shop, {"kind": "piecewise", "pieces": pieces}, {"duration": 0.12})) as simulator:
        for _ in range(400):
            simulator.step()
        assert simulator.state.positions[0] == pytest.approx(0.4)


@both
def test_a_sampled_speed_ramps_to_its_command_over_the_period(shop, solve):
    controller = {"kind": "python", "function": lambda state: [np.cos(9 * state.time)], "rate": 20}
    run = solve(velocity_rotor(shop, controller, {"start.joint_speeds.j": 0.8, "start.joints.j": -0.2}))
    speeds = np.r_[0.8, np.cos(9 * np.arange(20) / 20)]
    trapezoids = np.r_[0, np.cumsum(speeds[1:] + speeds[:-1]) / 40]
    assert_allclose(run.joint("j")[::50], trapezoids - 0.2, atol=1e-11)
    assert_allclose(run.efforts[25::50, 0], 0.1 * 20 * np.diff(speeds), atol=1e-7)
    assert not run.events


def test_a_sampled_speed_obeys_the_limits_and_makes_up_no_distance(shop):
    controller = {"kind": "python", "function": lambda state: [2.0], "effort_limit": 0.5}
    run = lw.simulate(velocity_rotor(shop, controller))
    assert_allclose(run.speeds[:, 0], np.minimum(5 * run.time, 2.0), atol=1e-9)
    assert [event.kind for event in run.events] == ["saturation"]
    run = lw.simulate(velocity_rotor(shop, controller | {"effort_limit": 1e6, "speed_limit": 1.5}))
    assert_allclose(run.speeds[2:, 0], 1.5, atol=1e-9)
    assert [event.kind for event in run.events] == ["speed"]


def test_a_velocity_drive_turns_a_linkage_from_the_given_angle():
    crank = lw.load("four-bar").settings.start.hold or lw.load("four-bar").drive.joints
    controller = {"kind": "step", "joints": list(crank), "target": [3.0], "drive": "velocity"}
    run = lw.predict(
        lw.load(
            "four-bar", {"controller": controller, "start.hold": [], f"start.joints.{crank[0]}": 1.2, "duration": 0.3}
        )
    )
    assert_allclose(run.joint(crank[0]), 1.2 + 3 * run.time, atol=1e-12)


@both
@pytest.mark.parametrize("drive", [["prescribed", "torque"], {"k": "torque", "j": "prescribed"}])
def test_a_torque_acts_beside_a_prescribed_joint(shop, solve, drive):
    """The second rotor gets 0.2 N·m whatever the first does, whose drive takes the reaction."""
    sine = {"kind": "sine", "amplitude": [0.5, 0.0], "offset": [0.0, 0.2], "omega": 3.0, "drive": drive}
    run = solve(stack(shop, sine, {"start.joints.k": 0.3, "start.joint_speeds.k": 1.0}))
    first = 0.5 * np.sin(3 * run.time)
    assert_allclose(run.joint("j"), first, atol=1e-12)
    assert_allclose(run.joint("j") + run.joint("k"), 0.3 + run.time + run.time**2, atol=6e-4)
    assert_allclose(run.efforts[1:-1], np.c_[0.2 - 0.9 * first, 0.2 + 0 * first][1:-1], atol=1e-6)


@both
@pytest.mark.parametrize(
    "servo",
    [{"drive": "computed-torque", "kp": 100, "kd": [20]}, {"drive": "impedance", "stiffness": 10, "damping": 2}],
)
def test_a_model_based_servo_knows_what_the_other_drives_do(shop, solve, servo):
    """Its own rotor is shaken by the one below and twisted by the one above, and still follows ë + 20ė + 100e = 0."""
    sine = {"kind": "sine", "amplitude": [3.0, 0.0, 0.0], "offset": [0.0, 0.1, 0.4], "omega": 6.0, "rate": 2000}
    run = solve(stack(shop, sine | servo | {"drive": ["velocity", servo["drive"], "torque"]}, count=3))
    assert_allclose(run.joint("j"), 0.5 * (1 - np.cos(6 * run.time)), atol=1e-11)
    assert_allclose(run.joint("k"), 0.1 * (1 - (1 + 10 * run.time) * np.exp(-10 * run.time)), atol=6e-4)
    assert list(tracking_errors(run)) == ["k"]
    assert work(run)[0][2] - work(run)[1][2] == pytest.approx(0.4 * run.joint("l")[-1])


def test_each_joint_keeps_its_own_limits_in_a_mix(shop):
    sine = {"kind": "sine", "amplitude": [0.0, 0.0], "offset": [0.3, 5.0], "drive": ["torque", "velocity"]}
    run = lw.simulate(stack(shop, sine | {"effort_limit": [0.2, 50], "speed_limit": [90, 4.0]}))
    assert_allclose(run.joint("k"), 4 * run.time, atol=1e-11)
    assert_allclose(run.efforts, np.tile([0.2, 0.1], (len(run.time), 1)), atol=1e-8)
    assert {(event.kind, event.name) for event in run.events} == {("saturation", "j"), ("speed", "k")}


@pytest.mark.parametrize(
    "controller",
    [
        {"kind": "sine", "amplitude": [2.0, 0.3], "offset": [4.0, 0.0], "omega": 5.0, "drive": ["velocity", "torque"]},
        {"kind": "sine", "amplitude": [0.5, 0.3], "omega": 5.0, "drive": ["prescribed", "pid"], "kp": 9, "rate": 50},
        {
            "kind": "python",
            "function": lambda state: [2 * state.time - state.positions[1], -0.3 * state.speeds[0]],
            "drive": ["velocity", "torque"],
            "rate": 50,
        },
    ],
    ids=["gait", "servo", "feedback"],
)
def test_check_agrees_on_an_arm_with_two_drives(shop, controller):
    parts = [
        '<link name="base"/>',
        shop.link("upper", 1.3, (0.05, 0.08, 0.1), (0.2, 0.05, 0), (0.3, 0.2, 0.1)),
        shop.link("lower", 0.7, (0.03, 0.04, 0.05), (0.02, 0.03, -0.2)),
        shop.joint("shoulder", "base", "upper", axis=(0, 0.6, 0.8)),
        shop.joint("elbow", "upper", "lower", xyz=(0.4, 0, 0), axis=(0, 1, 0)),
    ]
    settings = {"world.base": "fixed", "world.ground": False, "duration": 0.5, "controller": controller}
    assert lw.check(shop.load(parts, settings)).verdict == "agree"


def test_commands_by_hand_mean_what_each_joints_drive_says(shop):
    drives = {"drive": ["velocity", "prescribed", "torque"]}
    start = {"start.joints.k": 0.2, "start.joint_speeds.j": 1.0}
    with lw.Simulator(stack(shop, {"kind": "external", "rate": 100} | drives, start, count=3)) as simulator:
        simulator.step()  # keeps the starting speed and position, with no torque
        assert_allclose(simulator.state.positions, [0.01, 0.2, 0.0], atol=1e-12)
        simulator.step([3.0, 0.25, 0.7])
        assert_allclose(simulator.state.positions[:2], [0.03, 0.25], atol=1e-12)
        assert simulator.state.speeds.sum() == pytest.approx(1 + 7 * 0.01)
    with lw.Simulator(stack(shop, {"kind": "step", "target": [0, 0, 0]} | drives, count=3)) as simulator:
        simulator.step([3.0, 0.002, 0.7])
        assert_allclose(simulator.state.speeds, [3.0, 2.0, 0.007 - 5.0], atol=1e-9)


def test_tuning_a_speed_passes_to_the_new_one_without_making_up_distance(shop):
    step = {"kind": "step", "target": [20.0, 0.01], "drive": ["velocity", "torque"]}
    live = Live(stack(shop, step, {"duration": 1.0}))
    live.play(0.3)
    live.tune({"target.0": 30.0})
    live.play(1.0)
    run = live.run
    assert np.diff(run.speeds[:, 0]).min() > -1e-8
    assert run.speeds[-1, 0] == pytest.approx(30)
    assert run.joint("j")[-1] == pytest.approx(20 * 0.3 + 25 * 0.5 + 30 * 0.2, abs=0.011)
    sliders = controller_sliders(live.scenario)
    assert sliders["target.0"].high == 60
    assert sliders["target.1"].high < 1


def test_gym_takes_an_action_of_each_kind_and_keeps_the_servo(shop):
    step = {"kind": "step", "target": [0, 0, 0], "drive": ["pid", "pid", "torque"], "kp": [7, 30], "kd": 3}
    scenario = stack(shop, step, {"duration": 2.0}, count=3)
    env = Env(scenario, action={"j": "velocity", "k": "position", "l": "torque"}, scale=[2.0, 0.5, 0.3], rate=2)
    for _ in range(3):
        observation, *_ = env.step([0.5, -1.0, 1.0])
    assert observation["speeds"][0] == pytest.approx(1.0)
    assert observation["positions"][1] == pytest.approx(-0.5 - 0.3 / 30, abs=1e-5)
    assert Env(scenario, action="velocity").step([1, 0, -0.2])[0]["speeds"] == pytest.approx([5, 0, -1], rel=0.03)


def test_inspect_and_the_preview_show_each_drive(shop):
    scenario = stack(shop, {"kind": "step", "target": [0.1, 2.0], "drive": ["torque", "velocity"]})
    assert [joint["drive"] for joint in overview(scenario)["joints"]] == ["torque", "velocity"]
    assert_allclose(kinematic_preview(scenario)[0].positions[-1], [0.0, 1.0])


@pytest.mark.parametrize(
    ("keys", "start", "message"),
    [
        ({"drive": ["torque"]}, {}, "drive: has 1 values for 2 joints; give one for each of j, k"),
        ({"drive": ["torque", "speed"]}, {}, "drive.1: .*'speed'"),
        ({"drive": ["torque", 3]}, {}, "drive.1: .*'3'"),
        ({"drive": {"j": "torque"}}, {}, "drive: has no entry for k; add one"),
        ({"drive": {"j": "torque", "k": "torque", "m": "torque"}}, {}, "drive: .*driven joint 'm'"),
        ({"drive": ["pid", "impedance"]}, {}, "drive: has the servos pid and impedance"),
        ({"drive": ["torque", "pid"], "kp": [1, 2]}, {}, "kp: has 2 values; .* each joint with the servo: k"),
        ({"drive": ["prescribed", "torque"]}, {"start.joints.j": 1}, "start.joints.j: a prescribed joint starts"),
        ({"drive": "velocity"}, {"start.joint_speeds.k": 1}, "start.joint_speeds.k: a velocity drive starts"),
    ],
)
def test_wrong_drives_are_refused_by_name(shop, keys, start, message):
    with pytest.raises(lw.InputError, match=message):
        stack(shop, {"kind": "step", "target": [0, 0]} | keys, start)
