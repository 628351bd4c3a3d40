"""The gaps that lost samples leave in a recording: how many samples are missing, and where to cut it."""

from itertools import pairwise

import numpy as np

from linkwright.analysis.fitting.smoothing import SmoothingSpline
from linkwright.core.arrays import Array
from linkwright.robots.description import Joint

GAP_STEPS = 3.5
"""An interval of more than this many usual ones is a gap. Shorter ones also occur in uneven sampling."""
_MAX_TURN = 2.5  # rad; with more in one interval, an angle's whole turns cannot be counted safely
_TURN = 2 * np.pi


def missing_rows(times: Array) -> int:
    """Return how many rows are missing between the times of the rows that are there."""
    steps = np.diff(times)
    if not steps.size:
        return 0
    usual = float(np.quantile(steps, 0.5, method="lower"))
    usual = float(steps[(steps > usual / 1.4) & (steps < usual * 1.4)].mean())  # the times may be rounded
    multiples = steps / usual
    whole = np.maximum(multiples.round(), 1)
    is_regular = np.mean(np.abs(multiples - whole) < 0.2) > 0.95
    return int((whole - 1)[multiples > (1.5 if is_regular else GAP_STEPS)].sum())


def split_at_long_gaps(times: Array, values: Array, is_angle: list[bool]) -> list[slice]:
    """Return the stretches of samples within which a smooth curve can be trusted.

    A gap is short if it is under half the spacing of the smoothing spline's knots: the samples on its two sides then
    determine the curve across it. It is long otherwise, and also if an angle could have wrapped within it unnoticed.

    Args:
        times: The times of the measured samples.
        values: Their values, shape (samples, columns).
        is_angle: Whether each column is an angle, which may wrap.
    """
    steps = np.diff(times)
    usual = np.median(steps)
    unwrapped = np.where(is_angle, np.unwrap(values, axis=0), values)
    is_long = steps > GAP_STEPS * usual
    if is_long.any():
        # The spacing is counted in samples, since the gaps themselves would stretch it in time.
        knots = np.unique(SmoothingSpline(times, unwrapped).curve.t)
        samples_per_span = len(times) / (len(knots) - 1)
        is_long &= steps > usual * samples_per_span / 2
    speeds = np.pad(np.abs(np.diff(unwrapped[:, is_angle], axis=0)).max(axis=1, initial=0) / steps, 1)
    is_long |= (steps > 1.5 * usual) & (np.maximum(speeds[:-2], speeds[2:]) * steps > _MAX_TURN)
    return [slice(start, stop) for start, stop in pairwise([0, *(np.flatnonzero(is_long) + 1), len(times)])]


def unwrap_joint(joint: Joint, stretches: list[Array]) -> list[Array]:
    """Remove the jumps of 2π from a joint's angles in each stretch of a recording.

    The turns made within a gap are unknown, so a later stretch starts on the turn on which it was measured, unless the
    joint's limits rule that out.
    """
    unwrapped = [np.unwrap(angles) for angles in stretches]
    if np.isfinite([joint.lower, joint.upper]).all():
        middle = (joint.lower + joint.upper) / 2
        for angles in unwrapped if len(unwrapped) > 1 else ():
            if not joint.lower <= angles.mean() <= joint.upper:
                angles -= _TURN * np.round((angles.mean() - middle) / _TURN)
    return unwrapped
