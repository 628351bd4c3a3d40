"""Smooth curves through noisy samples, and the gait that follows such a curve."""

from collections.abc import Sequence
from math import factorial

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline

from linkwright.controllers.gait import Gait, Piece
from linkwright.core.arrays import Array

_SPLINE_DEGREE = 5


class SmoothingSpline:
    """A least-squares spline through columns, with as many knots as the Bayesian information criterion favours."""

    curve: BSpline
    noise: Array
    """The standard deviation of each column about the curve, with a floor of 1e-4 of its range."""

    def __init__(self, times: Array, values: Array) -> None:
        self.times = times
        noise_floor = 1e-4 * np.ptp(values, axis=0) + 1e-9
        best_score = np.inf
        for spans in np.unique(np.geomspace(1, min(len(times) // 5, 2000), 30).astype(int)):
            knots = np.quantile(times, np.linspace(0, 1, spans + 1))
            curve = make_lsq_spline(times, values, np.pad(knots, _SPLINE_DEGREE, "edge"), _SPLINE_DEGREE)
            variance = ((curve(times) - values) ** 2).sum(axis=0) / (len(times) - spans - _SPLINE_DEGREE)
            noise = np.sqrt(variance + noise_floor**2)
            score = (2 * len(times) * np.log(noise) + spans * np.log(len(times))).sum()
            if score < best_score:
                best_score = score
                self.curve = curve
                self.noise = noise

    def resampled(self, random: np.random.Generator) -> BSpline:
        """Return the curve as another measurement with the same noise might have given it."""
        values = self.curve(self.times) + random.normal(size=(len(self.times), len(self.noise))) * self.noise
        return make_lsq_spline(self.times, values, self.curve.t, _SPLINE_DEGREE)


def gait_from_spline(curve: BSpline, columns: Sequence[int]) -> Gait:
    """Convert some columns of a spline to a gait, with one polynomial piece between each pair of knots."""
    knots = np.unique(curve.t)
    taylor_terms = [curve(knots[:-1], k)[:, columns] / factorial(k) for k in range(_SPLINE_DEGREE + 1)]
    pieces = zip(np.diff(knots), np.stack(taylor_terms, axis=1), strict=True)
    return Gait(tuple(Piece.polynomial(duration, coefficients) for duration, coefficients in pieces))
