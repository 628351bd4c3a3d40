"""The plots of a sweep's metrics over its keys."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.reports.style import BLUE, GREEN, GREY, ORANGE, RED, escape_label, panels, styled
from linkwright.sweeps.key_axis import MAX_PLOTTED_KEYS, KeyAxis, binned_together, cell_values, fill_a_grid, need_bins

TITLES = {
    "displacement": "Displacement (m)",
    "speed": "Speed (m/s)",
    "forward": "Forward (m)",
    "rotation": "Rotation (rad)",
    "energy": "Energy (J)",
    "electrical_energy": "Electrical energy (J)",
    "cost_of_transport": "Cost of transport",
    "slip": "Slip (m)",
    "fall": "Time of the fall (s)",
    "difference": "Engine against theory (m, rad)",
    "horizon": "Horizon (s)",
    "verdict": "Verdict",
}
"""Of the built-in metrics that are plotted."""
VERDICTS = ["agree", "inconclusive", "disagree"]  # plotted as 0, 1 and 2
AUDIT_VERDICTS = ["pass", "warn", "fail"]


@styled
def plot_metrics(
    axes: Sequence[KeyAxis],
    metrics: Mapping[str, Array],
    unsuccessful: NDArray[np.bool_],
    bars: Mapping[str, Array],
    verdicts: Sequence[str],
) -> Figure:
    """Plot curves for one key, heat maps for two, and for more a scatter plot of each metric against each key.

    The points that are `unsuccessful` are crosses. Those metrics that are in `bars` get error bars, except on a heat
    map. The values of the metric "verdict" are indices into `verdicts`.
    """
    if len(axes) == 2:
        x_axis, y_axis = binned_together(*axes) if need_bins(axes) else axes
        is_grid = need_bins(axes) or fill_a_grid(x_axis, y_axis)
        figure, plots = panels(len(metrics))
        for panel, (name, values) in zip(plots, metrics.items(), strict=True):
            _plot_heat_map(panel, x_axis, y_axis, is_grid, name, values, unsuccessful, verdicts)
        return figure

    axes = axes[:MAX_PLOTTED_KEYS]
    single_key = len(axes) == 1
    pairs = [(axis, name) for name in metrics for axis in axes]
    figure, plots = panels(len(pairs), 3 if single_key else len(axes), height=2.6)
    for panel, (axis, name) in zip(plots, pairs, strict=True):
        order = np.argsort(axis.values)
        style: dict[str, Any] = {"markersize": 4, "rasterized": len(order) > 500}
        line_style = ".-" if single_key and name != "verdict" else "."
        successes = np.where(unsuccessful, np.nan, metrics[name])
        panel.plot(axis.values[order], successes[order], line_style, color=BLUE, label="success", **style)
        if name in bars:
            low, high = metrics[name] - bars[name], metrics[name] + bars[name]
            panel.vlines(axis.values, low, high, color=GREY, linewidth=1, rasterized=style["rasterized"])
        if unsuccessful.any():
            panel.plot(
                axis.values[unsuccessful], metrics[name][unsuccessful], "x", color=RED, label="no success", **style
            )
        panel.set_title(_title(name))
        axis.decorate(panel.xaxis, by_level=False)
        if name == "verdict":
            panel.set_yticks(range(len(verdicts)), verdicts)
    if unsuccessful.any():
        figure.legend(*plots[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def _title(name: str) -> str:
    return TITLES.get(name) or escape_label(name[:40])


def _plot_heat_map(
    panel: Any,
    x_axis: KeyAxis,
    y_axis: KeyAxis,
    is_grid: bool,
    name: str,
    values: Array,
    unsuccessful: NDArray[np.bool_],
    verdicts: Sequence[str],
) -> None:
    """Plot a metric over two keys: as the cells of a grid, or as dots."""
    if is_grid:
        values = cell_values(x_axis, y_axis, values, largest=name == "verdict")
    low, high = np.nanmin(values), np.nanmax(values)
    colours: dict[str, Any] = {"cmap": "viridis", "norm": Normalize(low, high)}
    if name == "verdict":
        colours = {"cmap": ListedColormap([GREEN, ORANGE, RED]), "norm": Normalize(-0.5, 2.5)}
    elif low < 0 < high:
        largest = max(high, -low)
        colours = {"cmap": "RdBu_r", "norm": Normalize(-largest, largest)}
    elif high > 1e3 * low > 0:
        colours["norm"] = LogNorm(low, high)

    if is_grid:
        artist = panel.imshow(values, origin="lower", aspect="auto", interpolation="nearest", **colours)
        crossed = np.unique([x_axis.level_indices[unsuccessful], y_axis.level_indices[unsuccessful]], axis=1)
        size = min(36, 6000 / values.size)
        panel.scatter(*crossed, s=size, c="white", marker="X", edgecolors="black", linewidths=0.4, rasterized=True)
    else:
        for shown, marker in ((unsuccessful, "x"), (~unsuccessful, "o")):
            place = x_axis.values[shown], y_axis.values[shown]
            artist = panel.scatter(*place, s=14, c=values[shown], marker=marker, rasterized=True, **colours)
    colour_bar = panel.figure.colorbar(artist, ax=panel)
    if name == "verdict":
        colour_bar.set_ticks(range(len(verdicts)), labels=verdicts)
    panel.set_title(_title(name))
    panel.grid(False)
    panel.set_facecolor("0.6")  # grey shows where a point has no value, and behind dots
    x_axis.decorate(panel.xaxis, by_level=is_grid)
    y_axis.decorate(panel.yaxis, by_level=is_grid)
