"""The data classes that hold the result of a cross-check."""

from dataclasses import dataclass
from typing import Any

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.verdict import Outcome
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import event_as_json


@dataclass(frozen=True)
class RefinementLevel:
    """One engine run of a cross-check, and how far its motion is from the theory's."""

    step: float
    """The run's longest time step, in s."""
    raw: float | None
    """The largest error in the motion of this run alone, in m or rad. It is None if the theory does not apply."""
    extrapolated: float | None
    """The same error after this run and those before it are extrapolated to a step of zero.

    It is None before the third consecutive run without an event, and if `check.extrapolate` is false.
    """


@dataclass(frozen=True)
class ComparedQuantity:
    """One quantity that a cross-check compared: a coordinate, a drive's effort or a constraint force."""

    name: str
    """A description, such as "the effort of joint 'alpha'"."""
    unit: str
    """The unit of `size`, `error` and `allowed`: "m", "rad", "N" or "N·m"."""
    size: float
    """The magnitude that `check.relative` is a fraction of.

    For a coordinate it is the largest distance from its start, and for an effort or force it is the peak. A quantity
    that stays at zero takes the scale of its kind: the robot's size, a radian, or the largest force in the run. No
    size is less than 1e-5 of that scale. If `check.extrapolate` is false, the size of an effort or force is its mean.
    """
    error: float
    """The largest difference between the solvers. If `check.extrapolate` is false, an effort's or force's is a mean."""
    allowed: float
    """The largest error that counts as agreement: `check.relative` × `size`, and for motion ≤ `check.tolerance`."""
    parts_at: float | None
    """The time in s at which the solvers first differ in this quantity for certain, or None if they never do."""


@dataclass(frozen=True, eq=False, repr=False)
class CheckResult:
    """The verdict, the errors and the runs of a cross-check, from which its report is made."""

    verdict: Outcome
    """Whether the solvers "agree" or "disagree", or the check is "inconclusive"."""
    reason: str
    """An explanation of the verdict, with a remedy where there is one."""
    order: float | None
    """The engine's measured order of convergence, usually 1.

    It is None if the runs agree to round-off, an event ended the check, or the theory does not apply.
    """
    difference: float | None
    """The largest error in the motion of `engine`, in m or rad. It is None if the theory does not apply."""
    engine: Trajectory
    """The engine's motion extrapolated to a step of zero.

    It is the same as `finest` if `check.extrapolate` is false, an event ended the check, or the theory does not apply.
    """
    finest: Trajectory
    """The engine's run at the shortest step, without extrapolation."""
    theory: Trajectory | None
    """The theory's run, sampled at the same times as the engine's. It is None if the theory does not apply."""
    levels: tuple[RefinementLevel, ...]
    """The step and the errors of each engine run, from the longest step to the shortest."""
    quantities: tuple[ComparedQuantity, ...] = ()
    """Every coordinate, effort and force that was compared. It is empty if the theory does not apply."""
    comparison: Comparison | None = None
    """Internal: the signals and tolerances that the report is drawn from."""

    def __repr__(self) -> str:
        return f"<Check of {self.scenario.name}: {self.verdict}: {self.reason}>"

    @property
    def scenario(self) -> Scenario:
        """The scenario of the engine's run."""
        return self.engine.scenario

    def as_dict(self) -> dict[str, Any]:
        """Return the result as JSON-compatible values, as `linkwright check --json` prints them.

        Returns:
            The name of the "scenario"; "verdict", "reason", "order" and "difference"; the settings "backend",
            "tolerance" and "relative"; the "final" pose under "engine" and "theory"; and lists of the "levels", the
            "quantities" and the "events" of the finest run.
        """
        return {
            "scenario": self.scenario.name,
            "backend": self.scenario.settings.engine.backend,
            "verdict": self.verdict,
            "reason": self.reason,
            "order": self.order,
            "difference": self.difference,
            "tolerance": self.scenario.settings.check.tolerance,
            "relative": self.scenario.settings.check.relative,
            "engine": {"final": self.engine.final},
            "theory": {"final": self.theory.final if self.theory else None},
            "levels": [vars(level) for level in self.levels],
            "quantities": [vars(quantity) for quantity in self.quantities],
            "events": [event_as_json(event) for event in self.finest.events],
        }
