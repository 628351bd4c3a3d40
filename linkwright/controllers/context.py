"""What a controller needs to know of its scenario when it is built."""

from collections.abc import Callable
from dataclasses import dataclass

from linkwright.controllers.modes import DriveModes
from linkwright.core.files import Attachments
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.world.environment import Environment


@dataclass(frozen=True)
class ControllerContext:
    """The robot, the control period and the files that a controller is built with."""

    plant: Plant
    """The robot in its world, with the joints that this controller drives."""
    period: float
    """The time between two calls of a sampled controller, in s."""
    files: Attachments
    """Where the controller reads the files that its table names."""
    start: Callable[[], RobotState]
    """Works out the state in which the robot starts under a feedback controller."""
    modes: DriveModes
    """The drive of each driven joint."""
    environment: Environment
    """The ground and the objects."""
    duration: float
    """The scenario's duration, in s. A run that is stepped by hand can go on after it."""
    position_noise: float
    """The standard deviation of the noise on the readings of the driven joints' positions, in rad or m."""
    delay: float
    """The age of the readings, in s."""
    mode_names: tuple[str, ...] = ()
    """The names of the shape modes, if the gait gives their amplitudes."""

    @property
    def joint_count(self) -> int:
        """The number of driven joints."""
        return len(self.plant.joints)

    @property
    def signals(self) -> tuple[int, str]:
        """How many signals a gait's keys describe, and the key that lists what they are of: "joints" or "modes"."""
        return (len(self.mode_names), "modes") if self.mode_names else (self.joint_count, "joints")
