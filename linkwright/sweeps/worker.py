"""The part of a sweep that runs on a Dask worker.

The worker passes each point to a child process, so a crash or a hang costs that one point and not the worker.
"""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from distributed import get_worker

from linkwright.core.child_process import ChildExited, ChildProcess
from linkwright.core.errors import SimulationError
from linkwright.core.files import write_atomically
from linkwright.sweeps.jobs import Job
from linkwright.sweeps.point import PointOptions, PointResult, run_point, timeout_status

_MAX_RESULT_DELAY = 2.0  # s that a finished point may wait for the rest of its batch before it is sent back


class _PointExecutor:
    """The child process that runs one sweep's points on one worker.

    A thread waits for the child, so a slow point can keep running after its batch has returned.
    """

    def __init__(self) -> None:
        self._child: ChildProcess | None = None
        self._thread = ThreadPoolExecutor(1)
        self.running: dict[str, Future[PointResult]] = {}
        """By key, the points that were started and whose results have not been collected."""

    def start(self, job: Job, options: PointOptions) -> Future[PointResult]:
        """Start a job, unless an earlier batch has started it, and return its future."""
        if job.key not in self.running:
            self.running[job.key] = self._thread.submit(self._run, job, options)
        return self.running[job.key]

    def _run(self, job: Job, options: PointOptions) -> PointResult:
        """Run a job in the child. If the child dies, the result says so and the next job starts a new one."""
        if self._child is None:
            self._child = ChildProcess(run_point)
        start_time = None
        try:
            self._child.ask((job, options))
            start_time = time.monotonic()
            return self._child.receive()
        except ChildExited as ended:
            self._child.close()
            self._child = None
            if start_time is None:
                raise SimulationError(f"a worker cannot start Linkwright: {ended}; check its installation") from None
            # At the time limit, `faulthandler` ends the child with status 1.
            if ended.status == 1 and time.monotonic() - start_time > 0.9 * options.time_limit:
                return PointResult(timeout_status(options.time_limit), {})
            return PointResult(f"crashed: {ended}", {})

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if child := self._child:  # read once, since the thread may reset it
            child.close()


_EXECUTORS: dict[tuple[str, str], _PointExecutor] = {}
"""By the sweep's id and the worker's address. The workers of a local cluster share one process."""


def run_batch(
    sweep_id: str, jobs: Sequence[Job], options: PointOptions, meshes: Mapping[str, bytes]
) -> tuple[list[PointResult], float]:
    """Run jobs in order, as a Dask task, and return early if a slow one would hold up finished results.

    Args:
        sweep_id: Tells this sweep from others on the same cluster.
        jobs: The batch.
        options: How to run each job.
        meshes: By file name, the meshes that the jobs need and this worker does not have yet.

    Returns:
        The results of the first jobs, at least one, and the seconds that they took. If there are fewer results than
        jobs, the next job is still running here.
    """
    worker = get_worker()
    start_time = time.monotonic()
    mesh_folder = Path(worker.local_directory) / "meshes"
    for name, content in meshes.items():
        with write_atomically(mesh_folder / name) as stream:
            stream.write(content)
    options = options._replace(mesh_folder=str(mesh_folder))

    executor = _EXECUTORS.setdefault((sweep_id, worker.address), _PointExecutor())
    results: list[PointResult] = []
    for job in jobs:
        future = executor.start(job, options)
        timeout = start_time + _MAX_RESULT_DELAY - time.monotonic() if results else None
        if not wait([future], timeout).done:
            break
        results.append(executor.running.pop(job.key).result())
    return results, time.monotonic() - start_time


def close_executors(sweep_id: str) -> None:
    """End the child processes that this process started for a sweep."""
    for owner, address in list(_EXECUTORS):
        if owner == sweep_id:
            executor = _EXECUTORS.pop((owner, address), None)
            if executor is not None:
                executor.close()
