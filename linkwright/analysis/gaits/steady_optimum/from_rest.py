"""How a robot gets from rest to an optimal steady gait, and at which phase of that gait it had best begin."""

from collections.abc import Callable
from math import ceil

import numpy as np

from linkwright.analysis.steady.gait import SETTLE, SteadyGait, steady
from linkwright.analysis.steady.strides import over_cycles, poses_along, stride_difference
from linkwright.core.errors import TheoryError, reason_of
from linkwright.core.groups import GROUPS, SE2
from linkwright.scenario import Scenario
from linkwright.theory import predict

_PHASES = 16  # that are tried
_LONGEST_TRIAL = 40  # cycles
_LITTLE_TURN = 0.005  # rad


def straightest_start(from_rest_at: Callable[[float], Scenario], gait: SteadyGait, count: int) -> int:
    """Return at which of `count` even phases to begin, so that the robot turns least while it gathers speed.

    `from_rest_at` gives the scenario that begins at a phase in rad.
    """
    cycles = min(1 + ceil(gait.settling_cycles or 0), _LONGEST_TRIAL)

    def turn(phase: float) -> float:
        return float(poses_along(predict(over_cycles(from_rest_at(phase), gait.period, cycles)), SE2)[-1, 2])

    try:
        if abs(first := turn(0.0)) < _LITTLE_TURN:
            return 0
        turns = [first, *(turn(2 * np.pi * index / _PHASES) for index in range(1, _PHASES))]
    except TheoryError:  # `other_ending` reports it
        return 0
    return int(np.abs(np.fft.irfft(np.fft.rfft(turns), count)).argmin())


def other_ending(from_rest: Scenario, gait: SteadyGait) -> str | None:
    """Say what the robot does from rest, unless it settles into the given gait."""
    try:
        other = steady(from_rest)
    except TheoryError as error:
        return reason_of(error, from_rest.name)
    if other.stability != "stable" or not other.is_reached:
        return f"it has not settled after {SETTLE} cycles"
    group = GROUPS[gait.group]
    if other.group == gait.group and stride_difference(other.displacement, gait.displacement, group, from_rest) < 1e-3:
        return None
    return f"it settles into another, of {other.speed:.4g} m/s"
