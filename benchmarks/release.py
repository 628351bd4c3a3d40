"""The engine and the cross-check against release d02bc28, which is taken from this checkout's git history."""

import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np

from benchmarks.measure import Row

RELEASE = "d02bc28"
_ITS_OWN_PACKAGES = ("urchin", "lxml", "networkx", "six", "xacrodoc", "rospkg")  # which only the release needs
CHECKOUT = Path(__file__).parents[1]

# Each version runs its own built-ins as shipped. It prints the least CPU seconds of each task, after a first call.
_TIMING = """
import json, sys, time, timeit
import linkwright as lw

def least(task):
    task()
    return min(timeit.repeat(task, timer=time.process_time, number=1, repeat=3))

def step(name):
    scenario = lw.load(name)
    return least(lambda: lw.simulate(scenario)) * scenario.settings.engine.time_step / scenario.duration

def agree():
    assert lw.check(snake).verdict == "agree"

snake = lw.load("two-link-snake", {"check.tolerance": float(sys.argv[1])})
print(json.dumps([step("exoskeleton-leg"), step("two-link-snake"), least(agree)]))
"""


def _times(folder: Path, tolerance: float) -> list[float]:
    """Python looks in its working folder first, so `folder` decides which Linkwright runs."""
    done = subprocess.run([sys.executable, "-c", _TIMING, str(tolerance)], cwd=folder, capture_output=True, check=True)
    return json.loads(done.stdout)


@contextmanager
def unpacked_release() -> Iterator[Path]:
    """Yield a temporary folder that holds the release, and the packages that only it needs."""
    archive = subprocess.run(["git", "archive", RELEASE, "linkwright"], cwd=CHECKOUT, capture_output=True, check=True)
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        install = ["pip", "install", "--quiet", "--no-deps", "--target", folder, *_ITS_OWN_PACKAGES]
        subprocess.run([sys.executable, "-m", *install], check=True)
        yield Path(folder)


def rows() -> list[Row]:
    with unpacked_release() as release:
        turns = [(_times(CHECKOUT, 1e-10), _times(release, 1e-6)) for _ in range(3)]
    exoskeleton, snake, check = np.min(turns, axis=0).T
    return [
        Row(f"Exoskeleton step / {RELEASE}", *1e6 * exoskeleton, "µs", "at most 0.05"),
        Row(f"Two-link snake step / {RELEASE}", *1e6 * snake, "µs", "at most 0.55"),
        Row(f"Snake cross-check to 1e-10 / {RELEASE} to 1e-6", *1e3 * check, "ms", "below 1"),
    ]
