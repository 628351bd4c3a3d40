"""The HTML report of a sweep: its success rate, where it fails, plots of each metric, and the best successes."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.core.formatting import format_cell
from linkwright.reports.page import Banner, Part, ReportTable, Section, save_page, scenario_keys, scenario_notes
from linkwright.sweeps.failure_map import plot_failure_map
from linkwright.sweeps.key_axis import KeyAxis, coordinate
from linkwright.sweeps.metric_plots import TITLES, VERDICTS, plot_metrics
from linkwright.sweeps.point import COMPLETED, METRICS, status_kind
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
    own_metrics = [name for name in metadata["metrics"] if name not in METRICS]
    plotted = [*own_metrics, *TITLES]
    categories: dict[str, dict[str, int]] = {key: {} for key in metadata["textual"]}
    outcomes: Counter[str] = Counter()
    tally = SuccessTally(metadata)
    ranking = _Ranking(keys, own_metrics)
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
        values = {**row, "verdict": VERDICTS.index(row["verdict"]) if row["verdict"] else None}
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
        sections.append(Section("Metrics", [caption, plot_metrics(axes, metrics, success == 0)]))
    sections += ranking.sections()
    sections += [Section(title, [ReportTable([*keys, "status"], body)]) for title, body in failures.items() if body]
    scenario_parts: list[Part] = [scenario_keys(metadata["scenario"]), *scenario_notes(metadata["notes"])]
    sections.append(Section("The scenario that was varied", scenario_parts))
    save_page(path, f"Sweep of {metadata['name']}", sections)


class _Ranking:
    """The best of the rows that it is given. Of the user's metrics it keeps both ends, as either may be the best."""

    def __init__(self, keys: Sequence[str], own_metrics: Sequence[str]) -> None:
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
        for metric, (title, sign) in _RANKINGS.items():
            if body := [[format_cell(row[name], 5) for name in header] for row in self._best[metric, sign]]:
                sections.append(Section(f"{title}, among the successes", [ReportTable(header, body)]))
        return sections
