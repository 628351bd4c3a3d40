"""Stepping the engine by hand. The rotor has 1 kg and 0.1 kg·m²."""

import pickle

import numpy as np
import pytest
from engines import in_every_engine

import linkwright as lw
from linkwright.robots.catalogue import builtin_scenarios
from linkwright.trajectory.record import ARRAYS

pytestmark = in_every_engine


def everything(run):
    return {name: getattr(run, name) for name in ARRAYS} | dict(run.channels) | {"events": run.events}


def stepped(simulator, count, command=None):
    for _ in range(count):
        simulator.step(command)
    return simulator


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {"duration": 0.0437}) for name in builtin_scenarios()),
        ("two-link-snake-two-rate", {"duration": 3.5, "engine.time_step": 0.003, "engine.record_every": 7}),
        ("purcell-swimmer", {"duration": 1.5, "engine.time_step": 0.05, "engine.max_substeps": 100}),
        ("purcell-swimmer", {"duration": 1.5, "parameters.limit": 1.2, "controller.sin": [[1.5, 1.5]]}),
        ("exoskeleton-leg-servo", {"duration": 0.6, "controller.position_noise": 1e-3, "controller.delay": 0.002}),
    ],
)
def test_a_hand_stepped_run_equals_simulate_to_the_bit(name, settings):
    scenario = lw.load(name, settings)
    with lw.Simulator(scenario) as simulator:
        while not simulator.finished:
            assert simulator.state.time == pytest.approx(simulator.time, abs=1e-14)
            simulator.step()
    np.testing.assert_equal(everything(simulator.trajectory()), everything(lw.simulate(scenario)))


@pytest.mark.parametrize("keys", [{"drive": "torque"}, {"drive": "prescribed"}, {"drive": "pid", "kp": 5, "ki": 9}])
def test_commands_by_hand_equal_the_same_law_as_a_controller(shop, keys):
    def law(state):
        return 0.3 * np.sin(5 * state.time) - 0.001 * state.speeds

    keys = keys | {"rate": 100, "speed_noise": 0.01, "delay": 0.02}
    simulator = lw.Simulator(shop.rotor({"controller": {"kind": "external"} | keys}))
    while not simulator.finished:
        simulator.step(law(simulator.state))
    expected = lw.simulate(shop.rotor({"controller": {"kind": "python", "function": law} | keys}))
    np.testing.assert_equal(everything(simulator.trajectory()), everything(expected))


def test_changing_a_state_in_place_changes_no_run(shop):
    def ahead(state):
        target = state.positions
        target += 0.1
        state.posture.positions[:] = 9
        return target

    servo = {"drive": "pid", "kp": 5, "kd": 1}
    clean = {"kind": "python", "function": lambda state: state.positions + 0.1}
    expected = lw.simulate(shop.rotor({"duration": 0.1, "controller": clean | servo})).positions
    careless = shop.rotor({"duration": 0.1, "controller": clean | servo | {"function": ahead}})
    simulator = lw.Simulator(careless)
    while not simulator.finished:
        simulator.step(ahead(simulator.state))
    np.testing.assert_equal([simulator.trajectory().positions, lw.simulate(careless).positions], [expected] * 2)


def test_an_interrupted_step_keeps_the_run_and_refuses_a_snapshot(shop):
    def law(state):
        if state.time > 0.0025:
            raise KeyboardInterrupt
        return [1.0]

    simulator = lw.Simulator(shop.rotor({"controller": {"kind": "python", "function": law}}))
    with pytest.raises(KeyboardInterrupt):
        stepped(simulator, 5)
    assert simulator.trajectory().speeds[-1] == pytest.approx([0.03])
    with pytest.raises(lw.InputError, match="interrupted"):
        simulator.snapshot()


def test_a_step_is_a_control_period_or_else_a_time_step(shop):
    assert stepped(lw.Simulator(shop.rotor({"engine.time_step": 0.002})), 3).time == pytest.approx(0.006)
    assert stepped(lw.Simulator(shop.rotor({"controller": {"kind": "external", "rate": 20}})), 3).time == pytest.approx(
        0.15
    )
    cut = lw.load("purcell-swimmer", {"duration": 1, "engine.time_step": 0.05, "engine.max_substeps": 100})
    assert stepped(lw.Simulator(cut), 3).time == pytest.approx(0.15)


def test_a_robot_without_a_controller_takes_torques_within_its_limit(shop):
    simulator = lw.Simulator(shop.rotor({}, '<limit effort="2"/>'))
    assert simulator.state.joints == ("j",)
    stepped(stepped(stepped(stepped(simulator, 5), 10, [0.5]), 10, 7.0), 10)
    run = simulator.trajectory()
    assert simulator.state.speeds == pytest.approx([(0.5 + 2.0) * 0.01 / 0.1])
    assert run.efforts[:-1, 0].tolist() == [0] * 5 + [0.5] * 10 + [2] * 10 + [0] * 10
    assert [(event.kind, round(event.time, 3)) for event in run.events] == [("remark", 0.005), ("saturation", 0.016)]


