"""The report of one cross-check."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.result import CheckResult, Quantity
from linkwright.core.arrays import Array
from linkwright.core.formatting import rounded
from linkwright.reports.page import (
    Banner,
    Listing,
    Part,
    Section,
    save_page,
    scenario_keys,
    scenario_notes,
)
from linkwright.reports.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    legend,
    panels,
    plain,
    styled,
    widest_plane,
)
from linkwright.robots.scale import typical_length
from linkwright.trajectory import Trajectory

_FLOOR = 1e-16  # a logarithmic axis cannot show zero
_THEORY: dict[str, Any] = {"color": ORANGE, "linewidth": 3.5, "label": "theory"}
_ENGINE: dict[str, Any] = {"color": BLUE, "linewidth": 1.2, "label": "engine"}
_ROLES = {"motion": ("motion", BLUE), "effort": ("drive efforts", GREEN), "force": ("constraint forces", PURPLE)}


def save_check(result: CheckResult, path: Path) -> None:
    scenario, settings = result.scenario, result.scenario.settings
    summary: list[Part] = [settings.description, Banner(result.verdict, result.reason), check_figure(result)]
    sections = [Section("", [*summary, *scenario_notes(scenario.notes)])]
    if result.quantities:
        rule = (
            f"Each quantity must be within {settings.check.relative:g} of its size in this run, and the motion within "
            f"{settings.check.tolerance:g} m or rad. A quantity that stays at zero has the size of its kind. Where "
            "constraints are redundant, only the part of their forces that is unique is compared and drawn."
        )
        if not settings.check.extrapolate:
            rule += " The size and the error of an effort or force are means over the run."
        header = ["Quantity", "Unit", "Size", "Largest error", "Allowed", "Parts at (s)", "Within"]
        sections.append(Section("What was compared", [rule, Listing(header, list(map(_line, result.quantities)))]))
    if result.order is not None or len(result.levels) > 1:
        method = (
            "The engine runs at shorter and shorter steps. While the motion is smooth its error is a polynomial in the "
            "step, so several runs can be extrapolated to a step of zero. Errors are the largest in the motion, in "
            "metres and radians." + ("" if result.order is None else f" The measured order is {result.order:.2f}.")
        )
        levels = [[rounded(value) for value in vars(level).values()] for level in result.levels]
        sections.append(
            Section("Convergence", [method, Listing(["Step (s)", "Raw error", "Extrapolated error"], levels)])
        )
    finals = [[run.solver, *run.final.values()] for run in (_trusted(result), result.theory) if run]
    sections.append(Section("Final pose", [Listing(["Solver", "xyz (m)", "rpy (rad)", "Joints"], finals)]))
    if events := result.finest.events:
        sections.append(Section("Events in the engine", [Listing(["First time only"], [[event] for event in events])]))
    sections.append(
        Section("Scenario", [scenario_keys(settings.plain(exclude_defaults=True, exclude={"description"}))])
    )
    save_page(path, f"Engine against theory: {scenario.name}", sections)


def _line(quantity: Quantity) -> list[object]:
    figures = map(rounded, (quantity.size, quantity.error, quantity.allowed))
    within = "pass" if quantity.error <= quantity.allowed else "not settled" if quantity.parts_at is None else "fail"
    return [_title(quantity.name), quantity.unit, *figures, rounded(quantity.parts_at, 4), within]


def _title(name: str) -> str:
    name = name.removeprefix("the ")
    return name[0].upper() + name[1:]


def _trusted(result: CheckResult) -> Trajectory:
    """Without convergence, an extrapolation means nothing."""
    return result.finest if result.verdict == "inconclusive" else result.engine


@styled
def check_figure(result: CheckResult) -> Figure:
    """The path, an effort and a constraint force in both solvers; the errors over time, and against the step."""
    if not (comparison := result.comparison):
        figure, (panel,) = panels(1)
        _paths(panel, result)
        legend(panel)
        return figure
    shown = [signal for role in ("effort", "force") if (signal := _most_telling(result, comparison, role)) is not None]
    converges = len(result.levels) > 1
    figure = Figure(figsize=(10.5, 6.4), layout="constrained")
    grid = figure.add_gridspec(2, 6)
    axes = [
        figure.add_subplot(grid[row, column * 6 // count : (column + 1) * 6 // count])
        for row, count in enumerate((1 + len(shown), 1 + converges))
        for column in range(count)
    ]
    _paths(axes[0], result)
    for panel, signal in zip(axes[1:], shown, strict=False):
        _force(panel, result, comparison, signal)
    _error_over_time(axes[1 + len(shown)], result, comparison)
    if converges:
        _convergence(axes[-1], result)
    for panel in axes[1 + len(shown) :]:
        # Minor ticks and typeset powers would take most of the time to draw.
        panel.yaxis.set(major_formatter="{x:.0e}", minor_locator=NullLocator())
    for panel in axes:
        legend(panel)
    return figure


def _most_telling(result: CheckResult, comparison: Comparison, role: str) -> int | None:
    """Of the signals in a role, the one that is furthest beyond what is allowed or, if none is, that varies most."""
    table = comparison.table(comparison.theory)[comparison.smooth]
    ranks = []
    for number, (signal, quantity) in enumerate(zip(comparison.signals, result.quantities, strict=True)):
        if signal.role == role and len(table) and not (comparison.is_zero[number] and quantity.parts_at is None):
            quartiles = np.percentile(table[:, signal.columns], (25, 75), axis=0)
            variation = np.ptp(quartiles, axis=0).max() / comparison.kinds[number]
            ranks.append((max(quantity.error / quantity.allowed, 1.0), variation, number))
    return max(ranks)[2] if ranks else None


def _force(panel: Any, result: CheckResult, comparison: Comparison, number: int) -> None:
    signal, times = comparison.signals[number], comparison.theory.time[comparison.smooth]
    for run, look in ((comparison.theory, _THEORY), (_trusted(result), _ENGINE)):
        table = comparison.table(run)[comparison.smooth]
        values = table[:, signal.columns[0]] if len(signal.columns) == 1 else comparison.magnitudes(table)[:, number]
        panel.plot(times, values, **look)
    panel.update_datalim([(times[0], 0.0)])  # so that a constant force does not fill the panel with its noise
    if (time := result.quantities[number].parts_at) is not None:
        panel.axvline(time, color=RED, linewidth=1, label="the solvers part")
    kind = "effort" if signal.role == "effort" else "force" if len(signal.columns) == 1 else "magnitude"
    panel.set(title=plain(_title(signal.name)), xlabel="time (s)", ylabel=f"{kind} ({signal.unit})")


def _paths(panel: Any, result: CheckResult) -> None:
    """A free robot's root, or else the link that moves most, seen in the plane where it moves most."""
    robot = result.scenario.robot
    size = typical_length(robot, result.scenario.free_base)
    links = robot.links[:1] if result.scenario.free_base else robot.links

    def centres(run: Trajectory) -> list[Array]:
        pairs = zip(links, run.frames(), strict=False)
        return [frame.xyz if link is robot.links[0] else frame.point(link.com) for link, frame in pairs]

    spreads = np.array([np.ptp(path, axis=0) for path in centres(result.finest)])
    link = int(spreads.sum(axis=1).argmax())
    shown = widest_plane(centres(result.finest)[link] / size)
    straight = spreads[link][shown].min() < 0.01 * spreads[link].max()
    for run, look in ((result.theory, _THEORY), (_trusted(result), _ENGINE)):
        if run:
            path = (centres(run)[link] / size).round(6) * size
            x, y = (run.time, path[:, spreads[link].argmax()]) if straight else path[:, shown].T
            panel.plot(x, y, **look)
    panel.plot(x[0], y[0], "o", color=GREY, label="start")
    panel.set_title(f"Path of {plain(links[link].name)}")
    if straight:
        panel.set(xlabel="time (s)", ylabel=f"{'xyz'[spreads[link].argmax()]} (m)")
    else:
        panel.set(xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)")
        panel.set_aspect("equal", "datalim")


