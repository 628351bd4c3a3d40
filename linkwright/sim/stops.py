"""Hard joint limits.

PyBullet's own limit acts only on a joint that is already past it. So a step in which a joint would pass its limit is
taken again, with the joint's motor bringing it exactly to the limit. From there PyBullet's limit holds it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkwright.robots.description import Robot
from linkwright.robots.inertia import mass_matrix, unit_motions
from linkwright.robots.rotations import Array
from linkwright.sim.world import POSITIONS, UNLIMITED, Reading, World
from linkwright.trajectory.events import EventLog

# In PyBullet's units. Its limit stands one margin beyond the joint's, so that a joint which merely rests on its limit
# is not held. A joint is stopped at two margins, and counts as passing its limit at three.
_MARGIN = 1e-11


class Range(NamedTuple):
    """How far a joint can move, and the names of the joints whose limits stop it."""

    lower: float
    upper: float
    lower_joint: str
    upper_joint: str


def joint_range(robot: Robot, name: str, start: Array) -> Range:
    """The range of an independent joint, within its own limits and those of the joints that mimic it.

    If the positions `start` put a follower beyond its limit, the range is widened to hold them.
    """
    column = robot.joint_index(name)
    lowers, uppers = [(robot.moving[column].lower, name)], [(robot.moving[column].upper, name)]
    for joint in robot.moving:
        if joint.mimic and joint.mimic.leader == name and joint.mimic.multiplier:
            ends = sorted((end - joint.mimic.offset) / joint.mimic.multiplier for end in (joint.lower, joint.upper))
            lowers.append((ends[0], joint.name))
            uppers.append((ends[1], joint.name))
    lower, lower_joint = max(lowers, key=lambda end: end[0])
    upper, upper_joint = min(uppers, key=lambda end: end[0])
    return Range(min(lower, float(start[column])), max(upper, float(start[column])), lower_joint, upper_joint)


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


class Stops:
    """The limits of every independent joint that has any. `arriving` holds those that a joint reaches in this step."""

    def __init__(self, world: World, log: EventLog) -> None:
        self._world = world
        self._log = log
        self._ranges: dict[int, Range] = {}
        self.arriving: dict[int, tuple[float, str]] = {}
        """By column of the joint: where it is stopped, and whose limit that is."""
        for name in world.robot.independent:
            found = joint_range(world.robot, name, world.scenario.engine_start.positions)
            if math.isfinite(found.lower) or math.isfinite(found.upper):
                column, found = _on_heaviest(world, name, found)
                self._ranges[column] = found
                world.client.changeDynamics(
                    world.body,
                    world.joints[column],
                    jointLowerLimit=found.lower - _MARGIN,
                    jointUpperLimit=found.upper + _MARGIN,
                    jointLimitForce=UNLIMITED**2,  # by default a limit's impulse is capped at 100
                )
        self._bounds = [(c, r.lower - 3 * _MARGIN, r.upper + 3 * _MARGIN) for c, r in self._ranges.items()]

    def catch(self, before: Reading, after: Reading) -> bool:
        """Whether a joint passed its limit in this step. The first to do so joins `arriving`.

        Stopping it may keep the others inside their limits, so they are left to the next attempt.
        """
        if not self._bounds:
            return False
        positions, passed = after[POSITIONS], []
        for column, lower, upper in self._bounds:
            if (positions[column] < lower or positions[column] > upper) and column not in self.arriving:
                start, end, limits = before[POSITIONS][column], positions[column], self._ranges[column]
                if end > upper:
                    stop, name = limits.upper + 2 * _MARGIN, limits.upper_joint
                else:
                    stop, name = limits.lower - 2 * _MARGIN, limits.lower_joint
                passed.append(((stop - start) / (end - start) if end != start else 0.0, column, stop, name))
        if passed:
            _, column, stop, name = min(passed)
            self.arriving[column] = stop, name
        return bool(passed)

    def send(self) -> None:
        """Make the motors of the arriving joints take them to their stops."""
        client, count = self._world.client, len(self.arriving)
        client.setJointMotorControlArray(
            self._world.body,
            [self._world.joints[column] for column in self.arriving],
            client.POSITION_CONTROL,
            targetPositions=[stop for stop, _ in self.arriving.values()],
            targetVelocities=[0.0] * count,
            forces=[UNLIMITED] * count,
            positionGains=[1.0] * count,
            velocityGains=[1.0] * count,
        )

    def settle(self, time: float) -> None:
        """Log the arrivals of a finished step."""
        for _, name in self.arriving.values():
            self._log.add("limit", name, time)
        self.arriving.clear()
