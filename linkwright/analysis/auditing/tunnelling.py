"""Finds a body that passes through another between two samples, at neither of which they need overlap."""

from collections.abc import Sequence

import numpy as np

from linkwright.analysis.auditing.distances import to_shape
from linkwright.analysis.auditing.vectors import Indices, length
from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate_inverse
from linkwright.elements import Support
from linkwright.robots.description import Link, Shape
from linkwright.robots.ground import sphere_centres
from linkwright.robots.meshes import mesh_hulls

_SEARCH_ROUNDS = 30  # each keeps two thirds of the path, so 5e-6 of it remain
_STRAIGHT = 0.5  # rad in a step; as seen from a body that turns by more, no path is a straight line


def inner_points(link: Link, supports: Sequence[Support] = ()) -> list[Array]:
    """Return the middle of each convex part of a link's shapes and of these supports, in the link's frame."""
    points = [centre for support in supports for centre in sphere_centres(support)]
    for shape in link.collisions:
        middles = [corners.mean(axis=0) for corners in mesh_hulls(shape)] if shape.kind == "mesh" else [np.zeros(3)]
        points += [shape.xyz + shape.rotation @ middle for middle in middles]
    return points


def crossings(points: Sequence[Array], frame: Frame, other: Link, other_frame: Frame, least_travel: float) -> Array:
    """Return the length of the path, in each step in which a point passes through another link, and else zero.

    Args:
        points: In the frame of the link that they belong to.
        frame: That link's pose at consecutive samples.
        other: The link whose collision shapes they may pass through.
        other_frame: Its pose at those samples.
        least_travel: Steps in which a point moves by less than this, in m, are not searched.
    """
    lengths = np.zeros(len(frame.xyz) - 1)
    is_straight = np.linalg.norm(np.diff(other_frame.rotation, axis=0), axis=(1, 2)) < np.sqrt(2) * _STRAIGHT
    for point in points:
        path = rotate_inverse(other_frame.rotation, frame.point(point) - other_frame.xyz)
        travel = length(np.diff(path, axis=0))
        fast = np.flatnonzero((travel > least_travel) & is_straight)
        if len(fast):
            for shape in other.collisions:
                steps = _steps_through(shape, path, fast)
                lengths[steps] = np.maximum(lengths[steps], travel[steps])
    return lengths


def _steps_through(shape: Shape, path: Array, steps: Indices) -> Indices:
    """Return those of the steps whose straight path begins and ends outside a shape, and enters it."""
    before, after = to_shape(shape, path[steps]), to_shape(shape, path[steps + 1])
    steps = steps[(before > 0) & (after > 0) & (before + after < length(path[steps + 1] - path[steps]))]
    if not len(steps):
        return steps
    start, end = path[steps], path[steps + 1]
    for _ in range(_SEARCH_ROUNDS):  # the distance from a convex shape has one minimum along a line
        early, late = (2 * start + end) / 3, (start + 2 * end) / 3
        is_early = (to_shape(shape, early) < to_shape(shape, late))[:, None]
        start, end = np.where(is_early, start, early), np.where(is_early, late, end)
    return steps[to_shape(shape, (start + end) / 2) < 0]
