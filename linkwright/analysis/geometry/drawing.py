"""Figures of a connection over a plane of shapes, with the gait on it."""

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from linkwright.analysis.geometry.body_shapes import Silhouettes
from linkwright.analysis.geometry.cycle import axis_units
from linkwright.analysis.geometry.local_connection import LocalConnection, Resolution
from linkwright.analysis.geometry.plane import ShapePlane
from linkwright.analysis.geometry.plane_panels import PlanePanels, robust_maximum
from linkwright.core.arrays import Array
from linkwright.core.groups import GROUPS
from linkwright.reports.style import BLUE, GREY, ORANGE, escape_label, panels, styled

_ARROWS = 15  # along each axis, about
_LINE_POINTS = 5  # for each that a plane has along an axis
_BODIES = 5  # along each axis
_BODIES_ON_A_LINE = 7


class ConnectionPlotter:
    """Draws a model's connection, curvature, gamma functions and metric over a plane of shapes.

    With one joint the plots are curves.

    Args:
        model: The connection and the metric.
        plane: The plane and its plotted region.
        path: The gait's shapes, one in each row. There may be none.
        resolution: How dense the grid is, and what counts as zero.
        size: The body's size in m, by which to compare translations with rotations. It is 0 if it is not known.
    """

    def __init__(
        self, model: LocalConnection, plane: ShapePlane, path: Array, resolution: Resolution, size: float
    ) -> None:
        self.model = model
        self.plane = plane
        self.path = path
        self.resolution = resolution
        self._size = size
        self._group = GROUPS[model.group]
        self._is_line = len(plane.labels) == 1
        self._points, self.shapes = plane.grid(resolution.grid * (_LINE_POINTS if self._is_line else 1))
        self.regularity = model.regularity(self.shapes)
        self.panels = PlanePanels(plane, self._points, self.regularity, path)

    def _noise(self, twists: Array) -> Array:
        """For each entry of the twists along the last axis, the size below which it is put down to rounding."""
        sizes = np.array([robust_maximum(entry) for entry in np.moveaxis(twists, -1, 0)])
        linear, angular = (sizes[part].max(initial=0) for part in (self._group.linear, self._group.angular))
        if self._size:
            linear, angular = max(linear, angular * self._size), max(angular, linear / self._size)
        scales = np.array([linear if unit == "m" else angular for unit in axis_units(self._group)])
        return np.maximum(self.resolution.noise * scales, 1e-13 * (self._size or 0.01))

    @styled
    def fields(self, connection: Array) -> Figure:
        """Draw the rows of −A(r) as vector fields, from the values of A over the grid."""
        arrows = -connection @ self.plane.axes
        noise = self._noise(np.linalg.norm(arrows, axis=-1))
        if self._is_line:
            return self.panels.curves(arrows[..., 0], [f"Connection −A, {axis}" for axis in self._group.axes], noise)
        figure, axes = panels(self._group.dimension, height=3.6)
        stride = max(1, len(arrows) // _ARROWS)
        every = slice(stride // 2, None, stride)
        points, arrows = self._points[every, every], arrows[every, every]
        for k, (panel, axis) in enumerate(zip(axes, self._group.axes, strict=True)):
            lengths = np.nan_to_num(np.linalg.norm(arrows[..., k, :], axis=-1))
            if lengths.max() <= noise[k]:
                self.panels.overlay(panel, f"−A, {axis} (zero)")
                continue
            longest = max(robust_maximum(lengths), noise[k])
            clipped = arrows[..., k, :] * (longest / np.maximum(lengths, longest))[..., None]
            if not self.plane.is_square:  # an arrow's dot product with the path has to keep its sign on the page
                on_page = clipped * (self.plane.high - self.plane.low)
                scale = np.linalg.norm(clipped, axis=-1) / (np.linalg.norm(on_page, axis=-1) + 1e-300)
                clipped = on_page * scale[..., None]
            panel.quiver(*points.T, *clipped.T, color=GREY, pivot="middle", scale=len(points) * longest, width=0.006)
            self.panels.overlay(panel, f"−A, {axis} (longest arrow {longest:.2g})")
        return figure

    @styled
    def curvature(self, connection: Array, total: Array, entries: slice) -> Figure:
        """Draw the curl, the Lie bracket and their sum for three `entries` of the twist.

        The curl and the sum get their zero contours.

        Args:
            connection: A(r) over the grid.
            total: The total curvature on the plane, as a twist at each point of the grid.
            entries: Which entries to draw.
        """
        first, second = np.moveaxis(connection @ self.plane.axes, -1, 0)
        bracket = self._group.bracket(first, second)
        rows = {"Height function (curl)": total - bracket, "Lie bracket": bracket, "Total curvature": total}
        width, height = self.plane.high - self.plane.low
        noise = np.max([self._noise(part) for part in (*rows.values(), first / height, second / width)], axis=0)
        figure, axes = panels(9, height=3.4)
        for column, k in enumerate(range(self._group.dimension)[entries]):
            limit = robust_maximum(np.array([total[..., k] - bracket[..., k], total[..., k]]))
            maps = {f"{name}, {self._group.axes[k]}": values[..., k] for name, values in rows.items()}
            self.panels.zero_contour(axes[column], total[..., k] - bracket[..., k], noise[k])
            self.panels.zero_contour(axes[6 + column], total[..., k], noise[k])
            self.panels.heat_maps(axes[column::3], maps, limit, noise[k], f"{axis_units(self._group)[k]} per unit area")
        return figure

    @styled
    def gamma(self, values: Array) -> Figure:
        """Draw the gamma functions from their values over the grid. Of the 36 in space, it draws the diagonal."""
        dimension, momenta = values.shape[-2:]
        pairs = [(k, p) for p in range(momenta) for k in range(dimension) if momenta <= 3 or k == p]
        titles = [f"Gamma function, {self._group.axes[k]}" + (f", p{p + 1}" if momenta > 1 else "") for k, p in pairs]
        noise = np.array([self._noise(values[..., p])[k] for k, p in pairs])
        by_title = np.stack([values[..., k, p] for k, p in pairs], axis=-1)
        if self._is_line:
            return self.panels.curves(by_title, titles, noise)
        figure, axes = panels(len(titles), height=3.0)
        for k, (panel, title) in enumerate(zip(axes, titles, strict=True)):
            self.panels.heat_maps([panel], {title: by_title[..., k]}, robust_maximum(by_title[..., k]), noise[k])
        return figure

    @styled
    def metric(self, values: Array, remark: str = "") -> Figure:
        """Draw the metric, given over the grid, as ellipses of equal cost, and the regularity if it varies.

        `remark` ends the title.
        """
        if self._is_line:
            curves = np.column_stack([values[:, 0], self.regularity])
            return self.panels.curves(curves, [f"Metric{remark}", "Regularity"], 1e-300)
        plane = self.plane
        largest = np.abs(self.regularity).max()
        regularity_varies = bool(np.ptp(self.regularity) > 1e-9 * largest)
        if plane.is_square:
            figure, axes = panels(1 + regularity_varies, height=4.2)
            axes[0].add_collection(LineCollection(list(self._ellipses()), colors=BLUE, linewidths=0.9))
            self.panels.overlay(axes[0], f"Metric{remark}: each ellipse is the changes of shape of equal cost")
        else:  # the ellipses would be flat
            figure, axes = panels(3 + regularity_varies, height=3.2)
            figure.suptitle(f"The entries of the metric{remark}", fontsize=10)
            metrics = plane.axes.T @ values @ plane.axes
            for panel, (i, j) in zip(axes, [(0, 0), (0, 1), (1, 1)], strict=False):
                title = escape_label(f"{plane.labels[i]}, {plane.labels[j]}")
                noise = 1e-9 * np.sqrt(robust_maximum(metrics[..., i, i] * metrics[..., j, j]))
                noise += 1e-13 * robust_maximum(metrics)
                self.panels.heat_maps([panel], {title: metrics[..., i, j]}, robust_maximum(metrics[..., i, j]), noise)
        if regularity_varies:
            self.panels.heat_maps(axes[-1:], {"Regularity: zero at singular shapes": self.regularity}, largest, 0)
        return figure

    def _ellipses(self) -> Array:
        plane = self.plane
        centres, shapes = (part.reshape(81, -1) for part in plane.cell_centres(9))
        metrics = plane.axes.T @ np.nan_to_num(self.model.metric(shapes), nan=1e30) @ plane.axes
        costs, principal_axes = np.linalg.eigh(metrics)
        radii = np.maximum(costs, 1e-12 * costs.max(axis=1, keepdims=True) + 1e-300) ** -0.5
        radii *= 0.05 * (plane.high - plane.low).min() / np.quantile(radii[:, 0], 0.95)
        angles = np.linspace(0, 2 * np.pi, 40)
        ellipses = (principal_axes * radii[:, None]) @ np.array([np.cos(angles), np.sin(angles)])
        return centres[:, None] + ellipses.swapaxes(1, 2)

    def body_grid(self) -> tuple[Array, Array]:
        """Return the points of the plane at which `bodies` draws the robot, and the shapes there, one in each row."""
        points, shapes = self.plane.cell_centres(_BODIES_ON_A_LINE if self._is_line else _BODIES)
        return points.reshape(-1, points.shape[-1]), shapes.reshape(-1, shapes.shape[-1])

    @styled
    def bodies(self, bodies: Silhouettes, title: str) -> Figure:
        """Draw the robot at each shape of `body_grid`, all to one scale. Its root link is orange."""
        points, _ = self.body_grid()
        widths = self.plane.high - self.plane.low
        figure, (panel,) = panels(1, height=2.3 if self._is_line else 6.5)
        if self._is_line:
            cell = np.full(2, widths[0] / _BODIES_ON_A_LINE)
            points = np.column_stack([points, 0 * points])
            panel.set(title=title, xlabel=escape_label(self.plane.labels[0]), aspect="equal", yticks=[])
            panel.set(xlim=(self.plane.low[0], self.plane.high[0]), ylim=(-0.55 * cell[0], 0.55 * cell[0]))
            panel.spines["left"].set_visible(False)
            panel.grid(False)
        else:
            cell = np.full(2, widths.min() / _BODIES) if self.plane.is_square else widths / _BODIES
            self.panels.overlay(panel, title, colour="0.75")
        outlines = points[:, None, None] + bodies.outlines * cell * 0.45 / (np.abs(bodies.outlines).max() or 1)
        is_root = bodies.is_root.ravel()
        panel.add_collection(
            PolyCollection(
                list(outlines.reshape(-1, *outlines.shape[2:])),
                facecolors=np.where(is_root, "#f3c294", "#a5c4e0").tolist(),
                edgecolors=np.where(is_root, ORANGE, BLUE).tolist(),
                linewidths=0.9,
                joinstyle="round",
                zorder=4,
            ),
            autolim=False,
        )
        return figure
