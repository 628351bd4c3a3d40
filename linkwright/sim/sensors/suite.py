"""The sensors of one run, as the step loop uses them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Backend
from linkwright.sim.sensors.contact import ContactSensor
from linkwright.sim.sensors.imu import Imu
from linkwright.sim.sensors.joints import Encoder, TorqueSensor
from linkwright.sim.sensors.model import SensorModel
from linkwright.sim.sensors.ranges import RangeSensor
from linkwright.sim.sensors.stream import SampleStream

_MODELS: dict[str, Callable[[Any, Scenario, Backend], SensorModel]] = {
    "imu": Imu,
    "encoder": Encoder,
    "torque": TorqueSensor,
    "contact": ContactSensor,
    "range": RangeSensor,
}


class Readings(Mapping[str, Array]):
    """What each sensor reported at one time. Each look-up gives an array of its own, which the caller may change."""

    def __init__(self, streams: Mapping[str, SampleStream], time: float) -> None:
        self._streams = streams
        self._indices = {name: stream.index_at(time) for name, stream in streams.items()}

    def __getitem__(self, name: str) -> Array:
        if name not in self._indices:
            raise KeyError(unknown("sensor", str(name), self._indices))
        return self._streams[name].sample(self._indices[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain dictionary, without the engine."""
        return dict, (dict(self),)


class SensorSuite:
    """The sensors of one run. The back end has been started.

    Raises:
        InputError: A sensor's rate is above that of the steps, or the readings would be too many to keep.
    """

    def __init__(self, scenario: Scenario, backend: Backend) -> None:
        configs = scenario.settings.sensors
        feedback = scenario.drive.feedback
        self.active = bool(configs)
        self._step = min(scenario.settings.engine.time_step, feedback.period if feedback else np.inf)
        self._streams = {
            name: SampleStream(name, config, _MODELS[config.kind](config, scenario, backend))
            for name, config in configs.items()
        }
        self._check_rates(scenario)

    def _check_rates(self, scenario: Scenario) -> None:
        settings = scenario.settings
        numbers_per_second = 0.0
        for name, config in settings.sensors.items():
            if config.rate and config.rate * self._step > 1 + 1e-6:
                raise InputError(
                    f"{scenario.name}: sensors.{name}.rate: {config.rate:g} Hz is more than one sample for each step; "
                    f"lower it, or set engine.time_step to {1 / config.rate:.7g} or less"
                )
            rows_per_second = max(config.rate or 1 / self._step, 1 / (self._step * settings.engine.record_every))
            numbers_per_second += rows_per_second * self._streams[name].width
        size = 8 * numbers_per_second * settings.duration
        if size > limits.RECORDED_BYTES:
            raise InputError(
                f"{scenario.name}: sensors: would record {size / limits.MB:,.0f} MB, past the limit of "
                f"{limits.RECORDED_BYTES // limits.MB:,} MB; shorten the duration, or lower their rates and raise "
                "engine.record_every"
            )

    def after_step(self, start: float, end: float) -> None:
        """Take the samples that are due, now that the engine has stepped from `start` to `end`."""
        longest_step = max(self._step, end - start)
        with np.errstate(all="ignore"):  # the recorder reports a divergence, some steps later
            for stream in self._streams.values():
                stream.after_step(end, longest_step)

    def readings(self, time: float) -> Mapping[str, Array]:
        """Return what each sensor reports at the present `time`."""
        return Readings(self._streams, time) if self.active else {}

    def channels(self, times: Array) -> dict[str, Array]:
        """Return what each reported at the `times`, under the name "sensors.NAME"."""
        return {f"sensors.{name}": stream.channel(times) for name, stream in self._streams.items()}
