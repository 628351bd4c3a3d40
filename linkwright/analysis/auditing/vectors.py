"""Arithmetic on arrays of vectors and frames, with a row for each step or contact."""

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame

Indices = NDArray[np.int_]
Mask = NDArray[np.bool_]


def rows_of(frame: Frame, rows: Indices | Mask) -> Frame:
    """Select some of the instants of a frame."""
    return Frame(frame.xyz[rows], frame.rotation[rows], frame.velocity[rows], frame.angular_velocity[rows])


def dot(a: Array, b: Array) -> Array:
    """Return the dot product along the last axis."""
    return np.einsum("...i,...i->...", a, b)


def length(vectors: Array) -> Array:
    """Return the norm along the last axis."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Array) -> Array:
    """Return the directions of vectors, and zero for those that have none."""
    return vectors / np.maximum(length(vectors), 1e-300)[..., None]
