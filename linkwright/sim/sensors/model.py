"""What every kind of sensor provides, and the frame of one that is mounted on a link."""

from abc import ABC, abstractmethod

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_rpy
from linkwright.robots.description import Robot
from linkwright.scenario.sensors import MountedSensor
from linkwright.sim.backends.interface import Backend


class SensorModel(ABC):
    """What one sensor measures, with its errors. When it does so is the business of its `SampleStream`."""

    @abstractmethod
    def measure(self, time: float, random: np.random.Generator) -> Array:
        """Return a reading of the engine's present state, which is that at `time`, with noise from `random`."""

    def prepare(self, time: float) -> None:  # noqa: B027
        """Keep what is needed of the engine's present state, since a sample may be due after the next step."""


def with_noise(values: Array, deviation: float | Array, random: np.random.Generator) -> Array:
    """Add Gaussian noise. The numbers that are drawn do not depend on the standard `deviation`."""
    return values + deviation * random.standard_normal(len(values))


class Mount:
    """The frame of a sensor on its link."""

    def __init__(self, config: MountedSensor, robot: Robot, backend: Backend) -> None:
        self._backend = backend
        self._link = config.link or robot.links[0].name
        self._xyz = np.array(config.xyz)
        self._rotation = from_rpy(config.rpy)
        self._velocity_per_spin = cross(np.eye(3), self._xyz).T  # in the link's axes

    def frame(self) -> Frame:
        """Return the sensor's present pose and velocity."""
        link = self._backend.link_frame(self._link)
        axes, spin = link.rotation, link.angular_velocity
        velocity = link.velocity + axes @ (self._velocity_per_spin @ (spin @ axes))
        return Frame(link.xyz + axes @ self._xyz, axes @ self._rotation, velocity, spin)
