"""Choosing which xacro arguments are symbols, and other values of them at which to derive and to verify.

The equations are derived from the robot at random values of its arguments. At the present ones, an argument that is
zero or equal to another would hide the terms that it belongs to.
"""

import time
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from linkwright.analysis.equations.exact_parameters import (
    Blocks,
    Variant,
    exact_blocks,
    folded_symbols,
    restructured_blocks,
    traced_blocks,
)
from linkwright.analysis.equations.terms import parameter_places, require_formulas, unused_places
from linkwright.analysis.equations.traced_xacro import Trace
from linkwright.core.errors import InputError, LinkwrightError, TheoryError, reason_of, unknown
from linkwright.robots.reading.numbers import parse_numbers
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import robot_file
from linkwright.theory.reduction import Reduction, symbols_of

_VARIED_ROBOTS = 2
_ATTEMPTS = 6  # a draw can give an impossible inertia
_NO_FORMULA = "it changes numbers that have no formula, such as an estimated inertia or an ellipsoid's added mass"
_DECIDES = "the file uses it in a condition, a name or a step that is not a short, smooth formula"
_FOLDED = "it sets only the sign of an axis, or an angle that is within rounding of a multiple of π/2"


class Arguments(NamedTuple):
    """The outcome of `choose_arguments`. Symbols are named after the arguments."""

    variants: list[Variant]
    """The scenario itself, and then the same with other values of the symbols."""
    reductions: list[Reduction]
    """One for each of the variants. The equations are derived from the last."""
    blocks: Blocks
    """The blocks of its model's parameters."""
    held: dict[str, str]
    """The arguments that cannot be symbols, each with the reason."""


class _Unsuitable(Exception):
    """Other values of some arguments give a robot that the same equations do not describe. The message says why."""


def choose_arguments(
    scenario: Scenario, reduction: Reduction, wanted: Sequence[str] | None, deadline: float
) -> Arguments:
    """Make symbols of the `wanted` arguments or, if that is None, of all that can be.

    Raises:
        InputError: An argument that is wanted does not exist, or cannot be a symbol.
        TimeoutError: `time.monotonic` passed the `deadline`.
    """
    values = _present_values(scenario, wanted)
    held: dict[str, str] = {}
    while True:
        symbols = {symbol: value for symbol, value in values.items() if symbol.name not in held}
        proposed, reasons = _trace(scenario, symbols, deadline)
        if not reasons:
            search = _Search(Variant(scenario, symbols), reduction, proposed, deadline)
            try:
                variants, reductions, blocks = search.vary(search.relevant, _VARIED_ROBOTS)
                folded = folded_symbols(proposed, variants[-1].scenario)
                reasons = dict.fromkeys(folded, _FOLDED) or search.hidden(variants[-1], list(blocks))
                if not reasons:
                    return Arguments(variants, reductions, blocks, held)
            except _Unsuitable as reason:
                if not search.relevant:
                    raise TheoryError(f"{scenario.name}: {reason}") from None
                reasons = search.culprits() or dict.fromkeys(search.relevant, str(reason))
        held |= {symbol.name: reasons[symbol] for symbol in symbols if symbol in reasons}
        if wanted is not None:
            name, why = next(iter(held.items()))
            raise InputError(f"{scenario.name}: symbols: '{name}' cannot be a symbol, since {why}; leave it out")


def _present_values(scenario: Scenario, wanted: Sequence[str] | None) -> dict[sp.Symbol, float]:
    given = {name: parse_numbers(text) for name, text in scenario.robot.arguments}
    numeric = {name: numbers[0] for name, numbers in given.items() if len(numbers) == 1 and np.isfinite(numbers[0])}
    for name in wanted or ():
        if name not in numeric:
            raise InputError(f"{scenario.name}: symbols: {unknown('numeric xacro argument', name, numeric)}")
    return {sp.Symbol(name): value for name, value in numeric.items() if wanted is None or name in wanted}


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError


def _trace(
    scenario: Scenario, symbols: Mapping[sp.Symbol, float], deadline: float
) -> tuple[Blocks, dict[sp.Symbol, str]]:
    """Return the blocks that the file proposes, and the symbols that have to be numbers, with the reasons."""
    _check_time(deadline)
    trace = Trace()
    try:
        path = robot_file(scenario.settings, scenario.origin.folder)
        blocks = traced_blocks(scenario, trace, trace.expand(path, scenario.settings.parameters, symbols))
    except InputError as error:
        # A symbol is a float to xacro, so a count, as in range(n), makes the file fail.
        texts = dict(scenario.robot.arguments)
        counts = [symbol for symbol in symbols if texts[symbol.name].strip().isdigit()]
        if len(symbols) > 1 and counts:
            failing = {
                each: why
                for count in counts
                for each, why in _trace(scenario, {count: symbols[count]}, deadline)[1].items()
            }
            if failing:
                return {}, failing
        reason = _DECIDES if counts and scenario.origin.folder else f"the file cannot be expanded with it: {error}"
        return {}, dict.fromkeys(symbols, reason)
    return blocks, dict.fromkeys(trace.deciding, _DECIDES)


