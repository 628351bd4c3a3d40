"""`analyze`, from the library and the command line."""

import json

import numpy as np
import pytest

import linkwright as lw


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
