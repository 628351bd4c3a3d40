"""Sweeps as a user runs them, in wall time."""

import subprocess
import sys
import tempfile
import time

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times

RUNS = 42

# One period at 50 samples, for 100 frequencies and `count` / 100 amplitudes.
_SHORT = """
import itertools, resource, numpy as np, linkwright as lw
scenario = lw.load("two-link-snake", {{"engine.time_step": 0.126}})
vary = {{"controller.omega": np.linspace(0.5, 1.5, 100), "controller.amplitude.0": np.linspace(0.1, 1, {count} // 100)}}
{work}
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""
_SWEEP = 'assert set(lw.sweep(scenario, "out", vary=vary, solver="theory", workers=2).counts) == {"ok"}'
_LOOP = "for point in itertools.product(*vary.values()): lw.predict(lw.load(scenario, dict(zip(vary, point))))"


def short_points(work: str, count: int) -> tuple[float, float]:
    """Points a second of a fresh process, with its imports, cluster and report, and the most megabytes it holds."""
    with tempfile.TemporaryDirectory() as folder:
        script, began = _SHORT.format(work=work, count=count), time.perf_counter()
        done = subprocess.run([sys.executable, "-c", script], cwd=folder, stdout=subprocess.PIPE, check=True)
        return count / (time.perf_counter() - began), float(done.stdout)


def throughput(scenario: lw.Scenario, workers: int) -> float:
    """Points a second, from when the first two are stored until the last is."""
    stored: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        vary = {"controller.omega": np.linspace(0.99, 1.01, RUNS)}
        lw.sweep(scenario, folder, vary=vary, workers=workers, progress=lambda n, _: stored.update({n: time.time()}))
    first = min(done for done in stored if done >= 2)
    return (RUNS - first) / (stored[RUNS] - stored[first])


def rows() -> list[Row]:
    snake = lw.load("two-link-snake")
    second = lw.load(snake, {"engine.time_step": 0.001 * best_times(lambda: lw.simulate(snake), rounds=3)[0]})
    two, one = (throughput(second, workers) for workers in (2, 1))
    (swept, large), (_, small) = (short_points(_SWEEP, count) for count in (10_000, 1000))
    looped = short_points(_LOOP, 10_000)[0]
    return [
        Row("Runs of a second on two workers / on one", two, one, "points/s", "at least 1.8"),
        Row("10,000 theory points on two workers / a plain loop", swept, looped, "points/s", "at least 1.5"),
        Row("Client memory at 10,000 points / at 1000", large, small, "MB", "about 1"),
    ]
