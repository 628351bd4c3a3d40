"""PyBullet's window, in a child process.

PyBullet ends its whole process when there is no display or the window is destroyed, and it prints from C throughout.
In a child process, neither can harm the session's recording or its output.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.child_process import ChildExited, ChildProcess
from linkwright.core.errors import InputError
from linkwright.core.rotations import to_quaternion
from linkwright.robots.description import Robot
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.viewer.displays.pybullet.scene import UP_AXIS, Scene
from linkwright.viewer.framing import Framing
from linkwright.viewer.picture import Line, LineKey, Picture, Slider, UserInputs

_KEY_NAMES = {
    pybullet.B3G_LEFT_ARROW: "left",
    pybullet.B3G_RIGHT_ARROW: "right",
    pybullet.B3G_UP_ARROW: "up",
    pybullet.B3G_DOWN_ARROW: "down",
    pybullet.B3G_PAGE_UP: "page_up",
    pybullet.B3G_PAGE_DOWN: "page_down",
}
_DISABLED_FEATURES = (
    pybullet.COV_ENABLE_KEYBOARD_SHORTCUTS,
    pybullet.COV_ENABLE_MOUSE_PICKING,
    pybullet.COV_ENABLE_TINY_RENDERER,
    pybullet.COV_ENABLE_RGB_BUFFER_PREVIEW,
    pybullet.COV_ENABLE_DEPTH_BUFFER_PREVIEW,
    pybullet.COV_ENABLE_SEGMENTATION_MARK_PREVIEW,
)
_LINE_POOL_SIZE = 330
_LEFT_PANE_WIDTH = 260  # pixels
_TEXT_DISTANCE = 0.5  # in front of the camera, in scene units
_NEW_ITEM = -1  # as the id of a debug item to replace


class _WindowSetup(NamedTuple):
    """The first message to the child process, with the arguments of `Window`."""

    robot: Robot
    framing: Framing
    sliders: Mapping[str, Slider]
    buttons: Mapping[str, str]


class Window:
    """The parent process's handle on the window.

    Args:
        robot: The robot to draw.
        framing: The initial view.
        sliders: The sliders, by label.
        buttons: For each button's label, the key that it stands for.

    Raises:
        InputError: There is no display with OpenGL.
    """

    def __init__(
        self, robot: Robot, framing: Framing, sliders: Mapping[str, Slider], buttons: Mapping[str, str]
    ) -> None:
        self._child = ChildProcess(handle_message)
        try:
            self._child.ask(_WindowSetup(robot, framing, sliders, buttons))
        except BaseException as error:
            self.close()
            if not isinstance(error, ChildExited):
                raise
            raise InputError(
                "cannot open a window: there is no display, or it lacks OpenGL; "
                "draw the run with `linkwright render` instead"
            ) from None

    def show(self, picture: Picture) -> UserInputs | None:
        """Draw a picture, and return the inputs since the last one, or None if the window has been closed."""
        try:
            return self._child.ask(picture)
        except ChildExited:
            return None

    def close(self) -> None:
        self._child.close()


_gui: _Gui | None = None  # set only in the child process


def handle_message(message: _WindowSetup | Picture) -> Iterator[UserInputs]:
    """In the child process, open the window or draw a picture, and answer with the user's inputs."""
    global _gui
    if isinstance(message, _WindowSetup):
        _gui = _Gui(*message)
    else:
        assert _gui is not None
        _gui.draw(message)
    yield _gui.read_inputs()


