"""The stance topic: the robot's height and attitude, and when each link was in contact."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from linkwright.analysis.link_contacts import LinkContact, link_contacts
from linkwright.analysis.metrics import fall_time, time_integral
from linkwright.analysis.topics.footfalls import draw_contact_bars, duty_factor, label_rows
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import axis_angle
from linkwright.elements import Rolling, Support
from linkwright.reports.page import Part, named_rows_table, values_table
from linkwright.reports.style import BLUE, GREY, ORANGE, RED, escape_label, legend, plot_stride, styled
from linkwright.robots.scale import typical_length
from linkwright.robots.wheels import welded_to
from linkwright.trajectory import Trajectory

_UNITS = {"min_height": "m", "max_height": "m", "max_tilt": "rad", "mean_load": "N"}
_NEGLIGIBLE = 1e-3  # robot sizes, or rad; a height or an angle that changes by less is not plotted
_MAX_FOOTFALL_ROWS = 24


def stance(run: Trajectory, has_gait_diagram: bool = False) -> Topic | None:
    """Report those of the height, the attitude and the contacts that change, or return None if none does.

    If the walking topic `has_gait_diagram`, the report leaves the feet's footfalls and duty factors to that.
    """
    values: dict[str, Any] = {}
    arrays: dict[str, Array] = {}
    curves: list[Callable[[Any], None]] = []
    if run.scenario.free_base and run.robot.mass:
        height, ground, tilt = *_heights(run), _tilt(run)
        rises = max(np.ptp(height), np.ptp(height + ground)) > _NEGLIGIBLE * typical_length(run.robot)
        if rises:
            curves.append(partial(_plot_height, run, height, ground))
        if tilt.max() > _NEGLIGIBLE:
            curves.append(partial(_plot_attitude, run, tilt))
        if curves:
            values = {"min_height": float(height.min()), "max_height": float(height.max())}
            values["max_tilt"] = float(tilt.max())
            arrays = {"height": height, "tilt": tilt}
    parts: list[Part | Plot] = [values_table(values, _UNITS)] if values else []
    if values:
        datum = "above the ground straight below it" if run.scenario.settings.world.ground else "in the world"
        parts.append(f"The height is that of the centre of mass {datum}. The tilt is the root's, from how it started.")

    try:
        contacts = link_contacts(run)
    except InputError as error:
        contacts = {}
        parts.append(f"There are no footfalls to show: {error}.")
    # The first sample is left out, since a robot that is set down on the ground has no load until it has taken a step.
    has_footfalls = any(not (contact.load[1:] > 0).all() or contact.on_object.any() for contact in contacts.values())
    if not (curves or has_footfalls):
        return Topic("Stance", parts) if parts else None
    summaries = {name: _contact_summary(run, contact) for name, contact in contacts.items()}
    if summaries:
        values["contacts"] = summaries
    supports = {support.link for support in run.robot.tagged(Support)} if has_gait_diagram else set()
    feet = [name for name, contact in contacts.items() if name in supports and not contact.on_object.any()]
    others = {name: contact for name, contact in contacts.items() if name not in feet}
    if feet:
        loads = {name: {"mean_load": summaries[name]["mean_load"]} for name in feet}
        parts.append(named_rows_table("Link with a foot", loads, _UNITS))
    if others:
        parts.append(named_rows_table("Link in contact", {name: summaries[name] for name in others}, _UNITS))
    if curves or others:
        parts.append(Plot("stance", lambda: _draw(run, curves, others if has_footfalls else {})))
    else:
        parts.append(Plot("stance", lambda: _draw(run, curves, contacts), is_in_report=False))
    return Topic("Stance", parts, values, arrays)


def _heights(run: Trajectory) -> tuple[Array, Array]:
    """Return the height of the centre of mass above the ground, and the world z of the ground there."""
    centre = run.centre_of_mass
    ground = run.scenario.environment.ground.height(centre[:, :2])
    return centre[:, 2] - ground, ground


def _root_wheel(run: Trajectory) -> Rolling | None:
    """Return the `rolling` tag that makes the root itself a wheel, if there is one."""
    trunk = welded_to(run.robot, run.robot.link_names[0])
    return next((wheel for wheel in run.robot.tagged(Rolling) if wheel.link in trunk), None)


def _tilt(run: Trajectory) -> Array:
    """Return the angle between the vertical and the axis of the root that started vertical.

    If the root is a wheel, it is the change in the lean of its axle, and for a ball it is zero.
    """
    if wheel := _root_wheel(run):
        axle = run.frames()[run.robot.link_index(wheel.link)].rotation @ (wheel.axis or np.zeros(3))
        lean = np.arcsin(axle[:, 2].clip(-1, 1))
        return np.abs(lean - lean[0])
    rotations = run.posture.root.rotation
    axis = rotations @ rotations[0, 2]
    return np.arctan2(np.hypot(axis[:, 0], axis[:, 1]), axis[:, 2])


def _contact_summary(run: Trajectory, contact: LinkContact) -> dict[str, float]:
    duration = float(run.time[-1])
    return {
        "duty_factor": duty_factor(run.time, contact.load > 0),
        "mean_load": float(time_integral(run, contact.load)) / duration,
    }


@styled
def _draw(run: Trajectory, curves: list[Callable[[Any], None]], contacts: Mapping[str, LinkContact]) -> Figure:
    """Draw the curves side by side, and the footfalls across the page below them."""
    heights = [3.4] if curves else []
    if contacts:
        heights.append(1.2 + 0.22 * min(len(contacts), _MAX_FOOTFALL_ROWS))
    figure = Figure(figsize=(10.5, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), max(len(curves), 1), height_ratios=heights)
    fall = fall_time(run)
    for column, plot in enumerate(curves):
        plot(panel := figure.add_subplot(grid[0, column]))
        _mark_fall(panel, fall)
        legend(panel)
    if contacts:
        panel = figure.add_subplot(grid[-1, :])
        handles = _plot_footfalls(run, contacts, panel) + _mark_fall(panel, fall)
        panel.legend(handles=handles, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize=8, borderaxespad=0)
    for panel in figure.axes:
        panel.set(xlabel="time (s)", xlim=(0, run.time[-1]))
    return figure


def _mark_fall(panel: Any, time: float | None) -> list[Any]:
    return [] if time is None else [panel.axvline(time, color=RED, linewidth=1, label="fall")]


def _plot_height(run: Trajectory, height: Array, ground: Array, panel: Any) -> None:
    rows = plot_stride(run.time)
    panel.plot(run.time[rows], (height + ground)[rows], label="centre of mass")
    if ground.any():
        panel.plot(run.time[rows], ground[rows], color=GREY, label="ground below it")
        panel.plot(run.time[rows], height[rows], "--", color=ORANGE, label="height above the ground")
    panel.set(title="Height", ylabel="m")


def _plot_attitude(run: Trajectory, tilt: Array, panel: Any) -> None:
    """Plot the root's roll and pitch. If its z axis does not start near the vertical, they count from the start."""
    rows = plot_stride(run.time)
    rotations = run.posture.root.rotation[rows]
    title = "Attitude of the root"
    if rotations[0, 2, 2] < np.cos(np.pi / 4):
        _, _, yaw = run.scenario.settings.start.rpy
        rotations = rotations @ rotations[0].T @ axis_angle((0, 0, 1), yaw)
        title += ", from how it started"
    if not _root_wheel(run):
        panel.plot(run.time[rows], np.degrees(_roll_and_pitch(rotations)), label=["roll", "pitch"])
    panel.plot(run.time[rows], np.degrees(tilt[rows]), ":", color=GREY, label="tilt")
    panel.set(title=title, ylabel="degrees")


