"""The same scenarios in MuJoCo and in PyBullet: the cost of a recorded step, and how far a quadruped's paths differ."""

from functools import partial

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from examples import quadruped_trot as example


def _in_both(scenario: lw.Scenario) -> list[lw.Scenario]:
    return [lw.load(scenario, {"engine.backend": name}) for name in ("mujoco", "pybullet")]


def _speed(name: str, scenario: lw.Scenario) -> Row:
    times = best_times(*(partial(lw.simulate, each) for each in _in_both(scenario)), rounds=3)
    steps = scenario.duration / scenario.settings.engine.time_step
    return Row(f"A step of {name}: MuJoCo / PyBullet", *(1e6 * best / steps for best in times), "µs", "none")


def _difference(name: str, scenario: lw.Scenario) -> Row:
    ours, exact = (lw.simulate(each).displacement for each in _in_both(scenario))
    sizes = float(np.linalg.norm(ours - exact)), float(np.linalg.norm(exact))
    return Row(f"{name}: the difference in displacement / PyBullet's displacement", *sizes, "m", "none")


def rows() -> list[Row]:
    rough = example.scenario()
    level = lw.load(rough, {"world.terrain": None, "loads": None, "duration": 3.0})
    thrown = lw.load(level, {"controller": None, "start.velocity": [2, 0, 0], "duration": 1.0})
    stance = {"kind": "step", "target": level.start.positions, "drive": "pid", "kp": 60, "kd": 1}
    builtins = "two-link-snake", "differential-drive", "n-link-snake", "sarrus-crawler", "purcell-swimmer", "bicycle"
    return [
        *(_speed(name, lw.load(name, {"duration": 2.0})) for name in builtins),
        _speed("a trotting Go1, with its controller", level),
        _difference("A trot", level),
        _difference("A trot with 0.3 of the friction", lw.load(level, {"world.friction": 0.3})),
        _difference("A trot on rough ground", rough),
        _difference("A skid on the feet", lw.load(thrown, {"controller": stance, "world.friction": 0.5})),
        _difference("A collapse", thrown),
    ]