def test_a_command_stands_in_for_a_gait_for_one_step(shop):
    gait = {"kind": "sine", "amplitude": [1.0], "omega": 2.0}
    simulator = stepped(lw.Simulator(shop.rotor({"controller": gait})), 10)
    assert stepped(simulator, 1, [0.03]).state.positions == pytest.approx([0.03], abs=1e-12)
    assert stepped(simulator, 1).state.positions == pytest.approx([np.sin(0.024)], abs=1e-12)


def test_an_external_controller_holds_its_last_command_and_cannot_be_simulated(shop):
    scenario = shop.rotor({"start.joints.j": 0.2, "controller": {"kind": "external", "drive": "computed-torque"}})
    simulator = stepped(lw.Simulator(scenario), 50)
    assert simulator.state.positions == pytest.approx([0.2])
    assert stepped(stepped(simulator, 1, [0.5]), 900).state.positions == pytest.approx([0.5], abs=1e-6)
    for solve in (lw.simulate, lw.predict):
        with pytest.raises(lw.InputError, match=r"external controller.*Simulator"):
            solve(scenario)


def test_a_limit_that_the_gait_has_not_reached_yet_is_no_event(shop):
    gait = {"controller": {"kind": "sine", "amplitude": [1.0]}}
    simulator = stepped(lw.Simulator(shop.rotor(gait, '<limit lower="-1" upper="0.1"/>', "revolute")), 90)
    assert simulator.trajectory().events == ()
    assert [event.kind for event in stepped(simulator, 20).trajectory().events] == ["limit"]


@pytest.mark.parametrize("drive", [{}, {"drive": "computed-torque", "rate": 500}])
def test_stepping_goes_on_past_the_duration(shop, drive):
    pieces = [{"duration": np.pi / 10, "amplitude": [1.0], "omega": 20.0}] * 2
    scenario = shop.rotor({"duration": 0.1, "controller": {"kind": "piecewise", "pieces": pieces} | drive})
    simulator = stepped(lw.Simulator(scenario), 1500)
    run = simulator.trajectory()
    assert simulator.finished and run.time[-1] > 1.49
    np.testing.assert_allclose(run.joint("j"), np.sin(20 * run.time), atol=0.02 if drive else 1e-11)


@pytest.mark.parametrize("xyz", [None, (0.3, 0.0, -0.2)])
@pytest.mark.parametrize("link", ["a", "b"])
def test_a_push_gives_its_impulse_during_one_control_period(shop, link, xyz):
    parts = [
        shop.link("a", 2.0, (0.1, 0.15, 0.2), (0.1, -0.2, 0.3), (0.3, -0.5, 0.9)),
        shop.link("b", 3.0, (0.1, 0.15, 0.2), (0.2, 0.1, -0.1), (1.0, 0.2, -0.4)),
        shop.joint("j", "a", "b", xyz=(0.5, 0.1, 0)),
    ]
    space = {"world.ground": False, "world.gravity": [0, 0, 0], "start.rpy": [0.4, -0.7, 2.0]}
    scenario = shop.load(parts, space | {"controller": {"kind": "external", "rate": 100}})
    simulator, force = lw.Simulator(scenario), np.array([1.0, -2.0, 0.5])
    point = simulator.state.point(link, scenario.robot.links["ab".index(link)].com if xyz is None else xyz)
    simulator.push(link, force / 2, xyz)
    simulator.push(link, force / 2, xyz)
    run = stepped(simulator, 3).trajectory()
    linear, angular = np.zeros(3), np.zeros(3)
    for body, frame in zip(scenario.robot.links, run.posture[-1].frames(scenario.robot), strict=True):
        momentum = body.mass * frame.velocity_at(frame.point(body.com))
        linear += momentum
        angular += np.cross(frame.point(body.com), momentum)
        angular += frame.rotation @ body.inertia @ frame.rotation.T @ frame.angular_velocity
    np.testing.assert_allclose([linear, angular], [0.01 * force, 0.01 * np.cross(point, force)], atol=2e-6)
    assert [event.name for event in run.events] == [f"link '{link}' was first pushed"]


def tumbling_box(shop):
    parts = [shop.link("a", shape='<box size="0.3 0.2 0.1"/>'), shop.link("b"), shop.joint("j", "a", "b")]
    return shop.load(parts, {"start.xyz": [0, 0, 0.1], "start.rpy": [0.2, 0.3, 0.5], "start.velocity": [1, 0, -1]})


