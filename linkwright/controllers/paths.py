"""Gaits through given points, which come from the scenario or from a CSV file."""

from itertools import pairwise
from math import factorial
from typing import Literal

import numpy as np
from scipy.interpolate import make_interp_spline

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.gait import Gait, Piece
from linkwright.controllers.gait_kinds import GaitConfig, Rows, Values, per_joint_rows
from linkwright.core.arrays import Array
from linkwright.core.csv_files import CsvColumns
from linkwright.core.errors import InputError


class Waypoints(GaitConfig):
    """Straight lines between points, each travelled with minimum jerk, so the joints stop at every corner."""

    points: Rows = ()
    times: Values = ()
    file: str = ""
    repeat: bool = False

    def gait(self, setup: ControllerContext) -> Gait:
        times, points = self._read(setup) if self.file else self._given(setup.count)
        if self.repeat:
            if len(points) < 2 or np.abs(points[0] - points[-1]).max() > 1e-9:
                raise InputError("points: a repeating gait must end where it starts; add the first point again")
            points[-1] = points[0]
        pieces = self.join(times, points) if len(points) > 1 else []
        return Gait(tuple(pieces if self.repeat else [*pieces, Piece.polynomial(np.inf, points[-1:])]))

    def join(self, times: Array, points: Array) -> list[Piece]:
        states = [np.vstack([point, np.zeros((2, len(point)))]) for point in points]
        return [Piece.quintic(duration, *ends) for duration, ends in zip(np.diff(times), pairwise(states), strict=True)]

    def _given(self, count: int) -> tuple[Array, Array]:
        if not self.points:
            raise InputError("points: is required; add it, or name a CSV file in `file`")
        if len(self.times) != len(self.points) or self.times[0] != 0 or np.any(np.diff(self.times) <= 0):
            raise InputError(f"times: give {len(self.points)} increasing times, one for each point, starting at 0")
        return np.array(self.times), per_joint_rows("points", self.points, count)

    def _read(self, setup: ControllerContext) -> tuple[Array, Array]:
        if self.points or self.times:
            raise InputError("file: stands in for points and times; remove one or the other")
        table, joints = CsvColumns(self.file, setup.files.read(self.file)), setup.plant.driven
        return table.times(), np.column_stack([table.read([joint.name], joint.quantity) for joint in joints])


class Spline(Waypoints):
    """A smooth curve through the points, which starts and ends at rest unless it repeats."""

    degree: Literal[3, 5] = 3

    def join(self, times: Array, points: Array) -> list[Piece]:
        rest = [(order, np.zeros(points.shape[1])) for order in range(1, self.degree // 2 + 1)]
        curve = make_interp_spline(times, points, self.degree, bc_type="periodic" if self.repeat else (rest, rest))
        powers = np.stack([curve(times[:-1], order) / factorial(order) for order in range(self.degree + 1)], axis=1)
        return [Piece.polynomial(*leg) for leg in zip(np.diff(times), powers, strict=True)]
