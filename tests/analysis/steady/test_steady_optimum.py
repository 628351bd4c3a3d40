"""Optimal steady gaits, against known optima, differences of `steady`, and many cycles in the engine."""

import json

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.gaits.steady_optimum.objectives import measure_run, measure_sampled
from linkwright.analysis.gaits.steady_optimum.optimum import begin_search
from linkwright.analysis.gaits.steady_optimum.sensitivities import as_duals
from linkwright.core.groups import SE2

SPRUNG = {
    "controller.drive": "torque",
    "controller.amplitude": [2.0],
    "joints.steering.damping": 0.5,
    "joints.steering.stiffness": 3.0,
}
WHEEL_SPEEDS = {"kind": "sine", "drive": "velocity", "offset": [3.0, 2.0], "amplitude": [1.0, 0.5], "omega": 4.0}


@pytest.mark.parametrize(
    ("name", "keys", "free"),
    [
        ("twistcar", SPRUNG, {"omega": (1, 9), "joints.steering.stiffness": (1, 9), "trail": (-0.2, 0.2)}),
        ("elastic-swimmer", {"theory.inertia": False}, {"length": (0.5, 2), "omega": (0.1, 9)}),
        pytest.param("differential-drive", {"controller": WHEEL_SPEEDS}, {"omega": (1, 9)}, marks=pytest.mark.slow),
    ],
)
def test_the_gradients_are_the_differences_of_steady_gaits(name, keys, free):
    search = begin_search(lw.load(name, keys), 2, None, free, 2.5)
    direction = np.random.default_rng(0).normal(size=len(search.point))
    exact = measure_sampled(search.sampled, SE2)
    above, below = (
        measure_run(lw.steady(search.design.scenario(search.point + sign * 1e-5 * direction)).run, SE2)
        for sign in (1, -1)
    )
    for field in ("period", "translation", "rotation", "weighted_distance", "effort", "net_work", "length"):
        duals = as_duals(getattr(exact, field))
        ahead, behind = np.ravel(getattr(above, field)), np.ravel(getattr(below, field))
        assert duals[:, 0] == pytest.approx((ahead + behind) / 2, rel=1e-6, abs=1e-7), field
        assert duals[:, 1:] @ direction == pytest.approx((ahead - behind) / 2e-5, rel=1e-5, abs=1e-6), field


