"""Optimal gaits. The Purcell optima are validation rows."""

import json

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.gaits.search import GaitOptimizer, GaitSpecification


@pytest.mark.parametrize(
    ("name", "objective", "argument", "start"),
    [
        ("purcell-swimmer", "efficiency", "middle_length", [[0, 0], [1, 0], [0, 1]]),
        ("two-link-snake", "speed", "length2", [[0], [0], [0.7]]),
    ],
)
def test_gradients_match_finite_differences(name, objective, argument, start):
    coefficients = start + 0.1 * np.random.default_rng(0).normal(size=np.shape(start))
    spec = GaitSpecification(objective, 1, effort=1.0, free={argument: (0.1, 2), "omega": (0.5, 2)}, max_excursion=2.5)
    optimizer = GaitOptimizer(lw.load(name), spec, coefficients, omega=1.0)
    point = optimizer.point

    def functions(point):
        return np.vstack(optimizer._evaluate(point))

    steps = 1e-6 * np.eye(len(point))
    differenced = np.transpose([(functions(point + h) - functions(point - h))[:, 0] / 2e-6 for h in steps])
    assert functions(point)[:, 1:] == pytest.approx(differenced, abs=1e-7)


def test_the_snake_beats_the_papers_gait_at_equal_period_and_effort():
    paper = lw.simulate(lw.load("two-link-snake"))
    best = lw.optimize(paper.scenario, "speed", 3).run
    efforts = [np.trapezoid(run.efforts[:, 0] ** 2, run.time) for run in (paper, best)]
    distances = [np.linalg.norm(run.centre_of_mass[-1] - run.centre_of_mass[0]) for run in (paper, best)]
    assert (best.time[-1], best.events) == (pytest.approx(paper.time[-1]), ())
    assert efforts[1] == pytest.approx(efforts[0], rel=0.005)
    assert distances[1] > 1.1 * distances[0]


def test_joint_speed_and_torque_limits_hold():
    keys = {
        "parameters.limit": 1.2,
        "controller.speed_limit": 1.1,
        "controller.effort_limit": 0.3,
    }
    run = lw.optimize(lw.load("purcell-swimmer", keys), "distance", 3).run
    peaks = np.abs([run.positions, run.speeds, run.efforts]).max(axis=(1, 2)) / [1.2, 1.1, 0.3]
    assert peaks.max() <= 1 and peaks.min() > 0.9
    assert run.events == ()


@pytest.mark.slow
def test_a_wheeled_snake_keeps_clear_of_singular_shapes_and_within_its_grip():
    best = lw.optimize(lw.load("three-link-snake"), "efficiency", 2)
    a, b = best.run.positions.T
    assert (np.sin(a) - np.sin(b) + np.sin(a - b)).min() > 0.5
    assert best.as_dict()["confirmed"]


def test_rotation_beats_the_reference_circle():
    best = lw.optimize(lw.load("floating-snake"), "rotation", 2, max_excursion=1.0)
    assert abs(best.run.planar[-1, 2]) == pytest.approx(best.objective, rel=0.01)
    assert best.objective > 1.1 * 0.2573921301


def test_the_command_writes_a_scenario_that_runs(command, tmp_path):
    status, out, _ = command(
        "optimize", "purcell-swimmer", "--free", "across=1.5:3", "--json", "--out", tmp_path / "g.toml"
    )
    result, saved = json.loads(out), lw.load(tmp_path / "g.toml", {"theory.inertia": False})
    assert (status, result["free"]) == (0, {"across": pytest.approx(3)})
    assert np.hypot(*lw.predict(saved).planar[-1, :2]) == pytest.approx(result["objective"], rel=1e-6)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["purcell-swimmer", "--objective", "distanse"], 2, "did you mean 'distance'"),
        (["purcell-swimmer", "--order", "0"], 2, "whole number"),
        (["purcell-swimmer", "--free", "length"], 2, "has no range"),
        (["purcell-swimmer", "--free", "lenght=1:2"], 2, "did you mean 'length'"),
        (["three-link-snake", "--set", "controller.offset=[0,0]"], 1, "singular shape"),
        (["snakeboard", "--order", "1"], 1, "without turning"),
    ],
)
def test_what_cannot_be_optimised_says_why(command, arguments, status, cause):
    found, _, err = command("optimize", *arguments)
    assert (found, cause in err) == (status, True)
