"""`pareto_front`: the steady gaits of least cost of transport, from the fastest down."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.gaits.steady_optimum.optimum import SteadyOptimum, begin_search, best_gait, checked_aim
from linkwright.analysis.steady.report import warning_banners
from linkwright.core.arguments import require_count
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError, reason_of
from linkwright.core.formatting import format_cell
from linkwright.reports.page import ReportTable, Section, save_page
from linkwright.reports.style import BLUE, escape_label, legend, panels, series_style, styled
from linkwright.scenario import Scenario

_MOST_POINTS = 50
_LEAST_SAVING = 1e-3  # the share of the cost that a slower gait must save to be on the front


@dataclass(frozen=True, eq=False, repr=False)
class ParetoFront:
    """The result of `pareto_front`: steady gaits of which each is slower and cheaper than the one before."""

    optima: Sequence[SteadyOptimum]
    """The gaits, fastest first."""
    warnings: tuple[str, ...]
    """Why there are fewer than were asked for, and the gaits' own warnings."""

    def __repr__(self) -> str:
        return f"<ParetoFront of {self.optima[0].scenario.name}: {len(self.optima)} gaits>"

    @property
    def speeds(self) -> Array:
        """The speed of each gait, in m/s."""
        return np.array([optimum.gait.speed for optimum in self.optima])

    @property
    def costs(self) -> Array:
        """The cost of transport of each gait."""
        return np.array([optimum.gait.cost_of_transport for optimum in self.optima], dtype=float)

    def as_dict(self) -> dict[str, Any]:
        """Run every gait in the engine. Return their `as_dict()` as "points", and "confirmed" and "warnings"."""
        points = [optimum.as_dict() for optimum in self.optima]
        return {
            "points": points,
            "confirmed": all(each["confirmed"] for each in points),
            "warnings": list(self.warnings),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Confirm every gait in the engine, and write a report to `path` as one HTML file, replacing any that exists.

        Raises:
            InputError: The file cannot be written.
        """
        header = [
            "Gait",
            "Speed (m/s)",
            "Cost of transport",
            "Effort",
            *self.optima[0].free,
            "In the engine",
            "Confirmed",
        ]
        rows = []
        for number, point in enumerate(self.as_dict()["points"], 1):
            values = [
                *(point["steady"][key] for key in ("speed", "cost_of_transport", "effort")),
                *point["free"].values(),
            ]
            status = "pass" if point["confirmed"] else "fail"
            rows.append([number, *(format_cell(value, 5) for value in values), point["reason"], status])
        parts = [*warning_banners(self.warnings), _draw(self), ReportTable(header, rows)]
        save_page(Path(path), f"Speed against cost for {self.optima[0].scenario.name}", [Section("", parts)])


@styled
def _draw(front: ParetoFront) -> Figure:
    """Plot the front, and the first driven joint's motion in each of its gaits."""
    figure, (costs, strokes) = panels(2, height=4.0)
    costs.plot(front.speeds, front.costs, "o-", color=BLUE)
    costs.set(title="The least cost at each speed", xlabel="speed (m/s)", ylabel="cost of transport")
    joint = front.optima[0].scenario.drive.joints[0]
    for number, optimum in enumerate(front.optima):
        run = optimum.gait.run
        label = f"{number + 1}: {optimum.gait.speed:.3g} m/s"
        strokes.plot(run.time / run.time[-1], run.joint(joint), label=label, **series_style(number, len(front.optima)))
    strokes.set(title=f"Position of {escape_label(joint)}", xlabel="share of the period", ylabel="rad, m")
    legend(strokes)
    return figure


def pareto_front(
    scenario: Scenario,
    points: int = 6,
    order: int = 3,
    *,
    effort: float | None = None,
    free: Mapping[str, Sequence[float] | Array] | None = None,
    max_excursion: float = 2.5,
    direction: float | None = None,
    progress: Callable[[int, float], object] = lambda iteration, value: None,
) -> ParetoFront:
    """Find the steady gaits that trade speed against cost of transport best.

    The first is the fastest within the `effort`. The others have the least cost at speeds that fall from there in
    equal steps towards zero, and each search starts from the gait before. All go straight.

    Args:
        scenario: As for `optimize` with `steady=True`, as are the arguments after `points`.
        points: The number of gaits, from 2 to 50. There are fewer if going slower stops saving anything.
        order: The number of harmonics, from 1 to 30.
        effort: An upper bound on the time average of Σ τ². By default it is the starting gait's.
        free: Parameters to optimise too, each with its (lowest, highest) value. Each gait gets its own values.
        max_excursion: How far a joint without position limits may move from its mean in the starting gait, in rad.
        direction: The angle of the displacement from the starting heading, in rad. By default it is any.
        progress: A function that is called after each iteration, with its number and the value of the objective.

    Returns:
        The gaits, fastest first.

    Raises:
        InputError: An argument is wrong.
        TheoryError: The starting gait has no steady cycle, or the theory does not model the scenario.
        SimulationError: No gait near it goes straight within the limits.
    """
    require_count("points", points, 2, _MOST_POINTS)
    aim = checked_aim("speed", direction, effort, None)
    search = begin_search(scenario, order, effort, free, max_excursion)
    aim = search.completed(aim)
    optima = [best_gait(search, aim, progress)]
    warnings = []
    for speed in optima[0].objective * (1 - np.arange(1, points) / points):
        try:
            optimum = best_gait(search, replace(aim, objective="cost_of_transport", min_speed=float(speed)), progress)
        except SimulationError as error:
            warnings.append(f"at {speed:.4g} m/s: {reason_of(error, scenario.name)}")
            continue
        if optimum.objective > (1 - _LEAST_SAVING) * (optima[-1].gait.cost_of_transport or 0.0):
            warnings.append(
                f"no gait that was found below {optima[-1].gait.speed:.4g} m/s is cheaper, so the front ends"
            )
            break
        optima = [kept for kept in optima if kept.gait.speed > optimum.gait.speed] + [optimum]
    own = [f"gait {number}: {text}" for number, optimum in enumerate(optima, 1) for text in optimum.warnings]
    return ParetoFront(tuple(optima), (*warnings, *own))
