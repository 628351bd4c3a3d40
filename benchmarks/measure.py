"""What every benchmark reports, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass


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