@pytest.mark.slow
def test_the_twistcar_beats_its_sine_at_equal_effort_and_holds_its_heading(engine):
    scenario = lw.load("twistcar", {"engine.time_step": 0.002})
    sine = lw.steady(scenario)
    best = lw.optimize(scenario, "speed", 3, steady=True)
    assert best.gait.effort == pytest.approx(sine.effort, rel=1e-5)
    assert best.objective == pytest.approx(best.gait.speed)
    assert best.objective > 1.1 * sine.speed

    poses = best.run.planar[::1000]
    assert len(poses) > 20
    assert np.abs(poses[:, 2] - poses[0, 2]).max() < 0.05
    assert np.linalg.norm(poses[20, :2] - poses[19, :2]) / 2 > 1.1 * sine.speed
    result = best.as_dict()
    assert (result["confirmed"], result["warnings"]) == (True, [])
    headings = lw.simulate(best.from_rest).planar[::1000, 2]
    assert np.abs(headings - headings[0]).max() < 0.05
    assert lw.steady(best.from_rest).displacement == pytest.approx(best.gait.displacement, abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(("objective", "order", "known"), [("distance", 3, 0.31059672), ("efficiency", 7, 0.01236415)])
def test_a_swimmer_without_inertia_has_the_known_optima(objective, order, known):
    """The known efficiency is for a stroke at constant power, which a Fourier series only approaches."""
    best = lw.optimize(lw.load("purcell-swimmer", {"theory.inertia": False}), objective, order, steady=True)
    assert known * (1 - 5e-4) < best.objective < known


@pytest.mark.parametrize(
    ("free", "exact"), [({"omega": (0.1, 10)}, 81 * 0.5 / 16), ({"stiffness": (0.01, 10)}, 16 / 81)]
)
def test_the_best_frequency_and_stiffness_of_small_strokes_are_those_of_the_closed_form(free, exact):
    keys = {"theory.inertia": False, "controller.amplitude": [0.009], "parameters.stiffness": 0.5}
    swimmer = lw.load("elastic-swimmer", keys | {"joints.motor.lower": -0.01, "joints.motor.upper": 0.01})
    best = lw.optimize(swimmer, "distance", 1, steady=True, free=free)
    assert best.free == {next(iter(free)): pytest.approx(exact, rel=5e-3)}
    assert best.objective == pytest.approx(55 * np.pi / 2592 * best.gait.amplitudes["motor"] ** 2, rel=1e-3)
    assert 0.0099 < best.gait.amplitudes["motor"] < 0.01


@pytest.mark.slow
def test_a_torque_drive_gets_cheaper_at_its_own_speed_with_a_free_spring():
    scenario = lw.load("twistcar", SPRUNG | {"controller.effort_limit": 2.2, "joints.steering.stiffness": 15.0})
    start = lw.steady(scenario)
    best = lw.optimize(scenario, "cost_of_transport", 1, steady=True, free={"joints.steering.stiffness": (0.5, 30)})
    assert best.gait.speed == pytest.approx(start.speed, rel=1e-5)
    assert best.objective == pytest.approx(best.gait.cost_of_transport)
    assert best.objective < 0.99 * start.cost_of_transport
    assert best.scenario.settings.controller["drive"] == "torque"
    assert np.abs(best.scenario.drive.gait.at(best.gait.run.time)).max() < 2.2


@pytest.mark.slow
def test_a_wheeled_snake_keeps_clear_of_its_singular_shapes():
    def regularity(run):
        first, second = run.positions.T
        return np.sin(first) - np.sin(second) + np.sin(first - second)

    snake = lw.load("three-link-snake")
    start = regularity(lw.steady(snake).run)
    best = lw.optimize(snake, "distance", 1, steady=True)
    assert best.objective > 2 * 0.336  # the starting gait's
    assert 0.1 < regularity(best.gait.run).min() / start.mean() < 0.4
    assert best.warnings == ()


def test_the_wheels_keep_their_grip():
    slippery = lw.load("twistcar", {"parameters.friction": 0.15, "controller.amplitude": [0.2]})
    best = lw.optimize(slippery, "speed", 1, steady=True, effort=1e4)
    forces = best.gait.run.channels["wheel_force"]
    assert (np.linalg.norm(forces[..., :2], axis=-1) / forces[..., 2]).max() == pytest.approx(0.9 * 0.15, rel=0.01)


@pytest.mark.slow
def test_it_goes_in_a_chosen_direction_even_against_its_starting_gait():
    swimmer = lw.load("purcell-swimmer", {"theory.inertia": False, "start.rpy": [0, 0, 2]})
    assert lw.steady(swimmer).displacement[0] < 0
    best = lw.optimize(swimmer, "distance", 1, steady=True, direction=0.3)
    assert best.gait.displacement == pytest.approx(best.objective * np.array([np.cos(0.3), np.sin(0.3), 0]), abs=1e-6)
    assert best.objective > 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objective": "speed", "direction": np.pi}, "moves it that way"),
        ({"objective": "speed", "direction": 0.3}, "moves it that way"),
        ({"objective": "efficiency"}, "greatest at a standstill"),
    ],
)
def test_a_standstill_is_no_optimum(arguments, message):
    with pytest.raises(lw.SimulationError, match=message):
        lw.optimize(lw.load("twistcar"), order=1, steady=True, **arguments)


def test_the_default_bound_is_that_of_the_whole_starting_gait():
    controller = {"kind": "fourier", "omega": np.pi, "cos": [[0.1], [0.25]]}
    scenario = lw.load("twistcar", {"controller": controller})
    best = lw.optimize(scenario, "speed", 1, steady=True)
    assert best.gait.effort == pytest.approx(lw.steady(scenario).effort, rel=1e-5)
    twice_as_fast = lw.load(scenario, {"controller.cos": [[0.001], [0.26]]})
    assert "own gait does better" in lw.optimize(twice_as_fast, "speed", 1, steady=True).warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {"world.terrain": {"kind": "slope", "angle": 0.003}},
        {"loads": [{"link": "body", "xyz": [-0.3, 0, 0], "force": [-1, 0, 0]}]},
    ],
)
def test_it_climbs_a_slope_and_pulls_a_load(keys):
    scenario = lw.load("twistcar", keys | {"engine.time_step": 0.002})
    best = lw.optimize(scenario, "speed", 2, steady=True, direction=0, effort=11.6)
    assert 0.6 < best.objective < 1.1  # it reaches 1.1 m/s on the level
    assert best.as_dict()["confirmed"]
    assert best.run.xyz[-1, :2] / best.run.time[-1] == pytest.approx([best.objective, 0], abs=0.03)


@pytest.mark.slow
def test_a_snake_on_feet_gets_faster():
    snake = lw.load("n-link-snake-scales", {"parameters.links": 3})
    start = lw.steady(snake)
    best = lw.optimize(snake, "speed", 1, steady=True)
    assert best.gait.effort < 1.001 * start.effort
    assert best.objective > 1.02 * start.speed
    assert abs(best.gait.displacement[2]) < 2e-4


