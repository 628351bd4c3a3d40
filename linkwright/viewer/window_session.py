"""A session in PyBullet's window: its keys, its sliders and its rows of text."""

import signal
import textwrap
import time
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from linkwright.core.errors import InputError
from linkwright.viewer.displays.pybullet.window import Window
from linkwright.viewer.picture import Slider, UserInputs
from linkwright.viewer.saving import unused_stem
from linkwright.viewer.sliders import arrow_key_changes
from linkwright.viewer.viewer import Viewer

_FRAME_TIME = 1 / 60  # s
_TOGGLE_KEYS = {"c": "camera", "g": "ghost", "t": "trail", "f": "forces", "l": "slip", "m": "mass", "p": "polygon"}
_BUTTON_KEYS = {"pause (space)": " ", "step (n)": "n", "reset (r)": "r", "save (s)": "s"}
_ESCAPE_KEY = "\x1b"
_SPEED_SLIDER = "playback speed"
_HELP = (
    "space pause   n step   r reset   - + speed   arrows steer   s save   q quit",
    "c camera   g ghost   t trail   f forces   l slip   m mass   p polygon",
)


class WindowSession:
    """Shows a viewer in the window."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._message = ""
        """The answer to the user's last input, which is shown in place of the viewer's note."""
        self._quit_requested = False

    def run(self, once: bool) -> None:
        """Open the window, and play until the user leaves or, if `once`, until the run ends."""
        viewer = self._viewer
        sliders = {_SPEED_SLIDER: Slider(0.0, max(4.0, viewer.speed), viewer.speed)} | viewer.source.sliders
        with closing(Window(viewer.source.scenario.engine_robot, viewer.framing, sliders, _BUTTON_KEYS)) as window:
            # Ctrl-C only sets a flag, because an exception in the middle of a step would corrupt the recording.
            previous_handler = signal.signal(signal.SIGINT, lambda *_: self._request_quit())
            try:
                self._play(window, once)
            finally:
                signal.signal(signal.SIGINT, previous_handler)

    def _request_quit(self) -> None:
        self._quit_requested = True

    def _play(self, window: Window, once: bool) -> None:
        """Draw a frame, handle the inputs and advance the viewer, until the session ends."""
        viewer = self._viewer
        frame_start = time.monotonic()
        while True:
            inputs = window.show(replace(viewer.picture(), text=self._text()))
            if inputs is None or (once and viewer.ended):
                return
            self._handle_inputs(inputs)
            if self._quit_requested:
                return
            time.sleep(max(0.0, frame_start + _FRAME_TIME - time.monotonic()))
            previous_start, frame_start = frame_start, time.monotonic()
            viewer.advance(frame_start - previous_start)

    def _handle_inputs(self, inputs: UserInputs) -> None:
        """Apply moved sliders and pressed keys. An `InputError`, as for a refused value, is shown as the message."""
        viewer = self._viewer
        moved = dict(inputs.sliders)
        viewer.speed = moved.pop(_SPEED_SLIDER, viewer.speed)
        try:
            if moved and viewer.live:
                self._tune(moved)
            elif moved:
                viewer.seek(moved["time"])
            for key in inputs.keys:
                self._handle_key(key)
        except InputError as error:
            self._message = str(error)

    def _tune(self, values: dict[str, Any]) -> None:
        self._viewer.tune(values)
        # Of a list of reach targets, the last three numbers are the target that moved.
        shown = (f"{key} = {np.ravel(value)[-3:].round(3).tolist()}" for key, value in values.items())
        self._message = ", ".join(shown)

    def _handle_key(self, key: str) -> None:
        viewer = self._viewer
        if key in _TOGGLE_KEYS:
            viewer.shown ^= {_TOGGLE_KEYS[key]}
        elif key == "r":
            viewer.restart()
            self._message = ""
        elif key == " ":
            viewer.toggle_pause()
        elif key == "n":
            viewer.step()
        elif key in ("-", "+", "="):
            factor = 0.5 if key == "-" else 2
            viewer.speed = float(np.clip(viewer.speed * factor, 1 / 64, 16))
        elif key == "s":
            self._save()
        elif key in ("q", _ESCAPE_KEY):
            self._request_quit()
        elif viewer.live and (values := arrow_key_changes(viewer.live.scenario, key, viewer.framing.radius)):
            self._tune(values)

    def _save(self) -> None:
        source = self._viewer.source
        stem = unused_stem(source.scenario.name)
        source.run.save(f"{stem}.npz")
        source.scenario.save(f"{stem}.toml")
        self._message = f"saved {stem}.npz and {stem}.toml"
        print(self._message)

    def _text(self) -> tuple[str, ...]:
        """Return the rows of text: the status, the help and the note."""
        viewer = self._viewer
        if viewer.ended:
            playback = f"ended at {viewer.time:.3f} s"
        elif viewer.paused:
            playback = f"paused at {viewer.time:.3f} s"
        else:
            playback = f"{viewer.time // 1:.0f} s at {viewer.speed:.3g}x"
            if viewer.is_behind:
                playback += " or as fast as it can"
        status = f"{viewer.source.scenario.name}   {playback}   {viewer.framing.scale_caption}"
        failure = viewer.live.failure if viewer.live else None
        note_rows = textwrap.wrap(str(failure or self._message or viewer.note), 85)[:2]
        return status, *_HELP, *note_rows, "", ""  # the empty rows erase a longer note from before
