"""What is drawn at one moment, and the PyBullet world that draws it."""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.robots.description import Robot
from linkwright.sim.backends.pybullet.client import Client
from linkwright.viewer.displays.pybullet.drawn_robot import DrawnRobot
from linkwright.viewer.framing import Framing
from linkwright.viewer.picture import Picture

_SQUARES = 30  # on each side of the camera
_GROUND, _FLUID = ((0.93, 0.93, 0.92), (0.83, 0.84, 0.84)), ((0.90, 0.95, 0.98), (0.79, 0.88, 0.94))
_RAISED = 1.1  # so that the floor hides PyBullet's own grid and axes, whose scale would mislead
_GHOST = (0.1, 0.75, 0.35, 0.35)


class Scene:
    """Everything is scaled to make the robot's radius 1, since PyBullet's zoom, shadows and clipping suit that size."""

    def __init__(self, client: Client, robot: Robot, framing: Framing, ghost: bool) -> None:
        self._client, self._scale = client, 1 / framing.radius
        self._square = side = framing.square * self._scale
        cells = np.indices((2 * _SQUARES,) * 2).reshape(2, -1).T - _SQUARES
        self._floor = []
        for parity, colour in enumerate(_GROUND if framing.ground else _FLUID):
            corners = (cells[cells.sum(axis=1) % 2 == parity, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]).reshape(-1, 2)
            shape = client.createVisualShape(
                client.GEOM_MESH,
                vertices=np.pad(side * corners, ((0, 0), (0, 1))).tolist(),
                indices=(np.arange(0, len(corners), 4)[:, None] + (0, 1, 2, 0, 2, 3)).ravel().tolist(),
                normals=[(0, 0, 1)] * len(corners),
                rgbaColor=(*colour, 1),
                specularColor=(0, 0, 0),
            )
            self._floor.append(client.createMultiBody(0, -1, shape))
        self._robot = DrawnRobot(client, robot, self._scale)
        self._ghost = DrawnRobot(client, robot, self._scale, _GHOST) if ghost else None
        self._placed: list[float] = []

    def at(self, points: ArrayLike) -> Array:
        """Where world points are drawn."""
        return self._scale * np.asarray(points) + self._shift

    def show(self, picture: Picture) -> None:
        self._shift = np.array([0, 0, _RAISED - self._scale * picture.floor])
        self._robot.place(picture.posture, self._shift)
        if self._ghost:
            self._ghost.place(picture.ghost, self._shift)
        if picture.focus is not None:
            pair = 2 * self._square
            place = [*(pair * np.round(self.at(picture.focus)[:2] / pair)), _RAISED - 1e-3]
            for body in self._floor if place != self._placed else ():
                self._client.resetBasePositionAndOrientation(body, place, (0, 0, 0, 1))
            self._placed = place
