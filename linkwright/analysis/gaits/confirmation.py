"""What the optimisers of gaits ask of the engine when it confirms a result."""

from linkwright.scenario import Scenario
from linkwright.sim import stable_step

CONFIRMATION_TOLERANCE = 0.02
"""Between the engine and the theory, as a fraction of the objective."""


def confirming_step(cycle: Scenario) -> float:
    """Return the engine's step for a scenario of one cycle: its own, within 1000 to 10,000 steps, if that is stable."""
    own = max(cycle.settings.engine.time_step, cycle.duration / 10_000)
    return min(own, stable_step(cycle) / 2, cycle.duration / 1000)
