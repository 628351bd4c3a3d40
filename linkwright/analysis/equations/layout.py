"""Laying a SymPy expression out as a `Formula`: constants first, then sines and cosines, then velocities."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache

import sympy as sp

from linkwright.reports.mathematics import Formula, Token, as_text, width

_WIDEST_FRACTION = 50  # characters; a longer numerator follows 1/D, where it can be broken into lines
_OPEN, _CLOSE, _TIMES = Token("open", "("), Token("close", ")"), Token("times")
_ONE = (Token("number", "1"),)
_CONSTANT, _SUM, _FUNCTION, _OUTER = range(4)


def _joined(parts: Iterable[Formula], between: Token = _TIMES) -> Formula:
    return tuple(token for part in parts for token in (between, *part))[1:]


def _enclosed(formula: Formula) -> Formula:
    """Put a sum in parentheses, or in square brackets if it holds a sum in parentheses itself."""
    if _OPEN in formula:
        return Token("open", "["), *formula, Token("close", "]")
    return _OPEN, *formula, _CLOSE


def _unambiguous(product: Formula) -> Formula:
    """Write sin(α)·p for sin α·p, which could be read as the sine of α·p."""
    tokens = list(product)
    for index, (token, following) in enumerate(zip(product, product[2:], strict=False)):
        is_bare = token.kind == "function" and len(token.inner) == 1
        if is_bare and product[index + 1] == _TIMES and following.kind != "function":
            tokens[index] = token._replace(inner=(_OPEN, *token.inner, _CLOSE))
    return tuple(tokens)


class Layout:
    """Lays out expressions.

    In a product, `lengths` follow the other symbols. The `outer` ones come last, and stay out of fractions.
    """

    def __init__(self, outer: Sequence[sp.Symbol], lengths: Collection[sp.Symbol]) -> None:
        self._outer = {symbol: place for place, symbol in enumerate(outer)}
        self._lengths = lengths
        self.formula = cache(self._formula)
        self._order = cache(self._order_of)

    def equation(self, *sides: sp.Expr) -> Formula:
        return _joined(map(self.formula, sides), Token("sign", "="))

    def _order_of(self, factor: sp.Expr) -> tuple[int, int, str]:
        base = factor.as_base_exp()[0]
        if not self._outer.keys().isdisjoint(base.free_symbols):
            return (
                _OUTER,
                min(self._outer.get(each, len(self._outer)) for each in base.free_symbols),
                as_text(self.formula(factor)),
            )
        text = as_text(self.formula(factor)) if factor.args else str(factor)
        if base.is_Function:
            return _FUNCTION, len(text), text
        if base.is_Add:
            return _SUM, len(text) + 1000 * base.has(sp.sin, sp.cos), text
        return _CONSTANT, (not base.is_number) + (base in self._lengths), text.lower()

    def _factors(self, term: sp.Expr) -> tuple[sp.Expr, list[sp.Expr], list[sp.Expr]]:
        """Return a product's number, and its other factors above and below the line."""
        number, rest = term.as_coeff_Mul()
        factors = []
        for factor in sp.Mul.make_args(rest):
            base, exponent = factor.as_base_exp()
            if base.is_Add and exponent.is_Integer and self.formula(base)[0].kind == "sign":  # begin with a plus
                number, factor = number * (-1) ** exponent, (-base) ** exponent
            if factor != 1:
                factors.append(factor)
        below = [1 / each for each in factors if each.is_Pow and each.exp.is_negative]
        above = [each for each in factors if not (each.is_Pow and each.exp.is_negative)]
        return number, sorted(above, key=self._order), sorted(below, key=self._order)

    def _formula(self, expression: sp.Expr, is_argument: bool = False) -> Formula:
        """A sum of constants is put over one denominator, unless it is an argument such as the angle α + π/6."""
        if expression.is_Atom and not expression.is_Rational:
            return (Token("name", str(expression)),) if expression != sp.E else (Token("function", "exp", _ONE),)
        if expression.is_Function:
            argument = _joined((self.formula(each, True) for each in expression.args), Token("sign", ","))
            inner = argument if len(argument) == 1 and argument[0].kind == "name" else (_OPEN, *argument, _CLOSE)
            return (Token("function", type(expression).__name__, inner),)
        if expression.is_Pow and not expression.exp.is_negative:
            return self._power(*expression.args)
        terms = [self._factors(term) for term in sp.Add.make_args(expression)]
        terms.sort(key=lambda term: self._term_order(term[1]))
        number, rest = expression.primitive() if expression.is_Add and not is_argument else (sp.S.One, expression)
        is_constant = self._outer.keys().isdisjoint(rest.free_symbols)
        if number.q > 1 and is_constant and not any(below for _, _, below in terms):
            terms = [self._factors(sp.Mul(number, rest, evaluate=False))]  # SymPy had multiplied it into the sum
        if terms[0][0] < 0 and all(self._order(each)[0] < _FUNCTION for term in terms for each in term[1]):
            terms.sort(key=lambda term: bool(term[0] < 0))
        tokens: list[Token] = []
        for number, above, below in terms:
            if tokens or number < 0:
                tokens.append(Token("sign", "-" if number < 0 else "+"))
            tokens += self._product(abs(number), above, below)
        return tuple(tokens)

    def _term_order(self, factors: list[sp.Expr]) -> tuple[object, ...]:
        orders = [self._order(each) for each in factors]
        outer, waves = ([each for each in orders if each[0] == rank] for rank in (_OUTER, _FUNCTION))
        return not outer, outer, len(waves), waves, orders

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Formula:
        inner = self.formula(base)
        if not exponent.is_Integer:
            if not (2 * exponent).is_Integer:
                return self.formula(sp.exp(exponent * sp.log(base), evaluate=False))
            root = Token("root", inner=inner)
            return (root,) if exponent == sp.S.Half else (_OPEN, root, Token("power", str(2 * exponent), (_CLOSE,)))
        if base.is_Function:
            return (inner[0]._replace(below=self.formula(exponent)),)
        if base.is_Atom:
            return (Token("power", str(exponent), inner),)
        return _OPEN, *inner, Token("power", str(exponent), (_CLOSE,))

    def _product(self, number: sp.Expr, above: list[sp.Expr], below: list[sp.Expr]) -> Formula:
        def run(integer: int, factors: list[sp.Expr], alone: bool = False) -> Formula:
            """Write a product. A sum that is `alone` above or below a line needs no parentheses."""
            if alone and integer == 1 and len(factors) == 1:
                return self.formula(factors[0])
            parts = [_enclosed(self.formula(each)) if each.is_Add else self.formula(each) for each in factors]
            return _unambiguous(
                _joined(parts if parts and integer == 1 else [(Token("number", str(integer)),), *parts])
            )

        if number.q == 1 and not below:
            return run(number.p, above)
        inside = [each for each in above if self._order(each)[0] < _OUTER]
        if width(run(number.p, inside)) > _WIDEST_FRACTION:
            inside = [each for each in inside if self._order(each)[0] == _CONSTANT and not each.has(sp.Add)]
        fraction = Token("fraction", inner=run(number.p, inside, True), below=run(number.q, below, True))
        after = [each for each in above if each not in inside]
        return (fraction, _TIMES, *run(1, after)) if after else (fraction,)
