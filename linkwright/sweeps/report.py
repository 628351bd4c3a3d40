"""The HTML report of a sweep: its success rate, where it fails, plots of each metric, and the best successes.

A notebook shows a shorter form of it, with the first rows.
"""

import heapq
import math
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.analysis.summary import METRIC_UNITS
from linkwright.core.arrays import Array
from linkwright.core.formatting import format_cell, with_error_bar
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
from linkwright.sweeps.failure_map import plot_failure_map
from linkwright.sweeps.key_axis import KeyAxis, coordinate, need_bins
from linkwright.sweeps.metric_plots import AUDIT_VERDICTS, TITLES, VERDICTS, plot_metrics
from linkwright.sweeps.point import COMPLETED, builtin_columns, status_kind
from linkwright.sweeps.success import NO_RATE, NOT_TRIED, SuccessTally, success_text

_RANKINGS = {"speed": ("Fastest", -1), "cost_of_transport": ("Cheapest to move", 1)}
"""For each metric that gets a table of the best points, the title, and the sign that makes the best the smallest."""
_MAX_BEST_ROWS = 5
_MAX_FAILED_ROWS = 20
_FIRST_ROWS = 8
_FIRST_ROW_METRICS = ("speed", "displacement", "energy", "cost_of_transport", "verdict", "event")


