"""Whether a controller takes some joints round a closed loop of positions."""

from collections.abc import Sequence

import numpy as np

from linkwright.controllers.drive import Drive


def is_closed_loop(drive: Drive, joints: Sequence[str]) -> bool:
    """Return whether the drive gives these joints' positions, and brings them back after each period.

    A repeating speed does so only if its mean is zero.
    """
    period = drive.gait.period
    if not (set(joints) <= set(drive.on_gait) and np.isfinite(period)):
        return False
    if drive.gait_is_position:
        return True
    positions = drive.gait.at(np.linspace(0, period, 33))[:, drive.columns(joints)]
    return bool(np.all(np.abs(positions[-1] - positions[0]) <= 1e-9 * np.ptp(positions, axis=0)))
