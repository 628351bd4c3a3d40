"""The error bar of each metric, from how the variations move it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from linkwright.analysis.auditing.heading import why_no_heading
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.variations import (
    DISTURBED,
    HALVED,
    OTHER_ENGINE,
    OTHER_ENGINE_HALVED,
    QUARTERED,
    ROTATED,
    SCATTER_RUNS,
    Variation,
    VariedRun,
)
from linkwright.analysis.summary import METRIC_UNITS
from linkwright.core.arrays import Array
from linkwright.core.formatting import with_error_bar
from linkwright.trajectory import Trajectory

SAFETY = 1.25
"""The factor on an extrapolated error, for the terms of higher order. It is that of Roache's grid convergence index."""

_UNCONFIRMED_SAFETY = 3.0  # the same index's factor where only two steps were tried
_CONVERGING = (0.2, 0.6)  # each halving must shrink the change by such a factor: 1/2 at first order, 1/4 at second
_CONFIDENCE = 0.95  # that one more run falls within the scatter
_ROUND_OFF = 1e-12  # of a value; no bar is narrower
_ROUNDING = 1e-9  # of a metric's scale; so small a bar is only rounding and the disturbance itself, not their growth
_NEGLIGIBLE = 1e-4  # of a metric's scale; a smaller scatter is not worth more runs
_NEEDED = {HALVED: "the time step", ROTATED: "the heading", DISTURBED: "rounding", OTHER_ENGINE: "the other engine"}


@dataclass(frozen=True)
class AuditedMetric:
    """A metric of an audited run, with its error bar. `str` gives both, with only the digits that mean something."""

    name: str
    """As in the columns of a sweep, such as "speed"."""
    value: float | None
    """Its value in the audited run. It is None for the rotation of a run that loses its heading, as `caveat` says."""
    unit: str
    """The unit of `value`, `error` and `parts`, such as "m/s"."""
    error: float | None
    """Half the width of the error bar. It is None if there is none, and `caveat` then says why."""
    source: str = ""
    """Where most of the error comes from, such as "the time step" or "the contact model"."""
    caveat: str = ""
    """What the bar leaves out, such as an engine that refused the scenario. It is empty if the bar is complete."""
    parts: Mapping[str, float] = field(default_factory=dict)
    """The parts of the error that were measured: "step", "engine" and "scatter"."""

    @property
    def quantity(self) -> str:
        """The value, the error and the unit as text, such as "0.13 ± 0.02 m/s"."""
        if self.value is None:
            return "undefined"
        number = f"{self.value:.4g}" if self.error is None else with_error_bar(self.value, self.error)
        return f"{number} {self.unit}".rstrip()

    def __str__(self) -> str:
        source = f", mostly from {self.source}" if self.source else ""
        caveat = f" ({self.caveat})" if self.caveat else ""
        return f"{self.name.replace('_', ' ')} {self.quantity}{source}{caveat}"


def metrics_without_bars(values: Mapping[str, float], why: str) -> dict[str, AuditedMetric]:
    """Return metrics that have no error bar, each with the reason."""
    caveat = f"no error bar, since {why}"
    return {name: AuditedMetric(name, value, METRIC_UNITS[name], None, caveat=caveat) for name, value in values.items()}


def with_undefined_rotation(metrics: Mapping[str, AuditedMetric], run: Trajectory) -> dict[str, AuditedMetric]:
    """Return the metrics of a run, and among them a rotation without a value if the run loses its heading."""
    if why := why_no_heading(run):
        metrics = {**metrics, "rotation": AuditedMetric("rotation", None, METRIC_UNITS["rotation"], None, caveat=why)}
    return {name: metrics[name] for name in METRIC_UNITS if name in metrics}


