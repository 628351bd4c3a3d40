"""Drawing with no display."""

import sys

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import linkwright as lw
from linkwright.robots.catalogue import builtin_scenarios


@pytest.mark.slow
@pytest.mark.parametrize("name", {lw.load(name).settings.robot: name for name in builtin_scenarios()}.values())
def test_every_robot_is_framed(name, tmp_path):
    lw.render(lw.simulate(lw.load(name, {"duration": 0.02})), tmp_path / "a.png", size=(160, 120))
    still = np.asarray(Image.open(tmp_path / "a.png"), dtype=int)[:120, :160]
    rows, columns = np.nonzero(np.ptp(still, axis=2) > 60)
    assert max(np.ptp(rows) / 120, np.ptp(columns) / 160) > 0.25
    assert min(columns.min(), 159 - columns.max(), 119 - rows.max()) > 0


def test_a_gif_and_a_video_last_as_long_as_the_run(command, tmp_path):
    command("run", "pendulum", "--set", "duration=1", "--out", tmp_path / "a.npz")
    for name in ("a.gif", "a.mp4"):
        assert command("render", tmp_path / "a.npz", "--width", 160, "--fps", 10, "--out", tmp_path / name)[0] == 0
    gif = Image.open(tmp_path / "a.gif")
    assert (gif.n_frames, gif.info["duration"], gif.size) == (11, 100, (160, 120))
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "a.mp4")[0] == 11


def test_a_wrong_format_or_a_missing_extra_is_named(command, monkeypatch):
    assert ".gif, .png or .mp4" in command("render", "pendulum", "--out", "a.avi")[2]
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "[video]" in command("render", "pendulum", "--out", "a.mp4")[2]
