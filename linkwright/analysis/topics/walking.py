"""The walking topic: which feet are down when, and the connection of each stance."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from linkwright.analysis.topics.footfalls import draw_contact_bars, duty_factor, label_rows
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.elements import Support
from linkwright.reports.page import Banner, Part, ReportTable
from linkwright.reports.style import BLUE, escape_label, panels, plot_stride, styled
from linkwright.theory import Reduction, reduce
from linkwright.theory.scope import switches_contacts
from linkwright.theory.walking.resting import Flags
from linkwright.theory.walking.walker import foot_names
from linkwright.trajectory import Trajectory

_LOADED = 1e-4  # of the mean total load
_LEAST_SHARE = 0.01  # of the time; a shorter stance is taken for a transition
_MOST_MAPPED = 8  # stances, which is the number of colours
_ARROWS, _PIXELS = 12, 120  # along each axis of the map


def walking(run: Trajectory) -> Topic | None:
    """Report the stances of a run, or return None unless `theory.inertia` is false and a foot lifts."""
    if not switches_contacts(run.scenario) or len(run.time) < 2:
        return None
    is_loaded = _loaded_feet(run)
    is_down = is_loaded[:-1]  # each sample stands for the time until the next
    if is_down.all():
        return None
    names = foot_names(run.robot.tagged(Support))
    weights = np.diff(run.time) / (run.time[-1] - run.time[0])
    stances, places = np.unique(is_down, axis=0, return_inverse=True)
    all_rows = sorted((np.flatnonzero(places.ravel() == index) for index in range(len(stances))), key=min)
    stance_rows = [rows for rows in all_rows if weights[rows].sum() >= _LEAST_SHARE]
    entries: list[dict[str, Any]] = [
        {"feet": np.array(names)[is_down[rows[0]]].tolist(), "share": float(weights[rows].sum())}
        for rows in stance_rows
    ]
    duty_factors = {name: duty_factor(run.time, flags) for name, flags in zip(names, is_loaded.T, strict=True)}
    table = [[number, ", ".join(entry["feet"]), entry["share"]] for number, entry in enumerate(entries, 1)]
    parts: list[Part | Plot] = [
        *(Banner("inconclusive", str(event)) for event in run.events if event.kind == "doubt"),
        Plot("gait_diagram", lambda: _draw_gait(run.time, is_loaded, duty_factors)),
        ReportTable(["Stance", "Feet that carry load", "Share of the time"], table),
        f"Stances that last less than {_LEAST_SHARE:.0%} of the run are left out.",
    ]
    try:
        parts += _connections(run, is_down, stance_rows, entries)
    except TheoryError as error:
        parts.append(f"There are no connections to show: {error}.")
    values = {"duty_factors": duty_factors, "stances": entries}
    return Topic("Walking", parts, values, {"feet_down": np.vstack([is_down, is_down[-1:]]).astype(float)})


def _loaded_feet(run: Trajectory) -> Flags:
    """Return whether each foot or caster, in file order, carries load at each sample."""
    normal = run.scenario.plant.ground_axes[:, 2]
    supports = run.robot.tagged(Support)
    loads = np.zeros((len(run.time), len(supports)))
    for channel in {str(support.force_channel) for support in supports} & set(run.channels):
        loads[:, [support.force_channel == channel for support in supports]] = run.channels[channel] @ normal
    return loads > _LOADED * loads.sum(axis=1).mean()


def _connections(
    run: Trajectory, is_down: Flags, stance_rows: list[NDArray[np.intp]], entries: list[dict[str, Any]]
) -> list[Part | Plot]:
    """Add to each entry the connection at a shape that the run has in that stance, and return what the report shows."""
    reduction = reduce(run.scenario)
    if not (reduction.feet and reduction.joints):
        return []
    shapes, _ = reduction.shape_of(run)
    held = {}
    table = []
    for number, (rows, entry) in enumerate(zip(stance_rows, entries, strict=True), 1):
        if len(entry["feet"]) < 3:
            continue
        held[number] = stance = reduction.in_stance(is_down[rows[0]])
        first_visit = rows[rows - rows[0] == np.arange(len(rows))]
        shape = shapes[first_visit[len(first_visit) // 3]]
        connection = stance.connection(shape)
        if np.isfinite(connection).all():
            entry |= {"shape": shape.tolist(), "connection": connection.tolist(), "misfit": float(stance.misfit(shape))}
            columns = zip(reduction.joints, shape.round(4), -connection.T.round(5) + 0.0, strict=True)
            table += [[number, name, value, *column, round(entry["misfit"], 3)] for name, value, column in columns]
    parts: list[Part | Plot] = [
        ReportTable(["Stance", "Shape variable", "At", "−A: x", "−A: y", "−A: θ", "Misfit"], table),
        "Each stance has a connection of its own, given here a third of the way through its first visit. Where feet "
        "slip, it is the best linear fit to the body velocity, and the misfit is its relative error. A stance that "
        "some motion of the joints would leave at once has none.",
    ]
    if len(reduction.joints) == 2 and 0 < len(held) <= _MOST_MAPPED:
        parts.append(Plot("stance_connections", lambda: _draw_connections(reduction, held, shapes)))
    return parts


@styled
def _draw_gait(times: Array, is_down: Flags, duty_factors: dict[str, float]) -> Figure:
    figure, (panel,) = panels(1, height=1.0 + 0.25 * len(duty_factors))
    for row, flags in enumerate(is_down.T):
        draw_contact_bars(panel, row, times, flags, BLUE)
    label_rows(panel, [f"{escape_label(name)} ({share:.0%})" for name, share in duty_factors.items()])
    panel.set(title="When each foot carries load, and its duty factor", xlabel="time (s)", xlim=times[[0, -1]])
    return figure


@styled
def _draw_connections(reduction: Reduction, held: dict[int, Reduction], gait: Array) -> Figure:
    """Draw each row of −A as a vector field, over the regions of the shape space in which each stance holds."""
    margins = 0.2 * np.where(np.ptp(gait, axis=0) > 0, np.ptp(gait, axis=0), np.ptp(gait, axis=0).max() or 1.0)
    low, high = gait.min(axis=0) - margins, gait.max(axis=0) + margins
    pixels, points = (
        np.stack(np.meshgrid(*(low + np.outer((np.arange(count) + 0.5) / count, high - low)).T), axis=-1)
        for count in (_PIXELS, _ARROWS)
    )
    fields = np.full((*points.shape[:2], 3, 2), np.nan)
    figure, axes = panels(3, height=3.9)
    for colour, stance in enumerate(held.values()):
        region = stance.stance(pixels).any(axis=-1).astype(float)
        for panel in axes:
            panel.contourf(*pixels.transpose(2, 0, 1), region, [0.5, 1.5], colors=f"C{colour}", alpha=0.25)
        if (is_inside := stance.stance(points).any(axis=-1)).any():
            fields[is_inside] = -stance.connection(points[is_inside])
    lengths = np.nan_to_num(np.linalg.norm(fields, axis=-1)).max(axis=(0, 1))
    first, second = map(escape_label, reduction.joints)
    for panel, name, field, length in zip(axes, "xyθ", fields.transpose(2, 3, 0, 1), lengths, strict=True):
        is_zero = length <= 1e-4 * lengths.max()
        if not is_zero:
            panel.quiver(*points.transpose(2, 0, 1), *field, scale=length * _ARROWS * 1.2, pivot="middle", width=0.005)
        panel.plot(*gait[plot_stride(gait)].T, color="black", linewidth=1)
        panel.plot(*gait[0], "ko", markersize=4)
        panel.set(
            title=f"−A for {name}: " + ("zero" if is_zero else f"longest {length:.3g}"), xlabel=first, ylabel=second
        )
    patches = [Patch(color=f"C{colour}", alpha=0.25, label=f"stance {number}") for colour, number in enumerate(held)]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches))
    return figure
