"""Numeric poses and velocities of links, for placing, measuring and drawing a robot. Leading axes are batches."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linkwright.errors import InputError
from linkwright.robots.description import Robot
from linkwright.robots.rotations import Array, about, turn


def cross(a: Array, b: Array) -> Array:
    """`np.cross` along the last axis, without its overhead on small arrays."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def finite_vector(name: str, values: ArrayLike, count: int) -> Array:
    """A user's argument `name` as an array of `count` finite numbers, or an `InputError`."""
    with suppress(TypeError, ValueError):
        array = np.atleast_1d(np.asarray(values, dtype=float))
        if array.shape == (count,) and np.isfinite(array).all():
            return array
    raise InputError(f"{name}: got {values!r}; give {count} finite numbers")


@dataclass(frozen=True)
class Frame:
    """A link frame's pose and velocity, all in world axes."""

    xyz: Array
    rotation: Array
    velocity: Array
    angular_velocity: Array

    def point(self, local: ArrayLike) -> Array:
        return self.xyz + turn(self.rotation, local)

    def velocity_at(self, point: Array) -> Array:
        """The velocity of the link's material at a world position."""
        return self.velocity + cross(self.angular_velocity, point - self.xyz)


@dataclass(frozen=True)
class Posture:
    """The root's frame, and the positions and speeds of the moving joints."""

    root: Frame
    positions: Array
    speeds: Array

    def __getitem__(self, rows: int | slice) -> "Posture":
        """Rows of a posture that holds one for each time."""
        root = self.root
        frame = Frame(root.xyz[rows], root.rotation[rows], root.velocity[rows], root.angular_velocity[rows])
        return Posture(frame, self.positions[rows], self.speeds[rows])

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
            axis, position, speed = turn(rotation, joint.axis), positions[..., column], speeds[..., column, None]
            column += 1
            if joint.kind == "prismatic":
                xyz, sliding = xyz + axis * position[..., None], axis * speed
            else:
                rotation, spin = rotation @ about(joint.axis, position), spin + axis * speed
        frames[joint.child] = Frame(xyz, rotation, parent.velocity_at(xyz) + sliding, spin)
    return list(frames.values())
