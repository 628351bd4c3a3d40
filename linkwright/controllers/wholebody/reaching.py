"""Reaching: a point of a link visits targets in the world."""

import math
from collections.abc import Iterable

import numpy as np

from linkwright.controllers.wholebody.config import ReachConfig
from linkwright.controllers.wholebody.driving import WheeledBase
from linkwright.controllers.wholebody.limits import Boundary
from linkwright.controllers.wholebody.motion import TaskSequence, WholeBodyMotion
from linkwright.controllers.wholebody.tasks import Reach
from linkwright.controllers.wholebody.uneven_ground import UnevenGround
from linkwright.core.arrays import Array, Vector
from linkwright.core.config import Vec3

_STALL_WINDOW = 0.5  # s
_STALL_FRACTION = 0.01  # a reach has stalled if it gains less than this part of the remaining distance in one window
_MOST_WEIGHT = 30.0  # a reach that is late doubles its weight in each window, so that only a limit can stop it


class Reaching:
    """The reach of one run. Its targets are corrected by the measured pose of the root."""

    def __init__(
        self, motion: WholeBodyMotion, reach: ReachConfig, base: WheeledBase | None, ground: UnevenGround | None
    ) -> None:
        self._motion = motion
        self._reach = reach
        self._base = base
        self._ground = ground
        self._floor: Boundary | None = None
        """Keeps a foot that has been lifted off what is under it."""
        self._point = motion.body.point(reach.link, reach.xyz)
        self._rest_position = (self._point.xyz - motion.body.xyz) @ motion.body.rotation
        """Where the point starts, in the root's frame."""
        self._reached_target: Array | None = None
        self._target = np.array(reach.targets[0])
        self._arrival_time = 0.0
        """When the model last reached a target, in s."""
        self._unconfirmed: dict[Vec3, float] = {}
        """The targets that the model has reached and the measured point has not, with its least distance in m."""
        self._has_moved = False
        self._weight = 1.0
        self._growth = 2 ** (motion.context.period / _STALL_WINDOW)

    def tasks(self) -> TaskSequence:
        """Lift the link if it is a foot, visit the targets in turn, and stay at the last."""
        self._motion.unfinished = self._progress
        if any(foot.link == self._reach.link for foot in self._motion.feet):
            yield from self._lift()
        for target in self._reach.targets[:-1]:
            yield from self._visit(np.array(target))
        while True:
            last_target = self._last_target()
            yield from self._visit(np.array(last_target))
            self._motion.unfinished = self._miss_at_the_end
            while self._last_target() == last_target:
                yield [self._toward(np.array(last_target))]

    def _lift(self) -> TaskSequence:
        motion, reach = self._motion, self._reach
        yield from motion.unload_foot(reach.link, motion.equilibrium.balance_point)
        start = self._point.xyz.copy()
        for progress in motion.move(motion.table.lift):
            yield [Reach(reach.link, start + progress * motion.table.lift * motion.normal, xyz=reach.xyz)]
        # Feet are exempt from the clearance, and one that pushed on the ground would make the others skid.
        min_height = float(start @ motion.normal) + 0.1 * motion.table.clearance
        self._floor = Boundary(reach.link, -motion.normal, -min_height, reach.xyz)
        motion.further_terms.append(self._floor)

    def _last_target(self) -> Vec3:
        """Read the last target afresh, because a live session can move it, even during its visit."""
        assert self._motion.table.reach
        return self._motion.table.reach.targets[-1]

    def _toward(self, position: Array) -> Reach:
        """Return the task that brings the point to a position in the world."""
        self._confirm_arrivals()
        if self._floor and self._ground:
            foot = next(foot for foot in self._motion.feet if foot.link == self._reach.link)
            gap = self._ground.gap_under(foot) - 0.1 * self._motion.table.clearance
            self._floor.limit = max(gap, 0.0) - float(self._point.xyz @ self._motion.normal)
        speed = max(Reach.speed, 2 * self._motion.table.speed)
        return Reach(
            self._reach.link, self._motion.to_model(position), xyz=self._reach.xyz, weight=self._weight, speed=speed
        )

    def _distance_to(self, target: Array) -> float:
        return math.dist(self._motion.to_model(target), self._point.xyz)

    def _line_to(self, target: Array) -> TaskSequence:
        # The point is still closing in on a target that it has reached. A line from the point itself would stop it
        # within one step, and that jolt can tip the robot.
        start = self._reached_target
        if start is None:
            start = self._motion.state.point(self._reach.link, self._reach.xyz)
        for progress in self._motion.move(math.dist(start, target)):
            self._weight = max(self._weight / self._growth**3, 1.0)
            yield [self._toward(start + progress * (target - start))]

    def _visit(self, target: Array) -> TaskSequence:
        """Move in a straight line to a target, and go on until it is reached. Report an event if the limb stalls.

        If the target is far, a robot on wheels first draws its arm in and drives there.
        """
        motion, reach = self._motion, self._reach
        self._target, motion.unfinished = target, self._progress
        if self._base and self._base.is_far(self._rest_position, target):
            if self._has_moved:
                root = motion.state.posture.root
                yield from self._line_to(root.xyz + root.rotation @ self._rest_position)
                yield from ([] for _ in motion.periods(_STALL_WINDOW))
            yield from self._base.approach(self._rest_position, target)
            self._reached_target = None

        yield from self._line_to(target)
        self._has_moved = True

        previous_distance = math.inf
        distance = self._distance_to(target)
        while distance > reach.tolerance and previous_distance - distance > _STALL_FRACTION * distance:
            for _ in motion.periods(_STALL_WINDOW):
                self._weight = min(self._weight * self._growth, _MOST_WEIGHT)
                yield [self._toward(target)]
            previous_distance = distance
            distance = self._distance_to(target)
        self._reached_target = None if distance > reach.tolerance else target
        if self._reached_target is None:
            motion.state.report(f"'{reach.link}' stopped {_shortfall(distance, target)}, {motion.stall_reason()},")
        else:
            self._arrival_time = motion.state.time
            self._unconfirmed[tuple(target)] = math.inf

    def _measured_misses(self, targets: Iterable[Vec3]) -> dict[Vec3, float]:
        """Return the measured point's distance from each target that it misses by more than tolerance and noise."""
        measured = self._motion.state.point(self._reach.link, self._reach.xyz)
        allowed = self._reach.tolerance + self._motion.noise_at(self._point)
        return {target: distance for target in targets if (distance := math.dist(measured, target)) > allowed}

    def _confirm_arrivals(self) -> None:
        """Strike off the targets that the measured point is at, and keep its least distance from the others."""
        if self._unconfirmed:
            misses = self._measured_misses(self._unconfirmed)
            self._unconfirmed = {target: min(miss, self._unconfirmed[target]) for target, miss in misses.items()}

    def _miss_at_the_end(self) -> str | None:
        """Say how far the point is from the last target or came to an earlier one, if the model had reached it."""
        motion, link = self._motion, self._reach.link
        if self._reached_target is not None and self._distance_to(self._target) > self._reach.tolerance:
            return self._progress()
        if motion.state.time <= self._arrival_time + motion.context.delay:  # the sensors cannot show it yet
            return None
        reason = "since its joints lag or sag behind their commands,"
        last = tuple(self._target)
        if self._reached_target is not None and (misses := self._measured_misses([last])):
            return f"'{link}' was {_shortfall(misses[last], last)}, {reason}"
        if self._unconfirmed:
            target, nearest = next(iter(self._unconfirmed.items()))
            return f"'{link}' had passed {_shortfall(nearest, target)}, {reason}"
        return None

    def _progress(self) -> str:
        return f"'{self._reach.link}' was {_shortfall(self._distance_to(self._target), self._target)}"


def _shortfall(distance: float, target: Vector) -> str:
    coordinates = ", ".join(f"{entry:.4g}" for entry in target)
    return f"{distance:.3g} m short of ({coordinates})"
