"""A part of a measurement with no long gap, smoothed and cut into cycles."""

from itertools import pairwise

import numpy as np

from linkwright.analysis.fitting.smoothing import SmoothingSpline
from linkwright.core.arrays import Array


class MeasuredStretch:
    """Measured samples with no long gap between them. The theory starts afresh for each stretch."""

    start_time: float
    """The time of the first sample, in s from the start of the recording."""
    times: Array
    """The sample times, in s from the first."""
    shapes: Array
    """The positions of the independent joints, shape (samples, joints)."""
    poses: Array
    """The root's (x, y, θ), shape (samples, 3). It is zero for a CSV file of a robot on a fixed base."""
    cycles: list[slice]
    """The samples of each cycle."""
    training_cycles: int
    """How many of the first cycles are fitted. The rest are held out."""

    def __init__(self, times: Array, shapes: Array, poses: Array) -> None:
        self.start_time = float(times[0])
        self.times = times - times[0]
        self.shapes = shapes
        self.poses = poses
        self.shape_spline = SmoothingSpline(self.times, shapes)
        self.pose_spline = SmoothingSpline(self.times, poses)
        self.cycles = self._split_into_cycles()
        self.training_cycles = len(self.cycles) - max(1, len(self.cycles) // 3)

    @property
    def first_held_out(self) -> int:
        """The index of the first sample that takes no part in the fit."""
        return self.cycles[self.training_cycles].start

    @property
    def has_motion(self) -> bool:
        """Whether any joint moves by more than its noise."""
        return bool(np.any(np.ptp(self.shape_spline.curve(self.times), axis=0) > 4 * self.shape_spline.noise))

    def _split_into_cycles(self) -> list[slice]:
        """Equal parts, each about one period of the joints' strongest frequency, or thirds if there are not two."""
        evenly_sampled = self.shape_spline.curve(np.linspace(0, self.times[-1], len(self.times)))
        power = (np.abs(np.fft.rfft(evenly_sampled - evenly_sampled.mean(axis=0), axis=0)) ** 2).sum(axis=1)
        count = min(int(power.argmax()), len(self.times) // 10)
        if count < 2:
            count = 3
        starts = np.unique(np.searchsorted(self.times, np.linspace(0, self.times[-1], count + 1))[:-1])
        return [slice(start, stop) for start, stop in pairwise([*starts, len(self.times)])]
