"""Derivatives of a function of the shape that is known only by its values."""

from collections.abc import Callable

import numpy as np

from linkwright.core.arrays import Array

# Five evenly spaced points, with the shape itself at index k: the weights of the first derivative there.
_FOURTH_ORDER = (
    np.array(
        [[-25, 48, -36, 16, -3], [-3, -10, 18, -6, 1], [1, -8, 0, 8, -1], [-1, 6, -18, 10, 3], [3, -16, 36, -48, 25]]
    )
    / 12
)
_SECOND_ORDER = (
    np.array([[-3, 4, -1, 0, 0], [-1, 0, 1, 0, 0], [0, -1, 0, 1, 0], [0, 0, -1, 0, 1], [0, 0, 1, -4, 3]]) / 2
)
_FIRST_STEP = 2e-4  # as a share of the joint's range
_AGREEMENT = 3e-6  # of the two orders. The fourth order's own error is a few times the square of that.
_RESOLVED = 1e-3  # a disagreement below which a shorter step that does no better has met the function's noise
_MAX_REFINEMENTS = 10


def derivative(
    function: Callable[[Array], Array], shapes: Array, values: Array, joint: int, limits: Array
) -> tuple[Array, Array]:
    """Differentiate by one joint, with finite differences whose step shrinks until two orders agree.

    Args:
        function: Gives a matrix for each row of an array of shapes. It is called only within the limits.
        shapes: The shapes, one in each row.
        values: The function's values there.
        joint: The index of the joint.
        limits: That joint's lowest and highest position, which can be infinite.

    Returns:
        The derivatives, like `values`, and for each shape the relative difference between the two orders.
    """
    low, high = limits
    positions = shapes[:, joint]
    ranges = np.full(len(shapes), high - low) if np.isfinite(high - low) else np.maximum(1, np.abs(positions))
    best = np.zeros_like(values)
    disagreement = np.full(len(shapes), np.inf)
    rows = np.arange(len(shapes))
    for refinement in range(_MAX_REFINEMENTS):
        step = _FIRST_STEP * ranges[rows] / 8**refinement
        # Beside a limit, the five points slide away from it.
        room_below, room_above = np.floor(np.clip([positions[rows] - low, high - positions[rows]] / step, 0, 4))
        index = np.maximum(np.minimum(2, room_below), 4 - room_above).astype(int)
        offsets = np.arange(5) - index[:, None]
        points = np.repeat(shapes[rows, None], 5, axis=1)
        points[..., joint] += offsets * step[:, None]
        changes = np.zeros((len(rows), 5, *values.shape[1:]))
        changes[offsets != 0] = function(points[offsets != 0]) - np.repeat(values[rows], 4, axis=0)
        fine, coarse = (
            np.einsum("nk,nkaj->naj", weights[index] / step[:, None], changes)
            for weights in (_FOURTH_ORDER, _SECOND_ORDER)
        )
        size = np.abs(fine).max(axis=(1, 2)) + np.abs(values[rows]).max(axis=(1, 2)) / ranges[rows]
        size += np.abs(changes).max(axis=(1, 2, 3)) / step  # which counts where a function vanishes with its slope
        relative = np.abs(fine - coarse).max(axis=(1, 2)) / (size + 1e-300)
        relative[np.abs(changes).max(axis=(1, 2, 3)) == 0] = np.inf if refinement else 0  # below the resolution
        is_resolved = disagreement[rows] < _RESOLVED
        is_better = relative < disagreement[rows]
        best[rows[is_better]] = fine[is_better]
        disagreement[rows[is_better]] = relative[is_better]
        rows = rows[(disagreement[rows] > _AGREEMENT) & (is_better | ~is_resolved)]
        if not len(rows):
            break
    return best, disagreement
