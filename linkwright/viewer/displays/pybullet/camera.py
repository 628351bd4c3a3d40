"""Images of a robot from PyBullet's software renderer, which needs no display."""

import weakref
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from linkwright.core.frames import Frame
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.client import Client
from linkwright.viewer.displays.pybullet.scene import UP_AXIS, Scene
from linkwright.viewer.framing import Framing
from linkwright.viewer.moment import Moment
from linkwright.viewer.overlays import Overlays
from linkwright.viewer.picture import Line, LineKey, Picture

_SUPERSAMPLING = 1.5  # the renderer has no antialiasing, so images are drawn larger and then reduced
_FIELD_OF_VIEW = 30.0  # degrees, vertically
_NEAR_PLANE, _FAR_PLANE = 0.5, 60  # in scene units


class Camera:
    """An off-screen camera that follows the robot from one call to the next.

    Args:
        scenario: The robot and its world.
        states: The states that must fit in the view, one in each row.
        size: The (width, height) of the images, in pixels.
    """

    def __init__(self, scenario: Scenario, states: RobotState, size: tuple[int, int]) -> None:
        self._client = Client()
        self._size = size
        self._framing = Framing(scenario, states)
        weakref.finalize(self, self._client.release).atexit = False
        self._scene = Scene(self._client, scenario.engine_robot, self._framing, ghost=False)
        self._overlays = Overlays(scenario, self._framing.radius)

    def follow(self, state: RobotState) -> Mapping[LineKey, Line]:
        """Move the view and extend the trail without drawing an image, and return the overlay lines."""
        self._framing.follow(state)
        shown = ["trail"] if self._overlays.scenario.free_base else []
        return self._overlays.lines(shown, Moment(state))

    def __call__(self, time: float, state: RobotState, objects: Mapping[str, Frame] | None = None) -> Image.Image:
        """Follow the robot to a state and draw it among the free `objects`, with the time in seconds as a caption."""
        client = self._client
        framing = self._framing
        lines = self.follow(state)
        self._scene.show(Picture(state, framing.focus, framing.floor_height, objects=objects or {}))

        width, height = (round(_SUPERSAMPLING * side) for side in self._size)
        distance = 3.7 if framing.pitch < -30 else 4.2
        distance *= max(1.0, 4 / 3 * height / width)  # step back if the image is narrower than 4:3
        focus = self._scene.from_world(framing.focus).tolist()
        view = client.computeViewMatrixFromYawPitchRoll(focus, distance, framing.yaw, framing.pitch, 0, UP_AXIS)
        projection = client.computeProjectionMatrixFOV(_FIELD_OF_VIEW, width / height, _NEAR_PLANE, _FAR_PLANE)
        _, _, pixels, _, _ = client.getCameraImage(
            width,
            height,
            view,
            projection,
            flags=client.ER_NO_SEGMENTATION_MASK,
            lightDirection=(0.5, -0.7, 1.2),
            lightAmbientCoeff=0.62,
            lightDiffuseCoeff=0.45,
            lightSpecularCoeff=0.0,
        )
        rgba = np.asarray(pixels, dtype=np.uint8).reshape(height, width, 4)
        image = Image.fromarray(rgba[..., :3])
        self._draw_lines(image, lines.values(), view, projection)

        image = image.resize(self._size, Image.Resampling.BOX)
        font = ImageFont.load_default(max(11, image.height // 26))
        caption = f"{time:.2f} s    {framing.scale_caption}"
        pen = ImageDraw.Draw(image)
        pen.text((8, image.height - 6), caption, fill=(40, 45, 55), font=font, anchor="lb")
        pen.text((8, 6), self._scene.note, fill=(170, 40, 30), font=font)
        return image

    def _draw_lines(
        self, image: Image.Image, lines: Iterable[Line], view: Sequence[float], projection: Sequence[float]
    ) -> None:
        """Project lines onto the image by hand, since the software renderer draws none."""
        scene_to_clip = np.reshape(view, (4, 4)) @ np.reshape(projection, (4, 4))
        pen = ImageDraw.Draw(image)
        for line in lines:
            clip = np.column_stack([self._scene.from_world([line.start, line.end]), np.ones(2)]) @ scene_to_clip
            xy, depth = clip[:, :2], clip[:, 3:]
            if depth.min() > _NEAR_PLANE:
                pixels = (xy / depth * (1, -1) + 1) * image.size / 2
                pen.line(pixels.ravel().tolist(), fill=tuple(round(255 * part) for part in line.colour), width=2)
