"""`steady` for a lightly damped Twistcar, against integrating it from rest until its stride is as accurate."""

import math

import numpy as np

import linkwright as lw
from benchmarks.measure import Row, best_times
from linkwright.analysis.steady.strides import strides
from linkwright.core.groups import SE2

ACCURACY = 1e-8  # m and rad, in the displacement of one cycle


def from_rest(scenario: lw.Scenario, period: float, cycles: int) -> np.ndarray:
    """The stride of each cycle. Only their ends are sampled, so that next to all of the time is the integrator's."""
    keys = {"duration": cycles * period, "engine.time_step": period}
    return strides(lw.predict(lw.load(scenario, keys)), period, SE2)


def rows() -> list[Row]:
    found = []
    for damping, swing, target in ((0.015, 0.05, "at most 0.1"), (0.15, 0.15, "none"), (1.5, 0.5, "none")):
        scenario = lw.load("twistcar", {"parameters.rolling_damping": damping, "controller.amplitude": [swing]})
        gait = lw.steady(scenario)
        enough = math.ceil(1.2 * math.log(ACCURACY / 10) / math.log(gait.largest_multiplier))
        errors = np.abs(from_rest(scenario, gait.period, enough) - gait.displacement).max(axis=1)
        assert errors[-1] < ACCURACY, errors[-1]
        cycles = int(np.argmax(errors < ACCURACY)) + 1
        ours, peer = best_times(
            lambda scenario=scenario: lw.steady(scenario).displacement,
            lambda scenario=scenario, gait=gait, cycles=cycles: from_rest(scenario, gait.period, cycles),
        )
        name = f"steady at a multiplier of {gait.largest_multiplier:.3f} / {cycles} cycles of predict"
        found.append(Row(name, 1e3 * ours, 1e3 * peer, "ms", target))
    return found
