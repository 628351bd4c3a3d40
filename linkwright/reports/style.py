"""The look that all plots share. Figures are made without pyplot, so they need no display and hold no global state."""

from collections.abc import Callable, Sized
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.figure import Figure

from linkwright.core.arrays import Array

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#2970b0", "#e38021", "#2e8b57", "#c23b3b", "#7d5ba6", "#7a7f87"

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

P = ParamSpec("P")


def styled(draw: Callable[P, Figure]) -> Callable[P, Figure]:
    @wraps(draw)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            return draw(*arguments, **keywords)

    return wrapper


def panels(count: int, columns: int = 3, height: float = 3.2) -> tuple[Figure, list[Any]]:
    """A page-wide figure with `count` axes."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(10.5, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def plain(name: str) -> str:
    """A user's name as a label: Matplotlib reads $…$ as mathematics, and hides labels that start with _."""
    return ("\u200b" if name.startswith("_") else "") + name.replace("$", r"\$")


def legend(panel: Any) -> None:
    """Under the axes, and left out when it would crowd them."""
    if 0 < len(panel.get_legend_handles_labels()[1]) <= 10:
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, fontsize=8, columnspacing=1)


def thinned(rows: Sized) -> slice:
    """No more rows than a plot can show."""
    return slice(None, None, 1 + len(rows) // 5000)


def widest_plane(points: Array) -> list[int]:
    """The two axes along which points spread most."""
    return sorted(np.argsort(-np.ptp(points, axis=0).round(6), kind="stable")[:2].tolist())