class _Search:
    """The search for robots that differ from the scenario's only in the values of the symbols."""

    def __init__(self, present: Variant, reduction: Reduction, proposed: Blocks, deadline: float) -> None:
        self._present = present
        self._reduction = reduction
        self._proposed = proposed
        self._unused = unused_places(reduction)
        self._deadline = deadline
        self._random = np.random.default_rng(0)
        used = set().union(
            *(
                block[row, column].free_symbols
                for name, block in proposed.items()
                for row, column in np.ndindex(block.shape)
                if (name, row, column) not in self._unused
            )
        )
        self.relevant = [symbol for symbol in present.values if symbol in used]
        """The symbols that the equations may depend on."""

    def culprits(self) -> dict[sp.Symbol, str]:
        """Return the symbols that cannot be varied even alone, with the reasons."""
        reasons = {}
        for symbol in self.relevant:
            try:
                self.vary([symbol], 1)
            except _Unsuitable as reason:
                reasons[symbol] = str(reason)
        return reasons

    def hidden(self, varied: Variant, blocks: Sequence[Hashable]) -> dict[sp.Symbol, str]:
        """Return the symbols that the equations would not show, although they may change them.

        Those are in no formula of the `blocks` that the equations of `varied` use, and yet change one of them, or a
        zero or a one that was folded into the equations.
        """

        def why_hidden(symbols: Sequence[sp.Symbol]) -> str:
            for sign in (-1, 1):
                try:
                    variant = self._variant(varied.values | {each: self._other_value(each, sign) for each in symbols})
                except InputError as error:
                    reason = self._refusal(error)
                    continue
                wanted = [*blocks, *restructured_blocks(varied.scenario, variant.scenario)]
                return _NO_FORMULA if exact_blocks(self._proposed, [varied, variant], wanted) is None else ""
            return reason

        absent = [symbol for symbol in varied.values if symbol not in self.relevant]
        if not (absent and why_hidden(absent)):
            return {}
        return {symbol: reason for symbol in absent if (reason := why_hidden([symbol]))}

    def _other_value(self, symbol: sp.Symbol, step: float) -> float:
        """Return the present value, changed by up to a quarter of `step` times itself. A zero becomes positive."""
        change = self._random.uniform(0.05, 0.25) * step
        return float(self._present.values[symbol] * (1 + change) or abs(change))

    def _variant(self, values: dict[sp.Symbol, float]) -> Variant:
        """Load the robot with these values. One that has not changed keeps its text, which may be part of a name."""
        _check_time(self._deadline)
        scenario, present = self._present
        texts = dict(scenario.robot.arguments)
        given = {each.name: texts[each.name] if value == present[each] else value for each, value in values.items()}
        return Variant(load(scenario, {"parameters": scenario.settings.parameters | given}), values)

    def _refusal(self, error: LinkwrightError) -> str:
        cause = reason_of(error, self._present.scenario.name).partition(";")[0]
        return f"at other values of it the robot is refused ({cause})"

    def vary(self, symbols: Sequence[sp.Symbol], count: int) -> tuple[list[Variant], list[Reduction], Blocks]:
        """Return the present robot and `count` others, their reductions, and blocks that hold for all of them."""
        variants, reductions = [self._present], [self._reduction]
        for _ in range(count if symbols else 0):
            variant, reduction = self._other_robot(symbols)
            variants.append(variant)
            reductions.append(reduction)
        unused = self._unused & unused_places(reductions[-1]) if symbols else self._unused
        wanted = dict.fromkeys(place[0] for place in parameter_places(reductions[-1]) if place not in unused)
        blocks = exact_blocks(self._proposed, variants, list(wanted))
        if blocks is None:
            raise _Unsuitable(_NO_FORMULA)
        return variants, reductions, blocks

    def _other_robot(self, symbols: Sequence[sp.Symbol]) -> tuple[Variant, Reduction]:
        for attempt in range(_ATTEMPTS):
            values = dict(self._present.values)
            for symbol in symbols:
                sign = (-1) ** attempt if len(symbols) == 1 else self._random.choice([-1, 1])
                values[symbol] = self._other_value(symbol, sign / (1 + attempt))
            try:
                variant = self._variant(values)
                require_formulas(variant.scenario)
                reduction = Reduction(variant.scenario)
            except LinkwrightError as error:
                reason = self._refusal(error)
                continue
            if _form(reduction) == _form(self._reduction):
                return variant, reduction
            reason = "at other values of it the equations have other variables or constraints"
        raise _Unsuitable(reason)


def _form(reduction: Reduction) -> object:
    inertial = symbols_of(reduction).inertial
    return (
        reduction.joints,
        reduction.trailing,
        reduction.dependent,
        reduction.inertia,
        inertial.group,
        inertial.wheels.shape,
    )
