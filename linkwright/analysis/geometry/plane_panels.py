"""Panels over a plane of shapes: heat maps with their zero contours, curves, and the gait on top."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from linkwright.analysis.geometry.plane import ShapePlane
from linkwright.core.arrays import Array
from linkwright.reports.style import BLUE, GREEN, ORANGE, escape_label, legend, panels

_DIVERGING = ListedColormap(colormaps["RdBu_r"](np.linspace(0.1, 0.9, 255)))  # a black gait shows at its ends too
ZERO_CONTOUR = "zero contour"
"""The label of those artists."""


class PlanePanels:
    """Draws values over a grid of a plane. The gait's shapes are the rows of `path`, of which there may be none."""

    def __init__(self, plane: ShapePlane, points: Array, regularity: Array, path: Array) -> None:
        self._plane = plane
        self._points = points
        self._regularity = regularity
        self._path = plane.project(path)
        self.labels = [escape_label(label) for label in plane.labels]

    def curves(self, values: Array, titles: list[str], noise: Array | float) -> Figure:
        """For a single joint, plot each column of `values` against it. Values below the `noise` are zero."""
        figure, axes = panels(len(titles), height=2.9)
        for panel, curve, title in zip(axes, np.where(np.abs(values) < noise, 0.0, values).T, titles, strict=True):
            is_constant = np.ptp(curve) < 1e-9 * np.abs(curve).max()
            panel.plot(self._points[:, 0], np.full_like(curve, curve[0]) if is_constant else curve, color=BLUE)
            if len(self._path):
                panel.axvspan(self._path.min(), self._path.max(), color=ORANGE, alpha=0.15, label="the gait's range")
            panel.set(title=title, xlabel=self.labels[0])
        legend(axes[0])
        return figure

    def heat_maps(self, axes: list[Any], maps: dict[str, Array], limit: float, noise: float, unit: str = "") -> None:
        """Show arrays by title, one in each panel, on one colour scale from −`limit` to `limit`.

        One that varies by no more than `noise` has its value written in its title.
        """
        limit = max(limit, 1e3 * noise, 1e-300)
        largest = 0.0  # of those that vary
        for panel, (title, values) in zip(axes, maps.items(), strict=True):
            regular = self._regular_part(values)
            if regular.count() and np.ptp(regular.compressed()) <= 2 * noise:
                constant = regular.mean() if abs(regular.mean()) > noise else 0.0
                image = self.image(panel, np.full_like(values, constant), cmap=_DIVERGING, vmin=-limit, vmax=limit)
                self.overlay(panel, f"{title}: {constant:.3g}" if constant else f"{title}: zero")
            else:
                largest = max(largest, np.abs(np.nan_to_num(values)).max())
                image = self.image(panel, values, cmap=_DIVERGING, vmin=-limit, vmax=limit)
                self.overlay(panel, title)
        if largest:
            self.colour_bar(axes, image, label=unit, extend="both" if largest > 1.001 * limit else "neither")

    def image(self, panel: Any, values: Array, **colours: Any) -> Any:
        """Paint values over the grid, with the centre of each pixel at its point."""
        half_step = (self._plane.high - self._plane.low) / (len(values) - 1) / 2
        extent = np.column_stack([self._plane.low - half_step, self._plane.high + half_step]).ravel()
        return panel.imshow(values, origin="lower", extent=extent, interpolation="bilinear", **colours)

    @staticmethod
    def colour_bar(axes: list[Any], image: Any, **keywords: Any) -> None:
        """Put a colour bar beside one panel, or under a column of them."""
        place = {"location": "bottom", "pad": 0.01, "aspect": 18} if len(axes) > 1 else {}
        bar = axes[0].figure.colorbar(image, ax=axes, shrink=0.75, **place, **keywords)
        bar.formatter.set_powerlimits((-2, 4))

    def _regular_part(self, values: Array) -> Any:
        """Mask the points beside a singular shape, where rounding is magnified and signs change by way of infinity."""
        signs = np.pad(np.sign(self._regularity), 1, mode="edge")
        around = np.lib.stride_tricks.sliding_window_view(signs, (3, 3))
        return np.ma.masked_where((np.ptp(around, axis=(2, 3)) > 0) | ~np.isfinite(values), values)

    def zero_contour(self, panel: Any, values: Array, noise: float) -> None:
        """Draw where values change sign by more than their noise."""
        shown = self._regular_part(values)
        if shown.count() and shown.min() < -noise and shown.max() > noise:
            x, y = np.moveaxis(self._points, -1, 0)
            contour = panel.contour(x, y, shown, [noise], colors="0.3", linewidths=0.7, linestyles="-")
            contour.set_label(ZERO_CONTOUR)

    def overlay(self, panel: Any, title: str, colour: str = "black") -> None:
        """Add the singular shapes, the gait with an arrow for its direction, and the labels."""
        if self._regularity.min() < 0 < self._regularity.max():
            panel.contour(*np.moveaxis(self._points, -1, 0), self._regularity, [0], colors=GREEN, linestyles="--")
        left, bottom = self._plane.low
        right, top = self._plane.high
        if len(self._path):
            panel.plot(*self._path.T, color=colour, linewidth=1.5)
            steps = np.diff(self._path, axis=0, prepend=self._path[:1]) / (right - left, top - bottom)
            travelled = np.linalg.norm(steps, axis=1).cumsum()
            if travelled[-1] > 0.01:
                head = int(np.searchsorted(travelled, min(0.1, travelled[-1] / 4)))
                tail = min(head - 1, int(np.searchsorted(travelled, travelled[head] - 0.03)))
                arrow = {"arrowstyle": "-|>", "color": colour, "mutation_scale": 16, "shrinkA": 0, "shrinkB": 0}
                panel.annotate("", self._path[head], self._path[tail], arrowprops=arrow)
        across, up = self.labels
        aspect = "equal" if self._plane.is_square else (right - left) / (top - bottom)
        panel.set(title=title, xlabel=across, ylabel=up, xlim=(left, right), ylim=(bottom, top), aspect=aspect)
        panel.grid(False)


def robust_maximum(values: Array) -> float:
    """Return the largest magnitude, capped where a singular shape makes that far larger than most."""
    magnitudes = np.nan_to_num(np.abs(values))
    typical, high, largest = np.quantile(magnitudes, [0.7, 0.97, 1])
    is_spiky = largest > 2 * high and typical > 1e-9 * high  # and does not vanish on most of the plane
    return float(min(largest, 3 * typical) if is_spiky else largest)
