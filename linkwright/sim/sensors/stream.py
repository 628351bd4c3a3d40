"""When a sensor takes its samples, and when it reports them."""

import math
from array import array
from bisect import bisect_right

import numpy as np

from linkwright.core.arrays import Array
from linkwright.scenario.sensors import SampledSensor
from linkwright.sim.sensors.model import SensorModel

_ROUNDING = 1 + 1e-12  # times that should be equal, such as k / rate and the end of a step, differ by less than this


class SampleStream:
    """All the samples of one sensor in one run. The first is taken at t = 0, when the stream is made.

    Sample k is taken at the end of the first step that reaches k / rate, so the rate holds on average whatever the
    step. A sample is reported from `delay` after it was taken, until the next one is. The first is reported at once.
    """

    def __init__(self, name: str, config: SampledSensor, model: SensorModel) -> None:
        self._rate = config.rate
        self._delay = config.delay
        self._model = model
        self._random = np.random.default_rng(np.random.SeedSequence(config.seed, spawn_key=tuple(name.encode())))
        self._next_due = 1 / config.rate if config.rate else 0.0
        self._values = array("d", model.measure(0.0, self._random).tobytes())
        self._reported_from = array("d", [0.0])
        self.width = len(self._values)
        """The count of numbers in one reading."""

    def after_step(self, time: float, longest_step: float) -> None:
        """Take a sample if one is due at `time`, when a step has ended. The next takes up to `longest_step`."""
        if time * _ROUNDING >= self._next_due:
            self._values.frombytes(self._model.measure(time, self._random).tobytes())
            self._reported_from.append(time + self._delay)
            if self._rate:
                self._next_due = (math.floor(time * _ROUNDING**2 * self._rate) + 1) / self._rate
        elif time + 1.01 * longest_step >= self._next_due:
            self._model.prepare(time)

    def index_at(self, time: float) -> int:
        """Return the number of the sample that is reported at `time`."""
        return bisect_right(self._reported_from, time * _ROUNDING) - 1

    def sample(self, index: int) -> Array:
        """Return a copy of one sample."""
        return np.array(self._values[index * self.width : (index + 1) * self.width])

    def channel(self, times: Array) -> Array:
        """Return a row for each of the `times`, with what was reported then."""
        indices = np.searchsorted(np.array(self._reported_from), times * _ROUNDING, side="right") - 1
        return np.array(self._values).reshape(-1, self.width)[indices]
