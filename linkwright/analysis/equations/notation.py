"""The symbols in which a robot's equations are written. No two of them are the same, or are typeset alike."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import sympy as sp

from linkwright.core.errors import InputError, unknown
from linkwright.reports.mathematics import GREEK, parse_name
from linkwright.theory.reduction import Reduction

_LONGEST_NAME = 40
_FUNCTIONS = ("pi", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sqrt", "exp", "log")
_GREEK_NAMES = {letter: name for name, letter in GREEK.items()}


def _identifier(name: str) -> str:
    """Return a user's name in ASCII letters, digits and underscores, so that no part of it reads as an operator."""
    letters = [each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each)]
    text = "".join(_GREEK_NAMES.get(each, each) for each in letters)
    text = re.sub("[^A-Za-z0-9]+", "_", text)[:_LONGEST_NAME].strip("_")
    return text if text[:1].isalpha() else f"q_{text}".strip("_")


class Notation:
    """The symbols of one robot. A user's names come first, and a later symbol that would clash gets a prime."""

    def __init__(self, reduction: Reduction, arguments: Sequence[str], names: Mapping[str, str], scenario: str) -> None:
        self._taken = {parse_name(name) for name in _FUNCTIONS}
        joints = reduction.joints + reduction.dependent
        for name, new in names.items():
            if name not in (*joints, *arguments):
                choices = [*joints, *arguments]
                raise InputError(f"{scenario}: names: {unknown('joint or symbolic argument', name, choices)}")
            if not re.fullmatch(r"[^\W\d_]\w*", new) or list(names.values()).count(new) > 1:
                raise InputError(
                    f"{scenario}: names: '{new}' cannot stand for '{name}'; give each a name of its own, in letters, "
                    "digits and underscores, such as m_L or alpha1"
                )
        positions = {name: self.fresh(_identifier(names.get(name, name))) for name in joints}
        self.positions = positions
        """For each joint or mode, by name."""
        self.parameters = {name: self.fresh(_identifier(names.get(name, name))) for name in arguments}
        """For each xacro argument, by name."""
        self.shape = [positions[name] for name in reduction.joints]
        self.trailing = [positions[name] for name in reduction.trailing]
        self.speed = [self.fresh(f"{each}_dot") for each in self.shape]
        self.acceleration = [self.fresh(f"{each}_ddot") for each in self.shape]
        self.dependent_speeds = [self.fresh(f"{positions[name]}_dot") for name in reduction.dependent]
        self.heading = self.fresh("theta")
        self.attitude = [self.fresh(f"R_{row}_{column}") for column in "123" for row in "123"]
        """The root's rotation in space, by columns."""

        axes = ["x", "y", "theta"] if reduction.group == "SE(2)" else list("123456")
        shape, momenta = _indices(len(self.shape)), _indices(reduction.momenta)
        is_free = len(momenta) == len(axes)
        momenta = axes if is_free else momenta
        self.body_velocity = self._column("xi", axes)
        self.momentum = self._column("p", momenta)
        self.connection = self._matrix("A", axes, shape)
        self.gamma = self._symmetric("Gamma", axes) if is_free else self._matrix("Gamma", axes, momenta)
        self.directions = self._matrix("Omega", axes, momenta)
        self.drift = self._column("w", axes)
        self.momentum_rate = [self.fresh(f"{each}_dot") for each in self.momentum]
        self.momentum_force = self._column("f", momenta)
        self.metric = self._symmetric("Mtilde", shape)
        self.bias = self._column("b", shape)
        self.shape_force = self._column("Q", shape)
        self.efforts = self._column("tau", shape)

    def fresh(self, name: str) -> sp.Symbol:
        """Return a symbol of this name, followed by as many underscores as make it new."""
        while parse_name(name) in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(parse_name(name))
        return sp.Symbol(name)

    def _entry(self, letter: str, *indices: str) -> sp.Symbol:
        return self.fresh("_".join(filter(None, (letter, *indices))))

    def _column(self, letter: str, rows: Iterable[str]) -> list[sp.Symbol]:
        return [self._entry(letter, row) for row in rows]

    def _matrix(self, letter: str, rows: Sequence[str], columns: Sequence[str]) -> sp.Matrix:
        return sp.Matrix(len(rows), len(columns), [self._entry(letter, a, b) for a in rows for b in columns])

    def _symmetric(self, letter: str, rows: Sequence[str]) -> sp.Matrix:
        upper = {(i, j): self._entry(letter, a, b) for i, a in enumerate(rows) for j, b in enumerate(rows) if i <= j}
        return sp.Matrix(len(rows), len(rows), lambda i, j: upper[min(i, j), max(i, j)])


def _indices(count: int) -> list[str]:
    return [""] if count == 1 else [str(index + 1) for index in range(count)]
