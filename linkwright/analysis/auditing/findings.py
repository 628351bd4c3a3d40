"""The lines of an audit on its run's events, on each variation, and on how long the trajectory means something."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from linkwright.analysis.auditing.error_bars import SAFETY
from linkwright.analysis.auditing.lines import AuditLine, LineVerdict
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.variations import (
    DISTURBANCE,
    DISTURBED,
    HALVED,
    OTHER_ENGINE,
    OTHER_ENGINE_HALVED,
    QUARTERED,
    REPEATS,
    ROTATED,
    Variation,
    VariedRun,
    other_engine_name,
)
from linkwright.analysis.summary import METRIC_UNITS
from linkwright.core.arrays import Array
from linkwright.core.formatting import percent
from linkwright.trajectory import Event
from linkwright.trajectory.events import TUNNELLING

METRIC_LIMIT = 0.05
"""The largest change in a metric that passes, as a fraction of its scale."""
SEPARATION_LIMIT = 0.1
"""The distance between two runs, in robot sizes, at which they count as having parted."""

LINE_VARIATIONS = {
    HALVED: (HALVED, QUARTERED),
    ROTATED: (ROTATED,),
    DISTURBED: (DISTURBED,),
    OTHER_ENGINE: (OTHER_ENGINE, OTHER_ENGINE_HALVED),
}
"""The variations that have a line, each with those whose failures and falls that line reports."""

_BIAS = 10.0  # how many times more than any other variation a rotation must change, to be an engine's fault
_WRONG_EVENTS = ("unconverged", "unresolved", "unstable", "gap", "violated", "stiff")
_DOUBTFUL_EVENTS = ("friction", "impulse")
_MAX_NAMED_EVENTS = 3


def _wrong_events(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.kind in _WRONG_EVENTS or event.name.endswith(TUNNELLING)]


def events_line(events: tuple[Event, ...]) -> AuditLine:
    """Return the line on the events in which the engine itself says that the run is unreliable."""
    wrong = _wrong_events(events)
    found = wrong + [event for event in events if event.kind in _DOUBTFUL_EVENTS]
    if not found:
        return AuditLine("events", "pass", "the engine reported no trouble")
    reason = "; ".join(map(str, found[:_MAX_NAMED_EVENTS]))
    if len(found) > _MAX_NAMED_EVENTS:
        reason += f"; and {len(found) - _MAX_NAMED_EVENTS} more"
    return AuditLine("events", "fail" if wrong else "warn", reason)


def _how(variation: Variation, reference: ReferenceRun) -> str:
    """Return a phrase that says what a variation changed."""
    phrases = []
    if variation.other_engine:
        phrases.append(f'with engine.backend = "{other_engine_name(reference.run.scenario)}"')
    if variation.parts > 1:
        phrases.append(f"at 1/{variation.parts} of the step")
    if variation.heading:
        phrases.append(f"with the scene rotated by {math.degrees(variation.heading):.0f}°")
    if variation.seed is not None:
        phrases.append(f"with the start moved by {DISTURBANCE:g}")
    return " and ".join(phrases)


def variation_line(variation: Variation, reference: ReferenceRun, runs: Mapping[Variation, VariedRun]) -> AuditLine:
    """Return the line on one of the `LINE_VARIATIONS`."""
    run = runs[variation]
    if run.status == "refused":
        return AuditLine(variation.name, "skipped", f"{_how(variation, reference)} it is refused: {run.error}")
    if run.status == "out of time":
        return AuditLine(variation.name, "skipped", "the time limit was reached")
    verdict: LineVerdict = "pass"
    reasons, change = [], None
    if run.comparison:
        change, name = reference.largest_change(run.comparison.metrics)
        reasons.append(f"{_how(variation, reference)}, {_describe_change(reference, run.comparison.metrics, name)}")
        if change > METRIC_LIMIT:
            verdict = "warn"
            if variation == ROTATED and change > _BIAS * _change_without_rotation(reference, runs):
                verdict = "fail"
                reasons.append("so the engine depends on the heading, as friction in a box does")
        if events := _wrong_events(run.comparison.events):
            reasons.append(f"in that run {events[0]}")
    related = (*LINE_VARIATIONS[variation], *(REPEATS if variation == DISTURBED else ()))
    for each in (each for each in related if each in runs):
        if runs[each].status == "failed":
            reasons.append(f"{_how(each, reference)}, {runs[each].error}")
            verdict = "warn" if each.other_engine else "fail"
            break
        if fall := _changed_fall(reference, runs[each]):
            reasons.append(f"{_how(each, reference)}, {fall}")
            verdict = "fail" if verdict == "fail" else "warn"
            break
    return AuditLine(variation.name, verdict, "; ".join(reasons), change, METRIC_LIMIT, "the metric's scale")


def _describe_change(reference: ReferenceRun, metrics: Mapping[str, float], name: str) -> str:
    before, after = reference.metrics[name], metrics[name]
    change = abs(after - before) / reference.scales[name]
    if change < 1e-4:
        return f"the metrics move by {change:.0e} of their scale" if change else "no metric moves"
    numbers = f"from {before:.5g} to {after:.5g} {METRIC_UNITS[name]}"
    return f"the metric that moves most is {name.replace('_', ' ')}, {numbers}"


def _change_without_rotation(reference: ReferenceRun, runs: Mapping[Variation, VariedRun]) -> float:
    """Return the most that the step or rounding changes a metric. It is infinite unless both were tried."""
    if not (runs[HALVED].comparison and runs[DISTURBED].comparison):
        return math.inf
    comparisons = (runs[each].comparison for each in (HALVED, QUARTERED, DISTURBED) if each in runs)
    return max(reference.largest_change(comparison.metrics)[0] for comparison in comparisons if comparison)


def _changed_fall(reference: ReferenceRun, run: VariedRun) -> str:
    if not run.comparison or ("fall" in run.comparison.metrics) == ("fall" in reference.metrics):
        return ""
    if "fall" in reference.metrics:
        return "the robot does not fall, though it does in the audited run"
    return f"the robot falls at t = {run.comparison.metrics['fall']:.4g} s, though it does not in the audited run"


def trajectory_errors(runs: Mapping[Variation, VariedRun]) -> dict[Variation, Array]:
    """Return the error in the trajectory that each variation points to over time, in robot sizes.

    A step that is cut into n parts removes only 1 − 1/n of a first-order error.
    """
    return {
        variation: run.separation * (SAFETY / (1 - 1 / variation.parts) if variation in (HALVED, QUARTERED) else 1)
        for variation, run in runs.items()
        if run.separation is not None
    }


def horizon_line(reference: ReferenceRun, runs: Mapping[Variation, VariedRun]) -> tuple[float | None, AuditLine]:
    """Return the time up to which all variations stay with the audited run, and the line that says so."""
    if runs[HALVED].separation is None:
        return None, AuditLine("horizon", "skipped", "it needs the run at the halved step")
    errors = trajectory_errors(runs)
    table = np.array([*errors.values()])
    limit = f"{percent(SEPARATION_LIMIT)} of the robot's size ({SEPARATION_LIMIT * reference.size:.2g} m)"
    has_parted = table.max(axis=0) > SEPARATION_LIMIT
    verdict: LineVerdict = "pass"
    horizon, reason = float(reference.times[-1]), f"to its end, the trajectory is good to {limit}"
    if has_parted.any():
        sample = int(has_parted.argmax())
        first = [*errors][table[:, sample].argmax()]
        verdict, horizon = "warn", float(reference.times[max(0, sample - 1)])
        reason = f"after t = {horizon:.3g} s the trajectory is uncertain by more than {limit}, as the run "
        reason += f"{_how(first, reference)} shows first; use only the metrics from then on"
    largest = float(table[np.isfinite(table)].max(initial=0.0))
    return horizon, AuditLine("horizon", verdict, reason, largest, SEPARATION_LIMIT, "the robot's size")
