"""Gaits through given points, which come from the scenario or from a CSV file."""

from itertools import pairwise
from math import factorial
from typing import Literal

import numpy as np

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.gait import Gait, Piece
from linkwright.controllers.gait_kinds import GaitConfig, ValueRows, Values, per_joint_rows
from linkwright.core.arrays import Array
from linkwright.core.csv_files import CsvColumns
from linkwright.core.errors import InputError


class Waypoints(GaitConfig):
    """Straight lines between points, each travelled with minimum jerk, so the joints stop at every corner."""

    points: ValueRows = ()
    times: Values = ()
    """When each point is reached, in s."""
    file: str = ""
    """A CSV file with a time column and a column for each joint or mode, in place of `points` and `times`."""
    repeat: bool = False
    """Whether the gait starts again after the last point, rather than staying there."""
    subdivide: bool = False
    """Whether `points` may have the same number of further points, evenly spaced, between each two of `times`."""

    def gait(self, context: ControllerContext) -> Gait:
        times, points = self._from_file(context) if self.file else self._from_keys(*context.signals)
        if self.repeat:
            if len(points) < 2 or np.abs(points[0] - points[-1]).max() > 1e-9:
                raise InputError("points: a repeating gait must end where it starts; add the first point again")
            points[-1] = points[0]
        pieces = self.interpolate(times, points) if len(points) > 1 else []
        if not self.repeat:
            pieces.append(Piece.polynomial(np.inf, self.held(points, pieces)[None]))
        return Gait(tuple(pieces))

    def interpolate(self, times: Array, points: Array) -> list[Piece]:
        """Return one piece for each interval between two points."""
        at_rest = [np.vstack([point, np.zeros((2, len(point)))]) for point in points]
        intervals = zip(np.diff(times), pairwise(at_rest), strict=True)
        return [Piece.quintic(duration, start, end) for duration, (start, end) in intervals]

    def held(self, points: Array, pieces: list[Piece]) -> Array:
        """Return the positions that are held after the last of the pieces."""
        return points[-1]

    def _from_keys(self, count: int, of: str) -> tuple[Array, Array]:
        """Return the times and the points that the scenario lists."""
        if not self.points:
            raise InputError("points: is required; add it, or name a CSV file in `file`")
        times = np.array(self.times)
        if self.subdivide and 1 < len(times) < len(self.points) and not (len(self.points) - 1) % (len(times) - 1):
            times = np.interp(np.linspace(0, len(times) - 1, len(self.points)), np.arange(len(times)), times)
        if len(times) != len(self.points) or times[0] != 0 or np.any(np.diff(times) <= 0):
            raise InputError(f"times: give {len(self.points)} increasing times, one for each point, starting at 0")
        return times, per_joint_rows("points", self.points, count, of)

    def _from_file(self, context: ControllerContext) -> tuple[Array, Array]:
        """Return the times and the points in the CSV file."""
        if self.points or self.times:
            raise InputError("file: stands in for points and times; remove one or the other")
        quantities = {joint.name: joint.quantity for joint in context.plant.driven}
        if context.mode_names:
            quantities = dict.fromkeys(context.mode_names, "angle" if "angle" in quantities.values() else "length")
        columns = CsvColumns(self.file, context.files.read(self.file), list(quantities))
        times = columns.times()
        points = np.column_stack([columns.read([name], quantity) for name, quantity in quantities.items()])
        return times, points


class Spline(Waypoints):
    """A smooth curve through the points, which by default starts and ends at rest unless it repeats."""

    degree: Literal[3, 5] = 3
    ends: Literal["rest", "moving"] = "rest"
    """With "moving", the points alone decide the speeds at both ends: the not-a-knot condition.

    Beyond the last point the joints then brake to rest, which takes as long as the last interval.
    """

    def interpolate(self, times: Array, points: Array) -> list[Piece]:
        from scipy.interpolate import make_interp_spline

        is_moving = self.ends == "moving" and not self.repeat
        if is_moving:
            curve = make_interp_spline(times, points, min(self.degree, len(times) - 1), not_a_knot(times, self.degree))
        else:
            at_rest = [(order, np.zeros(points.shape[1])) for order in range(1, self.degree // 2 + 1)]
            end_conditions = "periodic" if self.repeat else (at_rest, at_rest)
            curve = make_interp_spline(times, points, self.degree, bc_type=end_conditions)
        taylor_terms = [curve(times[:-1], order) / factorial(order) for order in range(curve.k + 1)]
        intervals = zip(np.diff(times), np.stack(taylor_terms, axis=1), strict=True)
        pieces = [Piece.polynomial(duration, powers) for duration, powers in intervals]
        if is_moving:
            duration = pieces[-1].duration
            last = pieces[-1].state(duration)
            stop = last[0] + last[1] * duration / 2  # so a joint that ends at rest keeps its last point
            pieces.append(Piece.quintic(duration, last, [stop, 0 * stop, 0 * stop]))
        return pieces

    def held(self, points: Array, pieces: list[Piece]) -> Array:
        return pieces[-1].at(pieces[-1].duration) if pieces and self.ends == "moving" else points[-1]


def not_a_knot(times: Array, degree: int) -> Array:
    """Return the knots of the splines of an odd degree that their values at `times` determine.

    With too few times for that degree, they are those of one polynomial of a lower degree.
    """
    skipped = (degree + 1) // 2
    repeats = min(degree + 1, len(times))
    return np.r_[[times[0]] * repeats, times[skipped:-skipped], [times[-1]] * repeats]
