"""Single numbers that sum up a run."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.trajectory import Trajectory


def integral(run: Trajectory, values: Array) -> Array:
    return np.asarray(np.trapezoid(values, run.time, axis=0))


def mean(run: Trajectory, values: Array) -> Array:
    """Over the whole cycles of the gait, or over the run if it has none."""
    period = run.scenario.drive.gait.period
    cycles = np.floor(run.time[-1] / period + 1e-9)
    rows = np.searchsorted(run.time, cycles * period * (1 + 1e-9), "right") if cycles else len(run.time)
    time = run.time[: max(rows, 2)]
    return np.asarray(np.trapezoid(values[: len(time)], time, axis=0)) / time[-1]


def travel(run: Trajectory) -> dict[str, float]:
    """How far and fast the centre of mass went in a straight line, the net turn, and the longest skid of a support."""
    distance, heading = float(np.linalg.norm(run.displacement)), run.planar[:, 2]
    values = {
        "displacement": distance,
        "speed": distance / float(run.time[-1]),
        "rotation": float(heading[-1] - heading[0]),
    }
    if slips := [run.channels[name] for name in ("wheel_slip", "foot_slip") if name in run.channels]:
        values["slip"] = float(integral(run, np.abs(np.hstack(slips))).max())
    return values
