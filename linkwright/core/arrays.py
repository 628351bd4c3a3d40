"""The array type of the whole package, and small helpers for it."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.errors import InputError

Array = NDArray[np.float64]


def frozen(values: ArrayLike) -> Array:
    """A read-only copy, unless it is one already."""
    if isinstance(values, np.ndarray) and values.base is None and not values.flags.writeable:
        return values
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def cross(a: Array, b: Array) -> Array:
    """`np.cross` along the last axis, without its overhead on small arrays."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def finite_vector(name: str, values: ArrayLike, count: int) -> Array:
    """A user's argument `name` as an array of `count` finite numbers, or an `InputError`."""
    with suppress(TypeError, ValueError):
        array = np.atleast_1d(np.asarray(values, dtype=float))
        if array.shape == (count,) and np.isfinite(array).all():
            return array
    raise InputError(f"{name}: got {values!r}; give {count} finite numbers")
