"""Convex hulls of points, which may also lie in a plane, on a line or at one place."""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, frozen

_FLAT = 1e-10  # points that are thinner than this fraction of their length have no thickness


class Hull(NamedTuple):
    """A convex hull."""

    corners: Array
    """Those of the points that are its corners, unrounded, of shape (corners, 3)."""
    volume: float
    """Its volume, which is zero if it is flat."""


def convex_hull(points: Array) -> Hull:
    """Return the convex hull of points of shape (points, 3)."""
    from scipy.spatial import ConvexHull

    centred = points - points.mean(axis=0)
    _, _, principal_axes = np.linalg.svd(centred, full_matrices=False)
    coordinates = centred @ principal_axes.T
    extents = np.ptp(coordinates, axis=0)
    has_extent = extents > _FLAT * max(extents.max(), 1e-4 * np.abs(points).max())  # and is more than rounding
    if has_extent.sum() < 2:
        ends = np.unique([coordinates[:, 0].argmin(), coordinates[:, 0].argmax()])
        return Hull(frozen(points[ends]), 0.0)
    # QJ shifts Qhull's copy of each point by some 1e-11. Without it, a flat face of many corners takes seconds.
    hull = ConvexHull(coordinates[:, has_extent] / extents[has_extent], qhull_options="QJ")
    volume = hull.volume * extents.prod() if has_extent.sum() == 3 else 0.0
    return Hull(frozen(np.unique(points[hull.vertices], axis=0)), float(volume))
