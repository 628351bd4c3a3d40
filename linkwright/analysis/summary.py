"""The metrics of a run that sweeps tabulate and audits put error bars on."""

import numpy as np

from linkwright.analysis.energy import cost_of_transport, work
from linkwright.analysis.metrics import electrical_energy, fall_time, travel_metrics
from linkwright.core.errors import InputError, LinkwrightError
from linkwright.trajectory import Trajectory

METRIC_UNITS = {
    "displacement": "m",
    "forward": "m",
    "speed": "m/s",
    "rotation": "rad",
    "energy": "J",
    "cost_of_transport": "",
    "slip": "m",
    "electrical_energy": "J",
    "fall": "s",
}


def run_metrics(run: Trajectory) -> dict[str, float]:
    """Return those of the metrics in `METRIC_UNITS` that the run has. `Sweep.rows` defines them."""
    energy = float(np.sum(work(run)))
    _, _, start_yaw = run.scenario.settings.start.rpy
    values = {
        **travel_metrics(run),
        "forward": float(run.displacement[:2] @ (np.cos(start_yaw), np.sin(start_yaw))),
        "energy": energy,
        "cost_of_transport": cost_of_transport(run, energy),
        "electrical_energy": electrical_energy(run),
        "fall": fall_time(run),
    }
    return {name: value for name in METRIC_UNITS if (value := values.get(name)) is not None}


def first_event(run: Trajectory) -> str | None:
    """Return the run's first event that is no remark, in words."""
    return next((str(event) for event in run.events if event.kind != "remark"), None)


def failure_status(error: LinkwrightError) -> tuple[str, float | None]:
    """Return the status of a point that raised an error, and the time of any fall before it.

    A fallen robot often diverges, so an earlier fall is named first.
    """
    if isinstance(error, InputError):
        return f"invalid: {error}", None
    partial = getattr(error, "partial", None)
    fall = None if partial is None else fall_time(partial)
    return f"failed: {error}" if fall is None else f"failed: the robot fell at t = {fall:.4g} s, and then {error}", fall
