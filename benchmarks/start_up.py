"""How long whole commands take: `--help` against importing Typer, and short runs and a report against the release."""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from benchmarks.release import CHECKOUT, RELEASE, unpacked_release


def _help_row(environment: dict[str, str]) -> Row:
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, env=environment, check=True)
    calls = (("-m", "linkwright", "--help"), ("-c", "import typer"))
    ours, peer = (min(timeit.repeat(partial(run, [sys.executable, *words]), number=1, repeat=9)) for words in calls)
    return Row("--help / importing Typer", ours, peer, "s", "under 0.3 s")


def _cpu_seconds(folder: Path, arguments: list[str], environment: dict[str, str]) -> float:
    """Python looks in its working folder first, so `folder` decides which Linkwright runs."""
    before = os.times()
    command = [sys.executable, "-m", "linkwright", *arguments]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, env=environment, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def rows() -> list[Row]:
    with unpacked_release() as release, tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode. Here the first of the rounds writes that, and the best of them counts.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}

        def against_release(arguments: list[str], rounds: int, target: str) -> Row:
            turns = [
                [_cpu_seconds(folder, arguments, environment) for folder in (CHECKOUT, release)] for _ in range(rounds)
            ]
            return Row(f"{' '.join(arguments[:2])} / {RELEASE}", *np.min(turns, axis=0), "s", target)

        return [
            _help_row(environment),
            against_release(["run", "two-link-snake", "--set", "duration=0.1"], 8, "at most 0.5"),
            against_release(["run", "pendulum"], 8, "at most 0.5"),
            against_release(["analyze", "purcell-swimmer", "--out", f"{scratch}/report.html"], 5, "at most 0.33"),
        ]
