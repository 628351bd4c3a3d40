"""The engine's side: one step loop over any back end."""

from linkwright.sim.run import simulate
from linkwright.sim.simulator import Simulator, Snapshot
from linkwright.sim.stability import stable_step

__all__ = ["Simulator", "Snapshot", "simulate", "stable_step"]
