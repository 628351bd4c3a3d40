"""The lines on the variations: how far each moves the metrics."""

import math
from collections.abc import Mapping

from linkwright.analysis.auditing.audit_line import AuditLine, LineVerdict
from linkwright.analysis.auditing.events_line import wrong_events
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
    describe_variation,
)
from linkwright.analysis.summary import METRIC_UNITS

METRIC_LIMIT = 0.05
"""The largest change in a metric that passes, as a fraction of its scale."""

LINE_VARIATIONS = {
    HALVED: (HALVED, QUARTERED),
    ROTATED: (ROTATED,),
    DISTURBED: (DISTURBED,),
    OTHER_ENGINE: (OTHER_ENGINE, OTHER_ENGINE_HALVED),
}
"""The variations that have a line, each with those whose failures and falls that line reports."""

_HEADING_FAULT_RATIO = 10.0  # a rotation that changes so many times more than any other variation is an engine's fault


def variation_line(variation: Variation, reference: ReferenceRun, runs: Mapping[Variation, VariedRun]) -> AuditLine:
    """Return the line on one of the `LINE_VARIATIONS`."""
    run = runs[variation]
    if run.status == "refused":
        return AuditLine(
            variation.name, "skipped", f"{describe_variation(variation, reference)} it is refused: {run.error}"
        )
    if run.status == "out of time":
        return AuditLine(variation.name, "skipped", "the time limit was reached")
    verdict: LineVerdict = "pass"
    reasons, change = [], None
    if run.comparison:
        change, name = reference.largest_change(run.comparison.metrics)
        reasons.append(
            f"{describe_variation(variation, reference)}, {_describe_change(reference, run.comparison.metrics, name)}"
        )
        if change > METRIC_LIMIT:
            verdict = "warn"
            if variation == ROTATED and change > _HEADING_FAULT_RATIO * _change_without_rotation(reference, runs):
                verdict = "fail"
                reasons.append("so the engine depends on the heading, as friction in a box does")
        if events := wrong_events(run.comparison.events):
            reasons.append(f"in that run {events[0]}")
    related = (*LINE_VARIATIONS[variation], *(SCATTER_RUNS if variation == DISTURBED else ()))
    for each in (each for each in related if each in runs):
        if runs[each].status == "failed":
            reasons.append(f"{describe_variation(each, reference)}, {runs[each].error}")
            verdict = "warn" if each.other_engine else "fail"
            break
        if fall := _changed_fall(reference, runs[each]):
            reasons.append(f"{describe_variation(each, reference)}, {fall}")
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
