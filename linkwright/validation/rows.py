"""Ways to make a row, and the rows that several mechanisms share."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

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
from linkwright.validation.findings import ValidationRow

INDEPENDENT = "independent computation"
CROSS_CHECK = "cross-check"
REQUIRED = "requirement"


class Case:
    """A built-in scenario, with the runs that its rows share."""

    def __init__(self, name: str, overrides: Mapping[str, Any] | None = None) -> None:
        self.name, self.scenario = name, load(name, overrides)

    @cached_property
    def check(self) -> Check:
        return check(self.scenario)

    @cached_property
    def engine(self) -> Trajectory:
        return simulate(self.scenario)

    @cached_property
    def theory(self) -> Trajectory:
        return predict(self.scenario)

    def varied(self, overrides: Mapping[str, Any]) -> Scenario:
        return load(self.name, overrides)


Claims = Callable[[Case], Iterator[ValidationRow]]


def near(claim: str, source: str, expected: ArrayLike, got: Any, tolerance: float, note: str = "") -> ValidationRow:
    """Passes if no entry is further than `tolerance` from the expected one."""
    close = got is not None and np.all(np.abs(np.subtract(got, expected)) <= tolerance)
    return ValidationRow(claim, source, _plain(expected), _plain(got), tolerance, "pass" if close else "fail", note)


def equal(claim: str, source: str, expected: str | int, got: str | int, note: str = "") -> ValidationRow:
    return ValidationRow(claim, source, expected, got, None, "pass" if got == expected else "fail", note)


def above(claim: str, source: str, least: float, got: float, note: str = "") -> ValidationRow:
    return ValidationRow(
        claim, source, f"above {least:g}", rounded(got, 5), None, "pass" if got > least else "fail", note
    )


def below(claim: str, source: str, most: float, got: float, note: str = "") -> ValidationRow:
    return ValidationRow(
        claim, source, f"below {most:.4g}", rounded(got, 5), None, "pass" if got < most else "fail", note
    )


def not_reproducible(claim: str, source: str, published: Any, got: Any, note: str) -> ValidationRow:
    return ValidationRow(claim, source, _plain(published), _plain(got), None, "not reproducible", note)


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist()


def verdict(case: Case) -> ValidationRow:
    return equal("The verdict of check", CROSS_CHECK, "agree", case.check.verdict)


def agreement(case: Case, order: float = 1.0) -> Iterator[ValidationRow]:
    result, tolerance = case.check, case.scenario.settings.check.tolerance
    yield verdict(case)
    yield near("The extrapolated engine follows the theory (m, rad)", CROSS_CHECK, 0.0, result.difference, tolerance)
    if result.order is not None:
        yield near("The engine's order of convergence", CROSS_CHECK, order, rounded(result.order), 0.1)


def reduces(kind: str) -> Claims:
    def rows(case: Case) -> Iterator[ValidationRow]:
        yield equal("The class of locomotion", "definition", kind, reduce(case.scenario).kind)
        full = predict_on(Grid.of(case.scenario), reduced=False)
        yield near("The reduced equations follow the full ones", CROSS_CHECK, 0.0, distance(case.theory, full), 1e-9)

    return rows


def ends_at(pose: ArrayLike, variant: str = "", overrides: Mapping[str, Any] | None = None) -> Claims:
    """The theory's final (x, y, θ), in the scenario or in a variant of it."""

    def rows(case: Case) -> Iterator[ValidationRow]:
        run = predict(case.varied(overrides)) if overrides else case.theory
        yield near(f"The final (x, y, θ) {variant}".strip(), INDEPENDENT, pose, run.planar[-1], 1e-8)

    return rows
