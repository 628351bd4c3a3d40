"""The data class that holds the result of an audit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from linkwright.analysis.auditing.audit_line import AuditLine
from linkwright.analysis.auditing.error_bars import AuditedMetric
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.variations import Variation, VariedRun
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import event_as_json


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """The lines, the metrics and the run of an audit, from which its report is made."""

    lines: tuple[AuditLine, ...]
    """Each test with its verdict: the run's events, the laws of mechanics and of contact, and the variations."""
    metrics: Mapping[str, AuditedMetric]
    """The run's metrics with their error bars, by name, such as "speed". They have the names of a sweep's columns."""
    horizon: float | None
    """The time in s up to which the trajectory is good to a tenth of the robot's size.

    It is None if the variations could not be run.
    """
    run: Trajectory
    """The run that was audited. It ends early if the time limit shortened it."""
    _reference: ReferenceRun | None = None
    _variations: Mapping[Variation, VariedRun] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Audit of {self.scenario.name}: {self.verdict}: {self.reason}>"

    @property
    def scenario(self) -> Scenario:
        """The scenario of the audited run."""
        return self.run.scenario

    @property
    def verdict(self) -> Literal["pass", "warn", "fail"]:
        """The worst verdict of the `lines`. With "warn", use the metrics within their bars; with "fail", not at all."""
        verdicts = {line.verdict for line in self.lines}
        if "fail" in verdicts:
            return "fail"
        return "warn" if "warn" in verdicts else "pass"

    @property
    def reason(self) -> str:
        """Which lines failed, warned or were skipped, in words."""
        clauses = []
        for verdict, label in (("fail", "failed"), ("warn", "warnings"), ("skipped", "skipped")):
            if names := [line.name for line in self.lines if line.verdict == verdict]:
                clauses.append(f"{label}: {', '.join(names)}")
        passed = sum(line.verdict == "pass" for line in self.lines)
        return "; ".join([f"{passed} of {len(self.lines)} lines pass", *clauses])

    def as_dict(self) -> dict[str, Any]:
        """Return the result as JSON-compatible values, as `linkwright audit --json` prints them.

        Returns:
            The name of the "scenario" and its "backend"; "verdict", "reason" and "horizon"; the "time" at which the
            audited run ends; the "lines"; the "metrics" by name, each also as "text"; the run's "events"; and the
            scenario's "notes".
        """
        return {
            "scenario": self.scenario.name,
            "backend": self.scenario.settings.engine.backend,
            "verdict": self.verdict,
            "reason": self.reason,
            "horizon": self.horizon,
            "time": float(self.run.time[-1]),
            "lines": [dict(vars(line)) for line in self.lines],
            "metrics": {name: vars(metric) | {"text": str(metric)} for name, metric in self.metrics.items()},
            "events": [event_as_json(event) for event in self.run.events],
            "notes": list(self.scenario.notes),
        }
