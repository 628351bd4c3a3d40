"""One cycle of a gait: its body velocity, its geometric and dynamic phases, and their figure."""

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.quadrature import running_integral
from linkwright.core.arrays import Array
from linkwright.core.formatting import rounded
from linkwright.core.groups import SE2, Group
from linkwright.reports.page import ReportTable
from linkwright.reports.style import GREY, legend, panels, plot_stride, styled


def cycle_arrays(time: Array, velocity: Array, geometric: Array, dynamic: Array, momentum: Array) -> dict[str, Array]:
    """Name the arrays over a cycle, from the body velocity and its parts from the joints and from the momentum."""
    return {
        "cycle_time": time,
        "body_velocity": velocity,
        "momentum": momentum,
        "geometric_phase": running_integral(geometric, time),
        "dynamic_phase": running_integral(dynamic, time),
    }


def axis_units(group: Group) -> list[str]:
    """Return the unit of each entry of a pose."""
    return ["m" if index < group.linear.stop else "rad" for index in range(group.dimension)]


def pose_table(title: str, poses: dict[str, Array], group: Group = SE2) -> ReportTable:
    """Tabulate poses or twists by name. Entries below a billionth of a radian, or of the longest length, are zero."""
    entries = np.array(list(poses.values()))
    longest = np.abs(np.nan_to_num(entries[:, group.linear])).max(initial=0)
    noise = np.array([1e-9 * np.clip(longest, 1e-6, 1) if unit == "m" else 1e-9 for unit in axis_units(group)])
    rows = [
        [name, *(rounded(entry, 6) for entry in pose)]
        for name, pose in zip(poses, np.where(np.abs(entries) < noise, 0.0, entries), strict=True)
    ]
    return ReportTable(
        [title, *(f"{axis} ({unit})" for axis, unit in zip(group.axes, axis_units(group), strict=True))], rows
    )


@styled
def draw_cycle(arrays: dict[str, Array], group: Group) -> Figure:
    """Plot the body velocity, the phases and any momentum. In space, translation and rotation have a row each."""
    rows = plot_stride(arrays["cycle_time"])
    time, velocity, geometric, dynamic, momentum = (
        arrays[name][rows] for name in ("cycle_time", "body_velocity", "geometric_phase", "dynamic_phase", "momentum")
    )
    momenta = momentum.shape[1]
    columns = 3 if momenta else 2
    entries = np.arange(group.dimension).reshape(-1, 3)
    figure, axes = panels(columns * len(entries), columns, height=3.6)
    for row, indices in enumerate(entries):
        velocity_panel, phase_panel, *momentum_panel = in_row = axes[row * columns : (row + 1) * columns]
        for number, index in enumerate(indices):
            colour, axis = f"C{number}", group.axes[index]
            velocity_panel.plot(time, velocity[:, index], color=colour, label=f"ξ {axis}")
            phase_panel.plot(time, geometric[:, index], color=colour, label=f"geometric {axis}")
            if momenta:
                phase_panel.plot(time, dynamic[:, index], "--", color=colour, label=f"dynamic {axis}")
        if momenta:
            shown = indices[indices < momenta]
            labels = [f"p{index + 1}" for index in shown]
            momentum_panel[0].plot(
                time, momentum[:, shown].round(12), color=GREY if momenta == 1 else None, label=labels
            )
        units = list(dict.fromkeys(axis_units(group)[index] for index in indices))
        titles = [("Body velocity", ", ".join(f"{unit}/s" for unit in units)), ("Phases", ", ".join(units))]
        if units == ["m"]:
            titles.append(("Linear momentum", "kg·m/s"))
        else:
            titles.append(("Angular momentum about the root", "kg·m²/s") if units == ["rad"] else ("Momentum", ""))
        for panel, (title, unit) in zip(in_row, titles, strict=False):
            panel.set(title=title, xlabel="time (s)", ylabel=unit)
            legend(panel)
    return figure
