"""Checks of the numbers that a user passes to a function."""

import math
from numbers import Real
from typing import TypeGuard

import numpy as np

from linkwright.core.errors import InputError


def is_finite_number(value: object) -> TypeGuard[float]:
    """Return whether an argument is a finite real number. True and False do not count as numbers."""
    try:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:  # an integer too large for a float
        return False


def require_count(name: str, count: object, least: int, most: int) -> None:
    """Raise an `InputError` unless an argument is a whole number within a range."""
    if isinstance(count, bool) or not (isinstance(count, int | np.integer) and least <= count <= most):
        raise InputError(f"{name}: is {count!r}; give a whole number from {least} to {most:,}")
