"""Sweeps as a user runs them, in wall time."""

import subprocess
import sys
import tempfile
import time
from itertools import product

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times

RUNS = 32

# `count` points: 100 frequencies for each amplitude. The peak is Linux's, since getrusage inherits the parent's.
_SWEEP = """
import re, numpy as np, linkwright as lw
scenario = lw.load("two-link-snake", {{"engine.time_step": {step}}})
vary = {{"controller.amplitude": np.linspace(0.1, 1, {count} // 100), "controller.omega": np.linspace(0.5, 1.5, 100)}}
assert lw.sweep(scenario, "out", vary=vary, solver="theory", workers=2).counts == {{"ok": {count}}}
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000)
"""


def swept(step: float, count: int) -> tuple[float, float]:
    """Points a second of a fresh process, with its imports, cluster and report, and the most megabytes it holds."""
    with tempfile.TemporaryDirectory() as folder:
        script, began = _SWEEP.format(step=step, count=count), time.perf_counter()
        done = subprocess.run([sys.executable, "-c", script], cwd=folder, stdout=subprocess.PIPE, check=True)
        return count / (time.perf_counter() - began), float(done.stdout)


def looped(step: float) -> float:
    """Points a second of a loop that measures and stores nothing, on 400 points spread over the same grid."""
    lw.predict(scenario := lw.load("two-link-snake", {"engine.time_step": step}))
    began = time.perf_counter()
    for amplitude, omega in product(np.linspace(0.1, 1, 20), np.linspace(0.5, 1.5, 20)):
        lw.predict(lw.load(scenario, {"controller.amplitude": [amplitude], "controller.omega": omega}))
    return 400 / (time.perf_counter() - began)


def throughput(scenario: lw.Scenario, workers: int) -> float:
    """Points a second, while every worker is busy: the first two and the last two are left out."""
    stored: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        vary = {"controller.omega": np.linspace(0.99, 1.01, RUNS)}
        lw.sweep(scenario, folder, vary=vary, workers=workers, progress=lambda n, _: stored.update({n: time.time()}))
    first, *_, last = (done for done in stored if 2 <= done <= RUNS - 2)
    return (last - first) / (stored[last] - stored[first])


def rows() -> list[Row]:
    snake = lw.load("two-link-snake")
    second = lw.load(snake, {"engine.time_step": 0.001 * best_times(lambda: lw.simulate(snake), rounds=3)[0]})
    two, one = np.max([[throughput(second, workers) for workers in (2, 1)] for _ in range(3)], axis=0)
    (short, large), (_, small) = swept(0.126, 10_000), swept(0.126, 1000)
    theory, target = "10,000 theory points on two workers / a plain loop", "at least 1.5"
    return [
        Row("Runs of a second on two workers / on one", two, one, "points/s", "at least 1.8"),
        Row(theory, swept(0.001, 10_000)[0], looped(0.001), "points/s", target),
        Row(f"{theory}, at 50 samples a run", short, looped(0.126), "points/s", target),
        Row("Client memory at 10,000 points / at 1000", large, small, "MB", "about 1"),
    ]
