"""A robot in its world: what the equations and a controller know of a scenario."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.config import Vec3
from linkwright.core.rotations import from_rpy
from linkwright.elements import Load, Support
from linkwright.elements.base import BuiltinElement
from linkwright.elements.user import UserElements
from linkwright.robots.description import Joint, Robot
from linkwright.robots.kinematics import RobotState, state_in_axes


@dataclass(frozen=True, eq=False)
class Plant:
    """The system that is controlled: a robot, its world, and which of its joints are driven."""

    robot: Robot
    """The links, joints and tags."""
    free_base: bool
    """Whether the root link is free to move, as opposed to fixed to the world."""
    ground: bool
    """Whether there is a ground plane through the origin."""
    gravity: Vec3
    """The acceleration of gravity in world axes, in m/s²."""
    loads: tuple[Load, ...]
    """The scenario's constant forces and pushes."""
    tilt: tuple[float, ...]
    """The root's roll and pitch at the start, in rad, measured from the ground."""
    joints: tuple[str, ...] = ()
    """The names of the driven joints."""
    prescribed: tuple[str, ...] = ()
    """Those of them whose motion is given, in the same order. The others are given their efforts."""
    user_elements: UserElements | None = None
    """The scenario's `[[elements]]`, if it has any. A controller's model leaves them out."""
    ground_axes: Array = field(default_factory=lambda: np.eye(3))
    """The rotation from the ground's axes to the world's. Its last column is the ground's normal."""
    ground_friction: float = 1.0
    """The factor by which the ground multiplies the friction coefficients of wheels and feet."""
    wind: Vec3 = (0.0, 0.0, 0.0)
    """The velocity of the fluid in world axes, in m/s."""

    @cached_property
    def active_elements(self) -> tuple[BuiltinElement, ...]:
        """The tags and loads that act on the robot. Wheels, casters and feet act only if there is a ground."""
        tags = [tag for tag in self.robot.tags if self.ground or not isinstance(tag, Support)]
        tags = [tag.on_ground(self.ground_friction) if isinstance(tag, Support) else tag for tag in tags]
        return (*tags, *self.loads)

    @property
    def pushes(self) -> list[Load]:
        """The loads that act for only a part of the time."""
        return [load for load in self.loads if load.is_push]

    @property
    def switching_times(self) -> list[float]:
        """The times after zero at which a push starts or stops, in order."""
        return sorted({time for load in self.pushes for time in (load.start, load.stop) if time})

    def in_ground_axes(self, state: RobotState) -> RobotState:
        """Return a state as seen from the ground's axes, in which the ground's plane is z = 0."""
        return state_in_axes(state, self.ground_axes)

    def without_pushes(self) -> "Plant":
        """Return the plant as a controller's model has it, to which pushes are disturbances."""
        return replace(self, loads=tuple(load for load in self.loads if not load.is_push)) if self.pushes else self

    @property
    def driven_indices(self) -> list[int]:
        """The index of each driven joint among the moving ones, which is its column in a run's joint arrays."""
        return [self.robot.joint_index(name) for name in self.joints]

    @property
    def driven(self) -> list[Joint]:
        """The driven joints, in the order of `joints`."""
        return [self.robot.moving[column] for column in self.driven_indices]


def level_rotation(plant: Plant) -> Array:
    """Return the root's starting rotation without its yaw: from its own axes to ahead, to the left and up."""
    return from_rpy((*plant.tilt, 0.0))
