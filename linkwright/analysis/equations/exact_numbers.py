"""Going between floating-point numbers and the exact values that they stand for."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from linkwright.core.arrays import Array
from linkwright.core.rotations import to_rpy

_TYPED_DIGITS = 11  # a number with no more digits than this means just what it says
_ROUNDING = 2e-15
_TYPED_PI = 1e-11  # π/2 is often typed as 1.57079632679


def exact(number: float) -> sp.Expr:
    """Return what a number stands for: 81/500 for 0.162, 1/12 for 0.08333333333333333, π/2 for 1.5707963267948966."""
    number = float(number)
    short = f"{number:.{_TYPED_DIGITS}g}"
    if math.isclose(float(short), number, rel_tol=_ROUNDING):
        return sp.Rational(short)
    for unit, largest_denominator, tolerance in ((sp.S.One, 10_000, _ROUNDING), (sp.pi, 360, _TYPED_PI)):
        fraction = Fraction(number / float(unit)).limit_denominator(largest_denominator)
        if abs(fraction.numerator) < 100_000 and math.isclose(fraction * float(unit), number, rel_tol=tolerance):
            return unit * sp.Rational(fraction)
    return sp.Rational(repr(number))


def rotation_from_rpy(rpy: Iterable[sp.Expr]) -> sp.Matrix:
    """Return Rz(yaw)·Ry(pitch)·Rx(roll), as in URDF."""
    roll, pitch, yaw = rpy
    return sp.rot_axis3(-yaw) * sp.rot_axis2(-pitch) * sp.rot_axis1(-roll)


def unit_vector(vector: sp.Matrix) -> sp.Matrix:
    return vector / sp.sqrt(vector.dot(vector))


def exact_direction(numbers: Array) -> sp.Matrix:
    """Return a unit vector or a rotation matrix in a form that is exactly one, which its rounded entries are not."""
    if numbers.shape == (3, 3):
        return rotation_from_rpy(exact(angle) if abs(angle) > 1e-14 else sp.S.Zero for angle in to_rpy(numbers))
    return unit_vector(sp.Matrix([exact(entry) for entry in numbers.ravel() / np.abs(numbers).max()]))


def evaluate(expression: sp.Expr, values: Mapping[sp.Symbol, Any]) -> Any:
    """Evaluate an expression at numbers or arrays. Unlike `lambdify`, this takes a sum of any length, and at once."""
    known: dict[sp.Expr, Any] = dict(values)

    def value_of(node: sp.Expr) -> Any:
        if node not in known:
            if node.is_Atom:
                known[node] = np.float64(node)
            elif node.is_Add:
                known[node] = sum(map(value_of, node.args))
            elif node.is_Mul:
                known[node] = math.prod(map(value_of, node.args))
            else:
                name = "power" if node.is_Pow else type(node).__name__.lower()
                known[node] = getattr(np, name)(*map(value_of, node.args))
        return known[node]

    with np.errstate(all="ignore"):
        return value_of(expression)
