"""The HTML report of an optimised motion."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from linkwright.analysis.motions.search import FoundMotion
from linkwright.analysis.motions.task import MotionTask
from linkwright.analysis.topics.bolted_base import plot_sole
from linkwright.core.formatting import percent
from linkwright.reports.page import Banner, Part, ReportTable, Section, save_page, scenario_notes, values_table
from linkwright.reports.style import escape_label, legend, legend_height, panels, plot_stride, series_style, styled
from linkwright.trajectory import Trajectory

_UNITS = {"angle": ("Angle", "rad", "Torque", "N·m"), "length": ("Position", "m", "Force", "N")}


def save_report(path: Path, task: MotionTask, found: FoundMotion, run: Trajectory, facts: Mapping[str, Any]) -> None:
    """Write the energy, the engine's verdict, the curves and the margins. `facts` are `OptimalMotion.as_dict`'s."""
    options = task.options
    verdict = "confirmed" if facts["confirmed"] else "not confirmed"
    energies = {"energy": facts["energy"], "heat": facts["heat"], "energy_in_the_engine": facts["engine"]}
    energies["energy_with_half_the_pieces"] = facts["coarse_energy"]
    terms = "the heat in the motors"
    if options.periodic:
        energies["restoring_energy"] = facts["restoring_energy"]
        terms += ", plus what restores the mechanical energy that the robot ends short of"
    summary: list[Part] = [
        Banner("pass" if facts["confirmed"] else "fail", f"{verdict}: {facts['reason']}"),
        values_table(energies, dict.fromkeys(energies, "J")),
        f"The energy is the drives' work at an efficiency of {options.efficiency:g}, where braking is "
        f"{options.braking}, plus {terms}. The optimum is local, among splines of degree "
        f"{options.degree} with {options.intervals} pieces: a quite different motion may take less.",
        *scenario_notes(task.scenario.notes),
        draw_motion(task, found, run),
    ]
    if facts["warning"]:
        summary.insert(1, Banner("warn", facts["warning"]))
    sections = [Section("", summary)]
    if found.margins:
        rows = [[name, percent(margin)] for name, margin in sorted(found.margins.items(), key=lambda item: item[1])]
        text = f"The least share of each limit that is left. The reserve asked for is {percent(options.reserve)}."
        if task.sole:
            text += f" The coefficient of friction under the sole is {task.friction:g}."
        sections.append(Section("Margins", [text, ReportTable(["Limit", "Margin"], rows)]))
    uses_mujoco = run.scenario.settings.engine.backend == "mujoco"
    save_page(path, f"Motion of least energy for {task.scenario.name}", sections, uses_mujoco)


@styled
def draw_motion(task: MotionTask, found: FoundMotion, run: Trajectory) -> Figure:
    """Plot the joints' positions, their efforts beside the engine's, and the centre of pressure on the sole."""
    joints = run.scenario.plant.driven
    quantities = sorted({joint.quantity for joint in joints})
    figure, axes = panels(2 * len(quantities) + bool(task.sole), 2, 3 + legend_height(len(joints) + 1))
    rows = plot_stride(run.time)
    for index, (joint, column) in enumerate(zip(joints, run.scenario.plant.driven_indices, strict=True)):
        first = 2 * quantities.index(joint.quantity)
        style = series_style(index, len(joints)) | {"label": escape_label(joint.name)}
        axes[first].plot(found.times, found.positions[:, index], **style)
        axes[first + 1].plot(found.times, found.samples.efforts[:, index], **style)
        axes[first + 1].plot(run.time[rows], run.efforts[rows, column], ":", color="black", linewidth=1)
    for quantity, positions, efforts in zip(quantities, axes[::2], axes[1::2], strict=False):
        position, position_unit, effort, effort_unit = _UNITS[quantity]
        positions.set(title=position, ylabel=position_unit, xlabel="time (s)")
        efforts.set(title=effort, ylabel=effort_unit, xlabel="time (s)")
        efforts.plot([], [], ":", color="black", linewidth=1, label="engine")
        legend(positions)
        legend(efforts)
    if task.sole:
        plot_sole(axes[-1], task.sole, task.sole.centres_of_pressure(found.samples.wrenches))
    return figure
