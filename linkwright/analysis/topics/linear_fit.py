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


def misfit_section(reduction: Reduction, plotter: ConnectionPlotter, cycle: FirstCycle) -> Topic:
    """Map the misfit over the plotter's grid, and compare the linear and the exact velocity along the gait."""
    misfit = reduction.misfit(plotter.shapes)
    rows = np.unique(np.linspace(0, len(cycle.time) - 1, _SAMPLES).round().astype(int))
    time, shapes, speeds = cycle.time[rows], cycle.shapes[rows], cycle.speeds[rows]
    linear = -rotate(reduction.connection(shapes), speeds)
    on_gait = reduction.misfit(shapes)
    exact = reduction.velocity(shapes, speeds)
    figures = {"mean": float(on_gait.mean()), "max": float(on_gait.max())}
    parts: list[Part | Plot] = [
        "The maps show the best linear connection: at each shape, the least-squares fit to ξ over all directions of ṙ. "
        f"Its misfit, the RMS error as a share of ξ, is {percent(figures['mean'])} on average at the gait's "
        f"shapes, and at most {percent(figures['max'])}. The metric is fitted to the square of the power.",
        Plot("misfit", lambda: _draw(plotter, misfit, time, exact, linear)),
    ]
    return Topic("", parts, {"misfit": figures}, {"misfit": misfit})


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

    figures = {"linear": difference(poses["linear"])}
    text = f"The linear connection's displacement is {percent(figures['linear'])} from the exact one"
    parts: list[Part] = [f"{text}. The integrals estimate the former."]
    if figures["linear"] > _POOR:
        parts = [Banner("inconclusive", f"{text}, so its maps and estimates are only a rough guide to this gait")]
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
def _draw(plotter: ConnectionPlotter, misfit: Array, time: Array, exact: Array, linear: Array) -> Figure:
    """Draw the misfit over the plane, and both velocities along the gait."""
    group = GROUPS[plotter.model.group]
    figure, (map_panel, *velocity_panels) = panels(3, height=3.3)
    title = "Misfit of the linear connection (%)"
    if misfit.ndim == 1:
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
