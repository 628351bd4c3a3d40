"""The line "horizon": for how long the trajectory means something."""

from collections.abc import Mapping

import numpy as np

from linkwright.analysis.auditing.audit_line import AuditLine, LineVerdict
from linkwright.analysis.auditing.error_bars import SAFETY
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.variations import (
    HALVED,
    QUARTERED,
    Variation,
    VariedRun,
    describe_variation,
)
from linkwright.core.arrays import Array
from linkwright.core.formatting import percent

SEPARATION_LIMIT = 0.1
"""The distance between two runs, in robot sizes, at which they count as having parted."""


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
        reason += f"{describe_variation(first, reference)} shows first; use only the metrics from then on"
    largest = float(table[np.isfinite(table)].max(initial=0.0))
    return horizon, AuditLine("horizon", verdict, reason, largest, SEPARATION_LIMIT, "the robot's size")
