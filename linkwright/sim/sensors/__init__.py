"""The scenario's sensors, on top of any engine."""

from collections.abc import Mapping

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Backend


class SensorSuite:
    """The sensors of one run. The back end has been started."""

    def __init__(self, scenario: Scenario, backend: Backend) -> None:
        self.active = bool(scenario.settings.sensors)

    def after_step(self, start: float, end: float) -> None:
        """Take the samples that are due, now that the engine has stepped from `start` to `end`."""

    def readings(self, time: float) -> Mapping[str, Array]:
        """Return what each sensor reports at the present `time`."""
        return {}

    def channels(self, times: Array) -> dict[str, Array]:
        """Return what each reported at the `times`."""
        return {}
