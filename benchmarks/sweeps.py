"""Sweeps as a user runs them, in wall time."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from benchmarks.release import CHECKOUT, RELEASE, unpacked_release

RUNS = 32
RELEASE_POINTS = 300  # since 10,000 would take it a quarter of an hour

# `count` points: 100 frequencies for each amplitude. The peak is Linux's, since getrusage inherits the parent's.
_SWEEP = """
import re, sys, time, numpy as np, linkwright as lw
count, stored = int(sys.argv[1]), []
vary = {"controller.amplitude": np.linspace(0.1, 1, count // 100), "controller.omega": np.linspace(0.5, 1.5, 100)}
def progress(done, total):
    if done:
        stored.append((done, time.perf_counter()))
result = lw.sweep(lw.load("two-link-snake"), sys.argv[2], vary=vary, solver="theory", workers=2, progress=progress)
assert result.counts == {"ok": count}
(first, began), *_, (last, ended) = stored
print((ended - began) / (last - first), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000)
"""


class Swept(NamedTuple):
    seconds: float
    """Of a fresh process, with its imports, cluster and report."""
    seconds_per_point: float
    """From the first stored point to the last."""
    megabytes: float
    """The most that the client holds."""


def swept(checkout: Path, count: int) -> Swept:
    """Run a theory sweep with no compiled code cached. Python looks in its working folder first, so `checkout` runs."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [sys.executable, "-c", _SWEEP, str(count), folder]
        environment = os.environ | {"LINKWRIGHT_CACHE": str(Path(folder) / "cache")}
        done = subprocess.run(command, cwd=checkout, env=environment, stdout=subprocess.PIPE, check=True)
        return Swept(time.perf_counter() - began, *map(float, done.stdout.split()))


def swept_by_release(count: int) -> Swept:
    with unpacked_release() as release:
        return swept(release, count)


def throughput(scenario: lw.Scenario, workers: int) -> float:
    """Points a second, while every worker is busy: the first two and the last two are left out."""
    stored: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        vary = {"controller.omega": np.linspace(0.99, 1.01, RUNS)}
        lw.sweep(scenario, folder, vary=vary, workers=workers, progress=lambda n, _: stored.update({n: time.time()}))
    first, *_, last = (done for done in stored if 2 <= done <= RUNS - 2)
    return (last - first) / (stored[last] - stored[first])


def theory_rows() -> list[Row]:
    """The release's time for more points than it ran is its own, plus its time for each further point."""
    before = swept(CHECKOUT, 10_000)
    release = swept_by_release(RELEASE_POINTS)
    small, large = min(before, swept(CHECKOUT, 10_000)), swept(CHECKOUT, 100_000)
    rows = []
    for count, ours in ((10_000, small), (100_000, large)):
        peer = count / (release.seconds + (count - RELEASE_POINTS) * release.seconds_per_point)
        rows.append(Row(f"{count:,} theory points / {RELEASE}", count / ours.seconds, peer, "points/s", "at least 50"))
    return [
        *rows,
        Row("Client memory at 100,000 points / at 10,000", large.megabytes, small.megabytes, "MB", "about 1"),
    ]


def rows() -> list[Row]:
    snake = lw.load("two-link-snake")
    second = lw.load(snake, {"engine.time_step": 0.001 * best_times(lambda: lw.simulate(snake), rounds=3)[0]})
    two, one = np.max([[throughput(second, workers) for workers in (2, 1)] for _ in range(3)], axis=0)
    return [Row("Runs of a second on two workers / on one", two, one, "points/s", "at least 1.8"), *theory_rows()]
