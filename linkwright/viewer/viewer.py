"""The interactive viewer: it plays a run in real time in a window, and responds to keys and sliders."""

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
from linkwright.viewer.picture import Picture, Slider, UserInputs
from linkwright.viewer.sliders import arrow_key_changes
from linkwright.viewer.sources import Live, Replay

_FRAME_TIME = 1 / 60  # s
_MAX_FRAME_TIME = 0.25  # s; after a slower frame, playback falls behind real time and does not catch up
_TOGGLE_KEYS = {"c": "camera", "g": "ghost", "t": "trail", "f": "forces", "l": "slip", "m": "mass", "p": "polygon"}
_BUTTON_KEYS = {"pause (space)": " ", "step (n)": "n", "reset (r)": "r", "save (s)": "s"}
_ESCAPE_KEY = "\x1b"
_SPEED_SLIDER = "playback speed"
_HELP = (
    "space pause   n step   r reset   - + speed   arrows steer   s save   q quit",
    "c camera   g ghost   t trail   f forces   l slip   m mass   p polygon",
)


class Viewer:
    """One session in the window.

    Args:
        source: The live simulation or the recording to play.
        predict_ghost: Returns a scenario's run in the theory, or None, and a note to show.
        save: Saves the session, and returns a note that says where.
        speed: The initial playback speed, in simulated seconds per second.
    """

    def __init__(
        self,
        source: Live | Replay,
        predict_ghost: Callable[[Scenario], tuple[Trajectory | None, str]],
        save: Callable[[], str],
        speed: float,
    ) -> None:
        self._source = source
        self._predict_ghost = predict_ghost
        self._save = save
        self._speed = speed
        self._ghost, self._note = predict_ghost(source.scenario)
        self._enabled = {"camera", "ghost", "trail"}
        """The toggles that are on."""
        self._paused = False
        self._quit_requested = False
        self._behind_real_time = False
        self._playback_time = 0.0
        """The simulated time that the source is asked to reach, in s."""
        self._framing = Framing(source.scenario, self._states_to_frame())
        self._overlays = Overlays(source.scenario, self._framing.radius)

    def _states_to_frame(self) -> RobotState:
        """Return up to 100 states of the recording or the ghost or, without either, the start as a single row."""
        run = self._source.run if isinstance(self._source, Replay) else self._ghost
        if run:
            return run.posture[:: 1 + len(run.time) // 100]
        start = self._source.scenario.start
        root = start.root
        root_row = Frame(root.xyz[None], root.rotation[None], root.velocity[None], root.angular_velocity[None])
        return RobotState(root_row, start.positions[None], start.speeds[None])

    def show(self, once: bool) -> None:
        """Open the window, and play until the user leaves or, if `once`, until the run ends."""
        source = self._source
        sliders = {_SPEED_SLIDER: Slider(0.0, max(4.0, self._speed), self._speed)} | source.sliders
        with closing(Window(source.scenario.engine_robot, self._framing, sliders, _BUTTON_KEYS)) as window:
            # Ctrl-C only sets a flag, because an exception in the middle of a step would corrupt the recording.
            previous_handler = signal.signal(signal.SIGINT, lambda *_: self._request_quit())
            try:
                self._play(window, once)
            finally:
                signal.signal(signal.SIGINT, previous_handler)

    def _request_quit(self) -> None:
        self._quit_requested = True

    def _play(self, window: Window, once: bool) -> None:
        """Draw a frame, handle the inputs and advance the source, until the session ends."""
        source = self._source
        frame_start = time.monotonic()
        while True:
            inputs = window.show(self._picture())
            if inputs is None or (once and source.ended):
                return
            self._handle_inputs(inputs)
            if self._quit_requested:
                return
            time.sleep(max(0.0, frame_start + _FRAME_TIME - time.monotonic()))
            now = time.monotonic()
            elapsed = now - frame_start
            frame_start = now
            if not (self._paused or source.ended):
                self._playback_time += self._speed * min(elapsed, _MAX_FRAME_TIME)
                source.play(self._playback_time)
                self._behind_real_time = elapsed > _MAX_FRAME_TIME

    def _handle_inputs(self, inputs: UserInputs) -> None:
        """Apply moved sliders and pressed keys. An `InputError`, as for a refused value, is shown as the note."""
        source = self._source
        moved = dict(inputs.sliders)
        self._speed = moved.pop(_SPEED_SLIDER, self._speed)
        if moved and isinstance(source, Replay):
            self._playback_time = moved["time"]
            self._paused = True
            source.play(self._playback_time)
            self._overlays.restart_trail()
        try:
            if moved and isinstance(source, Live):
                self._tune(source, moved)
            for key in inputs.keys:
                self._handle_key(key)
        except InputError as error:
            self._note = str(error)

    def _tune(self, source: Live, values: dict[str, float]) -> None:
        source.tune(values)
        self._overlays.scenario = source.scenario
        # Of a list of reach targets, the last three numbers are the target that moved.
        self._note = ", ".join(f"{key} = {np.ravel(value)[-3:].round(3).tolist()}" for key, value in values.items())

    @property
    def _is_tuned(self) -> bool:
        return isinstance(self._source, Live) and self._source.tuned

    def _handle_key(self, key: str) -> None:
        source = self._source
        if key in _TOGGLE_KEYS:
            self._enabled ^= {_TOGGLE_KEYS[key]}
        elif key == "r":
            self._restart()
        elif key == " " and source.ended and isinstance(source, Replay):
            self._restart()
            self._paused = False
        elif key == " ":
            self._paused = not self._paused
        elif key == "n":
            source.play(np.nextafter(source.time, np.inf))
            self._playback_time = source.time
            self._paused = True
        elif key in ("-", "+", "="):
            factor = 0.5 if key == "-" else 2
            self._speed = float(np.clip(self._speed * factor, 1 / 64, 16))
        elif key == "s":
            self._note = self._save()
        elif key in ("q", _ESCAPE_KEY):
            self._request_quit()
        elif isinstance(source, Live):
            values = arrow_key_changes(source.scenario, key, self._framing.radius)
            if values:
                self._tune(source, values)

    def _restart(self) -> None:
        """Go back to time zero, with a new ghost if the controller was tuned."""
        was_tuned = self._is_tuned
        self._source.reset()
        if was_tuned:
            self._ghost, self._note = self._predict_ghost(self._source.scenario)
        else:
            self._note = ""
        self._playback_time = 0.0
        self._overlays.restart_trail()

    def _picture(self) -> Picture:
        moment = self._source.sample()
        self._framing.follow(moment.state)
        return Picture(
            state=moment.state,
            focus=self._framing.focus if "camera" in self._enabled else None,
            floor_height=self._framing.floor_height,
            ghost=self._ghost_state(),
            lines=self._overlays.lines(self._enabled, moment),
            text=self._text(),
            objects=moment.objects,
        )

    def _ghost_state(self) -> RobotState | None:
        """Return the theory's state now, or None if the ghost is hidden, has ended, or predates a tuning."""
        ghost = self._ghost
        now = self._source.time
        if not ghost or "ghost" not in self._enabled or self._is_tuned or now > ghost.time[-1] + 1e-9:
            return None
        row = int(np.searchsorted(ghost.time, now - 1e-9))
        return ghost.posture[min(row, len(ghost.time) - 1)]

    def _text(self) -> tuple[str, ...]:
        """Return the rows of text: the status, the help and the note."""
        source = self._source
        if source.ended:
            playback = f"ended at {source.time:.3f} s"
        elif self._paused:
            playback = f"paused at {source.time:.3f} s"
        else:
            playback = f"{source.time // 1:.0f} s at {self._speed:.3g}x"
            if self._behind_real_time:
                playback += " or as fast as it can"
        status = f"{source.scenario.name}   {playback}   {self._framing.scale_caption}"
        note = str(source.failure) if isinstance(source, Live) and source.failure else self._note
        note_rows = textwrap.wrap(note, 85)[:2]
        return status, *_HELP, *note_rows, "", ""  # the empty rows erase a longer note from before