def _roll_and_pitch(rotations: Array) -> Array:
    """Split the lean of the z axis into its parts about the x and y axes.

    For a small lean or one about a single axis these are the Euler angles, but they go on smoothly past 90°.
    """
    x, y, z = rotations[:, 2].T  # the vertical, in the root's axes
    lean, direction = np.arctan2(np.hypot(x, y), z), np.arctan2(-x, y)
    return np.column_stack([lean * np.cos(direction), lean * np.sin(direction)])


def _plot_footfalls(run: Trajectory, contacts: Mapping[str, LinkContact], panel: Any) -> list[Any]:
    """Draw a row of bars for each link, or for those that carried most. Return the entries of the legend."""
    most_loaded = sorted(contacts, key=lambda name: -contacts[name].load.sum())[:_MAX_FOOTFALL_ROWS]
    names = [name for name in contacts if name in most_loaded]
    handles = {}
    for row, name in enumerate(names):
        for touches, colour, thickness, label in (
            (contacts[name].on_ground, BLUE, 0.7, "on the ground"),
            (contacts[name].on_object, ORANGE, 0.4, "on an object"),
        ):
            if touches[:-1].any():
                draw_contact_bars(panel, row, run.time, touches, colour, thickness)
                handles[label] = Patch(color=colour, label=label)
    label_rows(panel, [escape_label(name[-30:]) for name in names])
    omitted = f", of the {len(names)} most loaded of {len(contacts)} links" if len(names) < len(contacts) else ""
    panel.set(title=f"Footfalls and other contacts{omitted}")
    return list(handles.values())
