"""Numeric poses and velocities of links, for placing, measuring and drawing a robot. Leading axes are batches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import axis_angle, rotate
from linkwright.robots.description import Robot


@dataclass(frozen=True)
class RobotState:
    """The state of a robot: its root link's pose and velocity, and the positions and speeds of its moving joints.

    The shapes below are for one instant, such as `scenario.start`. A state that holds many, such as one for each
    sample of a run, has a leading axis on every array, and can be indexed.
    """

    root: Frame
    """The root link's pose and velocity, in world axes."""
    positions: Array
    """The joint positions in rad or m, in the order of `robot.joint_names`, of shape (joints,)."""
    speeds: Array
    """The joint speeds in rad/s or m/s, in the same order, of shape (joints,)."""

    def __getitem__(self, rows: int | slice | NDArray[np.int_] | None) -> "RobotState":
        """Select one instant, or a slice of them, from a state that holds many. None makes one instant a row."""
        root = self.root
        frame = Frame(root.xyz[rows], root.rotation[rows], root.velocity[rows], root.angular_velocity[rows])
        return RobotState(frame, self.positions[rows], self.speeds[rows])

    def frames(self, robot: Robot) -> list[Frame]:
        """Compute the forward kinematics.

        Args:
            robot: The robot whose state this is.

        Returns:
            The world pose and velocity of every link, in the order of `robot.link_names`.
        """
        return link_frames(robot, self.root, self.positions, self.speeds)

    def point(self, robot: Robot, link: str, xyz: ArrayLike) -> Array:
        """Return the world position of a point of a link.

        Args:
            robot: The robot whose state this is.
            link: The link's name.
            xyz: The point in the link's frame, in m, of shape (3,), or with one row for each instant.

        Returns:
            The position in m, of shape (3,), or with one row for each instant.

        Raises:
            InputError: There is no such link, or `xyz` is not numbers of a fitting shape.
        """
        frame = self.frames(robot)[robot.link_index(link)]
        try:
            return frame.point(xyz)
        except (TypeError, ValueError):
            raise InputError(f"xyz: got {xyz!r}; give three coordinates in the frame of link '{link}'") from None

    def centre_of_mass(self, robot: Robot) -> Array:
        """Return the world position of the whole robot's centre of mass.

        Args:
            robot: The robot whose state this is.

        Returns:
            The position in m, of shape (3,), or with one row for each instant.

        Raises:
            InputError: The robot has no mass.
        """
        require_some_mass(robot)
        pairs = zip(robot.links, self.frames(robot), strict=True)
        first_moments = [link.mass * frame.point(link.com) for link, frame in pairs]
        return np.sum(np.broadcast_arrays(*first_moments), 0) / robot.mass


def state_in_axes(state: RobotState, axes: Array) -> RobotState:
    """Return a state as seen from other axes at the world's origin, which are the columns of `axes`."""
    return RobotState(in_axes(state.root, axes), state.positions, state.speeds)


def require_some_mass(robot: Robot) -> None:
    """Refuse a robot that has no centre of mass."""
    if not robot.mass:
        raise InputError(f"robot '{robot.name}' has no mass; give its links an <inertial>, or set estimate_inertia")


def rigid_body_roots(robot: Robot) -> dict[str, str]:
    """Return for each link the link nearest the root of those that fixed joints join to it, which may be itself."""
    roots = {robot.link_names[0]: robot.link_names[0]}
    for joint in robot.joints:
        roots[joint.child] = roots[joint.parent] if joint.kind == "fixed" else joint.child
    return roots


def frames_at_zero(robot: Robot) -> dict[str, Frame]:
    """Return each link's frame by name, with the root at the world's origin and every moving joint at zero."""
    zeros = np.zeros(len(robot.moving))
    root = Frame(np.zeros(3), np.eye(3), np.zeros(3), np.zeros(3))
    return dict(zip(robot.link_names, link_frames(robot, root, zeros, zeros), strict=True))


def carrying_joints(robot: Robot) -> Array:
    """Return a (links, moving joints) matrix with 1 where the joint lies between the link and the root, else 0."""
    rows = {robot.link_names[0]: np.zeros(len(robot.moving))}
    for joint in robot.joints:
        rows[joint.child] = rows[joint.parent] + [other is joint for other in robot.moving]
    return np.array([rows[name] for name in robot.link_names])


def link_frames(robot: Robot, root: Frame, positions: Array, speeds: Array) -> list[Frame]:
    """Return the frame of every link, given the root's frame and the positions and speeds of the moving joints."""
    frames = {robot.links[0].name: root}
    column = 0
    for joint in robot.joints:
        parent = frames[joint.parent]
        xyz = parent.point(joint.xyz)
        rotation = parent.rotation @ joint.rotation
        sliding_velocity = np.zeros(3)
        angular_velocity = parent.angular_velocity
        if joint.kind != "fixed":
            axis = rotate(rotation, joint.axis)
            position = positions[..., column]
            speed = speeds[..., column, None]
            column += 1
            if joint.kind == "prismatic":
                xyz = xyz + axis * position[..., None]
                sliding_velocity = axis * speed
            else:
                rotation = rotation @ axis_angle(joint.axis, position)
                angular_velocity = angular_velocity + axis * speed
        frames[joint.child] = Frame(xyz, rotation, parent.velocity_at(xyz) + sliding_velocity, angular_velocity)
    return list(frames.values())
