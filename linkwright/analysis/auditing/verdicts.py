"""Turning measured errors into the verdicts of lines."""

from collections.abc import Iterable

from linkwright.analysis.auditing.lines import AuditLine, LineVerdict

_SEVERITY = {"skipped": 0, "pass": 1, "warn": 2, "fail": 3}


def graded(value: float, limit: float, fails_above: float) -> LineVerdict:
    """Return "pass" up to the limit, "warn" up to `fails_above`, and "fail" beyond that or if the value is NaN."""
    if value <= limit:
        return "pass"
    return "warn" if value <= fails_above else "fail"


def worst(lines: Iterable[AuditLine]) -> AuditLine:
    """Return the line with the worst verdict, and among those the one with the largest value."""
    return max(lines, key=lambda line: (_SEVERITY[line.verdict], line.value or 0.0))
