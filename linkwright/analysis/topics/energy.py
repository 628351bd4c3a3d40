"""The energy section of an analysis: the drives' efforts, power and work, and the battery that they need."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from linkwright.analysis.energy import battery_factors, cost_of_transport, inverse_dynamics, mechanical_energy, work
from linkwright.analysis.metrics import electrical_energy, fall_time, time_integral
from linkwright.analysis.outside_work import outside_work
from linkwright.analysis.quadrature import running_integral
from linkwright.analysis.topics.topic import Plot, Topic
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.reports.page import ReportTable, named_rows_table, values_table
from linkwright.reports.style import (
    GREY,
    escape_label,
    legend,
    legend_height,
    panels,
    plot_stride,
    series_style,
    styled,
)
from linkwright.trajectory import Trajectory
from linkwright.trajectory.electrical import ELECTRICAL_POWER
from linkwright.trajectory.rotors import ELECTRICAL_ENERGY, motor_speeds

_TOTAL_UNITS = {
    "absolute_work": "J",
    "signed_work": "J",
    "energy_gained": "J",
    "push_work": "J",
    "wind_work": "J",
    "mean_torque": "N·m",
    "mean_force": "N",
}
_DRIVE_UNITS = {"effort": "N·m, N", "speed": "rad/s, m/s", "power": "W"}
_ELECTRICAL_UNITS = {"electrical_energy": "J", "electrical_energy_drawn": "J", "peak_electrical_power": "W"}
_JOULES_PER_WATT_HOUR = 3600


def energy(run: Trajectory, runs: float = 1000, efficiency: float = 0.7) -> Topic | None:
    """Analyse the energy of a run, or return None if it has no driven joint.

    Args:
        run: The run to analyse.
        runs: How many such runs the battery has to last for.
        efficiency: The fraction of the energy that gets from the battery to a joint, or back.
    """
    if not (runs > 0 and np.isfinite(runs) and 0 < efficiency <= 1):
        raise InputError(f"runs is {runs} and efficiency {efficiency}; give runs above 0 and efficiency in (0, 1]")
    plant = run.scenario.plant
    if not plant.joints:
        return None
    drives = _drive_statistics(run)
    positive_work, braking_work = (float(by_joint.sum()) for by_joint in work(run))
    is_prismatic = np.array([joint.kind == "prismatic" for joint in plant.driven])
    mean_efforts = time_integral(run, np.abs(run.efforts[:, plant.driven_indices])) / float(run.time[-1])
    stored_energy = mechanical_energy(run)
    other_work = outside_work(run)
    totals = {
        "absolute_work": positive_work + braking_work,
        "signed_work": positive_work - braking_work,
        **{name: float(so_far[-1]) for name, so_far in other_work.items()},
        "energy_gained": float(stored_energy[-1] - stored_energy[0]),
        "mean_torque": float(mean_efforts[~is_prismatic].sum()),
        "mean_force": float(mean_efforts[is_prismatic].sum()),
    }

    budgets = {}
    for name, (for_driving, for_braking) in battery_factors(efficiency).items():
        counted_work = positive_work + float(np.sign(for_braking)) * braking_work
        budgets[name] = {
            "work": counted_work,
            "cost_of_transport": cost_of_transport(run, counted_work),
            "battery": runs
            * max(for_driving * positive_work + for_braking * braking_work, 0.0)
            / _JOULES_PER_WATT_HOUR,
        }

    arrays = {"mechanical_energy": stored_energy}
    try:
        # The equations do not describe a robot that has fallen.
        model_efforts = inverse_dynamics(run) if fall_time(run) is None else None
    except TheoryError:
        model_efforts = None
    if model_efforts is not None:
        arrays["inverse_dynamics"] = model_efforts

    units = {f"{statistic}_{name}": unit for statistic in ("peak", "rms") for name, unit in _DRIVE_UNITS.items()}
    parts: list[ReportTable | str | Plot] = [
        named_rows_table("Drive", drives, units),
        values_table(totals, _TOTAL_UNITS),
        "Absolute work is ∫Σ|Q·q̇| dt. Mean torque and mean force are Σ|Q| averaged over time, for the hinges and the "
        f"sliders; they are not energies. The battery is for {runs:g} such runs at an efficiency of {efficiency:g}.",
        named_rows_table("Braking is", budgets, {"work": "J", "battery": "W·h"}),
        *_caveats(run),
    ]
    electrical_totals = _electrical_totals(run)
    if electrical_totals:
        parts += [
            values_table(electrical_totals, _ELECTRICAL_UNITS),
            "These are for the motors of `actuators` alone, and include the heat in those that have a torque-speed "
            "line. The battery above is from the work and one efficiency instead. The energy drawn is what the motors "
            "take if none feeds anything back as it brakes.",
        ]
    parts.append(Plot("energy", lambda: _draw(run, stored_energy, other_work, model_efforts)))
    if run.scenario.settings.elements:
        parts.append("The energy gained leaves out any that the scenario's own elements store.")
    return Topic("Energy", parts, {"drives": drives, **totals, **electrical_totals, "braking": budgets}, arrays)


def _electrical_totals(run: Trajectory) -> dict[str, float]:
    net = electrical_energy(run)
    if net is None:
        return {}
    power = run.channels[ELECTRICAL_POWER]
    return {
        "electrical_energy": net,
        "electrical_energy_drawn": net - float(time_integral(run, power.clip(max=0)).sum()),
        "peak_electrical_power": float(power.sum(axis=1).max()),
    }


def _caveats(run: Trajectory) -> list[str]:
    """Say what other than the drives moved the robot, or took its energy, and whether the samples are sparse."""
    scenario = run.scenario
    environment = scenario.environment
    causes = []
    if fall_time(run) is not None:
        causes.append("the robot fell")
    if scenario.settings.loads:
        causes.append("loads acted on it")
    if "wind_work" in outside_work(run):
        causes.append("a wind blew")
    if scenario.free_base and (scenario.settings.world.terrain or environment.objects):
        causes.append(
            f"its centre of mass ended {abs(rise := run.displacement[2]):.3g} m {'higher' if rise > 0 else 'lower'}"
        )
    caveats = []
    if (every := scenario.settings.engine.record_every) > 1:
        exception = ", but for the electrical energy," if ELECTRICAL_ENERGY in run.channels else ""
        caveats.append(
            f"Only one step in {every} was recorded. Peaks, work and energies{exception} come from those samples, "
            "and are wrong if the power changes between them; set engine.record_every = 1."
        )
    if causes and scenario.free_base and cost_of_transport(run, 1.0) is not None:
        caveats.append(
            "The cost of transport is the drives' work alone, over weight times horizontal distance. "
            f"It need not be that of steady travel on level ground: {'; '.join(causes)}."
        )
    if environment.free_objects:
        caveats.append(
            "The energy gained is the robot's alone. What it gave to free objects, or got from them, is not in it."
        )
    return caveats


def _drive_statistics(run: Trajectory) -> dict[str, dict[str, float]]:
    """Return the peak and the root mean square of the effort, speed and power of each driven joint, by its name."""
    plant = run.scenario.plant
    duration = float(run.time[-1])
    efforts = run.efforts[:, plant.driven_indices]
    speeds = motor_speeds(run)[:, plant.driven_indices]
    drives: dict[str, dict[str, float]] = {name: {} for name in plant.joints}
    for quantity, samples in (("effort", efforts), ("speed", speeds), ("power", efforts * speeds)):
        for statistics, series in zip(drives.values(), samples.T, strict=True):
            statistics[f"peak_{quantity}"] = float(np.abs(series).max())
            statistics[f"rms_{quantity}"] = float(np.sqrt(time_integral(run, series**2) / duration))
    return drives


@styled
def _draw(
    run: Trajectory, stored_energy: Array, other_work: Mapping[str, Array], model_efforts: Array | None
) -> Figure:
    """Plot the drives' efforts beside those of inverse dynamics, their power, and the balance of work and energy."""
    plant = run.scenario.plant
    rows = plot_stride(run.time)
    time = run.time[rows]
    quantities = sorted({joint.quantity for joint in plant.driven})  # torques and forces get separate panels
    figure, axes = panels(
        len(quantities) + 2, columns=2 if len(quantities) > 1 else 3, height=3.5 + legend_height(len(plant.driven) + 1)
    )
    *effort_panels, power_panel, balance_panel = axes
    power = run.efforts * motor_speeds(run)

    for index, (joint, column) in enumerate(zip(plant.driven, plant.driven_indices, strict=True)):
        panel = effort_panels[quantities.index(joint.quantity)]
        style = series_style(index, len(plant.driven)) | {"label": escape_label(joint.name)}
        panel.plot(time, run.efforts[rows, column], **style)
        power_panel.plot(time, power[rows, column], **style)
        if model_efforts is not None:
            panel.plot(time, model_efforts[rows, index], ":", color="black", linewidth=1.4)
    for panel, quantity in zip(effort_panels, quantities, strict=True):
        title, unit = ("Torque", "N·m") if quantity == "angle" else ("Force", "N")
        if model_efforts is not None:
            panel.plot([], [], ":", color="black", linewidth=1.4, label="inverse dynamics")
        panel.set(title=title, ylabel=unit)

    total_powers = {"absolute work": np.abs(power).sum(axis=1), "signed work": power.sum(axis=1)}
    if ELECTRICAL_POWER in run.channels:
        total_powers["electrical energy"] = run.channels[ELECTRICAL_POWER].sum(axis=1)
    totals = {label: running_integral(total, run.time) for label, total in total_powers.items()}
    if ELECTRICAL_ENERGY in run.channels:
        totals["electrical energy"] = run.channels[ELECTRICAL_ENERGY].sum(axis=1)
    for label, so_far in {**totals, **other_work}.items():
        balance_panel.plot(time, so_far[rows], label=label.replace("_", " "))
    balance_panel.plot(time, stored_energy[rows] - stored_energy[0], "--", color=GREY, label="energy gained")
    power_panel.set(title="Power of each drive", ylabel="W")
    balance_panel.set(title="Work and energy", ylabel="J")
    for panel in figure.axes:
        panel.set_xlabel("time (s)")
        legend(panel)
    return figure
