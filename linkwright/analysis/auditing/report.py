"""The HTML report of an audit, its display in a notebook, and its figure."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from linkwright.analysis.auditing.audit_line import AuditLine
from linkwright.analysis.auditing.horizon import SEPARATION_LIMIT, trajectory_errors
from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.result import AuditResult
from linkwright.analysis.auditing.variations import (
    DISTURBED,
    HALVED,
    OTHER_ENGINE,
    OTHER_ENGINE_HALVED,
    QUARTERED,
    ROTATED,
    SCATTER_RUNS,
    Variation,
)
from linkwright.analysis.notebook import notes_for_display
from linkwright.analysis.playback import playback_parts
from linkwright.analysis.summary import METRIC_UNITS
from linkwright.core.formatting import format_cell, rounded
from linkwright.reports.page import (
    Banner,
    Part,
    ReportTable,
    Section,
    notebook_html,
    save_page,
    scenario_keys,
    scenario_notes,
)
from linkwright.reports.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, panels, styled, widest_plane

_LOG_FLOOR = 1e-14  # a logarithmic axis cannot show zero
_STYLES: dict[Variation, dict[str, Any]] = {
    HALVED: {"color": BLUE},
    QUARTERED: {"color": BLUE, "linestyle": "--"},
    ROTATED: {"color": GREEN},
    DISTURBED: {"color": PURPLE},
    OTHER_ENGINE: {"color": ORANGE},
    OTHER_ENGINE_HALVED: {"color": ORANGE, "linestyle": "--"},
}
_SCATTER_STYLE: dict[str, Any] = {"color": GREY, "alpha": 0.5, "zorder": 1}
_MEANING = {
    "pass": "",
    "warn": "The warnings below say what to be careful with.",
    "fail": "Do not use this run: the error bars do not cover what failed.",
}


def save_audit(result: AuditResult, path: Path) -> None:
    """Write the report of an audit as one self-contained HTML file."""
    scenario, reference = result.scenario, result._reference
    settings = scenario.settings
    sections = [Section("", _opening(result)), Section("Metrics", _metric_parts(result))]
    if reference:
        sections.append(Section("Horizon", [_horizon_text(result), _audit_figure(result, reference)]))
    sections.append(Section("Tests", [_lines_table(result.lines)]))
    if reference:
        sections.append(Section("The runs", [_runs_table(result, reference)]))
    if events := result.run.events:
        sections.append(Section("Events", [ReportTable(["First time only"], [[event] for event in events])]))
    keys = scenario_keys(settings.plain(exclude_defaults=True, exclude={"description"}))
    sections.append(Section("Scenario", [keys, *scenario_notes(scenario.notes)]))
    save_page(path, f"Audit of {scenario.name}", sections, with_mujoco=True)


def audit_display(result: AuditResult) -> str:
    """Return the HTML that a notebook shows for an audit: the verdict, playback, metrics and what did not pass."""
    sections = [
        Section("", [*_opening(result), *notes_for_display(result.scenario)]),
        Section("Metrics", _metric_parts(result)),
    ]
    if lines := [line for line in result.lines if line.verdict != "pass"]:
        sections.append(Section("Tests that failed, warned or were skipped", [_lines_table(lines)]))
    return notebook_html(f"Audit of {result.scenario.name}", sections)


def _opening(result: AuditResult) -> list[Part]:
    """Return the description, the verdict, and the audited run playing."""
    banner = Banner(result.verdict, result.reason)
    return [result.scenario.settings.description, banner, _MEANING[result.verdict], *playback_parts(result.run)]


def _lines_table(lines: Iterable[AuditLine]) -> ReportTable:
    rows = [
        [_title(line.name), f"{_title(line.reason)}.", rounded(line.value, 2), line.limit, line.scale, line.verdict]
        for line in lines
    ]
    return ReportTable(["Test", "Finding", "Measured", "Limit", "As a fraction of", "Verdict"], rows)


def _title(text: str) -> str:
    return text[:1].upper() + text[1:]


def _metric_title(name: str) -> str:
    return _title(name.replace("_", " "))


def _metric_parts(result: AuditResult) -> list[Part]:
    rows = [
        [_metric_title(metric.name), metric.quantity, metric.source or None]
        + [rounded(metric.parts.get(part), 2) for part in ("step", "engine", "scatter")]
        + [metric.caveat]
        for metric in result.metrics.values()
    ]
    header = ["Metric", "Value", "Error mostly from", "Step", "Engine", "Scatter", ""]
    method = (
        "A bar holds the error of the time step, the difference between the engines, and the scatter of runs that "
        "should be the same. It does not cover an error in the robot's description, or one that both engines share."
    )
    return [ReportTable(header, rows), method]


def _horizon_text(result: AuditResult) -> str:
    line = next(line for line in result.lines if line.name == "horizon")
    return f"{_title(line.reason)}." if result.horizon is not None else f"The horizon is unknown, since {line.reason}."


def _runs_table(result: AuditResult, reference: ReferenceRun) -> ReportTable:
    """Return the metrics of every run, from which the bars were made."""
    names = list(reference.metrics)
    header = [_metric_title(name) + (f" ({METRIC_UNITS[name]})" if METRIC_UNITS[name] else "") for name in names]
    rows = [["Audited", *(format_cell(reference.metrics[name], 5) for name in names), ""]]
    for variation, run in result._variations.items():
        metrics = run.comparison.metrics if run.comparison else {}
        status = "" if run.comparison else run.status
        rows.append([_title(variation.name), *(format_cell(metrics.get(name), 5) for name in names), status])
    return ReportTable(["Run", *header, ""], rows)


def _style(variation: Variation) -> dict[str, Any]:
    if variation in SCATTER_RUNS:
        return {
            "linewidth": 0.8,
            "label": "rotated and disturbed" if variation == SCATTER_RUNS[0] else None,
        } | _SCATTER_STYLE
    return {"linewidth": 1.2, "label": variation.name} | _STYLES[variation]


@styled
def _audit_figure(result: AuditResult, reference: ReferenceRun) -> Figure:
    """Draw the path of every run, and how the error of the trajectory grows."""
    figure, (path_panel, error_panel) = panels(2, height=4.2)
    _plot_paths(path_panel, result, reference)
    for variation, errors in trajectory_errors(result._variations).items():
        shown = np.where(np.isfinite(errors), np.maximum(errors, _LOG_FLOOR), np.nan)
        error_panel.semilogy(reference.times[1:], shown[1:], **_style(variation))
    error_panel.axhline(SEPARATION_LIMIT, color=GREY, linestyle=":", label="a tenth of the robot's size")
    if result.horizon is not None and result.horizon < reference.times[-1]:
        error_panel.axvline(result.horizon, color=RED, linewidth=1, label="horizon")
    error_panel.set(title="Error of the trajectory", xlabel="time (s)", ylabel="largest of any link (robot sizes)")
    error_panel.yaxis.set(major_formatter="{x:.0e}", minor_locator=NullLocator())
    handles, labels = error_panel.get_legend_handles_labels()
    figure.legend([path_panel.lines[0], *handles], ["audited run", *labels], loc="outside lower center", ncols=5)
    return figure


def _plot_paths(panel: Any, result: AuditResult, reference: ReferenceRun) -> None:
    """Plot the centre of mass in the plane where it moves most or, if it moves along a line, against time."""
    curves = [(reference.path, {"color": "black", "linewidth": 2.2})]
    curves += [(run.comparison.path, _style(each)) for each, run in result._variations.items() if run.comparison]
    points = np.concatenate([path for path, _ in curves])
    extents, view_axes = np.ptp(points, axis=0), widest_plane(points / reference.size)
    is_straight = extents[view_axes].min() <= 0.01 * extents.max() or extents.max() < 0.01 * reference.size
    for path, style in curves:
        moved = path - reference.path[0]
        panel.plot(*((reference.times, moved[:, extents.argmax()]) if is_straight else moved[:, view_axes].T), **style)
    panel.set_title("Centre of mass, from its start")
    if is_straight:
        panel.set(xlabel="time (s)", ylabel=f"{'xyz'[extents.argmax()]} (m)")
    else:
        panel.set(xlabel=f"{'xyz'[view_axes[0]]} (m)", ylabel=f"{'xyz'[view_axes[1]]} (m)")
        panel.set_aspect("equal", "datalim")
