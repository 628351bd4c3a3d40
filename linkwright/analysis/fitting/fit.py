"""Fitting a scenario to a measurement, and judging the fit on cycles that it has not seen."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from linkwright.analysis.fitting.gaps import GAP_STEPS
from linkwright.analysis.fitting.held_out import (
    FittedCurve,
    column_curve,
    held_out_cycles,
    held_out_error,
    held_out_pose_errors,
    is_badly_predicted,
    least_heading_motion,
    restart_each_cycle,
)
from linkwright.analysis.fitting.learned_connection import LearnedConnection
from linkwright.analysis.fitting.measurement import Measurement
from linkwright.analysis.fitting.parameters import doubts_about, with_values
from linkwright.analysis.fitting.parametric import ParameterEstimator
from linkwright.analysis.fitting.reading_options import DEFAULT_MIN_LIKELIHOOD, ColumnMap, ReadingOptions, UpAxis
from linkwright.analysis.fitting.scope import learned_variables, require_level_root
from linkwright.analysis.geometry.connection import Connection
from linkwright.analysis.geometry.shape_functions import ManyShapes
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.formatting import rounded
from linkwright.reports.page import Banner, Part, ReportTable, Section, save_page, values_table
from linkwright.reports.style import BLUE, GREY, ORANGE, escape_label, legend, panels, styled
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario, require_scenario
from linkwright.theory import reduce
from linkwright.theory.scope import drag_laws, has_friction
from linkwright.trajectory import Trajectory

_UNITS = {"position_error": "m", "heading_error": "rad", "joint_error": "rad, m", "displacement": "m"}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `fit`: the estimated parameters or connection, and how well they predict held-out data."""

    parameters: Mapping[str, float]
    """The estimate of each named parameter, in its own unit. It is empty if none was named."""
    uncertainties: Mapping[str, float]
    """The standard error of each estimate. It covers measurement noise, and cannot cover a wrong model."""
    held_out: Mapping[str, float]
    """How well the cycles that took no part in the fit are predicted.

    "cycles" is their number. On a free base, "position_error" (m) and "heading_error" (rad) are RMS errors when each
    cycle is predicted from its measured starting pose, and "displacement" (m) is the distance per cycle, for scale.
    If parameters were fitted and the robot has passive joints, "joint_error" is their RMS error in rad or m.
    """
    doubts: Sequence[str]
    """Warnings that the held-out error is over 30 % of the motion, that an estimate is undecided or at a bound, that
    the strokes are too alike to learn from, or that the markers disagree with the fitted robot; and the "doubt" events
    of the fitted robot's prediction, as for a walker that is too fast for a theory without inertia."""
    samples: Mapping[str, int]
    """The number of samples that were "used", that were "lost", and that were measured but left "unused".

    A sample is lost if its row is missing, or lacks any value that the fit needs. It is unused if it lies in too short
    a stretch between two long gaps.
    """
    notes: Sequence[str]
    """What was assumed, skipped or left out in reading a CSV file."""
    scenario: Scenario
    """The scenario with the estimated parameters."""
    connection: Callable[[ArrayLike], Array]
    """The local connection A(r) in ξ = −A(r)·ṙ, as a function from joint positions (…, joints) to (…, 3, joints).

    It is that of the fitted robot, as `reduce` gives it, or, if no parameter was named, the one learned from the data.
    On rolling wheels and with `controller.modes`, the joints are those of `Reduction.joints` in either case.
    """
    _data: Measurement
    _curves: Mapping[str, FittedCurve]

    def __repr__(self) -> str:
        return f"<Fit of {self.scenario.name}: {dict(self.parameters) or 'a connection'}>"

    def as_connection(self, metric: Callable[[Array], ArrayLike] | None = None) -> Connection:
        """Return the learned connection as a model that can be analysed, integrated and optimised.

        Its limits are the range of each joint in the samples that were fitted, and it carries the fit's `doubts`.

        Args:
            metric: A function from one shape to the matrix of the cost of moving, as for `Connection`. Motion alone
                does not tell that cost, so by default it is the identity.

        Raises:
            InputError: Parameters were fitted, so that no connection was learned; or a joint never moved.
        """
        learned = self.connection
        if not isinstance(learned, LearnedConnection):
            raise InputError(
                f"{self.scenario.name}: this fit estimated parameters, and learned no connection; "
                "give its `scenario` to analyze or optimize"
            )
        name = f"{self.scenario.name} as learned from {self._data.name}"
        widths = np.ptp(learned.limits, axis=1)
        if widths.min() <= 1e-9 * widths.max():
            raise InputError(f"{name}: {learned.joints[widths.argmin()]} never moved; record strokes of every joint")
        model = Connection(ManyShapes(learned), metric, joints=learned.joints, limits=learned.limits, name=name)
        model.doubts = tuple(self.doubts)
        return model

    def as_dict(self) -> dict[str, Any]:
        """Return "parameters", "uncertainties", "held_out", "doubts", "samples" and "notes" as plain values."""
        return {
            "parameters": dict(self.parameters),
            "uncertainties": dict(self.uncertainties),
            "held_out": dict(self.held_out),
            "doubts": list(self.doubts),
            "samples": dict(self.samples),
            "notes": list(self.notes),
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
        reading: list[Part] = [values_table(self.samples, {}), *(f"Note: {note}." for note in self.notes)]
        sections = [
            Section("", [estimates, *warnings]),
            Section("Samples", reading),
            Section("Held-out cycles", validation),
        ]
        save_page(Path(path), f"Fit of {self.scenario.name} to {self._data.name}", sections)

    @styled
    def _draw(self) -> Figure:
        """Plot each coordinate as measured and as predicted, with the held-out cycles shaded and the gaps empty."""
        stretches = self._data.stretches
        times = np.concatenate([stretch.start_time + stretch.times for stretch in stretches])
        is_gap = np.diff(times) > GAP_STEPS * np.median(np.diff(times))
        is_gap[np.cumsum([len(stretch.times) for stretch in stretches])[:-1] - 1] = True

        def with_gaps(parts: Sequence[Array]) -> Array:
            return np.insert(np.concatenate(parts), np.flatnonzero(is_gap) + 1, np.nan)

        figure, axes = panels(len(self._curves))
        for panel, (title, curve) in zip(axes, self._curves.items(), strict=True):
            line_times = with_gaps([times])
            panel.plot(line_times, with_gaps(curve.measured), color=GREY, linewidth=3, alpha=0.5, label="measured")
            panel.plot(line_times, with_gaps(curve.predicted), color=BLUE, linewidth=1, label="fitted")
            for stretch in stretches:
                first, last = stretch.start_time + stretch.times[[stretch.first_held_out, -1]]
                panel.axvspan(first, last, color=ORANGE, alpha=0.12)
            panel.set(title=escape_label(title), xlabel="time (s)")
        legend(axes[0])
        return figure


def fit(
    scenario: Scenario,
    data: str | os.PathLike[str] | Trajectory,
    parameters: Sequence[str] = (),
    *,
    columns: ColumnMap | None = None,
    rate: float | None = None,
    scale: float | None = None,
    up: UpAxis | None = None,
    min_likelihood: float = DEFAULT_MIN_LIKELIHOOD,
    progress: Callable[[int], object] = lambda runs: None,
) -> Fit:
    """Estimate a robot's parameters, or its local connection, from measured motion.

    The measured driven joints are smoothed and prescribed in the theory, and least squares matches the root's planar
    pose and the passive joints. The last third of the cycles is held out to judge the result. Lost samples are
    skipped and counted, and after a long gap the theory starts afresh.

    Args:
        scenario: The robot and its world, from `load`. Its values are the initial guess. Its controller says
            which joints are driven; without one, all joints of a free robot are, but for those whose speed rolling
            dictates.
        data: A `Trajectory`, or the path of a saved run (.npz) or of a CSV file, with at least 30 samples. A CSV file
            needs a column `time`, one named after each joint that mimics no other and, unless the base is fixed, the
            root link's `x`, `y` and `theta`. Units are s, m and rad, unless the file states others, as in "x (mm)".
        parameters: What to estimate: the names of numeric xacro arguments, or dotted scenario keys such as
            "links.shin.mass", "links.shin.com.2" and "joints.knee.damping". If there are none, a polynomial connection
            A(r) is learned from the data, with no model of the robot.
        columns: Where a CSV file has each quantity, if not under its own name. "time", "frame", a joint, "x", "y",
            "theta", "qx", "qy", "qz" or "qw" maps to a column's name, which may have a minus sign before it and a
            unit after it: `{"knee": "-angle 2 (deg)"}`. A link maps to the markers or the one rigid body on it, each
            with its x, y and z in the link's frame in m: `{"shin": {"ankle": [0, 0, -0.4], "calf": [0, 0, -0.1]}}`.
            They then give the pose of a root link, or the position of the joint that carries any other. A rigid body
            can have three more numbers, its roll, pitch and yaw on the link.
        rate: The frames per second of a CSV file that has no times and states no rate.
        scale: The metres per pixel, or per unit of the lengths that state none.
        up: The axis of the markers' coordinates that points up. By default it is "y" in a file from Motive and "z" in
            any other. For a video, "z" is a view from above and "y" one from the side.
        min_likelihood: The likelihood below which a marker counts as lost, in a file that gives one.
        progress: A function that is called with the number of each run of the theory during the search.

    Returns:
        The estimates with their standard errors, and the errors on the held-out cycles.

    Raises:
        InputError: The data are unreadable, too short or ambiguous in their units; a parameter is unknown or does not
            affect the motion; or the base is fixed, and no parameter is named or no joint is passive.
        TheoryError: The robot floats or swims, and its root pitches or rolls, which a planar pose does not tell.
        SimulationError: The theory cannot run the measured motion at the initial guess.
    """
    if require_scenario(scenario).settings.elements:
        raise TheoryError(
            f"{scenario.name}: fit cannot use its `elements`, since it starts the theory afresh at other times and "
            "places; set elements = [] if they did not act during the measurement"
        )
    options = ReadingOptions({} if columns is None else columns, rate, scale, up, min_likelihood)
    measurement = Measurement(scenario, data, options)
    stretches = measurement.stretches
    if isinstance(parameters, str):
        parameters = [parameters]
    names = list(dict.fromkeys(parameters))
    require_level_root(scenario, measurement, has_parameters=bool(names))
    estimates: dict[str, float] = {}
    uncertainties: dict[str, float] = {}
    curves: dict[str, FittedCurve] = {}
    connection: Callable[[ArrayLike], Array]
    doubts: list[str] = []
    if names:
        estimator = ParameterEstimator(scenario, measurement, names)
        unknowns, standard_errors = estimator.solve(progress)
        values = unknowns[: len(names)]
        estimates = dict(zip(names, values.tolist(), strict=True))
        uncertainties = dict(zip(names, standard_errors.tolist(), strict=True))
        motions = estimator.predict_motion(unknowns)
        poses = [motion.poses for motion in motions]
        measured = [stretch.shapes[:, estimator.passive] for stretch in stretches]
        predicted = [motion.passive_positions for motion in motions]
        for column, index in enumerate(estimator.passive):
            curves[scenario.robot.independent[index]] = column_curve(measured, predicted, column)
        doubts += doubts_about(scenario, estimates, uncertainties)
        doubts += [
            f"the estimates may be off by more than their standard errors; for the measured motion, {event}"
            for motion in motions
            for event in motion.doubts
        ]
        scenario = with_values(scenario, names, values)

        def connection(shape: ArrayLike) -> Array:
            return reduce(scenario).connection(shape)

    elif scenario.free_base:
        learned = LearnedConnection(measurement, *learned_variables(scenario, measurement))
        connection = learned
        poses = learned.poses()
        if learned.is_underdetermined:
            doubts.append("the strokes are so alike that the connection is known only along them; record varied ones")
        if has_friction(scenario) or "coulomb" in drag_laws(scenario):
            doubts.append(
                "under dry friction the motion is not linear in the joints' speeds, so a connection is only a rough "
                "guide; name a parameter to fit the robot itself"
            )
    else:
        raise InputError(f"{scenario.name}: a robot on a fixed base has no connection; name a parameter to fit")

    held_out: dict[str, float] = {"cycles": held_out_cycles(stretches)}
    if curves:
        held_out["joint_error"] = held_out_error(stretches, list(curves.values()))
    # The position is judged apart from the heading and the joints, since their units differ.
    position_curves: dict[str, FittedCurve] = {}
    if scenario.free_base:
        poses = [restart_each_cycle(stretch, part) for stretch, part in zip(stretches, poses, strict=True)]
        held_out |= held_out_pose_errors(stretches, poses)
        x, y, heading = (column_curve([stretch.poses for stretch in stretches], poses, column) for column in range(3))
        position_curves = {"x (m)": x, "y (m)": y}
        least_motion = least_heading_motion(stretches, [x, y], typical_length(scenario.robot))
        curves = {"θ (rad)": heading._replace(least_motion=least_motion)} | curves
    if any(is_badly_predicted(stretches, list(group.values())) for group in (position_curves, curves) if group):
        doubts.append("the held-out cycles are badly predicted; check the signs of the joints and the pose's frame")
    return Fit(
        parameters=estimates,
        uncertainties=uncertainties,
        held_out=held_out,
        doubts=(*doubts, *measurement.doubts(scenario)),
        samples=measurement.samples,
        notes=tuple(measurement.notes),
        scenario=scenario,
        connection=connection,
        _data=measurement,
        _curves=position_curves | curves,
    )
