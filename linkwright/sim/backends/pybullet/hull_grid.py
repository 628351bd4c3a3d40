"""Hands a convex hull to PyBullet so that its rounding does the least harm.

PyBullet lays a grid over a hull's bounding box, and moves every corner toward the centre until it is on that grid. By
rounding, even a side of the box itself can move in by a whole cell. Here each corner is sent to its nearest grid point
instead, and the six sides stay exactly where they are.
"""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array

CELLS = 10216
"""The number of cells along each side of PyBullet's grid."""


class GriddedHull(NamedTuple):
    """A convex hull on a link."""

    corners: Array
    """Its corners in the link's frame, in m, of shape (corners, 3)."""
    axes: Array
    """The rotation matrix from the axes of its grid to the link's. It is exact in the direction of each of them."""


def grid_vertices(hull: GriddedHull, length_unit: float) -> tuple[Array, Array]:
    """Return the centre of a hull's grid in the link's frame, and the vertices to give PyBullet in the grid's frame.

    Both are in PyBullet's units, of which one is `length_unit` metres.
    """
    points = hull.corners @ hull.axes / length_unit
    low, high = points.min(axis=0), points.max(axis=0)
    centre = (low + high) / 2
    half_sides = np.array([_exact_half_side(half_side) for half_side in (high - low) / 2])
    cell = 2 * half_sides / CELLS
    nearest = np.round((points - centre) / np.where(cell > 0, cell, 1.0))
    vertices = np.clip((nearest + np.sign(nearest) / 2) * cell, -half_sides, half_sides)
    return hull.axes @ centre, vertices


def _exact_half_side(half_side: float) -> float:
    """Return a hardly larger length, for which PyBullet's own arithmetic reaches the last line of the grid."""
    if half_side < 1e-100:
        return 0.0
    while half_side * (1 / (2 * half_side * (1 / CELLS))) < CELLS / 2:
        half_side *= 1 + 1e-15
    return half_side
