"""Signed distances from points to shapes, supports and the ground. They are negative inside."""

from functools import lru_cache

import numpy as np

from linkwright.analysis.auditing.vectors import length, unit
from linkwright.core.arrays import Array
from linkwright.elements import Rolling, Support
from linkwright.robots.description import Shape
from linkwright.robots.ground import sphere_centres
from linkwright.robots.meshes import mesh_hulls
from linkwright.world.height_field import HeightField
from linkwright.world.terrain import Ground

_PRODUCTS_AT_ONCE = 2_000_000  # points times faces of a hull, which bounds the memory taken


def to_shape(shape: Shape, points: Array) -> Array:
    """Return the distance of points, given in the frame of the shape's link. A mesh is the hulls of its parts.

    Outside a hull and nearest to one of its edges, the result is less than the true distance.
    """
    local = (points - shape.xyz) @ shape.rotation
    if shape.kind == "sphere":
        return length(local) - shape.size[0]
    if shape.kind == "box":
        return _from_excess(np.abs(local) - np.divide(shape.size, 2))
    if shape.kind == "mesh":
        return np.min([_to_planes(planes, local) for planes in _hull_planes(shape)], axis=0)
    radius, height = shape.size
    across, beyond = length(local[..., :2]), np.abs(local[..., 2]) - height / 2
    if shape.kind == "capsule":
        return np.hypot(across, beyond.clip(min=0)) - radius
    return _from_excess(np.stack([across - radius, beyond], axis=-1))


def to_support(support: Support, points: Array) -> Array:
    """Return the distance of points in the link's frame from a support's spheres, or from its disc."""
    if isinstance(support, Rolling) and support.axis is not None:
        offsets = points - support.xyz
        along = offsets @ support.axis
        across = length(offsets - along[..., None] * np.array(support.axis))
        return np.hypot(along, (across - support.radius + support.crown).clip(min=0)) - support.crown
    return np.min([length(points - centre) for centre in sphere_centres(support)], axis=0) - support.radius


def to_ground(ground: Ground, points: Array) -> Array:
    """Return the distance of world points from the ground. Over a grid, it is to the plane of the triangle below."""
    if grid := ground.height_field:
        return (points[..., 2] - grid.height(points[..., :2])) * grid_normal(grid, points)[..., 2]
    distance = points @ ground.axes[:, 2] - ground.floor
    for block in ground.blocks:
        distance = np.minimum(distance, to_shape(block, points))
    return distance


def grid_normal(grid: HeightField, points: Array) -> Array:
    """Return the unit normal of a grid of heights under world points."""
    xy, step = points[..., :2], 1e-6 * float(grid.cell.min())
    here = grid.height(xy)
    slopes = [(here - grid.height(xy + offset)) / step for offset in step * np.eye(2)]
    return unit(np.stack([*slopes, np.ones_like(here)], axis=-1))


def _from_excess(excess: Array) -> Array:
    """Return the distance from a product of intervals, given how far beyond each a point is."""
    return length(excess.clip(min=0)) + excess.max(axis=-1).clip(max=0)


def _to_planes(planes: Array, points: Array) -> Array:
    flat = points.reshape(-1, 3)
    batches = np.array_split(flat, 1 + len(flat) * len(planes) // _PRODUCTS_AT_ONCE)
    distances = [(batch @ planes[:, :3].T + planes[:, 3]).max(axis=1) for batch in batches]
    return np.concatenate(distances).reshape(points.shape[:-1])


@lru_cache(maxsize=256)
def _hull_planes(shape: Shape) -> list[Array]:
    """Return the outward normal and the offset of each face, for each part of a mesh."""
    from scipy.spatial import ConvexHull

    planes = []
    for corners in mesh_hulls(shape):
        if len(corners) < 4 or np.linalg.matrix_rank(corners - corners[0]) < 3:  # give a flat part a trace of depth
            depth = 1e-6 * (float(np.ptp(corners, axis=0).max()) or 1e-6)
            corners = (corners + depth * np.vstack([np.zeros(3), np.eye(3)])[:, None]).reshape(-1, 3)
        planes.append(ConvexHull(corners, qhull_options="QJ").equations)
    return planes
