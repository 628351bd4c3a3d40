"""Encoders and torque sensors."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario
from linkwright.scenario.sensors import EncoderConfig, TorqueConfig
from linkwright.sim.backends.interface import Backend
from linkwright.sim.sensors.model import SensorModel, with_noise


class Encoder(SensorModel):
    """Reads the positions of joints. The bias and the noise come before the rounding to whole counts."""

    def __init__(self, config: EncoderConfig, scenario: Scenario, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        self._joints = config.joints or scenario.robot.joint_names

    def measure(self, time: float, random: np.random.Generator) -> Array:
        config = self._config
        positions = np.array([self._backend.joint_state(joint)[0] for joint in self._joints])
        positions = with_noise(positions + config.bias, config.noise, random)
        return np.rint(positions / config.resolution) * config.resolution if config.resolution else positions


class TorqueSensor(SensorModel):
    """Reads the efforts of joints' drives in the last step."""

    def __init__(self, config: TorqueConfig, scenario: Scenario, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        self._columns = [scenario.robot.joint_index(joint) for joint in config.joints or scenario.robot.joint_names]

    def measure(self, time: float, random: np.random.Generator) -> Array:
        return with_noise(self._backend.efforts()[self._columns] + self._config.bias, self._config.noise, random)
