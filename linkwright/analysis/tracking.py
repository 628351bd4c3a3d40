"""How well a servo followed its reference."""

import numpy as np

from linkwright.analysis.metrics import integral
from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory

_SETTLED = 0.02


def tracking_errors(run: Trajectory) -> dict[str, dict[str, float | None]]:
    """For each driven joint; with the figures of a step response if the reference is a step. Empty without a servo."""
    drive, found = run.scenario.drive, {}
    if not (drive.tracks and drive.feedback):
        return {}
    for name, error in zip(
        drive.joints, (drive.gait.at(run.time) - run.positions[:, run.scenario.plant.columns]).T, strict=True
    ):
        values: dict[str, float | None] = {
            "rms_error": float(np.sqrt(integral(run, error**2) / run.time[-1])),
            "max_error": float(np.abs(error).max()),
            "final_error": float(error[-1]),
        }
        if drive.gait.is_constant:
            nothing = dict.fromkeys(["rise_time", "overshoot", "settling_time"])
            values |= _step_response(run.time, 1 - error / error[0]) if abs(error[0]) > 1e-9 else nothing
        found[name] = values
    return found


def _step_response(time: Array, progress: Array) -> dict[str, float | None]:
    """A time is None if the run ends before it."""

    def reaching(level: float) -> float:
        row = int((progress >= level).argmax())
        return float(np.interp(level, progress[row - 1 : row + 1], time[row - 1 : row + 1]))

    outside = np.flatnonzero(np.abs(progress - 1) > _SETTLED)[-1]
    return {
        "rise_time": reaching(0.9) - reaching(0.1) if progress.max() >= 0.9 else None,
        "overshoot": max(float(progress.max()) - 1, 0.0),
        "settling_time": float(time[outside + 1]) if outside + 1 < len(time) else None,
    }
