"""The part of the geometry section that says how well a linear connection fits the motion under dry friction."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.geometry.drawing import ConnectionPlotter
from linkwright.analysis.geometry.first_cycle import FirstCycle
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.formatting import percent
from linkwright.core.groups import GROUPS, Group
from linkwright.core.rotations import rotate
from linkwright.reports.page import Banner, Part
from linkwright.reports.style import legend, panels, styled
from linkwright.theory.reduction import Reduction

_SAMPLES = 80  # along the gait
_ALIKE = 0.02  # the difference between the run and the exact displacement that needs no remark
_POOR = 0.1  # the error of the linear connection's displacement that is worth a warning


def misfit_section(reduction: Reduction, plotter: ConnectionPlotter | None, cycle: FirstCycle) -> Topic:
    """Compare the linear and the exact velocity along the gait, and map the misfit over any plotter's grid."""
    arrays = {"misfit": reduction.misfit(plotter.shapes)} if plotter else {}
    rows = np.unique(np.linspace(0, len(cycle.time) - 1, _SAMPLES).round().astype(int))
    time, shapes, speeds = cycle.time[rows], cycle.shapes[rows], cycle.speeds[rows]
    arrays |= {"gait_shapes": shapes, "gait_connection": reduction.connection(shapes)}
    linear = -rotate(arrays["gait_connection"], speeds)
    on_gait = reduction.misfit(shapes)
    exact = reduction.velocity(shapes, speeds)
    figures = {"mean": float(on_gait.mean()), "max": float(on_gait.max())}
    parts: list[Part | Plot] = [
        "A is the best linear connection: at each shape, the least-squares fit to ξ over all directions of ṙ. "
        f"Its misfit, the RMS error as a share of ξ, is {percent(figures['mean'])} on average at the gait's "
        f"shapes, and at most {percent(figures['max'])}."
        + (" The metric is fitted to the square of the power." if plotter else ""),
        Plot(
            "misfit",
            lambda: _draw(GROUPS[reduction.group], plotter, arrays.get("misfit", on_gait), time, exact, linear),
        ),
    ]
    return Topic("", parts, {"misfit": figures}, arrays)


def compare_displacements(
    group: Group, poses: Mapping[str, Array], in_run: Array | None, size: float, swing: Array
) -> Topic:
    """Say how far the linear connection's displacement, and the run's, are from the exact one.

    Lengths count in the robot's `size`. A gait that goes nowhere is judged by the `swing` of each entry on the way.
    """
    units = np.ones(group.dimension)
    units[group.linear] = size
    scale = max(float(np.linalg.norm(poses["exact"] / units)), 0.01 * float(np.linalg.norm(swing / units)), 1e-9)

    def difference(pose: Array) -> float:
        return float(np.linalg.norm((pose - poses["exact"]) / units)) / scale

    figures = {}
    parts: list[Part] = []
    if "linear" in poses:
        figures["linear"] = difference(poses["linear"])
        text = f"The linear connection's displacement is {percent(figures['linear'])} from the exact one"
        is_poor = figures["linear"] > _POOR
        parts += [
            Banner("inconclusive", f"{text}, so it is only a rough guide to this gait") if is_poor else f"{text}."
        ]
    if "bvi_root" in poses:
        parts.append("The integrals estimate the linear connection's displacement, from few shapes.")
    if in_run is not None:
        figures["run"] = difference(in_run)
        text = f"The run's displacement is {percent(figures['run'])} from the exact one"
        if figures["run"] > _ALIKE:
            causes = (
                "The run has inertia, and friction that creeps at low speed; the exact motion has neither. A slower "
                "gait has less of the first and more of the second. A lagging servo or a long time step adds to them"
            )
            parts.append(Banner("inconclusive", f"{text}. {causes}"))
        else:
            parts.append(f"{text}, so inertia and creep matter little here.")
    return Topic("", parts, {"displacement_difference": figures})


@styled
def _draw(
    group: Group, plotter: ConnectionPlotter | None, misfit: Array, time: Array, exact: Array, linear: Array
) -> Figure:
    """Draw the misfit over the plotter's plane, or without one along the gait, and both velocities along the gait."""
    figure, (map_panel, *velocity_panels) = panels(3, height=3.3)
    title = "Misfit of the linear connection (%)"
    if plotter is None:
        map_panel.plot(time, 100 * misfit)
        map_panel.set(title=title, xlabel="time (s)")
    elif misfit.ndim == 1:
        map_panel.plot(plotter.shapes[:, 0], 100 * misfit)
        map_panel.set(title=title, xlabel=plotter.panels.labels[0])
    else:
        image = plotter.panels.image(map_panel, 100 * misfit, cmap="Oranges", vmin=0, vmax=max(120 * misfit.max(), 1))
        plotter.panels.colour_bar([map_panel], image)
        plotter.panels.overlay(map_panel, title)
    kinds = (group.linear, "Linear velocity along the gait", "m/s"), (group.angular, "Angular velocity", "rad/s")
    for panel, (entries, title, unit) in zip(velocity_panels, kinds, strict=True):
        for number, index in enumerate(range(group.dimension)[entries]):
            panel.plot(time, exact[:, index], color=f"C{number}", label=f"exact {group.axes[index]}")
            panel.plot(time, linear[:, index], "--", color=f"C{number}", label=f"−A·ṙ, {group.axes[index]}")
        panel.set(title=title, xlabel="time (s)", ylabel=unit)
        legend(panel)
    return figure
