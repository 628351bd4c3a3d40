"""Dual arrays, which carry derivatives forward: the last axis holds a value, then its derivative by each variable."""

import numpy as np

from linkwright.core.arrays import Array


def dual_product(first: Array, second: Array) -> Array:
    """Multiply two dual arrays, by the product rule."""
    result = first * second[..., :1]
    result[..., 1:] += first[..., :1] * second[..., 1:]
    return result


def dual_power(base: Array, exponent: float) -> Array:
    """Raise a dual array to a constant power."""
    value = base[..., :1]
    return np.concatenate([value**exponent, exponent * value ** (exponent - 1) * base[..., 1:]], axis=-1)


def dual_square(vector: Array) -> Array:
    """Return the squared length of a dual vector, which is kept just above zero so that its root has a derivative."""
    square = dual_product(vector, vector).sum(axis=0)
    square[0] += 1e-30
    return square


def dual_constant(value: Array | float, like: Array) -> Array:
    """Return a constant as a dual array in the same variables as another."""
    return np.multiply.outer(value, np.eye(1, like.shape[-1])[0])
