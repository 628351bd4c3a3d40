"""Fitting a motion under piecewise-constant torques to a wanted one, by collocation and least squares.

Within a piece, the accelerations are a polynomial through their values at its Gauss points, which are the unknowns.
The positions and speeds are its integrals, and the torque is constant if every one of the points needs the same.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre

from linkwright.core.arrays import Array

_REQUIRED = 3000.0
"""The weight of what must hold. A difference in torque counts as the displacement that it would cause in a piece."""
_DURATION = 3.0  # the weight of an error in the logarithm of a duration
_WIDE_STRETCH = 0.5  # beyond it that weight rises steeply, which keeps a duration within a factor of about two
_CONVERGED = 1e-3  # a step this small leaves an error of about its square
_LONGEST_STEP = 0.3  # in units of `length`, and of the logarithm of a duration
_MOST_ITERATIONS = 30
_STEP = 1e-6  # of the finite differences


@cache
def gauss_rule(points: int) -> tuple[Array, Array, Array]:
    """Return the phases of a piece's Gauss points and of its end, the points' shares of the piece, and an array.

    The array, of shape (phases, 3, points), takes the accelerations at the points to the position, speed and
    acceleration at each phase, for a piece of unit length that starts from rest at zero.
    """
    nodes, weights = legendre.leggauss(points)
    series = np.linalg.inv(legendre.legvander(nodes, points - 1))
    places = np.append(nodes, 1.0)
    integrals = [legendre.legval(places, legendre.legint(series, order, lbnd=-1, scl=0.5)).T for order in (2, 1, 0)]
    return (places + 1) / 2, weights / 2, np.stack(integrals, axis=1)


@dataclass(frozen=True)
class PiecewiseMotion:
    """A motion of the driven joints over successive pieces."""

    start: Array
    """The first positions and speeds, of shape (2, joints)."""
    accelerations: Array
    """Those at the Gauss points, of shape (pieces, points, joints)."""
    durations: Array

    @cached_property
    def coefficients(self) -> Array:
        """The rows of `start` and then those of `accelerations`."""
        return np.vstack([self.start, *self.accelerations])

    @cached_property
    def samples(self) -> Array:
        """Positions, speeds and accelerations at each piece's Gauss points and end: (pieces, phases, 3, joints)."""
        count, points, joints = self.accelerations.shape
        phases, _, integrals = gauss_rule(points)
        samples = np.zeros((count, points + 1, 3, joints))
        position, speed = self.start
        for piece, accelerations, duration in zip(samples, self.accelerations, self.durations, strict=True):
            piece[:] = integrals @ accelerations * [[duration**2], [duration], [1]]
            piece[:, 0] += position + duration * phases[:, None] * speed
            piece[:, 1] += speed
            position, speed, _ = piece[-1]
        return samples

    def with_coefficients(self, coefficients: Array) -> "PiecewiseMotion":
        count, points, _ = self.accelerations.shape
        return PiecewiseMotion(coefficients[:2], coefficients[2:].reshape(count, points, -1), self.durations)


