"""The part of a sweep that runs on a Dask worker.

The worker passes each point to a child process, so a crash or a hang costs that one point and not the worker.
"""

import pickle
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from distributed import get_worker

from linkwright.core.child_process import ChildExited, ChildProcess
from linkwright.core.errors import SimulationError
from linkwright.core.files import write_atomically
from linkwright.sweeps.jobs import Job
from linkwright.sweeps.lane_points import Work
from linkwright.sweeps.parcels import run_parcel, split_into_parcels
from linkwright.sweeps.point import PointOptions, PointResult, timeout_status

_MAX_RESULT_DELAY = 2.0  # s that a finished point may wait for the rest of its batch before it is sent back


class _PointExecutor:
    """The child process that runs one sweep's points on one worker.

    A thread waits for the child, so a slow point can keep running after its batch has returned.
    """

    def __init__(self) -> None:
        self._child: ChildProcess | None = None
        self._is_closed = False
        self._thread = ThreadPoolExecutor(1)
        self._running: dict[tuple[object, ...], Future[list[PointResult | None]]] = {}
        """The parcels that were started and whose results have not been collected."""

    def results(self, parcel: list[Work], options: PointOptions, timeout: float | None) -> list[PointResult | None]:
        """Start a parcel, unless an earlier batch did. Return its results, or none if it runs past `timeout`."""
        name = (type(parcel[0]), *(point.key for point in parcel))
        if name not in self._running:
            self._running[name] = self._thread.submit(self._run, parcel, options)
        if not wait([self._running[name]], timeout).done:
            return []
        return self._running.pop(name).result()

    def _run(self, parcel: list[Work], options: PointOptions) -> list[PointResult | None]:
        """Run a parcel in the child. If the child dies, the results say so and the next parcel starts a new one."""
        if self._child is None:
            self._child = ChildProcess(run_parcel)
        if self._is_closed:  # while the child was being started
            self._child.close()
            return []
        start_time = None
        try:
            self._child.ask((parcel, options))
            start_time = time.monotonic()
            return self._child.receive()
        except ChildExited as ended:
            self._child.close()
            self._child = None
            if start_time is None:
                raise SimulationError(f"a worker cannot start Linkwright: {ended}; check its installation") from None
            if not isinstance(parcel[0], Job):  # running each point alone shows which one it was
                return [None] * len(parcel)
            # At the time limit, `faulthandler` ends the child with status 1.
            if ended.status == 1 and time.monotonic() - start_time > 0.9 * options.time_limit:
                return [PointResult(timeout_status(options.time_limit), {})]
            return [PointResult(f"crashed: {ended}", {})]

    def close(self) -> None:
        self._is_closed = True
        self._thread.shutdown(wait=False, cancel_futures=True)
        if child := self._child:  # read once, since the thread may reset it
            child.close()


_EXECUTORS: dict[tuple[str, str], _PointExecutor] = {}
"""By the sweep's id and the worker's address. The workers of a local cluster share one process."""
_ENDED_SWEEPS: set[str] = set()
"""Their ids. After an interrupt a batch can still arrive, and must not start a child that nothing would end."""


def run_batch(
    sweep_id: str, points: bytes, options: PointOptions, meshes: Mapping[str, bytes]
) -> tuple[list[PointResult | None], float]:
    """Run points in order, as a Dask task, and return early if a slow one would hold up finished results.

    Args:
        sweep_id: Tells this sweep from others on the same cluster.
        points: The batch as a pickled list, so that the scheduler does not build thousands of objects from it.
        options: How to run each point.
        meshes: By file name, the meshes that the points need and this worker does not have yet.

    Returns:
        The results of the first parcels, at least one, and the seconds that they took. A `LanePoint` that has to be run
        alone has None. If there are fewer results than points, the next parcel is still running here.
    """
    worker = get_worker()
    start_time = time.monotonic()
    mesh_folder = Path(worker.local_directory) / "meshes"
    for name, content in meshes.items():
        with write_atomically(mesh_folder / name) as stream:
            stream.write(content)
    options = options._replace(mesh_folder=str(mesh_folder))

    executor = _EXECUTORS.setdefault((sweep_id, worker.address), _PointExecutor())
    if sweep_id in _ENDED_SWEEPS:
        close_executors(sweep_id)
        return [], 0.0
    results: list[PointResult | None] = []
    for parcel in split_into_parcels(pickle.loads(points)):
        timeout = start_time + _MAX_RESULT_DELAY - time.monotonic() if results else None
        finished = executor.results(parcel, options, timeout)
        if not finished:
            break
        results += finished
    return results, time.monotonic() - start_time


def close_executors(sweep_id: str) -> None:
    """End the child processes that this process started for a sweep."""
    _ENDED_SWEEPS.add(sweep_id)
    for owner, address in list(_EXECUTORS):
        if owner == sweep_id:
            executor = _EXECUTORS.pop((owner, address), None)
            if executor is not None:
                executor.close()
