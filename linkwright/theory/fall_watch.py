"""Looking for a fall in the theory's motion, at the engine's time steps whichever of them are recorded."""

import math

import numpy as np

from linkwright.core.arrays import Array
from linkwright.mechanics.layout import state_layout
from linkwright.scenario.grid import Grid
from linkwright.theory.rollout import Rollout
from linkwright.trajectory.events import EventLog
from linkwright.trajectory.falls import FallDetector

_BATCH = 10_000  # states that are interpolated at once


class FallWatch:
    """Logs the `fall` of one run. A robot that `stays_planar` keeps the tilt that it started with, and cannot fall."""

    def __init__(self, grid: Grid, detector: FallDetector, stays_planar: bool, log: EventLog) -> None:
        self._rotation = state_layout(len(grid.scenario.robot.independent)).rotation
        self._detector = detector
        self._log = log
        self._can_fall = detector.can_fall and not stays_planar
        self._looks_between = self._can_fall and grid.record_every > grid.refinement

    def at_samples(self, times: Array, states: Array) -> None:
        """Look at some packed states."""
        if not self._can_fall:
            return
        by_columns = states[:, self._rotation].reshape(-1, 3, 3)
        self._detector.watch(times, by_columns.swapaxes(1, 2), self._log)

    def between_samples(self, rollout: Rollout, start: float, step: float) -> None:
        """Look at every `step` of the piece that the rollout has just followed from the time `start`."""
        count = math.ceil(rollout.elapsed / step - 1e-6) if self._looks_between else 0
        for first in range(0, count, _BATCH):
            elapsed = step * np.arange(first, min(first + _BATCH, count), dtype=np.float64)
            self.at_samples(start + elapsed, rollout.sample_states(elapsed))
