"""The points that a controller heads for, which are drawn and can be moved."""

from typing import Any, NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario


class ControllerTarget(NamedTuple):
    """A waypoint, or a target of a whole-body reach or gaze."""

    key: str
    """Its dotted key within the controller's table."""
    xyz: Array
    """The world point at which it is drawn, in m."""
    is_waypoint: bool
    """A waypoint has no z, and is drawn just above the ground."""


def targets_of(scenario: Scenario, radius: float) -> list[ControllerTarget]:
    """Return the controller's targets, for a view of that radius in m."""
    controller: Any = scenario.settings.controller or {}
    targets = []
    for index, (x, y) in enumerate(controller.get("waypoints", ())):
        z = float(scenario.environment.ground.height(np.array([x, y]))) + radius / 12
        targets.append(ControllerTarget(f"waypoints.{index}", np.array([x, y, z]), True))
    for index, point in enumerate(controller.get("reach", {}).get("targets", ())):
        targets.append(ControllerTarget(f"reach.targets.{index}", np.array(point, dtype=float), False))
    gaze = controller.get("gaze")
    if gaze and not gaze.get("far"):  # a far target is a direction
        targets.append(ControllerTarget("gaze.target", np.array(gaze["target"], dtype=float), False))
    return targets
