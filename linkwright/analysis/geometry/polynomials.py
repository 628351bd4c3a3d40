"""A basis for functions over a box of shapes."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.polynomial import legendre

from linkwright.core.arrays import Array


class Polynomials:
    """Products of Legendre polynomials, up to a total degree. The first is the constant."""

    def __init__(self, low: Array, high: Array, degree: int) -> None:
        self._middle, self._half, self._degree = (low + high) / 2, np.maximum(high - low, 1e-9) / 2, degree
        choices = combinations_with_replacement(range(len(low) + 1), degree)
        self._powers = np.array([np.bincount(np.array(chosen, int), minlength=len(low) + 1)[1:] for chosen in choices])

    @staticmethod
    def most_degree(joints: int, terms: int) -> int:
        return max(degree for degree in range(13) if comb(joints + degree, degree) <= terms)

    def __call__(self, shapes: Array, along: int | None = None) -> Array:
        """The values along a last axis, or their derivatives along one joint."""
        values = legendre.legvander((shapes - self._middle) / self._half, self._degree)
        if along is not None:
            slopes = legendre.legder(np.eye(self._degree + 1)) / self._half[along]
            values[..., along, :] = values[..., along, : len(slopes)] @ slopes
        return values[..., np.arange(len(self._half)), self._powers].prod(axis=-1)

    def gradients(self, shapes: Array) -> Array:
        """Of shape (…, joints, terms)."""
        return np.stack([self(shapes, along) for along in range(len(self._half))], axis=-2)
