"""The HTML report of a sweep: its success rate, where it fails, plots of each metric, and the best successes."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.analysis.summary import METRIC_UNITS
from linkwright.core.formatting import format_cell, with_error_bar
from linkwright.reports.page import Banner, Part, ReportTable, Section, save_page, scenario_keys, scenario_notes
from linkwright.sweeps.failure_map import plot_failure_map
from linkwright.sweeps.key_axis import KeyAxis, coordinate
from linkwright.sweeps.metric_plots import AUDIT_VERDICTS, TITLES, VERDICTS, plot_metrics
from linkwright.sweeps.point import COMPLETED, builtin_columns, status_kind
from linkwright.sweeps.success import NO_RATE, NOT_TRIED, SuccessTally, success_text

_RANKINGS = {"speed": ("Fastest", -1), "cost_of_transport": ("Cheapest to move", 1)}
"""For each metric that gets a table of the best points, the title, and the sign that makes the best the smallest."""
_MAX_BEST_ROWS = 5
_MAX_FAILED_ROWS = 20


def save_sweep_report(metadata: Mapping[str, Any], rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Write the report of a store's metadata and rows.

    There can be millions of rows, so they are read once and only their numbers are kept, packed as bytes.
    """
    keys = metadata["keys"]
    builtin = builtin_columns(metadata["solver"])
    own_metrics = [name for name in metadata["metrics"] if name not in builtin]
    plotted = [*own_metrics, *(name for name in TITLES if name in builtin)]
    with_bars = [name for name in plotted if f"{name}_error" in builtin]
    plotted += [f"{name}_error" for name in with_bars]
    verdicts = AUDIT_VERDICTS if with_bars else VERDICTS
    categories: dict[str, dict[str, int]] = {key: {} for key in metadata["textual"]}
    outcomes: Counter[str] = Counter()
    tally = SuccessTally(metadata)
    ranking = _Ranking(keys, own_metrics, is_audit=bool(with_bars))
    failures: dict[str, list[list[Any]]] = {"The first failures": [], "The first runs that were no success": []}
    errors, unsuccessful_runs = failures.values()
    packed_rows = []
    for row in rows:
        kind = status_kind(row["status"])
        tally.add(row)
        outcomes[(kind == "ok" and row["verdict"]) or kind] += 1
        if kind == "ok":
            ranking.add(row)
        elif len(listed := unsuccessful_runs if kind in COMPLETED else errors) < _MAX_FAILED_ROWS:
            listed.append([*(row[key] for key in keys), row["status"]])
        values = {**row, "verdict": verdicts.index(row["verdict"]) if row["verdict"] else None}
        numbers: list[float | None] = [None if kind in NOT_TRIED else kind == "ok"]
        numbers += [coordinate(row[key], categories.get(key)) for key in keys]
        packed_rows.append(np.array([*numbers, *(values[name] for name in plotted)], dtype=float).tobytes())

    success, *columns = np.frombuffer(b"".join(packed_rows)).reshape(len(packed_rows), -1).T
    axes = [KeyAxis(key, values, categories.get(key, {})) for key, values in zip(keys, columns, strict=False)]
    axes = [axis for axis in axes if len(axis.levels) > 1] or axes
    metrics = {
        name: np.where(np.isfinite(values), values, np.nan)
        for name, values in zip(plotted, columns[len(keys) :], strict=True)
        if np.isfinite(values).any()
    }
    bars = {name: metrics.pop(f"{name}_error") for name in with_bars if f"{name}_error" in metrics}

    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    headline = f"{len(packed_rows)} points by the {metadata['solver']}: {counts}"
    caveats = [Banner("warning", note) for note in metadata.get("caveats", ())]
    sections = [Section("", [Banner("fail" if errors else "finished", headline), *caveats])]
    parts: list[Part] = []
    if summary := tally.summary():
        parts = [f"{success_text(summary)}.", " ".join(summary["notes"])]
    elif tally.is_untested:
        parts = [f"Here a success is only a run that reached its end: {NO_RATE}."]
    if parts:
        if (success == 0).any():
            parts.append(plot_failure_map(axes, success))
        sections.append(Section("Success", parts))
    if metrics:
        caption = "Crosses mark the runs that were no success." if unsuccessful_runs else ""
        sections.append(Section("Metrics", [caption, plot_metrics(axes, metrics, success == 0, bars, verdicts)]))
    sections += ranking.sections()
    sections += [Section(title, [ReportTable([*keys, "status"], body)]) for title, body in failures.items() if body]
    scenario_parts: list[Part] = [scenario_keys(metadata["scenario"]), *scenario_notes(metadata["notes"])]
    sections.append(Section("The scenario that was varied", scenario_parts))
    save_page(path, f"Sweep of {metadata['name']}", sections, "mujoco" in metadata["versions"])


class _Ranking:
    """The best of the rows that it is given. Of the user's metrics it keeps both ends, as either may be the best."""

    def __init__(self, keys: Sequence[str], own_metrics: Sequence[str], is_audit: bool) -> None:
        self._is_audit = is_audit
        self._keys = keys
        self._own_metrics = own_metrics
        orders = [(metric, sign) for metric, (_, sign) in _RANKINGS.items()]
        orders += [(metric, sign) for metric in own_metrics for sign in (1, -1)]
        self._best: dict[tuple[str, int], list[Mapping[str, Any]]] = {order: [] for order in orders}

    def add(self, row: Mapping[str, Any]) -> None:
        for (metric, sign), best in self._best.items():
            if row[metric] is not None:
                best[:] = heapq.nsmallest(_MAX_BEST_ROWS, [*best, row], key=lambda each: sign * each[metric])

    def sections(self) -> list[Section]:
        sections = []
        extremes = [
            [metric, end, *(format_cell(row[name], 5) for name in (metric, *self._keys))]
            for metric in self._own_metrics
            for end, sign in (("lowest", 1), ("highest", -1))
            for row in self._best[metric, sign][:1]
        ]
        if extremes:
            table = ReportTable(["metric", "", "value", *self._keys], extremes)
            sections.append(Section("Your metrics, among the successes", [table]))
        header = [*self._keys, "speed", "displacement", "energy", "cost_of_transport", *self._own_metrics]
        if self._is_audit:
            header.append("verdict")
        for metric, (title, sign) in _RANKINGS.items():
            if body := [[self._cell(row, name) for name in header] for row in self._best[metric, sign]]:
                sections.append(Section(f"{title}, among the successes", [ReportTable(header, body)]))
        return sections

    def _cell(self, row: Mapping[str, Any], name: str) -> str:
        error = row.get(f"{name}_error") if self._is_audit and name in METRIC_UNITS else None
        return format_cell(row[name], 5) if error is None else with_error_bar(row[name], error)
