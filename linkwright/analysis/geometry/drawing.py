"""Figures of a connection over a plane of shapes, with the gait on it."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from linkwright.analysis.geometry.coordinates import Coordinates
from linkwright.analysis.geometry.plane import ShapePlane
from linkwright.core.arrays import Array
from linkwright.reports.style import BLUE, GREEN, GREY, ORANGE, legend, panels, plain, styled
from linkwright.theory import Reduction

AXES = ("x", "y", "θ")


class Atlas:
    def __init__(self, reduction: Reduction, plane: ShapePlane, path: Array) -> None:
        self.reduction, self.plane, self.path = reduction, plane, plane.project(path)
        self.places, self.shapes = plane.grid(60 if len(plane.labels) == 2 else 300)
        self.regularity = reduction.regularity(self.shapes)

    @styled
    def fields(self, frame: Reduction | Coordinates) -> Figure:
        if len(self.plane.labels) == 1:
            return self._curves(-frame.connection(self.shapes)[..., 0], [f"Connection −A, {axis}" for axis in AXES])
        figure, axes = panels(3, height=3.6)
        places, shapes = self.plane.grid(14)
        arrows = -frame.connection(shapes) @ self.plane.axes
        for k, (panel, axis) in enumerate(zip(axes, AXES, strict=True)):
            sizes = np.nan_to_num(np.linalg.norm(arrows[..., k, :], axis=-1))
            longest = max(_typical(sizes), 1e-9)
            shown = arrows[..., k, :] * (longest / np.maximum(sizes, longest))[..., None]
            panel.quiver(*places.T, *shown.T, color=GREY, pivot="middle", scale=14 * longest, width=0.006)
            self._finish(panel, f"−A, {axis} (longest arrow {longest:.2g})")
        return figure

    @styled
    def curvature(self, frame: Reduction | Coordinates) -> Figure:
        first, second = self.plane.axes.T
        parts = np.array(frame.curvature(self.shapes)) @ second @ first
        figure, axes = panels(9, height=3.0)
        for k, axis in enumerate(AXES):
            for row, name in enumerate(("Height function (curl)", "Lie bracket", "Total curvature")):
                self._map(axes[3 * row + k], parts[row, ..., k], f"{name}, {axis}", _typical(parts[[0, 2], ..., k]))
        return figure

    @styled
    def gamma(self, values: Array) -> Figure:
        """`values` is (…, 3, momenta) over the grid."""
        count = values.shape[-1]
        titles = [
            f"Gamma function, {axis}" + (f", p{k + 1}" if count > 1 else "") for k in range(count) for axis in AXES
        ]
        flat = values.swapaxes(-1, -2).reshape(*values.shape[:-2], -1)
        if len(self.plane.labels) == 1:
            return self._curves(flat, titles)
        figure, axes = panels(len(titles), height=3.0)
        for k, (panel, title) in enumerate(zip(axes, titles, strict=True)):
            self._map(panel, flat[..., k], title, _typical(flat[..., k]))
        return figure

    @styled
    def metric(self) -> Figure:
        if len(self.plane.labels) == 1:
            return self._curves(
                np.column_stack([self.reduction.metric(self.shapes)[:, 0], self.regularity]), ["Metric", "Regularity"]
            )
        figure, (panel, *singular) = panels(1 + bool(np.ptp(self.regularity)), height=4.2)
        places, shapes = (part.reshape(81, -1) for part in self.plane.grid(9))
        metrics = self.plane.axes.T @ np.nan_to_num(self.reduction.metric(shapes), nan=1e30) @ self.plane.axes
        (costs, turns), angles = np.linalg.eigh(metrics), np.linspace(0, 2 * np.pi, 40)
        radii = np.maximum(costs, 1e-12 * costs.max(axis=1, keepdims=True) + 1e-300) ** -0.5
        radii *= 0.055 * (self.plane.high - self.plane.low)[0] / np.quantile(radii[:, 0], 0.95)
        rings = (turns * radii[:, None]) @ np.array([np.cos(angles), np.sin(angles)])
        panel.add_collection(LineCollection(list(places[:, None] + rings.swapaxes(1, 2)), colors=BLUE, linewidths=0.9))
        self._finish(panel, "Metric: each ellipse is the changes of shape of equal cost")
        if singular:
            self._map(
                singular[0], self.regularity, "Regularity: zero at singular shapes", np.abs(self.regularity).max()
            )
        return figure

    def _curves(self, values: Array, titles: list[str]) -> Figure:
        figure, axes = panels(len(titles), height=2.9)
        for panel, curve, title in zip(axes, values.T, titles, strict=True):
            panel.plot(self.places[:, 0], np.where(np.abs(curve) < 1e-12, 0.0, curve), color=BLUE)
            panel.axvspan(self.path.min(), self.path.max(), color=ORANGE, alpha=0.15, label="the gait's range")
            panel.set(title=title, xlabel=plain(self.plane.labels[0]))
        legend(axes[0])
        return figure

    def _map(self, panel: Any, values: Array, title: str, limit: float) -> None:
        limit = max(limit, 1e-9)
        extent = np.column_stack([self.plane.low, self.plane.high]).ravel()
        look = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "interpolation": "bilinear"}
        panel.figure.colorbar(panel.imshow(values, origin="lower", extent=extent, **look), ax=panel, shrink=0.75)
        self._finish(panel, title)

    def _finish(self, panel: Any, title: str) -> None:
        if self.regularity.min() < 0 < self.regularity.max():
            panel.contour(*np.moveaxis(self.places, -1, 0), self.regularity, [0], colors=GREEN, linestyles="--")
        panel.plot(*self.path.T, color="black", linewidth=1.5)
        start, ahead = self.path[0], self.path[len(self.path) // 50]
        panel.annotate("", ahead, start, arrowprops={"arrowstyle": "-|>", "color": "black", "mutation_scale": 16})
        (left, bottom), (right, top), labels = self.plane.low, self.plane.high, list(map(plain, self.plane.labels))
        panel.set(
            title=title, xlabel=labels[0], ylabel=labels[1], xlim=(left, right), ylim=(bottom, top), aspect="equal"
        )
        panel.grid(False)


def _typical(values: Array) -> float:
    """The largest size, unless a singular shape makes that far larger than most."""
    sizes = np.nan_to_num(np.abs(values))
    return float(min(sizes.max(), 3 * np.quantile(sizes, 0.7)))
