"""Running points. This is the side that can crash or hang, so it has a process to itself."""

import faulthandler
import io
import time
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
from linkwright.analysis.sweeps.jobs import Expanded, Job, software
from linkwright.analysis.theory import predict
from linkwright.errors import InputError, LinkwrightError, SimulationError
from linkwright.files import Attachments
from linkwright.robots.description import Robot
from linkwright.robots.urdf import parse_robot
from linkwright.scenario.resolved import resolve
from linkwright.scenario.settings import Settings
from linkwright.schema import parse
from linkwright.sim import simulate
from linkwright.trajectory import Trajectory
from linkwright.trajectory.storage import write_run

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
_LONGEST = 1.5  # s; a batch is cut short after this, so that finished points do not wait to be stored


class Batch(NamedTuple):
    jobs: list[Job]
    solver: str
    time_limit: float
    trajectories: bool
    software: dict[str, str]
    folder: str = ""
    """Where the meshes are."""


class Outcome(NamedTuple):
    status: str
    metrics: dict[str, Any]
    run: bytes | None = None


def timed_out(limit: float) -> str:
    return f"timeout: it ran past the time limit of {limit:g} s"


def run_batch(batch: Batch) -> Iterator[Outcome | None]:
    """None, then the outcomes of the first jobs, and then None again."""
    if differing := [name for name, version in software().items() if batch.software.get(name) != version]:
        raise SimulationError(f"a worker differs from this machine in {', '.join(differing)}; install the same on all")
    yield None
    began = time.monotonic()
    for job in batch.jobs:
        faulthandler.dump_traceback_later(batch.time_limit, exit=True)  # it ends the process, even from within C
        try:
            outcome = _run(job, batch)
        except LinkwrightError as error:
            outcome = Outcome(f"{'invalid' if isinstance(error, InputError) else 'failed'}: {error}", {})
        except Exception as error:
            outcome = Outcome(f"failed: {type(error).__name__}: {error}", {})
        faulthandler.cancel_dump_traceback_later()
        yield outcome
        if time.monotonic() - began > _LONGEST:
            break
    yield None


@lru_cache(maxsize=256)
def _robot(expanded: Expanded, folder: str, repair_inertia: bool) -> Robot:
    urdf = expanded.portable
    for name in set(expanded.meshes):
        urdf = urdf.replace(name, escape(str(Path(folder) / name)))
    return replace(parse_robot(urdf, repair_inertia), urdf=expanded.urdf)


def _run(job: Job, batch: Batch) -> Outcome:
    settings = parse(Settings, job.settings)
    robots = [_robot(expanded, batch.folder, settings.repair_inertia) for expanded in job.robots]
    scenario = resolve(job.name, settings, robots[0], robots[-1], Attachments(None, job.files))
    judged, stream = {}, io.BytesIO()
    if batch.solver == "check":
        result = check(scenario)
        run, judged = result.finest, {"verdict": result.verdict, "difference": result.difference}
    else:
        run = simulate(scenario) if batch.solver == "engine" else predict(scenario)
    if batch.trajectories:
        write_run(run, stream)
    return Outcome("ok", _measure(run) | judged, stream.getvalue() or None)


def _measure(run: Trajectory) -> dict[str, Any]:
    energy, yaw = float(np.sum(work(run))), run.scenario.settings.start.rpy[2]
    forward = float(run.way[:2] @ (np.cos(yaw), np.sin(yaw)))
    first = next((str(event) for event in run.events if event.kind != "remark"), None)
    return travel(run) | {
        "forward": forward,
        "energy": energy,
        "cost_of_transport": cost_of_transport(run, energy),
        "event": first,
    }
