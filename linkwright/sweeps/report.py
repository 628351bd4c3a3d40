"""The HTML report of a sweep: plots of each metric, the best points, and the first failures."""

import heapq
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure

from linkwright.core.arrays import Array
from linkwright.core.formatting import format_cell
from linkwright.reports.page import Banner, Part, ReportTable, Section, save_page, scenario_keys, scenario_notes
from linkwright.reports.style import BLUE, GREEN, ORANGE, RED, escape_label, panels, styled
from linkwright.sweeps.plan import unwrap_single
from linkwright.sweeps.point import status_kind

_NUMERIC_TITLES = {
    "displacement": "Displacement (m)",
    "speed": "Speed (m/s)",
    "forward": "Forward (m)",
    "rotation": "Rotation (rad)",
    "energy": "Energy (J)",
    "cost_of_transport": "Cost of transport",
    "slip": "Slip (m)",
    "difference": "Engine against theory (m, rad)",
}
_TITLES = _NUMERIC_TITLES | {"verdict": "Verdict"}
_VERDICTS = ["agree", "inconclusive", "disagree"]  # plotted as 0, 1 and 2
_RANKINGS = {"speed": ("Fastest", -1), "cost_of_transport": ("Cheapest to move", 1)}
"""For each metric that gets a table of the best points, the title, and the sign that makes the best the smallest."""
_MAX_BEST_ROWS = 5
_MAX_FAILED_ROWS = 20
_MAX_PLOTTED_KEYS = 6
_MAX_HEAT_MAP_SIDE = 200  # cells


def save_sweep_report(metadata: Mapping[str, Any], rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Write the report of a store's metadata and rows.

    There can be millions of rows, so they are read once and only their numbers are kept, packed as bytes.
    """
    keys = metadata["keys"]
    categories: dict[str, dict[str, int]] = {key: {} for key in metadata["textual"]}
    status_counts: Counter[str] = Counter()
    best_rows: dict[str, list[Mapping[str, Any]]] = {metric: [] for metric in _RANKINGS}
    failures: list[list[Any]] = []
    packed_rows = []
    for row in rows:
        status_counts[row["verdict"] or status_kind(row["status"])] += 1
        if row["status"] != "ok" and len(failures) < _MAX_FAILED_ROWS:
            failures.append([*(row[key] for key in keys), row["status"]])
        for metric, (_, sign) in _RANKINGS.items():
            if row[metric] is not None:
                candidates = [*best_rows[metric], row]
                best_rows[metric] = heapq.nsmallest(_MAX_BEST_ROWS, candidates, key=lambda each: sign * each[metric])
        numbers = [_coordinate(row[key], categories.get(key)) for key in keys]
        numbers += [row[metric] for metric in _NUMERIC_TITLES]
        verdict = _VERDICTS.index(row["verdict"]) if row["verdict"] else None
        packed_rows.append(np.array([*numbers, verdict], dtype=float).tobytes())

    columns = np.frombuffer(b"".join(packed_rows)).reshape(len(packed_rows), -1).T
    key_columns, metric_columns = columns[: len(keys)], columns[len(keys) :]
    axes = [_KeyAxis(key, values, categories.get(key, {})) for key, values in zip(keys, key_columns, strict=True)]
    metrics = {name: values for name, values in zip(_TITLES, metric_columns, strict=True) if np.isfinite(values).any()}

    counts = ", ".join(f"{count} {status}" for status, count in status_counts.items())
    headline = f"{len(packed_rows)} points by the {metadata['solver']}: {counts}"
    summary: list[Part] = [Banner("fail" if failures else "finished", headline)]
    if metrics:
        varying_axes = [axis for axis in axes if len(axis.levels) > 1]
        summary.append(_plot_metrics(varying_axes or axes, metrics))
    sections = [Section("", summary)]

    header = [*keys, "speed", "displacement", "energy", "cost_of_transport"]
    for metric, (title, _) in _RANKINGS.items():
        if best_rows[metric]:
            body = [[format_cell(row[name], 5) for name in header] for row in best_rows[metric]]
            sections.append(Section(title, [ReportTable(header, body)]))
    if failures:
        sections.append(Section("The first failures", [ReportTable([*keys, "status"], failures)]))
    scenario_parts: list[Part] = [scenario_keys(metadata["scenario"]), *scenario_notes(metadata["notes"])]
    sections.append(Section("The scenario that was varied", scenario_parts))
    save_page(path, f"Sweep of {metadata['name']}", sections)


def _coordinate(value: Any, categories: dict[str, int] | None) -> float:
    """Return where a key's value is plotted.

    For a numeric key, `categories` is None and this is the value itself. Otherwise it is the value's number in
    `categories`, to which a new value is added.
    """
    value = unwrap_single(value)
    if categories is None:
        return np.nan if value is None else value
    label = value if isinstance(value, str) else json.dumps(value)
    return categories.setdefault(label, len(categories))


class _KeyAxis:
    """A varied key as the axis of a plot."""

    def __init__(self, key: str, values: Array, categories: Iterable[str]) -> None:
        self.name = escape_label(key)
        self.values = values
        """The coordinate of each point."""
        self._category_labels = [escape_label(category[:24]) for category in categories]
        # The distinct values in ascending order, and each point's index among them.
        self.levels, self.level_indices = np.unique(values, return_inverse=True)

    def decorate(self, axis: Any, by_level: bool) -> None:
        """Set a Matplotlib axis's label, ticks and scale. `by_level` means that it plots `level_indices`."""
        axis.set_label_text(self.name)
        if len(self._category_labels) == len(self.levels):
            _set_ticks(axis, self._category_labels, max_gaps=15, rotation=30)
        elif by_level:
            _set_ticks(axis, [f"{level:.3g}" for level in self.levels], max_gaps=7, rotation=0)
        elif self._is_log_spaced():
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})

    def _is_log_spaced(self) -> bool:
        low, high = self.levels[0], self.levels[-1]
        return bool(low > 0 and high > 30 * low and np.median(self.levels) < high / 5)


