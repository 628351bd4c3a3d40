"""Sparse polynomials with integer coefficients, in which exponents may be negative.

A polynomial is a dictionary from monomials to coefficients. A monomial is one integer, the sum of each variable's
exponent times its `unit`, so that multiplying monomials is adding integers. That makes products several times quicker
than SymPy's, and lets variables be added as they turn up. Variable 0 is the imaginary unit, with the exponent 0 or 1.
"""

import heapq
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from sympy.polys.domains import ZZ
from sympy.polys.rings import PolyRing

Polynomial = dict[int, int]

_BITS = 16
_HALF = 1 << (_BITS - 1)
_MOST_PRODUCTS = 30_000_000  # of terms in one multiplication, which bounds the memory that it takes


class TooLarge(Exception):
    """An expression has grown past what is worth deriving."""


def unit(variable: int) -> int:
    """Return the monomial that is one variable."""
    return 1 << (_BITS * variable)


def monomial(exponents: Iterable[int]) -> int:
    return sum(int(exponent) << (_BITS * variable) for variable, exponent in enumerate(exponents))


@lru_cache
def _sign_bits(count: int) -> int:
    return monomial([_HALF] * count)


def exponents(monomials: Iterable[int], count: int) -> NDArray[np.int64]:
    """Return the exponents of the first `count` variables, which must be all that occur, with a row a monomial."""
    bias = _sign_bits(count)
    packed = b"".join((each + bias).to_bytes(2 * count, "little") for each in monomials)
    return np.frombuffer(packed, "<u2").reshape(-1, count).astype(np.int64) - _HALF


def split(terms: Polynomial, variables: Sequence[int], count: int) -> dict[int, Polynomial]:
    """Return the coefficient of each monomial in `variables`, as a polynomial in the others."""
    parts: dict[int, Polynomial] = {}
    bias = _sign_bits(count)
    mask = sum(((1 << _BITS) - 1) * unit(variable) for variable in variables)
    for each, coefficient in terms.items():
        outer = ((each + bias) & mask) - (bias & mask)
        parts.setdefault(outer, {})[each - outer] = coefficient
    return parts


def combine(first: Polynomial, first_factor: int, second: Polynomial, second_factor: int) -> Polynomial:
    """Return the sum of two polynomials, each times an integer."""
    total = {each: first_factor * coefficient for each, coefficient in first.items()}
    for each, coefficient in second.items():
        total[each] = total.get(each, 0) + second_factor * coefficient
    return {each: coefficient for each, coefficient in total.items() if coefficient}


def multiply(first: Polynomial, second: Polynomial) -> Polynomial:
    if len(first) * len(second) > _MOST_PRODUCTS:
        raise TooLarge
    short, long = sorted((first, second), key=len)
    product: Polynomial = {}
    get, pairs = product.get, list(long.items())
    for left, left_coefficient in short.items():
        for right, right_coefficient in pairs:
            each = left + right
            product[each] = get(each, 0) + left_coefficient * right_coefficient
    for each in [each for each in product if each & 2]:  # i² = −1
        product[each - 2] = get(each - 2, 0) - product.pop(each)
    return {each: coefficient for each, coefficient in product.items() if coefficient}


def divide(dividend: Polynomial, divisor: Polynomial, count: int) -> tuple[Polynomial, int] | None:
    """Return the quotient as a polynomial over an integer, or None if the division leaves a remainder."""
    above, below = exponents(dividend, count), exponents(divisor, count)
    lowest, highest = above.min(axis=0) - below.min(axis=0), above.max(axis=0) - below.max(axis=0)
    lowest[0], highest[0] = 0, 1
    if np.any(lowest > highest):
        return None
    low, high, signs = monomial(lowest), monomial(highest), _sign_bits(count)

    # Make the leading coefficient real. By Gauss's lemma, the quotient times it then has integer coefficients.
    lead = max(divisor) & ~1
    conjugate = combine({0: 1}, divisor.get(lead, 0), {1: 1}, -divisor.get(lead + 1, 0))
    divisor = multiply(divisor, conjugate)
    scale = divisor.pop(lead)
    remainder = {each: scale * coefficient for each, coefficient in multiply(dividend, conjugate).items()}
    waiting = [-each for each in remainder]
    heapq.heapify(waiting)
    quotient = {}
    while waiting:
        top = -heapq.heappop(waiting)
        coefficient, left_over = divmod(remainder.pop(top), scale)
        if not (coefficient or left_over):
            continue
        step = top - lead
        if left_over or ((step - low) | (high - step)) & signs:  # an exponent is outside those that it could have
            return None
        quotient[step] = coefficient
        for each, factor in divisor.items():
            each += step
            if each & 2:
                each, factor = each - 2, -factor
            if each not in remainder:
                remainder[each] = 0
                heapq.heappush(waiting, -each)
            remainder[each] -= coefficient * factor
    return quotient, scale


def primitive(terms: Polynomial, count: int, keep: Sequence[int] = ()) -> tuple[int, int, Polynomial]:
    """Return the integer and the monomial that all terms share, and the rest. Variables to `keep` stay in the rest."""
    lowest = exponents(terms, count).min(axis=0)
    lowest[[0, *keep]] = 0
    shared = monomial(lowest)
    content = math.gcd(*terms.values()) * (1 if terms[max(terms)] > 0 else -1)
    return content, shared, {each - shared: coefficient // content for each, coefficient in terms.items()}


def factorise(terms: Polynomial, count: int) -> list[tuple[Polynomial, int]]:
    """Return the irreducible factors of a real polynomial that `primitive` has returned, with their powers."""
    if len(terms) == 1:
        return []
    powers = exponents(terms, count)
    # A variable that occurs in only one term, and there to the first power, leaves nothing to factorise.
    if np.any(powers.sum(axis=0) == 1):
        return [(terms, 1)]
    used = np.flatnonzero(powers.any(axis=0)).tolist()
    ring = PolyRing([f"x{index}" for index in range(len(used))], ZZ)
    _, factors = ring(dict(zip(map(tuple, powers[:, used].tolist()), terms.values(), strict=True))).factor_list()
    units = [unit(variable) for variable in used]
    unpacked = [
        ({sum(map(math.prod, zip(units, key, strict=True))): int(value) for key, value in factor.items()}, power)
        for factor, power in factors
    ]
    return [(primitive(factor, count)[2], power) for factor, power in unpacked]
