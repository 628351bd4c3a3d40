"""What a run's motors draw from their supply, which follows from its efforts and speeds."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.actuator import NEARLY_FULL_VOLTAGE, Actuator
from linkwright.robots.description import Robot

ELECTRICAL_POWER = "actuators.power"
"""Each actuator's electrical power, in W."""
CURRENT = "actuators.current"
"""Each actuator's current, in A."""


def full_voltage_signs(actuator: Actuator, efforts: Array, speeds: Array) -> Array:
    """Return 1 or −1 where a motor has its supply's whole voltage in that direction, and 0 where it has less."""
    voltages = (efforts + actuator.back_emf_damping * speeds) / actuator.stall_effort
    return np.where(np.abs(voltages) > NEARLY_FULL_VOLTAGE, np.sign(voltages), 0.0)


def electrical_power(robot: Robot, efforts: Array, speeds: Array) -> Array:
    """Return the power at each motor's shaft plus the heat in its winding, in W. All have a column for each motor."""
    heating = [1 / actuator.back_emf_damping if actuator.line else 0.0 for actuator in robot.actuators.values()]
    return efforts * speeds + efforts**2 * heating


def electrical_channels(robot: Robot, efforts: Array, speeds: Array) -> dict[str, Array]:
    """Return the power in W of each actuator and, if any has a torque constant, the currents in A.

    A current that is not known is NaN.
    """
    actuators = robot.actuators.values()
    if not actuators:
        return {}
    columns = [robot.joint_index(name) for name in robot.actuators]
    efforts, speeds = efforts[:, columns], speeds[:, columns]
    channels = {ELECTRICAL_POWER: electrical_power(robot, efforts, speeds)}
    if any(actuator.torque_constant for actuator in actuators):
        per_ampere = [actuator.gear_ratio * (actuator.torque_constant or np.nan) for actuator in actuators]
        channels[CURRENT] = efforts / per_ampere
    return channels
