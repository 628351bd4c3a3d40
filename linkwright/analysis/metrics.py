"""Single numbers that sum up a run."""

import numpy as np

from linkwright.analysis.link_contacts import link_contacts
from linkwright.analysis.motor_steps import efforts_between_samples
from linkwright.core.arrays import Array
from linkwright.elements import Caster, Support, Wheel
from linkwright.trajectory import Trajectory
from linkwright.trajectory.electrical import ELECTRICAL_POWER
from linkwright.trajectory.rotors import ELECTRICAL_ENERGY


def time_integral(run: Trajectory, values: Array) -> Array:
    """Integrate `values`, which has one row per sample, over the run's time by the trapezoidal rule."""
    return np.asarray(np.trapezoid(values, run.time, axis=0))


def times_of_whole_cycles(run: Trajectory) -> Array:
    """Return the run's times up to the end of the gait's last whole cycle, or all of them if it completes none."""
    gait = run.scenario.drive.gait
    period = gait.period
    cycles = min(np.floor(run.time[-1] / period + 1e-9), gait.cycles)
    sample_count = np.searchsorted(run.time, cycles * period * (1 + 1e-9), "right") if cycles else len(run.time)
    return run.time[: max(sample_count, 2)]


def cycle_mean(run: Trajectory, values: Array) -> Array:
    """Average `values` over the whole cycles of the gait, or over the whole run if it completes no cycle."""
    time = times_of_whole_cycles(run)
    return np.asarray(np.trapezoid(values[: len(time)], time, axis=0)) / time[-1]


def mean_square_effort(run: Trajectory) -> float:
    """Return the time average of Σ τ² over the drives, in (N·m)², or N² for prismatic joints."""
    return float(time_integral(run, (run.efforts**2).sum(axis=1)) / (run.time[-1] - run.time[0]))


def fall_time(run: Trajectory) -> float | None:
    """Return the time of the run's "fall" event in s, or None if it has none."""
    return next((event.time for event in run.events if event.kind == "fall"), None)


def electrical_energy(run: Trajectory) -> float | None:
    """Return what the motors took from their supply less what they fed back, in J, or None if none is modelled."""
    if ELECTRICAL_ENERGY in run.channels:
        return float(run.channels[ELECTRICAL_ENERGY][-1].sum())
    if ELECTRICAL_POWER not in run.channels:
        return None
    energies = dict(zip(run.robot.actuators, time_integral(run, run.channels[ELECTRICAL_POWER]), strict=True))
    for name, efforts in efforts_between_samples(run).items():
        if actuator := run.robot.actuators.get(name):
            heat = efforts**2 @ np.diff(run.time) / actuator.back_emf_damping if actuator.line else 0.0
            energies[name] = efforts @ np.diff(run.joint(name)) + heat
    return float(sum(energies.values()))


def travel_metrics(run: Trajectory) -> dict[str, float]:
    """Measure how far the robot travelled.

    Returns:
        The straight-line "displacement" (m) and "speed" (m/s) of the centre of mass, and the root's net "rotation"
        about the vertical (rad). If the run records slip, "slip" is the longest distance that a wheel, a foot or a
        link's collision shapes slid on the ground or an object (m).
    """
    distance = float(np.linalg.norm(run.displacement))
    heading = run.planar[:, 2]
    values = {
        "displacement": distance,
        "speed": distance / float(run.time[-1]),
        "rotation": float(heading[-1] - heading[0]),
    }
    if slip_speeds := _slip_speeds(run):
        values["slip"] = float(time_integral(run, np.abs(np.column_stack(slip_speeds))).max())
    return values


def _slip_speeds(run: Trajectory) -> list[Array]:
    """Return the speeds of sliding over time. A caster, and a skate along its edge, are meant to slide."""
    speeds = [run.channels[name] for name in ("wheel_slip", "rolling_slip", "foot_slip") if name in run.channels]
    if run._contacts is None:
        return speeds
    measured = [
        support
        for support in run.robot.tagged(Support)
        if isinstance(support, Caster | Wheel) or f"{support.tag}_slip" in run.channels
    ]
    return speeds + [contact.slip for contact in link_contacts(run, without=measured).values()]
