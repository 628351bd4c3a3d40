"""Improve a snake's gait by random search in the Gymnasium environment. The policy is a travelling wave."""

import numpy as np

import linkwright as lw
from linkwright.gym import Env


def reward(before: lw.State, command: np.ndarray, after: lw.State) -> float:
    """Metres forward, less a price for moving the joints."""
    return float(after.xyz[0] - before.xyz[0] - 0.002 * np.abs(after.positions - before.positions).sum())


scenario = lw.load("n-link-snake", {"duration": 3, "controller.amplitude": 0.0})
env = Env(scenario, action="position", scale=1.0, rate=25, observations=["time"], reward=reward)


def episode(amplitude: float, lag: float, offset: float) -> float:
    (seen, _), total, over = env.reset(seed=0), 0.0, False
    while not over:
        time = seen["time"][0]
        wave = amplitude * np.sin(np.pi * time - lag * np.arange(len(env.joints))) + offset
        seen, gained, failed, ended, _ = env.step(min(time, 1.0) * wave)
        total, over = total + gained, failed or ended
    return total


random, best = np.random.default_rng(0), np.array([0.3, 2.0, 0.0])
first = score = episode(*best)
for _ in range(10):
    trial = best + random.normal(size=3) * [0.15, 0.4, 0.02]
    if (value := episode(*trial)) > score:
        best, score = trial, value
print(f"The return rose from {first:.3f} to {score:.3f}, with amplitude, lag and offset {best.round(2)}")
