"""Measured joint angles and poses, smoothed and cut into cycles."""

import os
from collections.abc import Sequence
from itertools import pairwise
from math import factorial
from pathlib import Path

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline

from linkwright.controllers.gait import Gait, Piece
from linkwright.core.arrays import Array
from linkwright.core.csv_files import CsvColumns
from linkwright.core.errors import InputError
from linkwright.core.files import read_text
from linkwright.robots.loops import loop_scale
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory, load_run

_SPLINE_DEGREE = 5
_MIN_ROWS = 30
# The accepted names, and the kind of quantity, of each column of the pose.
_POSITION_COLUMNS = ((("x",), "length"), (("y",), "length"))
_POSE_COLUMNS = (*_POSITION_COLUMNS, (("theta", "yaw", "heading", "θ"), "angle"))


class SmoothingSpline:
    """A least-squares spline through columns, with as many knots as the Bayesian information criterion favours."""

    curve: BSpline
    noise: Array
    """The standard deviation of each column about the curve, with a floor of 1e-4 of its range."""

    def __init__(self, times: Array, values: Array) -> None:
        self.times = times
        noise_floor = 1e-4 * np.ptp(values, axis=0) + 1e-9
        best_score = np.inf
        for spans in np.unique(np.geomspace(1, min(len(times) // 5, 2000), 30).astype(int)):
            knots = np.quantile(times, np.linspace(0, 1, spans + 1))
            curve = make_lsq_spline(times, values, np.pad(knots, _SPLINE_DEGREE, "edge"), _SPLINE_DEGREE)
            variance = ((curve(times) - values) ** 2).sum(axis=0) / (len(times) - spans - _SPLINE_DEGREE)
            noise = np.sqrt(variance + noise_floor**2)
            score = (2 * len(times) * np.log(noise) + spans * np.log(len(times))).sum()
            if score < best_score:
                best_score = score
                self.curve = curve
                self.noise = noise

    def resampled(self, random: np.random.Generator) -> BSpline:
        """Return the curve as another measurement with the same noise might have given it."""
        values = self.curve(self.times) + random.normal(size=(len(self.times), len(self.noise))) * self.noise
        return make_lsq_spline(self.times, values, self.curve.t, _SPLINE_DEGREE)


def gait_from_spline(curve: BSpline, columns: Sequence[int]) -> Gait:
    """Convert some columns of a spline to a gait, with one polynomial piece between each pair of knots."""
    knots = np.unique(curve.t)
    taylor_terms = [curve(knots[:-1], k)[:, columns] / factorial(k) for k in range(_SPLINE_DEGREE + 1)]
    pieces = zip(np.diff(knots), np.stack(taylor_terms, axis=1), strict=True)
    return Gait(tuple(Piece.polynomial(duration, coefficients) for duration, coefficients in pieces))


class Measurement:
    """Measured motion from a CSV file or a run, with its smoothed curves and its division into cycles."""

    times: Array
    """The sample times, in s."""
    shapes: Array
    """The positions of the independent joints, shape (samples, joints)."""
    poses: Array
    """The root's (x, y, θ), shape (samples, 3). It is zero for a CSV file of a robot on a fixed base."""
    cycles: list[slice]
    """The samples of each cycle."""
    training_cycles: int
    """How many of the first cycles are fitted. The rest are held out."""

    def __init__(self, scenario: Scenario, data: str | os.PathLike[str] | Trajectory) -> None:
        self.name = "the run" if isinstance(data, Trajectory) else str(data)
        robot = scenario.robot
        if not robot.independent:
            raise InputError(f"{scenario.name}: the robot has no joint, and a fit starts from joint angles")
        table = None
        if isinstance(data, Trajectory) or Path(data).suffix.lower() == ".npz":
            run = data if isinstance(data, Trajectory) else load_run(data)
            self.times = run.time
            self.poses = run.planar
            self.shapes = np.column_stack([run.joint(name) for name in robot.independent])
        else:
            table = CsvColumns(self.name, read_text(Path(data)))
            self._read_columns(scenario, table)
        if len(self.times) < _MIN_ROWS:
            raise InputError(f"{self.name}: has {len(self.times)} rows; a fit needs at least {_MIN_ROWS}")
        self.shape_spline = SmoothingSpline(self.times, self.shapes)
        self.pose_spline = SmoothingSpline(self.times, self.poses)
        if not np.any(np.ptp(self.shape_spline.curve(self.times), axis=0) > 4 * self.shape_spline.noise):
            raise InputError(f"{self.name}: no joint moves by more than its noise; check the columns")
        self.cycles = self._split_into_cycles()
        self.training_cycles = len(self.cycles) - max(1, len(self.cycles) // 3)
        if table and scenario.free_base and not all(table.unit(*column) for column in _POSITION_COLUMNS):
            first_cycle = self.pose_spline.curve(self.times)[self.cycles[0], :2]
            path_length = np.linalg.norm(np.diff(first_cycle, axis=0), axis=1).sum()
            if path_length > 10 * loop_scale(robot) * len(robot.links):
                raise InputError(
                    f"{self.name}: columns 'x' and 'y': cover {path_length:.4g} in one cycle, so they could be in "
                    "metres or millimetres; name them like 'x (mm)' or 'x (m)'"
                )

    @property
    def first_held_out(self) -> int:
        """The index of the first sample that takes no part in the fit."""
        return self.cycles[self.training_cycles].start

    def _read_columns(self, scenario: Scenario, table: CsvColumns) -> None:
        """Set `times`, `shapes` and `poses` from a CSV file, and unwrap the angles."""
        self.times = table.times(evenly=True)
        columns = []
        for index in scenario.robot.independent_indices:
            joint = scenario.robot.moving[index]
            values = table.read([joint.name], joint.quantity)
            columns.append(np.unwrap(values) if joint.quantity == "angle" else values)
        self.shapes = np.column_stack(columns)
        if scenario.free_base:
            x, y, heading = (table.read(*column) for column in _POSE_COLUMNS)
            self.poses = np.column_stack([x, y, np.unwrap(heading)])
        else:
            self.poses = np.zeros((len(self.times), 3))

    def _split_into_cycles(self) -> list[slice]:
        """Equal parts, each about one period of the joints' strongest frequency, or thirds if there are not two."""
        evenly_sampled = self.shape_spline.curve(np.linspace(0, self.times[-1], len(self.times)))
        power = (np.abs(np.fft.rfft(evenly_sampled - evenly_sampled.mean(axis=0), axis=0)) ** 2).sum(axis=1)
        count = min(int(power.argmax()), len(self.times) // 10)
        if count < 2:
            count = 3
        starts = np.searchsorted(self.times, np.linspace(0, self.times[-1], count + 1))[:-1]
        return [slice(start, stop) for start, stop in pairwise([*starts, len(self.times)])]
