"""Running points. This is the side that can crash or hang, so it has a process to itself."""

import faulthandler
import io
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import numpy as np

from linkwright.analysis.crosscheck import check
from linkwright.analysis.energy import cost_of_transport, work
from linkwright.analysis.metrics import travel
from linkwright.core.config import parse
from linkwright.core.errors import InputError, LinkwrightError, SimulationError
from linkwright.core.files import Attachments
from linkwright.robots.description import Robot
from linkwright.robots.urdf import parse_robot
from linkwright.scenario.resolved import resolve
from linkwright.scenario.settings import Settings
from linkwright.sim import simulate
from linkwright.sweeps.jobs import Expanded, Job, software
from linkwright.theory import predict
from linkwright.trajectory import Trajectory
from linkwright.trajectory.record import write_run

METRICS = (
    "displacement",
    "forward",
    "speed",
    "rotation",
    "energy",
    "cost_of_transport",
    "slip",
    "verdict",
    "difference",
    "event",
)


class PointOptions(NamedTuple):
    """How every point of a sweep is run."""

    solver: str
    time_limit: float
    trajectories: bool
    software: dict[str, str]
    folder: str = ""
    """Where the meshes are."""


class PointResult(NamedTuple):
    status: str
    metrics: dict[str, Any]
    run: bytes | None = None


def timed_out(limit: float) -> str:
    return f"timeout: it ran past the time limit of {limit:g} s"


def run_point(message: tuple[Job, PointOptions]) -> Iterator[PointResult | None]:
    """None as it begins, and then the outcome."""
    job, orders = message
    if differing := [name for name, version in software().items() if orders.software.get(name) != version]:
        raise SimulationError(f"a worker differs from this machine in {', '.join(differing)}; install the same on all")
    yield None
    faulthandler.dump_traceback_later(orders.time_limit, exit=True)  # it ends the process, even from within C
    try:
        outcome = _run(job, orders)
    except LinkwrightError as error:
        outcome = PointResult(f"{'invalid' if isinstance(error, InputError) else 'failed'}: {error}", {})
    except Exception as error:
        outcome = PointResult(f"failed: {type(error).__name__}: {error}", {})
    faulthandler.cancel_dump_traceback_later()
    yield outcome


@lru_cache(maxsize=256)
def _robot(expanded: Expanded, folder: str, repair_inertia: bool) -> Robot:
    urdf = expanded.portable
    for name in set(expanded.meshes):
        urdf = urdf.replace(name, escape(str(Path(folder) / name)))
    return replace(parse_robot(urdf, repair_inertia), urdf=expanded.urdf, arguments=expanded.arguments)


def _run(job: Job, orders: PointOptions) -> PointResult:
    settings = parse(Settings, job.settings)
    robots = [_robot(expanded, orders.folder, settings.repair_inertia) for expanded in job.robots]
    scenario = resolve(job.name, settings, robots[0], robots[-1], Attachments(None, job.files), job.assumptions)
    judged, stream = {}, io.BytesIO()
    if orders.solver == "check":
        result = check(scenario)
        run = result.finest if result.verdict == "inconclusive" else result.engine
        judged = {"verdict": result.verdict, "difference": result.difference}
    else:
        run = simulate(scenario) if orders.solver == "engine" else predict(scenario)
    if orders.trajectories:
        write_run(run, stream)
    return PointResult("ok", _measure(run) | judged, stream.getvalue() or None)


def _measure(run: Trajectory) -> dict[str, Any]:
    energy, yaw = float(np.sum(work(run))), run.scenario.settings.start.rpy[2]
    forward = float(run.displacement[:2] @ (np.cos(yaw), np.sin(yaw)))
    first = next((str(event) for event in run.events if event.kind != "remark"), None)
    return travel(run) | {
        "forward": forward,
        "energy": energy,
        "cost_of_transport": cost_of_transport(run, energy),
        "event": first,
    }
