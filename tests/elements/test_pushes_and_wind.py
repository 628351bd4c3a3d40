"""Timed loads and `world.wind`, against closed forms and in the cross-check."""

import numpy as np
import pytest
from engines import in_every_engine

import linkwright as lw
from linkwright.analysis.energy import inverse_dynamics, mechanical_energy

pytestmark = in_every_engine

SPACE = {"world.ground": False, "world.gravity": [0, 0, 0]}
FORCE = np.array([3.0, -4.0, 12.0])
SOLVERS = pytest.mark.parametrize("solver", [lw.simulate, lw.predict])


def pushed_body(shop, start, stop, settings):
    """A free body of 2 kg, pushed at its centre of mass, with a wheel at that centre for a controller to drive."""
    parts = [shop.link("body", 1.5), shop.link("wheel", 0.5), shop.joint("j", "body", "wheel")]
    push = {"link": "body", "force": FORCE.tolist(), "start": start, "stop": stop}
    return shop.load(parts, SPACE | {"duration": 0.1, "loads": [push], "start.rpy": [0.3, -0.2, 1.0]} | settings)


@SOLVERS
@pytest.mark.parametrize("controller", [None, {"kind": "python", "function": lambda state: [0.0], "rate": 100}])
@pytest.mark.parametrize(
    ("start", "stop"), [(0.0, 0.05), (0.03, 0.07), (0.0314, 0.0653), (0.0314, 0.03141), (0.0300001, 0.0499999)]
)
def test_a_push_gives_exactly_its_impulse(shop, solver, controller, start, stop):
    run = solver(pushed_body(shop, start, stop, {"controller": controller}))
    velocity = FORCE * (stop - start) / 2
    assert run.velocity[-1] == pytest.approx(velocity, rel=1e-10)
    assert not run.velocity[run.time <= start].any()
    assert run.xyz[-1] == pytest.approx(
        velocity * (0.1 - (start + stop) / 2), rel=0.011 if run.solver == "engine" else 1e-9
    )
    assert np.diff(run.time).min() > 2.4e-4  # a sliver of a step would jolt any contact
    assert mechanical_energy(run)[-1] == pytest.approx(velocity @ velocity)


def test_a_push_inside_a_control_period_changes_neither_the_periods_nor_the_calls(shop):
    calls = []
    controller = {"kind": "python", "function": lambda state: calls.append(state.time) or [1.0], "rate": 100}
    scenario = pushed_body(shop, 0.0135, 0.0165, {"controller": controller})
    with lw.Simulator(scenario) as simulator:
        times = [simulator.step() or simulator.time for _ in range(10)]
        stepped = simulator.trajectory()
    assert times == pytest.approx(np.arange(1, 11) / 100)
    runs = [lw.simulate(scenario), lw.predict(scenario)]
    assert calls == pytest.approx(np.tile(np.arange(10) / 100, 3))
    assert np.array_equal(stepped.xyz, runs[0].xyz)
    assert runs[0].time == pytest.approx(runs[1].time, abs=1e-15)
    assert {0.0135, 0.0165} <= set(stepped.time)


@pytest.mark.parametrize("name", ["two-link-snake-smooth", pytest.param("balancer", marks=pytest.mark.slow)])
def test_the_cross_check_keeps_its_digits_across_pushes(name):
    link = lw.load(name).robot.link_names[0]
    pushes = [
        {"link": link, "xyz": [0.01, 0, 0], "force": [0.5, 0.2, 0], "start": 0.1234, "stop": 0.3},
        {"link": link, "force": [-3, 0, 0], "start": 0.4021, "stop": 0.4024},
    ]
    result = lw.check(lw.load(name, {"loads": pushes, "duration": 0.6, "check.tolerance": 1e-8}))
    assert result.verdict == "agree", result.reason
    assert np.abs(result.theory.xyz[-1] - lw.predict(lw.load(name, {"duration": 0.6})).xyz[-1]).max() > 1e-4


