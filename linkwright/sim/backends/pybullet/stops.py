"""Enforces the position limits of joints as hard stops.

PyBullet's own limit acts only on a joint that is already past it, and the direct solver gets an upper one wrong. So a
step in which a joint would pass its limit is repeated, with the joint's motor bringing it exactly to the limit. The
motor holds it there until it would have to pull.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkwright.robots.ranges import Range, joint_range
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.residuals import SMOOTH
from linkwright.sim.backends.pybullet.world import MOTOR_TORQUES, POSITIONS, UNLIMITED, RawState, World
from linkwright.sim.backends.units import joint_inertias
from linkwright.trajectory.events import EventLog

_MARGIN = 1e-11  # in PyBullet's units; a joint that merely rests on its limit may pass it by this
_MAX_RELEASES = 32  # of one joint in one step; the solver's own error could make a stop come and go for ever
_MAX_RELEASES_AGAIN = 2  # of a joint that used up its releases in the last step too


def _range_of_heaviest(world: World, name: str, limits: Range) -> tuple[int, Range]:
    """Move the `limits` of a joint to whichever has most inertia, of that joint and those that mimic it.

    The iterative solver would take very long to stop a heavy joint through a gear from a light one.

    Returns:
        The column of the heaviest joint, and its range in PyBullet's units.
    """
    robot = world.robot
    column = robot.joint_index(name)
    gearing, offsets = robot.gearing
    ratios = gearing[:, robot.independent.index(name)]
    if np.count_nonzero(ratios) > 1:
        uncoupled = replace(robot, joints=tuple(replace(joint, mimic=None) for joint in robot.joints))
        inertias = joint_inertias(uncoupled, world.scenario.engine_start.positions)
        column = int((ratios**2 * inertias).argmax())
    ratio = float(ratios[column])
    offset = float(offsets[column])
    unit = float(world.joint_units[column])
    at_lower = (ratio * limits.lower + offset) / unit
    at_upper = (ratio * limits.upper + offset) / unit
    if ratio < 0:
        return column, Range(at_upper, at_lower, limits.upper_joint, limits.lower_joint)
    return column, Range(at_lower, at_upper, limits.lower_joint, limits.upper_joint)


class _Stop(NamedTuple):
    """One end of a joint's range, in PyBullet's units."""

    position: float
    side: float
    """1 for an upper limit, −1 for a lower."""
    joint: str
    """The name of the joint whose limit this is. It can be another joint than the one held, if they are geared."""


class JointStops:
    """The stops of all the independent joints that have position limits."""

    def __init__(self, world: World, motors: Motors, log: EventLog) -> None:
        self._world = world
        self._motors = motors
        self._log = log
        self._ranges: dict[int, Range] = {}
        self._prescribed: set[int] = set()
        self._releases: Counter[int] = Counter()
        self._max_releases: dict[int, int] = {}
        """The lower allowance of each joint that used up its releases in the last step, by column."""
        self.held: dict[int, _Stop] = {}
        """The stops at which joints are being held, by the joint's column."""
        for name in world.robot.independent:
            limits = joint_range(world.robot, name, world.scenario.engine_start.positions)
            if math.isfinite(limits.lower) or math.isfinite(limits.upper):
                column, limits = _range_of_heaviest(world, name, limits)
                self._ranges[column] = limits
                if name in world.scenario.prescribed:
                    self._prescribed.add(column)

    def revise(self, before: RawState, after: RawState) -> bool:
        """Hold a joint that passed its limit or release one that a stop pulled on, and return whether there was one.

        If so, the step must be repeated. One stop is changed at a time. The joint that passed its limit first is held,
        since that may keep the others inside theirs. Once a stop has pulled, the lowest column goes first (Murty's
        rule), so that stops which act on each other cannot take turns for ever.
        """
        if not self._ranges:
            return False
        passed = self._passed_stops(after)
        pulling = [
            column
            for column, stop in self.held.items()
            if stop.side * after[MOTOR_TORQUES][column] > 0 and self._may_release(column)
        ]
        if pulling or (passed and self._releases):
            column = min([*passed, *pulling])
        elif passed:
            column = _first_reached(passed, before, after)
        else:
            return False
        if column in passed:
            self.held[column] = passed[column]
        else:
            del self.held[column]
            self._releases[column] += 1
            self._motors.apply_friction()
        return True

    def _may_release(self, column: int) -> bool:
        """Return whether a joint has any releases left in this step."""
        return self._releases[column] < self._max_releases.get(column, _MAX_RELEASES)

    def _passed_stops(self, state: RawState) -> dict[int, _Stop]:
        """Return the stops that joints have passed without being held, by column."""
        positions = state[POSITIONS]
        passed = {}
        for column, limits in self._ranges.items():
            if positions[column] > limits.upper + _MARGIN and column not in self.held:
                passed[column] = _Stop(limits.upper, 1.0, limits.upper_joint)
            elif positions[column] < limits.lower - _MARGIN and column not in self.held:
                passed[column] = _Stop(limits.lower, -1.0, limits.lower_joint)
        return passed

    def send(self) -> None:
        """Make the motors of the held joints take them to their stops."""
        client = self._world.client
        count = len(self.held)
        client.setJointMotorControlArray(
            self._world.body,
            [self._world.joints[column] for column in self.held],
            client.POSITION_CONTROL,
            targetPositions=[stop.position for stop in self.held.values()],
            targetVelocities=[0.0] * count,
            forces=[UNLIMITED] * count,
            positionGains=[1.0] * count,
            velocityGains=[1.0] * count,
        )

    def position_errors(self, state: RawState) -> list[tuple[float, int]]:
        """Return how far each held joint ended from its stop, with its column."""
        return [(abs(state[POSITIONS][column] - stop.position), column) for column, stop in self.held.items()]

    def after_step(self, state: RawState, time: float) -> None:
        """Log the stops that acted, and release prescribed joints so that their drives try again in the next step."""
        if self.held or self._releases:
            pulls = {stop.joint: stop.side * state[MOTOR_TORQUES][column] for column, stop in self.held.items()}
            strongest_push = -min(pulls.values(), default=0.0)
            for joint, pull in pulls.items():
                self._log.add("limit", joint, time)
                if pull > SMOOTH.acceptable * strongest_push > 0:
                    self._log.add("unconverged", joint, time)
            self.held = {column: stop for column, stop in self.held.items() if column not in self._prescribed}
            self._max_releases = {
                column: _MAX_RELEASES_AGAIN for column in self._releases if not self._may_release(column)
            }
            self._releases.clear()


def _first_reached(passed: dict[int, _Stop], before: RawState, after: RawState) -> int:
    """Return the column of the joint that reached its stop earliest in the step."""
    start, end = before[POSITIONS], after[POSITIONS]

    def fraction_of_step(column: int) -> float:
        travel = end[column] - start[column]
        return (passed[column].position - start[column]) / (travel or 1)

    return min(passed, key=fraction_of_step)
