"""All that the simulator asks of a physics engine. `tests/sim/backends/test_contract.py` holds every engine to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints
from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import Forces, Site, SiteState
from linkwright.robots.description import Robot, Shape
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import Contacts, Surroundings

Command = Any
"""What the drives do in one step, in a back end's own form."""

ForceSource = Callable[[], Forces]
"""Gives the forces at the robot's present state. A back end that attempts a step again asks for them again."""

DIVERGED_SPEED = 1e6
"""A speed, in m/s or rad/s, at which a run counts as diverged."""


@dataclass(frozen=True)
class Steps:
    """Finished steps, one row each."""

    robot: Robot
    times: Array
    """When each began."""
    before: RobotState
    after: RobotState

    @cached_property
    def frames(self) -> dict[str, Frame]:
        """The frame of each link at the start of each step."""
        return dict(zip(self.robot.link_names, self.before.frames(self.robot), strict=True))


GROUND_NUMBER = -1
"""What stands for the ground among the numbers of links in `ClosestPoints.links`."""

Obstacles = Sequence[tuple[int, Shape]]
"""Fixed shapes, placed in the world, each with the negative number that stands for it in `ClosestPoints.links`."""


class ShapeSearch(Protocol):
    """Finds collision shapes that are near each other, in a world that is never stepped."""

    def closest_points(
        self, state: RobotState, distance: float, pairs: NDArray[np.bool_], grounded: NDArray[np.bool_]
    ) -> ClosestPoints:
        """The closest points within `distance`, in metres.

        Both masks are over the links that have collision shapes: `pairs` is a matrix that says which to hold against
        each other, and `grounded` says which to hold against the ground's plane. All are held against the obstacles.
        """

    def close(self) -> None:
        """Release the world."""


class Backend(ABC):
    """One run of a scenario's `engine_robot` in a physics engine. Everything that passes in or out is in SI units.

    A back end integrates the rigid bodies under gravity, with their joints' damping, friction, limits and mimics, their
    drives, their contacts, the world's objects, and its `constraints`. Controllers, other forces, the choice of the
    time step and the trajectory are the simulator's, and so are the same in every engine.
    """

    name: ClassVar[str]
    constraints: ClassVar[tuple[type[BuiltinElement], ...]]
    """The built-in constraints that it builds. The simulator refuses any other by name."""

    integrates_centre_of_mass: ClassVar[bool] = False
    """Whether a step changes the velocity of the root's centre of mass, as opposed to that of the root's origin."""

    steps_in_batches = False
    """Whether `step_batch` is quicker than `step`."""

    @abstractmethod
    def __init__(self, scenario: Scenario, sites: Sequence[Site], log: EventLog) -> None:
        """Load the robot. `sites` are those that will be read and pushed, and events go to `log`."""

    @abstractmethod
    def start(self, state: RobotState, time_step: float) -> None:
        """Place the robot in `state`, with its velocity changed by the impulse that its constraints and gait need.

        This can be called again until the first `step`, whose length will be `time_step`.
        """

    @abstractmethod
    def commands(self, signal: Array, time_step: float) -> Sequence[Command] | Array:
        """Get ready for steps of this length, and convert their commands. This changes no state of the robot.

        `signal` has one row a step, and one column a driven joint: its torque in that step or, if it is prescribed,
        its position at the end. If the scenario has no controller, there are either no columns, or torques for all
        independent joints.
        """

    @abstractmethod
    def step(self, command: Command, forces: ForceSource | None, time: float) -> None:
        """Take the step that starts at `time`. The `forces` act in this step alone."""

    def step_batch(self, commands: Sequence[Command] | Array, times: Sequence[float]) -> None:
        """Take steps without forces that start at `times`, with the same result as `step` gives, to the bit."""
        for command, time in zip(commands, times, strict=True):
            self.step(command, None, time)

    @abstractmethod
    def preview(self, command: Command, forces: ForceSource | None, time: float) -> RobotState:
        """The state in which `step` would end. The robot stays where it is, and nothing is recorded."""

    @abstractmethod
    def state(self) -> RobotState:
        """The present state."""

    @abstractmethod
    def is_bounded(self) -> bool:
        """A quick test: True only if every speed is a number below `DIVERGED_SPEED`. A sound state may fail it."""

    @abstractmethod
    def link_frame(self, link: str) -> Frame:
        """The present pose and velocity of a link's frame."""

    @abstractmethod
    def joint_state(self, joint: str) -> tuple[float, float]:
        """The present position and speed of a moving joint."""

    @abstractmethod
    def rotor_speed(self, joint: str) -> float:
        """The present speed of a joint's rotor divided by its gear ratio. Without backlash, that is the joint's."""

    @abstractmethod
    def mark_full_voltage(self, joints: Sequence[str]) -> None:
        """Tell the `SupplyMeter` that the motors of these joints were on their torque-speed lines in the last step."""

    @abstractmethod
    def site_states(self, sites: Sequence[Site]) -> Sequence[SiteState]:
        """The present states of some of the sites."""

    @abstractmethod
    def efforts(self) -> Array:
        """The effort of each moving joint's drive in the last step, as `record` will give it; zeros at first."""

    @abstractmethod
    def surroundings(self) -> Surroundings:
        """The contacts of the last step, and the present state of the objects. This is quick until they are read."""

    @abstractmethod
    def cast_rays(self, starts: Array, ends: Array) -> Array:
        """For rows of world points, how far along each ray the ground or an object is, from 0 to 1; 1 if neither is.

        Rays pass through the robot.
        """

    @abstractmethod
    def history(self) -> RobotState:
        """One row for the state at the last `record` or `start`, and one after each step since. Rows can be NaN."""

    @abstractmethod
    def record(self, steps: Steps) -> dict[str, Array]:
        """The drives' "efforts" and the channels of its `constraints` in the first steps of the `history`.

        With actuators, it also has the arrays of a `SupplyMeter`, whose last axis is a step's start and its end.

        Their events are logged, and the history starts again. Steps are left out only if the run ends there.
        """

    @abstractmethod
    def object_history(self) -> Frame | None:
        """The frames of the free objects, with the rows of `history` and a column for each; None if there are none."""

    @abstractmethod
    def shape_contacts(self) -> Contacts | None:
        """The contacts in every step of the last `record` whose first body touches with a shape, and not a support."""

    @abstractmethod
    def recorded_contacts(self, rows: NDArray[np.int_], times: Array) -> Contacts | None:
        """The contacts in some of the steps of the last `record`, in ascending order, each labelled with its time.

        It is None if only supports can touch, and only a plane, since their channels then say it all.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the engine's world. `state`, `history` and `record` still work."""

    @staticmethod
    @abstractmethod
    def shape_search(scenario: Scenario, obstacles: Obstacles = ()) -> ShapeSearch:
        """A search among the collision shapes of the scenario's robot."""
