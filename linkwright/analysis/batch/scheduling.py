"""Gathering points that share a kernel into chunks, and running those in threads."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event as Signal
from types import TracebackType
from typing import Self

import numpy as np

from linkwright.analysis.batch.kernel import Kernel
from linkwright.analysis.batch.lanes import LaneRun
from linkwright.analysis.batch.points import GAIT_COEFFICIENTS, SPAN_LENGTH, Points
from linkwright.analysis.batch.result import Batch
from linkwright.analysis.batch.variation import Rows

_CHUNK_POINTS = 4096
_CHUNK_NUMBERS = 1_000_000  # in the spans of its points
_WIDEST_VECTOR = 8
_MOST_WAITING_KERNELS = 16
_SORTED_AXES = 6
_SPREAD_BITS = np.sum([(np.arange(256) >> bit & 1) << (_SORTED_AXES * bit) for bit in range(8)], axis=0)

_Bucket = tuple[Kernel, float, int]
"""What the points of a chunk share: the kernel, the tolerance and the number of spans."""


class Scheduler:
    """Runs the points that it is given, and holds only a few chunks of them at a time. Leaving it waits for all."""

    def __init__(self, batch: Batch, threads: int) -> None:
        self._batch = batch
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, "linkwright-batch")
        self._stop = Signal()
        self._running: deque[Future[None]] = deque()
        self._waiting: dict[_Bucket, list[Points]] = {}
        self._waiting_counts: dict[_Bucket, int] = {}
        self._points_given = 0
        self._points_by_kernel: dict[Kernel, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                for bucket in list(self._waiting):
                    self._flush(bucket)
                while self._running:
                    self._running.popleft().result()
        finally:
            self._stop.set()
            self._pool.shutdown(cancel_futures=True)

    def add(self, kernel: Kernel, tolerance: float, points: Points) -> None:
        bucket = kernel, tolerance, points.spans.shape[1]
        self._points_given += len(points)
        self._points_by_kernel[kernel] = self._points_by_kernel.get(kernel, 0) + len(points)
        self._waiting.setdefault(bucket, []).append(points)
        self._waiting_counts[bucket] = self._waiting_counts.get(bucket, 0) + len(points)
        if self._waiting_counts[bucket] >= chunk_size(points):
            self._flush(bucket)
        elif len(self._waiting) > _MOST_WAITING_KERNELS:
            self._flush(next(iter(self._waiting)))

    def _flush(self, bucket: _Bucket) -> None:
        kernel, tolerance, _ = bucket
        points = Points.joined(self._waiting.pop(bucket))
        points = points[_similar_together(points)]
        del self._waiting_counts[bucket]
        # The points that are still to come are taken to use this kernel as often as those so far.
        share = self._points_by_kernel[kernel] / self._points_given
        points_ahead = len(points) + int(share * (len(self._batch.status) - self._points_given))
        # A whole chunk keeps a thread busy. The last ones are divided, so that no thread waits for another.
        parts = 1 if points_ahead > len(points) * self._threads else self._threads
        size = -(-len(points) // (parts * _WIDEST_VECTOR)) * _WIDEST_VECTOR
        for first in range(0, len(points), size):
            run = LaneRun(kernel, points[first : first + size], tolerance, self._batch, self._stop)
            self._running.append(self._pool.submit(run.run, points_ahead))
            while len(self._running) > 2 * self._threads:
                self._running.popleft().result()


def chunk_size(points: Points) -> int:
    """Return how many points like these make a chunk."""
    return max(_WIDEST_VECTOR, min(_CHUNK_POINTS, _CHUNK_NUMBERS // points.spans[0].size))


def _similar_together(points: Points) -> Rows:
    """Return an order in which neighbours are alike, along a Z-shaped curve through the first numbers that vary.

    The lanes of a vector wait for each other, which takes half as long again if their points are drawn at random.
    """
    first_spans = points.spans[:, 0]
    parts = first_spans[:, GAIT_COEFFICIENTS], points.values, points.starts[:, 3:], first_spans[:, [SPAN_LENGTH]]
    varying = [part[:, column] for part in parts for column in np.flatnonzero((part != part[0]).any(axis=0))]
    codes = np.zeros(len(points), dtype=np.int64)
    for axis, numbers in enumerate(varying[:_SORTED_AXES]):
        low, high = numbers.min(), numbers.max()
        with np.errstate(all="ignore"):  # a poor order costs only time
            codes |= _SPREAD_BITS[(255 * (numbers - low) / (high - low)).astype(np.uint8)] << axis
    return np.argsort(codes)
