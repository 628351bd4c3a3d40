"""The ghost: the theory's run, which is drawn as a translucent robot over the engine's."""

from linkwright.core.errors import LinkwrightError, reason_of
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario, load
from linkwright.theory.prediction import predict
from linkwright.trajectory import Trajectory
from linkwright.viewer.moment import state_at

# The viewer waits for the ghost, so these limits keep it quick to compute.
_MAX_DURATION = 120.0  # s
_MAX_CONTROL_PERIODS = 10_000
_MAX_SAMPLES = 20_000


def predict_ghost(scenario: Scenario) -> tuple[Trajectory | None, str]:
    """Return the theory's run for as long as the theory holds, if at all, and a note that says why if it fails."""
    duration = min(scenario.duration, _MAX_DURATION)
    feedback = scenario.drive.feedback
    if feedback:
        duration = min(duration, _MAX_CONTROL_PERIODS * feedback.period)
    overrides = {
        "duration": duration,
        "engine.time_step": max(scenario.settings.engine.time_step, duration / _MAX_SAMPLES),
        "engine.record_every": 1,
    }
    try:
        return predict(load(scenario, overrides)), ""
    except LinkwrightError as error:
        partial = getattr(error, "partial", None)
        return partial, f"{'the ghost ends' if partial else 'no ghost'}: {reason_of(error, scenario.name)}"


def ghost_state(ghost: Trajectory | None, time: float) -> RobotState | None:
    """Return the ghost's state at a time, or None if there is no ghost or it has ended."""
    return state_at(ghost, time) if ghost and time <= ghost.time[-1] + 1e-9 else None
