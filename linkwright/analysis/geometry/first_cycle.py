"""The first cycle of a run, in the variables of its robot's reduction."""

import numpy as np

from linkwright.analysis.geometry.cycle import cycle_arrays
from linkwright.analysis.steady.strides import poses_along
from linkwright.core.arrays import Array
from linkwright.core.groups import GROUPS, SE2
from linkwright.core.rotations import rotate
from linkwright.robots.plant import level_rotation
from linkwright.theory.reduction import Reduction, require_one_connection
from linkwright.trajectory import Trajectory

_DRY_SAMPLES = 1500  # at which dry friction is solved for. The velocity is interpolated between them.


class FirstCycle:
    """The samples of a run up to the period of its gait, or all of them if it has none."""

    def __init__(self, run: Trajectory, reduction: Reduction) -> None:
        require_one_connection(reduction)
        self._run = run
        self._group = GROUPS[reduction.group]
        self._period = run.scenario.drive.gait.period
        rows = slice(max(2, np.searchsorted(run.time, self._period * (1 + 1e-9), "right")))
        self.time = run.time[rows]
        self.coordinates, self.speeds = (part[rows] for part in reduction.shape_of(run))
        """The shape followed by any trailing joints, and the shape's rate."""
        self.shapes = self.coordinates[:, : len(reduction.joints)]

        # The body velocity is the sum of a part from the joints' motion and a part from the momentum.
        if reduction.is_linear:
            geometric = -rotate(reduction.connection(self.coordinates), self.speeds)
        else:
            some = np.unique(np.linspace(0, len(self.time) - 1, _DRY_SAMPLES).round().astype(int))
            solved = reduction.velocity(self.shapes[some], self.speeds[some])
            geometric = np.column_stack([np.interp(self.time, self.time[some], entry) for entry in solved.T])
        momentum, dynamic = np.zeros((len(self.time), 0)), np.zeros_like(geometric)
        if reduction.momenta:
            momentum = reduction.momentum(run)[rows]
            dynamic = rotate(reduction.gamma(self.coordinates), momentum)
        self.arrays = cycle_arrays(self.time, reduction.body_velocity(run)[rows], geometric, dynamic, momentum)

    def displacement(self) -> Array | None:
        """Return the root's pose after one period, in its frame at the start, or None if the run is shorter."""
        run, last = self._run, len(self.time) - 1
        if run.time[-1] < self._period * (1 - 1e-9) or self.time[-1] > self._period * (1 + 1e-9):
            return None
        if self._group is SE2:  # in the axes of the body velocity, which the scenario's tilt decides
            axes = run.posture.root.rotation[: last + 1] @ level_rotation(run.scenario.plant).T
            position, turned = (run.xyz[last] - run.xyz[0]) @ axes[0], axes[0].T @ axes
            pose = np.r_[position[:2], np.unwrap(np.arctan2(turned[:, 1, 0], turned[:, 0, 0]))[-1]]
        else:
            pose = poses_along(run, self._group)[last]
        rest = self._group.exp(self.arrays["body_velocity"][-1] * (self._period - self.time[-1]))
        return self._group.compose(pose, rest)
