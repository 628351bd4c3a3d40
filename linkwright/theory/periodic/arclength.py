"""Following a fixed point of the cycle's map as a parameter changes, by pseudo-arclength continuation.

The parameter is given as its `share` of the way from the first value to the last. Steps are taken along the branch, and
not in that share, so the branch is followed round a fold.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.theory.periodic.cycle_map import CycleMap, LocalCycleMap
from linkwright.theory.periodic.shooting import NoSteadyGait, least_damping, newton, noise_at

BifurcationKind = Literal["fold", "branch point", "period doubling", "torus"]

_MOST_CORRECTIONS = 8
_LONGEST_MOVE = 0.15  # of the scaled variables in one step, as a share of their `CycleMap.magnitude`
_SHARPEST_BEND = 0.9  # the cosine of the angle between the branch's directions before and after a step
_LARGEST_MISS = 0.25  # as a share of the move that was expected
_SHORTEST_STEP = 1e-7
_BISECTIONS = 16


class CycleOnBranch(NamedTuple):
    """A fixed point, and the direction in which the branch goes on from it."""

    share: float
    cycle: CycleMap
    near: LocalCycleMap
    direction: Array
    """A unit vector of the scaled variables, followed by the share."""
    bifurcation: BifurcationKind | None = None

    @property
    def unstable_count(self) -> int:
        """How many multipliers are outside the unit circle."""
        return int(np.sum(np.abs(self.near.multipliers) > 1 + least_damping(self.cycle)))


class _OnStep(NamedTuple):
    """A point, and how far along a step it is."""

    length: float
    point: CycleOnBranch


class Arclength:
    """Steps along one branch.

    Args:
        cycle_at: Gives the cycle's map at a share from 0 to 1.
        spacing: The longest step in that share.
    """

    def __init__(self, cycle_at: Callable[[float], CycleMap], spacing: float) -> None:
        self._cycle_at = cycle_at
        self._spacing = spacing

    def _slopes(self, share: float, cycle: CycleMap, near: LocalCycleMap) -> Array:
        """Return the derivatives of the residual by the coordinates and, from a difference, by the share."""
        step = np.sqrt(cycle.tolerance) * (1 if share < 0.5 else -1)
        beside = self._same_form(share + step, cycle)
        change = beside.change(beside.on_constraints(near.point)) * beside.scales / cycle.scales
        return np.column_stack([near.slopes, (change - near.change) @ near.basis / step])

    def _same_form(self, share: float, like: CycleMap) -> CycleMap:
        cycle = self._cycle_at(share)
        if not np.array_equal(cycle.is_position, like.is_position):
            raise NoSteadyGait("the equations take another form there")
        return cycle

    def _point(self, share: float, cycle: CycleMap, near: LocalCycleMap, slopes: Array, onward: Array) -> CycleOnBranch:
        """Return the branch's point, with the direction that is on the side of `onward`."""
        local = np.linalg.lstsq(np.vstack([slopes, _in_coordinates(near, onward)]), np.eye(len(slopes) + 1)[-1])[0]
        direction = np.r_[near.basis @ local[:-1], local[-1]]
        return CycleOnBranch(share, cycle, near, direction / np.linalg.norm(direction))

    def begin(self, share: float, cycle: CycleMap, near: LocalCycleMap, sign: float = 1.0) -> CycleOnBranch:
        """Return a fixed point as one of a branch, along which the share then changes with that sign."""
        onward = sign * np.eye(len(near.point) + 1)[-1]
        return self._point(share, cycle, near, self._slopes(share, cycle, near), onward)

    def _step(self, last: CycleOnBranch, length: float) -> CycleOnBranch:
        """Return the point at a distance along the branch, or at the end of the range if that comes sooner."""
        share = last.share + length * last.direction[-1]
        across = last.direction
        if is_last := not 1e-9 < share < 1 - 1e-9:
            share = float(share > 0.5)
            length = (share - last.share) / last.direction[-1]
            across = np.eye(len(across))[-1]
        point = predicted = last.near.point + length * last.direction[:-1] * last.cycle.scales
        for _ in range(_MOST_CORRECTIONS):
            cycle = self._same_form(share, last.cycle)
            near = cycle.linearise(cycle.on_constraints(point))
            slopes = self._slopes(share, cycle, near)
            system = np.vstack([slopes, _in_coordinates(near, across)])
            correction = np.linalg.lstsq(system, np.r_[-near.residual, 0.0])[0]
            noise = noise_at(cycle, near.point)
            if np.linalg.norm(near.residual) < noise and np.linalg.norm(near.change) < np.sqrt(noise):
                return self._point(share, cycle, near, slopes, last.direction)
            point = near.point + near.basis @ correction[:-1] * cycle.scales
            share = share if is_last else float(np.clip(share + correction[-1], 0, 1))
            if np.linalg.norm((point - predicted) / cycle.scales) > length + 0.1 * self._spacing:
                break  # it would jump to another branch
        raise NoSteadyGait("Newton's method does not converge there")

    def follow(self, point: CycleOnBranch) -> Iterator[CycleOnBranch]:
        """Yield the points after one, with the bifurcations among them, until the share is 0 or 1.

        Raises:
            TheoryError: The branch cannot be followed further. The message says why.
            InputError: The scenario is wrong at the next value.
        """
        length = np.inf
        while True:
            room = _LONGEST_MOVE * point.cycle.magnitude(point.near.point)
            length = min(2 * length, room, self._spacing / max(abs(point.direction[-1]), 1e-12))
            while True:
                try:
                    following = self._step(point, length)
                    if _is_smooth_step(point, following) or length < _SHORTEST_STEP:
                        break
                except (TheoryError, InputError):
                    if length < _SHORTEST_STEP:
                        raise
                length /= 2
            turns_back = point.direction[-1] * following.direction[-1] < 0
            if turns_back and point.unstable_count == following.unstable_count:
                meeting, following = self._through_pitchfork(point, following, length)
                yield meeting
                length = np.inf
            else:
                yield from self._bifurcations(point, following, length, turns_back)
            yield following
            if following.share in (0.0, 1.0):
                return
            point = following

    def _bisect(
        self, origin: CycleOnBranch, low: _OnStep, high: _OnStep, side: Callable[[CycleOnBranch], object]
    ) -> tuple[_OnStep, _OnStep]:
        """Narrow a part of the step from `origin` to where the `side` of its points first changes."""
        for _ in range(_BISECTIONS):
            length = (low.length + high.length) / 2
            try:
                middle = _OnStep(length, self._step(origin, length))
            except TheoryError:  # where two branches cross, the method is singular
                break
            low, high = (middle, high) if side(middle.point) == side(low.point) else (low, middle)
        return low, high

    def _bifurcations(
        self, origin: CycleOnBranch, end: CycleOnBranch, length: float, turns_back: bool
    ) -> Iterator[CycleOnBranch]:
        """Yield each point in one step at which multipliers cross the unit circle."""
        count = attrgetter("unstable_count")
        low = _OnStep(0.0, origin)
        while count(low.point) != count(end):
            low, high = self._bisect(origin, low, _OnStep(length, end), count)
            steadier, crossed = sorted((low.point, high.point), key=count)
            yield steadier._replace(bifurcation=_kind(crossed.near.multipliers[count(crossed) - 1], turns_back))
            low = high

    def _through_pitchfork(
        self, origin: CycleOnBranch, end: CycleOnBranch, length: float
    ) -> tuple[CycleOnBranch, CycleOnBranch]:
        """Return where a lopsided gait meets the symmetric one, and a point further on along that.

        A branch that turns back with no change in its stability would only go on to its own mirror image.
        """
        ends = _OnStep(0.0, origin), _OnStep(length, end)
        meeting = self._bisect(origin, *ends, lambda point: point.direction[-1] > 0)[0].point
        sign = np.sign(origin.direction[-1])
        share = float(np.clip(meeting.share + sign * self._spacing / 4, 0, 1))
        cycle = self._same_form(share, meeting.cycle)
        near, _ = newton(cycle, meeting.near.point)
        return meeting._replace(bifurcation="branch point"), self.begin(share, cycle, near, sign)


