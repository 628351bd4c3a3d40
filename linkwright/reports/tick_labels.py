"""The labels of quick axes' ticks. Each text is measured and outlined once, however many ticks carry it."""

import io
from functools import lru_cache
from typing import NamedTuple

from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.transforms import IdentityTransform

from linkwright.core.arrays import Array

_ALIGNMENTS = {"bottom": ("center", "top"), "left": ("right", "center_baseline"), "right": ("left", "center_baseline")}


class TickLabel(NamedTuple):
    """A line of text, in points from the place to which it is aligned."""

    outline: Path
    corners: Array
    """The lower left and upper right corners of its box, as rows."""


@lru_cache(maxsize=1024)
def tick_label(text: str, side: str, font: FontProperties) -> TickLabel:
    """Return the label of a tick on the "bottom", "left" or "right" `side` of some axes."""
    figure, renderer = _measuring_surface()
    artist = Text(0, 0, text, fontproperties=font, figure=figure, transform=IdentityTransform())
    on_baseline = artist.get_window_extent(renderer)
    horizontal, vertical = _ALIGNMENTS[side]
    artist.set(horizontalalignment=horizontal, verticalalignment=vertical)
    aligned = artist.get_window_extent(renderer)
    return TickLabel(TextPath(aligned.p0 - on_baseline.p0, text, prop=font), aligned.get_points())


@lru_cache(maxsize=1)
def _measuring_surface() -> tuple[Figure, RendererSVG]:
    """Return a figure and a renderer whose unit is the point. Nothing is drawn on them."""
    return Figure(dpi=72), RendererSVG(1, 1, io.StringIO())