def noisy_servo(shop):
    keys = {"kind": "sine", "amplitude": [1.0], "drive": "pid", "kp": 9, "ki": 20, "speed_noise": 0.1, "delay": 0.003}
    return shop.rotor({"controller": keys})


@pytest.mark.parametrize("make", [tumbling_box, noisy_servo, lambda shop: lw.load("two-link-snake")])
def test_a_restored_run_goes_on_to_the_bit(shop, make):
    simulator = lw.Simulator(make(shop))
    link = simulator.scenario.robot.link_names[-1]

    def go_on():
        stepped(stepped(simulator, 60), 1, simulator.state.positions).state.log("mine", simulator.time)
        simulator.push(link, [0, 0.01, 0], [0.1, 0, 0])
        return everything(simulator.trajectory())

    first = go_on()
    early = pickle.loads(pickle.dumps(simulator.snapshot()))
    second = go_on()
    late = simulator.snapshot()
    third = go_on()
    simulator.restore(early)
    np.testing.assert_equal(everything(simulator.trajectory()), first)
    np.testing.assert_equal(go_on(), second)
    simulator.reset()
    np.testing.assert_equal(go_on(), first)
    simulator.restore(late)
    np.testing.assert_equal(go_on(), third)


def test_a_snapshot_that_cannot_be_reached_is_refused_and_nothing_is_lost(shop):
    random = {"kind": "python", "function": lambda state: np.random.default_rng().normal(size=1)}
    simulator = stepped(lw.Simulator(shop.rotor({"controller": random})), 5)
    for snapshot in (simulator.snapshot(), stepped(lw.Simulator(lw.load("two-link-snake")), 2).snapshot()):
        with pytest.raises(lw.InputError, match="did not reach the snapshot's state"):
            simulator.restore(snapshot)
    assert stepped(simulator, 1).time == pytest.approx(0.006)


def test_a_reset_reads_no_file(shop):
    (shop.folder / "law.py").write_text("def law(state):\n    return [1.0]\n")
    simulator = lw.Simulator(shop.rotor({"controller": {"kind": "python", "function": "law.py:law"}}))
    first = everything(stepped(simulator, 5).trajectory())
    for file in shop.folder.iterdir():
        file.unlink()
    simulator.reset()
    assert simulator.time == 0
    np.testing.assert_equal(everything(stepped(simulator, 5).trajectory()), first)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda simulator: simulator.step([1.0, 2.0]), r"command.*\['j'\]"),
        (lambda simulator: simulator.step([np.nan]), "command"),
        (lambda simulator: simulator.step({"j": 1.0}), "command"),
        (lambda simulator: simulator.push("roter", [1, 0, 0]), "did you mean 'rotor'"),
        (lambda simulator: simulator.push("rotor", [1, 0]), "force"),
        (lambda simulator: simulator.push("rotor", [1, 0, 0], "tip"), "xyz"),
        (lambda simulator: simulator.restore(0.5), "snapshot"),
        (lambda simulator: lw.Simulator("pendulum"), "is not a scenario"),
    ],
)
def test_a_wrong_argument_is_named_and_changes_nothing(shop, call, message):
    simulator = lw.Simulator(shop.rotor({}))
    with pytest.raises(lw.InputError, match=message):
        call(simulator)
    run = stepped(simulator, 1).trajectory()
    assert (run.time.tolist(), run.events, run.speeds.any()) == ([0, 0.001], (), False)


def test_a_divergence_is_raised_by_its_own_step_and_a_restore_recovers(shop):
    simulator = stepped(lw.Simulator(shop.rotor({})), 3, [1.0])
    snapshot = simulator.snapshot()
    with pytest.raises(lw.SimulationError, match=r"diverged at t = 0\.004 s in joint 'j'") as failure:
        simulator.step([1e12])
    assert failure.value.partial.time[-1] == pytest.approx(0.003)
    assert simulator.state.speeds == pytest.approx([0.03])
    with pytest.raises(lw.InputError, match="call reset or restore"):
        simulator.step()
    simulator.restore(snapshot)
    assert stepped(simulator, 1, [1.0]).state.speeds == pytest.approx([0.04])


def test_a_closed_simulator_leaves_the_next_one_alone():
    scenario = lw.load("two-link-snake", {"duration": 0.05})
    with lw.Simulator(scenario) as first:
        stepped(first, 5)
    second = lw.Simulator(scenario)
    with pytest.raises(lw.InputError, match="closed"):
        first.step()
    assert first.state.time == first.trajectory().time[-1] == pytest.approx(0.005)
    del first
    np.testing.assert_array_equal(stepped(second, 50).trajectory().xyz, lw.simulate(scenario).xyz)
