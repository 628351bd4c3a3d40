"""A step of the environment, against the engine steps inside it."""

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from linkwright.gym import Env

ACTIONS = 250


def rows() -> list[Row]:
    push = {"kind": "sine", "amplitude": [0.002], "omega": 2.0, "drive": "torque"}
    scenario = lw.load("two-link-snake", {"duration": ACTIONS / 50, "controller": push})
    env, actions = Env(scenario, scale=0.002), np.sin(2 * np.arange(ACTIONS) / 50)[:, None]

    def episode() -> None:
        env.reset()
        for action in actions:
            env.step(action)

    times = best_times(episode, lambda: lw.simulate(scenario))
    return [Row("Environment step / its 20 engine steps", *(1e6 * t / ACTIONS for t in times), "µs", "at most 1.3")]
