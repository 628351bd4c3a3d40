"""A Dask worker's side of a sweep. It passes points to a child process, whose death then costs that point alone."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from distributed import get_worker

from linkwright.core.child_process import Child, Ended
from linkwright.core.errors import SimulationError
from linkwright.core.files import write_atomically
from linkwright.sweeps.jobs import Job
from linkwright.sweeps.point import PointOptions, PointResult, run_point, timed_out

_LONGEST = 2.0  # s that a finished point waits to be sent back


class _Bench:
    """One sweep's child on one worker. A slow point runs on in it from one batch to the next."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._thread = ThreadPoolExecutor(1)
        self.running: dict[str, Future[PointResult]] = {}

    def begin(self, job: Job, orders: PointOptions) -> Future[PointResult]:
        if job.key not in self.running:
            self.running[job.key] = self._thread.submit(self._run, job, orders)
        return self.running[job.key]

    def _run(self, job: Job, orders: PointOptions) -> PointResult:
        self._child, began = self._child or Child(run_point), 0.0
        try:
            self._child.ask((job, orders))
            began = time.monotonic()
            return self._child.receive()
        except Ended as ended:
            self._child.close()
            self._child = None
            if not began:
                raise SimulationError(f"a worker cannot start Linkwright: {ended}; check its installation") from None
            late = ended.status == 1 and time.monotonic() - began > 0.9 * orders.time_limit
            return PointResult(timed_out(orders.time_limit) if late else f"crashed: {ended}", {})

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if child := self._child:
            child.close()


_BENCHES: dict[tuple[str, str], _Bench] = {}


def work(
    sweep: str, jobs: Sequence[Job], orders: PointOptions, meshes: Mapping[str, bytes]
) -> tuple[list[PointResult], float]:
    """The outcomes of the first jobs, and the seconds that they took. The next job may have begun."""
    worker, began, outcomes = get_worker(), time.monotonic(), list[PointResult]()
    folder = Path(worker.local_directory) / "meshes"
    for name, content in meshes.items():
        with write_atomically(folder / name) as stream:
            stream.write(content)
    bench = _BENCHES.setdefault((sweep, worker.address), _Bench())
    for job in jobs:
        future = bench.begin(job, orders._replace(folder=str(folder)))
        if not wait([future], began + _LONGEST - time.monotonic() if outcomes else None).done:
            break
        outcomes.append(bench.running.pop(job.key).result())
    return outcomes, time.monotonic() - began


def dismiss(sweep: str) -> None:
    for own in list(_BENCHES):
        if own[0] == sweep and (bench := _BENCHES.pop(own, None)):
            bench.close()
