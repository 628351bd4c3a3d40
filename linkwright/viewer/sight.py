"""Choosing a direction of view in which neither the terrain nor an object hides the robot."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.bounds import bounding_corners
from linkwright.viewer.scenery import VisibleWorld

_DISTANCE = 4.2  # of the camera, in radii of the view
_ALONG_RAY = np.linspace(0.1, 1, 60)
_SAME_HEIGHT = 0.4  # radii
_TOLERATED = 0.05  # the share of the time for which the robot may be hidden


def clearest_view(
    scenery: VisibleWorld, centres: Array, radius: float, yaw: float, pitch: float
) -> tuple[float, float]:
    """Choose the camera's yaw and pitch in degrees: those given, unless the robot is seen better from elsewhere.

    Of the four yaws that see the same side or its opposite, one over lower ground is preferred, since it shows the
    face of a slope and the risers of stairs.

    Args:
        scenery: What can be in the way.
        centres: World positions of the robot's centre, one in each row.
        radius: That of the view, in m.
        yaw: The yaw in an empty world.
        pitch: The pitch there.
    """
    ground = scenery.ground
    lower_parts = centres.copy()
    lower_parts[:, 2] -= np.minimum(centres[:, 2] - ground.height(centres[:, :2]), radius) / 2
    targets = np.vstack([centres, lower_parts])
    boxes = []
    for item in scenery.objects:
        corners = np.concatenate([bounding_corners(shape) for shape in item.body.links[0].visuals])
        boxes.append((item.start, corners.min(axis=0), corners.max(axis=0)))

    def to_camera(yaw: float, pitch: float) -> Array:
        turn, dip = np.radians([yaw, pitch])
        return _DISTANCE * radius * np.array([np.sin(turn) * np.cos(dip), -np.cos(turn) * np.cos(dip), -np.sin(dip)])

    def ground_under_camera(yaw: float) -> int:
        rise = ground.height((centres + to_camera(yaw, pitch))[:, :2]) - ground.height(centres[:, :2])
        return round(rise.mean() / (_SAME_HEIGHT * radius))

    def hidden_share(view: tuple[float, float]) -> float:
        points = targets[:, None] + _ALONG_RAY[:, None] * to_camera(*view)
        is_blocked = points[..., 2] < ground.height(points[..., :2])
        for frame, low, high in boxes:
            local = (points - frame.xyz) @ frame.rotation
            is_blocked |= ((low < local) & (local < high)).all(axis=-1)
        return float(is_blocked.any(axis=1).mean())

    yaws = sorted((yaw, -yaw, 180 - yaw, 180 + yaw), key=ground_under_camera)
    views = [(each, dip) for dip in (pitch, -45.0, -70.0) for each in yaws]
    return next((view for view in views if hidden_share(view) < _TOLERATED), None) or min(views, key=hidden_share)
