"""Figures of a connection over a plane of shapes, with the gait on it."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from linkwright.analysis.geometry.coordinates import MinimumPerturbationFrame
from linkwright.analysis.geometry.plane import ShapePlane
from linkwright.core.arrays import Array
from linkwright.core.formatting import rounded
from linkwright.reports.page import ReportTable
from linkwright.reports.style import BLUE, GREEN, GREY, ORANGE, escape_label, legend, panels, styled
from linkwright.theory.reduction import Curvature, Reduction

AXES = ("x", "y", "θ")
_NEGLIGIBLE = 1e-9


class ConnectionPlotter:
    """Draws a reduction's connection, curvature, gamma functions and metric over a plane of shapes.

    The gait, whose joint positions are the rows of `path`, is drawn on each. With one joint the plots are curves.
    """

    def __init__(self, reduction: Reduction, plane: ShapePlane, path: Array) -> None:
        self.reduction = reduction
        self._plane = plane
        self._path = plane.project(path)
        self._is_line = len(plane.labels) == 1
        self._grid_points, self.shapes = plane.grid(60 if len(plane.labels) == 2 else 300)
        self.regularity = reduction.regularity(self.shapes)

    @styled
    def fields(self, frame: Reduction | MinimumPerturbationFrame) -> Figure:
        """Draw the three rows of −A(r) as vector fields, in the root's frame or the minimum-perturbation frame."""
        if self._is_line:
            titles = [f"Connection −A, {axis}" for axis in AXES]
            return self._plot_curves(-frame.connection(self.shapes)[..., 0], titles)
        figure, axes = panels(3, height=3.6)
        points, shapes = self._plane.grid(14)
        arrows = -frame.connection(shapes) @ self._plane.axes
        for k, (panel, axis) in enumerate(zip(axes, AXES, strict=True)):
            lengths = np.nan_to_num(np.linalg.norm(arrows[..., k, :], axis=-1))
            longest = max(_robust_maximum(lengths), _NEGLIGIBLE)
            clipped = arrows[..., k, :] * (longest / np.maximum(lengths, longest))[..., None]
            if not self._plane.is_square:  # an arrow's dot product with the path has to keep its sign on the page
                on_page = clipped * (self._plane.high - self._plane.low)
                scale = np.linalg.norm(clipped, axis=-1) / (np.linalg.norm(on_page, axis=-1) + 1e-300)
                clipped = on_page * scale[..., None]
            panel.quiver(*points.T, *clipped.T, color=GREY, pivot="middle", scale=14 * longest, width=0.006)
            size = f"longest arrow {longest:.2g}" if lengths.max() > _NEGLIGIBLE else "zero"
            self._overlay_gait(panel, f"−A, {axis} ({size})")
        return figure

    @styled
    def curvature(self, curvature: Curvature) -> Figure:
        """Draw the curl, the Lie bracket and their sum, for each of x, y and θ, from their values over the grid."""
        first_axis, second_axis = self._plane.axes.T
        curl, bracket, total = np.array(curvature) @ second_axis @ first_axis
        rows = {"Height function (curl)": curl, "Lie bracket": bracket, "Total curvature": total}
        figure, axes = panels(9, height=3.0)
        for k, axis in enumerate(AXES):
            limit = _robust_maximum(np.array([curl[..., k], total[..., k]]))
            for row, (name, values) in enumerate(rows.items()):
                self._plot_heat_map(axes[3 * row + k], values[..., k], f"{name}, {axis}", limit)
        return figure

    @styled
    def gamma(self, values: Array) -> Figure:
        """Draw the gamma functions from their values over the grid, shape (…, 3, momenta)."""
        momenta = values.shape[-1]
        suffixes = [f", p{k + 1}" for k in range(momenta)] if momenta > 1 else [""]
        titles = [f"Gamma function, {axis}{suffix}" for suffix in suffixes for axis in AXES]
        by_title = values.swapaxes(-1, -2).reshape(*values.shape[:-2], -1)
        if self._is_line:
            return self._plot_curves(by_title, titles)
        figure, axes = panels(len(titles), height=3.0)
        for k, (panel, title) in enumerate(zip(axes, titles, strict=True)):
            self._plot_heat_map(panel, by_title[..., k], title, _robust_maximum(by_title[..., k]))
        return figure

    @styled
    def metric(self, remark: str = "") -> Figure:
        """Draw the metric as ellipses of equal cost, and the regularity if it varies. `remark` ends the title."""
        if self._is_line:
            curves = np.column_stack([self.reduction.metric(self.shapes)[:, 0], self.regularity])
            return self._plot_curves(curves, [f"Metric{remark}", "Regularity"])
        plane = self._plane
        regularity_varies = bool(np.ptp(self.regularity) > _NEGLIGIBLE * np.abs(self.regularity).max())
        if not plane.is_square:  # the ellipses would be flat
            return self._plot_metric_entries(remark, regularity_varies)
        figure, axes = panels(2 if regularity_varies else 1, height=4.2)
        centres, shapes = (part.reshape(81, -1) for part in plane.grid(9))
        metrics = plane.axes.T @ np.nan_to_num(self.reduction.metric(shapes), nan=1e30) @ plane.axes
        costs, principal_axes = np.linalg.eigh(metrics)
        radii = np.maximum(costs, 1e-12 * costs.max(axis=1, keepdims=True) + 1e-300) ** -0.5
        radii *= 0.055 * (plane.high - plane.low)[0] / np.quantile(radii[:, 0], 0.95)
        angles = np.linspace(0, 2 * np.pi, 40)
        ellipses = (principal_axes * radii[:, None]) @ np.array([np.cos(angles), np.sin(angles)])
        outlines = list(centres[:, None] + ellipses.swapaxes(1, 2))
        axes[0].add_collection(LineCollection(outlines, colors=BLUE, linewidths=0.9))
        self._overlay_gait(axes[0], f"Metric{remark}: each ellipse is the changes of shape of equal cost")
        if regularity_varies:
            limit = np.abs(self.regularity).max()
            self._plot_heat_map(axes[1], self.regularity, "Regularity: zero at singular shapes", limit)
        return figure

    def _plot_metric_entries(self, remark: str, with_regularity: bool) -> Figure:
        """Draw each entry of the metric in the plane as a heat map."""
        plane = self._plane
        metrics = plane.axes.T @ self.reduction.metric(self.shapes) @ plane.axes
        figure, axes = panels(4 if with_regularity else 3, height=3.2)
        floor = _NEGLIGIBLE * _robust_maximum(metrics)
        figure.suptitle(f"The entries of the metric{remark}", fontsize=10)
        for panel, (i, j) in zip(axes, [(0, 0), (0, 1), (1, 1)], strict=False):
            title = escape_label(f"{plane.labels[i]}, {plane.labels[j]}")
            self._plot_heat_map(panel, metrics[..., i, j], title, _robust_maximum(metrics[..., i, j]), floor)
        if with_regularity:
            limit = np.abs(self.regularity).max()
            self._plot_heat_map(axes[3], self.regularity, "Regularity: zero at singular shapes", limit)
        return figure

    def _plot_curves(self, values: Array, titles: list[str]) -> Figure:
        """For a robot with one joint, plot each column of `values` against that joint."""
        figure, axes = panels(len(titles), height=2.9)
        for panel, curve, title in zip(axes, values.T, titles, strict=True):
            panel.plot(self._grid_points[:, 0], np.where(np.abs(curve) < 1e-12, 0.0, curve), color=BLUE)
            panel.axvspan(self._path.min(), self._path.max(), color=ORANGE, alpha=0.15, label="the gait's range")
            panel.set(title=title, xlabel=escape_label(self._plane.labels[0]))
        legend(axes[0])
        return figure

    def _plot_heat_map(self, panel: Any, values: Array, title: str, limit: float, floor: float = _NEGLIGIBLE) -> None:
        """Show values over the grid, on a colour scale from −`limit` to `limit`. A constant is written out.

        The scale is never finer than `floor`, so that rounding does not show.
        """
        limit = max(limit, floor)
        noise = max(_NEGLIGIBLE * limit, 1e-4 * floor)
        is_constant = bool(np.ptp(values) < noise)
        if is_constant:
            title += f": {values.mean():.3g}" if abs(values.mean()) > noise else ": zero"
            limit *= 2.5  # a pale colour, on which the gait shows
        extent = np.column_stack([self._plane.low, self._plane.high]).ravel()
        image = panel.imshow(
            values, origin="lower", extent=extent, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="bilinear"
        )
        if not is_constant:
            panel.figure.colorbar(image, ax=panel, shrink=0.75)
        self._overlay_gait(panel, title)

    def _overlay_gait(self, panel: Any, title: str) -> None:
        """Add the singular shapes, the gait with an arrow for its direction, and the labels."""
        if self.regularity.min() < 0 < self.regularity.max():
            panel.contour(*np.moveaxis(self._grid_points, -1, 0), self.regularity, [0], colors=GREEN, linestyles="--")
        panel.plot(*self._path.T, color="black", linewidth=1.5)
        tail, head = self._path[0], self._path[len(self._path) // 50]
        panel.annotate("", head, tail, arrowprops={"arrowstyle": "-|>", "color": "black", "mutation_scale": 16})
        left, bottom = self._plane.low
        right, top = self._plane.high
        labels = [escape_label(label) for label in self._plane.labels]
        aspect = "equal" if self._plane.is_square else (right - left) / (top - bottom)
        panel.set(
            title=title, xlabel=labels[0], ylabel=labels[1], xlim=(left, right), ylim=(bottom, top), aspect=aspect
        )
        panel.grid(False)


def pose_table(title: str, poses: dict[str, Array]) -> ReportTable:
    """Tabulate planar poses (x, y, θ) by name."""
    rows = []
    for name, pose in poses.items():
        without_noise = pose.round(9) + 0.0  # adding zero turns −0.0 into 0.0
        rows.append([name, *(rounded(entry, 6) for entry in without_noise)])
    return ReportTable([title, "x (m)", "y (m)", "θ (rad)"], rows)


def _robust_maximum(values: Array) -> float:
    """The largest magnitude, capped where a singular shape makes that far larger than most."""
    magnitudes = np.nan_to_num(np.abs(values))
    return float(min(magnitudes.max(), 3 * np.quantile(magnitudes, 0.7)))
