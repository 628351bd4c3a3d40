"""How well a fit predicts the cycles that took no part in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkwright.analysis.fitting.stretch import MeasuredStretch
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2

_POOR_FIT = 0.3  # the held-out error, as a fraction of the motion within a cycle, above which a fit is doubted
_LEAST_HEADING_MOTION = 0.1  # rad, for a robot that moves by its own size or more within a cycle


class FittedCurve(NamedTuple):
    """One coordinate at the measured times, with an array for each stretch."""

    measured: list[Array]
    predicted: list[Array]
    least_motion: float = 0.0
    """The RMS motion within a cycle that its error is judged against, if it moves less than that."""


def column_curve(measured: Sequence[Array], predicted: Sequence[Array], column: int) -> FittedCurve:
    """Return one column of the measured and the predicted values of each stretch."""
    return FittedCurve([part[:, column] for part in measured], [part[:, column] for part in predicted])


def restart_each_cycle(stretch: MeasuredStretch, poses: Array) -> Array:
    """Move each cycle of the predicted poses rigidly, so that it starts at the smoothed measured pose."""
    smoothed = stretch.pose_spline.curve(stretch.times)
    cycles = []
    for rows in stretch.cycles:
        correction = SE2.compose(smoothed[rows.start], SE2.inverse(poses[rows.start]))
        cycles.append(SE2.compose(correction, poses[rows]))
    return np.vstack(cycles)


def held_out_cycles(stretches: Sequence[MeasuredStretch]) -> int:
    """Return the number of cycles that took no part in the fit."""
    return sum(len(stretch.cycles) - stretch.training_cycles for stretch in stretches)


def held_out_pose_errors(stretches: Sequence[MeasuredStretch], poses: Sequence[Array]) -> dict[str, float]:
    """Return the RMS errors of the predicted poses over the held-out cycles, and the displacement per cycle."""
    errors = []
    distance = 0.0
    for stretch, predicted in zip(stretches, poses, strict=True):
        errors.append((predicted - stretch.poses)[stretch.first_held_out :])
        positions = stretch.pose_spline.curve(stretch.times)[:, :2]
        distance += float(np.linalg.norm(positions[-1] - positions[stretch.first_held_out]))
    x_error, y_error, heading_error = np.vstack(errors).T
    return {
        "position_error": _rms(np.hypot(x_error, y_error)),
        "heading_error": _rms(heading_error),
        "displacement": distance / held_out_cycles(stretches),
    }


def held_out_error(stretches: Sequence[MeasuredStretch], curves: Sequence[FittedCurve]) -> float:
    """Return the RMS error of some coordinates over the held-out cycles."""
    errors = [
        (measured - predicted)[stretch.first_held_out :]
        for curve in curves
        for stretch, measured, predicted in zip(stretches, curve.measured, curve.predicted, strict=True)
    ]
    return _rms(np.concatenate(errors))


def is_badly_predicted(stretches: Sequence[MeasuredStretch], curves: Sequence[FittedCurve]) -> bool:
    """Return whether the held-out error of some coordinates is large beside how far they move within a cycle."""
    motions = [max(_motion_within_cycles(stretches, curve), curve.least_motion) for curve in curves]
    return held_out_error(stretches, curves) > _POOR_FIT * _rms(np.array(motions))


def least_heading_motion(stretches: Sequence[MeasuredStretch], position: Sequence[FittedCurve], size: float) -> float:
    """Return the heading's `least_motion` in rad, from the curves of x and y and the robot's size in m.

    The heading of a robot that goes straight is only noise, which no model predicts.
    """
    distance = float(np.linalg.norm([_motion_within_cycles(stretches, curve) for curve in position]))
    return _LEAST_HEADING_MOTION * min(distance / size, 1.0)


def _motion_within_cycles(stretches: Sequence[MeasuredStretch], curve: FittedCurve) -> float:
    """Return the RMS distance of a measured coordinate from its value at the start of each cycle."""
    excursions = [
        measured[rows] - measured[rows.start]
        for stretch, measured in zip(stretches, curve.measured, strict=True)
        for rows in stretch.cycles
    ]
    return _rms(np.concatenate(excursions))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
