"""Axes for a figure that is saved and then discarded. They look like Matplotlib's, and are several times quicker.

Matplotlib makes five artists for each tick, and measures them many times as it lays a figure out. These axes make none:
they paint marks, grid lines and labels straight on the renderer. So their ticks cannot be styled one by one, and they
have no minor ticks. A figure that a user can get hold of must have ordinary axes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.quiver import Quiver
from matplotlib.transforms import Affine2D, Bbox, IdentityTransform
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.reports.tick_labels import TickLabel, tick_label

_is_quick = ContextVar("is_quick", default=False)
_OFFSET_PAD = 3  # points between an axis and its factor, such as 1e−5


@contextmanager
def quick_figures() -> Iterator[None]:
    """Make `new_figure` give figures with quick axes, in this thread."""
    token = _is_quick.set(True)
    try:
        yield
    finally:
        _is_quick.reset(token)


def new_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size in inches, with a constrained layout."""
    kind = _QuickFigure if _is_quick.get() else Figure
    return kind(figsize=(width, height), layout="constrained")


class _Ticks(NamedTuple):
    """The ticks of an axis in the renderer's coordinates, with a row for each."""

    roots: Array
    """Where each mark leaves the axes."""
    tips: Array
    anchors: Array
    """The points to which the labels are aligned."""
    labels: list[TickLabel]
    extent: Bbox
    """The box around the axis, its marks and their labels."""


class _QuickAxis(Axis):
    """A linear axis at the bottom, left or right, in the style that `rcParams` gives as it is drawn."""

    axis_name: str
    _measured: tuple[object, _Ticks] | None = None
    _has_had_factor = False

    @property
    def majorTicks(self) -> list[Any]:  # type: ignore[override]
        return []

    @property
    def minorTicks(self) -> list[Any]:  # type: ignore[override]
        return []

    def get_major_ticks(self, numticks: int | None = None) -> list[Any]:
        return []

    def get_minor_ticks(self, numticks: int | None = None) -> list[Any]:
        return []

    def get_ticks_position(self) -> Any:
        return self.get_label_position()

    def get_tightbbox(self, renderer: Any = None, *, for_layout_only: bool = False) -> Bbox:
        boxes = [self._ticks(renderer).extent.get_points()]
        if self.offsetText.get_text():
            boxes.append(self.offsetText.get_window_extent(renderer).get_points())
        if self.label.get_text():
            corners = self.label.get_window_extent(renderer).get_points().copy()
            if for_layout_only:  # no margin helps a label that is longer than its axis
                along = "xy".index(self.axis_name)
                corners[:, along] = corners[:, along].mean()
            boxes.append(corners)
        return _box_around(boxes)

    def draw(self, renderer: Any) -> None:
        ticks = self._ticks(renderer)
        if not ticks.labels:
            return
        if self.get_tick_params().get("gridOn"):
            across = (0, self.axes.bbox.height) if self.axis_name == "x" else (self.axes.bbox.width, 0)
            style = rcParams["grid.color"], rcParams["grid.alpha"], rcParams["grid.linewidth"]
            _draw_segments(renderer, ticks.roots, ticks.roots + across, *style)
        _draw_segments(renderer, ticks.roots, ticks.tips, self._style("color"), 1, self._style("major.width"))
        _draw_labels(renderer, ticks.labels, ticks.anchors, self._style("color"))
        self.label.draw(renderer)
        self.offsetText.draw(renderer)

    def has_had_factor(self, renderer: Any) -> bool:
        """Return whether the labels have a common factor, such as 1e−5, or had one earlier in the layout."""
        self._ticks(renderer)
        self._has_had_factor |= bool(self.offsetText.get_text())
        return self._has_had_factor

    def _style(self, name: str) -> Any:
        settings: Any = rcParams
        return settings[f"{self.axis_name}tick.{name}"]

    def _ticks(self, renderer: Any) -> _Ticks:
        """Return the ticks, which are placed anew only if the axes have moved or their limits have changed."""
        key = self.axes.bbox.bounds, tuple(self.get_view_interval())
        if self._measured is None or self._measured[0] != key:
            self._measured = key, self._place_ticks(renderer)
            self._place_texts(self._measured[1].extent, renderer.points_to_pixels(1))
        return self._measured[1]

    def _place_ticks(self, renderer: Any) -> _Ticks:
        if self.get_scale() != "linear":
            raise NotImplementedError("quick axes are linear")
        side = self.get_label_position()
        box = self.axes.bbox
        start, end, outward = {
            "bottom": ((box.x0, box.y0), (box.x1, box.y0), (0, -1)),
            "left": ((box.x0, box.y0), (box.x0, box.y1), (-1, 0)),
            "right": ((box.x1, box.y0), (box.x1, box.y1), (1, 0)),
        }[side]
        values = self.get_majorticklocs()
        texts = self.get_major_formatter().format_ticks(list(values))
        low, high = self.get_view_interval()
        fractions = (np.asarray(values) - low) / (high - low)
        shown = np.flatnonzero(np.abs(fractions - 0.5) <= 0.5 + 1e-10)
        point = renderer.points_to_pixels(1)
        roots = start + fractions[shown, None] * np.subtract(end, start)
        tips = roots + self._style("major.size") * point * np.array(outward)
        anchors = tips + self._style("major.pad") * point * np.array(outward)
        font = FontProperties(size=self._style("labelsize"))
        labels = [tick_label(texts[index], side, font) for index in shown]
        boxes = [anchor + point * label.corners for anchor, label in zip(anchors, labels, strict=True)]
        return _Ticks(roots, tips, anchors, labels, _box_around([start, end, *boxes]))

    def _place_texts(self, extent: Bbox, point: float) -> None:
        """Put the axis's label beyond the ticks' `extent`, and its factor at its end."""
        self.offsetText.set_text(self.get_major_formatter().get_offset())
        pad = self.labelpad * point
        if self.axis_name == "x":
            self.label.set_y(extent.y0 - pad)
            self.offsetText.set_y(extent.y0 - _OFFSET_PAD * point)
        else:
            side: str = self.get_label_position()  # Matplotlib's type for it lists only the sides of an x axis
            self.label.set_x(extent.x0 - pad if side == "left" else extent.x1 + pad)
            self.offsetText.set_y(self.axes.bbox.y1 + _OFFSET_PAD * point)


