"""What a fit needs to know about a robot on rolling wheels, not all of whose joints are free."""

from linkwright.core.errors import TheoryError
from linkwright.elements import Rolling
from linkwright.scenario import Scenario
from linkwright.theory import Reduction, reduce


def rolling_reduction(scenario: Scenario) -> Reduction | None:
    """Return the reduction of a robot on rolling wheels. None if it has no such wheels, or no reduction."""
    if not scenario.robot.tagged(Rolling):
        return None
    try:
        return reduce(scenario)
    except TheoryError:
        return None
