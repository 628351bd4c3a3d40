"""Sending batches to Dask workers, one in flight on each, so that a loss is never blamed on the wrong point."""

import logging
import queue
import re
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster

from linkwright.core.errors import InputError, SimulationError
from linkwright.sweeps.jobs import Job
from linkwright.sweeps.point import PointOptions, PointResult
from linkwright.sweeps.worker import dismiss, work

_BATCH_TIME, _MOST_JOBS = 1.0, 200
_PATIENCE = 60.0  # s without any worker
_QUIET = {  # Dask's housekeeping would take 5 % of a core from the points
    "worker.profile.enabled": False,
    "admin.tick.interval": "1s",
    "admin.system-monitor.interval": "10s",
    "admin.system-monitor.disk": False,
    "scheduler.work-stealing": False,
    "scheduler.active-memory-manager.start": False,
}


@contextmanager
def connected(scheduler: str | None, workers: int) -> Iterator[Client]:
    """A local cluster's workers are threads, since the work itself is in their children."""
    wrong = InputError(f"scheduler: cannot reach '{scheduler}'; give an address like tcp://host:8786")
    if scheduler and not re.fullmatch(r"((tcp|tls|ucx+|wss?)://)?[^/]+:\d+|inproc://.+", scheduler):
        raise wrong
    with ExitStack() as stack:
        if not scheduler:
            stack.enter_context(dask.config.set({f"distributed.{key}": value for key, value in _QUIET.items()}))
            here = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
            here |= {"worker_dashboard_address": "127.0.0.1:0"}
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=False,
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                scheduler_kwargs={"dashboard": False},
                **here,
            )
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise wrong from error
        yield stack.enter_context(client)


class Dispatcher:
    """`keep` is given each job with its outcome."""

    def __init__(
        self,
        client: Client,
        orders: PointOptions,
        meshes: Mapping[str, bytes],
        keep: Callable[[list[tuple[Job, PointResult]]], None],
    ) -> None:
        self._client, self._orders, self._meshes, self._keep, self._name = (
            client,
            orders,
            meshes,
            keep,
            uuid.uuid4().hex,
        )
        self._ready: deque[Job] = deque()
        self._flying: dict[str, tuple[Any, list[Job]]] = {}
        self._sent: dict[str, set[str]] = {}
        """For each live worker, the meshes that it has."""
        self._losses: Counter[str] = Counter()
        self._woken: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._size, self._polled, self._staffed = 1, -_PATIENCE, time.monotonic()

    def run(self, jobs: Iterator[Job]) -> None:
        """Jobs are drawn only a little ahead of need, which keeps memory flat."""
        more = True
        try:
            while more or self._ready or self._flying:
                finished: list[tuple[Job, PointResult]] = []
                try:
                    self._collect(finished)
                    self._submit(more)  # first, so that no worker waits for the disk
                finally:
                    if finished:
                        self._keep(finished)
                self._poll()
                if wanted := more and len(self._ready) < self._size * max(1, len(self._sent)):
                    self._ready.extend([job] if (job := next(jobs, None)) else [])
                    more = job is not None
                self._submit(more)
                if not wanted and (self._ready or self._flying):
                    with suppress(queue.Empty):
                        self._woken.get(timeout=0.5)
        except OSError as error:
            raise SimulationError("lost the scheduler; run the sweep again to resume it") from error
        finally:
            with suppress(Exception):
                self._client.run(dismiss, self._name, on_error="ignore")

    def _submit(self, more: bool) -> None:
        for worker in self._sent.keys() - self._flying.keys():
            size = self._size if more else min(self._size, -(-len(self._ready) // len(self._sent)))
            if not self._ready or (len(self._ready) < size and not self._losses[self._ready[0].key]):
                return
            jobs = [self._ready.popleft()]
            while len(jobs) < size and not (self._losses[jobs[0].key] or self._losses[self._ready[0].key]):
                jobs.append(self._ready.popleft())
            self._send(worker, jobs)

    def _send(self, worker: str, jobs: list[Job]) -> None:
        new = {name for job in jobs for robot in job.robots for name in robot.meshes} - self._sent[worker]
        self._sent[worker] |= new
        task = partial(work, self._name, jobs, self._orders, {name: self._meshes[name] for name in new})
        future = self._client.submit(task, workers=[worker], key=f"points-{uuid.uuid4().hex}")
        future.add_done_callback(self._woken.put)
        self._flying[worker] = future, jobs

    def _collect(self, finished: list[tuple[Job, PointResult]]) -> None:
        for worker, (future, jobs) in list(self._flying.items()):
            if not future.done():
                continue
            try:
                outcomes, seconds = future.result(timeout=_PATIENCE)
            except (KilledWorker, CancelledError, TimeoutError):
                self._lose(worker)
                continue
            del self._flying[worker]
            finished += zip(jobs, outcomes, strict=False)
            if left := jobs[len(outcomes) :]:
                self._send(worker, left[:1])  # it is running there
                self._ready.extendleft(reversed(left[1:]))
            self._size = max(1, min(_MOST_JOBS, 4 * self._size, int(_BATCH_TIME * len(outcomes) / (seconds + 1e-6))))

    def _poll(self) -> None:
        if (now := time.monotonic()) - self._polled > 1:
            self._polled, self._sent = now, {w: self._sent.get(w, set()) for w in self._client.nthreads()}
            for worker in self._flying.keys() - self._sent.keys():
                self._lose(worker)
            self._staffed = now if self._sent else self._staffed
            if now - self._staffed > _PATIENCE:
                raise SimulationError("the cluster has had no worker for a minute; start one, and run the sweep again")

    def _lose(self, worker: str) -> None:
        """The jobs go again, one at a time. A machine can die by itself, so only a second loss counts."""
        future, jobs = self._flying.pop(worker)
        future.cancel()
        self._losses.update(job.key for job in jobs)
        if len(jobs) == 1 and self._losses[jobs[0].key] > 1:
            self._keep([(jobs[0], PointResult("crashed: its worker died twice", {}))])
        else:
            self._ready.extendleft(reversed(jobs))
