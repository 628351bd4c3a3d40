"""The `[sensors.NAME]` tables."""

from collections.abc import Mapping

from linkwright.core.config import Config
from linkwright.robots.description import Robot


class SensorConfig(Config):
    """One sensor."""


def check_sensors(sensors: Mapping[str, SensorConfig], robot: Robot, bodies: tuple[str, ...]) -> None:
    """Refuse a sensor that names a link, joint or other body that there is not."""
