"""Deriving, compacting and verifying the equations, which is the work that the time limit stops."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy as sp

from linkwright.analysis.equations.compaction import Compactor
from linkwright.analysis.equations.derivation import ExactDerivation, ExactProblem
from linkwright.analysis.equations.polynomials import TooLarge
from linkwright.analysis.equations.verification import TOLERANCE, Sample, largest_difference
from linkwright.core import limits
from linkwright.core.errors import TheoryError

SHORTEN = (
    "keep fewer arguments as symbols (symbols=[…], or --symbols), leave out the dynamics (dynamics=False, or "
    "--no-dynamics), or use `reduce` for the numbers"
)
"""What to do about equations that are too long."""


class ExactSolution(NamedTuple):
    definitions: dict[sp.Symbol, sp.Expr]
    """Every named quantity, in terms of the state and of those before it."""
    denominators: list[sp.Symbol]
    constraints: list[sp.Expr]
    """Expressions in ξ and ṙ that are zero."""
    positive: list[sp.Expr]
    """The expressions that have been taken to be positive."""
    difference: float
    """The largest relative difference from `reduce`."""

    @property
    def symbols(self) -> set[sp.Symbol]:
        """Those that occur on a right-hand side or in a constraint."""
        return set().union(*(each.free_symbols for each in (*self.definitions.values(), *self.constraints)))


def serve(request: tuple[ExactProblem, Sequence[Sample]]) -> Iterator[ExactSolution]:
    """Yield the result of `solve`. This is the handler of a child process."""
    yield solve(*request)


def solve(problem: ExactProblem, samples: Sequence[Sample]) -> ExactSolution:
    """Return the equations as they are printed, if they give the numbers of the samples.

    Raises:
        TheoryError: They are too long, or do not give those numbers. The message does not name the scenario.
    """
    try:
        derivation = ExactDerivation(problem)
        if sum(len(each.terms) for each in derivation.results.values()) > limits.EQUATION_TERMS:
            raise TooLarge
    except TooLarge:
        raise TheoryError(f"its equations pass the limit of {limits.EQUATION_TERMS:,} terms; {SHORTEN}") from None
    except ZeroDivisionError:
        raise TheoryError(
            "its equations are singular in every shape, as when nothing resists the spin of a thin rod about its "
            "length; give that motion some drag, or keep the robot in the plane"
        ) from None

    notation = problem.notation
    outer = {*notation.body_velocity, *notation.speed, *notation.momentum, *notation.connection, *notation.attitude}
    point = {symbol: value if isinstance(value, float) else value[0] for symbol, value in samples[-1].point.items()}
    compactor = Compactor(derivation.ring, outer, problem.values.keys() - problem.lengths, point)
    results = {symbol: compactor.expression(value) for symbol, value in derivation.results.items()}
    constraints = [compactor.expression(each) for each in derivation.constraints]
    used = set().union(*(each.free_symbols for each in (*results.values(), *constraints)))
    for dummy, value in reversed(compactor.denominators.items()):
        used |= value.free_symbols if dummy in used else set()
    kept = [dummy for dummy in compactor.denominators if dummy in used]
    names = {dummy: notation.fresh("D" if len(kept) == 1 else f"D_{number}") for number, dummy in enumerate(kept, 1)}
    definitions = {name: compactor.denominators[dummy].xreplace(names) for dummy, name in names.items()}
    definitions |= _assemble(problem, {symbol: value.xreplace(names) for symbol, value in results.items()})
    constraints = [each.xreplace(names) for each in constraints]

    difference, where = max(largest_difference(definitions, constraints, notation, sample) for sample in samples)
    if difference > TOLERANCE:
        raise TheoryError(
            f"the exact form of {where} differs from the numbers of `reduce` by {difference:.1e} of its size, so no "
            "equations are given; try fewer arguments as symbols (symbols=[…], or --symbols), or use `reduce`"
        )
    return ExactSolution(definitions, list(names.values()), constraints, list(derivation.ring.positive), difference)


def _assemble(problem: ExactProblem, results: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
    """Add ξ and τ in terms of the named quantities, and the applied forces to ṗ and to the bias."""
    notation = problem.notation
    zeros = {symbol: 0 for symbol, value in results.items() if value == 0}

    def column(symbols: Sequence[sp.Symbol]) -> sp.Matrix:
        return sp.Matrix(len(symbols), 1, symbols)

    pushed = notation.gamma * column(notation.momentum) if problem.inertia else column(notation.drift)
    velocity = (pushed - notation.connection * column(notation.speed)).xreplace(zeros)
    first = [*notation.connection, *notation.gamma, *notation.drift]
    definitions = {symbol: results[symbol] for symbol in first if symbol in results}
    definitions |= dict(zip(notation.body_velocity, velocity, strict=True)) | results
    for rate, force in zip(notation.momentum_rate, notation.momentum_force, strict=True):
        if rate in results and force not in zeros:
            definitions[rate] += force
    if problem.dynamics and problem.efforts:
        for bias, force in zip(notation.bias, notation.shape_force, strict=True):
            if force not in zeros:
                definitions[bias] -= force
                zeros.pop(bias, None)
        rates = column(notation.acceleration if problem.inertia else notation.speed)
        efforts = (notation.metric * rates + column(notation.bias)).xreplace(zeros)
        definitions |= dict(zip(notation.efforts, efforts, strict=True))
    return definitions
