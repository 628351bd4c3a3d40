"""What the validation finds, as plain values that pass between processes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class ValidationRow:
    claim: str
    source: str
    expected: Any
    got: Any
    tolerance: float | None
    status: str
    """pass, fail or not reproducible."""
    note: str = ""
    scenario: str = ""


def stopped(scenario: str, cause: str) -> ValidationRow:
    return ValidationRow("Its runs finish", "requirement", "no error", "an error", None, "fail", cause, scenario)


class Misses(NamedTuple):
    """The engine's distance from the theory at the end of a run, in metres and radians; None if it diverged."""

    defaults: float | None
    same_step: float | None
    extrapolated: float


@dataclass
class Findings:
    name: str
    rows: list[ValidationRow]
    description: str = ""
    verdict: str | None = None
    reason: str = ""
    difference: float | None = None
    tolerance: float | None = None
    misses: Misses | None = None
    picture: Any = None
    plots: Any = None


def summary(rows: Sequence[ValidationRow]) -> str:
    count = Counter(row.status for row in rows)
    return f"{count['pass']} rows pass, {count['fail']} fail, and {count['not reproducible']} are not reproducible"
