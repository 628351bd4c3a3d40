"""Minimum-perturbation coordinates: the body frame that moves least as the shape changes (Hatton and Choset).

The frame is a pose β(r) in the root's. Its angle and then its place are each a linear least-squares problem.
"""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.geometry.polynomials import Polynomials
from linkwright.core import se2
from linkwright.core.arrays import Array
from linkwright.theory.reduction import Curvature, Reduction

_SAMPLES, _TERMS = 1500, 130


class Coordinates:
    """The best frame over the box of shapes from `low` to `high`. It lies along the root at the box's middle."""

    def __init__(self, reduction: Reduction, low: Array, high: Array) -> None:
        self._reduction, self._basis = reduction, Polynomials(low, high, Polynomials.most_degree(len(low), _TERMS))
        # Denser toward the sides, where polynomials would otherwise swing.
        shares = (1 - np.cos(np.pi * np.random.default_rng(0).random((_SAMPLES // 2, len(low))))) / 2
        shares = np.vstack([shares, 1 - shares])
        shapes = low + (high - low) * shares
        moves = -np.nan_to_num(reduction.connection(shapes))
        size = np.linalg.norm(moves, axis=(1, 2))
        trust = 1 / (1 + (size / (4 * np.median(size) + 1e-30)) ** 4)  # none at a singular shape
        weights = (trust * (shares * (1 - shares)).prod(axis=1) ** (0.5 / len(low)))[:, None] + np.zeros(len(low))

        def fitted(rows: Array, wanted: Array) -> Array:
            return np.linalg.lstsq(
                rows.reshape(weights.size, -1) * weights.reshape(-1, 1), (wanted * weights).ravel(), 1e-9
            )[0]

        values, gradients = self._basis(shapes), self._basis.gradients(shapes)
        angle = fitted(gradients, -moves[:, 2])
        angle[0] -= self._basis((low + high) / 2) @ angle
        place = fitted(gradients + 1j * moves[:, 2, :, None] * values[:, None], -moves[:, 0] - 1j * moves[:, 1])
        self._weights = np.column_stack([place.real, place.imag, angle])

    def frame(self, shape: ArrayLike) -> Array:
        """β(r) = (x, y, θ)."""
        return self._basis(np.asarray(shape, dtype=float)) @ self._weights

    def connection(self, shape: ArrayLike) -> Array:
        frame, shape = self.frame(shape), np.asarray(shape, dtype=float)
        own = (self._basis.gradients(shape) @ self._weights).swapaxes(-1, -2)
        return se2.seen_from(frame) @ self._reduction.connection(shape) - se2.seen_from(frame * (0, 0, 1)) @ own

    def curvature(self, shape: ArrayLike) -> Curvature:
        """The total is the same twist in any frame, so β is never differentiated twice."""
        total = np.einsum(
            "...ab,...bij->...aij", se2.seen_from(self.frame(shape)), self._reduction.curvature(shape).total
        )
        bracket = se2.brackets(self.connection(shape))
        return Curvature(total - bracket, bracket, total)
