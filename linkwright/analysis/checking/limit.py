"""The engine's result at a step of zero, and how sure it is. Neither depends on the theory's result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.convergence import weights
from linkwright.robots.rotations import Array

MOST_COMBINED = 8
"""More runs than this would magnify rounding more than they reduce the error."""

_ROUNDING = 1e-13


class Limit(NamedTuple):
    table: Array
    uncertainty: Array
    """For each sample and signal, how much the coarsest of the combined runs changes the result."""
    motion_weights: Array
    force_weights: Array


def limit_of(comparison: Comparison, tables: Sequence[Array], steps: Sequence[float]) -> Limit:
    """Extrapolate from two or more runs.

    Coarse runs raise the order, but they can be too coarse, and a high order magnifies noise. So the motion and the
    forces each take as many of the latest runs as leaves them least uncertain.
    """
    changes = np.subtract(tables, tables[-1])
    shares = [weights(steps[-count:]) for count in range(1, min(len(tables), MOST_COMBINED) + 1)]
    limits = [tables[-1] + np.tensordot(share, changes[-len(share) :], 1) for share in shares]
    doubts = [comparison.errors(limits[k], limits[k - 1]) for k in range(1, len(limits))]
    scores = np.array([doubt.max(axis=0) / comparison.sizes for doubt in doubts])
    motion, force = (_surest(scores[:, part]) for part in (comparison.is_motion, ~comparison.is_motion))
    moving = np.arange(tables[-1].shape[1]) < 6 + len(comparison.theory.joints)
    return Limit(
        np.where(moving, limits[motion + 1], limits[force + 1]),
        np.where(comparison.is_motion, doubts[motion], doubts[force]),
        shares[motion + 1],
        shares[force + 1],
    )


def _surest(scores: Array) -> int:
    """The row whose worst signal is best. Of rows that are all at rounding it is the last, which suits the speeds."""
    worst = scores.max(axis=1, initial=_ROUNDING)
    return int(np.flatnonzero(worst == worst.min())[-1])


def finest_of(comparison: Comparison, tables: Sequence[Array]) -> Limit:
    """The last of two or more runs as it is, for motion that cannot be extrapolated."""
    return Limit(tables[-1], comparison.errors(tables[-1], tables[-2]), np.ones(1), np.ones(1))
