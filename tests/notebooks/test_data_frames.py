"""Runs and sweeps as pandas data frames."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import linkwright as lw

STORED_SWEEP = Path(__file__).parents[1] / "fixtures/version1/sweep"


def test_a_run_has_a_row_for_each_sample_and_the_columns_of_its_csv_file(shop, tmp_path):
    keys = {"duration": 0.2, "world.gravity": [0, 0, -2], "start.joints": {"j": 0.5}}
    run = lw.predict(shop.rotor(keys, '<limit lower="-9" upper="9" effort="1" velocity="9"/>', kind="prismatic"))
    frame = run.to_dataframe()
    assert list(frame) == ["time (s)", "x (m)", "y (m)", "z (m)", "theta (rad)", "j (m)"]
    assert (frame.dtypes == np.float64).all() and len(frame) == len(run.time)
    assert frame["j (m)"].to_numpy() == pytest.approx(0.5 - frame["time (s)"].to_numpy() ** 2, abs=1e-12)  # it falls

    run.save(tmp_path / "run.csv")
    assert_frame_equal(frame, pd.read_csv(tmp_path / "run.csv"), rtol=1e-12, atol=0)
    frame.iloc[:] = 7.0
    assert run.time[0] == 0 and run.positions[0, 0] == 0.5


def test_a_sweep_keeps_its_failed_points_and_has_a_type_for_each_column(tmp_path):
    vary = {"duration": [0.1, -1.0], "engine.record_every": [2], "world.gravity": [[0, 0, -1]], "world.ground": [False]}
    metrics = {"reason": lambda run: run.time[-1]}  # a number, although an audit has a text column of this name
    result = lw.sweep(lw.load("pendulum"), tmp_path, vary=vary, metrics=metrics, workers=1)
    frame, stored = result.to_dataframe(), pd.read_csv(tmp_path / "results.csv")

    assert list(frame) == list(stored)
    assert frame["status"].str.partition(":")[0].tolist() == ["ok", "invalid"]
    assert [frame[key].dtype.kind for key in vary] == ["f", "i", "O", "b"] and frame["world.gravity"][1] == [0, 0, -1]
    numbers = frame.columns.drop([*vary, "status", "verdict", "event", "key"])
    assert (frame[numbers].dtypes == np.float64).all() and frame.loc[1, numbers].isna().all()
    assert_frame_equal(frame[numbers], stored[numbers], rtol=1e-12, atol=0)
    assert frame["reason"][0] == pytest.approx(0.1)
    assert frame["verdict"].isna().all() and len(frame[frame["verdict"] != "agree"]) == 2


def test_a_sweep_of_the_first_format_converts(tmp_path):
    frame = lw.load_sweep(shutil.copytree(STORED_SWEEP, tmp_path / "sweep")).to_dataframe()
    stored = pd.read_csv(STORED_SWEEP / "results.csv")
    assert list(frame) == list(stored)
    assert_frame_equal(frame[["status", "speed"]], stored[["status", "speed"]], rtol=1e-12, atol=0)


def test_without_pandas_the_error_gives_the_install_command(tmp_path, monkeypatch):
    run = lw.simulate(lw.load("pendulum", {"duration": 0.01}))
    result = lw.load_sweep(shutil.copytree(STORED_SWEEP, tmp_path / "sweep"))
    monkeypatch.setitem(sys.modules, "pandas", None)
    for subject in (run, result):
        with pytest.raises(lw.InputError, match=r"needs pandas.*pip install '\.\[pandas\]'"):
            subject.to_dataframe()
