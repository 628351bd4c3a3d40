"""Minimum-perturbation coordinates: the body frame that moves least as the shape changes (Hatton and Choset).

The frame is a pose β(r) in the root's frame. Its angle and then its position are each a linear least-squares problem.
"""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.geometry.polynomials import LegendreBasis
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2
from linkwright.theory.reduction import Curvature, Reduction

_SAMPLE_COUNT = 1500
_MAX_TERMS = 130


class MinimumPerturbationFrame:
    """The minimum-perturbation frame over the box of shapes from `low` to `high`.

    At the centre of the box, the frame is parallel to the root's.
    """

    def __init__(self, reduction: Reduction, low: Array, high: Array) -> None:
        joints = len(low)
        self._reduction = reduction
        self._basis = LegendreBasis(low, high, LegendreBasis.max_degree(joints, _MAX_TERMS))
        # The samples are denser toward the sides of the box, where polynomials would otherwise oscillate.
        fractions = (1 - np.cos(np.pi * np.random.default_rng(0).random((_SAMPLE_COUNT // 2, joints)))) / 2
        fractions = np.vstack([fractions, 1 - fractions])
        shapes = low + (high - low) * fractions
        fields = -np.nan_to_num(reduction.connection(shapes))
        field_sizes = np.linalg.norm(fields, axis=(1, 2))
        reliability = 1 / (1 + (field_sizes / (4 * np.median(field_sizes) + 1e-30)) ** 4)  # 0 at a singular shape
        sample_weights = reliability * (fractions * (1 - fractions)).prod(axis=1) ** (0.5 / joints)
        weights = np.repeat(sample_weights[:, None], joints, axis=1)

        def weighted_fit(regressors: Array, targets: Array) -> Array:
            rows = regressors.reshape(weights.size, -1) * weights.reshape(-1, 1)
            return np.linalg.lstsq(rows, (targets * weights).ravel(), rcond=1e-9)[0]

        field_x, field_y, field_theta = fields.swapaxes(0, 1)
        values = self._basis(shapes)
        gradients = self._basis.gradients(shapes)
        angle = weighted_fit(gradients, -field_theta)
        angle[0] -= self._basis((low + high) / 2) @ angle
        # The position is fitted as the complex number x + iy.
        position = weighted_fit(gradients + 1j * field_theta[..., None] * values[:, None], -field_x - 1j * field_y)
        self._coefficients = np.column_stack([position.real, position.imag, angle])

    def frame(self, shape: ArrayLike) -> Array:
        """Return the frame's pose β(r) = (x, y, θ) in the root's frame."""
        return self._basis(np.asarray(shape, dtype=float)) @ self._coefficients

    def connection(self, shape: ArrayLike) -> Array:
        """Return the local connection A(r) of this frame, shape (…, 3, joints)."""
        shape = np.asarray(shape, dtype=float)
        frame = self.frame(shape)
        frame_jacobian = (self._basis.gradients(shape) @ self._coefficients).swapaxes(-1, -2)
        rotation_only = frame * (0, 0, 1)
        return (
            SE2.inverse_adjoint(frame) @ self._reduction.connection(shape)
            - SE2.inverse_adjoint(rotation_only) @ frame_jacobian
        )

    def curvature(self, shape: ArrayLike) -> Curvature:
        """Return the constraint curvature in this frame."""
        return self.transform_curvature(self._reduction.curvature(shape), shape)

    def transform_curvature(self, in_root_frame: Curvature, shape: ArrayLike) -> Curvature:
        """Return the curvature in this frame, from that in the root's frame at the same shapes.

        The total is the same twist in any frame, so β is never differentiated twice.
        """
        total = np.einsum("...ab,...bij->...aij", SE2.inverse_adjoint(self.frame(shape)), in_root_frame.total)
        bracket = SE2.brackets(self.connection(shape))
        return Curvature(curl=total - bracket, bracket=bracket, total=total)
