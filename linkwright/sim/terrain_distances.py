"""The distances of a robot's links from a grid of heights, which neither engine measures."""

from itertools import pairwise

import numpy as np

from linkwright.controllers.state import ClosestPoints, some_points
from linkwright.core.frames import Frame
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.interface import GROUND_NUMBER
from linkwright.world.height_field import HeightField
from linkwright.world.resting import COARSE, surface_points


class TerrainDistances:
    """Measures from a few hundred points on each of the `links`, to the triangle that is straight below each point."""

    def __init__(self, robot: Robot, links: list[int], field: HeightField) -> None:
        self._robot = robot
        self._field = field
        self._links = links
        own_frame = Frame(np.zeros(3), np.eye(3), np.zeros(3), np.zeros(3))
        self._points = [
            np.vstack([surface_points(shape, own_frame, COARSE) for shape in robot.links[link].collisions])
            for link in links
        ]
        self._highest = float(field.heights.max())

    def __call__(self, posture: RobotState, distance: float) -> ClosestPoints:
        """Return the point of each link that is least high above the terrain, if it is within `distance` of it."""
        frames = posture.frames(self._robot)
        links, clouds = [], [np.zeros((0, 3))]
        for link, local_points in zip(self._links, self._points, strict=True):
            frame = frames[link]
            cloud = frame.xyz + local_points @ frame.rotation.T
            if len(low := cloud[cloud[:, 2] < self._highest + distance]):
                links.append(link)
                clouds.append(low)
        points = np.concatenate(clouds)
        gaps = points[:, 2] - self._field.height(points[:, :2])
        ends = np.cumsum([len(cloud) for cloud in clouds])
        points = points[[start + gaps[start:stop].argmin() for start, stop in pairwise(ends)]]

        nudge = 1e-6 * self._field.cell.min()
        heights = self._field.height(points[:, :2])
        slopes = (self._field.height(points[:, None, :2] + nudge * np.eye(2)) - heights[:, None]) / nudge
        normals = np.column_stack([-slopes, np.ones(len(points))])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        distances = (points[:, 2] - heights) * normals[:, 2]
        pairs = np.column_stack([links, np.full(len(links), GROUND_NUMBER)]).astype(int)
        ends = np.stack([points, points - distances[:, None] * normals], axis=1)
        return some_points(ClosestPoints(pairs, ends, normals, distances), distances < distance)
