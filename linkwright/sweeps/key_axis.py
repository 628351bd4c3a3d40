"""A varied key as the axis of a plot."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from linkwright.core.arrays import Array
from linkwright.reports.style import escape_label
from linkwright.sweeps.plan import unwrap_single

MAX_PLOTTED_KEYS = 6
_MAX_HEAT_MAP_SIDE = 200  # cells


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

    def decorate(self, axis: Any, by_level: bool) -> None:
        """Set a Matplotlib axis's label, ticks and scale. `by_level` means that it plots `level_indices`."""
        axis.set_label_text(self.name)
        if len(self._category_labels) == len(self.levels):
            _set_ticks(axis, self._category_labels, max_gaps=15, rotation=30)
        elif by_level:
            _set_ticks(axis, [f"{level:.3g}" for level in self.levels], max_gaps=7, rotation=0)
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
