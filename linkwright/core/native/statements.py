"""A language just large enough for an adaptive integrator: assignments, loops and branches over CasADi symbols.

A program in it is written once, and is then either interpreted or compiled. In vector lanes, the body of a loop or a
branch runs in every lane if its condition holds in any. A body must therefore leave the results alone where its
condition is false, as `Assign.where` does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import casadi as ca


def _filled(symbols: ca.SX, value: Any) -> ca.SX:
    is_whole = isinstance(value, ca.SX) and value.numel() == symbols.numel()
    return value if is_whole else value + ca.SX.zeros(symbols.shape)


class Assign:
    """Gives symbols new values, all at once, from (symbols, expression) pairs. A single number fills its symbols.

    Set `has_repeats` if the expressions work out the same thing more than once. Looking for that takes as long as
    interpreting them some hundreds of times, so otherwise it is done only for lanes.
    """

    def __init__(self, *pairs: tuple[ca.SX, Any], has_repeats: bool = False) -> None:
        self.has_repeats = has_repeats
        targets = [symbols for symbols, _ in pairs]
        values = [_filled(symbols, value) for symbols, value in pairs]
        self.targets = ca.veccat(*targets)
        self.values = ca.densify(ca.veccat(*values))

    @staticmethod
    def where(condition: ca.SX, *pairs: tuple[ca.SX, Any]) -> Assign:
        """Return the assignment that keeps the old values unless the condition holds."""
        return Assign(*((symbols, ca.if_else(condition, value, symbols)) for symbols, value in pairs))


@dataclass(frozen=True, eq=False)
class While:
    """Repeats its body for as long as the symbol `flag` is not zero."""

    flag: ca.SX
    body: Sequence[Statement]


@dataclass(frozen=True, eq=False)
class If:
    """Runs its body if the symbol `flag` is not zero."""

    flag: ca.SX
    body: Sequence[Statement]


Statement = Assign | While | If


@dataclass(frozen=True, eq=False)
class Routine:
    """An entry to a program. It runs its body once for each column of a table."""

    body: Sequence[Statement]
    inputs: ca.SX = field(default_factory=lambda: ca.SX(0, 1))
    """The symbols that take the column's values before the body runs."""
    outputs: ca.SX = field(default_factory=lambda: ca.SX(0, 1))
    """The symbols whose values then make a column of the results."""
    only_while: ca.SX | None = None
    """A symbol that ends the routine, before its last column, once the body has set it to zero."""
