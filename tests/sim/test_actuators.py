"""Motors and gears against closed forms. The workshop's rotor is a load of 1 kg and 0.1 kg·m² on the joint "j"."""

from dataclasses import replace

import numpy as np
import pytest
from engines import in_every_engine

import linkwright as lw
from linkwright.analysis.energy import inverse_dynamics, mechanical_energy, work
from linkwright.analysis.metrics import electrical_energy

pytestmark = in_every_engine

ROTOR = {"gear_ratio": 10, "rotor_inertia": 1e-3}  # 0.1 kg·m² at the joint
MOTOR = ROTOR | {"stall_torque": 0.5, "no_load_speed": 50}  # 5 N·m and 5 rad/s there, so the time constant is 0.2 s
WINDING = ROTOR | {"voltage": 12, "resistance": 5.76, "torque_constant": 0.24}  # the same motor
GEAR = {"efficiency": 0.8, "backdrive_efficiency": 0.5}
SOLVERS = pytest.mark.parametrize("solver", [lw.simulate, lw.predict])


def constant(value, drive="torque", **keys):
    return {"kind": "sine", "amplitude": [0.0], "offset": [value], "omega": 1.0, "drive": drive} | keys


def driven(shop, actuator, controller, settings=None, **joint):
    return shop.rotor({"actuators.j": actuator, "controller": controller, "duration": 0.3} | (settings or {}), **joint)


def near(run, expected, size):
    """The engine's error is of first order in the step, and the theory's is that of its integrator."""
    return pytest.approx(expected, abs=size * (3e-3 if run.solver == "engine" else 1e-9))


@SOLVERS
@pytest.mark.parametrize("heading", [0.0, 0.8, 2.5])
@pytest.mark.parametrize("motor", [MOTOR, WINDING])
def test_a_motor_spins_up_along_its_line(shop, solver, heading, motor):
    run = solver(driven(shop, motor, constant(100.0), {"start.rpy": [0.4, 0.2, heading]}))
    left = np.exp(-run.time / 0.2)
    assert run.speeds[:, 0] == near(run, 5 * (1 - left), 5)
    assert run.efforts[:, 0] == near(run, 5 * left, 5)
    amperes = 12 / 5.76 * left
    assert run.channels["actuators.power"][:, 0] == near(run, 12 * amperes, 25)
    if motor is WINDING:
        assert run.channels["actuators.current"][:, 0] == near(run, amperes, 2)
    assert not run.events


@SOLVERS
def test_a_motor_past_its_no_load_speed_brakes_and_charges_the_supply(shop, solver):
    run = solver(driven(shop, MOTOR, constant(0.0), {"start.joint_speeds.j": -8.0}))
    assert run.speeds[:, 0] == near(run, -5 - 3 * np.exp(-run.time / 0.2), 3)
    assert run.channels["actuators.power"][0, 0] == pytest.approx(-15)


@SOLVERS
def test_the_torque_lags_behind_the_limited_command(shop, solver):
    run = solver(driven(shop, {"lag": 0.05}, constant(9.0, effort_limit=2.0)))
    assert run.speeds[:, 0] == pytest.approx(20 * (run.time + 0.05 * np.expm1(-run.time / 0.05)), abs=1e-9)


def test_commands_by_hand_pass_through_the_actuator_and_are_replayed(shop):
    with lw.Simulator(driven(shop, ROTOR | {"lag": 0.002}, None)) as simulator:
        simulator.step([4.0])
        snapshot = simulator.snapshot()
        for _ in range(2):
            simulator.restore(snapshot)
            for _ in range(60):
                simulator.step()
            assert simulator.state.speeds[0] == pytest.approx(4.0 * 0.001 / 0.2)