def test_a_servo_does_not_know_of_a_push_but_the_analysis_of_a_run_does(shop):
    push = {"link": "rotor", "xyz": [1, 0, 0], "force": [0, 0.09, 0], "start": 0.0, "stop": 0.6}
    hold = {"kind": "sine", "amplitude": [0.0], "omega": 1.0, "drive": "computed-torque", "rate": 200}
    scenario = shop.rotor({"controller": hold, "loads": [push], "duration": 1.0})
    run = lw.predict(scenario)
    assert run.positions[550, 0] == pytest.approx(0.09 / (0.1 * 900), rel=1e-3)
    assert inverse_dynamics(run)[[550, -1], 0] == pytest.approx([-0.09, 0.0], abs=1e-4)
    assert not lw.dynamics(scenario).passive_force([0.0]).any()
    with pytest.warns(UserWarning, match="the push on link 'rotor' acts at this time"):
        lw.linearize(scenario)


def test_what_cannot_take_a_push_or_a_wind_says_so():
    with pytest.raises(lw.InputError, match=r"loads\.0: stop is 0.1 s, which is not after start"):
        lw.load("pendulum", {"loads": [{"link": "base", "force": [1, 0, 0], "start": 0.5, "stop": 0.1}]})
    link = lw.load("two-link-snake").robot.link_names[0]
    pushed = lw.load("two-link-snake", {"loads": [{"link": link, "force": [1, 0, 0], "start": 0.5}]})
    windy = lw.load("purcell-swimmer", {"world.wind": [0.1, 0, 0]})
    for function in (lw.reduce, lw.optimize):
        with pytest.raises(lw.TheoryError, match="`loads` hold a push"):
            function(pushed)
        with pytest.raises(lw.TheoryError, match=r"world\.wind"):
            function(windy)


def rod(shop, law, settings):
    drag = f'<drag link="rod" law="{law}" from="-0.5 0 0" to="0.5 0 0" along="1" across="4"/>'
    return shop.load([shop.link("rod", 2.0), f"<linkwright>{drag}</linkwright>"], SPACE | settings)


@SOLVERS
@pytest.mark.parametrize("heading", [0.0, 0.8, 2.5])
@pytest.mark.parametrize("law", ["linear", "quadratic"])
def test_a_wind_carries_a_rod_along(shop, solver, law, heading):
    wind = 3 * np.array([-np.sin(heading), np.cos(heading), 0])
    run = solver(rod(shop, law, {"world.wind": wind.tolist(), "start.rpy": [0.4, 0, heading], "duration": 0.2}))
    flow = 3 * np.exp(-2 * run.time) if law == "linear" else 3 / (1 + 6 * run.time)
    error = 1e-2 if run.solver == "engine" else 1e-9
    assert run.velocity == pytest.approx(np.outer(1 - flow / 3, wind), abs=error)
    assert run.channels["drag_power"][:-1, 0] == pytest.approx(
        4 * flow[:-1] ** (2 if law == "linear" else 3), rel=error
    )


def test_a_swimmer_without_inertia_drifts_with_the_stream():
    keys = {"theory.inertia": False, "duration": 1.0}
    still = lw.predict(lw.load("purcell-swimmer", keys))
    carried = lw.predict(lw.load("purcell-swimmer", keys | {"world.wind": [0.02, -0.01, 0]}))
    assert carried.xyz - still.xyz == pytest.approx(np.outer(still.time, [0.02, -0.01, 0]), abs=1e-10)


def test_a_tumbling_rod_agrees_in_a_wind_and_a_gale_needs_a_shorter_step(shop):
    keys = {"world.wind": [1, 2, -0.5], "start.angular_velocity": [0, 1, 2], "duration": 0.3}
    assert lw.check(rod(shop, "quadratic", keys)).verdict == "agree"
    with pytest.raises(lw.InputError, match=r"engine\.time_step"):
        lw.simulate(rod(shop, "quadratic", {"world.wind": [0, 500, 0], "engine.time_step": 0.001}))
