"""Numeric poses and velocities of links, for placing, measuring and drawing a robot. Leading axes are batches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle, rotate
from linkwright.robots.description import Robot


@dataclass(frozen=True)
class RobotState:
    """The root's frame, and the positions and speeds of the moving joints."""

    root: Frame
    positions: Array
    speeds: Array

    def __getitem__(self, rows: int | slice) -> "RobotState":
        """Rows of a posture that holds one for each time."""
        root = self.root
        frame = Frame(root.xyz[rows], root.rotation[rows], root.velocity[rows], root.angular_velocity[rows])
        return RobotState(frame, self.positions[rows], self.speeds[rows])

    def frames(self, robot: Robot) -> list[Frame]:
        return link_frames(robot, self.root, self.positions, self.speeds)

    def point(self, robot: Robot, link: str, xyz: ArrayLike) -> Array:
        """The world position of a point that a user gives in a link's frame."""
        frame = self.frames(robot)[robot.link_index(link)]
        try:
            return frame.point(xyz)
        except (TypeError, ValueError):
            raise InputError(f"xyz: got {xyz!r}; give three coordinates in the frame of link '{link}'") from None

    def centre_of_mass(self, robot: Robot) -> Array:
        pairs = zip(robot.links, self.frames(robot), strict=True)
        return (
            np.sum(np.broadcast_arrays(*(link.mass * frame.point(link.com) for link, frame in pairs)), 0) / robot.mass
        )


def carrying_joints(robot: Robot) -> Array:
    """One row a link and one column a moving joint: 1 where the joint is between the link and the root, else 0."""
    rows = {robot.link_names[0]: np.zeros(len(robot.moving))}
    for joint in robot.joints:
        rows[joint.child] = rows[joint.parent] + [other is joint for other in robot.moving]
    return np.array([rows[name] for name in robot.link_names])


def link_frames(robot: Robot, root: Frame, positions: Array, speeds: Array) -> list[Frame]:
    """The frame of every link, given the root's and those of the moving joints."""
    frames, column = {robot.links[0].name: root}, 0
    for joint in robot.joints:
        parent = frames[joint.parent]
        xyz, rotation = parent.point(joint.xyz), parent.rotation @ joint.rotation
        sliding, spin = np.zeros(3), parent.angular_velocity
        if joint.kind != "fixed":
            axis, position, speed = rotate(rotation, joint.axis), positions[..., column], speeds[..., column, None]
            column += 1
            if joint.kind == "prismatic":
                xyz, sliding = xyz + axis * position[..., None], axis * speed
            else:
                rotation, spin = rotation @ axis_angle(joint.axis, position), spin + axis * speed
        frames[joint.child] = Frame(xyz, rotation, parent.velocity_at(xyz) + sliding, spin)
    return list(frames.values())
