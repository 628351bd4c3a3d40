"""Range finders: single beams, planar scanners, and any other pattern of rays."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario
from linkwright.scenario.sensors import RangeConfig
from linkwright.sim.backends.interface import Backend
from linkwright.sim.sensors.model import Mount, SensorModel, with_noise


class RangeSensor(SensorModel):
    """Reads the distance along each ray. One that hits nothing reads exactly the sensor's `max_range`."""

    def __init__(self, config: RangeConfig, scenario: Scenario, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        self._mount = Mount(config, scenario.engine_robot, backend)
        self._rays = config.max_range * _directions(config)

    def measure(self, time: float, random: np.random.Generator) -> Array:
        reach = self._config.max_range
        frame = self._mount.frame()
        ends = frame.xyz + self._rays @ frame.rotation.T
        if not np.isfinite(ends).all():  # the run has diverged, which the recorder is about to report
            return np.full(len(ends), np.nan)
        fractions = self._backend.cast_rays(np.tile(frame.xyz, (len(ends), 1)), ends)
        distances = with_noise(reach * fractions, self._config.noise, random).clip(0, reach)
        return np.where(fractions < 1, distances, reach)


def _directions(config: RangeConfig) -> Array:
    """Return the unit vector of each ray in the sensor's axes. A fan runs anticlockwise about z."""
    if config.directions:
        return np.array(config.directions)
    if config.fov:
        angles = np.linspace(-config.fov / 2, config.fov / 2, config.rays)
    else:
        angles = np.linspace(0, 2 * np.pi, config.rays, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(config.rays)])
