"""Fits to noisy engine runs, whose true parameters are known."""

import json
from dataclasses import replace
from math import pi

import numpy as np
import pytest

import linkwright as lw


def write_measurement(name, keys, path, seed=0):
    """Write a run to a CSV file at about 30 Hz, with 1 mm and 0.3° of noise."""
    run = lw.simulate(lw.load(name, {"engine.record_every": 30} | keys))
    random = np.random.default_rng(seed)
    table = np.column_stack([run.time, run.planar, run.positions])
    table += random.normal(size=table.shape) * [0, 1e-3, 1e-3, *[5e-3] * (1 + len(run.joints))]
    np.savetxt(path, table, delimiter=",", header=",".join(["time", "x", "y", "theta", *run.joints]))
    return path


@pytest.fixture(scope="module")
def swim_csv(tmp_path_factory):
    keys = {"duration": 6 * pi, "parameters.across": 1.7, "start.rpy": [0, 0, 2.5], "start.xyz": [3, -1]}
    return write_measurement("purcell-swimmer", keys, tmp_path_factory.mktemp("fit") / "swim.csv")


@pytest.mark.slow
def test_a_drag_ratio_is_recovered(swim_csv, command, tmp_path):
    status, out, _ = command(
        "fit", "purcell-swimmer", swim_csv, "--parameter", "across", "--json", "--out", tmp_path / "f.html"
    )
    result = json.loads(out)
    assert (status, result["parameters"]["across"]) == (0, pytest.approx(1.7, rel=0.02))
    assert abs(result["parameters"]["across"] - 1.7) < 4 * result["uncertainties"]["across"] < 0.05
    assert result["held_out"]["position_error"] < 0.003
    assert result["doubts"] == []
    assert "Held-out" in (tmp_path / "f.html").read_text()


@pytest.mark.slow
def test_rolling_damping_is_recovered_from_zero(tmp_path):
    data = write_measurement(
        "two-link-snake", {"duration": 8 * pi, "parameters.rolling_damping": 0.02}, tmp_path / "a.csv"
    )
    result = lw.fit(lw.load("two-link-snake"), data, ["rolling_damping"])
    assert result.parameters["rolling_damping"] == pytest.approx(0.02, rel=0.02)
    assert result.held_out["position_error"] < 0.03 * result.held_out["displacement"]


def test_a_passive_joint_is_fitted_as_an_output(tmp_path):
    keys = {
        "duration": 6.0,
        "controller": None,
        "world.base": "fixed",
        "world.ground": False,
        "world.gravity": [9, 0, 0],
        "start.joints.alpha": 1.0,
    }
    data = write_measurement("two-link-snake", keys | {"parameters.joint_damping": 0.01}, tmp_path / "a.csv")
    result = lw.fit(lw.load("two-link-snake", keys), data, ["joint_damping"])
    assert result.parameters["joint_damping"] == pytest.approx(0.01, rel=0.02)


@pytest.mark.slow
def test_a_connection_is_learned_with_no_model():
    random = np.random.default_rng(1)
    times = np.arange(0.0, 61)
    gait = {"kind": "spline", "times": times, "points": random.uniform(-0.8, 0.8, (len(times), 2))}
    run = lw.simulate(
        lw.load(
            "purcell-swimmer", {"duration": 60, "controller": gait, "parameters.mass": 0.01, "engine.record_every": 20}
        )
    )
    result = lw.fit(run.scenario, replace(run, xyz=run.xyz + 1e-4 * random.normal(size=run.xyz.shape)))
    assert result.doubts == ()
    shapes = random.uniform(-0.5, 0.5, (20, 2))
    assert result.connection(shapes) == pytest.approx(lw.reduce(run.scenario).connection(shapes), abs=0.01)


def rewrite_csv(swim_csv, path, header, scales, rows=slice(None), delimiter=","):
    table = (np.loadtxt(swim_csv, delimiter=",") * scales)[rows]
    lines = [delimiter.join(header), *(delimiter.join(map(repr, row)) for row in table.tolist())]
    path.write_text("\r\n".join(lines).replace(".", "," if delimiter == ";" else "."), "utf-8-sig")
    return path


def test_a_spreadsheets_export_gives_the_same_fit(swim_csv, tmp_path):
    header = ["Time (ms)", "X [mm]", "Y [mm]", "Yaw (deg)", "alpha1 (deg)", "alpha2_deg"]
    export = rewrite_csv(swim_csv, tmp_path / "mesure é.csv", header, [1e3] * 3 + [180 / pi] * 3, delimiter=";")
    first, second = (lw.fit(lw.load("purcell-swimmer"), data).held_out for data in (swim_csv, export))
    assert first == pytest.approx(second, rel=1e-6)


@pytest.mark.parametrize(
    ("scales", "rows", "cause"),
    [
        ([1e3, 1, 1, 1, 1, 1], slice(None), "milliseconds or frames"),
        ([1, 1e3, 1e3, 1, 1, 1], slice(None), "metres or millimetres"),
        ([1, 1, 1, 1, 57, 57], slice(None), "degrees or radians"),
        (1, np.r_[:20, 150:170, 300:320], "line 22: follows the first of 2 long gaps"),
        (1, slice(10), "at least 30"),
    ],
)
def test_gaps_and_ambiguous_units_get_a_message(swim_csv, tmp_path, scales, rows, cause):
    data = rewrite_csv(swim_csv, tmp_path / "bad.csv", ["time", "x", "y", "theta", "alpha1", "alpha2"], scales, rows)
    with pytest.raises(lw.InputError, match=f"bad.csv.*{cause}"):
        lw.fit(lw.load("purcell-swimmer"), data, ["across"])


def test_a_parameter_that_the_theory_ignores_is_refused(tmp_path):
    scenario = lw.load("two-link-snake", {"engine.record_every": 50})
    lw.simulate(scenario).save(tmp_path / "run.csv")
    with pytest.raises(lw.InputError, match="does not depend on it"):
        lw.fit(scenario, tmp_path / "run.csv", ["friction"])


@pytest.mark.slow
def test_a_reversed_joint_and_a_single_stroke_raise_doubts(swim_csv, tmp_path):
    header = ["time", "x", "y", "theta", "alpha1", "alpha2"]
    swimmer = lw.load("purcell-swimmer")
    reversed_joint = rewrite_csv(swim_csv, tmp_path / "a.csv", header, [1, 1, 1, 1, -1, 1])
    assert "check the signs" in lw.fit(swimmer, reversed_joint, ["across"]).doubts[0]
    assert "only along them" in lw.fit(swimmer, swim_csv).doubts[0]
