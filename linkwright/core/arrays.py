"""The array type of the whole package, and small helpers for it."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.errors import InputError

Array = NDArray[np.float64]
Vector = Sequence[float] | NDArray[np.number]
"""A vector as a user can give it: a list, a tuple or a one-dimensional array."""


def frozen(values: ArrayLike) -> Array:
    """Return a read-only copy of the values, or the array itself if it is read-only and owns its data."""
    if isinstance(values, np.ndarray) and values.base is None and not values.flags.writeable:
        return values
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def cross(a: Array, b: Array) -> Array:
    """Return the cross product along the last axis, without the overhead of `np.cross` on small arrays."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def finite_vector(name: str, values: ArrayLike, count: int) -> Array:
    """Convert a user's argument to an array of `count` finite numbers, or raise an `InputError` that names it."""
    with suppress(TypeError, ValueError):
        array = np.array(values, dtype=float, ndmin=1, copy=None)
        if array.shape == (count,) and all(map(math.isfinite, array.tolist())):
            return array
    raise InputError(f"{name}: got {values!r}; give {count} finite numbers")
