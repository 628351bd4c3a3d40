"""Images of a robot from PyBullet's software renderer, which needs no display."""

import weakref
from collections.abc import Hashable, Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.client import Client
from linkwright.viewer.displays.pybullet.scene import Scene
from linkwright.viewer.framing import Framing
from linkwright.viewer.overlays import Overlays
from linkwright.viewer.picture import Line, Picture

_FINER = 1.5  # the renderer has no antialiasing
_VIEW_ANGLE = 30.0


class Camera:
    """Follows the robot through successive calls. `postures` has rows that it is to frame."""

    def __init__(self, scenario: Scenario, postures: RobotState, size: tuple[int, int]) -> None:
        self._client, self._size, self._framing = Client(), size, Framing(scenario, postures)
        weakref.finalize(self, self._client.release).atexit = False
        self._stage = Scene(self._client, scenario.engine_robot, self._framing, ghost=False)
        self._overlays = Overlays(scenario, self._framing.radius)

    def follow(self, posture: RobotState) -> Mapping[Hashable, Line]:
        self._framing.follow(posture)
        return self._overlays.lines(["trail"] if self._overlays.scenario.free_base else [], posture, {})

    def __call__(self, time: float, posture: RobotState) -> Image.Image:
        client, framing, at, lines = self._client, self._framing, self._stage.at, self.follow(posture)
        self._stage.show(Picture(posture, framing.focus, framing.floor))
        width, height = (round(_FINER * side) for side in self._size)
        distance = (3.7 if framing.pitch < -30 else 4.2) * max(1.0, 4 / 3 * height / width)
        view = client.computeViewMatrixFromYawPitchRoll(
            at(framing.focus).tolist(), distance, framing.yaw, framing.pitch, 0, 2
        )
        lens = client.computeProjectionMatrixFOV(_VIEW_ANGLE, width / height, 0.5, 60)
        light = {
            "lightDirection": (0.5, -0.7, 1.2),
            "lightAmbientCoeff": 0.62,
            "lightDiffuseCoeff": 0.45,
            "lightSpecularCoeff": 0.0,
        }
        _, _, pixels, _, _ = client.getCameraImage(
            width, height, view, lens, flags=client.ER_NO_SEGMENTATION_MASK, **light
        )
        image = Image.fromarray(np.asarray(pixels, dtype=np.uint8).reshape(height, width, 4)[..., :3])
        to_screen, pen = np.reshape(view, (4, 4)) @ np.reshape(lens, (4, 4)), ImageDraw.Draw(image)
        for start, end, colour in lines.values():
            ends = np.column_stack([at([start, end]), np.ones(2)]) @ to_screen
            if ends[:, 3].min() > 0.5:
                places = (ends[:, :2] / ends[:, 3:] * (1, -1) + 1) * (width, height) / 2
                pen.line(places.ravel().tolist(), tuple(round(255 * part) for part in colour), 2)
        image = image.resize(self._size, Image.Resampling.BOX)
        font = ImageFont.load_default(max(11, self._size[1] // 26))
        ImageDraw.Draw(image).text(
            (8, self._size[1] - 6), f"{time:.2f} s    {framing.legend}", (40, 45, 55), font, "lb"
        )
        return image
