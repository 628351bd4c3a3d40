"""What a release stored opens whole, and means the same."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import linkwright as lw
from linkwright.sweeps.study import read_study


@pytest.fixture(params=sorted((Path(__file__).parent / "fixtures").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy")


def test_a_run_and_its_scenario(stored):
    run = lw.load_run(stored / "run.npz")
    with np.load(stored / "run.npz") as arrays:
        for name in set(arrays) - {"meta"}:
            assert np.array_equal(run.channels[name] if name in run.channels else getattr(run, name), arrays[name])
    for scenario in (run.scenario, lw.load(stored / "scenario.toml")):
        assert dict(scenario.robot.arguments) == {"mass": "1.2"}
        np.testing.assert_allclose(lw.simulate(scenario).planar, run.planar, atol=1e-7)


def test_a_sweep_and_its_study(stored):
    sweep = lw.load_sweep(stored / "sweep")
    with (stored / "sweep/results.csv").open() as stream:
        table = list(csv.DictReader(stream))
    assert [{key: "" if value is None else str(value) for key, value in row.items()} for row in sweep.rows] == table
    assert sweep.counts == {"ok": 1, "invalid": 1}
    assert sweep.trajectory(sweep.rows[0]).final == lw.load_run(stored / "run.npz").final
    assert read_study(str(stored / "study.toml"), {}, {})[1]["vary"] == {"parameters.mass": (1.2, -1.0)}


def test_a_run_with_terrain_an_object_and_a_sensor():
    folder = Path(__file__).parent / "fixtures/version2/world"
    run = lw.load_run(folder / "run.npz")
    with np.load(folder / "run.npz") as arrays:
        for name in ("time", "point", "normal", "force"):
            assert np.array_equal(getattr(run.contacts, name), arrays[f"contacts.{name}"])
        assert np.array_equal(run.objects["crate"].xyz, arrays["objects.xyz"][:, 0])
        assert np.array_equal(run.channels["sensors.imu"], arrays["sensors.imu"])
    pairs = {tuple(pair) for pair in run.contacts.links.tolist()}
    assert pairs == {("body", "crate"), ("body", "ground"), ("crate", "ground")}
    for scenario in (run.scenario, lw.load(folder / "scenario.toml")):
        np.testing.assert_allclose(lw.simulate(scenario).objects["crate"].xyz, run.objects["crate"].xyz, atol=1e-3)
