"""The steady cycle of a quasi-static walker. Its shape decides its motion, so its only state is its heading."""

from dataclasses import replace
from functools import cache

import numpy as np

from linkwright.analysis.steady.strides import over_cycles, poses_along, stride_difference, strides
from linkwright.core.arrays import Array
from linkwright.core.groups import SE2
from linkwright.scenario import Scenario, load
from linkwright.theory import predict
from linkwright.theory.periodic.shooting import NoSteadyGait
from linkwright.trajectory import Trajectory

HEADING_RESOLUTION = 1e-5
"""In rad. The model of walking does not resolve a smaller turn in a cycle."""

_STRIDE_RESOLUTION = 1e-3  # as a share of it
_BRACKET = 0.4  # rad by which the heading is moved in search of one that repeats
_DIFFERENCE = 0.02  # rad


def steady_walk(scenario: Scenario, period: float) -> tuple[Trajectory, Array]:
    """Return the cycle that a walker settles into, and the multiplier of its heading if that matters.

    Raises:
        NoSteadyGait: It turns for ever although its heading matters, or its second stride differs from its first.
    """
    multipliers = np.zeros(0, complex)
    forces = np.array([scenario.settings.world.gravity, *(each.force for each in scenario.settings.loads)])
    if np.abs(forces @ scenario.plant.ground_axes[:, :2]).max() > 1e-12 * np.abs(forces).max():
        scenario, multiplier = _at_steady_heading(scenario, period)
        multipliers = np.array([multiplier], complex)
    first, second = strides(predict(over_cycles(scenario, period, 2)), period, SE2)
    if stride_difference(first, second, SE2, scenario) > _STRIDE_RESOLUTION:
        raise NoSteadyGait(
            f"{scenario.name}: found no steady gait: its second stride differs from its first, as when it rests on "
            "other feet; raise `cycles`, or use predict"
        )
    run = predict(load(over_cycles(scenario, period, 1), {"engine.record_every": 1}))
    return replace(run, scenario=load(scenario, {"duration": period})), multipliers


def _at_steady_heading(scenario: Scenario, period: float) -> tuple[Scenario, float]:
    """Return the scenario at the first heading that repeats, in the way that it turns; and that one's multiplier."""
    from scipy.optimize import brentq

    *tilt, heading = scenario.settings.start.rpy

    def headed(yaw: float) -> Scenario:
        return load(scenario, {"start.rpy": [*tilt, yaw]})

    @cache
    def turn(yaw: float) -> float:
        return float(poses_along(predict(over_cycles(headed(yaw), period, 1)), SE2)[-1, 2])

    if abs(turn(heading)) > HEADING_RESOLUTION:
        onward = heading + np.sign(turn(heading)) * np.arange(0, 2 * np.pi + _BRACKET, _BRACKET)
        beyond = next((index for index, yaw in enumerate(onward) if turn(yaw) * turn(heading) < 0), None)
        if beyond is None:
            raise NoSteadyGait(
                f"{scenario.name}: has no steady gait: it turns the same way at every heading, and a slope or a load "
                "makes each stride depend on that; give it a gait that goes straight"
            )
        heading = brentq(turn, onward[beyond - 1], onward[beyond], xtol=HEADING_RESOLUTION)
    return headed(heading), 1 + (turn(heading + _DIFFERENCE) - turn(heading - _DIFFERENCE)) / (2 * _DIFFERENCE)
