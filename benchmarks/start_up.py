"""How long `--help` takes, in wall time, against an interpreter that only imports Typer."""

import subprocess
import sys
import timeit
from functools import partial

from benchmarks.measure import Row


def rows() -> list[Row]:
    calls = (("-m", "linkwright", "--help"), ("-c", "import typer"))
    runs = (partial(subprocess.run, [sys.executable, *words], stdout=subprocess.DEVNULL, check=True) for words in calls)
    ours, peer = (min(timeit.repeat(run, number=1, repeat=9)) for run in runs)
    return [Row("--help / importing Typer", ours, peer, "s", "under 0.3 s")]