def _error_over_time(panel: Any, result: CheckResult, comparison: Comparison) -> None:
    shares = comparison.errors(comparison.table(_trusted(result))) / comparison.allowed
    times = comparison.theory.time
    for role, (label, colour) in _ROLES.items():
        if numbers := [number for number, signal in enumerate(comparison.signals) if signal.role == role]:
            rows = (times > 0) & (comparison.smooth | (role == "motion"))
            panel.semilogy(
                times[rows], np.maximum(shares[rows][:, numbers].max(axis=1), 1e-8), color=colour, label=label
            )
    panel.axhline(1.0, color=GREY, linestyle=":", label="allowed")
    if partings := [quantity.parts_at for quantity in result.quantities if quantity.parts_at is not None]:
        panel.axvline(min(partings), color=RED, linewidth=1, label="the solvers part")
    for event in result.finest.events[:1]:
        panel.axvline(event.time, color=RED, linewidth=1, linestyle="--", label=f"first {event.kind}")
    panel.set(title="Error over time", xlabel="time (s)", ylabel="error / allowed error")


def _convergence(panel: Any, result: CheckResult) -> None:
    steps, raw, extrapolated = np.array([list(vars(level).values()) for level in result.levels], dtype=float).T
    panel.loglog(steps, np.maximum(raw, _FLOOR), "o-", color=GREY, label="raw")
    if result.engine is not result.finest:
        panel.loglog(steps, np.maximum(extrapolated, _FLOOR), "s-", color=BLUE, label="extrapolated")
    ticks = steps[:: 1 + len(steps) // 5]
    panel.set_xticks(ticks, [f"{1000 * step:.3g}" for step in ticks])
    panel.set_xticks([], minor=True)
    panel.axhline(result.scenario.settings.check.tolerance, color=GREY, linestyle=":", label="tolerance")
    panel.set(title="Convergence of the motion", xlabel="step (ms)", ylabel="error (m, rad)")
