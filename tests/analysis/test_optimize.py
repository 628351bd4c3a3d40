"""Optimal gaits. The Purcell optima are validation rows."""

import json
import re

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.gaits.candidates import _random_gaits
from linkwright.analysis.gaits.objectives import GaitSpecification
from linkwright.analysis.gaits.search import GaitOptimizer, GaitRegion
from linkwright.analysis.gaits.systems import RobotSystem
from linkwright.controllers.gait import fourier_basis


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
    optimizer = GaitOptimizer(RobotSystem(lw.load(name)), spec, coefficients, omega=1.0)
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


def bent_swimmer(offset):
    stroke = {"controller.offset": offset, "controller.cos": [[0.3, 0]], "controller.sin": [[0, 0.3]]}
    return lw.load("purcell-swimmer", {"parameters.limit": 2.5, "engine.time_step": 0.006, **stroke})


def test_a_second_start_escapes_a_poor_local_optimum():
    local, best = (lw.optimize(bent_swimmer([2, 0]), "distance", 1, starts=count) for count in (1, 2))
    assert (local.candidates, list(local.starts)) == (0, [{"objective": local.objective, "outcome": "chosen"}])
    assert best.starts[0] == {"objective": pytest.approx(local.objective), "outcome": "not better"}
    assert (best.candidates, best.starts[1]) == (2000, {"objective": best.objective, "outcome": "chosen"})
    assert best.objective > 1.4 * local.objective
    assert best.objective == pytest.approx(lw.optimize(lw.load("purcell-swimmer"), "distance", 1).objective, rel=1e-6)
    assert np.hypot(*best.run.planar[-1, :2]) == pytest.approx(best.objective, rel=0.02)


def test_a_better_gait_that_the_engine_does_not_confirm_is_passed_over(monkeypatch):
    monkeypatch.setattr(lw.Optimum, "as_dict", lambda _: {"confirmed": False, "reason": "it slipped"})
    best = lw.optimize(bent_swimmer([2, 0]), "distance", 1, starts=2)
    assert [start["outcome"] for start in best.starts] == ["chosen", "not confirmed: it slipped"]
    assert best.objective == best.starts[0]["objective"] < best.starts[1]["objective"]


def test_further_starts_keep_the_effort_that_the_scenarios_gait_sets(command, tmp_path):
    flags = ("--objective", "speed", "--order", 1, "--set", "engine.time_step=0.005", "--out", tmp_path / "g.toml")
    status, out, _ = command("optimize", "two-link-snake", *flags, "--starts", 2)
    own, further = (line.split(maxsplit=2) for line in out.splitlines()[-2:])
    assert (status, own[2].strip(), further[2].strip()) == (0, "chosen", "not better")
    assert float(further[1]) == pytest.approx(float(own[1]), rel=1e-3)
    assert "from 1 of 2000 screened gaits" in out


def test_random_gaits_keep_within_the_limits_and_start_their_wheels_at_rest():
    region = GaitRegion(np.array([-0.2, 1.0]), np.array([0.6, 5.0]), np.array([np.inf, 3.0]), [1], 0.1, None, 1.0)
    gaits = _random_gaits(region, order=3, omega=2.0)
    phases = np.linspace(0, 2 * np.pi, 500)
    positions, speeds = fourier_basis(phases, 3) @ gaits, 2.0 * fourier_basis(phases, 3, 1) @ gaits
    slack = 0.01 * (region.upper - region.lower)  # a peak can lie between the samples from which a gait is placed
    assert np.all((region.lower - slack < positions) & (positions < region.upper + slack))
    assert np.abs(speeds[..., 1]).max() < 3.0
    assert np.abs(speeds[:, 0, 1]).max() < 1e-12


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
        (["purcell-swimmer", "--starts", "0"], 2, "starts: is 0"),
        (["three-link-snake", "--set", "controller.offset=[0,0]", "--starts", "2"], 1, "singular shape"),
        (["purcell-swimmer", "--free", "length"], 2, "has no range"),
        (["purcell-swimmer", "--free", "lenght=1:2"], 2, "did you mean 'length'"),
        (["three-link-snake", "--set", "controller.offset=[0,0]"], 1, "singular shape"),
        (["snakeboard", "--order", "1"], 1, "without turning"),
    ],
)
def test_what_cannot_be_optimised_says_why(command, arguments, status, cause):
    found, _, err = command("optimize", *arguments)
    assert (found, cause in err) == (status, True)


@pytest.mark.slow
def test_another_start_does_not_win_if_inertia_makes_it_worse():
    """Without inertia, a random start ends 0.16 % above the first. With it, that gait is 12 % below."""
    swimmer = lw.load("purcell-swimmer", {"controller.omega": 10})
    one, three = (lw.optimize(swimmer, "efficiency", 2, starts=starts) for starts in (1, 3))
    assert max(start["objective"] or 0 for start in three.starts) > 1.001 * one.objective
    assert three.as_dict()["engine"] >= one.as_dict()["engine"]


@pytest.mark.parametrize("steady", [False, True], ids=["from rest", "steady"])
def test_a_free_parameter_that_changes_the_equations_is_refused(steady, tmp_path):
    """One link has a second drag segment only while `fin` is above its default."""
    urdf = lw.load("purcell-swimmer").robot.urdf
    drag = re.search(r"<drag .*?/>", urdf)[0]
    switch = f'<xacro:if value="${{$(arg fin) > 1.000001}}">{drag}</xacro:if>'
    head = '<robot name="finned" xmlns:xacro="http://www.ros.org/wiki/xacro"><xacro:arg name="fin" default="1"/>'
    urdf = re.sub("<robot [^>]*>", head, urdf.replace(drag, drag + switch))
    (tmp_path / "finned.xacro").write_text(urdf)
    scenario = lw.load("purcell-swimmer", {"robot": str(tmp_path / "finned.xacro"), "parameters": None})
    with pytest.raises(lw.InputError, match="'fin' changes the form of the equations near 1;"):
        lw.optimize(scenario, "distance", 1, free={"fin": (0.5, 2)}, steady=steady)
