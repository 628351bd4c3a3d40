"""Whether a run has a heading throughout, without which the metric "rotation" means nothing."""

import math

import numpy as np

from linkwright.analysis.summary import run_metrics
from linkwright.trajectory import Trajectory

_STEEPEST = math.radians(60)  # beyond this, a small rotation of the root changes the heading by over twice as much
_LARGEST_CHANGE = math.radians(90)  # between two samples; one that jumps over the vertical changes by about 180°


def why_no_heading(run: Trajectory) -> str:
    """Return why the heading of `Trajectory.planar` is not defined all along a run, or "" if it is."""
    heading_axis = run.posture.root.rotation @ run.scenario.start.root.rotation[0]
    is_steep = np.abs(heading_axis[:, 2]) > math.sin(_STEEPEST)
    if is_steep.any():
        time = run.time[is_steep.argmax()]
        return (
            f"the root pitches by more than {math.degrees(_STEEPEST):.0f}° at t = {time:.3g} s, and loses its heading"
        )
    jumps = np.abs(np.diff(run.planar[:, 2])) > _LARGEST_CHANGE
    if jumps.any():
        return (
            f"the root turns too far between two samples at t = {run.time[jumps.argmax()]:.3g} s to follow its heading"
        )
    return ""


def defined_metrics(run: Trajectory) -> dict[str, float]:
    """Return the `run_metrics`, without "rotation" if the run loses its heading."""
    metrics = run_metrics(run)
    if why_no_heading(run):
        del metrics["rotation"]
    return metrics
