"""Seeded properties: a reader gives the same result for any ordinary spelling, and a message for any damage."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from input_samples import CART, CART_XACRO, SCENARIO, mechanics, write

import linkwright as lw
from linkwright.core.csv_files import CsvColumns

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
RUN = (Path(__file__).parent / "fixtures/version1/run.npz").read_bytes()
TABLE = "time,hinge\n0,0\n0.5,0.25\n1,0.125\n"
FILES = {"cart.xacro": CART_XACRO, "trip.toml": SCENARIO, "gait.csv": TABLE}
WORDS = ["", "0", "-1", "nan", "inf", "1e999", "1e-320", "1e19", "1,5", "true", '"', "[]", "{}", "é", "\0", "arm", "${"]


def saved(text, mark, ending):
    return (mark + text.replace("\n", ending)).encode()


marks, endings = st.sampled_from(["", "\ufeff"]), st.sampled_from(["\n", "\r\n"])


@seeded
@given(marks, endings, st.text("aé ü中#&%'(", min_size=1, max_size=6).map("x{}y".format))
def test_a_robot_and_scenario_read_the_same_however_they_are_saved(tmp_path, mark, ending, name):
    write(tmp_path / "cart.urdf", CART)
    clean = lw.load(write(tmp_path / "trip.toml", SCENARIO))
    write(tmp_path / name / f"{name}.xacro", saved(CART_XACRO, mark, ending))
    text = SCENARIO.replace("cart.urdf", f"{name}.xacro")
    mine = lw.load(write(tmp_path / name / "trip.toml", saved(text, mark, ending)))
    assert (mechanics(mine), mine.settings.controller) == (mechanics(clean), clean.settings.controller)


@seeded
@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=8), st.sampled_from([",.", ";.", ";,", "\t,"]), endings)
def test_numbers_survive_any_csv_dialect(values, dialect, ending):
    rows = [f"{row}.5|{value!r}" for row, value in enumerate(values)]
    text = ending.join(["time|x (m)", *rows]).translate(str.maketrans("|.", dialect))
    assert CsvColumns("data.csv", text).read(["x"], "length").tolist() == values


@pytest.mark.parametrize("name", FILES)
@settings(seeded, max_examples=150)
@given(data=st.data())
def test_a_damaged_text_file_loads_or_is_refused_by_name(tmp_path, name, data):
    words = re.split(r"([\w.]+)", FILES[name])
    words[data.draw(st.integers(0, len(words) - 1))] = data.draw(st.sampled_from(WORDS))
    write(tmp_path / "cart.urdf", CART)
    path = write(tmp_path / name, "".join(words))
    try:
        spline = {"controller": {"kind": "spline", "file": name}}
        scenario = lw.load(tmp_path / "cart.urdf", spline) if name == "gait.csv" else lw.load(path)
    except lw.InputError as error:
        assert name in str(error) or "cart.urdf" in str(error)
    else:
        assert 0 <= scenario.robot.mass < 1e21 and scenario.duration > 0


@seeded
@given(st.integers(0, len(RUN) - 1), st.integers(1, 255))
def test_a_damaged_run_is_refused_or_unharmed(tmp_path, place, flip):
    with pytest.raises(lw.InputError, match=r"cut\.npz: not a whole"):
        lw.load_run(write(tmp_path / "cut.npz", RUN[:place]))
    whole = lw.load_run(write(tmp_path / "whole.npz", RUN))
    with suppress(lw.InputError):
        run = lw.load_run(write(tmp_path / "a.npz", RUN[:place] + bytes([RUN[place] ^ flip]) + RUN[place + 1 :]))
        assert (run.final, run.channels.keys()) == (whole.final, whole.channels.keys())
