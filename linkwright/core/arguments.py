"""Checks of the numbers that a user passes to a function."""

import math
from numbers import Real
from typing import TypeGuard

import numpy as np

from linkwright.core.errors import InputError


def is_finite_number(value: object) -> TypeGuard[float]:
    """Return whether an argument is a finite real number. True and False do not count as numbers."""
    if isinstance(value, int):  # which may be too large for a float
        return not isinstance(value, bool)
    return isinstance(value, Real) and math.isfinite(value)


def require_count(name: str, count: object, least: int, most: int) -> None:
    """Raise an `InputError` unless an argument is a whole number within a range."""
    if isinstance(count, bool) or not (isinstance(count, int | np.integer) and least <= count <= most):
        raise InputError(f"{name}: is {count!r}; give a whole number from {least} to {most:,}")
