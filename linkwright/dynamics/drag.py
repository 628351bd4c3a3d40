"""Drag integrated along a segment, in closed form.

The flow across the segment is a + s·b, for s from −½ to ½. Its integrals stay exact where it changes sign.
"""

from typing import Any

import casadi as ca
import numpy as np

from linkwright.dynamics.tree import Tree
from linkwright.dynamics.work import AppliedForce

_TINY = 1e-100


def drag(tree: Tree, tag: Any) -> AppliedForce:
    body, span = tree.bodies[tag.link], tag.end - tag.start
    length, velocity = ca.norm_2(span), body.velocity_at((tag.start + tag.end) / 2)
    tangent, spread = span / length, ca.cross(body.angular_velocity, span)
    along = ca.dot(tangent, velocity)
    if tag.normal is None:
        axes, a, b = ca.SX.eye(3), velocity - along * tangent, spread
    else:
        axes = ca.cross(ca.cross(tangent, tag.normal), tangent)
        axes /= ca.norm_2(axes)
        a, b = ca.dot(axes, velocity), ca.dot(axes, spread)
    if tag.law == "linear":
        lengthwise, mean, moment = along, a, b / 12
    else:
        lengthwise, (mean, moment) = ca.fabs(along) * along, _quadratic(a, b)
    across, turning = -tag.across * length * axes @ mean, -tag.across * length * axes @ moment
    force = across - tag.along * length * lengthwise * tangent
    centre = length * ca.dot(turning, across) / (ca.sumsqr(across) + _TINY)
    readings = {
        "drag_force": body.rotation @ force,
        "drag_centre": centre * (ca.norm_2(across) > 1e-6 * ca.norm_2(turning)),  # a pure couple has none
        "drag_power": -ca.dot(force, velocity) - ca.dot(turning, spread),
    }
    return AppliedForce(ca.vertcat(velocity, spread), ca.vertcat(force, turning), readings)


def _quadratic(a: ca.SX, b: ca.SX) -> tuple[ca.SX, ca.SX]:
    """∫|u|·u ds and ∫s·|u|·u ds, for u = a + s·b."""
    if a.is_scalar():
        high, low = a + b / 2, a - b / 2
        reverses = high * low < 0
        slope = ca.if_else(reverses, b, 1)
        cubes = (ca.fabs(high) ** 3 - ca.fabs(low) ** 3) / (3 * slope)
        fourths = (ca.fabs(high) * high**3 - ca.fabs(low) * low**3) / (4 * slope)
        return (
            ca.if_else(reverses, cubes, ca.sign(a) * (a**2 + b**2 / 12)),
            ca.if_else(reverses, (fourths - a * cubes) / slope, ca.fabs(a) * b / 6),
        )
    # The closed form cancels badly when the flow hardly varies, and there a short Gauss rule is exact to rounding.
    uneven = 9 * ca.sumsqr(b) > ca.sumsqr(a) + _TINY
    nodes, weights = np.polynomial.legendre.leggauss(6)
    samples = [(s / 2, w / 2 * _norm(a + s / 2 * b)) for s, w in zip(nodes, weights, strict=True)]
    exact = _speed_moments(a, b, ca.if_else(uneven, _norm(b), 1))
    zeroth, first, second = (ca.if_else(uneven, exact[k], sum(s**k * w for s, w in samples)) for k in range(3))
    return a * zeroth + b * first, a * first + b * second


def _speed_moments(a: ca.SX, b: ca.SX, slope: ca.SX) -> list[ca.SX]:
    """∫sᵏ·|u| ds for k = 0, 1, 2. With t the part of u along b and p the rest, |u|² = t² + p²."""
    middle, offset = ca.dot(a, b) / slope, ca.sumsqr(ca.cross(a, b)) / slope**2
    (t1, u1), (t0, u0) = ((middle + side * slope, _norm(a + side * b)) for side in (0.5, -0.5))
    logarithm = ca.log((u1 + u0 + slope) / ca.fmax(u1 + u0 - slope, 1e-18 * slope))
    j0 = (t1 * u1 - t0 * u0 + offset * logarithm) / 2
    j1 = (u1**3 - u0**3) / 3
    j2 = (t1 * u1**3 - t0 * u0**3 - offset * j0) / 4
    return [j0 / slope, (j1 - middle * j0) / slope**2, (j2 - 2 * middle * j1 + middle**2 * j0) / slope**3]


def _norm(vector: ca.SX) -> ca.SX:
    """With a derivative at zero."""
    return ca.sqrt(ca.sumsqr(vector) + _TINY)