class ErrorBars:
    """Works out the error bars from the variations that have finished."""

    def __init__(self, reference: ReferenceRun, runs: Mapping[Variation, VariedRun]) -> None:
        self._reference = reference
        self._metrics = {variation: run.comparison.metrics for variation, run in runs.items() if run.comparison}

    def needs_scatter_runs(self) -> bool:
        """Return whether the scatter is a part of any bar that more runs could narrow, or is in doubt."""
        for name, scale in self._reference.scales.items():
            if any(name not in others for others in self._metrics.values()):
                continue
            parts = self._parts(name)
            scatter = parts.pop("scatter", 0.0)
            if scatter > max(_NEGLIGIBLE * scale, sum(parts.values()) / 3):
                return True
        return False

    def metrics(self) -> dict[str, AuditedMetric]:
        """Return each metric of the audited run with its bar."""
        values = self._reference.metrics
        if HALVED not in self._metrics:
            return metrics_without_bars(values, "the run at the halved step did not finish")
        lacking = [source for variation, source in _NEEDED.items() if variation not in self._metrics]
        caveat = f"the bar leaves out {' and '.join(lacking)}" if lacking else ""
        metrics: dict[str, AuditedMetric] = {}
        for name, value in values.items():
            if any(name not in others for others in self._metrics.values()):
                metrics |= metrics_without_bars({name: value}, "some of the varied runs have none")
                continue
            parts = self._parts(name)
            error = math.hypot(parts["step"] + parts.get("engine", 0.0), parts.get("scatter", 0.0))
            if name == "fall":  # it is known only to within a step
                error += float(np.diff(self._reference.run.time).max())
            if name == "cost_of_transport" and error > value:  # a ratio whose divisor may be zero has no bound
                metrics |= metrics_without_bars({name: value}, "the distance covered is too uncertain")
                continue
            error = max(error, _ROUND_OFF * abs(value))
            source = self._main_source(parts) if error else ""
            if 0 < error < _ROUNDING * self._scale(name):
                source = "rounding"
            metrics[name] = AuditedMetric(name, value, METRIC_UNITS[name], error, source, caveat, parts)
        return metrics

    def _scale(self, name: str) -> float:
        reference = self._reference
        if name == "speed":
            return reference.scales["displacement"] / float(reference.times[-1])
        return reference.scales.get(name, abs(reference.metrics[name]))

    def _parts(self, name: str) -> dict[str, float]:
        value = self._reference.metrics[name]
        values = {variation: metrics[name] for variation, metrics in self._metrics.items()}
        samples = np.array([value, *(values[each] for each in (ROTATED, DISTURBED, *SCATTER_RUNS) if each in values)])
        centre = value + float(np.mean(samples - value))
        parts = {}
        if HALVED in values:
            parts["step"] = _step_error(centre, values[HALVED], values.get(QUARTERED))
        if OTHER_ENGINE in values:
            both_halved = HALVED in values and OTHER_ENGINE_HALVED in values
            halved = values[OTHER_ENGINE_HALVED] - values[HALVED] if both_halved else None
            parts["engine"] = _engine_error(values[OTHER_ENGINE] - centre, halved)
        if len(samples) > 1:
            parts["scatter"] = _scatter(samples)
        return parts

    def _main_source(self, parts: Mapping[str, float]) -> str:
        """In chaos the runs at other steps and in the other engine scatter too, and count only if they stand out."""
        scatter = parts.get("scatter", 0.0)
        if not self._depends_on_heading():
            if max(parts["step"] / 2, parts.get("engine", 0.0)) / SAFETY <= scatter:
                return "sensitivity to the start"
        elif scatter == max(parts.values()):
            return "the heading"
        if parts["step"] >= parts.get("engine", 0.0):
            return "the time step"
        run = self._reference.run
        return "the contact model" if len(run.contacts) else "the choice of engine"

    def _depends_on_heading(self) -> bool:
        """Return whether rotating the scene does much more than disturbing the start."""
        rotated, disturbed = (
            self._reference.largest_change(self._metrics[each])[0] if each in self._metrics else 0.0
            for each in (ROTATED, DISTURBED)
        )
        return rotated > max(10 * disturbed, _ROUNDING)


def _step_error(value: float, halved: float, quartered: float | None) -> float:
    """Return a bound on the error of the time step, from a metric at that step, at half of it and at a quarter."""
    change = halved - value  # a first-order error is twice this
    if quartered is None:
        return _UNCONFIRMED_SAFETY * 2 * abs(change)
    error = SAFETY * max(2 * abs(change), abs(2 * quartered - halved - value))
    if change and _CONVERGING[0] < (quartered - halved) / change < _CONVERGING[1]:
        return error
    return max(error, _scatter(np.array([value, halved, quartered])))  # impacts or chaos make each a random draw


def _engine_error(difference: float, halved: float | None) -> float:
    """Return a bound on the difference between the engines, from that at the step and that at half of it."""
    if halved is None:
        return SAFETY * abs(difference)
    if difference and _CONVERGING[0] < halved / difference < _CONVERGING[1]:  # it is the integrators', and vanishes
        return SAFETY * max(abs(halved), abs(2 * halved - difference))
    return SAFETY * (max(abs(difference), abs(halved)) + 2 * abs(halved - difference))


def _scatter(samples: Array) -> float:
    """Return how far from the first of some samples another may fall, by Student's prediction interval.

    It is wide where there are few, since those can lie close together by chance.
    """
    count, changes = len(samples), samples - samples[0]
    factor = float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2)) * math.sqrt(1 + 1 / count)
    return abs(float(changes.mean())) + factor * float(changes.std(ddof=1))
