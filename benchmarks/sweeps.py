"""Sweeps as a user runs them: wall time of a fresh process, with its imports, its cluster and its report."""

import subprocess
import sys
import tempfile
import time

from benchmarks.measure import Row

# One period at 50 samples, for 100 frequencies and `count` / 100 amplitudes.
_SHORT = """
scenario = lw.load("two-link-snake", {{"engine.time_step": 0.126}})
vary = {{"controller.omega": np.linspace(0.5, 1.5, 100), "controller.amplitude.0": np.linspace(0.1, 1, {count} // 100)}}
"""
_SWEEP = 'assert set(lw.sweep(scenario, "out", vary=vary, solver="{solver}", workers={workers}).counts) == {{"ok"}}'
_LOOP = "for point in itertools.product(*vary.values()): lw.predict(lw.load(scenario, dict(zip(vary, point))))"
_LONG = """
scenario, vary = lw.load("two-link-snake", {"duration": 16.0}), {"controller.omega": np.linspace(0.5, 0.7, 100)}
"""


def cost(*lines: str) -> tuple[float, float]:
    """The seconds that a script takes, and the most megabytes that its own process holds."""
    peak = "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)"
    script = "\n".join(["import itertools, resource, numpy as np, linkwright as lw", *lines, peak])
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", script], cwd=folder, stdout=subprocess.PIPE, check=True)
        return time.perf_counter() - began, float(done.stdout)


def rows() -> list[Row]:
    two, one = (100 / cost(_LONG, _SWEEP.format(solver="engine", workers=workers))[0] for workers in (2, 1))
    theory = _SWEEP.format(solver="theory", workers=2)
    (seconds, large), (_, small) = (cost(_SHORT.format(count=count), theory) for count in (10_000, 1000))
    loop = cost(_SHORT.format(count=10_000), _LOOP)[0]
    return [
        Row("Runs of a second on two workers / on one", two, one, "points/s", "at least 1.8"),
        Row(
            "10,000 theory points on two workers / a plain loop", 1e4 / seconds, 1e4 / loop, "points/s", "at least 1.5"
        ),
        Row("Client memory at 10,000 points / at 1000", large, small, "MB", "about 1"),
    ]