class _Gui:
    """The window itself, in the child process."""

    def __init__(
        self, robot: Robot, framing: Framing, sliders: Mapping[str, Slider], buttons: Mapping[str, str]
    ) -> None:
        background = " ".join(f"--background_color_{part}=0.97" for part in ("red", "green", "blue"))
        client = Client(pybullet.connect(pybullet.GUI, options=f"--width=1200 --height=760 {background}"))
        self._client = client
        client.configureDebugVisualizer(client.COV_ENABLE_RENDERING, 0)  # until the scene is built
        for feature in _DISABLED_FEATURES:
            client.configureDebugVisualizer(feature, 0)
        self._scene = Scene(client, robot, framing, ghost=True)
        self._initial_view: tuple[float, float, float] | None = (framing.yaw, framing.pitch, 2.5)
        """The camera's yaw, pitch and distance, until they have been applied. After that the mouse sets them."""

        # A parameter whose minimum is above its maximum is a button, and its value counts the clicks.
        self._control_ids = {name: client.addUserDebugParameter(f" {name}", *s) for name, s in sliders.items()}
        self._control_ids |= {name: client.addUserDebugParameter(f" {name}", 1, 0, 0) for name in buttons}
        self._control_values = self._read_controls()
        self._button_keys = buttons
        self._held_keys: set[int] = set()

        # Adding a line waits for a frame to be drawn, while replacing one does not, so lines are made in advance.
        self._free_line_ids = [client.addUserDebugLine((0, 0, 0), (0, 0, 0)) for _ in range(_LINE_POOL_SIZE)]
        self._lines: dict[LineKey, tuple[int, list[list[float]]]] = {}
        """The id and the end points of each line that is drawn."""

        tiny_sphere = client.createVisualShape(client.GEOM_SPHERE, 1e-5)  # text follows only a body that is drawn
        self._text_body = client.createMultiBody(baseMass=0, baseVisualShapeIndex=tiny_sphere)
        self._text_rows: dict[int, tuple[int, str]] = {}
        """The id and the text of each row that is drawn."""
        client.configureDebugVisualizer(client.COV_ENABLE_RENDERING, 1)

    def _read_controls(self) -> dict[str, float]:
        return {name: self._client.readUserDebugParameter(control) for name, control in self._control_ids.items()}

    def read_inputs(self) -> UserInputs:
        """Return the keys pressed and the sliders moved since the last call."""
        client = self._client
        values = self._read_controls()
        moved = {name: value for name, value in values.items() if value != self._control_values[name]}
        self._control_values = values

        # A press and its release within one frame are reported as the release alone.
        events = client.getKeyboardEvents()
        pressed = [
            code for code, state in events.items() if state & client.KEY_WAS_TRIGGERED or code not in self._held_keys
        ]
        self._held_keys = {code for code, state in events.items() if state & client.KEY_IS_DOWN}
        keys = [_KEY_NAMES.get(code) or chr(code) for code in pressed if code >= 0]
        for name, key in self._button_keys.items():
            if name in moved:
                del moved[name]
                keys.append(key)
        return UserInputs(keys, moved)

    def draw(self, picture: Picture) -> None:
        """Update the bodies, the camera, the text and the lines."""
        client = self._client
        self._scene.show(picture)
        width, height, *_, yaw, pitch, distance, focus = client.getDebugVisualizerCamera()
        if self._initial_view:
            yaw, pitch, distance = self._initial_view
        if picture.focus is not None:
            focus = self._scene.from_world(picture.focus).tolist()
            client.resetDebugVisualizerCamera(distance, yaw, pitch, focus)
            self._initial_view = None
        view = client.computeViewMatrixFromYawPitchRoll(focus, distance, yaw, pitch, 0, UP_AXIS)
        camera_to_scene = np.linalg.inv(np.reshape(view, (4, 4)).T)
        rows = [*picture.text, self._scene.note] if self._scene.note else picture.text
        self._draw_text(rows, camera_to_scene, width, max(height, 1))
        self._draw_lines(picture.lines)

    def _draw_lines(self, lines: Mapping[LineKey, Line]) -> None:
        """Return the lines that are gone to the pool, and draw those that are new or have moved."""
        client = self._client
        for key in self._lines.keys() - lines.keys():
            line_id, _ = self._lines.pop(key)
            self._free_line_ids.append(line_id)
            client.addUserDebugLine((0, 0, 0), (0, 0, 0), replaceItemUniqueId=line_id)
        for key, line in lines.items():
            ends = self._scene.from_world([line.start, line.end]).tolist()
            if key in self._lines:
                line_id, drawn_ends = self._lines[key]
                if ends == drawn_ends:
                    continue
            else:
                line_id = self._free_line_ids.pop() if self._free_line_ids else _NEW_ITEM
            line_id = client.addUserDebugLine(*ends, line.colour, lineWidth=3, replaceItemUniqueId=line_id)
            self._lines[key] = line_id, ends

    def _draw_text(self, rows: Sequence[str], camera_to_scene: Array, width: int, height: int) -> None:
        """Write text in the top left corner of a window of that size in pixels.

        PyBullet places text only in the scene, so it is attached to a body that is kept in front of the camera.
        """
        client = self._client
        pixel_size = 2 * _TEXT_DISTANCE / height
        left = pixel_size * (_LEFT_PANE_WIDTH - width / 2)
        top = pixel_size * (height / 2 - 45)
        corner = camera_to_scene @ (left, top, -_TEXT_DISTANCE, 1)
        quaternion = to_quaternion(camera_to_scene[:3, :3])
        client.resetBasePositionAndOrientation(self._text_body, corner[:3].tolist(), quaternion.tolist())
        for row, text in enumerate(rows):
            text_id, drawn_text = self._text_rows.get(row, (_NEW_ITEM, ""))
            if text != drawn_text:
                text_id = client.addUserDebugText(
                    f" {text}",
                    textPosition=(0, -20 * pixel_size * row, 0),
                    textColorRGB=(0.1, 0.12, 0.16),
                    textSize=17 * pixel_size,
                    textOrientation=(0, 0, 0, 1),
                    parentObjectUniqueId=self._text_body,
                    replaceItemUniqueId=text_id,
                )
                self._text_rows[row] = text_id, text
