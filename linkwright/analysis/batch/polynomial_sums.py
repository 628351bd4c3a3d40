"""The sum of a polynomial's absolute value over many evenly spaced samples, in a few operations.

Between two changes of sign, the sum is a difference of one further polynomial, by Euler and Maclaurin's formula. The
changes are found by strides within which a bound on the curvature keeps the polynomial from zero.
"""

import math

import casadi as ca

from linkwright.core.native.statements import Assign

_BERNOULLI = {0: 1, 1: -1 / 2, 2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30}


def _horner(coefficients: list[ca.SX], x: ca.SX) -> ca.SX:
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


class AbsoluteSums:
    """Statements that sum some polynomials of degree 8 or less, each along a row, over samples from x = −1 to 1."""

    def __init__(self, count: int, terms: int) -> None:
        self._coefficients = ca.SX.sym("coefficient", count, terms)
        self._running_sums = ca.SX.sym("running_sum", count, terms + 1)
        walk = ca.SX.sym("walk", count, 3)
        self._curvatures, self._sample, self._sum_so_far = (walk[:, column] for column in range(3))
        self._intervals = ca.SX.sym("intervals")
        self.is_summing = ca.SX.sym("is_summing")
        self.symbols = [self._coefficients, self._running_sums, walk, self._intervals, self.is_summing]

    def begin(self, coefficients: ca.SX, samples: ca.SX, is_wanted: ca.SX) -> Assign:
        """Start on polynomials whose columns are the coefficients of 1, x and so on. The last sample is left out."""
        columns = [coefficients[:, degree] for degree in range(coefficients.size2())]
        spacing = 2 / (samples - 1)
        running_sums = [ca.SX.zeros(coefficients.size1(), 1) for _ in range(len(columns) + 1)]
        for degree, column in enumerate(columns):
            for order, number in _BERNOULLI.items():
                if order <= degree:
                    weight = number * math.comb(degree + 1, order) / (degree + 1)
                    running_sums[degree + 1 - order] += column * (weight * math.prod([spacing] * order))
        running_sums = [column * ((samples - 1) / 2) for column in running_sums]
        curvatures = sum(degree * (degree - 1) * ca.fabs(column) for degree, column in enumerate(columns))
        curvatures += 1e-6 * ca.fabs(columns[1]) + 1e-6 * ca.fabs(columns[0])  # so that a straight line has a bound too
        return Assign(
            (self._coefficients, coefficients),
            (self._running_sums, ca.horzcat(*running_sums)),
            (self._curvatures, curvatures),
            (self._sample, 0),
            (self._sum_so_far, _horner(running_sums, ca.SX(-1))),
            (self._intervals, samples - 1),
            (self.is_summing, is_wanted * (coefficients.size1() > 0)),
        )

    def stride(self, total: ca.SX, weight: ca.SX) -> Assign:
        """Add `weight` times the next stride of each polynomial to `total`. Repeat this while `is_summing`."""
        columns = [self._coefficients[:, degree] for degree in range(self._coefficients.size2())]
        spacing = 2 / self._intervals
        x = self._sample * spacing - 1
        value = _horner(columns, x)
        slope = _horner([degree * column for degree, column in enumerate(columns)][1:], x)
        away = ca.sign(value) * slope
        reach = (away + ca.sqrt(away**2 + 2 * self._curvatures * ca.fabs(value))) / self._curvatures
        is_zero = self._curvatures == 0
        samples = ca.if_else(is_zero, self._intervals, ca.floor(ca.fmax(reach, 0) * self._intervals / 2) + 1)
        sample = ca.fmin(self._sample + samples, self._intervals)
        running_sums = [self._running_sums[:, degree] for degree in range(self._running_sums.size2())]
        sum_so_far = _horner(running_sums, sample * spacing - 1)
        is_unfinished = self._sample < self._intervals
        added = ca.sum1(ca.if_else(is_unfinished, ca.fabs(sum_so_far - self._sum_so_far), 0))
        return Assign(
            (total, total + ca.if_else(self.is_summing, weight * added, 0)),
            (self._sample, sample),
            (self._sum_so_far, sum_so_far),
            (self.is_summing, ca.logic_and(self.is_summing, ca.sum1(sample < self._intervals))),
        )
