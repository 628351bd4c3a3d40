"""Many small least-squares problems with bounds, solved together."""

import numpy as np

from linkwright.analysis.auditing.vectors import dot
from linkwright.core.arrays import Array

_RIDGE = 1e-13  # on unit columns; it makes redundant ones share their part
_SOLVED = 1e-11  # of the target's norm
_MOST_ROUNDS = 40


def fit_bounded(columns: Array, lower: Array, upper: Array, target: Array) -> Array:
    """Return, for each row, the x within its bounds for which x·columns is nearest to the target.

    This is an active-set method that never leaves the bounds. If it stops early, the remainder is therefore too large,
    and never too small.

    Args:
        columns: Of shape (rows, unknowns, equations).
        lower: Of shape (rows, unknowns), as is the result. It can be −∞.
        upper: The same, and it can be ∞.
        target: Of shape (rows, equations).
    """
    norms = np.sqrt(dot(columns, columns))
    norms = np.where(norms > 1e-12 * norms.max(initial=0.0), norms, np.inf)  # a column that does nothing stays zero
    columns = columns / norms[..., None]
    scale = np.where(np.isfinite(norms), norms, 1.0)
    lower, upper = lower * scale, upper * scale
    solution = np.zeros_like(lower).clip(lower, upper)
    is_free = lower < upper
    rows = np.flatnonzero(is_free.any(axis=1))
    tolerance = _SOLVED * np.sqrt(dot(target, target))
    for _ in range(_MOST_ROUNDS):
        if not len(rows):
            break
        matrix, low, high, x, free = columns[rows], lower[rows], upper[rows], solution[rows], is_free[rows]
        change = _least_squares(matrix * free[..., None], target[rows] - combine(x, matrix))
        wanted = x + change
        outside = (wanted < low) | (wanted > high)
        # Clipping the whole change fixes many unknowns at once. Where that is worse, stop at the first bound.
        clipped = wanted.clip(low, high)
        shares = np.where(outside, (clipped - x) / np.where(outside & (change != 0), change, 1.0), 1.0)
        first = shares.min(axis=1, keepdims=True)
        stopped = np.where(outside & (shares <= first), clipped, (x + first * change).clip(low, high))
        left = [target[rows] - combine(each, matrix) for each in (clipped, stopped)]
        is_better = (dot(left[0], left[0]) <= dot(left[1], left[1]))[:, None]
        x = solution[rows] = np.where(is_better, clipped, stopped)
        free &= ~(outside & (x == clipped))

        pull = dot(matrix, np.where(is_better, *left)[:, None])
        wants_in = ~free & (np.abs(pull) > tolerance[rows, None]) & np.where(pull > 0, x < high, x > low)
        is_blocked = outside.any(axis=1)
        is_free[rows] = free | (wants_in & ~is_blocked[:, None])
        rows = rows[is_blocked | wants_in.any(axis=1)]
    return solution / scale


def combine(weights: Array, columns: Array) -> Array:
    """Return the sum of the columns of each row, with these weights."""
    return (weights[:, None] @ columns)[:, 0]


def _least_squares(columns: Array, target: Array) -> Array:
    gram = columns @ columns.swapaxes(1, 2) + _RIDGE * np.eye(columns.shape[1])
    return np.asarray(np.linalg.solve(gram, columns @ target[..., None])[..., 0], dtype=float)
