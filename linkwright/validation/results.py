"""The results of the validation, as plain values that can be sent between processes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from linkwright.analysis.checking.verdict import Outcome
from linkwright.reports.page import EmbeddedImage, Part
from linkwright.validation.sources import Evidence

RowStatus = Literal["pass", "fail", "not reproducible", "refused"]


@dataclass(frozen=True)
class ValidationRow:
    """One claim and how it fared. The field names are keys of the JSON that `linkwright validate` prints."""

    claim: str
    source: str
    """Where the expected value comes from."""
    evidence: Evidence | None
    """The source's kind. It is None only where an error kept claims from being evaluated."""
    expected: Any
    """A number, a list of numbers, or text such as "below 2"."""
    got: Any
    tolerance: float | None
    """The largest absolute difference that passes; None if the row is not such a comparison."""
    status: RowStatus
    note: str = ""
    """A footnote for the report."""
    scenario: str = ""
    backend: str = "pybullet"
    """The `engine.backend` of its scenario."""
    source_description: str = ""


def error_row(scenario: str, cause: str) -> ValidationRow:
    """Return the failed row that stands in for claims that an error kept from being evaluated."""
    return ValidationRow("Its runs finish", "–", None, "no error", "an error", None, "fail", cause, scenario)


class FinalErrors(NamedTuple):
    """The engine's distance from the theory at the end of a run, in metres and radians, for three ways to run it."""

    defaults: float | None
    """With PyBullet's default settings; None if it diverged."""
    same_step: float | None
    """With Linkwright's settings at PyBullet's default time step; None if it diverged."""
    extrapolated: float
    """Extrapolated to a step of zero, as by `check`."""


class EngineCheck(NamedTuple):
    """The outcome of one engine's cross-check against the theory."""

    verdict: Outcome | Literal["refused"]
    """That of `check`, or "refused" if the scenario has something that the engine does not model."""
    reason: str
    difference: float | None = None
    """The largest error in the motion, in metres and radians; None if nothing was compared."""
    tolerance: float | None = None


@dataclass
class ScenarioValidation:
    """The results for one built-in scenario."""

    name: str
    rows: list[ValidationRow]
    description: str = ""
    checks: dict[str, EngineCheck] = field(default_factory=dict)
    """By `engine.backend`, its cross-check. It is empty unless a claim ran the scenario's own."""
    final_errors: FinalErrors | None = None
    """Measured only if PyBullet's cross-check agreed."""
    picture: EmbeddedImage | None = None
    plots: EmbeddedImage | None = None
    """Those of PyBullet's cross-check."""
    exhibit: Sequence[Part] = ()
    """What the report shows after the claims, such as equations."""


def summarize(rows: Sequence[ValidationRow]) -> str:
    """Return a sentence, without its full stop, that counts the rows of each status."""
    count = Counter(row.status for row in rows)
    refused = f"{count['refused']} are refused by an engine, " if count["refused"] else ""
    judged = f"{count['pass']} rows pass, {count['fail']} fail"
    return f"{judged}, {refused}and {count['not reproducible']} are not reproducible"
