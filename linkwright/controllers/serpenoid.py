"""A snake that steers toward waypoints by bending its travelling wave."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Positive, Vec2


class Serpenoid(FeedbackConfig):
    """The keys of the kind of controller `serpenoid`: a travelling wave that steers by its offset.

    The root link is the head and points along its x axis. The joints follow it in order, and turn about their links' z.
    """

    drives: ClassVar[tuple[str, ...]] = ("prescribed", "servo")

    amplitude: float
    lag: float
    """The phase by which each joint follows the one before it, in rad."""
    omega: Positive = 1.0
    waypoints: tuple[Vec2, ...] = ()
    """World positions (x, y) for the centre of mass to visit in turn, in m."""
    tolerance: Positive = 0.1
    """How near to a waypoint counts as reaching it, in m."""
    gain: NonNegative = 0.3
    """The steering offset for each radian of heading error."""
    max_offset: NonNegative = 0.25
    """The largest steering offset, in rad."""
    offset: float = 0.0
    """A constant offset of every joint, in rad. A positive one turns right."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        return lambda: SerpenoidLaw(self, context)


class SerpenoidLaw:
    """One run of the serpenoid controller. Each call takes the measured state and returns joint positions.

    The wave grows from zero while the starting positions fade out, and it comes to rest after the last waypoint.
    """

    def __init__(self, table: Serpenoid, context: ControllerContext) -> None:
        self.table = table
        """The controller's keys, which a live session can replace between calls."""
        self._period = context.period
        self._waypoints_reached = 0
        self._phase = 0.0
        self._start_positions: Array | None = None
        self._filters = np.array([[0.0, 0.0, table.lag, table.omega, 1.0]] * 2)
        """Two first-order filters in series, each of (amplitude, offset, lag, omega, weight of the start positions)."""
        self._axis_signs = np.array([np.sign(joint.axis[2]) for joint in context.plant.driven])

    def __call__(self, state: State) -> Array:
        table = self.table
        wanted_offset = table.offset
        wanted_omega = table.omega
        if self._waypoints_reached < len(table.waypoints):
            wanted_offset -= self._steer(state)
        elif table.waypoints:
            wanted_omega = 0.0

        parameters = np.array([table.amplitude, wanted_offset, table.lag, wanted_omega, 0.0])
        for filtered in self._filters:  # filtering twice keeps the joint speeds continuous
            filtered += (parameters - filtered) * min(1.0, table.omega * self._period)
            parameters = filtered
        amplitude, offset, lag, omega, start_weight = parameters

        self._phase += omega * self._period
        if self._start_positions is None:
            self._start_positions = state.positions
        wave = offset + amplitude * np.sin(self._phase - lag * np.arange(len(self._axis_signs)))
        return start_weight * self._start_positions + self._axis_signs * wave

    def _steer(self, state: State) -> float:
        """Return the steering toward the next waypoint, positive to the left, and count the waypoint if it is near."""
        table = self.table
        links = state.robot.links
        frames = state.posture.frames(state.robot)
        masses = np.array([link.mass for link in links])
        link_centres = np.array([frame.point(link.com) for link, frame in zip(links, frames, strict=True)])
        centre = masses @ link_centres / masses.sum()
        heading = masses @ [frame.rotation[:, 0] for frame in frames]  # the links' x axes, weighted by mass
        to_waypoint = complex(*(table.waypoints[self._waypoints_reached] - centre[:2]))
        heading_error = np.angle(to_waypoint / complex(*heading[:2]))
        if abs(to_waypoint) < table.tolerance:
            self._waypoints_reached += 1
            state.report(f"waypoint {self._waypoints_reached} was reached")
        return np.clip(table.gain * heading_error, -table.max_offset, table.max_offset)
