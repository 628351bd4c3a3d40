"""From a dragged handle to the new gait's figures and ghost, against `load` and `predict` of the same gait."""

import time
from collections.abc import Callable

import numpy as np

import linkwright as lw
from benchmarks.measure import Row
from linkwright.workbench.gait_design import GaitDesign

NAMES = (
    "purcell-swimmer",
    "ideal-fluid-swimmer",
    "serpenoid-swimmer",
    "n-link-swimmer",
    "sand-swimmer",
    "three-link-snake",
    "differential-drive",
    "car-with-trailer",
    "floating-snake",
    "falling-cat",
    "satellite",
)
MOVES = 27  # three of each handle
STEP = 0.03  # the standard deviation of a move, as a share of the region


def milliseconds(task: Callable[..., object], *arguments: object) -> float:
    """The CPU time of this thread alone. After a long prediction, BLAS's idle threads spin for a while."""
    began = time.thread_time()
    task(*arguments)
    return 1e3 * (time.thread_time() - began)


def move(design: GaitDesign, index: int, point: np.ndarray) -> object:
    design.move(index, point)
    assert design.figures.efficiency is not None, design.figures.warnings
    return design.ghost


def load_and_predict(scenario: lw.Scenario) -> lw.Trajectory:
    """Vary a scenario's gait and predict it, as a script would: at the default tolerance, and sampled at every step."""
    return lw.predict(lw.load(scenario, {"controller": scenario.settings.controller}))


def rows() -> list[Row]:
    found = []
    for name in NAMES:
        design = GaitDesign(lw.load(name))
        start = design.points
        steps = STEP * np.ptp(design.bounds, axis=1) * np.random.default_rng(0).normal(size=(MOVES, 2))
        ours, peer = [], []
        for number, step in enumerate(steps):
            index = number % len(start)
            ours.append(milliseconds(move, design, index, start[index] + step))
            peer.append(milliseconds(load_and_predict, design.scenario()))
        label = f"{name}: median move (slowest {max(ours):.0f} ms) / load and predict"
        found.append(Row(label, float(np.median(ours)), float(np.median(peer)), "ms", "ours within 50 ms"))
    return found
