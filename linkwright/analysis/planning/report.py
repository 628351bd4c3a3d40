"""The report on a route: the way past the objects, the joints' motion, and the gait family."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

from linkwright.analysis.planning.arrival import Arrival, outlines_of
from linkwright.analysis.planning.family import GaitFamily
from linkwright.analysis.planning.outlines import BodyOutline, Points, as_rows, placed, points_along
from linkwright.controllers.gait import fourier_basis
from linkwright.controllers.route_follower import RouteFollower
from linkwright.core.arrays import Array
from linkwright.reports.page import Banner, ReportTable, Section, save_page, values_table
from linkwright.reports.style import BLUE, GREEN, GREY, ORANGE, RED, escape_label, legend, panels, plot_stride, styled
from linkwright.trajectory import Trajectory

_UNITS = {"position_error": "m", "tolerance": "m", "heading_error": "rad", "heading_tolerance": "rad"}
_UNITS |= {"arrival_time": "s", "clearance": "m"}
_SWEPT_SAMPLES = 1500
_LABEL_MARGIN = 0.04  # of the map's width and height
_MOST_LABEL_POINTS = 100_000  # on one object, among which its label's place is chosen


def save_report(path: Path, run: Trajectory, family: GaitFamily, poses: Array, arrival: Arrival) -> None:
    """Write the report on the engine's run of a route that was planned through some poses."""
    banner = Banner("pass" if arrival.confirmed else "fail", arrival.reason)
    figures = {key: getattr(arrival, key) for key in (*_UNITS, "nearest")}
    moving = slice(None, np.searchsorted(run.time, arrival.arrival_time or np.inf) + 1)
    displacements = np.array([family.displacement(angle) for angle in family.steering])
    rows = [
        [f"{value:.4f}" for value in row] for row in np.column_stack([family.steering, displacements]).round(4) + 0.0
    ]
    about_family = (
        f"The most efficient gait for each steering angle, for a body {family.length:.4g} m long. Displacements are "
        "those of one cycle, from the start that a dot marks, with x along the root's heading there."
    )
    sections = [
        Section("", [banner, values_table(figures, _UNITS), *arrival.events]),
        Section("The route", [_map_figure(run, poses, moving), _motion_figure(run, moving)]),
        Section(
            "The gait family",
            [
                about_family,
                _family_figure(family, displacements),
                ReportTable(["Steering (rad)", "x (m)", "y (m)", "θ (rad)"], rows),
            ],
        ),
    ]
    save_page(path, f"A route for {run.scenario.name}", sections, run.scenario.settings.engine.backend == "mujoco")


@styled
def _map_figure(run: Trajectory, poses: Array, moving: slice) -> Figure:
    figure, (panel,) = panels(1, height=7.0)
    body, obstacles = outlines_of(run)
    planar, positions = run.planar[moving], run.positions[moving]
    some = np.linspace(0, len(planar) - 1, _SWEPT_SAMPLES).astype(int)
    swept = placed(planar[some], body.at(positions[some])[:, ::4]).ravel()
    panel.plot(swept.real, swept.imag, ".", color="#d5e3f1", markersize=3, rasterized=True, zorder=0)
    panel.plot([], [], "s", color="#d5e3f1", label="swept by the body")
    panel.plot(*planar[plot_stride(planar), :2].T, color=BLUE, linewidth=0.6, label="the root, in the engine")
    panel.plot(*poses.T[:2], "o", color=ORANGE, markersize=3, label="planned, after each cycle")
    for row, colour, label in ((0, "black", "start"), (-1, GREEN, "end")):
        outline = placed(run.planar[row], body.at(run.positions[row]))
        panel.plot(outline.real, outline.imag, ".", color=colour, markersize=1)
        panel.plot([], [], color=colour, label=label)
    _draw_goal(panel, run, body)
    panel.set_aspect("equal", adjustable="datalim")
    view = as_rows(np.append(swept, complex(*_goal_of(run)[:2])))
    corners = view.min(axis=0) - body.length, view.max(axis=0) + body.length
    panel.update_datalim(corners)
    for name, edges in obstacles.edges.items():
        panel.add_collection(LineCollection(list(as_rows(edges)), color=GREY, rasterized=True), autolim=False)
        if (place := _label_place(edges, *corners)) is not None:
            offset = (0, 3)
            panel.annotate(escape_label(name), place, offset, textcoords="offset points", ha="center", in_layout=False)
    panel.set(xlabel="x (m)", ylabel="y (m)")
    panel.legend(loc="lower center", bbox_to_anchor=(0.5, 1.0), ncols=6)
    return figure