@pytest.mark.slow
def test_a_spinning_swimmer_is_measured_along_its_axis():
    swimmer = lw.load("helical-swimmer", {"theory.inertia": False})
    start = lw.steady(swimmer)
    translation, rotation = np.split(start.displacement, 2)
    best = lw.optimize(swimmer, "speed", 1, steady=True, free={"omega": (1, 30)}, effort=4 * start.effort)
    assert best.free["omega"] == pytest.approx(4 * np.pi, rel=1e-3)  # its torque is in proportion to its spin
    assert best.objective == pytest.approx(2 * abs(translation @ rotation) / np.linalg.norm(rotation), rel=1e-3)


@pytest.mark.slow
def test_an_engine_that_differs_confirms_nothing_even_if_it_drifts_slowly(tmp_path):
    keys = {"parameters.rolling_damping": 0.01, "engine.parameters.rolling_damping": 0.011}
    keys |= {"controller.amplitude": [0.02], "engine.time_step": 0.002}
    best = lw.optimize(lw.load("twistcar", keys), "speed", 1, steady=True)
    result = best.as_dict()
    assert not result["confirmed"]
    assert result["engine"] == pytest.approx(result["theory"] / 1.1, rel=0.015)
    best.save(tmp_path / "best.html")
    assert result["reason"] in (tmp_path / "best.html").read_text()


@pytest.mark.slow
def test_the_command_writes_a_front_of_gaits_that_trade_speed_against_cost(command, tmp_path):
    words = "optimize", "twistcar", "--steady", "--pareto", 3, "--order", 2, "--set", "engine.time_step=0.002"
    status, out, _ = command(*words, "--out", tmp_path / "front.toml", "--report", tmp_path / "front.html", "--json")
    points = json.loads(out)["points"]
    assert status == 0
    speeds, costs = (np.array([point["steady"][key] for point in points]) for key in ("speed", "cost_of_transport"))
    assert speeds == pytest.approx(speeds[0] * np.array([1, 2 / 3, 1 / 3]), rel=1e-5)
    assert (np.diff(costs) < 0).all()
    assert lw.steady(lw.load(tmp_path / "front-3.toml")).cost_of_transport == pytest.approx(costs[2])
    sine = lw.steady(lw.load("twistcar"))
    assert np.interp(sine.speed, speeds[::-1], costs[::-1]) < sine.cost_of_transport
    assert "front-3.toml" in points[2]["scenario"]
    assert "Speed against cost" in (tmp_path / "front.html").read_text()


def test_an_optimum_of_the_first_cycle_warns_if_later_ones_differ(command, tmp_path):
    status, out, errors = command(
        "optimize", "twistcar", "--objective", "speed", "--order", 2, "--out", tmp_path / "a.toml", "--json"
    )
    (warning,) = json.loads(out)["warnings"]
    assert status == 0
    assert "but cycle 20 covers" in warning
    assert "--steady" in errors
    assert lw.optimize(lw.load("purcell-swimmer"), "distance", 1).warnings == ()


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("elastic-swimmer", {"steady": False}, lw.TheoryError, "passive.*steady=True"),
        ("twistcar", {"steady": False, "objective": "cost_of_transport"}, lw.InputError, "add steady=True"),
        ("twistcar", {"steady": False, "direction": 0}, lw.InputError, "add steady=True"),
        ("twistcar", {"objective": "sideways"}, lw.InputError, "give a direction"),
        ("twistcar", {"direction": 90}, lw.InputError, "radians"),
        ("twistcar", {"min_speed": 0}, lw.InputError, "positive speed"),
        ("twistcar", {"starts": 2}, lw.InputError, "one start"),
        ("twistcar", {"free": {"tarl": (0.1, 0.2)}}, lw.InputError, "did you mean 'trail'"),
        ("twistcar", {"free": {"joints.steering.stiffness": (1, 2)}}, lw.InputError, "set that key"),
        ("twistcar", {"free": {"controller.omega": (1, 2)}}, lw.InputError, "free 'omega'"),
        ("twistcar", {"min_speed": 50, "order": 1, "effort": 1}, lw.SimulationError, "within the limits"),
        ("two-link-snake", {}, lw.TheoryError, "has no steady gait"),
        ("sarrus-linkage", {}, lw.TheoryError, "base is fixed"),
        ("inchworm", {}, lw.TheoryError, "theory.inertia"),
        ("balancer", {}, lw.TheoryError, "known in advance"),
    ],
)
def test_what_cannot_be_optimised_is_refused_with_a_remedy(name, arguments, error, message):
    with pytest.raises(error, match=message):
        lw.optimize(lw.load(name), **{"steady": True} | arguments)