def _is_smooth_step(origin: CycleOnBranch, end: CycleOnBranch) -> bool:
    """Return whether a step is what the directions at its ends give, so that it has not jumped to another part.

    The variables and the share are each held to their own move, so that a small response hides no resonance.
    """
    moved = np.r_[(end.near.point - origin.near.point) / origin.cycle.scales, end.share - origin.share]
    moves = np.linalg.norm(moved) * np.array([origin.direction, end.direction])
    miss = moved - moves.mean(axis=0)
    noise = noise_at(origin.cycle, origin.near.point)
    floor = 100 * noise + np.sqrt(noise) * np.linalg.norm(moved)
    return bool(end.direction @ origin.direction > _SHARPEST_BEND) and all(
        np.linalg.norm(miss[part]) < _LARGEST_MISS * np.linalg.norm(moves[:, part], axis=1).mean() + floor
        for part in (slice(-1), slice(-1, None))
    )


def _in_coordinates(near: LocalCycleMap, direction: Array) -> Array:
    return np.r_[direction[:-1] @ near.basis, direction[-1]]


def _kind(multiplier: complex, turns_back: bool) -> BifurcationKind:
    """Name a bifurcation by the multiplier that crosses the unit circle."""
    if abs(multiplier.imag) > 1e-4:
        return "torus"
    if multiplier.real < 0:
        return "period doubling"
    return "fold" if turns_back else "branch point"