def _set_ticks(axis: Any, labels: Sequence[str], max_gaps: int, rotation: float) -> None:
    """Put the labels at 0, 1, 2…, skipping some if there are too many."""
    stride = 1 + (len(labels) - 1) // max_gaps
    axis.set_ticks(range(0, len(labels), stride), labels[::stride], rotation=rotation)


@styled
def _plot_metrics(axes: Sequence[_KeyAxis], metrics: Mapping[str, Array]) -> Figure:
    """Plot curves for one key, heat maps for two, and for more a scatter plot of each metric against each key."""
    if len(axes) == 2:
        x_axis, y_axis = axes
        figure, plots = panels(len(metrics))
        for panel, (name, values) in zip(plots, metrics.items(), strict=True):
            _plot_heat_map(panel, x_axis, y_axis, name, values)
        return figure

    axes = axes[:_MAX_PLOTTED_KEYS]
    single_key = len(axes) == 1
    pairs = [(axis, name) for name in metrics for axis in axes]
    figure, plots = panels(len(pairs), 3 if single_key else len(axes), height=2.6)
    for panel, (axis, name) in zip(plots, pairs, strict=True):
        order = np.argsort(axis.values)
        line_style = ".-" if single_key and name != "verdict" else "."
        panel.plot(
            axis.values[order], metrics[name][order], line_style, color=BLUE, markersize=4, rasterized=len(order) > 500
        )
        panel.set_title(_TITLES[name])
        axis.decorate(panel.xaxis, by_level=False)
        if name == "verdict":
            panel.set_yticks(range(len(_VERDICTS)), _VERDICTS)
    return figure


def _plot_heat_map(panel: Any, x_axis: _KeyAxis, y_axis: _KeyAxis, name: str, values: Array) -> None:
    """Plot a metric over two keys: as cells if the points fill at least half of a grid, and otherwise as dots."""
    low, high = np.nanmin(values), np.nanmax(values)
    colours: dict[str, Any] = {"cmap": "viridis"}
    if name == "verdict":
        colours = {"cmap": ListedColormap([GREEN, ORANGE, RED]), "norm": Normalize(-0.5, 2.5)}
    elif low < 0 < high:
        largest = max(high, -low)
        colours = {"cmap": "RdBu_r", "norm": Normalize(-largest, largest)}
    elif high > 1e3 * low > 0:
        colours["norm"] = LogNorm()

    rows, columns = len(y_axis.levels), len(x_axis.levels)
    is_grid = max(rows, columns) <= _MAX_HEAT_MAP_SIDE and rows * columns <= 2 * len(values)
    if is_grid:
        cells = np.full((rows, columns), np.nan)
        cells[y_axis.level_indices, x_axis.level_indices] = values
        artist = panel.imshow(cells, origin="lower", aspect="auto", interpolation="nearest", **colours)
    else:
        artist = panel.scatter(x_axis.values, y_axis.values, s=14, c=values, rasterized=True, **colours)
    colour_bar = panel.figure.colorbar(artist, ax=panel)
    if name == "verdict":
        colour_bar.set_ticks(range(len(_VERDICTS)), labels=_VERDICTS)
    panel.set_title(_TITLES[name])
    panel.grid(False)
    panel.set_facecolor("0.6")  # grey shows where a point failed, and behind dots
    x_axis.decorate(panel.xaxis, by_level=is_grid)
    y_axis.decorate(panel.yaxis, by_level=is_grid)
