"""Minimum-perturbation coordinates: the body frame that moves least as the shape changes (Hatton and Choset).

The frame is a pose β(r) in the root's frame. Its angle and then its position are each a linear least-squares problem.
"""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.geometry.local_connection import LocalConnection
from linkwright.analysis.geometry.polynomials import LegendreBasis
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2
from linkwright.core.rotations import rotate

_MAX_TERMS = 130
_SAMPLES_PER_TERM = 4


class MinimumPerturbationFrame:
    """The minimum-perturbation frame of a planar model, over the box of shapes from `low` to `high`.

    At the centre of the box, the frame is parallel to the root's.
    """

    def __init__(self, model: LocalConnection, low: Array, high: Array, sample_count: int) -> None:
        joints = len(low)
        terms = min(_MAX_TERMS, sample_count // _SAMPLES_PER_TERM)
        self._basis = LegendreBasis(low, high, LegendreBasis.max_degree(joints, terms))
        # The samples are denser toward the sides of the box, where polynomials would otherwise oscillate.
        fractions = (1 - np.cos(np.pi * np.random.default_rng(0).random((sample_count // 2, joints)))) / 2
        fractions = np.vstack([fractions, 1 - fractions])
        shapes = low + (high - low) * fractions
        fields = -np.nan_to_num(model.connection(shapes))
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

    def transform_connection(self, in_root_frame: Array, shape: Array) -> Array:
        """Return the local connection A(r) of this frame, from that of the root's frame at the same shapes."""
        frame = self.frame(shape)
        frame_jacobian = (self._basis.gradients(shape) @ self._coefficients).swapaxes(-1, -2)
        rotation_only = frame * (0, 0, 1)
        return SE2.inverse_adjoint(frame) @ in_root_frame - SE2.inverse_adjoint(rotation_only) @ frame_jacobian

    def transform_twist(self, in_root_frame: Array, shape: Array) -> Array:
        """Return a twist that leaves the shape as it is, such as the total curvature on a plane, in this frame."""
        return rotate(SE2.inverse_adjoint(self.frame(shape)), in_root_frame)
