"""What the drives had to give, and the battery that it takes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.energy import cost_of_transport, inverse_dynamics, mechanical_energy, work
from linkwright.analysis.metrics import time_integral
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.reports.page import ReportTable, named_rows_table, values_table
from linkwright.reports.style import GREY, escape_label, legend, panels, plot_stride, styled
from linkwright.trajectory import Trajectory

_UNITS = {"absolute_work": "J", "signed_work": "J", "energy_gained": "J", "mean_torque": "N·m", "mean_force": "N"}
_DRIVE_UNITS = {"effort": "N·m, N", "speed": "rad/s, m/s", "power": "W"}


def energy(run: Trajectory, runs: float = 1000, efficiency: float = 0.7) -> Topic | None:
    if not (runs > 0 and np.isfinite(runs) and 0 < efficiency <= 1):
        raise InputError(f"runs is {runs} and efficiency {efficiency}; give runs above 0 and efficiency in (0, 1]")
    plant, duration = run.scenario.plant, float(run.time[-1])
    if not plant.joints:
        return None
    efforts, speeds = run.efforts[:, plant.columns], run.speeds[:, plant.columns]
    drives: dict[str, dict[str, Any]] = {name: {} for name in plant.joints}
    for quantity, rows in (("effort", efforts), ("speed", speeds), ("power", efforts * speeds)):
        for values, column in zip(drives.values(), rows.T, strict=True):
            values[f"peak_{quantity}"] = float(np.abs(column).max())
            values[f"rms_{quantity}"] = float(np.sqrt(time_integral(run, column**2) / duration))
    given, taken = (float(part.sum()) for part in work(run))
    sliding, mean = (
        np.array([j.kind == "prismatic" for j in plant.driven]),
        time_integral(run, np.abs(efforts)) / duration,
    )
    stored = mechanical_energy(run)
    totals = {
        "absolute_work": given + taken,
        "signed_work": given - taken,
        "energy_gained": float(stored[-1] - stored[0]),
    }
    totals |= {"mean_torque": float(mean[~sliding].sum()), "mean_force": float(mean[sliding].sum())}
    # The mechanical work that braking counts for, and what the battery sees of it.
    braking = {"paid": (taken, taken / efficiency), "free": (0.0, 0.0), "recovered": (-taken, -taken * efficiency)}
    budgets = {
        name: {
            "work": given + mechanical,
            "cost_of_transport": cost_of_transport(run, given + mechanical),
            "battery": runs * max(given / efficiency + electrical, 0.0) / 3600,
        }
        for name, (mechanical, electrical) in braking.items()
    }
    try:
        needed = inverse_dynamics(run)
    except TheoryError:
        needed = None
    units = {f"{which}_{name}": unit for which in ("peak", "rms") for name, unit in _DRIVE_UNITS.items()}
    parts: list[ReportTable | str | Plot] = [
        named_rows_table("Drive", drives, units),
        values_table(totals, _UNITS),
        "Absolute work is ∫Σ|Q·q̇| dt. Mean torque and mean force are Σ|Q| averaged over time, for the hinges and the "
        f"sliders; they are not energies. The battery is for {runs:g} such runs at an efficiency of {efficiency:g}.",
        named_rows_table("Braking is", budgets, {"work": "J", "battery": "W·h"}),
        Plot("energy", lambda: _draw(run, stored, needed)),
    ]
    if run.scenario.settings.elements:
        parts.append("The energy gained leaves out any that the scenario's own elements store.")
    arrays = {"mechanical_energy": stored} | ({} if needed is None else {"inverse_dynamics": needed})
    return Topic("Energy", parts, {"drives": drives, **totals, "braking": budgets}, arrays)


@styled
def _draw(run: Trajectory, stored: Array, needed: Array | None) -> Figure:
    plant, rows = run.scenario.plant, plot_stride(run.time)
    kinds = sorted({joint.quantity for joint in plant.driven})
    figure, (*efforts, powers, balance) = panels(len(kinds) + 2, columns=2 if len(kinds) > 1 else 3, height=3.5)
    power = run.efforts * run.speeds
    for index, (joint, column) in enumerate(zip(plant.driven, plant.columns, strict=True)):
        panel, look = efforts[kinds.index(joint.quantity)], {"color": f"C{index}", "label": escape_label(joint.name)}
        panel.plot(run.time[rows], run.efforts[rows, column], **look)
        powers.plot(run.time[rows], power[rows, column], **look)
        if needed is not None:
            panel.plot(run.time[rows], needed[rows, index], ":", color="black", linewidth=1.4)
    for panel, kind in zip(efforts, kinds, strict=True):
        title = ("Torque" if kind == "angle" else "Force") + ("" if needed is None else "; dots are inverse dynamics")
        panel.set(title=title, ylabel="N·m" if kind == "angle" else "N")
    for label, rate in (("absolute work", np.abs(power).sum(axis=1)), ("signed work", power.sum(axis=1))):
        total = np.r_[0, np.cumsum(np.diff(run.time) * (rate[1:] + rate[:-1]) / 2)]
        balance.plot(run.time[rows], total[rows], label=label)
    balance.plot(run.time[rows], stored[rows] - stored[0], "--", color=GREY, label="energy gained")
    powers.set(title="Power of each drive", ylabel="W")
    balance.set(title="Work and energy", ylabel="J")
    for panel in figure.axes:
        panel.set_xlabel("time (s)")
        legend(panel)
    return figure
