"""The numeric laws of motors and gears, for any engine. An effort here is a motor's torque times its gear ratio."""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.actuator import NEARLY_FULL_VOLTAGE, Actuator
from linkwright.scenario import Scenario


def prescribed_start_speeds(scenario: Scenario) -> Array:
    """Return the speeds at which the prescribed joints start, in SI units and within their limits."""
    robot, drive = scenario.engine_robot, scenario.drive
    columns = [robot.joint_index(name) for name in drive.prescribed]
    if drive.prescribed_on_gait:
        speeds = drive.gait.state(0.0)[1, drive.modes.is_prescribed]
    else:
        speeds = scenario.engine_start.speeds[columns]
    limits = np.array([robot.moving[column].speed for column in columns])
    return speeds.clip(-limits, limits)


class MotorLine(NamedTuple):
    """A DC motor's torque-speed line, as its joint sees it."""

    stall_effort: float
    damping: float

    @staticmethod
    def of(actuator: Actuator) -> "MotorLine":
        return MotorLine(actuator.stall_effort, actuator.back_emf_damping)

    def clip(self, effort: float, speed: float) -> float:
        """Return the nearest effort that a voltage within the supply's, of either sign, gives at this speed."""
        shorted = -self.damping * speed
        return min(max(effort, shorted - self.stall_effort), shorted + self.stall_effort)

    def is_reached(self, effort: float, speed: float) -> bool:
        """Return whether this effort takes the supply's whole voltage at this speed."""
        return abs(effort + self.damping * speed) > NEARLY_FULL_VOLTAGE * self.stall_effort


class GearLosses(NamedTuple):
    """A gear's efficiencies as dry friction: the joint gets `gain`·effort, less up to `friction`·|effort|."""

    gain: float
    friction: float

    @staticmethod
    def of(actuator: Actuator) -> "GearLosses":
        driving, backdriven = actuator.efficiencies
        return GearLosses((1 / backdriven + driving) / 2, (1 / backdriven - driving) / 2)

    def motor_efforts(self, delivered: Array, directions: Array) -> Array:
        """Return the efforts that deliver these to a joint whose speed has these signs.

        At rest it is the least effort that holds the joint, with all of the friction helping.
        """
        resisting = np.where(directions, np.sign(delivered) * directions, -1.0)
        return delivered / (self.gain - self.friction * resisting)
