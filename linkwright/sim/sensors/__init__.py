"""The scenario's sensors, on top of any engine."""

from linkwright.sim.sensors.suite import SensorSuite

__all__ = ["SensorSuite"]
