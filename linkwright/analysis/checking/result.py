"""What a cross-check found."""

from dataclasses import dataclass
from typing import Any

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.verdict import Outcome
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory


@dataclass(frozen=True)
class Level:
    """One engine run, and the largest error of its motion in metres and radians. Errors are None without a theory."""

    step: float
    """In seconds."""
    raw: float | None
    extrapolated: float | None
    """Together with the runs before it; None if there are too few."""


@dataclass(frozen=True)
class Quantity:
    """One thing that a cross-check compared: a coordinate, a drive's effort or a constraint force."""

    name: str
    unit: str
    """Of `size`, `error` and `allowed`."""
    size: float
    """How far it gets from its start or, for a force, from zero. If it stays there, what is large for its kind.

    Where `check.extrapolate` is false, the size and the error of a force are means over the run.
    """
    error: float
    """The largest difference between the solvers."""
    allowed: float
    parts_at: float | None
    """In a disagreement, the time in seconds at which the solvers are first known to differ in it."""


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult:
    """The verdict, the figures and the runs of a cross-check, from which its report is made."""

    verdict: Outcome
    """agree, disagree or inconclusive."""
    reason: str
    order: float | None
    """The engine's order of convergence; None if its runs agree to round-off, or there are fewer than three."""
    difference: float | None
    """The largest error in the motion of `engine`, in metres and radians; None without a theory."""
    engine: Trajectory
    """Extrapolated to a step of zero, unless `check.extrapolate` is off or an event prevents it."""
    finest: Trajectory
    """The engine's run at the shortest step, as it came."""
    theory: Trajectory | None
    levels: tuple[Level, ...]
    quantities: tuple[Quantity, ...] = ()
    """Everything that was compared."""
    comparison: Comparison | None = None
    """How it was compared, for the report."""

    def __repr__(self) -> str:
        return f"<Check of {self.scenario.name}: {self.verdict}: {self.reason}>"

    @property
    def scenario(self) -> Scenario:
        return self.engine.scenario

    def as_dict(self) -> dict[str, Any]:
        """The figures as plain values, as `linkwright check --json` prints them."""
        return {
            "scenario": self.scenario.name,
            **{name: getattr(self, name) for name in ("verdict", "reason", "order", "difference")},
            "tolerance": self.scenario.settings.check.tolerance,
            "relative": self.scenario.settings.check.relative,
            "engine": {"final": self.engine.final},
            "theory": {"final": self.theory and self.theory.final},
            "levels": [vars(level) for level in self.levels],
            "quantities": [vars(quantity) for quantity in self.quantities],
            "events": [vars(event) for event in self.finest.events],
        }
