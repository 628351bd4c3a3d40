"""The HTML report of one cross-check, its display in a notebook, and its figure."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.checking.result import CheckResult, ComparedQuantity
from linkwright.analysis.notebook import notes_for_display
from linkwright.analysis.playback import playback_parts
from linkwright.core.arrays import Array
from linkwright.core.formatting import rounded
from linkwright.reports.page import (
    Banner,
    Part,
    ReportTable,
    Section,
    first_rows,
    notebook_html,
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
    escape_label,
    legend,
    panels,
    styled,
    widest_plane,
)
from linkwright.robots.scale import typical_length
from linkwright.trajectory import Trajectory

_LOG_FLOOR = 1e-16  # a logarithmic axis cannot show zero
_TITLE_WIDTH = 32  # characters that fit over a panel
_THEORY_STYLE: dict[str, Any] = {"color": ORANGE, "linewidth": 3.5, "label": "theory"}
_ENGINE_STYLE: dict[str, Any] = {"color": BLUE, "linewidth": 1.2, "label": "engine"}
_ROLE_STYLES = {
    "motion": ("motion", BLUE),
    "effort": ("drive efforts", GREEN),
    "force": ("constraint forces", PURPLE),
}


def save_check(result: CheckResult, path: Path) -> None:
    """Write the report of a cross-check as one self-contained HTML file."""
    scenario = result.scenario
    settings = scenario.settings
    sections = [Section("", [*_opening(result), check_figure(result), *scenario_notes(scenario.notes)])]
    if result.quantities:
        rule = (
            f"Each quantity must be within {settings.check.relative:g} of its size in this run, and the motion within "
            f"{settings.check.tolerance:g} m or rad. A quantity that stays at zero has the size of its kind. Where "
            "constraints are redundant, only the part of their forces that is unique is compared and drawn."
        )
        if not settings.check.extrapolate:
            rule += " The size and the error of an effort or force are means over the run."
        sections.append(Section("What was compared", [rule, _quantities_table(result.quantities)]))
    if result.order is not None or len(result.levels) > 1:
        method = (
            "The engine runs at shorter and shorter steps. While the motion is smooth its error is a polynomial in the "
            "step, so several runs can be extrapolated to a step of zero. Errors are the largest in the motion, in "
            "metres and radians."
        )
        if result.order is not None:
            method += f" The measured order is {result.order:.2f}."
        levels = [[rounded(level.step), rounded(level.raw), rounded(level.extrapolated)] for level in result.levels]
        sections.append(
            Section("Convergence", [method, ReportTable(["Step (s)", "Raw error", "Extrapolated error"], levels)])
        )
    final_poses = [[run.solver, *run.final.values()] for run in (_best_engine_run(result), result.theory) if run]
    sections.append(Section("Final pose", [ReportTable(["Solver", "xyz (m)", "rpy (rad)", "Joints"], final_poses)]))
    if events := result.finest.events:
        sections.append(
            Section("Events in the engine", [ReportTable(["First time only"], [[event] for event in events])])
        )
    sections.append(
        Section("Scenario", [scenario_keys(settings.plain(exclude_defaults=True, exclude={"description"}))])
    )
    save_page(path, _page_title(result), sections, settings.engine.backend == "mujoco")


def check_display(result: CheckResult) -> str:
    """Return the HTML that a notebook shows for a cross-check: the verdict, the playback and what was compared."""
    sections = [Section("", [*_opening(result), *notes_for_display(result.scenario)])]
    if result.quantities:
        worst_first = sorted(result.quantities, key=lambda quantity: quantity.error / quantity.allowed, reverse=True)
        parts = first_rows(_quantities_table(worst_first), "quantities")
        sections.append(Section("What was compared, the worst first", parts))
    return notebook_html(_page_title(result), sections)


def _page_title(result: CheckResult) -> str:
    return f"Engine against theory: {result.scenario.name} in {result.scenario.settings.engine.name}"


def _opening(result: CheckResult) -> list[Part]:
    """Return the description, the verdict, and the engine's run playing with the theory's as its ghost."""
    playback = playback_parts(_best_engine_run(result), result.theory)
    return [result.scenario.settings.description, Banner(result.verdict, result.reason), *playback]


def _quantities_table(quantities: Iterable[ComparedQuantity]) -> ReportTable:
    header = ["Quantity", "Unit", "Size", "Largest error", "Allowed", "Parts at (s)", "Within"]
    return ReportTable(header, [_quantity_row(quantity) for quantity in quantities])


def _quantity_row(quantity: ComparedQuantity) -> list[object]:
    if quantity.error <= quantity.allowed:
        status = "pass"
    elif quantity.parts_at is None:
        status = "not settled"
    else:
        status = "fail"
    numbers = [rounded(quantity.size), rounded(quantity.error), rounded(quantity.allowed)]
    return [_title(quantity.name), quantity.unit, *numbers, rounded(quantity.parts_at, 4), status]


def _title(name: str) -> str:
    name = name.removeprefix("the ")
    return name[0].upper() + name[1:]


def _best_engine_run(result: CheckResult) -> Trajectory:
    """The extrapolated run or, since that means nothing without convergence, the finest of an inconclusive check."""
    return result.finest if result.verdict == "inconclusive" else result.engine


@styled
def check_figure(result: CheckResult) -> Figure:
    """Draw the figure of a cross-check.

    The top row shows the path, one effort and one constraint force in both solvers. The bottom row shows the errors
    against time and against the step. If the theory does not apply, there is only the engine's path.
    """
    comparison = result.comparison
    if comparison is None:
        figure, (panel,) = panels(1)
        _plot_paths(panel, result)
        legend(panel)
        return figure
    candidates = [_signal_to_plot(result, comparison, "effort"), _signal_to_plot(result, comparison, "force")]
    force_signals = [index for index in candidates if index is not None]
    has_convergence = len(result.levels) > 1
    figure = Figure(figsize=(10.5, 6.4), layout="constrained")
    grid = figure.add_gridspec(2, 6)

    def add_row(row: int, count: int) -> list[Any]:
        width = 6 // count
        return [figure.add_subplot(grid[row, column * width : (column + 1) * width]) for column in range(count)]

    path_panel, *force_panels = add_row(0, 1 + len(force_signals))
    error_panels = add_row(1, 2 if has_convergence else 1)
    _plot_paths(path_panel, result)
    for panel, index in zip(force_panels, force_signals, strict=True):
        _plot_force(panel, result, comparison, index)
    _plot_error_over_time(error_panels[0], result, comparison)
    if has_convergence:
        _plot_convergence(error_panels[1], result)
    for panel in error_panels:
        # Minor ticks and typeset powers would take most of the time to draw.
        panel.yaxis.set(major_formatter="{x:.0e}", minor_locator=NullLocator())
    for panel in (path_panel, *force_panels, *error_panels):
        legend(panel)
    return figure


def _signal_to_plot(result: CheckResult, comparison: Comparison, role: Literal["effort", "force"]) -> int | None:
    """Of the signals in a role, pick the one furthest beyond what is allowed or, if none is, that varies most."""
    table = comparison.table(comparison.theory)[comparison.smooth]
    ranks = []
    for index, (signal, quantity) in enumerate(zip(comparison.signals, result.quantities, strict=True)):
        is_zero_in_both = comparison.is_zero[index] and quantity.parts_at is None
        if signal.role == role and len(table) and not is_zero_in_both:
            quartiles = np.percentile(table[:, signal.columns], (25, 75), axis=0)
            variation = np.ptp(quartiles, axis=0).max() / comparison.kinds[index]
            ranks.append((max(quantity.error / quantity.allowed, 1.0), variation, index))
    if not ranks:
        return None
    _, _, best_index = max(ranks)
    return best_index


def _plot_force(panel: Any, result: CheckResult, comparison: Comparison, index: int) -> None:
    """Plot one effort or constraint force in both solvers. A vector is plotted as its magnitude."""
    signal = comparison.signals[index]
    is_scalar = len(signal.columns) == 1
    times = comparison.theory.time[comparison.smooth]
    for run, style in ((comparison.theory, _THEORY_STYLE), (_best_engine_run(result), _ENGINE_STYLE)):
        table = comparison.table(run)[comparison.smooth]
        values = table[:, signal.columns[0]] if is_scalar else comparison.magnitudes(table)[:, index]
        panel.plot(times, values, **style)
    panel.update_datalim([(times[0], 0.0)])  # so that a constant force does not fill the panel with its noise
    divergence_time = result.quantities[index].parts_at
    if divergence_time is not None:
        panel.axvline(divergence_time, color=RED, linewidth=1, label="the solvers part")
    label = signal.role if is_scalar else "magnitude"
    title = textwrap.fill(_title(signal.name), _TITLE_WIDTH)
    panel.set(title=escape_label(title), xlabel="time (s)", ylabel=f"{label} ({signal.unit})")


def _plot_paths(panel: Any, result: CheckResult) -> None:
    """Plot the path of a free robot's root, or else of the link that moves most, in the plane where it moves most.

    A straight path is plotted against time instead.
    """
    robot = result.scenario.robot
    size = typical_length(robot, result.scenario.free_base)
    links = robot.links[:1] if result.scenario.free_base else robot.links

    def link_paths(run: Trajectory) -> list[Array]:
        pairs = zip(links, run.frames(), strict=False)
        return [frame.xyz if link is robot.links[0] else frame.point(link.com) for link, frame in pairs]

    extents = np.array([np.ptp(path, axis=0) for path in link_paths(result.finest)])
    link_index = int(extents.sum(axis=1).argmax())
    extent = extents[link_index]
    view_axes = widest_plane(link_paths(result.finest)[link_index] / size)
    is_straight = extent[view_axes].min() < 0.01 * extent.max()
    for run, style in ((result.theory, _THEORY_STYLE), (_best_engine_run(result), _ENGINE_STYLE)):
        if run:
            path = (link_paths(run)[link_index] / size).round(6) * size
            x, y = (run.time, path[:, extent.argmax()]) if is_straight else path[:, view_axes].T
            panel.plot(x, y, **style)
    panel.plot(x[0], y[0], "o", color=GREY, label="start")
    panel.set_title(f"Path of {escape_label(links[link_index].name)}")
    if is_straight:
        panel.set(xlabel="time (s)", ylabel=f"{'xyz'[extent.argmax()]} (m)")
    else:
        panel.set(xlabel=f"{'xyz'[view_axes[0]]} (m)", ylabel=f"{'xyz'[view_axes[1]]} (m)")
        panel.set_aspect("equal", "datalim")


def _plot_error_over_time(panel: Any, result: CheckResult, comparison: Comparison) -> None:
    """Plot the worst ratio of error to allowed error for the motion, the efforts and the constraint forces."""
    error_ratios = comparison.errors(comparison.table(_best_engine_run(result))) / comparison.allowed
    times = comparison.theory.time
    for role, (label, colour) in _ROLE_STYLES.items():
        indices = [index for index, signal in enumerate(comparison.signals) if signal.role == role]
        if not indices:
            continue
        rows = times > 0
        if role != "motion":
            rows &= comparison.smooth
        worst_ratios = error_ratios[rows][:, indices].max(axis=1)
        panel.semilogy(times[rows], np.maximum(worst_ratios, 1e-8), color=colour, label=label)
    panel.axhline(1.0, color=GREY, linestyle=":", label="allowed")
    divergence_times = [quantity.parts_at for quantity in result.quantities if quantity.parts_at is not None]
    if divergence_times:
        panel.axvline(min(divergence_times), color=RED, linewidth=1, label="the solvers part")
    if result.finest.events:
        event = result.finest.events[0]
        panel.axvline(event.time, color=RED, linewidth=1, linestyle="--", label=f"first {event.kind}")
    panel.set(title="Error over time", xlabel="time (s)", ylabel="error / allowed error")


def _plot_convergence(panel: Any, result: CheckResult) -> None:
    """Plot the raw and the extrapolated error of the motion against the engine's step."""
    levels = [(level.step, level.raw, level.extrapolated) for level in result.levels]
    steps, raw, extrapolated = np.array(levels, dtype=float).T
    panel.loglog(steps, np.maximum(raw, _LOG_FLOOR), "o-", color=GREY, label="raw")
    if result.engine is not result.finest:
        panel.loglog(steps, np.maximum(extrapolated, _LOG_FLOOR), "s-", color=BLUE, label="extrapolated")
    ticks = steps[:: 1 + len(steps) // 5]
    panel.set_xticks(ticks, [f"{1000 * step:.3g}" for step in ticks])
    panel.set_xticks([], minor=True)
    panel.axhline(result.scenario.settings.check.tolerance, color=GREY, linestyle=":", label="tolerance")
    panel.set(title="Convergence of the motion", xlabel="step (ms)", ylabel="error (m, rad)")
