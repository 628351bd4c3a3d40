"""Fitting a scenario to a measurement, and judging the fit on cycles that it has not seen."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from linkwright.analysis.fitting.learned import Learned
from linkwright.analysis.fitting.measured import Measured
from linkwright.analysis.fitting.parametric import Parametric
from linkwright.analysis.gaits.design import with_arguments
from linkwright.core import se2
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.formatting import rounded
from linkwright.reports.page import Banner, Listing, Part, Section, figures, save_page
from linkwright.reports.style import BLUE, GREY, ORANGE, legend, panels, plain, styled
from linkwright.scenario import Scenario, require_scenario
from linkwright.theory import reduce
from linkwright.trajectory import Trajectory

_UNITS = {"position_error": "m", "heading_error": "rad", "joint_error": "rad, m", "displacement": "m"}
_POOR = 0.3  # of the motion within a cycle


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `fit`."""

    parameters: Mapping[str, float]
    uncertainties: Mapping[str, float]
    """Standard errors."""
    held_out: Mapping[str, float]
    doubts: Sequence[str]
    """Reasons not to trust the fit."""
    scenario: Scenario
    """With the fitted parameters."""
    connection: Callable[[ArrayLike], Array]
    """A(r): the fitted robot's or, if no parameter was named, the one learned from the data."""
    _data: Measured
    _curves: Mapping[str, tuple[Array, Array]]

    def __repr__(self) -> str:
        return f"<Fit of {self.scenario.name}: {dict(self.parameters) or 'a connection'}>"

    def as_dict(self) -> dict[str, Any]:
        """The figures as plain values, as `linkwright fit --json` prints them."""
        return {name: dict(getattr(self, name)) for name in ("parameters", "uncertainties", "held_out")} | {
            "doubts": list(self.doubts)
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one self-contained HTML file."""
        rows = [
            [name, rounded(value, 6), rounded(self.uncertainties[name], 2)] for name, value in self.parameters.items()
        ]
        found = Listing(["Parameter", "Value", "Standard error"], rows) if rows else "A connection with no model."
        judged: list[Part] = [
            "Each cycle is predicted from its measured start. The shaded ones took no part in the fit.",
            figures(self.held_out, _UNITS),
            self._draw(),
        ]
        title = f"Fit of {self.scenario.name} to {self._data.name}"
        save_page(
            Path(path),
            title,
            [
                Section("", [found, *(Banner("inconclusive", text) for text in self.doubts)]),
                Section("Held-out cycles", judged),
            ],
        )

    @styled
    def _draw(self) -> Figure:
        data, (figure, axes) = self._data, panels(len(self._curves))
        for panel, (title, (measured, predicted)) in zip(axes, self._curves.items(), strict=True):
            panel.plot(data.times, measured, color=GREY, linewidth=3, alpha=0.5, label="measured")
            panel.plot(data.times, predicted, color=BLUE, linewidth=1, label="fitted")
            panel.axvspan(data.times[data.cycles[data.fitted].start], data.times[-1], color=ORANGE, alpha=0.12)
            panel.set(title=plain(title), xlabel="time (s)")
        legend(axes[0])
        return figure


def fit(
    scenario: Scenario,
    data: str | os.PathLike[str] | Trajectory,
    parameters: Sequence[str] = (),
    *,
    progress: Callable[[int], object] = lambda runs: None,
) -> Fit:
    """Estimate the named xacro arguments from a CSV file or a run; with none named, estimate the connection."""
    measured = Measured(require_scenario(scenario), data)
    names = list(dict.fromkeys([parameters] if isinstance(parameters, str) else parameters))
    values, errors, curves = np.zeros(0), np.zeros(0), {}
    connection: Callable[[ArrayLike], Array]
    doubts = []
    if names:
        problem = Parametric(scenario, measured, names)
        unknowns, errors = problem.solve(progress)
        values, (poses, passive) = unknowns[: len(names)], problem.motion(unknowns)
        scenario, joints = with_arguments(scenario, names, values), scenario.robot.independent
        curves = {joints[i]: (measured.shapes[:, i], own) for i, own in zip(problem.passive, passive.T, strict=True)}

        def connection(shape: ArrayLike) -> Array:
            return reduce(scenario).connection(shape)

    elif scenario.free_base:
        connection = learned = Learned(measured)
        poses = learned.poses()
        if learned.partial:
            doubts.append("the strokes are so alike that the connection is known only along them; record varied ones")
    else:
        raise InputError(f"{scenario.name}: a robot on a fixed base has no connection; name a parameter to fit")
    unseen = slice(measured.cycles[measured.fitted].start, None)
    held_out: dict[str, float] = {"cycles": len(measured.cycles) - measured.fitted}
    if curves:
        held_out["joint_error"] = _rms(np.array([(seen - own)[unseen] for seen, own in curves.values()]))
    if scenario.free_base:
        smooth = measured.pose.curve(measured.times)
        restarts = [se2.compose(smooth[rows.start], se2.inverse(poses[rows.start])) for rows in measured.cycles]
        poses = np.vstack(
            [se2.compose(move, poses[rows]) for move, rows in zip(restarts, measured.cycles, strict=True)]
        )
        x, y, heading = (poses - measured.poses)[unseen].T
        way = float(np.linalg.norm((smooth[-1] - smooth[unseen.start])[:2])) / held_out["cycles"]
        held_out |= {"position_error": _rms(np.hypot(x, y)), "heading_error": _rms(heading), "displacement": way}
        curves = (
            dict(zip(("x (m)", "y (m)", "θ (rad)"), zip(measured.poses.T, poses.T, strict=True), strict=True)) | curves
        )
    misses = [(seen - own)[unseen] for seen, own in curves.values()]
    swings = [
        np.concatenate([seen[rows] - seen[rows.start] for rows in measured.cycles]) for seen, _ in curves.values()
    ]
    groups = [slice(2), slice(2, None)] if scenario.free_base else [slice(None)]
    if any(_rms(np.array(misses[group])) > _POOR * _rms(np.array(swings[group])) for group in groups):
        doubts.append("the held-out cycles are badly predicted; check the signs of the joints and the pose's frame")
    named = (dict(zip(names, column.tolist(), strict=True)) for column in (values, errors))
    return Fit(next(named), next(named), held_out, tuple(doubts), scenario, connection, measured, curves)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
