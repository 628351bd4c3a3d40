"""The summary of a sweep."""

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
from linkwright.core.formatting import cell
from linkwright.reports.page import (
    Banner,
    Listing,
    Part,
    Section,
    save_page,
    scenario_keys,
    scenario_notes,
)
from linkwright.reports.style import BLUE, GREEN, ORANGE, RED, panels, plain, styled

_TITLES = {
    "displacement": "Displacement (m)",
    "speed": "Speed (m/s)",
    "forward": "Forward (m)",
    "rotation": "Rotation (rad)",
    "energy": "Energy (J)",
    "cost_of_transport": "Cost of transport",
    "slip": "Slip (m)",
    "difference": "Engine against theory (m, rad)",
    "verdict": "Verdict",
}
_VERDICTS = ["agree", "inconclusive", "disagree"]
_BEST = {"speed": ("Fastest", -1), "cost_of_transport": ("Cheapest to move", 1)}
_LISTED, _MOST_LEVELS = 5, 200


def save_sweep(about: Mapping[str, Any], rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """Rows are read once, and only their numbers are kept."""
    keys, table, statuses = about["keys"], [], Counter[str]()
    labels: list[dict[str, int]] = [{} for _ in keys]
    textual = [key in about["textual"] for key in keys]
    best: dict[str, list[Mapping[str, Any]]] = {name: [] for name in _BEST}
    failed: list[list[Any]] = []
    for row in rows:
        statuses[row["verdict"] or row["status"].partition(":")[0]] += 1
        if row["status"] != "ok" and len(failed) < 4 * _LISTED:
            failed.append([*(row[key] for key in keys), row["status"]])
        for name, (_, sign) in _BEST.items():
            if row[name] is not None:
                best[name] = heapq.nsmallest(_LISTED, [*best[name], row], key=lambda r: sign * r[name])
        places = [_number(row[key], known, text) for key, known, text in zip(keys, labels, textual, strict=True)]
        verdict = _VERDICTS.index(row["verdict"]) if row["verdict"] else None
        table.append(np.array([*places, *(row[name] for name in list(_TITLES)[:-1]), verdict], dtype=float).tobytes())
    columns = np.frombuffer(b"".join(table)).reshape(len(table), -1).T
    axes = [_Axis(*each) for each in zip(keys, columns, labels, strict=False)]
    metrics = {
        name: values for name, values in zip(_TITLES, columns[len(keys) :], strict=True) if np.isfinite(values).any()
    }
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    summary: list[Part] = [
        Banner("fail" if failed else "finished", f"{len(table)} points by the {about['solver']}: {counts}"),
        _draw([axis for axis in axes if len(axis.levels) > 1] or axes, metrics) if metrics else "",
    ]
    sections, shown = [Section("", summary)], [*keys, "speed", "displacement", "energy", "cost_of_transport"]
    for name, (title, _) in _BEST.items():
        if best[name]:
            sections.append(
                Section(title, [Listing(shown, [[cell(row[key], 5) for key in shown] for row in best[name]])])
            )
    if failed:
        sections.append(Section("The first failures", [Listing([*keys, "status"], failed)]))
    varied: list[Part] = [scenario_keys(about["scenario"]), *scenario_notes(about["notes"])]
    sections.append(Section("The scenario that was varied", varied))
    save_page(path, f"Sweep of {about['name']}", sections)


def _number(value: Any, labels: dict[str, int], textual: bool) -> float:
    """Itself, or else its place among the labels."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not textual:
        return np.nan if value is None else value
    return labels.setdefault(value if isinstance(value, str) else json.dumps(value), len(labels))


class _Axis:
    def __init__(self, key: str, values: Array, labels: Mapping[str, int]) -> None:
        self.name, self.values, self._labels = plain(key), values, [plain(label[:24]) for label in labels]
        self.levels, self.index = np.unique(values, return_inverse=True)

    def mark(self, axis: Any, by_level: bool) -> None:
        axis.set_label_text(self.name)
        named = len(self._labels) == len(self.levels)
        if by_level or named:
            texts, every = (
                self._labels if named else [f"{level:.3g}" for level in self.levels],
                1 + (len(self.levels) - 1) // (15 if named else 7),
            )
            axis.set_ticks(range(0, len(texts), every), texts[::every], rotation=30 if named else 0)
        elif (
            self.levels[0] > 0
            and self.levels[-1] > 30 * self.levels[0] > 0
            and np.median(self.levels) < self.levels[-1] / 5
        ):
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})


@styled
def _draw(axes: Sequence[_Axis], metrics: Mapping[str, Array]) -> Figure:
    """Curves for one key, maps for two, and for more each metric against each key."""
    if len(axes) == 2:
        figure, areas = panels(len(metrics))
        for panel, (name, values) in zip(areas, metrics.items(), strict=True):
            _map(panel, axes[0], axes[1], name, values)
        return figure
    pairs = [(axis, name) for name in metrics for axis in axes[:6]]
    figure, areas = panels(len(pairs), 3 if len(axes) == 1 else len(axes[:6]), height=2.6)
    for panel, (axis, name) in zip(areas, pairs, strict=True):
        order, line = np.argsort(axis.values), len(axes) == 1 and name != "verdict"
        panel.plot(
            axis.values[order],
            metrics[name][order],
            ".-" if line else ".",
            color=BLUE,
            markersize=4,
            rasterized=len(order) > 500,
        )
        panel.set_title(_TITLES[name])
        axis.mark(panel.xaxis, False)
        if name == "verdict":
            panel.set_yticks(range(3), _VERDICTS)
    return figure


def _map(panel: Any, across: _Axis, up: _Axis, name: str, values: Array) -> None:
    low, high = np.nanmin(values), np.nanmax(values)
    look: dict[str, Any] = {"cmap": "viridis"}
    if name == "verdict":
        look = {"cmap": ListedColormap([GREEN, ORANGE, RED]), "norm": Normalize(-0.5, 2.5)}
    elif low < 0 < high:
        look = {"cmap": "RdBu_r", "norm": Normalize(-max(high, -low), max(high, -low))}
    elif high > 1e3 * low > 0:
        look["norm"] = LogNorm()
    shape = len(up.levels), len(across.levels)
    if grid := max(shape) <= _MOST_LEVELS and shape[0] * shape[1] <= 2 * len(values):
        cells = np.full(shape, np.nan)
        cells[up.index, across.index] = values
        drawn = panel.imshow(cells, origin="lower", aspect="auto", interpolation="nearest", **look)
    else:
        drawn = panel.scatter(across.values, up.values, 14, values, rasterized=True, **look)
    scale = panel.figure.colorbar(drawn, ax=panel)
    if name == "verdict":
        scale.set_ticks(range(3), labels=_VERDICTS)
    panel.set_title(_TITLES[name])
    panel.grid(False)
    panel.set_facecolor("0.6")  # where a point failed, and behind dots
    across.mark(panel.xaxis, grid)
    up.mark(panel.yaxis, grid)
