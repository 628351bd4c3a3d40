"""A gyroscope and an accelerometer."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.scenario import Scenario
from linkwright.scenario.sensors import ImuConfig
from linkwright.sim.backends.interface import Backend
from linkwright.sim.sensors.model import Mount, SensorModel, with_noise


class Imu(SensorModel):
    """Reads the angular velocity, and the acceleration less that of gravity, in its own axes.

    The acceleration is the change in the sensor's velocity over the last step, so it includes every contact and impact.
    At t = 0 there is no such step, and the sensor counts as held: its acceleration is zero.
    """

    def __init__(self, config: ImuConfig, scenario: Scenario, backend: Backend) -> None:
        self._mount = Mount(config, scenario.engine_robot, backend)
        self._gravity = np.array(scenario.settings.world.gravity)
        self._bias = np.array([*config.gyro_bias, *config.accel_bias])
        self._noise = np.repeat([config.gyro_noise, config.accel_noise], 3)
        self._earlier: tuple[float, Frame] | None = None

    def prepare(self, time: float) -> None:
        self._earlier = time, self._mount.frame()

    def measure(self, time: float, random: np.random.Generator) -> Array:
        frame = self._mount.frame()
        if self._earlier is None:
            specific_force = -self._gravity @ frame.rotation
        else:
            earlier_time, earlier = self._earlier
            acceleration = (frame.velocity - earlier.velocity) / (time - earlier_time)
            # In the axes at the end of the step, a spinning sensor would see its centripetal force turned aside.
            specific_force = (acceleration - self._gravity) @ (earlier.rotation + frame.rotation) / 2
        self._earlier = time, frame
        exact = np.concatenate([frame.angular_velocity @ frame.rotation, specific_force])
        return with_noise(exact + self._bias, self._noise, random)
