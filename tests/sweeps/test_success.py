"""The user's metrics, the test of success, and the success rate."""

import csv
import importlib
import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import expm
from scipy.stats import binom

import linkwright as lw
from linkwright.sweeps.caveats import any_can_fall, ignored_key_notes
from linkwright.sweeps.failure_map import plot_failure_map
from linkwright.sweeps.jobs import JobBuilder
from linkwright.sweeps.key_axis import KeyAxis
from linkwright.sweeps.plan import Plan
from linkwright.sweeps.success import SuccessTally, clopper_pearson, success_text
from linkwright.sweeps.user_functions import pack_functions

ROOT = Path(__file__).parents[2]
MASS, DELAY = "engine.parameters.mass", "controller.delay"


@pytest.fixture(scope="module")
def swing():
    return lw.simulate(lw.load("pendulum", {"duration": 0.01}))


def test_a_fallen_robot_is_no_success_and_is_not_ranked(tmp_path):
    """Without a controller the balancer stays up only if it starts exactly upright."""
    keys = {"controller": None, "duration": 0.8, "engine.time_step": 0.005}
    scenario = lw.load("balancer", keys | {"start.velocity": [0, 0, 0], "start.rpy": [0, 0, 0]})
    plan = {"vary": {"start.rpy.1": [0, 0.3125]}, "metrics": {"<b>$": lambda run: run.time[-1]}, "trajectories": True}
    result = lw.sweep(scenario, tmp_path, workers=1, **plan)
    upright, fallen = result.rows
    assert result.counts == {"ok": 1, "unsuccessful": 1} and "fell" in fallen["status"]
    assert (result.success["rate"], upright["fall"], fallen["<b>$"]) == (0.5, None, approx(0.8))
    run = result.trajectory(fallen)
    assert np.interp(fallen["fall"], run.time, np.unwrap(run.rpy[:, 1])) == approx(0.3125 + np.pi / 3, abs=0.06)

    page = (tmp_path / "report.html").read_text()
    ranked, listed = page.split('<h2 id="Fastest')[1].split("were no success</h2>")
    assert fallen["speed"] > upright["speed"] and "0.3125" not in ranked and "0.3125" in listed
    assert "1 of 2 succeeded" in page and "<b>" not in page
    assert lw.sweep(scenario, tmp_path, retry=True, **plan).computed == 0


def test_a_sweep_says_what_it_cannot_show(command, tmp_path):
    line = ["sweep", "pendulum", "--set", "duration=0.01", "--set", "engine.record_every=5", "--solver", "theory"]
    with pytest.warns(UserWarning, match='engine.iterations has no effect on the motion with the solver "theory"'):
        status, out, _ = command(*line, "--vary", "engine.iterations=9", "--workers", 1, "--out", tmp_path)
    result = lw.load_sweep(tmp_path)
    assert (status, result.counts, result.success) == (0, {"ok": 1}, None)
    for text in (out, (tmp_path / "report.html").read_text(), " ".join(result.notes)):
        assert "engine.iterations has no effect" in text and "electrical_energy miss what changes" in text
        assert "this robot cannot fall" in text and "succeeded" not in text


def test_only_what_a_sweep_cannot_show_is_noted():
    for solver, count in (("engine", 1), ("theory", 2), ("check", 0)):
        assert (
            len(ignored_key_notes(Plan(vary={MASS: [1], "check.tolerance": [1], DELAY: [0]}, solver=solver))) == count
        )
    points = [lw.load("balancer", {"controller": None, "world.ground": ground}) for ground in (False, True)]
    plan = Plan(vary={"world.ground": [False, True]})
    assert any_can_fall(iter(points), plan) and not any_can_fall(iter(points[:1]), plan)


def test_the_failure_map_says_how_many_runs_are_behind_each_rate():
    axes = [KeyAxis("a", np.array([1.0, 1, 1, 2]), {}), KeyAxis("b", np.array([1.0, 2, 1, 2]), {})]
    titles = [panel.get_title("left") for panel in plot_failure_map(axes, np.array([1.0, 0, 1, 0])).axes[1:3]]
    assert titles == ["Success rate, 1 to 3 runs per dot", "Success rate, 2 runs per dot"]


@pytest.mark.slow
def test_the_command_says_what_a_success_is_even_if_all_succeed(command, tmp_path):
    out = command("sweep", "balancer", "--vary", "duration=0.01", "--workers", 1, "--out", tmp_path)[1]
    assert "1 of 1 succeeded" in out and "A success is a run without a fall." in out


