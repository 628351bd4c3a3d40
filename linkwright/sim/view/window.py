"""PyBullet's window, in a process of its own.

PyBullet ends its whole process when there is no display or the window is destroyed, and prints from C all the while.
Apart, that costs a session neither its recording nor its output. Pictures go in and inputs come out, as pickles.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from linkwright.errors import InputError, LinkwrightError
from linkwright.robots.description import Robot
from linkwright.robots.rotations import to_quaternion
from linkwright.sim.bullet import Client, pybullet
from linkwright.sim.view.framing import Framing
from linkwright.sim.view.stage import Line, Picture, Stage

_NAMED_KEYS = {
    getattr(pybullet, f"B3G_{name}"): name.split("_ARROW")[0].lower()
    for name in ("LEFT_ARROW", "RIGHT_ARROW", "UP_ARROW", "DOWN_ARROW", "PAGE_UP", "PAGE_DOWN")
}
_POOL = 330


class Slider(NamedTuple):
    low: float
    high: float
    value: float


class Inputs(NamedTuple):
    keys: list[str]
    """Pressed since the last picture. A button counts as its key."""
    sliders: dict[str, float]
    """Those that were moved."""


class Window:
    def __init__(
        self, robot: Robot, framing: Framing, sliders: Mapping[str, Slider], buttons: Mapping[str, str]
    ) -> None:
        pipe, start = subprocess.PIPE, f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", start], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
        )
        try:
            if self._ask((robot, framing, sliders, buttons)) is None:
                raise InputError(
                    "cannot open a window: there is no display, or it lacks OpenGL; "
                    "draw the run with `linkwright render` instead"
                )
        except BaseException:
            self.close()
            raise

    def show(self, picture: Picture) -> Inputs | None:
        """None once the window has been closed."""
        return self._ask(picture)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, message: object) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            return None
        if isinstance(answer, LinkwrightError):
            raise answer
        return answer


def serve() -> None:
    """The window's side."""
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError, pybullet.error):
        try:
            screen = _Screen(*pickle.load(sys.stdin.buffer))
            pickle.dump(True, answers)
            while True:
                screen.draw(pickle.load(sys.stdin.buffer))
                pickle.dump(screen.inputs(), answers)
        except LinkwrightError as error:
            pickle.dump(error, answers)
    os._exit(0)  # PyBullet's own shutdown can hang


class _Screen:
    def __init__(
        self, robot: Robot, framing: Framing, sliders: Mapping[str, Slider], buttons: Mapping[str, str]
    ) -> None:
        sky = " ".join(f"--background_color_{part}=0.97" for part in ("red", "green", "blue"))
        self._client = client = Client(pybullet.connect(pybullet.GUI, options=f"--width=1200 --height=760 {sky}"))
        previews = [f"{pane}_PREVIEW" for pane in ("RGB_BUFFER", "DEPTH_BUFFER", "SEGMENTATION_MARK")]
        for name in ("RENDERING", "KEYBOARD_SHORTCUTS", "MOUSE_PICKING", "TINY_RENDERER", *previews):
            client.configureDebugVisualizer(getattr(client, f"COV_ENABLE_{name}"), 0)
        self._stage = Stage(client, robot, framing, ghost=True)
        self._controls = {name: client.addUserDebugParameter(f" {name}", *slider) for name, slider in sliders.items()}
        self._controls |= {name: client.addUserDebugParameter(name, 1, 0, 0) for name in buttons}
        self._buttons, self._values = buttons, self._read()
        # A new line waits for a frame to be drawn, and replacing one does not.
        self._spare = [client.addUserDebugLine((0, 0, 0), (0, 0, 0)) for _ in range(_POOL)]
        self._lines: dict[Hashable, tuple[int, Line]] = {}
        self._anchor, self._text = client.createMultiBody(0), dict[int, tuple[int, str]]()
        focus = (self._stage.scale * framing.focus).tolist()
        client.resetDebugVisualizerCamera(2.1, framing.yaw, framing.pitch, focus)
        client.configureDebugVisualizer(client.COV_ENABLE_RENDERING, 1)

    def _read(self) -> dict[str, float]:
        return {name: self._client.readUserDebugParameter(control) for name, control in self._controls.items()}

    def inputs(self) -> Inputs:
        client, before, self._values = self._client, self._values, self._read()
        moved = {name: value for name, value in self._values.items() if value != before[name]}
        pressed = [key for key, state in client.getKeyboardEvents().items() if state & client.KEY_WAS_TRIGGERED]
        keys = [_NAMED_KEYS.get(key) or chr(key) for key in pressed if key >= 0]
        keys += [key for name, key in self._buttons.items() if moved.pop(name, None) is not None]
        return Inputs(keys, moved)

    def draw(self, picture: Picture) -> None:
        client, scale = self._client, self._stage.scale
        self._stage.show(picture)
        width, height, view, _, _, _, _, _, yaw, pitch, distance, focus = client.getDebugVisualizerCamera()
        eye = np.linalg.inv(np.reshape(view, (4, 4)).T) if np.any(view) else np.eye(4)
        if picture.focus is not None:
            client.resetDebugVisualizerCamera(distance, yaw, pitch, (scale * picture.focus).tolist())
            eye[:3, 3] += scale * picture.focus - focus
        self._write(picture.text, eye, width / max(height, 1))
        for key in self._lines.keys() - picture.lines.keys():
            self._spare.append(number := self._lines.pop(key)[0])
            client.addUserDebugLine((0, 0, 0), (0, 0, 0), replaceItemUniqueId=number)
        for key, line in picture.lines.items():
            number, drawn = self._lines.get(key) or (self._spare.pop() if self._spare else -1, None)
            if line != drawn:
                ends = (scale * np.array(line[:2])).tolist()
                self._lines[key] = client.addUserDebugLine(*ends, line.colour, 3, replaceItemUniqueId=number), line

    def _write(self, text: Sequence[str], eye: np.ndarray, aspect: float) -> None:
        """Text can only be placed in the world, so it hangs from a body that is kept in front of the camera."""
        client, far = self._client, 1.0
        corner = eye @ (far * (0.4 - aspect) * 0.577 / 0.577, -far * 0.93, -far, 1)
        client.resetBasePositionAndOrientation(self._anchor, corner[:3].tolist(), to_quaternion(eye[:3, :3]).tolist())
        for row, words in enumerate(reversed(text)):
            number, written = self._text.get(row, (-1, ""))
            if words != written:
                look = {"textSize": 0.045, "textOrientation": (0, 0, 0, 1), "parentObjectUniqueId": self._anchor}
                number = client.addUserDebugText(
                    words or " ", (0, 0.06 * row, 0), (0.1, 0.12, 0.16), replaceItemUniqueId=number, **look
                )
                self._text[row] = number, words
