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
from linkwright.robots.loops import size
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory, load_run

_DEGREE = 5
_FEWEST = 30
_POSE = ((("x",), "length"), (("y",), "length"), (("theta", "yaw", "heading", "θ"), "angle"))


class Smoothed:
    """A least-squares spline through columns, with as many knots as the Bayesian information criterion favours."""

    def __init__(self, times: Array, values: Array) -> None:
        self.times, floor, best = times, 1e-4 * np.ptp(values, axis=0) + 1e-9, np.inf
        for spans in np.unique(np.geomspace(1, min(len(times) // 5, 2000), 30).astype(int)):
            inner = np.quantile(times, np.linspace(0, 1, spans + 1))
            curve = make_lsq_spline(times, values, np.pad(inner, _DEGREE, "edge"), _DEGREE)
            noise = np.sqrt(((curve(times) - values) ** 2).sum(axis=0) / (len(times) - spans - _DEGREE) + floor**2)
            if (score := (2 * len(times) * np.log(noise) + spans * np.log(len(times))).sum()) < best:
                best, self.curve, self.noise = score, curve, noise

    def redrawn(self, random: np.random.Generator) -> BSpline:
        """The curve as another measurement with the same noise might have given it."""
        values = self.curve(self.times) + random.normal(size=(len(self.times), len(self.noise))) * self.noise
        return make_lsq_spline(self.times, values, self.curve.t, _DEGREE)


def gait_along(curve: BSpline, columns: Sequence[int]) -> Gait:
    knots = np.unique(curve.t)
    powers = np.stack([curve(knots[:-1], k)[:, columns] / factorial(k) for k in range(_DEGREE + 1)], axis=1)
    return Gait(tuple(Piece.polynomial(*leg) for leg in zip(np.diff(knots), powers, strict=True)))


class Measured:
    """`shapes` has a column for each independent joint. `poses` is (x, y, θ), and zero on a fixed base."""

    def __init__(self, scenario: Scenario, data: str | os.PathLike[str] | Trajectory) -> None:
        self.name, table = "the run" if isinstance(data, Trajectory) else str(data), None
        robot = scenario.robot
        if not robot.independent:
            raise InputError(f"{scenario.name}: the robot has no joint, and a fit starts from joint angles")
        if isinstance(data, Trajectory) or Path(data).suffix.lower() == ".npz":
            run = data if isinstance(data, Trajectory) else load_run(data)
            self.times, self.poses = run.time, run.planar
            self.shapes = np.column_stack([run.joint(name) for name in robot.independent])
        else:
            table = self._read(scenario, CsvColumns(self.name, read_text(Path(data))))
        if len(self.times) < _FEWEST:
            raise InputError(f"{self.name}: has {len(self.times)} rows; a fit needs at least {_FEWEST}")
        self.shape, self.pose = Smoothed(self.times, self.shapes), Smoothed(self.times, self.poses)
        if not np.any(np.ptp(self.shape.curve(self.times), axis=0) > 4 * self.shape.noise):
            raise InputError(f"{self.name}: no joint moves by more than its noise; check the columns")
        self.cycles = self._cut()
        self.fitted = len(self.cycles) - max(1, len(self.cycles) // 3)
        """How many of the first cycles are fitted. The rest are held out."""
        if table and scenario.free_base and not all(table.unit(*column) for column in _POSE[:2]):
            way = np.linalg.norm(np.diff(self.pose.curve(self.times)[self.cycles[0], :2], axis=0), axis=1).sum()
            if way > 10 * size(robot) * len(robot.links):
                raise InputError(
                    f"{self.name}: columns 'x' and 'y': cover {way:.4g} in one cycle, so they could be in metres or "
                    "millimetres; name them like 'x (mm)' or 'x (m)'"
                )

    def _read(self, scenario: Scenario, table: CsvColumns) -> CsvColumns:
        self.times, robot = table.times(evenly=True), scenario.robot
        joints = [robot.moving[index] for index in robot.leaders]
        read = [(table.read([joint.name], joint.quantity), joint.quantity) for joint in joints]
        self.shapes = np.column_stack([np.unwrap(values) if kind == "angle" else values for values, kind in read])
        self.poses = np.zeros((len(self.times), 3))
        if scenario.free_base:
            self.poses = np.column_stack([table.read(*column) for column in _POSE])
            self.poses[:, 2] = np.unwrap(self.poses[:, 2])
        return table

    def _cut(self) -> list[slice]:
        """Equal parts, each about one period of the joints' strongest frequency; thirds if there are not two."""
        even = self.shape.curve(np.linspace(0, self.times[-1], len(self.times)))
        power = (np.abs(np.fft.rfft(even - even.mean(axis=0), axis=0)) ** 2).sum(axis=1)
        count = min(int(power.argmax()), len(self.times) // 10)
        ends = np.searchsorted(self.times, np.linspace(0, self.times[-1], 1 + (count if count > 1 else 3)))
        return [slice(*pair) for pair in pairwise([*ends[:-1], len(self.times)])]
