"""Sums the energy that motors draw over every step, for any engine, so that it does not depend on what is sampled."""

from collections.abc import Callable, Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Robot
from linkwright.sim.backends.interface import Steps
from linkwright.trajectory.electrical import electrical_power
from linkwright.trajectory.rotors import ELECTRICAL_ENERGY, ROTOR_SPEED


class SupplyMeter:
    """Gives the actuators' arrays of `Backend.record`. Make it once the robot is at its start."""

    def __init__(self, robot: Robot, rotor_speed: Callable[[str], float]) -> None:
        actuators = robot.actuators
        self._robot = robot
        self._rotor_speed = rotor_speed
        self._columns = [robot.joint_index(name) for name in actuators]
        self._loose = [name for name, each in actuators.items() if each.backlash]
        self._is_loose = [name in self._loose for name in actuators]
        self._energy = np.zeros(len(actuators))
        self._rows: list[list[float]] = []
        """A step's length and the loose rotors' speeds after it: for the last recorded step, and for each since."""
        self._at_full_voltage: dict[int, list[bool]] = {}
        """Which motors were on their torque-speed lines, by the number of the step since the last recorded one."""
        self.after_step(0.0)

    def after_step(self, time_step: float) -> None:
        self._rows.append([time_step, *map(self._rotor_speed, self._loose)])

    def mark_full_voltage(self, joints: Sequence[str]) -> None:
        self._at_full_voltage[len(self._rows) - 2] = [name in joints for name in self._robot.actuators]

    def record(self, steps: Steps, efforts: Array) -> dict[str, Array]:
        count = len(steps.times)
        rows = np.array(self._rows[: count + 1])
        self._rows = [self._rows[count]]
        speeds = np.vstack([steps.before.speeds[:1], steps.after.speeds])[:, self._columns]
        speeds[:, self._is_loose] = rows[:, 1:]
        is_at_full_voltage = np.zeros(speeds[1:].shape, dtype=bool)
        for step, flags in self._at_full_voltage.items():
            is_at_full_voltage[step : step + 1] = flags
        self._at_full_voltage = {}
        # The line is taken at a step's first speed, so only with that speed is the power the supply's V·I.
        metered_speeds = np.where(is_at_full_voltage, speeds[:-1], (speeds[:-1] + speeds[1:]) / 2)
        powers = electrical_power(self._robot, efforts[:, self._columns], metered_speeds)
        energies = np.cumsum(np.vstack([self._energy, powers * rows[1:, :1]]), axis=0)
        self._energy = energies[-1]
        arrays = {ELECTRICAL_ENERGY: energies} | ({ROTOR_SPEED: speeds} if self._loose else {})
        return {name: np.stack([values[:-1], values[1:]], axis=-1) for name, values in arrays.items()}
