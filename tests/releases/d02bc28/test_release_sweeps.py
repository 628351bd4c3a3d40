"""A program written against release d02bc28: sweeps, study files and the command that runs them."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

import linkwright as lw

STUDY = """
scenario = "two-link-snake"
set.duration = 0.1
points = [{ controller.omega = 2 }]
vary.controller.amplitude = [0.3]
sample.parameters.mass2 = [0.05, 0.2]
samples = 2
seed = 3
solver = "engine"
time_limit = 100
trajectories = true
"""
PLAN = {
    "points": [{"controller.omega": 2}],
    "vary": {"controller.amplitude": [0.3]},
    "sample": {"parameters.mass2": [0.05, 0.2]},
    "samples": 2,
    "seed": 3,
    "solver": "engine",
    "time_limit": 100,
    "trajectories": True,
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_sweep_in_python_and_the_same_as_a_study(command):
    snake, told = lw.load("two-link-snake", {"duration": 0.1}), []
    result = lw.sweep(
        scenario=snake,
        out="swept",
        workers=1,
        scheduler=None,
        retry=False,
        progress=lambda done, total: told.append((done, total)),
        **PLAN,
    )
    assert isinstance(result, lw.Sweep)
    assert (result.computed, result.counts, told[-1]) == (2, {"ok": 2}, (2, 2))
    assert Path(result.folder).samefile("swept")
    for row in result.rows:
        assert (row["status"], row["controller.omega"], row["controller.amplitude"]) == ("ok", 2, 0.3)
        assert 0.05 <= row["parameters.mass2"] <= 0.2
        assert row["speed"] == approx(row["displacement"] / 0.1) and abs(row["forward"]) <= row["displacement"]
        assert row["energy"] > 0 and row["cost_of_transport"] > 0 and row["slip"] < 1e-4 and not row["event"]
        assert result.trajectory(row).planar[-1, 2] == approx(row["rotation"])
        assert result.trajectory(row=row).xyz == approx(lw.load_run(f"swept/runs/{row['key']}.npz").xyz)

    assert lw.load_sweep("swept").rows == lw.load_sweep(folder="swept").rows == result.rows
    table = list(csv.DictReader(Path("swept/results.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["key"] for row in table] == [row["key"] for row in result.rows]
    with closing(sqlite3.connect("swept/sweep.sqlite")) as store:
        assert store.execute("pragma user_version").fetchone()[0] >= 1

    Path("study.toml").write_text(STUDY)
    status, out, _ = command("sweep", "study.toml", "--out", "swept", "--json")
    facts = json.loads(out)
    assert (status, facts["points"], facts["computed"], facts["counts"]) == (0, 2, 0, {"ok": 2})
    assert Path(facts["results"]).samefile("swept/results.csv") and Path(facts["report"]).samefile("swept/report.html")


@pytest.mark.slow
def test_every_flag(command):
    line = ["sweep", "pendulum", "--out", "swept", "--set", "duration=0.2", "--solver", "check", "--workers", 1]
    line += ["--vary", "parameters.mass=1,-1", "--vary", "parameters.length=1:2:2"]
    line += ["--sample", "start.joints.swing=0.1:0.5", "--samples", 1, "--seed", 5]
    line += ["--time-limit", 100, "--trajectories", "--json"]
    status, out, _ = command(*line)
    assert (status, json.loads(out)["counts"]) == (1, {"ok": 2, "invalid": 2})
    result = lw.load_sweep("swept")
    assert [row["parameters.length"] for row in result.rows] == [1, 2, 1, 2]
    first = result.rows[0]
    assert first["verdict"] == "agree" and first["difference"] < 1e-6
    assert result.trajectory(first).positions[0] == approx([first["start.joints.swing"]])
    assert json.loads(command(*line, "--retry")[1])["computed"] == 2


@pytest.mark.slow
def test_a_running_cluster(command):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", **loopback) as cluster:
        address = cluster.scheduler_address
        pendulum = lw.load("pendulum", {"duration": 0.1})
        result = lw.sweep(pendulum, "swept", vary={"parameters.mass": [1]}, solver="theory", scheduler=address)
        assert result.counts == {"ok": 1}
        line = ["pendulum", "--set", "duration=0.1", "--vary", "parameters.mass=1,2", "--solver", "theory"]
        status, out, _ = command("sweep", *line, "--out", "swept", "--scheduler", address, "--json")
        assert (status, json.loads(out)["computed"]) == (0, 1)


@pytest.mark.slow
def test_points_that_go_wrong():
    Path("wayward.py").write_text(
        "import os, time\n\n"
        "def control(state, how):\n"
        "    if how == 'crashed':\n"
        "        os._exit(1)\n"
        "    if how == 'timeout':\n"
        "        time.sleep(60)\n"
        "    raise ValueError(how)\n"
    )
    controller = {"kind": "python", "function": "wayward.py:control", "parameters": {"how": "failed"}}
    vary = {"controller.parameters.how": ["failed", "crashed", "timeout"]}
    result = lw.sweep(lw.load("pendulum", {"controller": controller}), "swept", vary=vary, workers=1, time_limit=15)
    assert result.counts == {"failed": 1, "crashed": 1, "timeout": 1}
