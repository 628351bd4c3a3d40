"""What a sweep computes, and what it leaves alone."""

import csv
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import linkwright as lw
from linkwright.sweeps.jobs import JobBuilder
from linkwright.sweeps.plan import Plan
from linkwright.sweeps.point import PointResult
from linkwright.sweeps.store import lock_store
from linkwright.sweeps.study import read_study

EXAMPLES = Path(__file__).parents[2] / "examples"
SNAKE = {"duration": 0.2}


@pytest.mark.slow
def test_rows_are_single_runs_whatever_the_workers_and_widening_adds_only_new_ones(tmp_path):
    scenario = lw.load("two-link-snake", SNAKE)
    vary = {"parameters.length2": [0.3, 0.4], "controller.amplitude": [0.2, 0.5, 0.7]}
    narrow = lw.sweep(scenario, tmp_path / "a", vary=vary | {"controller.amplitude": [0.5]}, workers=1)
    wide = lw.sweep(scenario, tmp_path / "a", vary=vary, workers=1)
    fresh = lw.sweep(scenario, tmp_path / "b", vary=vary, workers=2, trajectories=True)
    assert (narrow.computed, wide.computed, fresh.computed) == (2, 4, 6)
    assert (tmp_path / "a/results.csv").read_bytes() == (tmp_path / "b/results.csv").read_bytes()
    assert lw.sweep(scenario, tmp_path / "a", vary=vary).computed == 0

    row = lw.load_sweep(tmp_path / "b").rows[4]
    alone = lw.simulate(lw.load(scenario, {"parameters.length2": 0.4, "controller.amplitude": [0.5]}))
    assert np.array_equal(fresh.trajectory(row).xyz, alone.xyz)
    assert row["displacement"] == pytest.approx(np.linalg.norm(alone.centre_of_mass[-1] - alone.centre_of_mass[0]))
    with pytest.raises(lw.InputError, match="with trajectories"):
        wide.trajectory(row)

    with pytest.raises(lw.InputError, match="cannot reach"):
        lw.sweep(scenario, tmp_path / "a", vary=vary | {"parameters.length2": [0.2, 0.3, 0.4]}, scheduler="nonsense://")
    assert lw.load_sweep(tmp_path / "a").counts == {"pending": 3, "ok": 6}


def test_values_may_be_arrays_tuples_or_ranges_and_keywords_are_checked(tmp_path):
    scenario = lw.load("pendulum", {"duration": 0.01})
    result = lw.sweep(
        scenario,
        tmp_path,
        vary={"duration": np.array([0.01]), "engine.record_every": range(1, 2)},
        points=({"description": "a"},),
        sample={"engine.time_step": np.array([0.001, 0.002])},
        samples=np.int64(2),
        workers=1,
    )
    assert result.counts == {"ok": 2}
    with pytest.raises(TypeError, match="time_limt"):
        lw.sweep(scenario, tmp_path, vary={"duration": [0.01]}, time_limt=1)


def test_a_failure_never_replaces_a_result(tmp_path):
    with lock_store(tmp_path) as store:
        store.save_results(
            [("a", PointResult("ok", {})), ("a", PointResult("timeout", {})), ("b", PointResult("timeout", {}))]
        )
        assert (store.status("a"), store.status("b")) == ("ok", "timeout")


def test_flags_win_over_a_study_file():
    scenario, plan = read_study(
        str(EXAMPLES / "grip.toml"), {"controller.omega": 7}, {"sample": {"parameters.friction": (0, 1)}}
    )
    assert (scenario.settings.controller["omega"], plan["vary"], list(plan["sample"])) == (
        7,
        {},
        ["parameters.friction"],
    )


