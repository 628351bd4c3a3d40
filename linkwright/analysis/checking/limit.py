"""The engine's result at a step of zero, and how sure it is. Neither depends on the theory's result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.convergence import weights
from linkwright.core.arrays import Array

MOST_COMBINED = 8
"""More runs than this would magnify rounding more than they reduce the error."""

_ROUNDING = 1e-13


class Limit(NamedTuple):
    table: Array
    uncertainty: Array
    """For each sample and signal, how much the coarsest of the combined runs changes the result."""
    motion_weights: Array
    """For each sample, what each run was multiplied by."""
    force_weights: Array


def limit_of(comparison: Comparison, tables: Sequence[Array], steps: Sequence[float]) -> Limit:
    """Extrapolate from two or more runs.

    Coarse runs raise the order, but they can be too coarse, and a high order magnifies noise. So at each sample, the
    motion and the forces each take as many of the latest runs as has left them least uncertain up to then.
    """
    count, samples = len(tables), np.arange(len(tables[0]))
    shares = np.array([np.pad(weights(steps[-used:]), (count - used, 0)) for used in range(1, count + 1)])
    limits = tables[-1] + np.tensordot(shares, np.subtract(tables, tables[-1]), 1)
    doubts = np.array([comparison.errors(limits[k], limits[k - 1]) for k in range(1, count)])
    scores = np.maximum.accumulate(doubts / comparison.sizes, axis=1)
    motion, force = (_surest(scores[..., part]) for part in (comparison.is_motion, ~comparison.is_motion))
    moving = np.arange(tables[-1].shape[1]) < 6 + len(comparison.theory.joints)
    return Limit(
        np.where(moving, limits[motion + 1, samples], limits[force + 1, samples]),
        np.where(comparison.is_motion, doubts[motion, samples], doubts[force, samples]),
        shares[motion + 1],
        shares[force + 1],
    )


def _surest(scores: Array) -> NDArray[np.intp]:
    """For each sample, the choice whose worst signal is best. A tie goes to the last, which suits the speeds."""
    worst = scores.max(axis=2, initial=_ROUNDING)
    return len(worst) - 1 - worst[::-1].argmin(axis=0)


def finest_of(comparison: Comparison, tables: Sequence[Array]) -> Limit:
    """The last of two or more runs as it is, for motion that cannot be extrapolated."""
    last = np.eye(len(tables))[-1]
    return Limit(tables[-1], comparison.errors(tables[-1], tables[-2]), last, last)
