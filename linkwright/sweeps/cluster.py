"""Distributing a sweep's jobs over Dask workers.

Each worker has one batch in flight at a time, so the loss of a worker is never blamed on another worker's point.
"""

import logging
import math
import pickle
import queue
import re
import sys
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import dask
from distributed import Client, Future, KilledWorker, LocalCluster

from linkwright.core.errors import InputError, SimulationError
from linkwright.sweeps.jobs import Job
from linkwright.sweeps.lane_points import LanePoint, Work
from linkwright.sweeps.parcels import split_into_parcels
from linkwright.sweeps.point import PointOptions, PointResult
from linkwright.sweeps.worker import close_executors, run_batch

_TARGET_BATCH_TIME = 1.0  # s
_REFILL_TIME = 0.005  # s spent on preparing points before the workers are attended to
_WORKER_TIMEOUT = 60.0  # s to wait for any worker to appear, or for a finished batch to arrive
_POLL_INTERVAL = 1.0  # s between requests for the list of workers
_SCHEDULER_ADDRESS = re.compile(r"((tcp|tls|ucx+|wss?)://)?[^/]+:\d+|inproc://.+")
_LOW_OVERHEAD_CONFIG = {  # Dask's housekeeping would take 5 % of a core from the points
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
}


@contextmanager
def _discarded_interrupts() -> Iterator[threading.Event]:
    """Yield an event that is set when Python discards a Ctrl-C.

    It does so with one that lands in a finalizer or in a callback of the garbage collector, and Dask has both.
    """
    interrupted = threading.Event()
    previous_hook = sys.unraisablehook

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            interrupted.set()
        else:
            previous_hook(unraisable)

    sys.unraisablehook = hook
    try:
        yield interrupted
    finally:
        sys.unraisablehook = previous_hook


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator[Client]:
    """Yield a client of the scheduler at that address or, without one, of a new cluster on loopback.

    The new cluster has `workers` workers. They are threads, since the points themselves run in child processes.
    """
    unreachable = InputError(f"scheduler: cannot reach '{scheduler}'; give an address like tcp://host:8786")
    if scheduler and not _SCHEDULER_ADDRESS.fullmatch(scheduler):
        raise unreachable
    with ExitStack() as stack:
        # Dask would keep its last thousand messages, and so every batch of points in them.
        stack.enter_context(dask.config.set({"distributed.admin.low-level-log-length": 0}))
        if not scheduler:
            stack.enter_context(dask.config.set(_LOW_OVERHEAD_CONFIG))
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=False,
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                scheduler_kwargs={"dashboard": False},
                host="127.0.0.1",
                protocol="tcp://",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise unreachable from error
        yield stack.enter_context(client)


@dataclass
class _BatchSize:
    """How many points of one kind make a batch."""

    points: int
    most: int
    growth: int
    """The largest factor from one batch to the next."""

    def adapt(self, finished: int, seconds: float) -> None:
        """Aim at the target time, given that this many points took so long."""
        in_target_time = int(_TARGET_BATCH_TIME * finished / (seconds + 1e-6))
        self.points = max(1, min(self.most, self.growth * self.points, in_target_time))


