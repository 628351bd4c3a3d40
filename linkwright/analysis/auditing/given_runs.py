"""What an audit has to find out about a run that it did not make itself."""

from itertools import chain, islice

import numpy as np

from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.timed_runs import audit_grid, has_reached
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
