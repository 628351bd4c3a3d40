"""The metrics and the test of success of study.toml. Each takes the run of one point."""

import numpy as np

import linkwright as lw


def lean(run: lw.Trajectory) -> np.ndarray:
    """The angle between the body and the vertical at each sample, in rad."""
    return np.arccos(run.posture.root.rotation[:, 2, 2].clip(-1, 1))


def peak_lean(run: lw.Trajectory) -> float:
    return lean(run).max()


def peak_torque(run: lw.Trajectory) -> float:
    return np.abs(run.efforts).max()


def recovered(run: lw.Trajectory) -> bool:
    """Whether the robot never fell, and stayed within 3° of upright for the last half second."""
    fell = any(event.kind == "fall" for event in run.events)
    return not fell and lean(run)[run.time > run.time[-1] - 0.5].max() < np.radians(3)
