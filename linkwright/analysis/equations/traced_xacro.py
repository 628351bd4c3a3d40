"""Expanding a xacro file so that each number in the result is known as an exact expression in its arguments.

xacro passes values around as text. So a traced number is written with a serial number in digits far beyond those that
count: it stays the same number to xacro, and can be recognised wherever it turns up. Each `${…}` is evaluated by xacro
as usual, and then once more with SymPy.
"""

import ast
import math
import operator
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import sympy as sp
import xacro

from linkwright.analysis.equations.exact_numbers import exact
from linkwright.robots.reading.expand import expand

_MARK = "0" * 12 + "7"
_TRACED = re.compile(rf"\d\.\d{{17}}{_MARK}(\d{{7}})e[-+]\d+")
_LOCK = threading.Lock()
_LARGEST_EXPONENT = 1000
_MOST_PARTS = 1000
_MOST_DIGITS = 1000
_MOST_DIGITS_OF_A_NUMBER = 40  # beyond these it is better rounded, which costs no symbol


def _is_too_long(expression: sp.Expr) -> bool:
    """An iteration, such as Newton's, can double a formula or the digits of a fraction at every step."""
    parts = list(islice(sp.preorder_traversal(expression), _MOST_PARTS + 1))
    integers = (max(abs(part.p), part.q) for part in parts if part.is_Rational)
    digits = _MOST_DIGITS if any(part.is_Symbol for part in parts) else _MOST_DIGITS_OF_A_NUMBER
    return len(parts) > _MOST_PARTS or max(integers, default=0) > 10**digits


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Round a huge power of a number, since its exact value could take hours to write out."""
    if base.is_number and exponent.is_number and abs(exponent) > _LARGEST_EXPONENT:
        return exact(float(base) ** float(exponent))
    return base**exponent


_OPERATORS: dict[type, Callable[..., sp.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., sp.Expr]] = {
    **{name: getattr(sp, name) for name in ("sin", "cos", "asin", "acos", "atan", "atan2", "sqrt", "exp")},
    "tan": lambda angle: sp.sin(angle) / sp.cos(angle),
    "log": sp.log,
    "pow": _power,
    "float": operator.pos,
    "hypot": lambda *sides: sp.sqrt(sum(side**2 for side in sides)),
    "radians": lambda degrees: degrees * sp.pi / 180,
    "degrees": lambda radians: radians * 180 / sp.pi,
}


_Jump = sp.Function("jump")
"""A term that is added to a number which those symbols decide by a condition, or by a function such as `max`."""


def _jump(symbols: set[sp.Symbol]) -> sp.Expr:
    return _Jump(*sorted(symbols, key=str)) if symbols else sp.S.Zero


class _TracedNumber(float):
    """A number whose text carries its serial number."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Trace:
    """The exact expressions behind the numbers of one expansion of a robot file."""

    def __init__(self) -> None:
        self._magnitudes: list[sp.Expr] = []
        self._negative: set[str] = set()
        self.deciding: set[sp.Symbol] = set()
        """The symbols that a condition, or any other step that is not a smooth formula, depends on."""

    def expand(self, path: Path, arguments: Mapping[str, Any], symbols: Mapping[sp.Symbol, float]) -> str:
        """Return the file as plain URDF. `symbols` are named after xacro arguments, and have those values."""
        traced = {symbol.name: self._traced(value, symbol) for symbol, value in symbols.items()}
        with _LOCK, self._hooks():
            return expand(path, {**arguments, **traced})[0]

    def read(self, word: str) -> sp.Expr:
        """Return the exact value of one number in the text of the expansion."""
        found = _TRACED.fullmatch(word.lstrip("+-"))
        if not found:
            return exact(float(word))
        magnitude = self._magnitudes[int(found[1])]
        return -magnitude if word.startswith("-") else magnitude

    def formula(self, word: str) -> sp.Expr:
        """Return the same for a number that matters. Symbols that make it jump are added to those `deciding`."""
        value = self.read(word)
        jumps = value.atoms(_Jump)
        self.deciding.update(*(jump.free_symbols for jump in jumps))
        return value.xreplace(dict.fromkeys(jumps, sp.S.Zero))

    def lost_its_sign(self, word: str) -> bool:
        """Return whether a word is the text of a negative number, less its minus sign."""
        return word in self._negative

    def symbols_in(self, text: str) -> set[sp.Symbol]:
        """Return the symbols behind the numbers in a text."""
        return set().union(*(self._magnitudes[int(serial)].free_symbols for serial in _TRACED.findall(text)))

    def _traced(self, value: float, expression: sp.Expr) -> _TracedNumber:
        if _is_too_long(expression):
            expression = exact(value) + _jump(expression.free_symbols)
        # The serial number stands for the magnitude, since Python reads a minus sign as an operator of its own.
        digits, exponent = f"{value + 0.0:.17e}".split("e")
        number = _TracedNumber(value)
        number.text = f"{digits}{_MARK}{len(self._magnitudes):07d}e{exponent}"
        self._magnitudes.append(-expression if value < 0 else expression)
        if value < 0:
            self._negative.add(number.text[1:])
        return number

    @contextmanager
    def _hooks(self) -> Iterator[None]:
        """Replace three of xacro's functions. For any other thread they do what they did."""
        thread = threading.get_ident()
        evaluate, as_boolean, as_literal = xacro.safe_eval, xacro.get_boolean_value, xacro.Table._eval_literal

        def traced_evaluate(source: str, symbols: Any, *others: Any) -> Any:
            value = evaluate(source, symbols, *others)
            if threading.get_ident() != thread:
                return value
            source = source.strip()
            formula = _Formula(self, source, lambda part: evaluate(f"({part})", symbols, *others))
            tree = ast.parse(source, mode="eval").body
            is_chosen = type(value) is int and isinstance(tree, ast.IfExp) and formula.symbols_in(tree)
            if is_chosen or (isinstance(value, float) and math.isfinite(value)):
                return self._traced(value, formula.translate(tree))
            if not isinstance(tree, ast.Name):
                self.deciding |= formula.symbols_in(tree)
            return value

        def traced_boolean(value: Any, condition: str | None) -> bool:
            result = as_boolean(value, condition)
            if threading.get_ident() == thread:
                self.deciding |= self.symbols_in(str(value))
            return result

        def traced_literal(text: Any) -> Any:
            value = as_literal(text)
            if threading.get_ident() == thread and type(value) is float and _TRACED.search(str(text)):
                return self._traced(value, self.read(text.strip()))
            return value

        xacro.safe_eval, xacro.get_boolean_value = traced_evaluate, traced_boolean
        xacro.Table._eval_literal = staticmethod(traced_literal)
        try:
            yield
        finally:
            xacro.safe_eval, xacro.get_boolean_value = evaluate, as_boolean
            xacro.Table._eval_literal = staticmethod(as_literal)


