"""A robot's visuals in a world that is never stepped."""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import to_quaternion
from linkwright.robots.appearance import visuals
from linkwright.robots.description import Joint, Link, Robot, Shape
from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.client import Client
from linkwright.sim.backends.pybullet.urdf import MAX_JOINTS, engine_urdf, link_indices, load_urdf

_AWAY = (0.0, 0.0, -1e4)


class DrawnRobot:
    """Drawn `scale` times its size, and all in `rgba` if that is given."""

    def __init__(self, client: Client, robot: Robot, scale: float, rgba: tuple[float, ...] | None = None) -> None:
        links, parts, welds = [], [], list[Joint]()
        for link, shapes in zip(robot.links, visuals(robot), strict=True):
            # The window gives a link one colour, so each further colour gets a link of its own.
            colours = list(dict.fromkeys(shape.rgba for shape in shapes))[1:]
            colours = [] if rgba else colours[: max(0, MAX_JOINTS - len(robot.joints) - len(welds))]
            links.append(_drawn(link.name, [shape for shape in shapes if shape.rgba not in colours]))
            for colour in colours:
                parts.append(_drawn(f"{link.name} {colour}", [shape for shape in shapes if shape.rgba == colour]))
                welds.append(Joint("", "fixed", link.name, parts[-1].name, np.zeros(3), np.eye(3), np.zeros(3)))
        urdf = engine_urdf(replace(robot, links=(*links, *parts), joints=(*robot.joints, *welds)), (), drawn=True)
        self._client, self._scale, self._body = client, scale, load_urdf(client, urdf, robot.name, globalScaling=scale)
        indices = link_indices(client, self._body)
        self._joints = [indices[robot.link_index(joint.child)] for joint in robot.moving]
        self._units = np.array([scale if joint.kind == "prismatic" else 1.0 for joint in robot.moving])
        for index in (-1, *indices.values()) if rgba else ():
            client.changeVisualShape(self._body, index, rgbaColor=rgba)

    def place(self, posture: RobotState | None, shift: Array) -> None:
        """None hides it."""
        if posture is None:
            return self._client.resetBasePositionAndOrientation(self._body, _AWAY, (0, 0, 0, 1))
        if self._joints:
            self._client.resetJointStatesMultiDof(
                self._body, self._joints, (posture.positions * self._units)[:, None].tolist()
            )
        pose = self._scale * posture.root.xyz + shift, to_quaternion(posture.root.rotation)
        self._client.resetBasePositionAndOrientation(self._body, *(part.tolist() for part in pose))


def _drawn(name: str, shapes: list[Shape]) -> Link:
    return Link(name, 1.0, np.zeros(3), np.eye(3), tuple(shapes))
