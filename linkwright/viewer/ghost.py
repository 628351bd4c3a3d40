"""The theory's run that the window draws beside the engine's."""

from linkwright.core.errors import LinkwrightError
from linkwright.scenario import Scenario, load
from linkwright.theory.prediction import predict
from linkwright.trajectory import Trajectory


def ghost_of(scenario: Scenario) -> tuple[Trajectory | None, str]:
    """As much of the theory's run as holds and is quick to get, and why it ends early if it does."""
    feedback = scenario.drive.feedback
    duration = min(scenario.duration, 120.0, 10_000 * feedback.period if feedback else 120.0)
    try:
        keys = {"duration": duration, "engine.time_step": max(scenario.settings.engine.time_step, duration / 20_000)}
        return predict(load(scenario, keys | {"engine.record_every": 1})), ""
    except LinkwrightError as error:
        return getattr(error, "partial", None), f"the ghost ends: {str(error).removeprefix(f'{scenario.name}: ')}"