class _Formula:
    """One `${…}`, with a function that evaluates any part of its source as xacro does."""

    def __init__(self, trace: Trace, source: str, evaluate: Callable[[str], Any]) -> None:
        self._trace = trace
        self._source = source
        self._evaluate = evaluate

    def translate(self, node: ast.expr) -> sp.Expr:
        """Return a part as an exact expression. What is no smooth formula is taken at its value."""
        match node:
            case ast.Constant(value=float()):
                return self._trace.read(self._text(node))
            case ast.BinOp(ast.Constant() as base, ast.Pow(), power) if self._trace.lost_its_sign(self._text(base)):
                # xacro pastes in the minus sign, which Python applies last, so this is another formula than for a plus.
                return _power(self.translate(base), self.translate(power)) + self._jump(base)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.translate(left), self.translate(right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.translate(operand))
            case ast.IfExp(test, body, orelse):
                return self.translate(body if self._value(test) else orelse) + self._jump(test)
            case ast.Call(function, arguments, []) if self._text(function).removeprefix("math.") in _FUNCTIONS:
                return _FUNCTIONS[self._text(function).removeprefix("math.")](*map(self.translate, arguments))
        value = self._value(node)
        number = self._trace.read(str(value).strip()) if isinstance(value, str | _TracedNumber) else exact(value)
        is_lookup = isinstance(node, ast.Name) or self._text(node).startswith("xacro.arg(")
        return number if is_lookup else number + self._jump(node)

    def _jump(self, node: ast.expr) -> sp.Expr:
        return _jump(self.symbols_in(node))

    def symbols_in(self, node: ast.expr) -> set[sp.Symbol]:
        symbols = self._trace.symbols_in(self._text(node))
        for part in ast.walk(node):
            if isinstance(part, ast.Name) or (isinstance(part, ast.Call) and self._text(part.func) == "xacro.arg"):
                try:
                    symbols |= self._trace.symbols_in(str(self._value(part)))
                except (NameError, KeyError, xacro.XacroException):
                    continue  # the variable of a comprehension, or a name in a branch that is not taken
        return symbols

    def _text(self, node: ast.expr) -> str:
        return ast.get_source_segment(self._source, node) or ""

    def _value(self, node: ast.expr) -> Any:
        return self._evaluate(self._text(node))
