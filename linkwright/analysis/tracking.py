"""How well a servo followed its reference."""

import numpy as np

from linkwright.analysis.metrics import time_integral
from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory

_SETTLING_BAND = 0.02  # as a fraction of the step


def tracking_errors(run: Trajectory) -> dict[str, dict[str, float | None]]:
    """Return the RMS, largest and final error of each joint whose servo tracks a gait, in rad or m.

    If the reference is a step, each joint also gets its rise time, overshoot and settling time.
    """
    drive = run.scenario.drive
    if not drive.tracking:
        return {}
    errors = drive.gait.at(run.time) - run.positions[:, run.scenario.plant.driven_indices]
    by_joint = {}
    for name, error in zip(drive.tracking, errors.T[drive.columns(drive.tracking)], strict=True):
        values: dict[str, float | None] = {
            "rms_error": float(np.sqrt(time_integral(run, error**2) / run.time[-1])),
            "max_error": float(np.abs(error).max()),
            "final_error": float(error[-1]),
        }
        if drive.tracks_a_step:
            if abs(error[0]) > 1e-9:
                values |= _step_response(run.time, 1 - error / error[0])
            else:  # the joint starts at its target
                values |= {"rise_time": None, "overshoot": None, "settling_time": None}
        by_joint[name] = values
    return by_joint


def _step_response(time: Array, response: Array) -> dict[str, float | None]:
    """Measure a step response that is scaled to go from 0 to 1. A time is None if the run ends before it."""

    def crossing_time(level: float) -> float:
        row = int((response >= level).argmax())
        return float(np.interp(level, response[row - 1 : row + 1], time[row - 1 : row + 1]))

    last_unsettled = np.flatnonzero(np.abs(response - 1) > _SETTLING_BAND)[-1]
    return {
        "rise_time": crossing_time(0.9) - crossing_time(0.1) if response.max() >= 0.9 else None,
        "overshoot": max(float(response.max()) - 1, 0.0),
        "settling_time": float(time[last_unsettled + 1]) if last_unsettled + 1 < len(time) else None,
    }
