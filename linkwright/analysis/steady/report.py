"""The reports of a steady gait and of a branch of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.core.arrays import Array
from linkwright.core.formatting import format_cell
from linkwright.core.groups import GROUPS
from linkwright.reports.page import Banner, Part, ReportTable, Section, save_page, scenario_notes, values_table
from linkwright.reports.style import (
    BLUE,
    GREY,
    RED,
    escape_label,
    legend,
    legend_height,
    panels,
    series_style,
    styled,
    widest_plane,
)
from linkwright.trajectory import Trajectory

UNITS = {"period": "s", "speed": "m/s", "energy": "J"}
_COSTS = ("period", "speed", "effort", "energy", "cost_of_transport")
_STATUS = {"stable": "pass", "neutral": "warn", "unstable": "fail"}
_MARKERS = {"fold": "o", "branch point": "s", "period doubling": "D", "torus": "^"}


def gait_tables(values: dict[str, Any]) -> list[Part]:
    """Return the tables of a steady gait's displacement, cost and settling, from its `as_dict()`."""
    group = GROUPS[values["group"]]
    header = [f"{axis} ({'rad' if 'θ' in axis else 'm'})" for axis in group.axes]
    stride = [format_cell(entry, 6) for entry in np.round(values["displacement"], 12) + 0.0]
    shown = {name: values[name] for name in (*_COSTS, "largest_multiplier", "settling_cycles")}
    return [ReportTable(["One cycle's", *header], [["displacement", *stride]]), values_table(shown, UNITS)]


def warning_banners(warnings: Sequence[str]) -> list[Part]:
    return [Banner("warn", text) for text in warnings]


def save_gait(values: dict[str, Any], run: Trajectory, path: Path) -> None:
    """Write the report of one steady gait, from its `as_dict()` and its cycle."""
    scenario = run.scenario
    multipliers = np.array([complex(*pair) for pair in values["multipliers"]])
    banner = Banner(_STATUS[values["stability"]], f"the steady gait is {values['stability']}")
    summary = [banner, *warning_banners(values["warnings"]), scenario.settings.description]
    parts = [*summary, *scenario_notes(scenario.notes), *gait_tables(values), draw_gait(run, multipliers)]
    save_page(path, f"Steady gait of {scenario.name}", [Section("", parts)])


@styled
def draw_gait(run: Trajectory, multipliers: Array) -> Figure:
    """Plot the path of the centre of mass, the joints over the cycle, and the multipliers."""
    figure, (path, joints, circle) = panels(3, height=3.6 + legend_height(len(run.joints)))
    centre = run.centre_of_mass
    view = widest_plane(centre)
    path.plot(*centre[:, view].T, color=BLUE)
    path.plot(*centre[0, view], ".", color=GREY)
    path.set(title="Path of the centre of mass", xlabel=f"{'xyz'[view[0]]} (m)", ylabel=f"{'xyz'[view[1]]} (m)")
    path.set_aspect("equal", "datalim")
    for column, name in enumerate(run.joints):
        joints.plot(
            run.time, run.positions[:, column], label=escape_label(name), **series_style(column, len(run.joints))
        )
    joints.set(title="Joint positions", xlabel="time (s)", ylabel="rad, m")
    legend(joints)
    angles = np.linspace(0, 2 * np.pi, 200)
    circle.plot(np.cos(angles), np.sin(angles), color=GREY, linewidth=0.8)
    circle.plot(multipliers.real, multipliers.imag, "x", color=RED, markersize=8, markeredgewidth=1.5)
    title = "Floquet multipliers" if len(multipliers) else "No multipliers: the shape decides the motion"
    circle.set(title=title, xlabel="real part", ylabel="imaginary part")
    circle.set_aspect("equal", "datalim")
    return figure


def save_branch(name: str, values: dict[str, Any], is_geometric: bool, path: Path) -> None:
    """Write the report of a branch of the named scenario, from its `as_dict()`."""
    key, points = values["key"], values["points"]
    parts: list[Part] = warning_banners(values["warnings"])
    parts += ["Dashed parts are unstable.", draw_branch(values, is_geometric)]
    if values["bifurcations"]:
        rows = [[each["kind"], format_cell(each["value"], 6)] for each in values["bifurcations"]]
        parts.append(ReportTable(["Bifurcation", key], rows))
    else:
        parts.append("No multiplier crosses the unit circle between these values.")
    columns = ("value", "speed", "effort", "cost_of_transport", "largest_multiplier", "stability")
    header = [key, "Speed (m/s)", "Effort", "Cost of transport", "Largest multiplier", "Stability", "Events"]
    table = [[*(format_cell(point[column], 5) for column in columns), "; ".join(point["events"])] for point in points]
    sections = [Section("", parts), Section("Gaits", [ReportTable(header, table)])]
    save_page(path, f"Steady gaits of {name} along {key}", sections)


@styled
def draw_branch(values: dict[str, Any], is_geometric: bool) -> Figure:
    """Plot the stride, the cost, the joints' amplitudes and the multipliers against the key."""
    points = values["points"]
    along = np.array([point["value"] for point in points])
    is_unstable = np.array([point["stability"] == "unstable" for point in points])
    beside_unstable = np.convolve(is_unstable, np.ones(3))[1:-1] > 0
    joints = list(points[0]["amplitudes"])
    groups = [GROUPS[point["group"]] for point in points]
    strides = [np.round(point["displacement"], 9) for point in points]
    travel = {
        ("Speed", "m/s"): [point["speed"] for point in points],
        ("Distance in a cycle", "m"): [
            np.linalg.norm(row[group.linear]) for row, group in zip(strides, groups, strict=True)
        ],
        ("Turn in a cycle", "rad"): [row[2] if len(row) == 3 else np.linalg.norm(row[3:]) for row in strides],
        ("Cost of transport", ""): [point["cost_of_transport"] for point in points],
    }
    travel = {label: curve for label, curve in travel.items() if any(curve)}
    figure, axes = panels(len(travel) + 2, height=3.6 + legend_height(len(joints)) / 2)
    *_, amplitudes, multipliers = axes

    def plot(panel: Any, curve: Sequence[float | None], color: Any = BLUE, label: str | None = None) -> None:
        heights = np.array(curve, dtype=float)
        panel.plot(along, np.where(is_unstable, np.nan, heights), color=color, label=label)
        panel.plot(along, np.where(beside_unstable, heights, np.nan), "--", color=color)
        for each in values["bifurcations"]:
            panel.plot(each["value"], heights[each["index"]], _MARKERS[each["kind"]], color=RED, markersize=5)

    for panel, curve in zip(axes, travel.values(), strict=False):
        plot(panel, curve)
    for number, joint in enumerate(joints):
        colour = series_style(number, len(joints))["color"]
        plot(amplitudes, [point["amplitudes"][joint] for point in points], colour, escape_label(joint))
    plot(multipliers, [point["largest_multiplier"] for point in points])
    multipliers.axhline(1, color=GREY, linewidth=0.8)
    for kind in dict.fromkeys(each["kind"] for each in values["bifurcations"]):
        multipliers.plot([], [], _MARKERS[kind], color=RED, markersize=5, label=kind)
    for panel, (title, unit) in zip(axes, [*travel, ("Amplitudes", "rad, m"), ("Largest multiplier", "")], strict=True):
        panel.set(
            title=title, xlabel=escape_label(values["key"]), ylabel=unit, xscale="log" if is_geometric else "linear"
        )
        legend(panel)
    return figure