@SOLVERS
@pytest.mark.parametrize(("ratio", "scale"), [(0.01, 1.0), (100.0, 1.0), (100.0, 1e-9), (1e4, 1e6)])
def test_a_rotor_on_a_floating_base_takes_its_share_of_a_torque(shop, solver, ratio, scale):
    parts = [
        shop.link("base", scale, [0.3 * scale] * 3),
        shop.link("wheel", scale, [0.1 * scale] * 3),
        shop.joint("j", "base", "wheel"),
    ]
    keys = {"world.ground": False, "start.rpy": [0.5, 0.2, 1], "duration": 0.05, "controller": constant(scale)}
    run = solver(shop.load(parts, keys | {"actuators.j.rotor_inertia": 0.1 * scale * ratio}))
    inertia = 0.1 * ratio + 0.1 * 0.3 / 0.4
    assert run.speeds[-1, 0] == pytest.approx(0.05 / inertia, rel=1e-8)
    assert np.linalg.norm(run.angular_velocity[-1]) == pytest.approx(0.05 / inertia / 4, rel=1e-8)


def test_a_rotor_on_a_passive_slide_is_in_every_model(shop):
    screw = {"gear_ratio": 100, "rotor_inertia": 3e-4}  # 3 kg at the joint
    scenario = driven(
        shop, screw, None, {"start.joint_speeds.j": 1.0}, kind="prismatic", extra='<limit lower="-9" upper="9"/>'
    )
    for run in (lw.simulate(scenario), lw.predict(scenario)):
        assert run.speeds[-1, 0] == pytest.approx(1 - 9.81 / 4 * 0.3)
        assert mechanical_energy(run) == near(run, 2.0, 2)
    assert lw.dynamics(scenario).mass_matrix([0.0])[0, 0] == pytest.approx(4.0)
    assert lw.linearize(lw.load(scenario, {"start.joint_speeds.j": 0.0})).B[1, 0] == pytest.approx(1 / 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["four-bar", "two-link-snake-smooth", "differential-drive", "floating-snake"])
def test_heavy_rotors_agree_with_loops_wheels_and_a_starting_impulse(name):
    scenario = lw.load(name, {"duration": 0.3})
    inertias = np.diag(lw.dynamics(scenario).mass_matrix(scenario.start))[::-1]
    rotors = {
        joint: {"rotor_inertia": 100 * each}
        for joint, each in zip(scenario.robot.independent[::-1], inertias, strict=False)
    }
    result = lw.check(lw.load(scenario, {"actuators": rotors}))
    assert result.verdict == "agree", result.reason


@SOLVERS
@pytest.mark.parametrize(("torque", "speed", "delivered"), [(1, 0, 0.8), (-1, 0, -0.8), (-1, 4, -2), (1, -4, 2)])
def test_a_gear_loses_power_whichever_way_it_flows(shop, solver, torque, speed, delivered):
    run = solver(driven(shop, ROTOR | GEAR, constant(torque), {"start.joint_speeds.j": speed}))
    assert run.speeds[:, 0] == pytest.approx(speed + delivered / 0.2 * run.time, abs=1e-9)
    assert run.efforts == pytest.approx(np.full_like(run.efforts, torque))


@pytest.mark.parametrize("more", [{}, {"backlash": 1e-9}])
@pytest.mark.parametrize(("weights", "acceleration"), [(1.3, 0.04), (1.2, 0.0), (0.55, 0.0), (0.45, -0.1)])
def test_a_hoist_sticks_between_its_two_efficiencies(shop, weights, acceleration, more):
    actuator = GEAR | {"rotor_inertia": 1.0} | more
    scenario = driven(shop, actuator, constant(9.81 * weights), kind="prismatic", extra='<limit lower="-9" upper="9"/>')
    assert lw.simulate(scenario).speeds[-1, 0] == pytest.approx(acceleration * 9.81 / 2 * 0.3, abs=1e-8)
    if not acceleration and not more:
        with pytest.raises(lw.TheoryError, match=r"actuators\.j\.efficiency: the joint sticks or reverses"):
            lw.predict(scenario)


@SOLVERS
def test_a_prescribed_motion_costs_the_motor_its_rotor_and_its_losses(shop, solver):
    run = solver(driven(shop, MOTOR | GEAR, {"kind": "sine", "amplitude": [0.1], "omega": 10.0}))
    needed = -0.2 * 10 * np.sin(10 * run.time)
    expected = needed * np.where(needed * np.cos(10 * run.time) > 0, 1 / 0.8, 0.5)
    smooth = np.abs(np.cos(10 * run.time)) > 0.02
    assert run.efforts[smooth, 0][1:] == pytest.approx(
        expected[smooth][1:], abs=0.03 if run.solver == "engine" else 1e-9
    )
    assert inverse_dynamics(run)[smooth, 0] == pytest.approx(expected[smooth], abs=1e-6)
    assert not run.events


