"""Solving for the connection, the momentum equation and the reduced base dynamics in exact arithmetic.

The momentum equation and the dynamics are first written in terms of ξ and of the entries of A, as one would by hand.
Those are then put in wherever that does not make an equation much longer.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import casadi as ca
import numpy as np
import sympy as sp

from linkwright.analysis.equations.instructions import Ratios, run_exactly
from linkwright.analysis.equations.notation import Notation
from linkwright.analysis.equations.polynomials import exponents
from linkwright.analysis.equations.ring import Ratio, Ring
from linkwright.analysis.equations.terms import ReducedTerms
from linkwright.core.groups import SE2, SE3

_SUBSTITUTION_BUDGET = 300_000  # products of terms, which take a few tenths of a second
_SHORT = 160  # terms in exp(i·α), which are half as many sines and cosines before any factor is taken out


class ExactProblem(NamedTuple):
    """All that a derivation needs, in a form that can be sent to another process."""

    terms: ca.Function
    """The result of `terms_function`."""
    parameters: list[sp.Expr]
    """The exact value of each of its parameters."""
    values: dict[sp.Symbol, float]
    """Values of the symbols in those, none of which is special."""
    lengths: set[sp.Symbol]
    """The symbols that place a joint or a tag, as opposed to masses and coefficients."""
    notation: Notation
    inertia: bool
    dynamics: bool
    """Whether to go on to the momentum equation and the reduced base dynamics."""
    efforts: bool
    """Whether the motion decides the efforts."""


class ExactDerivation:
    """The equations of an `ExactProblem`. Each of `results` uses no named quantity but those before it."""

    def __init__(self, problem: ExactProblem) -> None:
        self.ring = ring = Ring(problem.values, problem.parameters)
        self._notation = notation = problem.notation
        self._body = slice(0, len(notation.body_velocity))
        self._joints = slice(self._body.stop, None)
        u = notation.body_velocity + notation.speed
        inputs = [notation.shape + notation.trailing, u, [notation.heading], notation.attitude, problem.parameters]
        self._terms = terms = ReducedTerms(*run_exactly(problem.terms, ring, inputs))
        self.results: dict[sp.Symbol, Ratio] = {}
        self.constraints = list(terms.wheels @ self._convert(u)) if len(terms.wheels) else []
        """Expressions in ξ and ṙ that are zero."""
        self._named: dict[int, Ratio] = {}
        self._reconstruct(problem.inertia)
        self._add(notation.dependent_speeds, terms.dependent_speeds)
        if problem.dynamics and notation.momentum:
            self._momentum_equation()
        if problem.dynamics and notation.shape:
            self._base_dynamics(problem.efforts)

    def _convert(self, symbols: Iterable[sp.Expr]) -> Ratios:
        return np.array([self.ring.convert(each) for each in symbols], dtype=object)

    def _times(self, left: Ratios, right: Ratios) -> Ratios:
        """Multiply two matrices, either of which may be empty."""
        return left @ right if len(right) else np.full((len(left), right.shape[1]), self.ring.zero)

    def _add(self, symbols: Iterable[sp.Symbol], values: Ratios) -> None:
        for symbol, value in zip(symbols, values.flat, strict=True):
            if symbol not in self.results:
                self.results[symbol] = self._shortest(value.cancelled())

    def _name(self, symbols: Iterable[sp.Symbol], values: Ratios) -> Ratios:
        """Return variables that stand for these values, but zero for any that is."""
        names = np.full(values.size, self.ring.zero)
        for place, (symbol, value) in enumerate(zip(symbols, values.flat, strict=True)):
            if value:
                names[place] = self.ring.convert(symbol)
                self._named[self.ring.index(symbol)] = value.cancelled()
        return names.reshape(values.shape)

    def _reconstruct(self, inertia: bool) -> None:
        """Solve wheels·u = 0 and Ωᵀ·(mass·u) = p for ξ. Without inertia, the applied force takes the place of p."""
        notation, terms, body = self._notation, self._terms, self._body
        axles = len(terms.wheels)
        rows = np.vstack([terms.wheels, terms.directions.T @ terms.mass[body]])
        identity = self._convert(sp.eye(body.stop)).reshape(body.stop, body.stop)
        pushing = identity[:, axles:]
        if not inertia:
            pushing = self._times(pushing, terms.directions.T @ terms.force[body])
        accelerating = self._times(identity[:, :axles], terms.wheels_rate)
        solution = _solve(rows[:, body], np.hstack([rows[:, self._joints], pushing, accelerating]))
        connection, pushed, self._centripetal = np.split(solution, [len(notation.shape), -1], axis=1)

        self._add(notation.connection, connection)
        if inertia:
            self._add(notation.directions, terms.directions)
            self._add(notation.gamma, pushed)
            pushed = self._times(pushed, self._convert(notation.momentum)[:, None])
        else:
            self._add(notation.drift, pushed)
        velocity = pushed - self._times(connection, self._convert(notation.speed)[:, None])
        self._velocity = self._name(notation.body_velocity, velocity)[:, 0]
        self._zeros = [
            self.ring.index(each) for each, name in zip(notation.body_velocity, self._velocity, strict=True) if not name
        ]
        self._connection = self._name(notation.connection, connection)

    def _momentum_equation(self) -> None:
        notation, terms, body = self._notation, self._terms, self._body
        self._add(notation.momentum_force, terms.directions.T @ terms.force[body])
        if len(terms.wheels):
            self._add(notation.momentum_rate, terms.momentum_rate - terms.directions.T @ terms.inertial[body])
        else:  # p is the whole momentum, which changes only because the body's axes move
            structure = (SE2 if body.stop == SE2.dimension else SE3).structure
            momentum, free = self._convert(notation.momentum), np.full(body.stop, self.ring.zero)
            for c, a, b in np.argwhere(structure).tolist():
                free[b] += self.ring.convert(sp.Integer(int(structure[c, a, b]))) * self._velocity[a] * momentum[c]
            self.results.update(zip(notation.momentum_rate, free, strict=True))

    def _base_dynamics(self, efforts: bool) -> None:
        """Project the equations onto the motions without momentum, u = H·ṙ with H = (−A, I).

        Of the acceleration that is not H·r̈, only the part that keeps the turning axles from sliding does work on them.
        """
        notation, terms, body, joints = self._notation, self._terms, self._body, self._joints

        def project(matrix: Ratios) -> Ratios:
            return matrix[joints] - self._connection.T @ matrix[body]

        momenta = project(terms.mass).T
        # Without wheels, the body's part of these momenta is zero.
        self._add(notation.metric, project(momenta) if len(terms.wheels) else momenta[joints])
        if efforts:
            self._add(notation.shape_force, project(terms.force))
            self._add(notation.bias, project(terms.inertial) - momenta[body].T @ self._centripetal)

    def _shortest(self, value: Ratio) -> Ratio:
        """Return a value with the named quantities put in, unless it is better left in terms of them."""
        if not self._named:
            return value
        value = value.coefficients(self._zeros).get(0, self.ring.zero)
        parts = value.coefficients(list(self._named))
        if not parts:
            return value
        factors = [
            [self._named[variable] for variable, power in enumerate(row) for _ in range(power)]
            for row in exponents(parts, self.ring.size).tolist()
        ]
        cost = sum(
            math.prod(len(each.terms) for each in (part, *row))
            for part, row in zip(parts.values(), factors, strict=True)
        )
        if cost > _SUBSTITUTION_BUDGET:
            return value
        products = (math.prod(row, start=part) for part, row in zip(parts.values(), factors, strict=True))
        expanded = sum(products, self.ring.zero).cancelled()
        return expanded if self._length(expanded) <= max(_SHORT, self._length(value)) else value

    def _length(self, value: Ratio) -> int:
        velocities = [self.ring.index(each) for each in self._notation.speed + self._notation.momentum]
        return sum(len(part.cancelled().terms) for part in value.coefficients(velocities).values())


def _solve(matrix: Ratios, right: Ratios) -> Ratios:
    """Solve a linear system by Cramer's rule. Unlike elimination, it makes no denominator but the determinant."""
    ring = matrix[0, 0].ring
    indices = tuple(range(len(matrix)))

    def without(entries: tuple[int, ...], place: int) -> tuple[int, ...]:
        return entries[:place] + entries[place + 1 :]

    @cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Ratio:
        if not rows:
            return ring.one
        entries = enumerate(matrix[rows[-1], list(columns)])
        terms = (entry * cofactor(rows, columns, len(rows) - 1, place) for place, entry in entries if entry)
        return sum(terms, ring.zero).cancelled()

    def cofactor(rows: tuple[int, ...], columns: tuple[int, ...], row: int, column: int) -> Ratio:
        value = minor(without(rows, row), without(columns, column))
        return -value if (row + column) % 2 else value

    adjugate = np.array([[cofactor(indices, indices, row, column) for row in indices] for column in indices])
    return _cancelled(_cancelled(adjugate @ right) * ring.reciprocal(minor(indices, indices)))


def _cancelled(matrix: Ratios) -> Ratios:
    return np.vectorize(Ratio.cancelled, otypes=[object])(matrix)
