"""A session at the window: real time, keys and sliders."""

import signal
import textwrap
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory
from linkwright.viewer.displays.pybullet.window import Window
from linkwright.viewer.framing import Framing
from linkwright.viewer.overlays import Overlays
from linkwright.viewer.picture import Inputs, Picture, Slider
from linkwright.viewer.sliders import steered
from linkwright.viewer.sources import Live, Replay

_FRAME, _LONGEST_FRAME = 1 / 60, 0.25  # s
_SWITCHES = {"c": "camera", "g": "ghost", "t": "trail", "f": "forces", "l": "slip", "m": "mass", "p": "polygon"}
_BUTTONS = {"pause (space)": " ", "step (n)": "n", "reset (r)": "r", "save (s)": "s"}
_SPEED = "playback speed"
_HELP = (
    "space pause   n step   r reset   - + speed   arrows steer   s save   q quit",
    "c camera   g ghost   t trail   f forces   l slip   m mass   p polygon",
)


class Viewer:
    """`ghost` gives a scenario's run in the theory, if any, and a note. `save` stores the session and says where."""

    def __init__(
        self,
        source: Live | Replay,
        ghost: Callable[[Scenario], tuple[Trajectory | None, str]],
        save: Callable[[], str],
        speed: float,
    ) -> None:
        self._source, self._predict, self._save, self._speed = source, ghost, save, speed
        (self._ghost, self._note), self._shown = ghost(source.scenario), {"camera", "ghost", "trail"}
        self._paused = self._leaving = self._behind = False
        self._clock = 0.0
        if known := source.run if isinstance(source, Replay) else self._ghost:
            postures = known.posture[:: 1 + len(known.time) // 100]
        else:
            start = source.scenario.start
            root = Frame(*(part[None] for part in vars(start.root).values()))
            postures = RobotState(root, start.positions[None], start.speeds[None])
        self._framing = Framing(source.scenario, postures)
        self._overlays = Overlays(source.scenario, self._framing.radius)

    def show(self, once: bool) -> None:
        """Until the window is closed, Ctrl-C is pressed or, if `once`, the run ends."""
        source, sliders = self._source, {_SPEED: Slider(0.0, max(4.0, self._speed), self._speed)}
        with closing(Window(source.scenario.engine_robot, self._framing, sliders | source.sliders, _BUTTONS)) as window:
            # An interrupt in the middle of a step would leave the recording torn.
            handler = signal.signal(signal.SIGINT, lambda *_: setattr(self, "_leaving", True))
            try:
                last = time.monotonic()
                while (inputs := window.show(self._picture())) and not (once and source.ended):
                    self._obey(inputs)
                    if self._leaving:
                        return
                    time.sleep(max(0.0, last + _FRAME - time.monotonic()))
                    last, passed = time.monotonic(), time.monotonic() - last
                    if not (self._paused or source.ended):
                        self._clock += self._speed * min(passed, _LONGEST_FRAME)
                        source.play(self._clock)
                        self._behind = passed > _LONGEST_FRAME
            finally:
                signal.signal(signal.SIGINT, handler)

    def _obey(self, inputs: Inputs) -> None:
        source, moved = self._source, dict(inputs.sliders)
        self._speed = moved.pop(_SPEED, self._speed)
        if moved and isinstance(source, Replay):
            self._clock, self._paused = moved["time"], True
            source.play(self._clock)
            self._overlays.forget()
        try:
            if moved and isinstance(source, Live):
                self._tune(source, moved)
            for key in inputs.keys:
                self._press(key)
        except InputError as error:
            self._note = str(error)

    def _tune(self, source: Live, values: dict[str, float]) -> None:
        source.tune(values)
        self._overlays.scenario = source.scenario
        self._note = ", ".join(f"{key} = {np.ravel(value)[-3:].round(3).tolist()}" for key, value in values.items())

    def _press(self, key: str) -> None:
        source = self._source
        if key in _SWITCHES:
            self._shown ^= {_SWITCHES[key]}
        elif key == "r" or (key == " " and source.ended and isinstance(source, Replay)):
            tuned = isinstance(source, Live) and source.tuned
            source.reset()
            self._ghost, self._note = self._predict(source.scenario) if tuned else (self._ghost, "")
            self._clock, self._paused = 0.0, self._paused and key == "r"
            self._overlays.forget()
        elif key == " ":
            self._paused = not self._paused
        elif key == "n":
            source.play(np.nextafter(source.time, np.inf))
            self._clock, self._paused = source.time, True
        elif key in ("-", "+", "="):
            self._speed = float(np.clip(self._speed * (0.5 if key == "-" else 2), 1 / 64, 16))
        elif key == "s":
            self._note = self._save()
        elif key in ("q", "\x1b"):
            self._leaving = True
        elif isinstance(source, Live) and (values := steered(source.scenario, key, self._framing.radius)):
            self._tune(source, values)

    def _picture(self) -> Picture:
        source, framing, ghost = self._source, self._framing, self._ghost
        posture, channels = source.sample()
        framing.follow(posture)
        valid = "ghost" in self._shown and not (isinstance(source, Live) and source.tuned)
        twin = None
        if ghost and valid and source.time <= ghost.time[-1] + 1e-9:
            twin = ghost.posture[min(int(np.searchsorted(ghost.time, source.time - 1e-9)), len(ghost.time) - 1)]
        if source.ended or self._paused:
            state = f"{'ended' if source.ended else 'paused'} at {source.time:.3f} s"
        else:
            state = f"{source.time // 1:.0f} s at {self._speed:.3g}x" + " or as fast as it can" * self._behind
        note = str(source.failure) if isinstance(source, Live) and source.failure else self._note
        text = f"{source.scenario.name}   {state}   {framing.legend}", *_HELP, *textwrap.wrap(note, 85)[:2], "", ""
        focus = framing.focus if "camera" in self._shown else None
        return Picture(posture, focus, framing.floor, twin, self._overlays.lines(self._shown, posture, channels), text)
