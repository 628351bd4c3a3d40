"""The plots of where a sweep's points succeed, and where they do not."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.reports.style import BLUE, RED, panels, styled
from linkwright.sweeps.key_axis import MAX_PLOTTED_KEYS, KeyAxis, cell_values, fill_a_grid

_MAX_GROUPS = 16  # values of a key that each get a rate of their own; more are put into bins
_BINS = 8
_RATE_COLOURS = LinearSegmentedColormap.from_list("success", [RED, "#f1e9d2", BLUE])


@styled
def plot_failure_map(axes: Sequence[KeyAxis], success: Array) -> Figure:
    """Plot the outcomes over each pair of keys, and the success rate along each key.

    Args:
        axes: The keys. Of many, those are plotted along which the rate differs most.
        success: For each point 1 or 0, or NaN if it was not tried.
    """
    if len(axes) > MAX_PLOTTED_KEYS:
        axes = sorted(axes, key=lambda axis: -np.ptp(_rates_along(axis, success)[1]))[:MAX_PLOTTED_KEYS]
    pairs = list(combinations(axes, 2))
    figure, plots = panels(len(pairs) + len(axes), height=3.4)
    for panel, (x_axis, y_axis) in zip(plots, pairs, strict=False):
        _plot_pair(panel, x_axis, y_axis, success)
    for panel, axis in zip(plots[len(pairs) :], axes, strict=True):
        places, rates, counts = _rates_along(axis, success)
        panel.plot(places, 100 * rates, "o" if axis.is_categorical else "o-", color=BLUE, markersize=4)
        fewest, most = counts.min(), counts.max()
        runs = f"{fewest} to {most} runs" if fewest < most else "1 run" if most == 1 else f"{most} runs"
        panel.set(title=f"Success rate, {runs} per dot", ylabel="%", ylim=(-4, 104))
        axis.decorate(panel.xaxis, by_level=False)
    return figure


def _rates_along(axis: KeyAxis, success: Array) -> tuple[Array, Array, NDArray[np.int_]]:
    """Return the mean value of a key, the success rate and the number of runs, for each value or bin of values."""
    groups = axis.level_indices
    is_grid_or_few = len(axis.levels) <= _MAX_GROUPS or len(axis.levels) <= len(success) / _BINS
    if not (axis.is_categorical or is_grid_or_few):
        groups = groups * _BINS // len(axis.levels)
    tried = np.isfinite(success)
    counts = np.bincount(groups[tried])
    places, rates = (np.bincount(groups[tried], values[tried])[counts > 0] for values in (axis.values, success))
    return places / counts[counts > 0], rates / counts[counts > 0], counts[counts > 0]


def _plot_pair(panel: Any, x_axis: KeyAxis, y_axis: KeyAxis, success: Array) -> None:
    """Plot the rate in each cell if the points fill a grid, and otherwise each point."""
    is_grid = fill_a_grid(x_axis, y_axis)
    if is_grid:
        rates = cell_values(x_axis, y_axis, 100 * success)
        image = panel.imshow(
            rates, _RATE_COLOURS, vmin=0, vmax=100, origin="lower", aspect="auto", interpolation="nearest"
        )
        panel.figure.colorbar(image, ax=panel, label="successes (%)")
        panel.set_facecolor("0.6")
        panel.grid(False)
    else:
        style = {"markersize": 4.5 if len(success) < 500 else 2, "rasterized": len(success) > 500}
        for outcome, marker, colour, label in ((1, "o", BLUE, "success"), (0, "x", RED, "no success")):
            shown = success == outcome
            panel.plot(x_axis.values[shown], y_axis.values[shown], marker, color=colour, label=label, **style)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, fontsize=8)
    panel.set_title("Where it fails")
    x_axis.decorate(panel.xaxis, by_level=is_grid)
    y_axis.decorate(panel.yaxis, by_level=is_grid)
