"""The arguments of `plan`, which are checked before any gait is searched for."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.planning.outlines import BodyOutline
from linkwright.analysis.planning.scope import require_fixed_objects, require_steerable, undisturbed
from linkwright.core.arguments import is_finite_number
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.scenario import Scenario, require_scenario

# Lengths are in body lengths.
_TOLERANCE = 0.05
_LEAST_TOLERANCE = 0.001
_CLEARANCE = 0.1
_FURTHEST_GOAL = 100.0
_LARGEST_HEADING = 1000.0  # rad


class RouteRequest(NamedTuple):
    """Where a route is to lead, with the defaults filled in. Poses are x, y and heading, and lengths are in m."""

    start: Array
    goal: Array
    tolerance: float
    clearance: float


def checked_request(
    scenario: Scenario, goal: ArrayLike, tolerance: float | None, clearance: float | None
) -> RouteRequest:
    """Check these arguments of `plan`, as far as that needs no gait family.

    Raises:
        InputError: An argument is wrong, or an object is free.
        TheoryError: The robot is not of a kind that has a gait family.
    """
    require_fixed_objects(require_scenario(scenario))
    target = _checked_goal(goal)
    for key, value in (("tolerance", tolerance), ("clearance", clearance)):
        if value is not None and not (is_finite_number(value) and value > 0):
            raise InputError(f"{key}: is {value!r}; give a positive distance in m")
    require_steerable(undisturbed(scenario))
    length = BodyOutline(scenario.name, scenario.robot, scenario.start, 0.0).length
    tolerance = float(tolerance or _TOLERANCE * length)
    if tolerance < _LEAST_TOLERANCE * length:
        raise InputError(f"tolerance: is {tolerance:g} m; give at least {_LEAST_TOLERANCE * length * 1.005:.3g} m")
    start = np.r_[scenario.start.root.xyz[:2], scenario.settings.start.rpy[2]]
    if (distance := math.dist(start[:2], target[:2]) / length) > _FURTHEST_GOAL:
        raise InputError(
            f"goal: is {distance:.4g} body lengths away, past the limit of {_FURTHEST_GOAL:g}; plan the route in parts"
        )
    return RouteRequest(start, target, tolerance, float(clearance or _CLEARANCE * length))


def _checked_goal(goal: ArrayLike) -> Array:
    try:
        pose = np.array(goal, dtype=float)
    except (TypeError, ValueError):
        pose = np.zeros(0)
    if pose.shape != (3,) or not np.isfinite(pose).all():
        raise InputError(f"goal: is {goal!r}; give three numbers: x and y in m, and the heading in rad")
    if abs(pose[2]) > _LARGEST_HEADING:
        raise InputError(
            f"goal: its heading is {pose[2]:g} rad, past the limit of ±{_LARGEST_HEADING:g}; give one from -π to π, "
            "since whole turns do not count"
        )
    return pose
