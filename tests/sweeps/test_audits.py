"""A sweep whose solver is the audit, and the engine in a point's key."""

import json

import numpy as np
import pytest

import linkwright as lw
from linkwright.sweeps import jobs
from linkwright.sweeps.jobs import JobBuilder

SWING = {"duration": 0.1}


@pytest.mark.slow
def test_rows_are_audits_and_the_sweep_resumes(tmp_path):
    scenario = lw.load("pendulum", {"duration": 1})
    plan = {"vary": {"engine.time_step": [0.001, 0.1]}, "solver": "audit", "workers": 1}
    fine, coarse = lw.sweep(scenario, tmp_path, **plan).rows
    alone = lw.audit(scenario)
    assert (fine["speed"], fine["speed_error"]) == (alone.metrics["speed"].value, alone.metrics["speed"].error)
    assert (fine["status"], fine["verdict"], fine["horizon"], fine["reason"]) == ("ok", "pass", 1, alone.reason)
    assert coarse["verdict"] != "pass" and coarse["horizon"] < 1 and coarse["speed_error"] > 10 * fine["speed_error"]
    again = lw.sweep(scenario, tmp_path, **plan)
    assert again.computed == 0 and "see the columns verdict and reason" in again.notes[-1]
    page = (tmp_path / "report.html").read_text()
    assert alone.metrics["speed"].quantity.removesuffix(" m/s") in page and "mujoco" in page
    assert (tmp_path / "results.csv").read_text().splitlines()[0].endswith("fall_error,horizon,reason,key")


def test_only_an_audit_takes_the_names_of_its_columns(tmp_path):
    with pytest.raises(lw.InputError, match="a column of that name"):
        lw.sweep(lw.load("pendulum"), tmp_path, vary={"duration": [1]}, solver="audit", metrics={"horizon": len})


def test_the_version_of_mujoco_is_in_the_keys_of_just_the_points_that_use_it(monkeypatch):
    scenario = lw.load("pendulum", SWING)
    cases = [(solver, name) for solver in ("engine", "theory", "audit") for name in ("pybullet", "mujoco")]

    def keys():
        return [JobBuilder(scenario, solver)({"engine.backend": name}).key for solver, name in cases]

    before, versions = keys(), jobs.software_versions
    assert len(set(before)) == len(cases) and before[0] == JobBuilder(scenario, "engine")({}).key
    monkeypatch.setattr(jobs, "software_versions", lambda used: versions(used) | ({"mujoco": "99"} if used else {}))
    assert [old != new for old, new in zip(before, keys(), strict=True)] == [False, True, False, False, True, True]


@pytest.mark.parametrize("backend", ["pybullet", "mujoco"])
def test_a_run_file_has_the_version_of_mujoco_if_that_ran_it(tmp_path, backend):
    lw.simulate(lw.load("pendulum", SWING | {"engine.backend": backend})).save(tmp_path / "run.npz")
    with np.load(tmp_path / "run.npz") as arrays:
        assert ("mujoco" in json.loads(str(arrays["meta"]))["versions"]) == (backend == "mujoco")