@pytest.mark.slow
def test_changed_code_is_run_again_and_the_users_test_decides_alone(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("measures.py").write_text(
        "from limits import LONGEST\n"
        "def length(run): return 1 / (0.03 - float(run.scenario.duration))\n"
        "def short(run): return run.time[-1] < LONGEST\n"
    )
    line = ["sweep", "pendulum", "--vary", "duration=0.01,0.02,0.03,-1", "--out", "out", "--workers", 1, "--json"]
    line += ["--metric", "measures.py:length", "--success", "measures.py:short"]

    def swept(longest):
        Path("limits.py").write_text(f"LONGEST = {longest}")
        facts = json.loads(command(*line)[1])
        return facts["computed"], facts["success"]["successes"], facts["success"]["trials"]

    assert [swept(0.015), swept(0.015), swept(0.025)] == [(3, 1, 3), (0, 1, 3), (3, 2, 3)]
    result = lw.load_sweep("out")
    assert [row["length"] for row in result.rows] == [approx(50), approx(100), None, None]
    assert re.match(r"failed: metrics.length: raised ZeroDivisionError.*measures.py, line 2", result.rows[2]["status"])
    assert result.success["notes"][-2:] == ["Counted as no success: 1 failed.", "Left out of the rate: 1 invalid."]


def test_the_key_follows_all_the_code_and_data_of_a_function(tmp_path, monkeypatch):
    scenario = lw.load("pendulum")

    def key(function):
        return JobBuilder(scenario, "engine", pack_functions({"a": function}, None))({}).key

    def imported(gain):
        (tmp_path / "own_gain.py").write_text(f"def gain(): return {gain}")
        (tmp_path / "own_metric.py").write_text("import own_gain\ndef metric(run): return own_gain.gain()")
        importlib.invalidate_caches()
        try:
            return key(importlib.import_module("own_metric").metric)
        finally:
            del sys.modules["own_gain"], sys.modules["own_metric"]

    def scaled(gain):
        return lambda run: gain * np.ptp(run.time)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert imported(1) == imported(1) != imported(2)
    assert key(scaled(1)) == key(scaled(1)) != key(scaled(2))


@cache
def cached(run):
    return 1


def imports_late(run):
    import wheeled_robots

    return wheeled_robots


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"success": lambda run: cached(run)}, "success: uses .*cached.*unnoticed"),
        ({"success": imports_late}, "imports 'wheeled_robots'.*name it like"),
        ({"success": lambda: True}, "success: cannot be called with a run"),
        ({"success": "upright"}, "success: got 'upright'; give a function"),
        ({"success": lambda run, table=bytes(10**7): True}, "limit of 10 MB"),
        ({"metrics": {"a": "absent.py:f"}}, "metrics.a: absent.py: cannot read it"),
        ({"metrics": {"a": f"{ROOT}/examples/balancer_robustness/measures.py:peak_len"}}, "did you mean 'peak_lean'"),
        ({"metrics": {"speed": len}}, "metrics.speed: .* column of that name"),
        ({"metrics": {"duration": len}}, "metrics.duration: .* column of that name"),
        ({"solver": "theory", "points": [{"engine.links.bob.mass": 2}]}, r"no effect .* or vary links\.bob\.mass"),
        ({"solver": "theory", "sample": {"engine.joints.swing.damping": (0, 1)}}, "swing.damping: has no effect"),
        ({"metrics": [len]}, "metrics: should be a table"),
        ({"metrics": {str(number): len for number in range(31)}}, "limit of 30"),
        ({"sample": {DELAY: (0, 0.1, 0.01)}}, "how many evenly spaced values"),
    ],
)
def test_a_wrong_study_is_refused_before_anything_is_written(tmp_path, plan, words):
    with pytest.raises(lw.InputError, match=words):
        lw.sweep(lw.load("pendulum"), tmp_path / "out", vary={"duration": [0.1]}, **plan)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("value", [None, 0.3, 1, "yes", np.array([True, False])], ids=repr)
def test_a_test_of_success_must_say_true_or_false(swing, value):
    with pytest.raises(lw.SimulationError, match=r"success: .* return True or False"):
        pack_functions({}, lambda run: value).why_unsuccessful(swing)


def test_a_metric_is_one_number_and_keeps_nothing_between_points(swing):
    calls = []
    metrics = {
        "nan": lambda run: np.nan,
        "one": lambda run: np.ones(1),
        "calls": lambda run: calls.append(0) or len(calls),
    }
    functions = pack_functions(metrics, None)
    assert functions.measure(swing) == functions.measure(swing) == {"nan": None, "one": 1, "calls": 1}
    with pytest.raises(lw.SimulationError, match=r"metrics.a: .* shape \(11, 3\); return one number"):
        pack_functions({"a": lambda run: run.xyz}, None).measure(swing)


