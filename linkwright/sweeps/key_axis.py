"""A varied key as the axis of a plot."""

import json
import math
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np

from linkwright.core.arrays import Array
from linkwright.reports.style import escape_label
from linkwright.sweeps.plan import unwrap_single

MAX_PLOTTED_KEYS = 6
_MAX_HEAT_MAP_SIDE = 200  # cells
_MAX_DOTS = 2000  # more would hide each other
_POINTS_IN_A_BIN = 4  # at least, on average


def coordinate(value: Any, categories: dict[str, int] | None) -> float:
    """Return where a key's value is plotted.

    For a numeric key, `categories` is None and this is the value itself. Otherwise it is the value's number in
    `categories`, to which a new value is added.
    """
    value = unwrap_single(value)
    if categories is None:
        return np.nan if value is None else value
    label = value if isinstance(value, str) else json.dumps(value)
    return categories.setdefault(label, len(categories))


class KeyAxis:
    """A varied key as the axis of a plot."""

    def __init__(self, key: str, values: Array, categories: Iterable[str]) -> None:
        self.name = escape_label(key)
        self.values = values
        """The coordinate of each point."""
        self._category_labels = [escape_label(category[:24]) for category in categories]
        # The distinct values in ascending order, and each point's index among them.
        self.levels, self.level_indices = np.unique(values, return_inverse=True)

    @property
    def is_categorical(self) -> bool:
        return bool(self._category_labels)

    def binned(self, count: int) -> "KeyAxis":
        """Return the axis with neighbouring levels merged into `count` bins, each at the mean of its points."""
        has_value = ~np.isnan(self.values)
        levels = np.count_nonzero(~np.isnan(self.levels))
        if self.is_categorical or levels <= count:
            return self
        bins = self.level_indices[has_value] * count // levels
        binned = copy(self)
        binned.values = self.values.copy()
        binned.values[has_value] = (np.bincount(bins, self.values[has_value]) / np.bincount(bins))[bins]
        binned.levels, binned.level_indices = np.unique(binned.values, return_inverse=True)
        return binned

    def decorate(self, axis: Any, by_level: bool) -> None:
        """Set a Matplotlib axis's label, ticks and scale. `by_level` means that it plots `level_indices`."""
        axis.set_label_text(self.name)
        if len(self._category_labels) == len(self.levels):
            _set_ticks(axis, self._category_labels, max_gaps=15, rotation=30)
        elif by_level:
            labels = [f"{level:.3g}" for level in self.levels]
            would_touch = axis.axis_name == "x" and max(map(len, labels)) > 4
            _set_ticks(axis, labels, max_gaps=4 if would_touch else 7, rotation=0)
        elif self.is_log_spaced():
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})
        elif axis.axis_name == "x":  # more labels can run into each other
            axis.axes.locator_params("x", nbins=4)

    def is_log_spaced(self) -> bool:
        low, high = self.levels[0], self.levels[-1]
        return bool(low > 0 and high > 30 * low and np.median(self.levels) < high / 5)


def _set_ticks(axis: Any, labels: Sequence[str], max_gaps: int, rotation: float) -> None:
    """Put the labels at 0, 1, 2…, skipping some if there are too many."""
    stride = 1 + (len(labels) - 1) // max_gaps
    axis.set_ticks(range(0, len(labels), stride), labels[::stride], rotation=rotation)


def fill_a_grid(x_axis: KeyAxis, y_axis: KeyAxis) -> bool:
    """Return whether there are points enough for half of the cells that two keys' values make."""
    rows, columns = len(y_axis.levels), len(x_axis.levels)
    return max(rows, columns) <= _MAX_HEAT_MAP_SIDE and rows * columns <= 2 * len(x_axis.values)


def cell_values(x_axis: KeyAxis, y_axis: KeyAxis, values: Array, largest: bool = False) -> Array:
    """Return the mean or the largest of the values in each cell of a grid, and NaN where there are none."""
    shape = len(y_axis.levels), len(x_axis.levels)
    known = ~np.isnan(values)
    cells = y_axis.level_indices[known], x_axis.level_indices[known]
    if largest:
        maxima = np.full(shape, np.nan)
        np.fmax.at(maxima, cells, values[known])
        return maxima
    sums, counts = np.zeros((2, *shape))
    np.add.at(sums, cells, values[known])
    np.add.at(counts, cells, 1)
    return sums / np.where(counts, counts, np.nan)


def need_bins(axes: Sequence[KeyAxis]) -> bool:
    """Return whether these are two keys whose points fill no grid, and are too many to show as dots."""
    return len(axes) == 2 and len(axes[0].values) > _MAX_DOTS and not fill_a_grid(*axes)


def binned_together(x_axis: KeyAxis, y_axis: KeyAxis) -> tuple[KeyAxis, KeyAxis]:
    """Return two axes in bins that have several points for each cell."""
    cells = len(x_axis.values) // _POINTS_IN_A_BIN
    shorter_side = min(len(x_axis.levels), len(y_axis.levels), math.isqrt(cells))
    count = min(cells // shorter_side, _MAX_HEAT_MAP_SIDE)
    return x_axis.binned(count), y_axis.binned(count)