def test_a_velocity_drive_gets_no_more_than_its_motor_gives(shop):
    scenario = driven(shop, MOTOR | GEAR, {"kind": "python", "function": lambda state: [20.0], "drive": "velocity"})
    run = lw.simulate(scenario)
    assert run.speeds[:, 0] == near(run, 5 * (1 - np.exp(-0.8 * run.time / 0.2)), 5)
    assert run.efforts[:, 0] == near(run, 5 * np.exp(-0.8 * run.time / 0.2), 5)
    for each in (run, lw.predict(lw.load(scenario, {"duration": 0.01}))):
        assert [(event.kind, event.time) for event in each.events] == [("saturation", 0.0)]


def test_a_rotor_crosses_its_backlash_alone_and_shares_its_momentum(shop):
    def reversing(state):
        return [1.0 if state.time < 0.1995 else -1.0]

    controller = {"kind": "python", "function": reversing}
    run = lw.simulate(driven(shop, ROTOR | {"backlash": 0.1}, controller, {"duration": 0.5}))
    speeds, time = run.speeds[:, 0], run.time
    assert not speeds[time < 0.099].any()  # half the play takes √(2 · 0.05 / 10) s
    together = (time > 0.102) & (time < 0.2)
    assert speeds[together] == pytest.approx(time[together] / 0.2)
    assert speeds[(time > 0.2) & (time < 0.34)] == pytest.approx(1.0)  # the whole play takes √(2 · 0.1 / 10) s
    assert speeds[time > 0.344] == pytest.approx((0.4 - time[time > 0.344]) / 0.2, abs=1e-9)


@pytest.mark.parametrize("kind", ["continuous", "prismatic"])
def test_a_loose_rotor_follows_its_motors_line_and_creates_no_energy(shop, kind):
    """The rotor has ten times the load's inertia, and all but reaches its no-load speed within the play."""
    inertia = 0.1 if kind == "continuous" else 1.0
    motor = {"rotor_inertia": 10 * inertia, "stall_torque": 5000 * inertia, "no_load_speed": 5, "backlash": 0.5}
    keys = {"duration": 0.1, "engine.time_step": 1e-4, "world.gravity": [0, 0, 0]}
    run = lw.simulate(driven(shop, motor, constant(1e5), keys, kind=kind, extra='<limit lower="-9" upper="9"/>'))
    alone = run.time < 0.059
    left = np.exp(-run.time[alone] / 0.01)
    assert not run.speeds[alone].any()
    assert run.channels["actuators.rotor_speed"][alone, 0] == near(run, 5 * (1 - left), 5)
    assert run.channels["actuators.power"][alone, 0] == near(run, 25_000 * inertia * left, 25_000 * inertia)
    assert mechanical_energy(run)[alone] == pytest.approx(125 * inertia * (1 - left) ** 2, abs=inertia)
    shared = 5 * (1 - np.exp(-6)) * 10 / 11  # after the impact at 0.06 s
    assert run.speeds.max() == pytest.approx(5 - (5 - shared) * np.exp(-0.04 / 0.011), abs=1e-3)
    assert electrical_energy(run) == pytest.approx(11 * inertia * 5**2, rel=0.01)  # half of it is heat
    assert work(run)[0][0] == pytest.approx((125 + 23.9) * inertia, rel=0.02)  # the impact takes 11.4 of these


@pytest.mark.parametrize("every", [1, 250, 700])
def test_the_electrical_energy_is_summed_over_every_step(shop, every):
    run = lw.simulate(driven(shop, WINDING, constant(100.0), {"duration": 0.7, "engine.record_every": every}))
    drawn = 5 * (1 - np.exp(-run.time / 0.2))
    assert run.channels["actuators.energy"][:, 0] == near(run, drawn, 5)
    assert electrical_energy(run) == near(run, drawn[-1], 5)
    assert run.channels["actuators.energy"][0] == 0


