"""How much of a run is held to the laws, and the line "untested laws" for what is not."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from linkwright.analysis.auditing.audit_line import AuditLine
from linkwright.analysis.auditing.laws import law_lines
from linkwright.analysis.auditing.timed_runs import first_samples, has_reached
from linkwright.trajectory import Trajectory

_TRIAL_SAMPLES = 1000  # on which the laws are timed


def law_lines_up_to(every_step: Trajectory, end: float, why_shorter: str) -> list[AuditLine]:
    """Return the lines on the laws. If `every_step` stops before `end`, they say so, with the reason."""
    lines = law_lines(every_step)
    if has_reached(every_step, end):
        return lines
    tested = f"the first {every_step.time[-1]:.4g} s"
    gap = f"only {tested} of {end:.4g} s were tested, {why_shorter}"
    return [replace(line, reason=f"in {tested}, {line.reason}", untested=line.untested or gap) for line in lines]


def beginning_to_test(run: Trajectory, seconds: float) -> Trajectory:
    """Return as much of a run as the laws can be tested on in about so many seconds of wall time."""
    if math.isinf(seconds) or len(run.time) <= 2 * _TRIAL_SAMPLES:
        return run
    start = time.monotonic()
    law_lines(first_samples(run, _TRIAL_SAMPLES))
    spent = max(time.monotonic() - start, 1e-6)
    return first_samples(run, max(_TRIAL_SAMPLES, int(_TRIAL_SAMPLES * (seconds / spent - 1))))


def untested_laws_lines(lines: Iterable[AuditLine]) -> list[AuditLine]:
    """Return a warning that names the laws which apply but were not tested in full, or no line if there are none."""
    names_by_reason = defaultdict(list)
    for line in lines:
        if line.untested:
            names_by_reason[line.untested].append(line.name)
    gaps = "; ".join(f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items())
    return [AuditLine("untested laws", "warn", f"a fault could go unseen in {gaps}")] if gaps else []
