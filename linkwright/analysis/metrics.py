"""Single numbers that sum up a run."""

import numpy as np

from linkwright.robots.rotations import Array
from linkwright.trajectory import Trajectory


def integral(run: Trajectory, values: Array) -> Array:
    return np.asarray(np.trapezoid(values, run.time, axis=0))


def mean(run: Trajectory, values: Array) -> Array:
    return integral(run, values) / run.time[-1]


def travel(run: Trajectory) -> dict[str, float]:
    """How far and fast the centre of mass went in a straight line, the net turn, and the longest skid of a wheel."""
    centre = run.posture[:: len(run.time) - 1].centre_of_mass(run.robot)
    distance, heading = float(np.linalg.norm(centre[-1] - centre[0])), run.planar[:, 2]
    slip = integral(run, np.abs(run.channels["wheel_slip"])).max() if "wheel_slip" in run.channels else 0.0
    return {
        "displacement": distance,
        "speed": distance / float(run.time[-1]),
        "rotation": float(heading[-1] - heading[0]),
        "slip": float(slip),
    }