@SOLVERS
@pytest.mark.parametrize("limit", [4.0, 6.0, 20.0])
@pytest.mark.parametrize("by_line", [False, True])
def test_a_prescribed_hold_takes_the_least_effort_that_its_gear_allows(shop, solver, limit, by_line):
    actuator = GEAR | ({"stall_torque": limit, "no_load_speed": 50} if by_line else {})
    rail = f'<limit lower="-9" upper="9" effort="{99 if by_line else limit}"/>'
    run = solver(driven(shop, actuator, constant(0.0, "prescribed"), {"duration": 0.02}, kind="prismatic", extra=rail))
    holds = limit > 0.5 * 9.81
    assert [event.kind for event in run.events] == ([] if holds else ["saturation"])
    assert run.efforts == pytest.approx(0.5 * 9.81 if holds or run.solver == "theory" else limit, rel=1e-3)


@pytest.mark.parametrize(
    "key", [None, *(pytest.param(key, marks=pytest.mark.slow) for key in [*WINDING, "lag", "efficiency"])]
)
def test_the_cross_check_catches_one_percent_in_any_smooth_key(shop, key):
    actuator = WINDING | {"lag": 0.03, "efficiency": 0.8}
    scenario = driven(shop, actuator, constant(4.0))
    if key:
        scenario = replace(scenario, engine_robot=lw.load(scenario, {f"actuators.j.{key}": 1.01 * actuator[key]}).robot)
    assert lw.check(scenario).verdict == ("disagree" if key else "agree")


@pytest.mark.slow
def test_a_servo_that_keeps_meeting_its_motors_line_is_not_blamed_on_the_model(shop):
    servo = {"kind": "sine", "amplitude": [1.0], "omega": 5.0, "drive": "pid", "kp": 30, "kd": 2, "rate": 100}
    result = lw.check(driven(shop, MOTOR, servo, {"duration": 1.0}))
    assert result.verdict == "agree", result.reason


def test_a_saved_run_keeps_its_actuators(shop, tmp_path):
    run = lw.simulate(driven(shop, WINDING, constant(1.0), {"duration": 0.01}))
    run.save(tmp_path / "run.npz")
    again = lw.load_run(tmp_path / "run.npz")
    assert np.array_equal(again.channels["actuators.current"], run.channels["actuators.current"])
    assert mechanical_energy(again)[-1] == pytest.approx(0.2 * 0.05**2 / 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"actuators.k.lag": 0.1}, "actuators: .*'k'"),
        ({"actuators.j.stall_torque": 1}, "actuators.j: the motor has stall_torque; give either"),
        ({"actuators.j.backlash": 0.1}, "actuators.j: backlash needs a rotor_inertia"),
        ({"actuators.j.efficiency": 80}, "actuators.j.efficiency: should be less than or equal to 1"),
        (
            {"actuators.j.lag": 0.1, "controller": constant(0.0, "velocity")},
            "actuators.j.lag: a prescribed or velocity",
        ),
    ],
)
def test_a_wrong_actuator_is_refused_by_name(shop, keys, message):
    with pytest.raises(lw.InputError, match=message):
        shop.rotor(keys)


def test_what_a_solver_cannot_do_with_an_actuator_is_said(shop):
    with pytest.raises(lw.TheoryError, match=r"actuators\.j\.backlash"):
        lw.predict(driven(shop, ROTOR | {"backlash": 0.1}, None))
    with pytest.raises(lw.TheoryError, match=r"actuators\.j\.lag"):
        lw.predict(driven(shop, {"lag": 1e-9}, constant(1.0)))
    with pytest.warns(UserWarning, match="leaves out the lag of 'j'"):
        lw.linearize(driven(shop, {"lag": 0.1}, None))
    with pytest.raises(lw.InputError, match="back-EMF"):
        lw.simulate(driven(shop, MOTOR | {"stall_torque": 500}, constant(1.0), {"engine.time_step": 1e-3}))


def test_a_tag_gives_a_joint_its_rotor_and_the_scenario_changes_some_keys(shop, tmp_path):
    tag = '<linkwright><actuator joint="j" gear_ratio="10" rotor_inertia="0.004"/></linkwright>'
    keys = {"duration": 0.1, "controller": {"kind": "sine", "drive": "torque", "amplitude": [0], "offset": [1]}}
    for overrides, inertia in (({}, 0.1 + 0.4), ({"actuators.j.gear_ratio": 5}, 0.1 + 0.1)):
        lw.simulate(shop.rotor(keys | overrides, more=[tag])).save(tmp_path / "run.npz")
        saved = lw.load_run(tmp_path / "run.npz")
        for run in (saved, lw.predict(saved.scenario)):
            assert run.speeds[-1, 0] == pytest.approx(0.1 / inertia, rel=1e-4)