class Dispatcher:
    """Sends jobs to workers in batches of about a second, and sends them again if a worker is lost.

    A batch holds either jobs or lane points. A lane point that comes back without a result is sent again as a job.

    Args:
        client: The connection to the cluster.
        options: How to run each job.
        meshes: The content of the jobs' meshes by file name. It may grow as jobs are made.
        on_results: Called with the points' keys and results as they finish.
        on_first_wait: Called once, when there is first nothing to do but wait for the workers.
    """

    def __init__(
        self,
        client: Client,
        options: PointOptions,
        meshes: Mapping[str, bytes],
        on_results: Callable[[list[tuple[str, PointResult]]], None],
        on_first_wait: Callable[[], object],
    ) -> None:
        self._client = client
        self._options = options
        self._meshes = meshes
        self._on_results = on_results
        self._on_first_wait: Callable[[], object] | None = on_first_wait
        self._sweep_id = uuid.uuid4().hex
        self._queue: deque[Work] = deque()
        """The jobs that are waiting for a worker."""
        self._in_flight: dict[str, tuple[Future, list[Work]]] = {}
        """For each busy worker's address, its batch."""
        self._workers: dict[str, set[str]] = {}
        """For each live worker's address, the names of the meshes that it has."""
        self._losses: Counter[str] = Counter()
        """For each job's key, how often a worker was lost while it held that job."""
        self._wakeups: queue.SimpleQueue[object] = queue.SimpleQueue()
        """Gets an entry whenever a batch finishes."""
        self._batch_sizes = {Job: _BatchSize(1, most=200, growth=4), LanePoint: _BatchSize(8, most=2048, growth=16)}
        self._last_poll_time = -math.inf
        self._last_worker_seen_time = time.monotonic()

    def run(self, jobs: Iterator[Work]) -> None:
        """Run all the jobs. They are taken from the iterator only shortly before use, which bounds the memory."""
        try:
            with _discarded_interrupts() as interrupted:
                self._run_until(interrupted, jobs)
        except OSError as error:
            raise SimulationError("lost the scheduler; run the sweep again to resume it") from error
        finally:
            with suppress(Exception):
                self._client.run(close_executors, self._sweep_id, on_error="ignore")

    def _run_until(self, interrupted: threading.Event, jobs: Iterator[Work]) -> None:
        """Keep the workers busy until the jobs are done, or raise `KeyboardInterrupt` once `interrupted` is set."""
        more_jobs = True
        while more_jobs or self._queue or self._in_flight:
            if interrupted.is_set():
                raise KeyboardInterrupt
            finished: list[tuple[str, PointResult]] = []
            try:
                self._collect(finished)
                self._submit(more_jobs)  # before the results are stored, so that no worker waits for the disk
            finally:
                if finished:
                    self._on_results(finished)
            self._poll_workers()

            refill = more_jobs and len(self._queue) < self._queue_length()
            if refill:
                more_jobs = self._refill(jobs)
            self._submit(more_jobs)
            if not refill and (self._queue or self._in_flight):
                self._wait()

    def _queue_length(self) -> int:
        """Return how many points should be waiting. Lane points are small, and are prepared while the workers start."""
        if not self._queue:
            return 1
        size = self._batch_sizes[type(self._queue[0])]
        return max(1, len(self._workers)) * (size.points if isinstance(self._queue[0], Job) else size.most)

    def _refill(self, jobs: Iterator[Work]) -> bool:
        """Queue points for a moment, or until there are enough. Return whether the iterator may have more."""
        length = self._queue_length()
        deadline = time.monotonic() + _REFILL_TIME
        for job in jobs:
            self._queue.append(job)
            if len(self._queue) >= length or time.monotonic() > deadline:
                return True
        return False

    def _wait(self) -> None:
        """Wait until a batch finishes, or it is time to look for lost workers."""
        if self._on_first_wait is not None:
            self._on_first_wait()
            self._on_first_wait = None
            return
        with suppress(queue.Empty):
            self._wakeups.get(timeout=0.5)

    def _submit(self, more_jobs: bool) -> None:
        """Give each idle worker a batch, if the queue can fill one. A job that was lost before is sent alone."""
        for worker in self._workers.keys() - self._in_flight.keys():
            if not self._queue:
                return
            size = self._batch_sizes[type(self._queue[0])].points
            if not more_jobs:  # share the last jobs evenly
                size = min(size, math.ceil(len(self._queue) / len(self._workers)))
            if self._was_lost(self._queue[0]):
                size = 1
            if len(self._queue) < size:
                return
            batch = [self._queue.popleft()]
            while len(batch) < size and type(self._queue[0]) is type(batch[0]) and not self._was_lost(self._queue[0]):
                batch.append(self._queue.popleft())
            self._send(worker, batch)

    def _was_lost(self, job: Work) -> bool:
        return self._losses[job.key] > 0

    def _send(self, worker: str, batch: list[Work]) -> None:
        """Send a batch to a worker, with the meshes that it lacks."""
        needed = {name for first, *_ in split_into_parcels(batch) for name in first.meshes}
        missing = needed - self._workers[worker]
        self._workers[worker] |= missing
        meshes = {name: self._meshes[name] for name in missing}
        task = partial(run_batch, self._sweep_id, pickle.dumps(batch), self._options, meshes)
        future = self._client.submit(task, workers=[worker], key=f"points-{uuid.uuid4().hex}")
        future.add_done_callback(self._wakeups.put)
        self._in_flight[worker] = future, batch

    def _collect(self, finished: list[tuple[str, PointResult]]) -> None:
        """Append the results of the batches that have returned to `finished`, and adapt the batch size."""
        for worker, (future, batch) in list(self._in_flight.items()):
            if not future.done():
                continue
            try:
                results, seconds = future.result(timeout=_WORKER_TIMEOUT)
            except (KilledWorker, CancelledError, TimeoutError):
                self._handle_lost_worker(worker)
                continue
            del self._in_flight[worker]
            if len(results) < len(batch):
                still_running = next(split_into_parcels(batch[len(results) :]))
                self._send(worker, still_running)
                self._queue.extendleft(reversed(batch[len(results) + len(still_running) :]))
            alone = []
            for point, result in zip(batch, results, strict=False):
                if result is not None:
                    finished.append((point.key, result))
                elif isinstance(point, LanePoint):
                    alone.append(point.job())
            self._queue.extendleft(reversed(alone))
            self._batch_sizes[type(batch[0])].adapt(len(results), seconds)

    def _poll_workers(self) -> None:
        """Update the list of live workers, and raise a `SimulationError` if there have been none for too long."""
        now = time.monotonic()
        if now - self._last_poll_time <= _POLL_INTERVAL:
            return
        self._last_poll_time = now
        self._workers = {worker: self._workers.get(worker, set()) for worker in self._client.nthreads()}
        for worker in self._in_flight.keys() - self._workers.keys():
            self._handle_lost_worker(worker)
        if self._workers:
            self._last_worker_seen_time = now
        if now - self._last_worker_seen_time > _WORKER_TIMEOUT:
            raise SimulationError("the cluster has had no worker for a minute; start one, and run the sweep again")

    def _handle_lost_worker(self, worker: str) -> None:
        """Queue a lost worker's jobs again.

        A machine can die for reasons of its own, so a job is marked as crashed only when it is lost a second time.
        """
        future, batch = self._in_flight.pop(worker)
        future.cancel()
        self._losses.update(job.key for job in batch)
        if len(batch) == 1 and self._losses[batch[0].key] > 1:
            self._on_results([(batch[0].key, PointResult("crashed: its worker died twice", {}))])
        else:
            self._queue.extendleft(reversed(batch))
