"""What an audit has to find out about a run that it did not make itself."""

from collections.abc import Mapping
from itertools import chain, islice

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine, LineVerdict
from linkwright.analysis.auditing.error_bars import AuditedMetric
from linkwright.analysis.auditing.heading import defined_metrics
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.timed_runs import audit_grid, first_samples, has_reached
from linkwright.analysis.auditing.variation_lines import METRIC_LIMIT
from linkwright.core.errors import InputError
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import BY_HAND

_SAME_MOTION = 1e-6  # robot sizes; another machine rounds differently


def has_every_step(run: Trajectory) -> bool:
    """Return whether a run has a sample at each of the steps that its scenario gives the engine, and no others."""
    try:
        grid = audit_grid(run.scenario, 0.0)
    except InputError:
        return False
    spans = chain(grid.spans(), grid.spans_beyond())
    starts = (span.start + span.step * number for span in spans for number in range(span.steps))
    return bool(np.allclose(run.time, list(islice(starts, len(run.time))), rtol=1e-9, atol=0))


def why_not_repeated(given: Trajectory, repeat: Trajectory) -> str:
    """Return how a run differs from the `repeat` of its scenario, as far as that goes, or "" if they are the same."""
    for event in given.events:
        if event.kind == "remark" and event.name.endswith(BY_HAND):
            return f"the scenario does not hold all that drove this run: {event}"
    given = first_samples(given, max(2, int(np.searchsorted(given.time, repeat.time[-1] * (1 + 1e-9), "right"))))
    following = np.searchsorted(repeat.time, given.time * (1 - 1e-9)).clip(max=len(repeat.time) - 1)
    shared = np.flatnonzero(np.isclose(repeat.time[following], given.time, rtol=1e-9, atol=0))
    if len(shared) < 2 and has_reached(repeat, given.time[1]):
        return "its scenario gives other steps than this run has"
    reference = ReferenceRun(given, shared)
    differs = reference.separation(repeat) > _SAME_MOTION
    if not differs.any():
        return ""
    return (
        f"its scenario gives another motion from t = {reference.times[differs.argmax()]:.4g} s on; it may come from "
        "another machine or release, or have a controller that does not repeat itself"
    )


def repeat_line(given: Trajectory, audited: ReferenceRun, metrics: Mapping[str, AuditedMetric]) -> AuditLine:
    """Return the line "repeat" for a run that its scenario gives again, as far as the `audited` run goes."""
    if not has_reached(audited.run, given.time[-1]):
        reason = f"the scenario alone gives the first {audited.times[-1]:.3g} s of this run again"
        return AuditLine("repeat", "warn", f"{reason}; there was no time to compare the rest")
    reason = "the scenario alone gives this run again"
    if audited.run is given:
        return AuditLine("repeat", "pass", reason)
    counts = f"which has {len(audited.run.time):,} samples where this run has {len(given.time):,}"
    reason += f"; the figures are those of the repeat, {counts}"
    verdict: LineVerdict = "pass"
    for name, own in defined_metrics(given).items():
        metric = metrics.get(name)
        if metric is None or metric.value is None or metric.error is None or abs(own - metric.value) <= metric.error:
            continue
        reason += f"; its own {name.replace('_', ' ')}, {f'{own:.5g} {metric.unit}'.rstrip()}, is outside the bar"
        if abs(own - metric.value) > METRIC_LIMIT * audited.scales.get(name, np.inf):
            verdict = "warn"
    return AuditLine("repeat", verdict, reason)
