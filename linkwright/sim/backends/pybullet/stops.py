"""Hard joint limits.

PyBullet's own limit acts only on a joint that is already past it, and the direct solver gets an upper one wrong. So a
step in which a joint would pass its limit is taken again, with the joint's motor bringing it exactly to the limit. The
motor holds it there until it would have to pull.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.ranges import Range, joint_range
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.residuals import SMOOTH
from linkwright.sim.backends.pybullet.world import MOTOR_TORQUES, POSITIONS, UNLIMITED, Reading, World
from linkwright.trajectory.events import EventLog

_MARGIN = 1e-11  # in PyBullet's units; a joint that merely rests on its limit may pass it by this
_MOST_RELEASES = 32  # of one joint in one step; the solver's own error could make a stop come and go for ever


def _on_heaviest(world: World, name: str, found: Range) -> tuple[int, Range]:
    """Of a joint and those that mimic it, the column of the one with most inertia, and its range in PyBullet's units.

    The iterative solver would take very long to stop a heavy joint through a gear from a light one.
    """
    robot, column = world.robot, world.robot.joint_index(name)
    gearing, offsets = robot.gearing
    ratios = gearing[:, robot.independent.index(name)]
    if np.count_nonzero(ratios) > 1:
        apart = replace(robot, joints=tuple(replace(joint, mimic=None) for joint in robot.joints))
        inertias = np.diag(mass_matrix(apart, unit_motions(apart, world.scenario.engine_start.positions)))[6:]
        column = int((ratios**2 * inertias).argmax())
    ratio, offset, unit = (float(values[column]) for values in (ratios, offsets, world.joint_units))
    first, second = ((ratio * end + offset) / unit for end in (found.lower, found.upper))
    if ratio < 0:
        return column, Range(second, first, found.upper_joint, found.lower_joint)
    return column, Range(first, second, found.lower_joint, found.upper_joint)


class _Stop(NamedTuple):
    position: float
    side: float
    """1 for an upper limit, −1 for a lower."""
    joint: str
    """Whose limit it is."""


class Stops:
    """The limits of every independent joint that has any. `held` has the stops that act, by column of the joint."""

    def __init__(self, world: World, motors: Motors, log: EventLog) -> None:
        self._world = world
        self._motors = motors
        self._log = log
        self._ranges: dict[int, Range] = {}
        self._prescribed: set[int] = set()
        self._releases: Counter[int] = Counter()
        self.held: dict[int, _Stop] = {}
        for name in world.robot.independent:
            found = joint_range(world.robot, name, world.scenario.engine_start.positions)
            if math.isfinite(found.lower) or math.isfinite(found.upper):
                column, found = _on_heaviest(world, name, found)
                self._ranges[column] = found
                if name in world.scenario.prescribed:
                    self._prescribed.add(column)

    def revise(self, before: Reading, after: Reading) -> bool:
        """Whether the step must be taken again, because a stop pulled on its joint or a joint passed its limit.

        One stop is changed at a time. The joint that passed its limit first is held, since that may keep the others
        inside theirs. Once a stop has pulled, the lowest column goes first (Murty's rule), so that stops which act on
        each other cannot take turns for ever.
        """
        if not self._ranges:
            return False
        passed = self._passed(after)
        pulling = [
            column
            for column, stop in self.held.items()
            if stop.side * after[MOTOR_TORQUES][column] > 0 and self._releases[column] < _MOST_RELEASES
        ]
        if pulling or (passed and self._releases):
            column = min([*passed, *pulling])
        elif passed:
            start, end = before[POSITIONS], after[POSITIONS]
            column = min(
                passed, key=lambda each: (passed[each].position - start[each]) / (end[each] - start[each] or 1)
            )
        else:
            return False
        if column in passed:
            self.held[column] = passed[column]
        else:
            del self.held[column]
            self._releases[column] += 1
            self._motors.apply_friction()
        return True

    def _passed(self, reading: Reading) -> dict[int, _Stop]:
        """By column, the stops that free joints are beyond."""
        positions, passed = reading[POSITIONS], {}
        for column, limits in self._ranges.items():
            if positions[column] > limits.upper + _MARGIN and column not in self.held:
                passed[column] = _Stop(limits.upper, 1.0, limits.upper_joint)
            elif positions[column] < limits.lower - _MARGIN and column not in self.held:
                passed[column] = _Stop(limits.lower, -1.0, limits.lower_joint)
        return passed

    def send(self) -> None:
        """Make the motors of the held joints take them to their stops."""
        client, count = self._world.client, len(self.held)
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

    def misses(self, reading: Reading) -> list[tuple[float, int]]:
        """How far each held joint ended from its stop, with its column."""
        return [(abs(reading[POSITIONS][column] - stop.position), column) for column, stop in self.held.items()]

    def after_step(self, reading: Reading, time: float) -> None:
        """The last attempt stands. The drive of a prescribed joint gets a new try at every step."""
        if self.held or self._releases:
            pulls = {stop.joint: stop.side * reading[MOTOR_TORQUES][column] for column, stop in self.held.items()}
            strongest_push = -min(pulls.values(), default=0.0)
            for joint, pull in pulls.items():
                self._log.add("limit", joint, time)
                if pull > SMOOTH.needed * strongest_push > 0:
                    self._log.add("unconverged", joint, time)
            self.held = {column: stop for column, stop in self.held.items() if column not in self._prescribed}
            self._releases.clear()