def test_a_scenario_changes_one_number_of_a_tags_motor_or_describes_it_anew(shop):
    tag = '<linkwright><actuator joint="j" voltage="24" resistance="2" torque_constant="0.1"/></linkwright>'
    anew = {"actuators.j": {"stall_torque": 3, "no_load_speed": 50}}
    lines = [shop.rotor(keys, more=[tag]).robot.actuators["j"].line for keys in ({"actuators.j.voltage": 12}, anew)]
    assert lines == [pytest.approx((0.6, 120)), (3, 50)]


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ('<actuator rotor_inertia="1"/>', "has no joint"),
        ('<actuator joint="k"/>', "unknown joint 'k'"),
        ('<actuator joint="j"/><actuator joint="j"/>', "is given twice"),
        ('<actuator joint="j" rotor_inertia="-1"/>', "of joint 'j'.*rotor_inertia"),
        ('<actuator joint="j" voltage="12"/>', "resistance and torque_constant"),
    ],
)
def test_a_wrong_tag_is_refused(shop, tags, message):
    with pytest.raises(lw.InputError, match=message):
        shop.rotor({}, more=[f"<linkwright>{tags}</linkwright>"])


@SOLVERS
@pytest.mark.parametrize("time_constant", [0.0015, 0.003])
@pytest.mark.parametrize(
    "controller", [constant(1e6), {"kind": "relay", "lower": [-0.1], "upper": [0.2]}], ids=["open-loop", "relay"]
)
def test_a_motor_that_spins_up_within_a_few_steps_draws_its_voltage_times_its_charge(
    shop, solver, time_constant, controller
):
    """The charge is in proportion to the momentum gained, so a spin-up takes J·ω₀², and a reversal twice as much."""
    motor = {"stall_torque": 0.1 * 5 / time_constant, "no_load_speed": 5}
    run = solver(driven(shop, motor, controller, {"duration": 0.08}))
    reversals = int(controller["kind"] == "relay")
    assert run.speeds[-1, 0] == pytest.approx(5 * (-1) ** reversals, rel=1e-4)
    assert electrical_energy(run) == pytest.approx((1 + 2 * reversals) * 0.1 * 5**2, rel=1e-4)


def test_a_lagging_motor_that_spins_up_within_a_few_steps_draws_the_same(shop):
    motor = {"stall_torque": 0.1 * 5 / 0.003, "no_load_speed": 5, "lag": 0.001}
    run = lw.simulate(driven(shop, motor, constant(1e6), {"duration": 0.08}))
    assert electrical_energy(run) == pytest.approx(0.1 * 5**2, rel=0.03)


def test_half_a_motor_has_no_stall_effort():
    with pytest.raises(lw.InputError, match="give either stall_torque and no_load_speed"):
        _ = lw.Actuator(stall_torque=1.0).stall_effort


@SOLVERS
@pytest.mark.parametrize("lag", [0, 1e-4])
@pytest.mark.parametrize("time_step", [1e-3, 5e-5])
def test_a_motor_that_is_too_quick_for_the_step_gets_a_remark(shop, solver, lag, time_step):
    """The rotor has no losses, so the signed work is its kinetic energy, and the absolute work 3 times that."""
    motor = {"stall_torque": 0.1 * 5 / 0.003, "no_load_speed": 5, "lag": lag}
    relay = {"kind": "relay", "lower": [-0.1], "upper": [0.2]}
    run = solver(driven(shop, motor, relay, {"duration": 0.08, "engine.time_step": time_step}))
    is_remarked = any("may be off by more than 5 %" in event.name for event in run.events)
    assert is_remarked == (time_step == 1e-3)
    done, absorbed = work(run)
    assert is_remarked or done[0] - absorbed[0] == pytest.approx(1.25, abs=0.05 * 3 * 1.25)
