"""What to simulate: a robot, a world, a start and a controller. Both solvers take the same scenario."""

from linkwright.scenario.loading import load
from linkwright.scenario.resolved import Scenario, require_scenario

__all__ = ["Scenario", "load", "require_scenario"]