def test_the_interval_leaves_two_and_a_half_percent_in_each_tail():
    low, high = clopper_pearson(10 / 24, 24)
    assert (binom.sf(9, 24, low), binom.cdf(10, 24, high)) == approx((0.025, 0.025))
    assert clopper_pearson(1, 32) == approx((0.025 ** (1 / 32), 1))
    assert clopper_pearson(0, 32) == approx((0, 1 - 0.025 ** (1 / 32)))
    assert "99.999 %" in success_text({"successes": 99_999, "trials": 100_000, "rate": 0.99999, "interval": (0, 1)})


def test_a_sample_that_is_repeated_over_a_grid_is_no_more_evidence():
    tally = SuccessTally({"success": "mine", "samples": 8})
    for number in range(5 * 8):
        tally.add({"status": "ok", "fall": None if number else 0.5})
    assert tally.summary()["interval"] == approx([0.025 ** (1 / 8), 1])
    assert "fell in 1 of the successes" in tally.summary()["notes"][-1]


def test_a_sample_of_few_values_draws_each_equally_often():
    points = list(Plan(sample={"delay": (0, 0.03, 4), "seed": (1, 8, 8)}, samples=16).all_points())
    assert sorted(point["delay"] for point in points) == sorted([0, 0.01, 0.02, 0.03] * 4)
    assert sorted(point["seed"] for point in points) == sorted([*range(1, 9)] * 2)
    assert {type(point["seed"]) for point in points} == {int}


def test_a_study_in_format_2_opens_whole(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/version2/robustness", tmp_path / "copy")
    result = lw.load_sweep(folder / "sweep")
    table = list(csv.DictReader((folder / "sweep/results.csv").read_text().splitlines()))
    assert [{key: "" if value is None else str(value) for key, value in row.items()} for row in result.rows] == table
    assert result.counts == {"ok": 1, "unsuccessful": 1, "invalid": 1}
    assert result.success["interval"] == approx([1 - 0.975**0.5, 0.975**0.5])
    assert result.rows[1]["peak_lean"] > 1 and result.rows[1]["fall"] > 0


@pytest.mark.slow
def test_a_folder_in_format_1_claims_no_success_rate_until_it_is_swept_again(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/version1/sweep", tmp_path / "copy")
    assert lw.load_sweep(folder).success is None
    assert lw.sweep(lw.load("balancer"), folder, vary={"duration": [0.01]}).success["rate"] == 1
    with closing(sqlite3.connect(folder / "sweep.sqlite")) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (2,)


def growth_rate(gain, mass, delay):
    """Of the slowest mode of the balancer's sampled loop, in 1/s, from the textbook equations of a wheeled pendulum."""
    radius, height, wheel_mass, period = 0.08, 0.25, 0.4, 0.01
    pitch_inertia = mass * (height**2 + (radius**2 + 4 * height**2) / 12)
    inertia = [[mass + 3 * wheel_mass, mass * height], [mass * height, pitch_inertia]]
    flow = np.zeros((5, 5))  # of x, pitch, their rates, and the torque at each wheel
    flow[[0, 1], [2, 3]] = 1
    flow[2:4, [1, 4]] = np.linalg.solve(inertia, [[0, 2 / radius], [mass * 9.81 * height, -2]])
    step = expm(flow * period)
    loop = np.eye(4 * (round(delay / period) + 1), k=-4)
    loop[:4, :4] = step[:4, :4]
    loop[:4, -4:] += np.outer(step[:4, 4], gain)
    return np.log(np.abs(np.linalg.eigvals(loop)).max()) / period


@pytest.mark.slow
def test_the_balancer_example_falls_where_its_linear_loop_is_unstable(command, tmp_path):
    status, out, _ = command("sweep", ROOT / "examples/balancer_robustness/study.toml", "--out", tmp_path)
    result = lw.load_sweep(tmp_path)
    assert status == 0 and f"{result.counts['ok']} of 32 succeeded" in out

    nominal = lw.simulate(
        lw.load("balancer", {"duration": 1, "start.velocity": [0.01, 0, 0], "engine.record_every": 10})
    )
    states = np.column_stack(
        [nominal.xyz[:, 0], nominal.rpy[:, 1], nominal.velocity[:, 0], nominal.angular_velocity[:, 1]]
    )
    gain = np.linalg.lstsq(states[1:-1], nominal.efforts[1:-1, 0])[0]
    growth = np.array([growth_rate(gain, row[MASS], row[DELAY]) for row in result.rows])
    assert [row["fall"] is not None for row in result.rows] == (growth > 0).tolist()
    success = np.array([row["status"] == "ok" for row in result.rows])
    assert 10 < success.sum() < (growth < 0).sum()  # near the boundary it stays up, but still sways at the end
    assert growth[success].max() < 0
