"""One line of an audit: what was tested, what came out, and the verdict."""

from dataclasses import dataclass
from typing import Literal

LineVerdict = Literal["pass", "warn", "fail", "skipped"]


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
