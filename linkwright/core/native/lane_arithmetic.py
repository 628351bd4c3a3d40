"""Rewriting a function in the arithmetic that vector lanes are quick at.

The C library's sine and cosine take one number at a time, and a division takes as long as twenty products. The
interpreter runs the rewritten function too, so a point's result is the same to the bit whether or not it was compiled.
"""

import math
from collections import Counter
from fractions import Fraction

import casadi as ca

from linkwright.core.native.translation import instructions

_HALF_PI = Fraction("3.14159265358979323846264338327950288419716939937510") / 2
_MANY_DIVISIONS = 16  # with fewer, rewriting a function is not worth its time
_SERIES_TERMS = 9  # within an eighth of a turn, the first term that is left out is below 1e-17


def _parts_of_half_pi() -> list[float]:
    """Split π/2 into three. The first two have 27 bits, so their products with up to 2²⁶ quarter turns are exact."""
    first = Fraction(round(_HALF_PI * 2**26), 2**26)
    second = Fraction(round((_HALF_PI - first) * 2**53), 2**53)
    return [float(first), float(second), float(_HALF_PI - first - second)]


def sine_and_cosine(angle: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return both within 3e-16 for angles up to 1e8 rad. Beyond that, the error is that of rounding the angle."""
    quarter_turns = ca.floor(angle * (2 / math.pi) + 0.5)
    rest = angle
    for part in _parts_of_half_pi():
        rest = rest - quarter_turns * part
    square = rest * rest
    odd = even = ca.SX(0)
    for term in range(_SERIES_TERMS - 1, 0, -1):
        odd = (odd + (-1) ** term / math.factorial(2 * term + 1)) * square
        even = (even + (-1) ** term / math.factorial(2 * term)) * square
    sine, cosine = rest + rest * odd, 1 + even
    quadrant = quarter_turns - 4 * ca.floor(0.25 * quarter_turns)
    quadrant_sine, quadrant_cosine = 1 - ca.fabs(quadrant - 1), ca.fabs(quadrant - 2) - 1
    return quadrant_cosine * sine + quadrant_sine * cosine, quadrant_cosine * cosine - quadrant_sine * sine


def for_lanes(function: ca.Function) -> ca.Function:
    """Rewrite a function of one vector to one vector.

    Each sine and cosine becomes `sine_and_cosine`, and divisions by one number share its inverse.
    """
    codes = Counter(map(function.instruction_id, range(function.n_instructions())))
    if not (codes[ca.OP_SIN] or codes[ca.OP_COS] or codes[ca.OP_DIV] >= _MANY_DIVISIONS):
        return function
    listed = instructions(function)
    divisions = Counter(each.operands[1] for each in listed if each.code == ca.OP_DIV)
    inverses: dict[int, ca.SX] = {}
    argument = function.sx_in(0)
    results = [ca.SX(0)] * function.nnz_out(0)
    values: list[ca.SX] = []
    angles: dict[int, tuple[ca.SX, ca.SX]] = {}
    for code, operands, _, (_, index), constant in listed:
        if code == ca.OP_INPUT:
            value = argument[index]
        elif code == ca.OP_CONST:
            value = ca.SX(constant)
        elif code == ca.OP_OUTPUT:
            value = results[index] = values[operands[0]]
        elif code in (ca.OP_SIN, ca.OP_COS):
            if operands[0] not in angles:
                angles[operands[0]] = sine_and_cosine(values[operands[0]])
            value = angles[operands[0]][code == ca.OP_COS]
        elif code == ca.OP_DIV and divisions[operands[1]] > 1:
            if operands[1] not in inverses:
                divisor = values[operands[1]]  # CasADi would turn a product with a plain inverse back into a division
                inverses[operands[1]] = ca.copysign(1 / divisor, divisor)
            value = values[operands[0]] * inverses[operands[1]]
        elif len(operands) == 1:
            value = ca.SX.unary(code, values[operands[0]])
        else:
            value = ca.SX.binary(code, values[operands[0]], values[operands[1]])
        values.append(value)
    return ca.Function(function.name(), [argument], [ca.vertcat(*results)])
