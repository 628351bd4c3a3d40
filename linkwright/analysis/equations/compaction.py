"""Writing ratios as one would print them: collected, with factors taken out, and with long denominators named."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cache, reduce

import sympy as sp

from linkwright.analysis.equations import polynomials
from linkwright.analysis.equations.exact_numbers import evaluate
from linkwright.analysis.equations.polynomials import Polynomial, multiply, unit
from linkwright.analysis.equations.ring import Ratio, Ring

_LARGEST_FACTORISED = 24  # terms; SymPy's factorisation is slow beyond that
_MOST_FACTORISED = 400  # polynomials in one derivation; equations with more are too long to gain from it
_LARGEST_IN_POWERS = 120  # terms of a polynomial that is also tried in powers of sines and cosines
_LONGEST_UNNAMED = 4  # symbols and numbers in a denominator, which may have one sine or cosine

_Factors = list[sp.Expr]
"""A product whose first factor is a number. SymPy would multiply that into a sum."""


def length(expression: sp.Expr) -> int:
    """Count the symbols and numbers that a reader sees."""
    return sum(map(length, expression.args)) if expression.args else int(expression != -1)


class Compactor:
    """Converts the ratios of one ring, which is of no use for arithmetic afterwards.

    Args:
        ring: The ring.
        outer: The symbols, such as velocities, whose products each get a coefficient of their own.
        weights: The symbols, such as masses, by which a sum may be collected.
        point: Values of the symbols at which a named denominator is to be positive.
    """

    def __init__(
        self,
        ring: Ring,
        outer: Collection[sp.Symbol],
        weights: Collection[sp.Symbol],
        point: Mapping[sp.Symbol, float],
    ) -> None:
        self._ring = ring
        self._outer = [index for index, each in enumerate(ring.variables) if each in outer]
        self._weights = [index for index, each in enumerate(ring.variables) if each in weights]
        self._point = point
        self._waves = {
            angle: tuple(ring.index(wave(ring.variables[angle], evaluate=False)) for wave in (sp.cos, sp.sin))
            for angle in list(ring.angles)
        }
        self._denominator = cache(self._write_denominator)
        self._factorised = cache(self._factorise)
        self.denominators: dict[sp.Symbol, sp.Expr] = {}
        """The long denominators and roots, under temporary names. Each uses only those before it."""
        for variable, radicand in ring.radicands.items():
            if not ring.variables[variable].is_number:
                root = sp.Pow(self.expression(radicand), sp.S.Half, evaluate=False)
                ring.variables[variable] = name = sp.Dummy("D")
                self.denominators[name] = root

    def expression(self, ratio: Ratio) -> sp.Expr:
        groups: dict[tuple[tuple[int, int], ...], list[tuple[sp.Expr, Polynomial]]] = {}
        for outer, part in ratio.coefficients(self._outer).items():
            part = part.cancelled()
            groups.setdefault(tuple(sorted(part.factors.items())), []).append(
                (self._ring.product(outer) / part.divisor, part.terms)
            )
        terms = []
        for factors, parts in groups.items():
            below = [each**-power for index, power in factors for each in self._denominator(index)]
            terms += [sp.Mul(*self._with_angles(shared), *outer, *below) for outer, shared in self._merged(parts)]
        return sp.Add(*terms)

    def _write_denominator(self, index: int) -> _Factors:
        terms = self._ring.denominators[index]
        number, *factors = self._with_angles(terms)
        written = sp.Mul(*factors)
        if length(written) <= _LONGEST_UNNAMED and len(written.atoms(sp.Function)) <= 1:
            return [number, *factors]
        if written.free_symbols <= self._point.keys() and evaluate(written, self._point) < 0:
            number, written = -number, -written
        name = sp.Dummy("D")
        self.denominators[name] = written
        return [number, name]

    def _merged(self, parts: Iterable[tuple[sp.Expr, Polynomial]]) -> list[tuple[_Factors, Polynomial]]:
        """Given products to be summed, put together those whose polynomials differ only by a number."""
        merged: dict[frozenset[tuple[int, int]], list[sp.Expr]] = {}
        for outer, terms in parts:
            content = math.gcd(*terms.values()) * (1 if terms[max(terms)] > 0 else -1)
            key = frozenset((each, value // content) for each, value in terms.items())
            merged.setdefault(key, []).append(content * outer)
        return [(_sum(outers), dict(key)) for key, outers in merged.items()]

    def _collected(self, parts: Iterable[tuple[sp.Expr, Polynomial]]) -> _Factors:
        return _sum([sp.Mul(*self._plain(shared), *outer) for outer, shared in self._merged(parts)])

    def _with_angles(self, terms: Polynomial) -> _Factors:
        """Write a polynomial in sines and cosines of sums of angles or, if that is shorter, in their powers."""
        ring = self._ring
        content, shared, rest = polynomials.primitive(terms, ring.size, keep=ring.angles)
        if polynomials.split(rest, ring.angles, ring.size).keys() == {0}:
            return self._plain(terms)
        outside = [sp.Integer(content), ring.product(shared)]
        for factor in ring.likely_factors(rest):
            while quotient := polynomials.divide(rest, factor, ring.size):
                rest = {each: value // quotient[1] for each, value in quotient[0].items()}
                outside = _times(outside, self._plain(factor))
        candidates = [self._collected(ring.harmonics(rest).items())]
        if len(rest) <= _LARGEST_IN_POWERS:
            candidates.append(self._plain(self._in_powers(rest)))
        return _times(outside, _shortest(candidates))

    def _in_powers(self, terms: Polynomial) -> Polynomial:
        """Put cos α + i·sin α for each exp(i·α), and 1 − cos² α for each sin² α."""
        for angle, (cos, sin) in self._waves.items():
            total: Polynomial = {}
            for outer, part in polynomials.split(terms, [angle], self._ring.size).items():
                multiple = outer // unit(angle)
                # cos kα = Tₖ(cos α) and sin kα = sin α·Uₖ₋₁(cos α), which both follow the same recurrence.
                before, wave = {unit(cos): 1, unit(sin) + 1: -1 if multiple > 0 else 1}, {0: 1}
                for _ in range(abs(multiple)):
                    before, wave = wave, polynomials.combine(multiply(wave, {unit(cos): 2}), 1, before, -1)
                total = polynomials.combine(total, 1, multiply(part, wave), 1)
            terms = total
        return terms

    def _plain(self, terms: Polynomial) -> _Factors:
        """Write a polynomial that has no exp(i·α)."""
        if not terms:
            return [sp.S.Zero]
        content, shared, rest = polynomials.primitive(terms, self._ring.size)
        return _times([sp.Integer(content), self._ring.product(shared)], self._factorised(frozenset(rest.items())))

    def _factorise(self, key: frozenset[tuple[int, int]]) -> _Factors:
        terms, size = dict(key), self._ring.size
        written = [sp.S.One]
        for cos, sin in self._waves.values():
            while quotient := polynomials.divide(terms, {2 * unit(cos): 1, 0: -1}, size):
                terms = quotient[0]
                written = _times(written, [sp.S.NegativeOne, self._ring.variables[sin] ** 2])
        candidates = [self._as_sum(terms)]
        is_worth_it = len(terms) <= _LARGEST_FACTORISED and self._factorised.cache_info().misses <= _MOST_FACTORISED
        factors = polynomials.factorise(terms, size) if is_worth_it else []
        if factors and factors != [(terms, 1)]:
            powers = [[each**power for each in self._as_sum(factor)] for factor, power in factors]
            candidates.insert(0, reduce(_times, powers))
        return _times(written, _shortest(candidates))

    def _as_sum(self, terms: Polynomial) -> _Factors:
        """Write a polynomial term by term, or collected by its weights or by the rest."""
        ring = self._ring
        candidates = [_sum([value * ring.product(each) for each, value in terms.items()])]
        parts = polynomials.split(terms, self._weights, ring.size)
        if 1 < len(parts) < len(terms):
            candidates.append(self._collected((ring.product(outer), part) for outer, part in parts.items()))
        return _shortest(candidates)


def _times(first: _Factors, second: _Factors) -> _Factors:
    return [first[0] * second[0], *first[1:], *second[1:]]


def _shortest(candidates: Iterable[_Factors]) -> _Factors:
    return min(candidates, key=lambda factors: sum(length(each) for each in factors[1:] if each != 1))


def _sum(terms: list[sp.Expr]) -> _Factors:
    """Return a sum as a number, times the rest with most of its terms positive."""
    number, rest = sp.Add(*terms).primitive()
    if 2 * sum(term.could_extract_minus_sign() for term in sp.Add.make_args(rest)) > len(sp.Add.make_args(rest)):
        number, rest = -number, -rest
    return [number, rest]