def _box_around(points: Sequence[ArrayLike]) -> Bbox:
    rows = np.vstack(points)
    return Bbox([rows.min(axis=0), rows.max(axis=0)])


def _draw_segments(renderer: Any, starts: Array, ends: Array, colour: str, alpha: float, width: float) -> None:
    context = renderer.new_gc()
    context.set_foreground(colour)
    context.set_alpha(alpha)
    context.set_linewidth(width)
    path = Path(np.hstack([starts, ends]).reshape(-1, 2), [Path.MOVETO, Path.LINETO] * len(starts))
    renderer.draw_path(context, path, IdentityTransform())
    context.restore()


def _draw_labels(renderer: Any, labels: list[TickLabel], anchors: Array, colour: str) -> None:
    """Draw each label as a marker, so that an SVG holds its outline once."""
    context = renderer.new_gc()
    context.set_linewidth(0)
    context.set_snap(False)
    scale = Affine2D().scale(renderer.points_to_pixels(1))
    for label, anchor in zip(labels, anchors, strict=True):
        renderer.draw_markers(context, label.outline, scale, Path(anchor[None]), IdentityTransform(), to_rgba(colour))
    context.restore()


class _QuickXAxis(_QuickAxis, XAxis):
    pass


class _QuickYAxis(_QuickAxis, YAxis):
    pass


class _SilentRenderer(RendererBase):
    def draw_path_collection(self, *arguments: Any, **keywords: Any) -> None:
        pass


class _QuickQuiver(Quiver):
    """Arrows of one colour, drawn as one path instead of one for each."""

    def draw(self, renderer: Any) -> None:
        super().draw(_SilentRenderer())  # which works out their outlines
        outlines = np.ma.filled([path.vertices for path in self.get_paths()], np.nan)
        pivots = self.get_offset_transform().transform(self.get_offsets())
        polygons = self.get_transform().transform(outlines.reshape(-1, 2)).reshape(outlines.shape) + pivots[:, None]
        path = Path.make_compound_path_from_polys(polygons[np.isfinite(polygons).all(axis=(1, 2))])
        context = renderer.new_gc()
        context.set_linewidth(0)
        context.set_clip_rectangle(self.get_clip_box())
        renderer.draw_path(context, path, IdentityTransform(), tuple(np.ravel(self.get_facecolor())))
        context.restore()


class _QuickAxes(Axes):
    def _init_axis(self) -> None:
        """Matplotlib's hook for other kinds of axis."""
        self.xaxis = _QuickXAxis(self, clear=False)
        self.yaxis = _QuickYAxis(self, clear=False)
        for side, spine in self.spines.items():
            spine.register_axis(self.xaxis if side in ("bottom", "top") else self.yaxis)

    def clear(self) -> None:
        super().clear()
        for spine in self.spines.values():
            spine.set_position(("outward", 0))  # ordinary axes do this as they make their first tick

    def quiver(self, *arguments: Any, **keywords: Any) -> Quiver:
        arrows = _QuickQuiver(self, *arguments, **keywords)
        self.add_collection(arrows)
        self.autoscale_view()
        return arrows

    def get_default_bbox_extra_artists(self) -> list[Any]:
        """Return what can reach beyond the axes, other than their ticks, labels and title."""
        legend = self.get_legend()
        return [*([legend] if legend else []), *(text for text in self.texts if text.get_text())]

    def _update_title_position(self, renderer: Any) -> None:
        """Matplotlib's slow search for a title's place, which has only the y axis's factor to avoid."""
        if cast(_QuickAxis, self.yaxis).has_had_factor(renderer):
            super()._update_title_position(renderer)  # type: ignore[misc]


class _QuickFigure(Figure):
    """A figure whose axes are all quick, those of its colour bars too."""

    def add_subplot(self, *arguments: Any, **keywords: Any) -> Any:
        return super().add_subplot(*arguments, axes_class=_QuickAxes, **keywords)

    def add_axes(self, *arguments: Any, **keywords: Any) -> Any:
        return super().add_axes(*arguments, axes_class=_QuickAxes, **keywords)
