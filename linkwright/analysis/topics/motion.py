"""The motion topic: how far the robot travelled, and what its joints and links did."""

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.metrics import fall_time, travel_metrics
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.reports.page import Part, ReportTable, values_table
from linkwright.reports.style import (
    GREY,
    escape_label,
    legend,
    legend_height,
    panels,
    plot_stride,
    series_style,
    styled,
    widest_plane,
)
from linkwright.trajectory import Trajectory

_UNITS = {"displacement": "m", "speed": "m/s", "rotation": "rad", "slip": "m"}


def motion(run: Trajectory) -> Topic:
    """Report the displacement, speed, rotation, slip, fall and events of a run."""
    values = travel_metrics(run)
    parts: list[Part | Plot] = [values_table(values, _UNITS)]
    if run.events:
        parts.append(ReportTable(["Events, first time only"], [[event] for event in run.events]))
    parts.append(Plot("motion", lambda: _draw(run)))
    return Topic("Motion", parts, values | {"fall": fall_time(run), "events": [str(event) for event in run.events]})


@styled
def _draw(run: Trajectory) -> Figure:
    """Plot the paths of the link centres and, if there are any, the joint positions and the drive efforts."""
    robot = run.robot
    driven = run.scenario.drive.joints
    rows = plot_stride(run.time)
    curves = max(len(run.joints), sum(bool(link.mass) for link in robot.links))
    figure, axes = panels(1 + bool(run.joints) + bool(driven), height=3.6 + legend_height(curves))
    for column, name in enumerate(run.joints):
        style = series_style(column, len(run.joints)) | {"label": escape_label(name)}
        axes[1].plot(run.time[rows], run.positions[rows, column], **style)
        if name in driven:
            axes[2].plot(run.time[rows], run.efforts[rows, column], drawstyle="steps-post", **style)
    for panel, title, unit in zip(axes[1:], ("Joint positions", "Drive efforts"), ("rad, m", "N·m, N"), strict=False):
        panel.set(title=title, xlabel="time (s)", ylabel=unit)
    frames = run.frames()
    paths = {
        link.name: frame.point(link.com)[rows] for link, frame in zip(robot.links, frames, strict=True) if link.mass
    }
    view = widest_plane(np.concatenate(list(paths.values())))
    for number, (name, path) in enumerate(paths.items()):
        axes[0].plot(*path[:, view].T, label=escape_label(name), linewidth=1.2, **series_style(number, len(paths)))
        axes[0].plot(*path[0, view], ".", color=GREY)
    axes[0].set(title="Paths of the link centres", xlabel=f"{'xyz'[view[0]]} (m)", ylabel=f"{'xyz'[view[1]]} (m)")
    axes[0].set_aspect("equal", "datalim")
    for panel in axes:
        legend(panel)
    return figure