@dataclass(frozen=True)
class ConstantTorqueFit:
    """The problem of finding the motion under one torque a piece that comes nearest to `wanted`."""

    efforts: Callable[[Array], Array]
    """The inverse dynamics, from an array of shape (rows, 3, joints) to one of shape (rows, joints)."""
    start: Array | None
    """The first positions and speeds, of shape (2, joints). If None, they must equal the last."""
    wanted: Array
    """What `PiecewiseMotion.samples` should be."""
    weights: Array
    """Those of the errors in the samples, which count in `length` and `time`, of shape (pieces, phases, 3)."""
    length: float
    """A typical travel of a joint."""
    time: float
    """A typical duration of a piece."""
    wanted_durations: Array | None = None
    """If given, the durations are unknowns too, and should be near these."""

    def solve(self, guess: PiecewiseMotion) -> tuple[PiecewiseMotion, bool]:
        """Improve a guess by Gauss-Newton steps of limited length. Return the result, and whether they converged."""
        motion = guess
        longest = _LONGEST_STEP
        last_step: Array | float = 0.0
        for _ in range(_MOST_ITERATIONS):
            try:
                errors, jacobian = self._linearise(motion)
                curvature = jacobian.T @ jacobian + 1e-6 * np.eye(jacobian.shape[1])
                step = -np.asarray(np.linalg.solve(curvature, jacobian.T @ errors), dtype=float)
            except np.linalg.LinAlgError:  # the motion leads where the robot cannot go, as when a loop cannot close
                break
            trial = self._moved(motion, step)
            shift = np.abs(trial.samples - motion.samples)[:, :, 0].max() / self.length
            size = max(shift, np.abs(np.log(trial.durations / motion.durations)).max())
            if size < _CONVERGED:
                return trial, True
            if not np.isfinite(size):
                break
            if np.sum(step * last_step) < -0.5 * np.linalg.norm(step) * np.linalg.norm(last_step):  # it overshot
                longest /= 2
            last_step = step
            motion = trial if size <= longest else self._moved(motion, step * longest / size)
        return motion, False

    @cached_property
    def _units(self) -> Array:
        """Those of position, speed and acceleration."""
        return self.length / self.time ** np.arange(3)

    def _coefficient_units(self, motion: PiecewiseMotion) -> Array:
        return self._units[np.minimum(np.arange(len(motion.coefficients)), 2)]

    def _moved(self, motion: PiecewiseMotion, step: Array) -> PiecewiseMotion:
        """Apply a step in the unknowns: the coefficients, and then the durations' logarithms."""
        size = motion.coefficients.size
        change = self._coefficient_units(motion)[:, None] * step[:size].reshape(motion.coefficients.shape)
        moved = motion.with_coefficients(motion.coefficients + change)
        if self.wanted_durations is None:
            return moved
        return replace(moved, durations=motion.durations * np.exp(step[size:].clip(-1, 1)))

    def _efforts_and_partials(self, motion: PiecewiseMotion) -> tuple[Array, Array]:
        """Return the efforts at the Gauss points, and their derivatives, of shape (..., joints, 3, joints)."""
        count, points, joints = motion.accelerations.shape
        nudges = _STEP * np.repeat(self._units, joints)
        trials = motion.samples[:, :-1].reshape(-1, 1, 3 * joints) + np.eye(1 + 3 * joints, 3 * joints, k=-1) * nudges
        efforts = self.efforts(trials.reshape(-1, 3, joints)).reshape(count, points, -1, joints)
        partials = (efforts[:, :, 1:] - efforts[:, :, :1]).swapaxes(2, 3) / nudges
        return efforts[:, :, 0], partials.reshape(count, points, joints, 3, joints)

    def _sample_slopes(self, motion: PiecewiseMotion) -> Array:
        """Return the derivatives of the motion's samples, with a last axis for the unknowns."""
        basis = motion.with_coefficients(np.diag(self._coefficient_units(motion))).samples  # they are linear
        slopes = np.einsum("pkdc,ij->pkdicj", basis, np.eye(motion.start.shape[1])).reshape(*motion.samples.shape, -1)
        if self.wanted_durations is None:
            return slopes
        longer = motion.durations * (1 + _STEP * np.eye(len(motion.durations)))
        stretched = np.array([replace(motion, durations=row).samples for row in longer])
        return np.concatenate([slopes, np.moveaxis(stretched - motion.samples, 0, -1) / _STEP], axis=-1)

    def _linearise(self, motion: PiecewiseMotion) -> tuple[Array, Array]:
        """Return the weighted errors and their Jacobian."""
        count, points, joints = motion.accelerations.shape
        slopes = self._sample_slopes(motion)
        unknowns = np.eye(slopes.shape[-1])
        efforts, partials = self._efforts_and_partials(motion)
        point_slopes = slopes[:, :-1].reshape(count, points, 3 * joints, -1)
        effort_slopes = partials.reshape(count, points, joints, -1) @ point_slopes
        mobility = np.linalg.pinv(partials[..., 2, :].mean(axis=(0, 1)))
        to_error = _REQUIRED / self._units[2] * mobility
        counts = self.weights > 0
        weights = (self.weights / self._units)[counts][:, None]
        blocks = [
            (np.diff(efforts, axis=1) @ to_error.T, to_error @ np.diff(effort_slopes, axis=1)),
            (weights * (motion.samples - self.wanted)[counts], weights[..., None] * slopes[counts]),
        ]
        if self.wanted_durations is not None:
            stretch = np.log(motion.durations / self.wanted_durations)
            wall = (stretch / _WIDE_STRETCH) ** 6
            blocks.append((_DURATION * stretch * (1 + wall), _DURATION * (1 + 7 * wall[:, None]) * unknowns[-count:]))
        units = self._units[:2, None]
        start = self.start
        gap_slopes = unknowns[: 2 * joints]
        if start is None:
            start = motion.samples[-1, -1, :2]
            gap_slopes = gap_slopes - (slopes[-1, -1, :2] / units[..., None]).reshape(2 * joints, -1)
        blocks.append((_REQUIRED * (motion.start - start) / units, _REQUIRED * gap_slopes))
        errors = np.concatenate([values.ravel() for values, _ in blocks])
        return errors, np.vstack([rows.reshape(-1, len(unknowns)) for _, rows in blocks])
