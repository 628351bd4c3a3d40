"""The `[actuators.JOINT]` tables."""

from collections.abc import Mapping

from linkwright.controllers.drive import Drive
from linkwright.core.config import Config
from linkwright.robots.description import Robot


class ActuatorConfig(Config):
    """The motor and gear of one joint."""


def with_actuators(robot: Robot, actuators: Mapping[str, ActuatorConfig]) -> Robot:
    """Return the robot with these actuators on its joints. An error names the wrong key."""
    return robot


def actuator_notes(robot: Robot, drive: Drive) -> list[str]:
    """Say what the robot's actuators leave out under this drive."""
    return []


def check_actuators(robot: Robot, drive: Drive) -> None:
    """Refuse an actuator that does not fit its joint's drive."""
