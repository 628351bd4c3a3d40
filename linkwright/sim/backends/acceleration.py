"""The acceleration against which the errors of constraints are measured."""

import math

from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario


def least_acceleration(scenario: Scenario) -> float:
    """What an error is held against while the robot stands still, in radians or robot sizes a second squared.

    Gravity counts no more than for a robot of one metre, since it dwarfs the horizontal motion of a small one.
    """
    gravity = math.hypot(*scenario.settings.world.gravity)
    length = max(1.0, typical_length(scenario.engine_robot, scenario.free_base))
    return max(gravity / length, min(scenario.duration, scenario.drive.gait.time_scale) ** -2)
