"""What a feedback controller is told."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from linkwright.robots.description import Robot
from linkwright.robots.kinematics import Posture
from linkwright.robots.rotations import Array, to_rpy


@dataclass(frozen=True, eq=False)
class State:
    """The robot as its sensors report it. Poses and velocities are the root link's, in world axes."""

    time: float
    joints: tuple[str, ...]
    """The driven joints, in the order of `positions`, `speeds` and the command."""
    positions: Array
    speeds: Array
    robot: Robot
    posture: Posture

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
        return self.posture.frames(self.robot)[self.robot.link_index(link)].point(xyz)
