"""Exact arithmetic on ratios of polynomials in parameters, sines and cosines.

An angle α enters as the variable z = exp(i·α). Then sin² + cos² = 1 holds by itself, a common factor cancels by plain
division, and the result is already collected into terms such as cos(α₁ + α₂). Denominators are kept as lists of
factors, so no greatest common divisor is ever computed.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import sympy as sp

from linkwright.analysis.equations import polynomials
from linkwright.analysis.equations.exact_numbers import evaluate
from linkwright.analysis.equations.polynomials import Polynomial, multiply, unit

_LARGEST_POWER = 24  # a higher power, or multiple of an angle, is a variable of its own
_LARGEST_FACTORISED = 60  # terms


class Ratio:
    """A polynomial, over a positive integer and a product of the ring's `denominators`."""

    __slots__ = ("divisor", "factors", "ring", "terms")

    def __init__(self, ring: Ring, terms: Polynomial, divisor: int = 1, factors: Counter[int] | None = None) -> None:
        shared = math.gcd(divisor, *terms.values()) * (1 if divisor > 0 else -1)
        self.ring = ring
        self.terms = terms if shared == 1 else {each: value // shared for each, value in terms.items()}
        self.divisor = divisor // shared
        self.factors = factors if factors and terms else Counter()
        """The power of each denominator, by its index."""

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __neg__(self) -> Ratio:
        return Ratio(self.ring, self.terms, -self.divisor, self.factors)

    def __add__(self, other: Ratio) -> Ratio:
        if not (self and other):
            return self or other
        factors = self.factors | other.factors
        terms = polynomials.combine(self._over(factors), other.divisor, other._over(factors), self.divisor)
        return Ratio(self.ring, terms, self.divisor * other.divisor, factors)

    def __sub__(self, other: Ratio) -> Ratio:
        return self + -other

    def __mul__(self, other: Ratio) -> Ratio:
        if not (self and other):
            return self.ring.zero
        terms = multiply(self.terms, other.terms)
        product = Ratio(self.ring, terms, self.divisor * other.divisor, self.factors + other.factors)
        return self.ring.without_squared_roots(product)

    def __truediv__(self, other: Ratio) -> Ratio:
        return (self * self.ring.reciprocal(other)).cancelled()

    def __pow__(self, exponent: int) -> Ratio:
        base = self if exponent >= 0 else self.ring.reciprocal(self)
        return math.prod([base] * abs(exponent), start=self.ring.one)

    def _over(self, factors: Counter[int]) -> Polynomial:
        terms = self.terms
        for index in (factors - self.factors).elements():
            terms = multiply(terms, self.ring.denominators[index])
        return terms

    def cancelled(self) -> Ratio:
        """Return the same value without the denominators that divide its numerator."""
        terms, divisor, factors, ring = self.terms, self.divisor, self.factors.copy(), self.ring
        for index in self.factors:
            while factors[index] and (quotient := polynomials.divide(terms, ring.denominators[index], ring.size)):
                terms, divisor = quotient[0], divisor * quotient[1]
                factors[index] -= 1
        return Ratio(ring, terms, divisor, +factors)

    def coefficients(self, variables: Sequence[int]) -> dict[int, Ratio]:
        """Return the coefficient of each monomial in `variables`."""
        parts = polynomials.split(self.terms, variables, self.ring.size)
        return {outer: Ratio(self.ring, part, self.divisor, self.factors) for outer, part in parts.items()}


class Ring:
    """The variables and the denominators of one derivation.

    `values` decide the signs of roots of squares. Angles in the `expected` expressions that are multiples of one
    another, as those of a helix's segments are, become powers of one variable.
    """

    def __init__(self, values: Mapping[sp.Symbol, float], expected: Sequence[sp.Expr]) -> None:
        self._values = values
        self._steps: dict[sp.Expr, sp.Expr] = {}
        for wave in sp.Tuple(*expected).atoms(sp.sin, sp.cos):
            for multiple, rest in (term.as_coeff_Mul() for term in sp.Add.make_args(sp.expand(wave.args[0]))):
                self._steps[rest] = sp.gcd(self._steps.get(rest, multiple), multiple)
        self.variables: list[sp.Expr] = [sp.I]
        """What each variable stands for. For one of the `angles`, this is the α of exp(i·α)."""
        self.angles: list[int] = []
        self.denominators: list[Polynomial] = []
        self.positive: dict[sp.Expr, None] = {}
        """The expressions that have been taken to be positive."""
        self._indices: dict[tuple[sp.Expr, bool], int] = {}
        self.radicands: dict[int, Ratio] = {}
        """The square of each variable that is a root."""
        self.zero, self.one = Ratio(self, {}), Ratio(self, {0: 1})

    @property
    def size(self) -> int:
        return len(self.variables)

    def index(self, expression: sp.Expr, is_angle: bool = False) -> int:
        """Return the variable that stands for an expression, which is added if it is new."""
        if (expression, is_angle) not in self._indices:
            self._indices[expression, is_angle] = self.size
            if is_angle:
                self.angles.append(self.size)
            self.variables.append(expression)
        return self._indices[expression, is_angle]

    def convert(self, expression: sp.Expr) -> Ratio:
        """Return a SymPy expression as a ratio. A function other than those of trigonometry becomes a variable."""
        if expression.is_Rational:
            return Ratio(self, {0: expression.p} if expression.p else {}, expression.q)
        if expression.is_Add:
            return sum(map(self.convert, expression.args), self.zero).cancelled()
        if expression.is_Mul:
            return math.prod(map(self.convert, expression.args), start=self.one).cancelled()
        if expression.is_Pow and (2 * expression.exp).is_Integer and abs(expression.exp) <= _LARGEST_POWER:
            base = self.convert(expression.base)
            return (base if expression.exp.is_Integer else self.root(base)) ** expression.exp.p
        if isinstance(expression, sp.sin | sp.cos | sp.tan):
            cos, sin = self.cos_and_sin(expression.args[0])
            return sin / cos if isinstance(expression, sp.tan) else cos if isinstance(expression, sp.cos) else sin
        return Ratio(self, {unit(self.index(expression)): 1})

    def cos_and_sin(self, angle: sp.Expr) -> tuple[Ratio, Ratio]:
        cos, sin = self.one, self.zero
        for term in sp.Add.make_args(sp.expand(angle)):
            if (12 * term / sp.pi).is_Integer:  # SymPy knows these as square roots
                c, s = self.convert(sp.cos(term)), self.convert(sp.sin(term))
            else:
                multiple, rest = term.as_coeff_Mul()
                step = self._steps.get(rest, sp.S.One)
                multiple, rest = multiple / step, step * rest
                if not (multiple.is_Integer and abs(multiple) <= _LARGEST_POWER):
                    multiple, rest = sp.sign(multiple), abs(multiple) * rest
                z = int(multiple) * unit(self.index(rest, is_angle=True))
                c, s = Ratio(self, {z: 1, -z: 1}, 2), Ratio(self, {z + 1: -1, 1 - z: 1}, 2)
            cos, sin = cos * c - sin * s, sin * c + cos * s
        return cos, sin

    def root(self, square: Ratio) -> Ratio:
        """Return the square root. Of a factor that the shape does not change, the sign is that at `values`."""
        expression = self.expression(square.cancelled())
        number, numerator, denominator = (
            sp.factor_list(sp.together(expression), frac=True) if expression.free_symbols else (expression, [], [])
        )
        outside, inside = sp.S.One, number
        for factor, power in [*numerator, *((factor, -power) for factor, power in denominator)]:
            if power % 2 == 0 and factor.free_symbols <= self._values.keys():
                factor = factor if evaluate(factor, self._values) >= 0 else -factor
                outside *= factor ** (power // 2)
                if power % 4 and factor.free_symbols:
                    self.positive[factor] = None
            else:
                inside *= factor**power
        number, root = (
            sp.sqrt(inside).as_coeff_Mul()
            if inside.is_Rational
            else (sp.S.One, sp.Pow(inside, sp.S.Half, evaluate=False))
        )
        result = self.convert(number * outside)
        if root == 1:
            return result
        self.radicands[self.index(root)] = self.convert(root.base)
        return result * Ratio(self, {unit(self.index(root)): 1})

    def without_squared_roots(self, ratio: Ratio) -> Ratio:
        """Replace the square of each root by its radicand, and take the roots of integers out of denominators."""
        for variable, radicand in self.radicands.items():
            parts = ratio.coefficients([variable])
            is_number = self.variables[variable].is_number
            if parts.keys() <= {0, unit(variable), 0 if is_number else -unit(variable)}:
                continue
            ratio = self.zero
            for outer, part in parts.items():
                power = outer // unit(variable)
                squares = power // 2 if is_number else int(power / 2)
                ratio += part * radicand**squares * Ratio(self, {outer - 2 * squares * unit(variable): 1})
        return ratio

    def reciprocal(self, ratio: Ratio) -> Ratio:
        """Return one over a ratio, and add the factors of its numerator that are new to `denominators`."""
        if not ratio:
            raise ZeroDivisionError
        terms, divisor = ratio.terms, ratio.divisor
        factors: Counter[int] = Counter()
        waves = [{z: 1, -z: 1} for z in map(unit, self.angles)] + [
            {z + 1: 1, 1 - z: -1} for z in map(unit, self.angles)
        ]
        for candidate in [*self.denominators, *waves, *self.likely_factors(terms)]:
            while quotient := polynomials.divide(terms, candidate, self.size):
                terms, divisor = quotient[0], divisor * quotient[1]
                factors[self._denominator(candidate)] += 1
        content, shared, rest = polynomials.primitive(terms, self.size, keep=self.angles)
        if len(rest) > 1:
            factors[self._denominator(rest)] += 1
        return Ratio(self, Ratio(self, {-shared: divisor})._over(ratio.factors), content, factors)

    def _denominator(self, terms: Polynomial) -> int:
        if terms not in self.denominators:
            self.denominators.append(terms)
        return self.denominators.index(terms)

    def likely_factors(self, terms: Polynomial) -> list[Polynomial]:
        """Return the factors of the shortest coefficient. Any factor such as the total mass is among them."""
        shortest = min(polynomials.split(terms, [0, *self.angles], self.size).values(), key=len)
        if len(shortest) > _LARGEST_FACTORISED:
            return []
        return [each for each, _ in polynomials.factorise(polynomials.primitive(shortest, self.size)[2], self.size)]

    def harmonics(self, terms: Polynomial) -> dict[sp.Expr, Polynomial]:
        """Return the coefficient of each sine and cosine, and of 1, in a polynomial whose value is real."""
        parts: dict[sp.Expr, Polynomial] = {}
        for outer, part in polynomials.split(terms, [0, *self.angles], self.size).items():
            if outer >= 0:  # the others are the complex conjugates of these
                is_sine, *multiples = polynomials.exponents([outer], self.size)[0].tolist()
                angle = sp.Add(*(k * each for k, each in zip(multiples, self.variables[1:], strict=True) if k))
                sign, wave = (-sp.sin(angle) if is_sine else sp.cos(angle)).as_coeff_Mul()
                if not sign.is_Integer:
                    sign, wave = sp.S.One, sign * wave
                parts[wave] = polynomials.combine(parts.get(wave, {}), 1, part, int(sign) * (2 if outer else 1))
        return {wave: part for wave, part in parts.items() if part}

    def product(self, monomial: int) -> sp.Expr:
        """Return a monomial that has no angles as a SymPy expression."""
        powers = polynomials.exponents([monomial], self.size)[0].tolist()
        return sp.Mul(*(each**power for each, power in zip(self.variables, powers, strict=True) if power))

    def expression(self, ratio: Ratio) -> sp.Expr:
        """Return a ratio as a SymPy expression, with no attempt to make it short."""

        def expanded(terms: Polynomial) -> sp.Expr:
            waves = self.harmonics(terms).items()
            return sp.Add(*(value * self.product(each) * wave for wave, part in waves for each, value in part.items()))

        below = [expanded(self.denominators[index]) ** power for index, power in ratio.factors.items()]
        return expanded(ratio.terms) / sp.Mul(ratio.divisor, *below)
