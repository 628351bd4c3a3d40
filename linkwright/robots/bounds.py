"""The bounding boxes of shapes."""

from itertools import product

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Shape
from linkwright.robots.mesh_files import read_mesh


def bounding_corners(shape: Shape) -> Array:
    """Return the eight corners of a shape's bounding box, which is along its own axes, in its link's frame.

    Raises:
        InputError: The shape is a mesh that cannot be read.
    """
    if shape.kind == "mesh":
        vertices = np.concatenate([surface.vertices for part in read_mesh(shape.file) for surface in part.surfaces])
        low, high = vertices.min(axis=0) * shape.size, vertices.max(axis=0) * shape.size
    else:
        high = np.array(_edges(shape)) / 2
        low = -high
    return shape.xyz + np.array([*product(*zip(low, high, strict=True))]) @ shape.rotation.T


def bounding_box(shape: Shape) -> Shape:
    """Return the same box as a shape. Raises `InputError` if the shape is a mesh that cannot be read."""
    corners = bounding_corners(shape)
    return Shape("box", tuple(np.ptp(corners @ shape.rotation, axis=0)), corners.mean(axis=0), shape.rotation)


def _edges(primitive: Shape) -> tuple[float, ...]:
    """Return the extent of a shape other than a mesh along each of its axes."""
    if primitive.kind == "box":
        return primitive.size
    diameter = 2 * primitive.size[0]
    if primitive.kind == "cylinder":
        return diameter, diameter, primitive.size[1]
    if primitive.kind == "capsule":
        return diameter, diameter, primitive.size[1] + diameter
    return diameter, diameter, diameter
