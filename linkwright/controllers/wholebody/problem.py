"""The quadratic programme of one control step, as terms write it."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from linkwright.controllers.wholebody.body import Body
from linkwright.core.arrays import Array

_DAMPING = 1e-9  # makes the answer unique, whatever the terms


@cache
def _unbounded(size: int) -> Array:
    return np.full((2, size), [[-1e30], [1e30]])


class Term(Protocol):
    def add(self, body: Body, problem: "Problem") -> None:
        """Write costs and constraints on ν."""


class Rows(NamedTuple):
    names: str | Sequence[str]
    matrix: Array
    values: Array


class Problem:
    """Costs and constraints on ν, for a step of `period` seconds. A name serves all rows, or there is one for each."""

    def __init__(self, body: Body, terms: Iterable[Term], period: float) -> None:
        self.body, self.period = body, period
        self.equalities: list[Rows] = []
        self.inequalities: list[Rows] = []
        self.lower, self.upper = _unbounded(body.size).copy()
        self.sparsity = 0.0
        """The weight of Σ|θ̇|."""
        self._rows: list[Array] = []
        self._wanted: list[Array] = []
        self._diagonal, self._pull = _DAMPING, np.zeros(body.size)
        for term in terms:
            term.add(body, self)

    def cost(self, matrix: Array, wanted: Array, weight: float) -> None:
        """½·weight·‖matrix·ν − wanted‖²."""
        self._rows.append(matrix if weight == 1 else weight**0.5 * matrix)
        self._wanted.append(wanted if weight == 1 else np.multiply(weight**0.5, wanted))

    def joint_cost(self, wanted: Array, weight: float) -> None:
        """½·weight·‖θ̇ − wanted‖²."""
        self._diagonal += weight
        self._pull[6:] += weight * wanted

    def equal(self, names: str | Sequence[str], matrix: Array, values: Array) -> None:
        """matrix·ν = values."""
        self.equalities.append(Rows(names, matrix, values))
        self.cost(matrix, values, 1)  # nothing where the equality holds, but it conditions the Hessian

    def below(self, names: str | Sequence[str], matrix: Array, values: Array) -> None:
        """matrix·ν ≤ values."""
        self.inequalities.append(Rows(names, matrix, values))

    def keep_clear(self, names: str | Sequence[str], matrix: Array, gaps: Array, gain: float, recovery: float) -> None:
        """Gaps that close at the rates matrix·ν stay open. One that has closed opens again, at up to `recovery`."""
        self.below(names, matrix, np.maximum(self.gain(gain) * gaps, -recovery))

    def gain(self, wanted: float) -> float:
        """A gain in 1/s, lowered so that one step cannot overshoot."""
        return min(wanted, 1 / self.period)

    def quadratic(self) -> tuple[Array, Array]:
        """H and g of the cost ½·νᵀHν − gᵀν."""
        size = self.body.size
        rows = np.concatenate(self._rows or [np.zeros((0, size))])
        hessian = rows.T.copy().dot(rows)
        hessian.ravel()[6 * (size + 1) :: size + 1] += self._diagonal
        return hessian, np.concatenate(self._wanted or [np.zeros(0)]).dot(rows) + self._pull


def names_of(blocks: Sequence[Rows]) -> list[str]:
    return [name for b in blocks for name in ([b.names] * len(b.matrix) if isinstance(b.names, str) else b.names)]


def stacked(blocks: Sequence[Rows], size: int) -> tuple[Array, Array]:
    if len(blocks) == 1:
        return blocks[0][1:]
    if not blocks:
        return np.zeros((0, size)), np.zeros(0)
    return np.concatenate([block.matrix for block in blocks]), np.concatenate([block.values for block in blocks])
