"""A local connection estimated from measurements alone: ξ = −A(r)·ṙ, with polynomials for A."""

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.fitting.gaps import GAP_STEPS
from linkwright.analysis.fitting.measurement import Measurement
from linkwright.analysis.geometry.polynomials import LegendreBasis
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2

_MAX_TERMS = 400


class LearnedConnection:
    """A polynomial A(r), fitted by least squares to the body's motion between consecutive samples.

    Its degree is the lowest that predicts the last quarter of the training samples nearly as well as any. `to_shape`
    is the matrix that takes a row of the independent joints' positions to r, whose entries `joints` names.
    """

    def __init__(self, data: Measurement, joints: tuple[str, ...], to_shape: Array) -> None:
        self.joints = joints
        midpoint_shapes, shape_changes, twists, is_training = [], [], [], []
        for stretch in data.stretches:
            times = stretch.times
            steps = np.diff(times)
            poses = stretch.pose_spline.curve(times)
            midpoint_shapes.append(stretch.shape_spline.curve((times[1:] + times[:-1]) / 2))
            shape_changes.append(np.diff(stretch.shape_spline.curve(times), axis=0))
            twists.append(SE2.log(SE2.compose(SE2.inverse(poses[:-1]), poses[1:])))
            is_measured = steps <= GAP_STEPS * np.median(steps)
            is_training.append(is_measured & (np.arange(len(steps)) < stretch.first_held_out - 1))
        self._midpoint_shapes = np.vstack(midpoint_shapes) @ to_shape
        self._shape_changes = np.vstack(shape_changes) @ to_shape
        self._twists = np.vstack(twists)
        self._stretch_ends = np.cumsum([len(part) for part in twists])
        self._training = np.flatnonzero(np.concatenate(is_training))
        trained = self._midpoint_shapes[self._training]
        half_steps = np.abs(self._shape_changes[self._training]) / 2
        self.limits = np.column_stack([(trained - half_steps).min(axis=0), (trained + half_steps).max(axis=0)])
        """The range of each entry of r in the samples that were fitted, shape (joints, 2)."""
        count = len(joints)
        intervals = len(self._training)
        first_validating = 3 * intervals // 4
        validation = self._training[first_validating:]
        terms_per_joint = max(1, min(_MAX_TERMS, intervals // 4) // count)
        errors = []
        for degree in range(1 + LegendreBasis.max_degree(count, terms_per_joint)):
            self._fit(degree, first_validating)
            errors.append(np.linalg.norm((self._predicted_twists() - self._twists)[validation]))
        self.degree = int(np.argmax(errors <= 1.1 * np.min(errors)))
        linear_rank = self._fit(1, intervals)
        self.is_underdetermined = linear_rank < count * (1 + count)
        """Whether the measured strokes are too alike to tell what other directions would do."""
        self._fit(self.degree, intervals)

    def _fit(self, degree: int, intervals: int) -> int:
        """Fit the coefficients to the first `intervals` for training, and return how many the data determine."""
        rows = self._training[:intervals]
        shapes = self._midpoint_shapes
        self._basis = LegendreBasis(shapes.min(axis=0), shapes.max(axis=0), degree)
        regressors = self._shape_changes[rows, :, None] * self._basis(shapes[rows])[:, None]
        coefficients, _, _, singular_values = np.linalg.lstsq(
            regressors.reshape(intervals, -1), -self._twists[rows], rcond=1e-3
        )
        self._coefficients = coefficients.reshape(*regressors.shape[1:], 3)
        return int(np.count_nonzero(singular_values > 0.02 * singular_values[0]))

    def _predicted_twists(self) -> Array:
        return -np.einsum("kaj,kj->ka", self(self._midpoint_shapes), self._shape_changes)

    def __call__(self, shape: ArrayLike) -> Array:
        """Return A(r), shape (…, 3, joints), for joint positions of shape (…, joints)."""
        return np.einsum("...t,jta->...aj", self._basis(np.asarray(shape, dtype=float)), self._coefficients)

    def poses(self) -> list[Array]:
        """Return the predicted (x, y, θ) at the measured times of each stretch, starting from the origin."""
        return [SE2.chain(SE2.exp(twists)) for twists in np.split(self._predicted_twists(), self._stretch_ends[:-1])]
