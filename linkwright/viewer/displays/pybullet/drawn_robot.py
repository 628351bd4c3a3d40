"""A robot's visual shapes in a PyBullet world that is only drawn, never stepped."""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import to_quaternion
from linkwright.robots.appearance import visuals
from linkwright.robots.description import Joint, Link, Robot, Shape
from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.client import Client
from linkwright.sim.backends.pybullet.urdf import MAX_JOINTS, engine_urdf, link_indices, load_urdf

_OUT_OF_SIGHT = (0.0, 0.0, -1e4)
_BASE_INDEX = -1  # PyBullet's index of the root link


class DrawnRobot:
    """A copy of the robot for drawing, at `scale` times its size, and all in the colour `rgba` if that is given."""

    def __init__(self, client: Client, robot: Robot, scale: float, rgba: tuple[float, ...] | None = None) -> None:
        self._client = client
        self._scale = scale
        urdf = engine_urdf(_visual_robot(robot, split_colours=not rgba), (), drawn=True)
        self._body = load_urdf(client, urdf, robot.name, globalScaling=scale)
        indices = link_indices(client, self._body)
        self._joint_indices = [indices[robot.link_index(joint.child)] for joint in robot.moving]
        self._joint_scales = np.array([scale if joint.kind == "prismatic" else 1.0 for joint in robot.moving])
        if rgba:
            for index in (_BASE_INDEX, *indices.values()):
                client.changeVisualShape(self._body, index, rgbaColor=rgba)

    def place(self, state: RobotState | None, offset: Array) -> None:
        """Put the robot in a state, moved by `offset` in scene units. A state of None hides it."""
        if state is None:
            self._client.resetBasePositionAndOrientation(self._body, _OUT_OF_SIGHT, (0, 0, 0, 1))
            return
        if self._joint_indices:
            positions = state.positions * self._joint_scales
            self._client.resetJointStatesMultiDof(self._body, self._joint_indices, positions[:, None].tolist())
        xyz = self._scale * state.root.xyz + offset
        quaternion = to_quaternion(state.root.rotation)
        self._client.resetBasePositionAndOrientation(self._body, xyz.tolist(), quaternion.tolist())


def _visual_robot(robot: Robot, split_colours: bool) -> Robot:
    """Return the robot with its visuals as the links' shapes.

    The window draws a link in a single colour. With `split_colours`, each further colour of a link therefore gets a
    welded link of its own, as far as PyBullet's limit on joints allows.
    """
    links = []
    extra_links = []
    welds: list[Joint] = []
    for link, shapes in zip(robot.links, visuals(robot), strict=True):
        extra_colours = []
        if split_colours:
            joints_left = max(0, MAX_JOINTS - len(robot.joints) - len(welds))
            colours = list(dict.fromkeys(shape.rgba for shape in shapes))
            extra_colours = colours[1 : 1 + joints_left]
        links.append(_visual_link(link.name, [shape for shape in shapes if shape.rgba not in extra_colours]))
        for colour in extra_colours:
            extra_link = _visual_link(f"{link.name} {colour}", [shape for shape in shapes if shape.rgba == colour])
            extra_links.append(extra_link)
            welds.append(Joint("", "fixed", link.name, extra_link.name, np.zeros(3), np.eye(3), np.zeros(3)))
    return replace(robot, links=(*links, *extra_links), joints=(*robot.joints, *welds))


def _visual_link(name: str, shapes: list[Shape]) -> Link:
    """Return a link with those shapes and a placeholder mass and inertia."""
    return Link(name, 1.0, np.zeros(3), np.eye(3), tuple(shapes))
