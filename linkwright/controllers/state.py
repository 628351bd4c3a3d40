"""What a feedback controller is told."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array
from linkwright.core.rotations import to_rpy
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState


class ClosestPoints(NamedTuple):
    """Pairs of links that are near each other, one a row."""

    links: NDArray[np.int_]
    """Their places in `robot.link_names`; −1 is the ground."""

    points: Array
    normals: Array
    """From the second link toward the first."""

    distances: Array


@dataclass(frozen=True, eq=False)
class State:
    """The robot as its sensors report it. Poses and velocities are the root link's, in world axes."""

    time: float
    joints: tuple[str, ...]
    """The driven joints, in the order of `positions`, `speeds` and the command."""
    positions: Array
    speeds: Array
    robot: Robot
    posture: RobotState
    closest_points: Callable[[RobotState, float], ClosestPoints]
    """The pairs of the robot's links within a distance, in any posture. Only the engine offers this."""

    report: Callable[[str], None]
    """Put a remark among the run's events."""

    log: Callable[[str, ArrayLike], None]
    """`log(name, value)` puts a number or an array into the run, as the channel `name`.

    A value holds until the next one is logged, and the channel is NaN before the first. Its shape must not change.
    """

    @property
    def xyz(self) -> Array:
        return self.posture.root.xyz

    @property
    def rpy(self) -> Array:
        return to_rpy(self.posture.root.rotation)

    @property
    def velocity(self) -> Array:
        return self.posture.root.velocity

    @property
    def angular_velocity(self) -> Array:
        return self.posture.root.angular_velocity

    def joint(self, name: str) -> tuple[float, float]:
        """The position and speed of any moving joint."""
        column = self.robot.joint_index(name)
        return float(self.posture.positions[column]), float(self.posture.speeds[column])

    def point(self, link: str, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
        """The world position of a point given in a link's frame."""
        return self.posture.point(self.robot, link, xyz)
