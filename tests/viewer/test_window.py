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


class VirtualDisplay:
    """Runs `linkwright gui` on an Xvfb display, sends it input, and reads its pixels."""

    def __init__(self, display, folder):
        self.display = display
        self.folder = folder
        self.process = None
        self.environment = os.environ | {"DISPLAY": display}

    def open(self, *arguments):
        line = [sys.executable, "-m", "linkwright", "gui", *map(str, arguments)]
        self.process = subprocess.Popen(
            line,
            env=self.environment,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores Ctrl-C
        )

    def xdotool(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=self.environment, check=True, timeout=30)

    def press(self, *keys):
        self.xdotool("mousemove", 500, 560)
        for key in keys:
            self.xdotool("key", key)
            time.sleep(0.4)

    def count_pixels(self, colour):
        """Count the pixels of the scene that are clearly of that hue."""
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

    def save_session(self):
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
def screen(tmp_path):
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-noreset"], stdout=subprocess.PIPE
    )
    screen = VirtualDisplay(f":{int(server.stdout.readline())}", tmp_path)
    yield screen
    for process in filter(None, (screen.process, server)):
        process.terminate()
        process.wait()


@needs_display
def test_an_untouched_session_ends_as_run_does(screen):
    screen.open("two-link-snake", "--speed", 4, "--json")
    assert json.loads(screen.finish())["final"] == lw.simulate(lw.load("two-link-snake")).final


@needs_display
def test_keys_and_sliders_act(screen):
    screen.open("n-link-snake", "--set", "duration=600")
    screen.wait(lambda: screen.count_pixels("blue") > 2000)
    assert screen.count_pixels("red") == 0
    screen.press("f", "Left")
    screen.wait(lambda: screen.count_pixels("red") > 100)
    screen.xdotool("mousemove", 1066, 150, "click", 1)  # the middle of the amplitude's slider, which is 0
    screen.press("space")
    paused, tuned = screen.save_session()
    assert tuned.settings.controller["offset"] == pytest.approx(-0.05)
    assert abs(tuned.settings.controller["amplitude"]) < 0.1
    assert "controller.offset was first changed" in [event.name for event in paused.events]
    screen.press("n")
    assert screen.save_session()[0].time[-1] == pytest.approx(paused.time[-1] + 0.004)
    screen.press("r")
    assert screen.save_session()[0].time[-1] == 0
    screen.press("q")
    screen.finish()


@needs_display
def test_a_replay_seeks_and_shows_the_ghost_of_a_slipping_snake(screen):
    lw.simulate(lw.load("two-link-snake", {"parameters.friction": 0.001})).save(screen.folder / "slip.npz")
    screen.open("slip.npz", "--speed", 0.001)
    screen.wait(lambda: screen.count_pixels("blue") + screen.count_pixels("green") > 1000)
    before = screen.count_pixels("green")
    screen.xdotool("mousemove", 1160, 150, "click", 1)  # the end of the time slider
    screen.wait(lambda: screen.count_pixels("green") > before + 300)
    screen.press("g")
    screen.wait(lambda: screen.count_pixels("green") == 0)
    screen.press("q")
    screen.finish()


@needs_display
@pytest.mark.parametrize("how", ["close", "interrupt"])
def test_leaving_keeps_the_recording(screen, how):
    screen.open("n-link-snake", "--set", "duration=600", "--out", "kept.npz")
    screen.wait(lambda: screen.count_pixels("blue") > 2000)
    first = screen.count_pixels("blue")
    screen.wait(lambda: screen.count_pixels("blue") != first)
    time.sleep(0.5)
    if how == "close":
        screen.xdotool("search", "--name", "Bullet", "windowkill")
    else:
        screen.process.send_signal(signal.SIGINT)
    screen.finish()
    assert lw.load_run(screen.folder / "kept.npz").time[-1] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="only X11 can be without a display")
def test_without_a_display_the_message_points_to_render(command, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    status, _, err = command("gui", "pendulum")
    assert (status, "linkwright render" in err) == (2, True)
