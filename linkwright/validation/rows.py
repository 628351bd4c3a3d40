"""Functions that turn a comparison into a validation row, and the claims that several mechanisms share."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.convergence import distance
from linkwright.analysis.crosscheck import Check, check
from linkwright.core.formatting import rounded
from linkwright.scenario import Scenario, load
from linkwright.scenario.grid import Grid
from linkwright.sim import simulate
from linkwright.theory import predict, reduce
from linkwright.theory.prediction import predict_on
from linkwright.trajectory import Trajectory
from linkwright.validation.results import RowStatus, ValidationRow
from linkwright.validation.sources import CROSS_CHECK, INDEPENDENT, Source

VERDICT = "The verdict of check"
"""The claim about a scenario's own cross-check."""

_CONSTRAINT_COUNT = Source(
    "count of constraints",
    "closed form",
    "The class that follows from the number of axles, and from whether a joint can move the body without momentum",
)
_TWO_DERIVATIONS = Source(
    "reduced against full",
    "two solvers",
    "The theory's planar reduction against its equations in three dimensions. They share the mass matrix and the "
    "constraints, and derive the velocity terms in different ways",
)


class ValidationCase:
    """A built-in scenario and the runs that its claims share. Each run is computed on first use."""

    def __init__(self, name: str, overrides: Mapping[str, Any] | None = None) -> None:
        self.name = name
        self.scenario = load(name, overrides)

    @cached_property
    def check(self) -> Check:
        return check(self.scenario)

    @cached_property
    def engine(self) -> Trajectory:
        return simulate(self.scenario)

    @cached_property
    def theory(self) -> Trajectory:
        return predict(self.scenario)

    def has_computed(self, run: Literal["check", "engine", "theory"]) -> bool:
        """Return whether a claim has used that property, so that reading it costs nothing."""
        return run in vars(self)

    def varied(self, overrides: Mapping[str, Any]) -> Scenario:
        """Return the built-in scenario with these overrides alone."""
        return load(self.name, overrides)


ClaimGroup = Callable[[ValidationCase], Iterator[ValidationRow]]
"""A function that evaluates related claims about a scenario, and yields a row for each."""


def near(
    claim: str, source: Source, expected: ArrayLike, got: ArrayLike | None, tolerance: float, note: str = ""
) -> ValidationRow:
    """Return a row that passes if every entry of `got` is within `tolerance` of the expected one."""
    is_close = got is not None and bool(np.all(np.abs(np.subtract(got, expected)) <= tolerance))
    return _row(claim, source, _to_builtin(expected), _to_builtin(got), tolerance, _status(is_close), note)


def equal(claim: str, source: Source, expected: str | int, got: str | int, note: str = "") -> ValidationRow:
    """Return a row that passes if `got` is exactly what was expected."""
    return _row(claim, source, expected, got, None, _status(got == expected), note)


def above(claim: str, source: Source, bound: float, got: float, note: str = "") -> ValidationRow:
    """Return a row that passes if `got` is greater than `bound`."""
    return _row(claim, source, f"above {bound:g}", rounded(got, 5), None, _status(got > bound), note)


def below(claim: str, source: Source, bound: float, got: float, note: str = "") -> ValidationRow:
    """Return a row that passes if `got` is less than `bound`."""
    return _row(claim, source, f"below {bound:.4g}", rounded(got, 5), None, _status(got < bound), note)


def not_reproducible(
    claim: str, source: Source, published: ArrayLike, got: ArrayLike, note: str, pinned_by: ValidationRow
) -> ValidationRow:
    """Return a row for a published value that cannot be obtained from its source. `note` says why.

    `pinned_by` is the row that holds `got` to other evidence, and should be yielded too. If it fails, so does this.
    """
    status: RowStatus = "not reproducible" if pinned_by.status == "pass" else "fail"
    return _row(claim, source, _to_builtin(published), _to_builtin(got), None, status, note)


def refused(claim: str, source: Source, expected: str, note: str) -> ValidationRow:
    """Return a row for a claim about something that an engine does not model. `note` names it."""
    return _row(claim, source, expected, "refused", None, "refused", note)


def _row(
    claim: str, source: Source, expected: Any, got: Any, tolerance: float | None, status: RowStatus, note: str
) -> ValidationRow:
    return ValidationRow(
        claim,
        source.name,
        source.evidence,
        expected,
        got,
        tolerance,
        status,
        note,
        source_description=source.description,
    )


def _status(passed: bool) -> RowStatus:
    return "pass" if passed else "fail"


def _to_builtin(value: ArrayLike | None) -> Any:
    """Convert NumPy values and tuples to the numbers and lists of JSON."""
    return np.asarray(value).tolist()


def verdict_agrees(case: ValidationCase) -> ValidationRow:
    """Return a row that passes if the cross-check's verdict is "agree"."""
    return equal(VERDICT, CROSS_CHECK, "agree", case.check.verdict)


def verdict_only(case: ValidationCase) -> Iterator[ValidationRow]:
    """Claim that the cross-check's verdict is "agree", and nothing about how the engine converges."""
    yield verdict_agrees(case)


def agreement(case: ValidationCase, order: float = 1.0) -> Iterator[ValidationRow]:
    """Claim that the engine agrees with the theory, and converges to it at the given order."""
    result = case.check
    tolerance = case.scenario.settings.check.tolerance
    yield verdict_agrees(case)
    yield near("The extrapolated engine follows the theory (m, rad)", CROSS_CHECK, 0.0, result.difference, tolerance)
    if result.order is not None:
        yield near("The engine's order of convergence", CROSS_CHECK, order, rounded(result.order), 0.1)


def reduces_to(kind: str, source: Source = _CONSTRAINT_COUNT) -> ClaimGroup:
    """Claim that the robot has that class of locomotion, and that its reduced equations match the full ones."""

    def rows(case: ValidationCase) -> Iterator[ValidationRow]:
        yield equal("The class of locomotion", source, kind, reduce(case.scenario).kind)
        difference = distance(case.theory, predict_on(Grid.of(case.scenario), reduced=False))
        yield near("The reduced equations follow the full ones", _TWO_DERIVATIONS, 0.0, difference, 1e-9)

    return rows


def ends_at(
    pose: ArrayLike, variant: str = "", overrides: Mapping[str, Any] | None = None, source: Source = INDEPENDENT
) -> ClaimGroup:
    """Claim that the theory ends at a planar pose (x, y, θ). `variant` describes the `overrides` in the report."""

    def rows(case: ValidationCase) -> Iterator[ValidationRow]:
        run = predict(case.varied(overrides)) if overrides else case.theory
        yield near(f"The final (x, y, θ) {variant}".strip(), source, pose, run.planar[-1], 1e-8)

    return rows
