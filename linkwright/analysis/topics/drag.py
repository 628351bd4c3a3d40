"""Where drag acts on the links, and what it adds up to."""

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.metrics import mean
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along, rotate
from linkwright.elements import Drag
from linkwright.reports.page import figures
from linkwright.reports.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    legend,
    panels,
    plain,
    styled,
    thinned,
    widest_plane,
)
from linkwright.trajectory import Trajectory

_UNITS = {"mean_force": "N", "mean_power": "W", "mean_lift": "N", "weight": "N", "rate_of_climb": "m/s"}
_SNAPSHOTS = 8


def drag(run: Trajectory) -> Topic | None:
    if not run.robot.tagged(Drag):
        return None
    force, gravity = mean(run, run.channels["drag_force"].sum(axis=1)), np.array(run.scenario.settings.world.gravity)
    values = {
        "mean_force": (force.round(12) + 0.0).tolist(),
        "mean_power": float(mean(run, run.channels["drag_power"].sum(axis=1))),
    }
    text = "The shading is the force per unit length across each link, and a dot is its centre of pressure."
    if gravity.any():
        pull = float(np.linalg.norm(gravity))
        values |= {"mean_lift": float(-force @ gravity / pull), "weight": run.robot.mass * pull}
        rise = float(np.diff(run.centre_of_mass[[0, -1]], axis=0)[0] @ -gravity / pull / run.time[-1])
        values["rate_of_climb"] = rise
        text += (
            " The lift on a robot that is free to rise or fall tends to its weight, whichever it does, so judge it by "
            "its rate of climb. Only a held body shows what the stroke itself gives."
        )
    plots = Plot("drag_distribution", lambda: _distribution(run)), Plot("drag", lambda: _history(run))
    return Topic("Drag", [figures(values, _UNITS), text, *plots], values)


def _profile(tag: Drag, frame: Frame) -> tuple[Array, Array]:
    """Points along a link, and the force across it per unit length at each."""
    points = frame.point(np.linspace(tag.start, tag.end, 41))
    axes = frame.rotation @ frame_along(np.subtract(tag.end, tag.start), tag.normal)[:, 2 if tag.normal else 1 :]
    flow = frame.velocity_at(points) @ axes @ axes.T
    return points, -tag.across * flow * (1 if tag.law == "linear" else np.linalg.norm(flow, axis=1, keepdims=True))


@styled
def _distribution(run: Trajectory) -> Figure:
    tags, window = run.robot.tagged(Drag), min(run.time[-1], run.scenario.drive.gait.period)
    rows = np.searchsorted(run.time, window * (np.arange(_SNAPSHOTS) + 0.5) / _SNAPSHOTS)
    moments = [run.posture[row].frames(run.robot) for row in rows]
    profiles = np.array([[_profile(tag, frames[run.robot.link_index(tag.link)]) for tag in tags] for frames in moments])
    points, forces = profiles[:, :, 0], profiles[:, :, 1]
    most = float(np.linalg.norm(forces, axis=-1).max())
    tips = points + forces * 0.7 * max(tag.length for tag in tags) / (most or 1.0)
    centred = np.concatenate([points, tips], axis=1) - points.mean(axis=(1, 2), keepdims=True)
    shown = widest_plane(centred.reshape(-1, 3))
    figure, axes = panels(_SNAPSHOTS, columns=4, height=2.0)
    for panel, row, lines, outlines in zip(axes, rows, points, tips, strict=True):
        for tag, line, outline, centre in zip(tags, lines, outlines, run.channels["drag_centre"][row], strict=True):
            panel.fill(*np.vstack([line, outline[::-1]])[:, shown].T, color=ORANGE, alpha=0.45, linewidth=0)
            panel.plot(*line[:, shown].T, color=BLUE, linewidth=2)
            if abs(centre) <= tag.length / 2:
                panel.plot(*(line[0] + (0.5 + centre / tag.length) * (line[-1] - line[0]))[shown], ".", color=RED)
        corners = lines.mean(axis=(0, 1)) + np.array([centred.min(axis=(0, 1, 2)), centred.max(axis=(0, 1, 2))])
        panel.update_datalim(corners[:, shown])
        panel.set_aspect("equal", "datalim")
        panel.set(title=f"t = {run.time[row]:.3g} s", xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)")
    figure.suptitle(f"Drag along the links, up to {most:.3g} N/m", fontsize=10, x=0.01, ha="left")
    return figure


@styled
def _history(run: Trajectory) -> Figure:
    tags, rows, frames = run.robot.tagged(Drag), thinned(run.time), run.frames()
    figure, (total, centres, angles) = panels(3, height=3.6)
    total.plot(run.time[rows], run.channels["drag_force"][rows].sum(axis=1), label=list("xyz"))
    total.set(title="Total drag", ylabel="N")
    spans = [rotate(frames[run.robot.link_index(t.link)].rotation[rows], np.subtract(t.end, t.start)) for t in tags]
    level = np.abs(np.array(spans)[..., 2]).max() < 1e-9
    for column, (tag, (x, y, z)) in enumerate(zip(tags, (span.T for span in spans), strict=True)):
        share = run.channels["drag_centre"][rows, column] / tag.length
        look = {"label": plain(tag.link), "linestyle": "--" if 2 * column >= len(tags) > 2 else "-"}
        shown = (np.abs(share) <= 0.5) & (run.time[rows] <= run.scenario.drive.gait.period)
        centres.plot(run.time[rows], np.where(shown, share, np.nan), **look)
        angle = np.unwrap(np.arctan2(y, x)) if level else np.arctan2(z, np.hypot(x, y))
        angles.plot(run.time[rows], np.degrees(angle), **look)
    centres.axhline(0, color=GREY, linewidth=0.8)
    centres.set(
        title="Centre of pressure in the first cycle", ylabel="lengths beyond the link's middle", ylim=(-0.5, 0.5)
    )
    angles.set(title="Heading of each link" if level else "Angle of each link from the horizontal", ylabel="degrees")
    for panel in (total, centres, angles):
        panel.set_xlabel("time (s)")
        legend(panel)
    return figure
