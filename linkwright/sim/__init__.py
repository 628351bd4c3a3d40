"""The engine: a scenario in PyBullet. docs/engine.md lists the traps that this package cures."""

from linkwright.sim.run import simulate
from linkwright.sim.stability import stable_step

__all__ = ["simulate", "stable_step"]
