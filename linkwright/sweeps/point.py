"""Running one point of a sweep. This code can crash or hang, so it runs in a child process of the worker."""

import faulthandler
import io
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from linkwright.analysis.summary import METRIC_UNITS, failure_status, first_event, run_metrics
from linkwright.core.config import parse
from linkwright.core.errors import LinkwrightError, SimulationError
from linkwright.core.files import Attachments
from linkwright.robots.description import Robot
from linkwright.robots.reading.options import ReadOptions
from linkwright.robots.reading.urdf import parse_robot
from linkwright.scenario.resolved import Scenario, resolve
from linkwright.scenario.settings import Settings, read_options
from linkwright.sweeps.jobs import ExpandedRobot, Job, software_versions
from linkwright.sweeps.plan import SweepSolver
from linkwright.sweeps.user_functions import UserFunctions
from linkwright.trajectory import Trajectory
from linkwright.trajectory.record import write_run

if TYPE_CHECKING:
    from linkwright.analysis.audit import Audit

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
    "electrical_energy",
    "fall",
)
AUDIT_COLUMNS = (*(f"{name}_error" for name in METRIC_UNITS), "horizon", "reason")
"""The further columns of a sweep whose solver is the audit."""
COMPLETED = ("ok", "unsuccessful")
"""The statuses of a point whose run reached its end, and so has metrics."""

_Solve = Callable[[Scenario], tuple[Trajectory, dict[str, Any]]]
"""Runs a scenario, and returns the run and the columns that only this solver has."""


class PointOptions(NamedTuple):
    """How every point of a sweep is run."""

    solver: SweepSolver
    time_limit: float
    """In seconds of wall time."""
    trajectories: bool
    """Whether to send each run back."""
    software: dict[str, str]
    """The versions on the machine that started the sweep, which the worker's must match."""
    functions: UserFunctions
    mesh_folder: str = ""
    """Where the worker has written the collision meshes."""


class PointResult(NamedTuple):
    """The result of one point."""

    status: str
    """Either "ok", or the kind of failure, a colon and its message."""
    metrics: dict[str, Any]
    """Values by the names in `METRICS` and those of the user's metrics, as far as they are known."""
    run_file: bytes | None = None
    """The content of the run's `.npz` file, if trajectories are kept."""


def builtin_columns(solver: str) -> tuple[str, ...]:
    """Return the columns that a solver's sweep has between the status and the user's own metrics."""
    return METRICS + AUDIT_COLUMNS if solver == "audit" else METRICS


def status_kind(status: str) -> str:
    """Return a status without its message, such as "ok" or "timeout"."""
    return status.partition(":")[0]


def timeout_status(time_limit: float) -> str:
    """Return the status of a point that exceeded a time limit, in seconds."""
    return f"timeout: it ran past the time limit of {time_limit:g} s"


def run_point(job: Job, options: PointOptions) -> Iterator[PointResult | None]:
    """Run one job.

    It yields None when it starts, and then the result. The first answer lets the worker tell a point that crashed
    from a child that could not start.
    """
    require_same_software(job, options)
    solve = _import_solver(options.solver)
    yield None
    faulthandler.dump_traceback_later(options.time_limit, exit=True)  # this ends the process, even from within C
    try:
        result = _run_job(job, solve, options)
    except LinkwrightError as error:
        status, fall = failure_status(error)
        result = PointResult(status, {} if fall is None else {"fall": fall})
    except Exception as error:
        result = PointResult(f"failed: {type(error).__name__}: {error}", {})
    faulthandler.cancel_dump_traceback_later()
    yield result


def require_same_software(job: Job, options: PointOptions) -> None:
    """Raise a `SimulationError` if this machine's versions are not those that are in the job's key."""
    versions = software_versions(job.uses_mujoco)
    differing = [name for name, version in versions.items() if options.software.get(name) != version]
    if differing:
        raise SimulationError(f"a worker differs from this machine in {', '.join(differing)}; install the same on all")


def _import_solver(solver: SweepSolver) -> _Solve:
    """Import only the solver that is used. That precedes a point's time limit."""
    if solver == "theory":
        from linkwright.theory.prediction import predict

        return lambda scenario: (predict(scenario), {})
    if solver == "engine":
        from linkwright.sim import simulate

        return lambda scenario: (simulate(scenario), {})
    if solver == "check":
        from linkwright.analysis.crosscheck import check

        def checked(scenario: Scenario) -> tuple[Trajectory, dict[str, Any]]:
            result = check(scenario)
            run = result.finest if result.verdict == "inconclusive" else result.engine
            return run, {"verdict": result.verdict, "difference": result.difference}

        return checked
    from linkwright.analysis.audit import audit

    def audited(scenario: Scenario) -> tuple[Trajectory, dict[str, Any]]:
        result = audit(scenario, math.inf)  # a stored result must not depend on how busy the machine was
        return result.run, _audit_columns(result)

    return audited


@lru_cache(maxsize=256)
def _load_robot(expanded: ExpandedRobot, mesh_folder: str, options: ReadOptions) -> Robot:
    """Parse a job's robot, with its meshes read from this worker's copies."""
    urdf = _with_local_meshes(expanded.portable, expanded.meshes, mesh_folder)
    return replace(parse_robot(urdf, options, expanded.arguments), urdf=expanded.urdf)


def _with_local_meshes(text: str, meshes: Iterable[str], mesh_folder: str) -> str:
    """Replace the names of meshes by the paths of this worker's copies, in a URDF or in a text that is one name."""
    for name in set(meshes):
        path = str(Path(mesh_folder) / name)
        text = path if text == name else text.replace(name, escape(path, quote=False))
    return text


def rebuild_scenario(job: Job, mesh_folder: str) -> Scenario:
    """Return a job's scenario, with its meshes read from this worker's copies."""
    settings = parse(Settings, job.settings)
    robots = [_load_robot(expanded, mesh_folder, read_options(settings)) for expanded in job.robots]
    theory_robot, engine_robot = robots[0], robots[-1]
    world = job.world
    object_files = {name: _with_local_meshes(text, world.meshes, mesh_folder) for name, text in world.portable.items()}
    files = Attachments(None, job.files | object_files)
    return resolve(job.name, settings, theory_robot, engine_robot, files, job.assumptions)


def _run_job(job: Job, solve: _Solve, options: PointOptions) -> PointResult:
    """Rebuild a job's scenario, run it with the sweep's solver, and measure the run."""
    run, solver_columns = solve(rebuild_scenario(job, options.mesh_folder))
    run_file = None
    if options.trajectories:
        stream = io.BytesIO()
        # It names the user's own meshes, since this worker's copies do not last.
        write_run(replace(run, scenario=replace(run.scenario, files=job.files)), stream)
        run_file = stream.getvalue()
    metrics = run_metrics(run) | {"event": first_event(run)} | solver_columns | options.functions.measure(run)
    reason = options.functions.why_unsuccessful(run)
    return PointResult(f"unsuccessful: {reason}" if reason else "ok", metrics, run_file)


def _audit_columns(result: "Audit") -> dict[str, Any]:
    """Return the verdict and the `AUDIT_COLUMNS`, and None for each metric that the audit finds undefined."""
    errors = {f"{name}_error": metric.error for name, metric in result.metrics.items()}
    undefined = {name: None for name, metric in result.metrics.items() if metric.value is None}
    return {"verdict": result.verdict, "reason": result.reason, "horizon": result.horizon, **errors, **undefined}
