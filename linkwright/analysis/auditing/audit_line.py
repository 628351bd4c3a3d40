"""One line of an audit: what was tested, what came out, and the verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

LineVerdict = Literal["pass", "warn", "fail", "skipped"]

_SEVERITY = {"skipped": 0, "pass": 1, "warn": 2, "fail": 3}


@dataclass(frozen=True)
class AuditLine:
    """One test of an audit."""

    name: str
    """What was tested, such as "dynamics" or "penetration"."""
    verdict: LineVerdict
    """With "warn" the run can be used with care, with "fail" it is wrong, and with "skipped" nothing was tested."""
    reason: str
    """What was found, in words: how much, where and when, and the likely cause. If it was skipped, why."""
    value: float | None = None
    """The measured error, as a fraction of `scale`. None if the line was skipped."""
    limit: float | None = None
    """The largest `value` that passes."""
    scale: str = ""
    """What `value` is a fraction of, such as "the robot's weight"."""
    untested: str = ""
    """Why a law that applies to the run was not tested, or not on all of it. It is empty if there is no such gap."""


def graded(value: float, limit: float, fails_above: float) -> LineVerdict:
    """Return "pass" up to the limit, "warn" up to `fails_above`, and "fail" beyond that or if the value is NaN."""
    if value <= limit:
        return "pass"
    return "warn" if value <= fails_above else "fail"


def worst(lines: Iterable[AuditLine]) -> AuditLine:
    """Return the line with the worst verdict, and among those the one with the largest value."""
    return max(lines, key=lambda line: (_SEVERITY[line.verdict], line.value or 0.0))