class SweepReport:
    """The report of a store's metadata, and of its rows as they are added one by one.

    There can be millions of rows, so only their plotted numbers are kept, in one array.
    """

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        self._metadata = metadata
        self._keys = metadata["keys"]
        builtin = builtin_columns(metadata["solver"])
        own_metrics = [name for name in metadata["metrics"] if name not in builtin]
        metrics = [*own_metrics, *(name for name in TITLES if name in builtin)]
        self._with_bars = [name for name in metrics if f"{name}_error" in builtin]
        self._plotted = [*metrics, *(f"{name}_error" for name in self._with_bars)]
        self._verdicts = AUDIT_VERDICTS if self._with_bars else VERDICTS
        self._categories: dict[str, dict[str, int]] = {key: {} for key in metadata["textual"]}
        self._outcomes: Counter[str] = Counter()
        self._tally = SuccessTally(metadata)
        self._ranking = _Ranking(self._keys, own_metrics, is_audit=bool(self._with_bars))
        self._own_metrics = own_metrics
        self._first_rows: list[Mapping[str, Any]] = []
        self._errors: list[list[Any]] = []
        self._unsuccessful_runs: list[list[Any]] = []
        self._numbers = array("d")
        """For each row in turn: whether it is a success, the coordinate of each key, and each plotted column."""

    def add(self, row: Mapping[str, Any]) -> None:
        kind = status_kind(row["status"])
        self._tally.add(row)
        if len(self._first_rows) < _FIRST_ROWS:
            self._first_rows.append(row)
        self._outcomes[(kind == "ok" and row["verdict"]) or kind] += 1
        if kind == "ok":
            self._ranking.add(row)
        elif kind != "pending":
            listed = self._unsuccessful_runs if kind in COMPLETED else self._errors
            if len(listed) < _MAX_FAILED_ROWS:
                listed.append([*(row[key] for key in self._keys), row["status"]])
        verdict = self._verdicts.index(row["verdict"]) if row["verdict"] else None
        numbers: list[float | None] = [None if kind in NOT_TRIED else kind == "ok"]
        numbers += [coordinate(row[key], self._categories.get(key)) for key in self._keys]
        numbers += [verdict if name == "verdict" else row[name] for name in self._plotted]
        self._numbers.extend([math.nan if number is None else number for number in numbers])

    def save(self, path: Path) -> None:
        metadata = self._metadata
        sections = [Section("", self._banners()), *self._plot_sections(), *self._ranking.sections()]
        sections += self._failure_sections()
        scenario_parts: list[Part] = [scenario_keys(metadata["scenario"]), *scenario_notes(metadata["notes"])]
        sections.append(Section("The scenario that was varied", scenario_parts))
        save_page(path, f"Sweep of {metadata['name']}", sections, "mujoco" in metadata["versions"])

    def display(self) -> str:
        """Return the HTML that a notebook shows: the counts by status, the first rows, the plots and the failures."""
        opening: list[Part] = [*self._banners(), *self._first_row_parts(), *scenario_notes(self._metadata["notes"])]
        sections = [Section("", opening), *self._plot_sections()]
        if self._outcomes.total() > _FIRST_ROWS:
            sections += self._failure_sections()
        return notebook_html(f"Sweep of {self._metadata['name']}", sections)

    def _banners(self) -> list[Banner]:
        counts = ", ".join(f"{count} {outcome}" for outcome, count in self._outcomes.items())
        headline = f"{self._outcomes.total()} points by the {self._metadata['solver']}: {counts or 'none'}"
        progress = "unfinished" if self._outcomes["pending"] else "finished"
        caveats = [Banner("warning", note) for note in self._metadata.get("caveats", ())]
        return [Banner("fail" if self._errors else progress, headline), *caveats]

    def _first_row_parts(self) -> list[Part]:
        rows, total = self._first_rows, self._outcomes.total()
        metrics = [
            name for name in (*self._own_metrics, *_FIRST_ROW_METRICS) if any(row[name] is not None for row in rows)
        ]
        header = [*self._keys, "status", *metrics]
        table = ReportTable(header, [[self._ranking.cell(row, name) for name in header] for row in rows])
        return [table, f"These are the first {len(rows)} of {total:,} points." if total > len(rows) else ""]

    def _plot_sections(self) -> list[Section]:
        keys = self._keys
        success, *columns = np.frombuffer(self._numbers).reshape(-1, 1 + len(keys) + len(self._plotted)).T
        axes = [KeyAxis(key, values, self._categories.get(key, {})) for key, values in zip(keys, columns, strict=False)]
        axes = [axis for axis in axes if len(axis.levels) > 1] or axes
        return self._success_sections(axes, success) + self._metric_sections(axes, success, columns[len(keys) :])

    def _failure_sections(self) -> list[Section]:
        failures = {"The first failures": self._errors, "The first runs that were no success": self._unsuccessful_runs}
        header = [*self._keys, "status"]
        return [Section(title, [ReportTable(header, body)]) for title, body in failures.items() if body]

    def _success_sections(self, axes: Sequence[KeyAxis], success: Array) -> list[Section]:
        parts: list[Part]
        if summary := self._tally.summary():
            parts = [f"{success_text(summary)}.", " ".join(summary["notes"])]
        elif self._tally.is_untested:
            parts = [f"Here a success is only a run that reached its end: {NO_RATE}."]
        else:
            return []
        if (success == 0).any():
            parts.append(plot_failure_map(axes, success))
        return [Section("Success", parts)]

    def _metric_sections(self, axes: Sequence[KeyAxis], success: Array, columns: Sequence[Array]) -> list[Section]:
        metrics = {
            name: np.where(np.isfinite(values), values, np.nan)
            for name, values in zip(self._plotted, columns, strict=True)
            if np.isfinite(values).any()
        }
        bars = {name: metrics.pop(f"{name}_error") for name in self._with_bars if f"{name}_error" in metrics}
        if not metrics:
            return []
        of_verdicts = ", or their worst verdict" if "verdict" in metrics else ""
        binning = f"Each cell shows the mean of the points in it{of_verdicts}." if need_bins(axes) else ""
        crosses = "Crosses mark the runs that were no success." if self._unsuccessful_runs else ""
        figure = plot_metrics(axes, metrics, success == 0, bars, self._verdicts)
        return [Section("Metrics", [binning, crosses, figure])]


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
            if row[metric] is None:
                continue
            if len(best) < _MAX_BEST_ROWS or sign * row[metric] < sign * best[-1][metric]:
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
            if body := [[self.cell(row, name) for name in header] for row in self._best[metric, sign]]:
                sections.append(Section(f"{title}, among the successes", [ReportTable(header, body)]))
        return sections

    def cell(self, row: Mapping[str, Any], name: str) -> str:
        """Format one value of a row, with its error bar if it has one."""
        error = row.get(f"{name}_error") if self._is_audit and name in METRIC_UNITS else None
        return format_cell(row[name], 5) if error is None else with_error_bar(row[name], error)
