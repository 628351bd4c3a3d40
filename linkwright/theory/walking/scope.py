"""What the model of walking refuses."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError
from linkwright.elements import Support
from linkwright.robots.findings import some_of
from linkwright.scenario import Scenario
from linkwright.theory.scope import drag_laws, require_modelled_parts, require_viscous, tags_beyond_walking
from linkwright.trajectory.falls import weighs_on_ground

MAX_SUPPORTS = 64
"""The most feet and casters. Every three of them are tried at each change of stance."""


def walking_refusal(scenario: Scenario, reason: str, remedy: str = "use the engine") -> TheoryError:
    """Return the error for something that the model of walking leaves out."""
    return TheoryError(f"{scenario.name}: theory.inertia: on feet and without inertia, {reason}; {remedy}")


def require_walker(scenario: Scenario) -> None:
    """Raise `TheoryError` unless the robot's shape, its weight and constant loads alone decide how it stands."""
    require_modelled_parts(scenario)
    if drag_laws(scenario):
        require_viscous(scenario)  # which refuses feet beside drag
    remedy = "use the engine or, if no foot lifts, set theory.inertia = true"
    if others := tags_beyond_walking(scenario):
        raise walking_refusal(scenario, f"the theory does not model <{others[0]}>", remedy)
    if scenario.settings.elements:
        raise walking_refusal(scenario, "the theory does not model `elements` of your own", remedy)
    if scenario.plant.pushes:
        raise walking_refusal(scenario, "the theory does not model `loads` with a start or a stop", remedy)
    if not weighs_on_ground(scenario, scenario.robot):
        raise walking_refusal(scenario, "the robot must weigh on the ground", "set world.gravity, or use the engine")
    count = len(scenario.robot.tagged(Support))
    if not 3 <= count <= MAX_SUPPORTS:
        raise walking_refusal(scenario, f"the robot needs 3 to {MAX_SUPPORTS} feet and casters, and it has {count}")


def require_held(scenario: Scenario, times: Array, velocities: Array) -> None:
    """Raise `TheoryError` if friction could not hold the robot at one of the times, so that its velocity is NaN."""
    if (is_lost := np.isnan(velocities).any(axis=1)).any():
        reason = f"friction must hold the robot, and at t = {times[is_lost].min():.4g} s it slides away"
        raise walking_refusal(scenario, reason, "lessen the slope or the load, or use the engine")


def require_gait(scenario: Scenario) -> None:
    """Raise `TheoryError` unless the motion of every joint is known in advance."""
    drive = scenario.drive
    remedy = 'give each a gait with drive = "prescribed" or "velocity", or use the engine'
    if unprescribed := [name for name in scenario.robot.independent if name not in drive.prescribed]:
        reason = f"every joint must be prescribed, unlike {some_of(map(repr, unprescribed))}"
        raise walking_refusal(scenario, reason, remedy)
    if drive.feedback:
        raise walking_refusal(scenario, "the joints must follow a gait, and not a feedback controller", remedy)
