"""The measured state of the robot, which a feedback controller is given in every control period."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.frames import Frame
from linkwright.core.rotations import to_rpy
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.world.contacts import Contacts, Surroundings


class ClosestPoints(NamedTuple):
    """The closest points between collision shapes that are near each other, with one row for each pair of points."""

    links: NDArray[np.int_]
    """The indices of the two links in `robot.link_names`, of shape (pairs, 2).

    A second link of −1 is the ground with its terrain, and one of −2 − k is entry k of `world.objects`.
    """
    points: Array
    """The world positions of the point on the first link and that on the second, in m, of shape (pairs, 2, 3)."""
    normals: Array
    """Unit vectors in world axes, from the second link toward the first, of shape (pairs, 3)."""
    distances: Array
    """The distances between the shapes in m, negative where they overlap, of shape (pairs,)."""


def some_points(near: ClosestPoints, wanted: NDArray[np.bool_]) -> ClosestPoints:
    """Return the pairs of points for which `wanted` is true."""
    return ClosestPoints(near.links[wanted], near.points[wanted], near.normals[wanted], near.distances[wanted])


@dataclass(frozen=True, eq=False)
class State:
    """The robot as its sensors report it, which is what a controller is called with.

    The measurements include the controller's `position_noise`, `speed_noise` and `delay`. The pose and the velocities
    are those of the root link's URDF frame, in world axes. Where two units are given, the second is for a prismatic
    joint.
    """

    time: float
    """The present time in s from the start of the run. It is not delayed."""
    joints: tuple[str, ...]
    """The names of the driven joints, in the order of `positions`, `speeds` and the controller's command."""
    positions: Array
    """The positions of the driven joints in rad or m, of shape (joints,)."""
    speeds: Array
    """The speeds of the driven joints in rad/s or m/s, of shape (joints,)."""
    robot: Robot
    """The scenario's model of the robot, without the overrides of the `engine` table."""
    posture: RobotState
    """The measured state of the whole robot, including its passive joints, as whole-body control takes it."""
    closest_points: Callable[[RobotState, float], ClosestPoints]
    """`closest_points(posture, distance)` finds the links within `distance`, in m, of each other or of anything fixed.

    It takes any posture, and leaves out what `wholebody.Proximity` does. Only the engine has collision shapes: in the
    theory it raises `TheoryError`.
    """
    report: Callable[[str], None]
    """`report(text)` adds an event of the kind "remark" to the run. The same text is only kept the first time."""
    log: Callable[[str, ArrayLike], None]
    """`log(name, value)` records a number or an array in the run, as the channel `name`.

    A value holds until the next one is logged, and the channel is NaN before the first. Its shape must not change.
    """
    _plant: Plant | None = field(default=None, repr=False)
    _surroundings: Surroundings | None = field(default=None, repr=False)
    _readings: Mapping[str, Array] | None = field(default=None, repr=False)

    @property
    def contacts(self) -> Contacts:
        """The contacts in the engine's last time step, with their forces. There are none before the first step.

        Raises:
            TheoryError: This state comes from the theory, which does not give a controller its contacts.
        """
        if self._surroundings is None:
            raise TheoryError("the theory does not give a controller `state.contacts`; use the engine")
        return self._surroundings.contacts

    @property
    def objects(self) -> Mapping[str, Frame]:
        """The pose and velocity of each of the world's objects, by name."""
        return self._surroundings.objects if self._surroundings else {}

    @property
    def sensors(self) -> Mapping[str, Array]:
        """The latest reading of each of the scenario's `sensors`, by name.

        Raises:
            TheoryError: This state comes from the theory, which has no sensors.
        """
        if self._readings is None:
            raise TheoryError("the theory does not model `sensors`; use the engine")
        return self._readings

    @property
    def xyz(self) -> Array:
        """The root link's position in m, of shape (3,)."""
        return self.posture.root.xyz

    @property
    def rpy(self) -> Array:
        """The root link's fixed-axis roll, pitch and yaw in rad, of shape (3,)."""
        return to_rpy(self.posture.root.rotation)

    @property
    def velocity(self) -> Array:
        """The velocity of the root link's origin in m/s and world axes, of shape (3,)."""
        return self.posture.root.velocity

    @property
    def angular_velocity(self) -> Array:
        """The root link's angular velocity in rad/s and world axes, of shape (3,)."""
        return self.posture.root.angular_velocity

    def joint(self, name: str) -> tuple[float, float]:
        """Read any moving joint, whether it is driven or not.

        Args:
            name: The joint's name.

        Returns:
            Its position in rad or m, and its speed in rad/s or m/s.

        Raises:
            InputError: There is no such moving joint.
        """
        column = self.robot.joint_index(name)
        return float(self.posture.positions[column]), float(self.posture.speeds[column])

    def point(self, link: str, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
        """Return the world position of a point of a link.

        Args:
            link: The link's name.
            xyz: The point in the link's frame, in m. The default is the frame's origin.

        Returns:
            The position in m, of shape (3,).

        Raises:
            InputError: There is no such link, or `xyz` is not three numbers.
        """
        return self.posture.point(self.robot, link, xyz)


def plant_of(state: State) -> Plant:
    """Return the robot and world that a state was measured in, from which its models are derived."""
    if state._plant is None:
        raise InputError("this State does not come from a run, so its world is not known; give the scenario instead")
    return state._plant


def independent_copy(state: State) -> State:
    """A state for a user's code, which can change its arrays in place without affecting the run."""
    root = state.posture.root
    posture = RobotState(root.copy(), state.posture.positions.copy(), state.posture.speeds.copy())
    twin = object.__new__(State)  # the constructor of a frozen class would take as long as all the copying
    vars(twin).update(vars(state), positions=state.positions.copy(), speeds=state.speeds.copy(), posture=posture)
    return twin
