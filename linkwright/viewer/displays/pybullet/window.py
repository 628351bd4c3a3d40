"""PyBullet's window, in a process of its own.

PyBullet ends its whole process when there is no display or the window is destroyed, and prints from C all the while.
Apart, that costs a session neither its recording nor its output.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.child_process import Child, Ended
from linkwright.core.errors import InputError
from linkwright.core.rotations import to_quaternion
from linkwright.robots.description import Robot
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.viewer.displays.pybullet.scene import Scene
from linkwright.viewer.framing import Framing
from linkwright.viewer.picture import Inputs, Picture, Slider

_NAMED_KEYS = {
    getattr(pybullet, f"B3G_{name}"): name.split("_ARROW")[0].lower()
    for name in ("LEFT_ARROW", "RIGHT_ARROW", "UP_ARROW", "DOWN_ARROW", "PAGE_UP", "PAGE_DOWN")
}
_POOL = 330
_PANE = 260  # pixels that PyBullet's left pane covers
_NEAR = 0.5  # how far in front of the camera the text is


class Window:
    def __init__(
        self, robot: Robot, framing: Framing, sliders: Mapping[str, Slider], buttons: Mapping[str, str]
    ) -> None:
        self._child = Child(display)
        try:
            self._child.ask((robot, framing, sliders, buttons))
        except BaseException as error:
            self.close()
            if not isinstance(error, Ended):
                raise
            raise InputError(
                "cannot open a window: there is no display, or it lacks OpenGL; "
                "draw the run with `linkwright render` instead"
            ) from None

    def show(self, picture: Picture) -> Inputs | None:
        """None once the window has been closed."""
        try:
            return self._child.ask(picture)
        except Ended:
            return None

    def close(self) -> None:
        self._child.close()


_SCREEN: list[_Screen] = []


def display(message: Any) -> Iterator[Inputs]:
    """The window's side. The first message opens it, and the others are pictures."""
    if _SCREEN:
        _SCREEN[0].draw(message)
    else:
        _SCREEN.append(_Screen(*message))
    yield _SCREEN[0].inputs()


class _Screen:
    def __init__(
        self, robot: Robot, framing: Framing, sliders: Mapping[str, Slider], buttons: Mapping[str, str]
    ) -> None:
        sky = " ".join(f"--background_color_{part}=0.97" for part in ("red", "green", "blue"))
        self._client = client = Client(pybullet.connect(pybullet.GUI, options=f"--width=1200 --height=760 {sky}"))
        previews = [f"{pane}_PREVIEW" for pane in ("RGB_BUFFER", "DEPTH_BUFFER", "SEGMENTATION_MARK")]
        for name in ("RENDERING", "KEYBOARD_SHORTCUTS", "MOUSE_PICKING", "TINY_RENDERER", *previews):
            client.configureDebugVisualizer(getattr(client, f"COV_ENABLE_{name}"), 0)
        self._stage = Scene(client, robot, framing, ghost=True)
        self._controls = {name: client.addUserDebugParameter(f" {name}", *slider) for name, slider in sliders.items()}
        self._controls |= {name: client.addUserDebugParameter(f" {name}", 1, 0, 0) for name in buttons}
        self._buttons, self._values = buttons, self._read()
        # A new line waits for a frame to be drawn, and replacing one does not.
        self._spare = [client.addUserDebugLine((0, 0, 0), (0, 0, 0)) for _ in range(_POOL)]
        self._lines: dict[Hashable, tuple[int, object]] = {}
        speck = client.createVisualShape(client.GEOM_SPHERE, 1e-5)  # text follows only a body that is drawn
        self._anchor, self._text = client.createMultiBody(0, -1, speck), dict[int, tuple[int, str]]()
        self._first_view: tuple[float, float, float] | None = (framing.yaw, framing.pitch, 2.5)
        self._down: set[int] = set()
        client.configureDebugVisualizer(client.COV_ENABLE_RENDERING, 1)

    def _read(self) -> dict[str, float]:
        return {name: self._client.readUserDebugParameter(control) for name, control in self._controls.items()}

    def inputs(self) -> Inputs:
        client, before, self._values = self._client, self._values, self._read()
        moved = {name: value for name, value in self._values.items() if value != before[name]}
        # A press and its release within one frame are reported as the release alone.
        events = client.getKeyboardEvents()
        pressed = [key for key, state in events.items() if state & client.KEY_WAS_TRIGGERED or key not in self._down]
        self._down = {key for key, state in events.items() if state & client.KEY_IS_DOWN}
        keys = [_NAMED_KEYS.get(key) or chr(key) for key in pressed if key >= 0]
        keys += [key for name, key in self._buttons.items() if moved.pop(name, None) is not None]
        return Inputs(keys, moved)

    def draw(self, picture: Picture) -> None:
        client, at = self._client, self._stage.at
        self._stage.show(picture)
        width, height, *_, yaw, pitch, distance, focus = client.getDebugVisualizerCamera()
        yaw, pitch, distance = self._first_view or (yaw, pitch, distance)
        if picture.focus is not None:
            focus, self._first_view = at(picture.focus).tolist(), None
            client.resetDebugVisualizerCamera(distance, yaw, pitch, focus)
        view = client.computeViewMatrixFromYawPitchRoll(focus, distance, yaw, pitch, 0, 2)
        self._write(picture.text, np.linalg.inv(np.reshape(view, (4, 4)).T), width, max(height, 1))
        for key in self._lines.keys() - picture.lines.keys():
            self._spare.append(number := self._lines.pop(key)[0])
            client.addUserDebugLine((0, 0, 0), (0, 0, 0), replaceItemUniqueId=number)
        for key, line in picture.lines.items():
            number, drawn = self._lines.get(key) or (self._spare.pop() if self._spare else -1, None)
            if (ends := at(line[:2]).tolist()) != drawn:
                self._lines[key] = client.addUserDebugLine(*ends, line.colour, 3, replaceItemUniqueId=number), ends

    def _write(self, text: Sequence[str], eye: Array, width: int, height: int) -> None:
        """Text can only be placed in the world, so it hangs from a body that is kept in front of the camera."""
        client, pixel = self._client, 2 * _NEAR / height
        corner = eye @ (pixel * (_PANE - width / 2), pixel * (height / 2 - 45), -_NEAR, 1)
        client.resetBasePositionAndOrientation(self._anchor, corner[:3].tolist(), to_quaternion(eye[:3, :3]).tolist())
        look = {"textSize": 17 * pixel, "textOrientation": (0, 0, 0, 1), "parentObjectUniqueId": self._anchor}
        for row, words in enumerate(text):
            number, written = self._text.get(row, (-1, ""))
            if words != written:
                place = (0, -20 * pixel * row, 0)
                number = client.addUserDebugText(
                    f" {words}", place, (0.1, 0.12, 0.16), replaceItemUniqueId=number, **look
                )
                self._text[row] = number, words
