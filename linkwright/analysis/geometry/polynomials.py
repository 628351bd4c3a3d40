"""A polynomial basis for functions over a box of shapes."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.polynomial import legendre

from linkwright.core.arrays import Array


class LegendreBasis:
    """Products of Legendre polynomials over the box from `low` to `high`, up to a total degree. The first is 1."""

    def __init__(self, low: Array, high: Array, degree: int) -> None:
        self._centre = (low + high) / 2
        self._half_widths = np.maximum(high - low, 1e-9) / 2
        self._degree = degree
        # A term spends each of its `degree` factors on one joint, or on none, which is choice 0.
        choices = combinations_with_replacement(range(len(low) + 1), degree)
        self._degrees = np.array([np.bincount(np.array(chosen, int), minlength=len(low) + 1)[1:] for chosen in choices])

    @staticmethod
    def max_degree(joints: int, terms: int) -> int:
        """Return the highest degree, up to 12, whose basis has at most `terms` functions."""
        return max(degree for degree in range(13) if comb(joints + degree, degree) <= terms)

    def __call__(self, shapes: Array, by_joint: int | None = None) -> Array:
        """Return the basis functions, or their derivatives by one joint, shape (…, terms)."""
        values = legendre.legvander((shapes - self._centre) / self._half_widths, self._degree)
        if by_joint is not None:
            derivatives = legendre.legder(np.eye(self._degree + 1)) / self._half_widths[by_joint]
            values[..., by_joint, :] = values[..., by_joint, : len(derivatives)] @ derivatives
        return values[..., np.arange(len(self._centre)), self._degrees].prod(axis=-1)

    def gradients(self, shapes: Array) -> Array:
        """Return the derivatives by every joint, shape (…, joints, terms)."""
        return np.stack([self(shapes, joint) for joint in range(len(self._centre))], axis=-2)
