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
from linkwright.sim.motors import Motors
from linkwright.sim.world import MOTOR_TORQUES, POSITIONS, UNLIMITED, Reading, World
from linkwright.trajectory.events import EventLog

_MARGIN = 1e-11  # in PyBullet's units; a joint that merely rests on its limit may pass it by this
_MOST_RELEASES = 2  # of one joint in one step, which keeps stops that act on each other from taking turns for ever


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
        self._bounds = [(column, r.lower - _MARGIN, r.upper + _MARGIN) for column, r in self._ranges.items()]

    def revise(self, before: Reading, after: Reading) -> bool:
        """Whether the step must be taken again, because a stop pulled on its joint or a joint passed its limit."""
        return bool(self._bounds) and (self._release(after) or self._catch(before, after))

    def _release(self, reading: Reading) -> bool:
        pulling = [
            column
            for column, stop in self.held.items()
            if stop.side * reading[MOTOR_TORQUES][column] > 0 and self._releases[column] < _MOST_RELEASES
        ]
        for column in pulling:
            del self.held[column]
            self._releases[column] += 1
        if pulling:
            self._motors.apply_friction()
        return bool(pulling)

    def _catch(self, before: Reading, after: Reading) -> bool:
        """Hold the joint that passed its limit first. That may keep the others inside theirs."""
        positions, passed = after[POSITIONS], []
        for column, lower, upper in self._bounds:
            if (positions[column] < lower or positions[column] > upper) and column not in self.held:
                start, end, limits = before[POSITIONS][column], positions[column], self._ranges[column]
                if end > upper:
                    stop = _Stop(limits.upper, 1.0, limits.upper_joint)
                else:
                    stop = _Stop(limits.lower, -1.0, limits.lower_joint)
                passed.append(((stop.position - start) / (end - start) if end != start else 0.0, column, stop))
        if passed:
            _, column, stop = min(passed)
            self.held[column] = stop
        return bool(passed)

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

    def after_step(self, time: float) -> None:
        """The last attempt stands. The drive of a prescribed joint gets a new try at every step."""
        if self.held or self._releases:
            for stop in self.held.values():
                self._log.add("limit", stop.joint, time)
            self.held = {column: stop for column, stop in self.held.items() if column not in self._prescribed}
            self._releases.clear()
