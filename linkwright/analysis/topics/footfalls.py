"""Duty factors and gait diagrams, for the topics that say when something touches the ground.

`touches` has a flag for each sample of a run, and a sample's contact lasts until the next sample.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array

_MOST_VECTOR_BARS = 200  # in a row; more are rasterised


def duty_factor(times: Array, touches: NDArray[np.bool_]) -> float:
    """Return the share of the time that is spent in contact."""
    return float(np.diff(times) @ touches[:-1] / (times[-1] - times[0]))


def draw_contact_bars(
    panel: Any, row: int, times: Array, touches: NDArray[np.bool_], colour: str, thickness: float = 0.7
) -> None:
    """Draw a bar for each period of contact, in one row of a gait diagram."""
    starts, ends = times[np.flatnonzero(np.diff(np.r_[False, touches[:-1], False]))].reshape(-1, 2).T
    spans = np.column_stack([starts, ends - starts])
    is_rasterized = len(spans) > _MOST_VECTOR_BARS
    panel.broken_barh(spans, (row - thickness / 2, thickness), color=colour, linewidth=0, rasterized=is_rasterized)


def label_rows(panel: Any, labels: Sequence[str]) -> None:
    """Name the rows of a gait diagram, from the top down."""
    panel.set_yticks(range(len(labels)), labels)
    panel.set_ylim(len(labels) - 0.4, -0.6)
    panel.grid(False, axis="y")
