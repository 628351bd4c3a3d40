"""A locomotor that follows a planned route by choosing each cycle of its gait from a family."""

import math
from collections.abc import Callable
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law, minimum_jerk
from linkwright.controllers.gait_table import BLEND, FamilyConfig, GaitTable, pose_errors, step_shapes
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import Positive, Vec2, Vec3
from linkwright.core.errors import InputError
from linkwright.core.groups import SE2
from linkwright.robots.plant import level_rotation

REACHED = "the goal was reached"
"""The remark that is added when the robot has stopped within the tolerances."""

_MOST_STEPS = 10_000
_LEAST_CALLS = 40  # in a cycle
_MOST_CALLS = 10_000_000  # in a cycle, since the commands for all of one are stored
_HORIZON = 6  # cycles
_PATH_WEIGHT = 5.0  # for a miss by one body length, against a change of the throttle by 1
_END_WEIGHT = 2.5  # for a miss of the goal by its tolerance
_AIM = 0.5  # the share of the tolerances within which the robot decides to stop
_DIFFERENCE = 1e-3  # of a control period, for the speeds
_OFF_ROUTE = 0.5  # body lengths
_NEUTRAL = np.zeros(2)


class RouteFollower(FeedbackConfig):
    """The keys of the kind of controller `route`, which `plan` writes."""

    drives: ClassVar[tuple[str, ...]] = ("velocity", "prescribed", "servo")

    goal: Vec3
    """The root's x and y in m, and its heading in rad, at which to stop."""
    tolerance: Positive
    """How near to the goal counts as reaching it, in m."""
    heading_tolerance: Positive
    """The same for the heading, in rad."""
    omega: Positive = 1.0
    """The gaits' angular frequency, in rad/s."""
    start: Vec3
    """The root's pose from which the route was planned."""
    steps: Annotated[tuple[Vec2, ...], Field(max_length=_MOST_STEPS)]
    """The steering angle in rad, and the throttle from −1 to 1, of each planned cycle."""
    family: FamilyConfig
    """The gaits, and the motion that each gives."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        table = GaitTable(self.family)
        if len(table.rest) != context.joint_count:
            raise InputError(
                f"family: is for {len(table.rest)} joints, and {context.joint_count} are driven; plan the route again "
                "for this robot"
            )
        for number, step in enumerate(self.steps):
            if (step < table.bounds[0]).any() or (step > table.bounds[1]).any():
                lowest, highest = table.bounds[:, 0]
                raise InputError(
                    f"steps.{number}: is {list(step)}; give a steering angle from {lowest:.4g} to {highest:.4g} and a "
                    "throttle from -1 to 1"
                )
        frequency = self.omega / (2 * np.pi)
        if not _LEAST_CALLS <= 1 / (frequency * context.period) <= _MOST_CALLS:
            raise InputError(
                f"rate: must give from {_LEAST_CALLS} to {_MOST_CALLS:,} calls in a cycle; give from "
                f"{_LEAST_CALLS * frequency * 1.005:.3g} to {_MOST_CALLS * frequency * 0.995:.3g}, or change omega"
            )
        end = SE2.compose(_planned_poses(self, table)[-1], SE2.inverse(table.entry))
        distance, angle = pose_errors(end, np.array(self.goal))
        if distance > self.tolerance or angle > self.heading_tolerance:
            raise InputError(
                f"goal: the steps end {distance:.3g} m and {angle:.3g} rad from it; plan the route again for this goal "
                "and these tolerances"
            )
        return lambda: _RouteLaw(self, table, context)

    def retune(self, law: "_RouteLaw", context: ControllerContext) -> Law:
        law.follow(self, GaitTable(self.family))
        return law


def _planned_poses(keys: RouteFollower, table: GaitTable) -> Array:
    return table.poses_after(SE2.compose(np.array(keys.start), table.entry), np.reshape(keys.steps, (-1, 2)))


def _distance_to_polyline(point: complex, corners: NDArray[np.complexfloating]) -> float:
    """The distance from a point to the straight lines between some corners, all given as complex numbers."""
    sides = np.diff(corners, append=corners[-1])
    shares = ((point - corners) * sides.conj()).real / (np.abs(sides) ** 2).clip(min=1e-300)
    return float(np.abs(corners + shares.clip(0, 1) * sides - point).min())


def _ramp(times: Array) -> Array:
    """The distance covered at a speed that rises from 0 to 1 with minimum jerk in unit time, and then stays."""
    rising = times.clip(0, 1)
    return rising**4 * (2.5 - 3 * rising + rising**2) + (times - 1).clip(min=0)


class _RouteLaw:
    """One run of the route follower. Each call takes the measured state, and returns joint speeds or positions.

    Shortly before a cycle ends, it predicts where that will leave the robot, and corrects the next few planned steps to
    rejoin the route. It then works out the joints' motion until the same point of the first of those.
    """

    def __init__(self, keys: RouteFollower, table: GaitTable, context: ControllerContext) -> None:
        self._context = context
        self._root_axis = level_rotation(context.plant)[0]
        """In the root's axes, the direction whose angle from world x is the heading."""
        self._step: Array | None = None
        """The step that is under way, or None if the robot is at rest or coming to rest."""
        self._positions = self._speeds = np.zeros((1, context.joint_count))
        """The joints' motion, at each call from the last decision to the next."""
        self._call = 0
        self._has_started = False
        self._next = 0
        """Which of the planned steps comes next."""
        self._distance_from_route = 0.0
        """That of the neutral pose at the last choice of a step, in m."""
        self.follow(keys, table)

    def follow(self, keys: RouteFollower, table: GaitTable) -> None:
        """Use these keys from the next decision on."""
        self._keys = keys
        self._table = table
        self._goal = np.array(keys.goal)
        self._steps = np.reshape(keys.steps, (-1, 2))
        self._poses = _planned_poses(keys, table)
        self._route = self._poses[:, :2] @ (1, 1j)
        """The planned positions as complex numbers. Unlike the poses, a final manoeuvre does not replace them."""
        self._next = min(self._next, len(self._steps))
        self._calls_per_blend = round(2 * BLEND * 2 * np.pi / keys.omega / self._context.period)

    def __call__(self, state: State) -> Array:
        if not self._has_started:
            self._has_started = True
            self._positions = state.positions[None]
        if self._call == len(self._positions) - 1:
            self._decide(state)
        if state.time + 1.5 * self._context.period > self._context.duration and len(self._positions) > 2:
            state.report(f"the run ends before the robot has stopped at the goal ({self._advice()})")
        error = self._positions[self._call] - state.positions
        self._call += 1
        speeds = self._speeds[self._call] + self._keys.omega * error
        return np.where(self._context.modes.is_velocity, speeds, self._positions[self._call])

    def _advice(self) -> str:
        """Say what to do about a run that ends too soon."""
        if self._distance_from_route > _OFF_ROUTE * self._table.length:
            return f"it is {self._distance_from_route:.2g} m off its route; lessen what disturbs it, or plan again"
        return "raise duration, if it is still advancing"

    def _decide(self, state: State) -> None:
        """Work out the joints' motion until the next decision."""
        table = self._table
        x_axis = state.posture.root.rotation @ self._root_axis
        measured = np.r_[state.xyz[:2], math.atan2(x_axis[1], x_axis[0])]
        last = self._positions[-1]
        neutral = step_shapes(table.gaits(0.0), 0.0, np.zeros(1))[0]
        if self._step is None and self._is_at_goal(measured, 1.0):
            state.report(REACHED)
            motions = [(np.array([last, last]), np.zeros((2, len(last))))]
        elif self._step is None:
            motions = [self._move(last, neutral)]
            self._step = _NEUTRAL
        elif (step := self._choose_step(table.neutral_pose_after(self._step, measured))) is None:
            motions = [self._blend(self._step, _NEUTRAL), self._move(neutral, table.rest)]
            self._step = None
        else:
            motions = [self._blend(self._step, step), self._middle(step)]
            self._step = step
        self._positions, self._speeds = (
            np.vstack([first, *(part[1:] for part in others)]) for first, *others in zip(*motions, strict=True)
        )
        self._call = 0
        state.log("route_step", _NEUTRAL if self._step is None else self._step)

    def _is_at_goal(self, pose: Array, share: float) -> bool:
        distance, angle = pose_errors(pose, self._goal)
        return distance <= share * self._keys.tolerance and angle <= share * self._keys.heading_tolerance

    def _choose_step(self, pose: Array) -> Array | None:
        """Return the step to take from a neutral pose, or None if it is time to stop."""
        table, keys = self._table, self._keys
        tolerance = min(keys.tolerance, keys.heading_tolerance * table.length / 2)
        self._distance_from_route = _distance_to_polyline(complex(*pose[:2]), self._route)
        # A robot that has fallen behind repeats steps, and one that is ahead skips some.
        near = np.arange(max(0, self._next - _HORIZON), min(len(self._poses), self._next + _HORIZON))
        misfits = table.distance(self._poses[near], pose) + tolerance / 4 * np.abs(near - self._next)
        first = int(near[misfits.argmin()])
        if first == len(self._steps):
            if self._is_at_goal(SE2.compose(pose, SE2.inverse(table.entry)), _AIM):
                return None
            steps = next(table.manoeuvres(pose, SE2.compose(self._goal, table.entry), tolerance / 10), None)
            if steps is None:
                return None
            self._steps, self._poses, first = steps, table.poses_after(pose, steps), 0
        planned = self._steps[first : first + _HORIZON]
        weights = np.full(len(planned), _PATH_WEIGHT)
        if first + len(planned) == len(self._steps):
            weights[-1] = _END_WEIGHT * table.length / tolerance
        self._next = first + 1
        targets = self._poses[first + 1 : first + 1 + _HORIZON]
        return table.corrected(pose, planned, targets, weights, table.bounds, iterations=8)[0]

    def _sampled(self, calls: int, shapes: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return the positions and speeds at each call, of a motion that is given over the times from 0 to 1."""
        times = np.linspace(0, 1, calls + 1)
        change = shapes(times + _DIFFERENCE / calls) - shapes(times - _DIFFERENCE / calls)
        return shapes(times), change / (2 * _DIFFERENCE * self._context.period)

    def _move(self, start: Array, end: Array) -> tuple[Array, Array]:
        """A straight line from rest to rest."""
        return self._sampled(
            2 * self._calls_per_blend, lambda times: start + np.outer(minimum_jerk(times), end - start)
        )

    def _middle(self, step: Array) -> tuple[Array, Array]:
        """A step between its two blends."""
        gait = self._table.gaits(step[0])
        calls = round(self._calls_per_blend * (1 - 2 * BLEND) / (2 * BLEND))
        return self._sampled(calls, lambda times: step_shapes(gait, step[1], BLEND + (1 - 2 * BLEND) * times))

    def _blend(self, old: Array, new: Array) -> tuple[Array, Array]:
        """The end of one step and the start of the next.

        The more they differ, the more the cycle slows down meanwhile. For a large change it pauses, so that the joints
        keep to the path for which the displacements hold.
        """
        difference = np.abs((new - old) / self._table.bounds[1]).sum()
        calls = round(self._calls_per_blend * min(1 + 4 * difference, 2.5 + difference))
        duration = calls / self._calls_per_blend  # in units of the time that it takes at full pace
        braking = min(duration / 3, 1.0)
        slowing = (duration - 1) / (duration - braking)

        def shapes(times: Array) -> Array:
            elapsed = duration * times
            lost = slowing * braking * (_ramp(elapsed / braking) - _ramp((elapsed - duration) / braking + 1))
            shares = BLEND * (2 * (elapsed - lost) - 1)
            weights = minimum_jerk(((elapsed - duration / 2) / max(duration - 2, 1) + 0.5).clip(0, 1))
            gaits = self._table.gaits(old[0] + weights * (new[0] - old[0]))
            before, after = (step_shapes(gaits, throttle, shares) for throttle in (old[1], new[1]))
            return before + weights[:, None] * (after - before)

        return self._sampled(calls, shapes)
