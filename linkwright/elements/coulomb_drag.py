"""The integrals along a segment that Coulomb drag needs, worked out in one way for each solver.

The flow across the segment is a + s·b, for s from −½ to ½. `floor` is the rest of the denominator: the hypotenuse of
the flow along the segment and `creep`. Both functions return ∫sᵏ/√(|a + s·b|² + floor²) ds for k = 0, 1 and 2.
"""

from math import asinh, hypot

import casadi as ca
import numpy as np

GAUSS_RULE = (np.transpose(np.polynomial.legendre.leggauss(5)) / 2).tolist()
"""The node s and the weight of each point of the numeric laws' quadrature. No symbolic law uses it."""

_SERIES_BELOW = 0.04  # the squared eccentricity below which `_SERIES_TERMS` terms are exact to rounding
_SERIES_TERMS = 10


def numeric_slowness(ay: float, az: float, by: float, bz: float, floor: float) -> tuple[float, float, float]:
    """The three integrals as numbers, taken about the point where the flow is slowest."""
    slope = hypot(by, bz)
    if 10 * slope <= hypot(ay, az, floor):  # the closed form would cancel, and quadrature is exact to rounding
        zeroth = first = second = 0.0
        for s, weight in GAUSS_RULE:
            part = weight / hypot(ay + s * by, az + s * bz, floor)
            zeroth, first, second = zeroth + part, first + part * s, second + part * s * s
        return zeroth, first, second
    # The denominator is slope·hypot(s − slowest, least).
    slowest = -(ay * by + az * bz) / slope / slope
    least = hypot((ay * bz - az * by) / slope, floor) / slope
    high, low = 0.5 - slowest, -0.5 - slowest
    far, near = hypot(high, least), hypot(low, least)
    m0 = asinh(high / least) - asinh(low / least)
    m1 = (high + low) / (far + near)
    m2 = (high * far - low * near - least * least * m0) / 2
    return m0 / slope, (m1 + slowest * m0) / slope, (m2 + slowest * (2 * m1 + slowest * m0)) / slope


def symbolic_slowness(a: ca.SX, b: ca.SX, floor_squared: ca.SX) -> tuple[ca.SX, ca.SX, ca.SX]:
    """The three integrals as expressions, with finite derivatives for every flow.

    They are written in the speeds at the two ends, like the potential of a charged rod in elliptic coordinates. With
    the eccentricity x = |b| / (the sum of those speeds), all three follow from (atanh x − x − x³/3) / x⁵.
    """
    high, low = a + b / 2, a - b / 2
    high_speed, low_speed = (ca.sqrt(ca.sumsqr(end) + floor_squared) for end in (high, low))
    total = high_speed + low_speed
    imbalance = 2 * ca.dot(a, b) / total**2  # the difference of the two speeds, over their sum
    x_squared = ca.sumsqr(b) / total**2

    # 1 − x² would cancel where the flow reverses, so there it comes from Lagrange's identity.
    alignment = ca.dot(high, low) + floor_squared
    sum_of_sizes = high_speed * low_speed + ca.fabs(alignment)
    area_squared = ca.sumsqr(ca.cross(a, b)) + floor_squared * ca.sumsqr(b)
    product = ca.if_else(alignment < 0, area_squared / sum_of_sizes, high_speed * low_speed + alignment)
    complement = 2 * product / total**2

    is_even = x_squared < _SERIES_BELOW
    x = ca.sqrt(ca.if_else(is_even, 1, x_squared))  # the branch that is not taken must have a derivative too
    closed_form = (ca.log((1 + x) ** 2 / complement) / 2 - x - x**3 / 3) / x**5
    series = ca.SX(0)
    for power in reversed(range(_SERIES_TERMS)):
        series = series * x_squared + 1 / (2 * power + 5)
    fifth = ca.if_else(is_even, series, closed_form)
    third = 1 / 3 + x_squared * fifth
    return (
        2 * (1 + x_squared * third) / total,
        -imbalance * third / total,
        (1 - complement * third + imbalance**2 * (3 * fifth - third)) / (4 * total),
    )
