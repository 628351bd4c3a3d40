"""Samples that leap away from the motion and back, as a glitch does, or a number that stands for a lost sample."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from linkwright.core.arrays import Array

_LONGEST = 10  # samples
_OF_RANGE = 0.1
_OF_USUAL = 10
_MIN_LEVELS = 10  # a column with fewer values may only flicker in its last digit


def spike_starts(times: Array, values: Array) -> NDArray[np.intp]:
    """Return the index of the first sample of each spike in any column of `values`, shape (samples, columns).

    A leap is a step that the speeds around it do not explain. An impact changes the speed for good, so it is not one.
    """
    steps = np.diff(times)[:, None]
    speeds = np.diff(values, axis=0) / steps
    leaps = (speeds - median_filter(speeds, size=(5, 1), mode="mirror")) * steps
    starts = []
    for column, leap in zip(values.T, leaps.T, strict=True):
        if len(np.unique(column)) < _MIN_LEVELS:
            continue
        usual = np.quantile(np.abs(leap), 0.75)
        rows = np.flatnonzero(np.abs(leap) > max(_OF_RANGE * np.ptp(column), _OF_USUAL * usual))
        returns = (np.diff(rows) <= _LONGEST) & (leap[rows[:-1]] * leap[rows[1:]] < 0)
        starts += list(rows[:-1][returns] + 1)
    return np.unique(np.array(starts, dtype=np.intp))
