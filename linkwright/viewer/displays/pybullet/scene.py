"""The PyBullet bodies that both displays draw: the robot, its ghost, the floor and the scenery."""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.rotations import to_quaternion
from linkwright.robots.appearance import drawing_note
from linkwright.robots.description import Robot
from linkwright.robots.mesh_files import Surface
from linkwright.sim.backends.pybullet.client import Client
from linkwright.viewer.displays.pybullet.drawn_robot import DrawnRobot
from linkwright.viewer.displays.pybullet.drawn_scenery import DrawnScenery
from linkwright.viewer.framing import Framing
from linkwright.viewer.picture import GHOST_RGBA, Picture
from linkwright.viewer.scenery import floor_position, floor_squares

UP_AXIS = 2  # z, for PyBullet's view matrices
_FLOOR_Z = 1.1  # in scene units: high enough to hide PyBullet's own grid and axes, whose scale would mislead
_FLOOR_GAP = 1e-3  # scene units by which it is drawn too low, so that what lies in it shows
_GRID_REACH = 15.0  # of that grid, in scene units


class Scene:
    """The bodies in a PyBullet world that show a `Picture`.

    One scene unit is the framing's radius, since PyBullet's zoom, shadows and clipping suit a robot of size 1.
    """

    def __init__(self, client: Client, robot: Robot, framing: Framing, ghost: bool) -> None:
        self._client = client
        self._scale = 1 / framing.radius
        self._square_side = framing.square_side * self._scale
        squares = floor_squares(self._square_side, framing.has_ground)
        self._floor_bodies = [self._create_squares(surface) for surface in squares]
        self._floor_position: list[float] = []
        self._robot = DrawnRobot(client, robot, self._scale)
        self._ghost = DrawnRobot(client, robot, self._scale, GHOST_RGBA) if ghost else None
        self._scenery = DrawnScenery(client, framing.scenery, self._scale, framing.square_side)
        self._floor_axes = framing.scenery.ground.axes
        normal = self._floor_axes[:, 2]
        self._floor_z = _FLOOR_Z + _GRID_REACH * float(np.hypot(*normal[:2]) / normal[2])
        """The floor's height over the scene's origin. A slope is raised until all of PyBullet's grid is under it."""
        self._focus = framing.focus
        self._mesh_note = drawing_note(robot) or framing.scenery.note

    @property
    def note(self) -> str:
        """What the display should say about things that are not drawn as they are. It is empty if all are."""
        return self._mesh_note or self._scenery.note

    def _create_squares(self, squares: Surface) -> int:
        """Create the floor's even or odd squares as one mesh, and return the id of its body."""
        shape = self._client.createVisualShape(
            self._client.GEOM_MESH,
            vertices=squares.vertices.tolist(),
            indices=squares.faces.ravel().tolist(),
            normals=[(0, 0, 1)] * len(squares.vertices),
            rgbaColor=squares.rgba,
            specularColor=(0, 0, 0),
        )
        return self._client.createMultiBody(baseMass=0, baseVisualShapeIndex=shape)

    def from_world(self, points: ArrayLike) -> Array:
        """Convert world points to scene coordinates, as of the latest `show`."""
        return self._scale * np.asarray(points) + self._offset

    def show(self, picture: Picture) -> None:
        """Move the bodies to where a picture has them, and keep the floor under its focus."""
        self._offset = np.array([0, 0, self._floor_z - self._scale * picture.floor_height])
        self._robot.place(picture.state, self._offset)
        if self._ghost:
            self._ghost.place(picture.ghost, self._offset)
        if picture.focus is not None:
            self._focus = picture.focus
        self._scenery.show(picture.objects, self._focus, self._offset)
        focus = self._scale * self._focus
        position = floor_position(self._floor_axes, focus, self._square_side, self._floor_z, _FLOOR_GAP).tolist()
        if position != self._floor_position:
            for body in self._floor_bodies:
                self._client.resetBasePositionAndOrientation(body, position, to_quaternion(self._floor_axes).tolist())
            self._floor_position = position