def test_the_key_follows_all_that_decides_a_result(shop):
    law, mesh, gait = (shop.folder / name for name in ("law.py", "part.obj", "gait.csv"))
    law.write_text("def law(state): return 0.0")
    mesh.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\nf 1 2 4")
    gait.write_text("time,j\n0,0\n0.5,0.1\n1,0")
    tip = [shop.link("tip", shape='<mesh filename="part.obj"/>'), shop.joint("weld", "rotor", "tip", "fixed")]

    def key(controller, solver="engine", **point):
        return JobBuilder(shop.rotor({"controller": controller}, more=tip), solver)(point).key

    own, table = {"kind": "python", "function": "law.py:law"}, {"kind": "spline", "file": "gait.csv"}
    keys = [key(own), key(table), key(own, "theory"), key(own, duration=2)]
    assert key(own) == key(own, description="other words", duration=1) == keys[0]
    for path, controller, more in ((law, own, "\n# new"), (mesh, own, "\nf 1 3 4"), (gait, table, "\n2,0")):
        path.write_text(path.read_text() + more)
        keys.append(key(controller))
    assert len(set(keys)) == len(keys)


def test_a_sample_is_seeded_balanced_and_can_be_extended():
    def drawn(samples, seed=0):
        return [
            point["a"] for point in Plan(sample={"a": (2, 4), "b": (0, 1)}, samples=samples, seed=seed).all_points()
        ]

    assert drawn(16)[:5] == drawn(5) != drawn(5, seed=1)
    assert np.histogram(drawn(16), 8, (2, 4))[0].tolist() == [2] * 8


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--vary controller.omeg=1,2", "did you mean 'omega'"),
        ("--vary parameters.lenght2=1,2", "did you mean 'length2'"),
        ("--vary controller.omega=1:2", "has no values"),
        ("--vary duration=1 --vary duration=2", "given twice"),
        ("--vary duration=1 --sample duration=1:2", "in two ways"),
        ("--vary duration=1 --workers 0", "workers"),
        ("--vary duration=1:2:9999 --vary controller.omega=1:2:9999", "past the limit"),
        ("", "nothing is varied"),
    ],
)
def test_a_wrong_plan_is_refused_before_anything_is_written(command, tmp_path, flags, words):
    status, _, errors = command("sweep", "two-link-snake", "--out", tmp_path / "out", *flags.split())
    assert (status, words in errors, (tmp_path / "out").exists()) == (2, True, False), errors


def test_a_folder_takes_one_sweep_at_a_time_and_no_foreign_files(tmp_path):
    scenario, vary = lw.load("two-link-snake", SNAKE), {"duration": [0.1]}
    with lock_store(tmp_path / "busy"), pytest.raises(lw.InputError, match="another sweep is running"):
        lw.sweep(scenario, tmp_path / "busy", vary=vary)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(lw.InputError, match="not a sweep's"):
        lw.sweep(scenario, tmp_path, vary=vary)
    sqlite3.connect(tmp_path / "busy/sweep.sqlite").executescript("PRAGMA user_version = 99").connection.close()
    with pytest.raises(lw.InputError, match="upgrade Linkwright"):
        lw.load_sweep(tmp_path / "busy")


@pytest.mark.slow
def test_the_snake_reverses_at_the_ratio_of_its_inertias(command, tmp_path):
    assert command("sweep", EXAMPLES / "reversal.toml", "--out", tmp_path, "--vary", "controller.amplitude=0.2")[0] == 0
    with (tmp_path / "results.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    ratios, forward = np.array([(float(row["parameters.length2"]) / 0.162, float(row["forward"])) for row in rows]).T
    assert np.array_equal(forward > 0, ratios < 0.0199 / 0.01022)


@pytest.mark.slow
def test_twice_the_frequency_needs_more_grip_and_text_stays_text(tmp_path):
    scenario, plan = read_study(str(EXAMPLES / "grip.toml"), {}, {})
    vary = {"controller.omega": [1.0, 2.0], "parameters.friction": [0.064], "description": ["=<b>$^$"]}
    rows = lw.sweep(scenario, tmp_path, **plan | {"vary": vary}).rows
    assert [(row["verdict"], row["slip"] > 1e-4) for row in rows] == [("agree", False), ("inconclusive", True)]
    assert ",'=<b>" in (tmp_path / "results.csv").read_text()
    assert "=&lt;b&gt;" in (tmp_path / "report.html").read_text()
