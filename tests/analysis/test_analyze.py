"""`analyze`, from the library and the command line."""

import json

import numpy as np
import pytest

import linkwright as lw
from linkwright.analysis.topics.drag import drag


def test_a_falling_ornithopter_is_drawn_and_its_drag_carries_its_weight():
    flat = {"controller": {"kind": "sine", "amplitude": [0] * 4}, "start.velocity": [0, 0, -5.593021], "duration": 0.1}
    analysis = lw.analyze(lw.load("ornithopter-free", flat))
    assert analysis.values["drag"]["mean_lift"] == pytest.approx(5 * 9.81, rel=1e-6)
    assert analysis.values["motion"]["speed"] == pytest.approx(5.593021, rel=1e-6)
    assert analysis.figures.keys() >= {"motion", "drag", "drag_distribution"}
    assert np.allclose(analysis.figures["drag"].axes[0].lines[2].get_ydata(), 5 * 9.81)


def test_a_saved_run_is_analysed_like_its_scenario(command, tmp_path):
    command("run", "pendulum", "--set", "duration=1", "--out", tmp_path / "a.npz")
    sources = [tmp_path / "a.npz"], ["pendulum", "--set", "duration=1"]
    saved, fresh = (json.loads(command("analyze", *s, "--json", "--out", tmp_path / "a.html")[1]) for s in sources)
    assert saved == fresh
    assert "<img" in (tmp_path / "a.html").read_text()


def test_the_rate_of_climb_does_not_depend_on_where_in_a_stroke_the_run_ends():
    period = lw.load("ornithopter-light").drive.gait.period
    runs = [lw.predict(lw.load("ornithopter-light", {"duration": cycles * period})) for cycles in (1, 1.4)]
    rise = runs[0].centre_of_mass[-1, 2] - runs[0].centre_of_mass[0, 2]
    assert [drag(run).values["rate_of_climb"] for run in runs] == pytest.approx([rise / period] * 2, rel=1e-3)
