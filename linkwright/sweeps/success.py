"""The success rate of a sweep, and how sure it is."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from linkwright.sweeps.point import COMPLETED, status_kind

CONFIDENCE = 0.95
NOT_TRIED = ("invalid", "pending")
"""The statuses of the points that say nothing about the robot, and so are left out of the rate."""
NO_RATE = (
    "there is no success rate, since this robot cannot fall and so the default test, a run without a fall, "
    "cannot fail; give a test of your own as success (--success)"
)


def clopper_pearson(rate: float, draws: float) -> tuple[float, float]:
    """Return the exact binomial interval of a rate that was seen in this many independent draws."""
    from scipy.special import betaincinv

    successes, failures, tail = rate * draws, (1 - rate) * draws, (1 - CONFIDENCE) / 2
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return float(low), float(high)


@dataclass
class SuccessTally:
    """Counts the outcomes of a sweep's rows, as they are added one by one."""

    metadata: Mapping[str, Any]
    counts: Counter[str] = field(default_factory=Counter)
    fallen_successes: int = 0

    def add(self, row: Mapping[str, Any]) -> None:
        self.counts[status_kind(row["status"])] += 1
        if row["status"] == "ok" and row.get("fall") is not None:
            self.fallen_successes += 1

    @property
    def trials(self) -> int:
        return sum(count for kind, count in self.counts.items() if kind not in NOT_TRIED)

    @property
    def draws(self) -> int:
        """How many trials count as independent. A sample that is repeated at each node of a grid counts once."""
        return min(self.trials, self.metadata["samples"] or self.trials)

    @property
    def is_untested(self) -> bool:
        """Whether every run that ends is a success."""
        return self.metadata.get("untested", False)

    def summary(self) -> dict[str, Any] | None:
        """Return what `Sweep.success` documents. It is None without a trial or a test, as in format 1."""
        if self.is_untested or not (self.trials and "success" in self.metadata):
            return None
        rate = self.counts["ok"] / self.trials
        return {
            "successes": self.counts["ok"],
            "trials": self.trials,
            "rate": rate,
            "interval": list(clopper_pearson(rate, self.draws)),
            "notes": self._notes(),
        }

    def _notes(self) -> list[str]:
        test = self.metadata["success"]
        notes = [f"A success is a run for which {test} is true." if test else "A success is a run without a fall."]
        if self.metadata["samples"]:
            notes.append(
                f"The interval is for keys drawn uniformly from their ranges, and takes the Sobol sample as "
                f"{self.draws} independent draws. Such a sample is more even than that, so it is usually too wide."
            )
        else:
            notes.append(
                "The points were chosen and not drawn, so the rate is exact for them and is no probability. "
                "The interval applies only if they stand for random draws, as a list of seeds does."
            )
        if self.fallen_successes:
            notes.append(f"The robot fell in {self.fallen_successes} of the successes; see the column fall.")
        unfinished = [kind for kind in self.counts if kind not in (*COMPLETED, *NOT_TRIED)]
        for kinds, treatment in ((unfinished, "Counted as no success"), (NOT_TRIED, "Left out of the rate")):
            if listed := [f"{self.counts[kind]} {kind}" for kind in kinds if self.counts[kind]]:
                notes.append(f"{treatment}: {', '.join(listed)}.")
        return notes


def success_text(summary: Mapping[str, Any]) -> str:
    """Return the rate and its interval in words."""
    rate, low, high = (_percent(value) for value in (summary["rate"], *summary["interval"]))
    interval = f"{100 * CONFIDENCE:g} % Clopper–Pearson interval {low} to {high}"
    return f"{summary['successes']} of {summary['trials']} succeeded: {rate} ({interval})"


def _percent(fraction: float) -> str:
    """Format a fraction with enough digits that only all and none read as 100 % and 0 %."""
    digits = next((digits for digits in range(1, 9) if 0 < round(100 * fraction, digits) < 100), 0)
    return f"{100 * fraction:.{digits}f} %"
