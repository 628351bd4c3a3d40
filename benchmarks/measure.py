"""What every benchmark reports, and how it is timed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from linkwright.mechanics import model
from linkwright.theory import formulation


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    peer: float
    unit: str
    target: str
    """What the ratio should be, in words."""

    @property
    def ratio(self) -> float:
        return self.ours / self.peer


def best_times(*tasks: Callable[[], object], rounds: int = 7) -> list[float]:
    """The least CPU seconds each task took. They take turns, so that a busy spell on the machine slows them alike."""
    best = [float("inf")] * len(tasks)
    for _ in range(rounds):
        for index, task in enumerate(tasks):
            began = time.process_time()
            task()
            best[index] = min(best[index], time.process_time() - began)
    return best


def forget_equations() -> None:
    """Make the next prediction derive its equations, as the first in a process does."""
    model.derive.cache_clear()
    formulation.formulate.cache_clear()


def in_fresh_process(script: str, *arguments: object, cache: str, folder: Path = Path(__file__).parents[1]) -> Any:
    """Run a script with this `cache` of compiled code and the Linkwright in `folder`, and return the JSON it prints."""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"LINKWRIGHT_CACHE": cache}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)
