"""The look that all plots share. Figures are made without pyplot, so they need no display and hold no global state."""

import math
from collections.abc import Callable, Sized
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.figure import Figure

from linkwright.core.arrays import Array
from linkwright.reports.quick_axes import new_figure

BLUE = "#2970b0"
ORANGE = "#e38021"
GREEN = "#2e8b57"
RED = "#c23b3b"
PURPLE = "#7d5ba6"
GREY = "#7a7f87"

STYLE: Any = {
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, "#8c564b", "#17a2b8", GREY]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "linkwright",
}

_COLOURS = len(STYLE["axes.prop_cycle"])
_MAX_LEGEND_ENTRIES = 4 * _COLOURS

P = ParamSpec("P")


def styled(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Decorate a function that draws a figure, so that it draws in `STYLE`."""

    @wraps(draw)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            return draw(*arguments, **keywords)

    return wrapper


def panels(count: int, columns: int = 3, height: float = 3.2) -> tuple[Figure, list[Any]]:
    """Return a page-wide figure and its `count` axes, in rows of up to `columns` that are `height` inches tall."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = new_figure(10.5, height * rows)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def escape_label(name: str) -> str:
    """Escape a user's text for a label: Matplotlib reads $…$ as mathematics, and hides labels that start with _."""
    label = name.replace("$", r"\$")
    if label.startswith("_"):
        return "\N{ZERO WIDTH SPACE}" + label
    return label


def series_style(number: int, count: int) -> dict[str, Any]:
    """Return the colour and dashes that tell one of `count` curves from the others, or from all but its neighbours."""
    if count > _MAX_LEGEND_ENTRIES:
        return {"color": matplotlib.colormaps["turbo"](number / (count - 1))}
    if count > 2 * _COLOURS:
        return {"color": f"C{number}", "linestyle": ("-", "--", "-.", ":")[number // _COLOURS]}
    # The second half is dashed, so that the curves of a symmetric robot do not hide each other.
    return {"color": f"C{number}", "linestyle": "--" if count > 2 and 2 * number >= count else "-"}


def legend(panel: Any) -> None:
    """Put a legend under the axes, unless it would be empty. Of very many curves it names evenly spaced ones."""
    handles, labels = panel.get_legend_handles_labels()
    if not labels:
        return
    stride = math.ceil(len(labels) / (_MAX_LEGEND_ENTRIES + 1))
    panel.legend(
        handles[::stride],
        [label if len(label) <= 40 else f"{label[:12]}…{label[-24:]}" for label in labels[::stride]],
        title=f"one curve in {stride}, in order of colour" if stride > 1 else None,
        title_fontsize=8,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2),
        ncols=2,
        fontsize=8 if max(map(len, labels)) < 24 else 6,
        columnspacing=1,
    )


def legend_height(count: int) -> float:
    """Return the inches that a row of panels needs in addition, for a legend of more than a few entries."""
    return 0.085 * max(0, min(count, _MAX_LEGEND_ENTRIES) - 6)


def plot_stride(rows: Sized) -> slice:
    """Return a slice that takes at most 5000 evenly spaced rows, which is all that a plot can show."""
    return slice(None, None, 1 + len(rows) // 5000)


def widest_plane(points: Array) -> list[int]:
    """Return the indices, in ascending order, of the two coordinate axes along which the points spread most."""
    extents = np.ptp(points, axis=0).round(6)  # rounded, so that noise does not decide a tie
    widest_first = np.argsort(-extents, kind="stable")
    return sorted(widest_first[:2].tolist())