def _goal_of(run: Trajectory) -> Array:
    keys = run.scenario.drive.source
    assert isinstance(keys, RouteFollower)
    return np.array(keys.goal)


def _draw_goal(panel: Any, run: Trajectory, body: BodyOutline) -> None:
    """Mark where the root is to stop, with an arrow along its heading."""
    point, tip = as_rows(placed(_goal_of(run), np.array([0, body.length / 4], dtype=complex)))
    panel.plot(*point, "*", color=RED, markersize=11, label="goal", zorder=4)
    panel.annotate("", tip, point, arrowprops={"arrowstyle": "->", "color": RED, "shrinkA": 0}, zorder=4)


def _label_place(edges: Points, lowest: Array, highest: Array) -> tuple[float, float] | None:
    """Return the middle of the top of what is in view of an object, or None if nothing is.

    The view is the box between two corners, less a margin that leaves room for the text.
    """
    margin = _LABEL_MARGIN * (highest - lowest)
    points = as_rows(points_along(edges, max(margin.min() / 4, np.abs(np.diff(edges)).sum() / _MOST_LABEL_POINTS)))
    x, y = points[((points > lowest + margin) & (points < highest - margin)).all(axis=1)].T
    if not len(x):
        return None
    top = y > y.max() - margin.min() / 2
    return float(x[top].min() + x[top].max()) / 2, float(y.max())


@styled
def _motion_figure(run: Trajectory, moving: slice) -> Figure:
    figure, (steps, joints) = panels(2, columns=2)
    time = run.time[moving]
    some = plot_stride(time)
    steps.plot(time[some], run.channels["route_step"][moving][some], label=["steering (rad)", "throttle"])
    steps.set(title="The steps that the feedback chose", xlabel="time (s)")
    joints.plot(
        time[some], run.positions[moving][some], linewidth=0.7, label=[escape_label(name) for name in run.joints]
    )
    joints.set(title="Joint positions (rad or m)", xlabel="time (s)")
    legend(steps)
    legend(joints)
    return figure


@styled
def _family_figure(family: GaitFamily, displacements: Array) -> Figure:
    figure, (shapes, distance, rotation) = panels(3, height=3.6)
    scale = TwoSlopeNorm(0.0, *family.steering[[0, -1]])
    colours = matplotlib.colormaps["coolwarm"](scale(family.steering))
    paths = fourier_basis(np.linspace(0, 2 * np.pi, 200), family.coefficients.shape[1] // 2) @ family.coefficients
    for path, colour in zip(paths, colours, strict=True):
        shapes.plot(path[:, 0], path[:, -1], color=colour, marker="o", markevery=[0], markersize=3)
    shapes.set(title="Gaits", xlabel=escape_label(family.joints[0]), ylabel=escape_label(family.joints[-1]))
    for panel, values, title in (
        (distance, np.hypot(*displacements.T[:2]), "Distance in a cycle (m)"),
        (rotation, displacements[:, 2], "Rotation in a cycle (rad)"),
    ):
        panel.plot(family.steering, values, color=GREY, zorder=1)
        panel.scatter(family.steering, values, c=colours, edgecolors=GREY, zorder=2)
        panel.set(title=title, xlabel="steering (rad)")
        panel.locator_params(axis="x", nbins=5)
    return figure
