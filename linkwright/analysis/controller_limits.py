"""The limits that a scenario's controller hands on to the one that an optimiser or the planner puts in its place."""

from collections.abc import Sequence

from linkwright.robots.description import moving_joint
from linkwright.scenario import Scenario

_NO_LIMIT = 1e30  # a scenario's numbers must be finite


def controller_limits(scenario: Scenario, names: Sequence[str]) -> dict[str, list[float]]:
    """Return those of the keys `effort_limit` and `speed_limit` that the controller has, for the named joints."""
    robot = scenario.robot
    joints = [moving_joint(robot, name) for name in names]
    limits = {
        "effort_limit": [min(float(joint.effort), _NO_LIMIT) for joint in joints],
        "speed_limit": [min(float(joint.speed), _NO_LIMIT) for joint in joints],
    }
    return {key: values for key, values in limits.items() if key in (scenario.settings.controller or {})}
