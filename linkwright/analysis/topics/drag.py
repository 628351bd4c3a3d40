"""The drag topic: where drag acts on the links, and its total force and power."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.metrics import cycle_mean, times_of_whole_cycles
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along, rotate
from linkwright.elements import Buoyancy, Drag
from linkwright.reports.page import values_table
from linkwright.reports.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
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

_UNITS = {
    "mean_force": "N",
    "mean_power": "W",
    "mean_lift": "N",
    "weight": "N",
    "buoyancy": "N",
    "rate_of_climb": "m/s",
}
_SNAPSHOTS = 8


def drag(run: Trajectory) -> Topic | None:
    """Report the mean drag force, its power and, under gravity, the lift. Return None if the robot has no drag."""
    if not run.robot.tagged(Drag):
        return None
    force = cycle_mean(run, run.channels["drag_force"].sum(axis=1))
    gravity = np.array(run.scenario.settings.world.gravity)
    values = {
        "mean_force": (force.round(12) + 0.0).tolist(),  # adding 0 turns −0 into 0
        "mean_power": float(cycle_mean(run, run.channels["drag_power"].sum(axis=1))),
    }
    text = "The shading is the force per unit length across each link, and a dot is its centre of pressure."
    if any(run.scenario.settings.world.wind):
        text += " The forces come from the flow past each link, wind included, and the power is what they dissipate."
    if gravity.any():
        g = float(np.linalg.norm(gravity))
        time = times_of_whole_cycles(run)
        displacement = run.centre_of_mass[len(time) - 1] - run.centre_of_mass[0]
        values["mean_lift"] = float(-force @ gravity / g)
        values["weight"] = run.robot.mass * g
        if floats := run.robot.tagged(Buoyancy):
            values["buoyancy"] = sum(tag.displaced_mass for tag in floats) * g
        values["rate_of_climb"] = float(displacement @ -gravity / g / time[-1])
        carried = "its weight less its buoyancy" if floats else "its weight"
        text += (
            f" The lift on a robot that is free to rise or fall tends to {carried}, whichever it does, so judge it by "
            "its rate of climb. Only a held body shows what the stroke itself gives."
        )
    plots = Plot("drag_distribution", lambda: _draw_distribution(run)), Plot("drag", lambda: _draw_history(run))
    return Topic("Drag", [values_table(values, _UNITS), text, *plots], values)


def _force_profile(tag: Drag, frame: Frame, wind: Sequence[float]) -> tuple[Array, Array]:
    """Points along a link, and the force across it per unit length at each, in world axes."""
    points = frame.point(np.linspace(tag.start, tag.end, 41))
    segment_axes = frame_along(np.subtract(tag.end, tag.start), tag.normal)
    # A plate resists motion along its normal only, and a rod resists it in both directions across itself.
    resisted_axes = frame.rotation @ (segment_axes[:, 2:] if tag.normal else segment_axes[:, 1:])
    velocity = frame.velocity_at(points) - wind
    cross_velocity = velocity @ resisted_axes @ resisted_axes.T
    forces = -tag.across * cross_velocity
    if tag.law == "quadratic":
        forces = forces * np.linalg.norm(cross_velocity, axis=1, keepdims=True)
    elif tag.creep:
        forces = forces / np.hypot(np.linalg.norm(velocity, axis=1, keepdims=True), tag.creep)
    return points, forces


@styled
def _draw_distribution(run: Trajectory) -> Figure:
    """Plot the force along the links, and their centres of pressure, at several times in the first cycle."""
    tags = run.robot.tagged(Drag)
    window = min(run.time[-1], run.scenario.drive.gait.period)
    rows = np.searchsorted(run.time, window * (np.arange(_SNAPSHOTS) + 0.5) / _SNAPSHOTS)
    snapshots = [run.posture[row].frames(run.robot) for row in rows]
    wind = run.scenario.settings.world.wind
    profiles = np.array(
        [[_force_profile(tag, frames[run.robot.link_index(tag.link)], wind) for tag in tags] for frames in snapshots]
    )
    points, forces = profiles[:, :, 0], profiles[:, :, 1]  # each (snapshots, tags, points, 3)
    peak = float(np.linalg.norm(forces, axis=-1).max())
    tips = points + forces * 0.7 * max(tag.length for tag in tags) / (peak or 1.0)
    centred = np.concatenate([points, tips], axis=1) - points.mean(axis=(1, 2), keepdims=True)
    view = widest_plane(centred.reshape(-1, 3))
    figure, axes = panels(_SNAPSHOTS, columns=4, height=2.0)
    for panel, row, lines, outlines in zip(axes, rows, points, tips, strict=True):
        for tag, line, outline, centre in zip(tags, lines, outlines, run.channels["drag_centre"][row], strict=True):
            panel.fill(*np.vstack([line, outline[::-1]])[:, view].T, color=ORANGE, alpha=0.45, linewidth=0)
            panel.plot(*line[:, view].T, color=BLUE, linewidth=2)
            if abs(centre) <= tag.length / 2:
                centre_of_pressure = line[0] + (0.5 + centre / tag.length) * (line[-1] - line[0])
                panel.plot(*centre_of_pressure[view], ".", color=RED)
        corners = lines.mean(axis=(0, 1)) + np.array([centred.min(axis=(0, 1, 2)), centred.max(axis=(0, 1, 2))])
        panel.update_datalim(corners[:, view])
        panel.set_aspect("equal", "datalim")
        panel.set(title=f"t = {run.time[row]:.3g} s", xlabel=f"{'xyz'[view[0]]} (m)", ylabel=f"{'xyz'[view[1]]} (m)")
    figure.suptitle(f"Drag along the links, up to {peak:.3g} N/m", fontsize=10, x=0.01, ha="left")
    return figure


@styled
def _draw_history(run: Trajectory) -> Figure:
    """Plot the total drag, each link's centre of pressure, and each link's angle against time."""
    tags = run.robot.tagged(Drag)
    rows = plot_stride(run.time)
    time = run.time[rows]
    frames = run.frames()
    figure, (total_panel, centre_panel, angle_panel) = panels(3, height=3.6 + legend_height(len(tags)))
    total_panel.plot(time, run.channels["drag_force"][rows].sum(axis=1), label=list("xyz"))
    total_panel.set(title="Total drag", ylabel="N")
    segments = [
        rotate(frames[run.robot.link_index(tag.link)].rotation[rows], np.subtract(tag.end, tag.start)) for tag in tags
    ]
    is_horizontal = np.abs(np.array(segments)[..., 2]).max() < 1e-9
    for column, (tag, segment) in enumerate(zip(tags, segments, strict=True)):
        style = series_style(column, len(tags)) | {"label": escape_label(tag.link)}
        centre_offset = run.channels["drag_centre"][rows, column] / tag.length
        is_shown = (np.abs(centre_offset) <= 0.5) & (time <= run.scenario.drive.gait.period)
        centre_panel.plot(time, np.where(is_shown, centre_offset, np.nan), **style)
        x, y, z = segment.T
        angle = np.unwrap(np.arctan2(y, x)) if is_horizontal else np.arctan2(z, np.hypot(x, y))
        angle_panel.plot(time, np.degrees(angle), **style)
    centre_panel.axhline(0, color=GREY, linewidth=0.8)
    centre_panel.set(
        title="Centre of pressure in the first cycle", ylabel="lengths beyond the link's middle", ylim=(-0.5, 0.5)
    )
    angle_title = "Heading of each link" if is_horizontal else "Angle of each link from the horizontal"
    angle_panel.set(title=angle_title, ylabel="degrees")
    for panel in (total_panel, centre_panel, angle_panel):
        panel.set_xlabel("time (s)")
        legend(panel)
    return figure
