"""Fitting a scenario to a measurement, and judging the fit on cycles that it has not seen."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from linkwright.analysis.fitting.learned_connection import LearnedConnection
from linkwright.analysis.fitting.measurement import Measurement
from linkwright.analysis.fitting.parametric import ParameterEstimator
from linkwright.analysis.gaits.parameters import with_arguments
from linkwright.core import se2
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.formatting import rounded
from linkwright.reports.page import Banner, Part, ReportTable, Section, save_page, values_table
from linkwright.reports.style import BLUE, GREY, ORANGE, escape_label, legend, panels, styled
from linkwright.scenario import Scenario, require_scenario
from linkwright.theory import reduce
from linkwright.trajectory import Trajectory

_UNITS = {"position_error": "m", "heading_error": "rad", "joint_error": "rad, m", "displacement": "m"}
_POOR_FIT = 0.3  # the held-out error, as a fraction of the motion within a cycle, above which a fit is doubted


class _FittedCurve(NamedTuple):
    """One coordinate at the measured times."""

    measured: Array
    predicted: Array


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `fit`: the estimated parameters or connection, and how well they predict held-out data."""

    parameters: Mapping[str, float]
    """The estimate of each named xacro argument, in the argument's own unit. It is empty if none was named."""
    uncertainties: Mapping[str, float]
    """The standard error of each estimate. It covers measurement noise, and cannot cover a wrong model."""
    held_out: Mapping[str, float]
    """How well the cycles that took no part in the fit are predicted.

    "cycles" is their number. On a free base, "position_error" (m) and "heading_error" (rad) are RMS errors when each
    cycle is predicted from its measured starting pose, and "displacement" (m) is the distance per cycle, for scale.
    If parameters were fitted and the robot has passive joints, "joint_error" is their RMS error in rad or m.
    """
    doubts: Sequence[str]
    """Warnings that the held-out error is over 30 % of the motion, or that the strokes are too alike to learn from."""
    scenario: Scenario
    """The scenario with the estimated parameters."""
    connection: Callable[[ArrayLike], Array]
    """The local connection A(r) in ξ = −A(r)·ṙ, as a function from joint positions (…, joints) to (…, 3, joints).

    It is that of the fitted robot, as `reduce` gives it, or, if no parameter was named, the one learned from the data.
    """
    _data: Measurement
    _curves: Mapping[str, _FittedCurve]

    def __repr__(self) -> str:
        return f"<Fit of {self.scenario.name}: {dict(self.parameters) or 'a connection'}>"

    def as_dict(self) -> dict[str, Any]:
        """Return "parameters", "uncertainties", "held_out" and "doubts", as `linkwright fit --json` prints them."""
        return {
            "parameters": dict(self.parameters),
            "uncertainties": dict(self.uncertainties),
            "held_out": dict(self.held_out),
            "doubts": list(self.doubts),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report as one self-contained HTML file.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        rows = [
            [name, rounded(value, 6), rounded(self.uncertainties[name], 2)] for name, value in self.parameters.items()
        ]
        estimates = (
            ReportTable(["Parameter", "Value", "Standard error"], rows) if rows else "A connection with no model."
        )
        warnings = [Banner("inconclusive", text) for text in self.doubts]
        validation: list[Part] = [
            "Each cycle is predicted from its measured start. The shaded ones took no part in the fit.",
            values_table(self.held_out, _UNITS),
            self._draw(),
        ]
        sections = [Section("", [estimates, *warnings]), Section("Held-out cycles", validation)]
        save_page(Path(path), f"Fit of {self.scenario.name} to {self._data.name}", sections)

    @styled
    def _draw(self) -> Figure:
        """Plot each coordinate as measured and as predicted, with the held-out cycles shaded."""
        times = self._data.times
        figure, axes = panels(len(self._curves))
        for panel, (title, curve) in zip(axes, self._curves.items(), strict=True):
            panel.plot(times, curve.measured, color=GREY, linewidth=3, alpha=0.5, label="measured")
            panel.plot(times, curve.predicted, color=BLUE, linewidth=1, label="fitted")
            panel.axvspan(times[self._data.first_held_out], times[-1], color=ORANGE, alpha=0.12)
            panel.set(title=escape_label(title), xlabel="time (s)")
        legend(axes[0])
        return figure


def fit(
    scenario: Scenario,
    data: str | os.PathLike[str] | Trajectory,
    parameters: Sequence[str] = (),
    *,
    progress: Callable[[int], object] = lambda runs: None,
) -> Fit:
    """Estimate a robot's parameters, or its local connection, from measured motion.

    The measured driven joints are smoothed and prescribed in the theory, and least squares matches the root's planar
    pose and the passive joints. The last third of the cycles is held out to judge the result.

    Args:
        scenario: The robot and its world, from `load`. Its xacro arguments are the initial guess. Its controller says
            which joints are driven; without one, all joints of a free robot are.
        data: A `Trajectory`, or the path of a saved run (.npz) or of a CSV file, with at least 30 samples. A CSV file
            needs a column `time`, one named after each joint that mimics no other and, unless the base is fixed, the
            root link's `x`, `y` and `theta`. Units are s, m and rad, unless a header gives one, as in "x (mm)".
        parameters: The names of the numeric xacro arguments to estimate. If there are none, a polynomial connection
            A(r) is learned from the data, with no model of the robot.
        progress: A function that is called with the number of each run of the theory during the search.

    Returns:
        The estimates with their standard errors, and the errors on the held-out cycles.

    Raises:
        InputError: The data are unreadable, too short or ambiguous in their units; a parameter is unknown or does not
            affect the motion; or the base is fixed, and no parameter is named or no joint is passive.
        SimulationError: The theory cannot run the measured motion at the initial guess.
    """
    if require_scenario(scenario).settings.elements:
        raise TheoryError(
            f"{scenario.name}: fit cannot use its `elements`, since it starts the theory afresh at other times and "
            "places; set elements = [] if they did not act during the measurement"
        )
    measurement = Measurement(scenario, data)
    if isinstance(parameters, str):
        parameters = [parameters]
    names = list(dict.fromkeys(parameters))
    estimates: dict[str, float] = {}
    uncertainties: dict[str, float] = {}
    curves: dict[str, _FittedCurve] = {}
    connection: Callable[[ArrayLike], Array]
    doubts = []
    if names:
        estimator = ParameterEstimator(scenario, measurement, names)
        unknowns, standard_errors = estimator.solve(progress)
        values = unknowns[: len(names)]
        estimates = dict(zip(names, values.tolist(), strict=True))
        uncertainties = dict(zip(names, standard_errors.tolist(), strict=True))
        poses, passive_positions = estimator.predict_motion(unknowns)
        for index, predicted in zip(estimator.passive, passive_positions.T, strict=True):
            curves[scenario.robot.independent[index]] = _FittedCurve(measurement.shapes[:, index], predicted)
        scenario = with_arguments(scenario, names, values)

        def connection(shape: ArrayLike) -> Array:
            return reduce(scenario).connection(shape)

    elif scenario.free_base:
        learned = LearnedConnection(measurement)
        connection = learned
        poses = learned.poses()
        if learned.is_underdetermined:
            doubts.append("the strokes are so alike that the connection is known only along them; record varied ones")
    else:
        raise InputError(f"{scenario.name}: a robot on a fixed base has no connection; name a parameter to fit")

    held_out: dict[str, float] = {"cycles": len(measurement.cycles) - measurement.training_cycles}
    if curves:
        held_out["joint_error"] = _held_out_error(measurement, list(curves.values()))
    # The position is judged apart from the heading and the joints, since their units differ.
    position_curves: dict[str, _FittedCurve] = {}
    if scenario.free_base:
        poses = _restart_each_cycle(measurement, poses)
        held_out |= _held_out_pose_errors(measurement, poses)
        x, y, heading = (_FittedCurve(*pair) for pair in zip(measurement.poses.T, poses.T, strict=True))
        position_curves = {"x (m)": x, "y (m)": y}
        curves = {"θ (rad)": heading} | curves
    if any(_is_badly_predicted(measurement, list(group.values())) for group in (position_curves, curves) if group):
        doubts.append("the held-out cycles are badly predicted; check the signs of the joints and the pose's frame")
    return Fit(
        parameters=estimates,
        uncertainties=uncertainties,
        held_out=held_out,
        doubts=tuple(doubts),
        scenario=scenario,
        connection=connection,
        _data=measurement,
        _curves=position_curves | curves,
    )


def _restart_each_cycle(measurement: Measurement, poses: Array) -> Array:
    """Move each cycle of the predicted poses rigidly, so that it starts at the smoothed measured pose."""
    smoothed = measurement.pose_spline.curve(measurement.times)
    cycles = []
    for rows in measurement.cycles:
        correction = se2.compose(smoothed[rows.start], se2.inverse(poses[rows.start]))
        cycles.append(se2.compose(correction, poses[rows]))
    return np.vstack(cycles)


def _held_out_pose_errors(measurement: Measurement, poses: Array) -> dict[str, float]:
    """The RMS errors of the predicted poses over the held-out cycles, and the measured displacement per cycle."""
    first = measurement.first_held_out
    x_error, y_error, heading_error = (poses - measurement.poses)[first:].T
    positions = measurement.pose_spline.curve(measurement.times)[:, :2]
    cycle_count = len(measurement.cycles) - measurement.training_cycles
    return {
        "position_error": _rms(np.hypot(x_error, y_error)),
        "heading_error": _rms(heading_error),
        "displacement": float(np.linalg.norm(positions[-1] - positions[first])) / cycle_count,
    }


def _held_out_error(measurement: Measurement, curves: Sequence[_FittedCurve]) -> float:
    return _rms(np.array([(curve.measured - curve.predicted)[measurement.first_held_out :] for curve in curves]))


def _is_badly_predicted(measurement: Measurement, curves: Sequence[_FittedCurve]) -> bool:
    """Whether the held-out error of some coordinates is large beside how far they move within a cycle."""
    excursions = [
        np.concatenate([curve.measured[rows] - curve.measured[rows.start] for rows in measurement.cycles])
        for curve in curves
    ]
    return _held_out_error(measurement, curves) > _POOR_FIT * _rms(np.array(excursions))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
