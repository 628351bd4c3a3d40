"""The pose that a gait reaches, by integrating a body velocity on its group with error control."""

from collections.abc import Callable

import numpy as np

from linkwright.controllers.gait import Gait
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.core.groups import Group

# Lobatto's nodes include both ends of an interval, so that no kink of the velocity can hide beside one.
_NODES = (1 + np.array([-1, -(5**-0.5), 5**-0.5, 1])) / 2
_MOMENTS = np.array([1, 5, 5, 1]) / 12 * (_NODES - 0.5) ** np.arange(3)[:, None]
_TO_TAYLOR = np.array([[9 / 4, 0, -15], [0, 12, 0], [-15, 0, 180]]) @ _MOMENTS
_INTERVALS_PER_WAVE = 13
_MAX_BISECTIONS = 45
_MAX_ADDED_INTERVALS = 5000
_ROUNDING = 1e-15  # m or rad. An error below it may be the rounding of a velocity that is zero.


class NotIntegrable(TheoryError):
    """The body velocity along a gait is not finite, or too rough to integrate."""


def integrate_gait(
    group: Group, velocity: Callable[[Array, Array], Array], gait: Gait, tolerance: float = 1e-10
) -> Array:
    """Return the pose after one period of a gait, in the body's frame at its start.

    Each step is a Magnus expansion of order six. Steps are halved until their errors add up to less than `tolerance`.

    Args:
        group: The group on which the body moves.
        velocity: The body velocity, from arrays of the gait's positions and speeds with the same leading axes.
        gait: A gait with a finite period.
        tolerance: The error allowed in the position as a share of the distance travelled along the way, and in the
            rotation as a share of the angle turned along the way.

    Raises:
        NotIntegrable: The velocity is not finite, or the error does not fall.
    """
    spans = list(gait.spans(gait.period))

    def steps(intervals: Array) -> Array:
        """The relative pose over each row of (piece, start, length)."""
        states = np.empty((2, len(intervals), len(_NODES), gait.form.joints))
        for index in np.unique(intervals[:, 0]):
            rows = intervals[:, 0] == index
            elapsed = intervals[rows, 1:2] + intervals[rows, 2:] * _NODES
            states[:, rows] = [spans[int(index)][2].at(elapsed, order) for order in (0, 1)]
        twists = velocity(*states)
        if not np.isfinite(twists).all():
            raise NotIntegrable("the gait meets a shape at which the body velocity is not finite")
        return group.exp(_magnus(group, twists * intervals[:, 2, None, None]))

    first = []
    for index, (start, end, piece) in enumerate(spans):
        waves = (end - start) * np.abs(piece.omega).max(initial=0) / (2 * np.pi)
        count = int(np.ceil(_INTERVALS_PER_WAVE * max(waves, 1 / len(spans))))
        first += [(index, step * (end - start) / count, (end - start) / count) for step in range(count)]
    intervals = np.array(first)
    whole = steps(intervals)
    halves = steps(_halved(intervals)).reshape(len(intervals), 2, -1)
    for _ in range(_MAX_BISECTIONS):
        refined = group.compose(halves[:, 0], halves[:, 1])
        errors = _sizes(group, group.compose(group.inverse(whole), refined))
        allowed = tolerance * _sizes(group, halves).sum(axis=(0, 1)) + _ROUNDING
        if (errors.sum(axis=0) <= allowed).all():
            return group.chain(refined[np.lexsort((intervals[:, 1], intervals[:, 0]))])[-1]
        if len(intervals) > len(first) + _MAX_ADDED_INTERVALS:
            break
        is_rough = (errors > allowed / len(intervals)).any(axis=1)
        split = _halved(intervals[is_rough])
        intervals = np.vstack([intervals[~is_rough], split])
        whole = np.vstack([whole[~is_rough], *halves[is_rough]])
        halves = np.vstack([halves[~is_rough], steps(_halved(split)).reshape(len(split), 2, -1)])
    raise NotIntegrable("the body velocity along the gait is singular or noisy, so its integral does not converge")


def _halved(intervals: Array) -> Array:
    """Return the first and the second half of each row of (piece, start, length), one after the other."""
    halves = np.repeat(intervals * (1, 1, 0.5), 2, axis=0)
    halves[1::2, 1] += halves[1::2, 2]
    return halves


def _sizes(group: Group, poses: Array) -> Array:
    """Return the distance and the angle of each pose, along a last axis."""
    return np.stack([np.linalg.norm(poses[..., part], axis=-1) for part in (group.linear, group.angular)], axis=-1)


def _magnus(group: Group, twists: Array) -> Array:
    """Return the logarithm of each step, from its body twists at the nodes, times its duration."""
    middle, slope, bend = np.einsum("mk,nka->mna", _TO_TAYLOR, twists)
    first = group.bracket(slope, middle)
    second = group.bracket(middle, 2 * bend + first) / 60
    return middle + bend / 12 + group.bracket(slope + second, first - 20 * middle - bend) / 240
