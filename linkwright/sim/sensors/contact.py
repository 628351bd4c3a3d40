"""Force pads and contact switches."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario
from linkwright.scenario.sensors import ContactSensorConfig
from linkwright.sim.backends.interface import Backend
from linkwright.sim.sensors.model import SensorModel, with_noise


class ContactSensor(SensorModel):
    """Reads the sum of the normal forces on each link in the last step, or whether that is above a threshold."""

    def __init__(self, config: ContactSensorConfig, scenario: Scenario, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        self._links = np.array(config.links)[:, None]

    def measure(self, time: float, random: np.random.Generator) -> Array:
        config = self._config
        contacts = self._backend.surroundings().contacts
        if config.other is not None:
            contacts = contacts.on(config.other)
        first, second = contacts.links.T
        # `on` has put the other body first.
        counts = (second == self._links) | ((first == self._links) & (config.other is None))
        forces = with_noise(counts @ (contacts.force * contacts.normal).sum(axis=1), config.noise, random)
        return forces if config.threshold is None else (forces > config.threshold).astype(float)
