"""The limits that the drives put on a controller's signal, before any engine sees it."""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.ranges import joint_range
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario


class LimitReached(NamedTuple):
    """The first row in which a signal asks for more than a joint's position limit allows."""

    row: int
    joint: str


class PositionLimits:
    """Keeps the targets of prescribed joints within their range, and that of their followers, and their speed."""

    def __init__(self, scenario: Scenario) -> None:
        robot, start = scenario.engine_robot, scenario.engine_start.positions
        columns = [robot.joint_index(name) for name in scenario.prescribed]
        self._ranges = [joint_range(robot, name, start) for name in scenario.prescribed]
        self._lower = np.array([found.lower for found in self._ranges])
        self._upper = np.array([found.upper for found in self._ranges])
        self._fastest = np.array([robot.moving[column].speed for column in columns])
        self._slack = 1e-9 * joint_scales(robot, typical_length(robot, scenario.free_base))[columns]

    def apply(self, targets: Array, last: Array, time_step: float) -> tuple[Array, list[LimitReached]]:
        """The rows of `targets` as the drives can follow them, from the target `last` of the step before."""
        beyond = (targets < self._lower - self._slack) | (targets > self._upper + self._slack)
        reached = []
        if beyond.any():
            for column in np.flatnonzero(beyond.any(axis=0)):
                row, found = int(beyond[:, column].argmax()), self._ranges[column]
                is_upper = targets[row, column] > found.upper
                reached.append(LimitReached(row, found.upper_joint if is_upper else found.lower_joint))
        targets = targets.clip(self._lower, self._upper)
        reach = self._fastest * time_step
        if (np.abs(targets - np.vstack([last, targets[:-1]])) > reach).any():
            for row, wanted in enumerate(targets):
                targets[row] = last = wanted.clip(last - reach, last + reach)
        return targets, reached
