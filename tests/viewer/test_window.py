"""The real window, on a display of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import ImageGrab

import linkwright as lw

pytestmark = pytest.mark.slow
needs_display = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool, which are not installed"
)


class Desk:
    def __init__(self, display, folder):
        self.display, self.folder, self.process = display, folder, None
        self.environment = os.environ | {"DISPLAY": display}

    def open(self, *arguments):
        line = [sys.executable, "-m", "linkwright", "gui", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(line, env=self.environment, cwd=self.folder, **pipes)

    def do(self, *words):
        subprocess.run(["xdotool", *map(str, words)], env=self.environment, check=True, timeout=30)

    def press(self, *keys):
        self.do("mousemove", 500, 560)
        for key in keys:
            self.do("key", key)
            time.sleep(0.4)

    def count(self, colour):
        """The pixels of the scene that are clearly of that hue."""
        scene = ImageGrab.grab(xdisplay=self.display).convert("RGB").crop((255, 130, 945, 630))
        r, g, b = np.moveaxis(np.asarray(scene, dtype=int), -1, 0)
        hues = {
            "blue": (b > r + 60) & (b > g + 30),
            "red": (r > 180) & (g < 50) & (b < 50),
            "green": (g > r + 30) & (g > b + 15),
        }
        return int(hues[colour].sum())

    def wait(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None
            time.sleep(0.2)

    def saved(self):
        """Press the key that saves, and read the recording and the scenario."""
        stem = self.folder / f"n-link-snake-{1 + len(list(self.folder.glob('*.toml')))}"
        self.press("s")
        self.wait(stem.with_suffix(".toml").exists)
        return lw.load_run(stem.with_suffix(".npz")), lw.load(stem.with_suffix(".toml"))

    def finish(self):
        out, err = self.process.communicate(timeout=90)
        assert self.process.returncode == 0, err
        return out


@pytest.fixture
def desk(tmp_path):
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-noreset"], stdout=subprocess.PIPE
    )
    desk = Desk(f":{int(server.stdout.readline())}", tmp_path)
    yield desk
    for process in filter(None, (desk.process, server)):
        process.terminate()
        process.wait()


@needs_display
def test_an_untouched_session_ends_as_run_does(desk):
    desk.open("two-link-snake", "--speed", 4, "--json")
    assert json.loads(desk.finish())["final"] == lw.simulate(lw.load("two-link-snake")).final


@needs_display
def test_keys_and_sliders_act(desk):
    desk.open("n-link-snake", "--set", "duration=600")
    desk.wait(lambda: desk.count("blue") > 2000)
    assert desk.count("red") == 0
    desk.press("f", "Left")
    desk.wait(lambda: desk.count("red") > 100)
    desk.do("mousemove", 1066, 150, "click", 1)  # the middle of the amplitude's slider, which is 0
    desk.press("space")
    paused, tuned = desk.saved()
    assert tuned.settings.controller["offset"] == pytest.approx(-0.05)
    assert abs(tuned.settings.controller["amplitude"]) < 0.1
    assert "controller.offset was first changed" in [event.name for event in paused.events]
    desk.press("n")
    assert desk.saved()[0].time[-1] == pytest.approx(paused.time[-1] + 0.004)
    desk.press("r")
    assert desk.saved()[0].time[-1] == 0
    desk.press("q")
    desk.finish()


@needs_display
def test_a_replay_seeks_and_shows_the_ghost_of_a_slipping_snake(desk):
    lw.simulate(lw.load("two-link-snake", {"parameters.friction": 0.001})).save(desk.folder / "slip.npz")
    desk.open("slip.npz", "--speed", 0.001)
    desk.wait(lambda: desk.count("blue") + desk.count("green") > 1000)
    before = desk.count("green")
    desk.do("mousemove", 1160, 150, "click", 1)  # the end of the time slider
    desk.wait(lambda: desk.count("green") > before + 300)
    desk.press("g")
    desk.wait(lambda: desk.count("green") == 0)
    desk.press("q")
    desk.finish()


@needs_display
@pytest.mark.parametrize("how", ["close", "interrupt"])
def test_leaving_keeps_the_recording(desk, how):
    desk.open("n-link-snake", "--set", "duration=600", "--out", "kept.npz")
    desk.wait(lambda: desk.count("blue") > 2000)
    first = desk.count("blue")
    desk.wait(lambda: desk.count("blue") != first)
    time.sleep(0.5)
    if how == "close":
        desk.do("search", "--name", "Bullet", "windowkill")
    else:
        desk.process.send_signal(signal.SIGINT)
    desk.finish()
    assert lw.load_run(desk.folder / "kept.npz").time[-1] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="only X11 can be without a display")
def test_without_a_display_the_message_points_to_render(command, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    status, _, err = command("gui", "pendulum")
    assert (status, "linkwright render" in err) == (2, True)
