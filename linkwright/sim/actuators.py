"""The part of an actuator that acts on its command before any engine sees it: the torque-speed line, then the lag.

The rotor's inertia, the gear's friction and the backlash need the engine's constraint solver. A back end builds those,
as it does a joint's dry friction, and also keeps the motor of a prescribed joint within its `MotorLine`.
"""

import math
from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.actuator import IDEAL
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Backend
from linkwright.sim.backends.motor_laws import MotorLine
from linkwright.trajectory import Trajectory
from linkwright.trajectory.electrical import electrical_channels
from linkwright.trajectory.events import EventLog
from linkwright.trajectory.rotors import ELECTRICAL_ENERGY, ROTOR_SPEED, motor_speeds


class DriveElectronics:
    """Turns commanded efforts into those that the motors give, in one run. `joints` are those that a command drives."""

    def __init__(self, scenario: Scenario, joints: tuple[str, ...], backend: Backend, log: EventLog) -> None:
        self._backend = backend
        self._log = log
        self._robot = robot = scenario.engine_robot
        actuators = {name: robot.actuators.get(name, IDEAL) for name in joints}
        self._joints = joints
        self._lags = [(column, actuator.lag) for column, actuator in enumerate(actuators.values()) if actuator.lag]
        lines = [(joints.index(name), name, MotorLine.of(each)) for name, each in actuators.items() if each.line]
        self._lines = [entry for entry in lines if entry[1] not in scenario.prescribed]
        self._prescribed_lines = [entry for entry in lines if entry[1] in scenario.prescribed]
        self._lagging = [0.0] * len(joints)
        """Each effort at the end of the last step."""
        self._speeds: list[float] = []
        self._at_full_voltage: list[str] = []
        """The joints whose motors are on their lines in the present step."""
        self._is_connected = False
        """Whether there has been a command. A robot without a controller has none at first."""
        self.active = bool(self._lags or lines)

    def before_step(self, signal: Array, time_step: float) -> Array:
        """Return a step's signal, with the mean effort that each motor gives in place of the commanded one."""
        self._is_connected |= bool(len(signal))
        if not self._is_connected:
            return signal
        efforts = signal.tolist() or [0.0] * len(self._joints)
        rotor_speed = self._backend.rotor_speed
        for column, name, line in self._lines:
            speed = rotor_speed(name)
            efforts[column] = line.clip(efforts[column], speed)
            if line.is_reached(efforts[column], speed):
                self._at_full_voltage.append(name)
        for column, lag in self._lags:
            shortfall = efforts[column] - self._lagging[column]
            gained = -shortfall * math.expm1(-time_step / lag)
            self._lagging[column] += gained
            efforts[column] -= gained * lag / time_step
        self._speeds = [rotor_speed(name) for _, name, _ in self._prescribed_lines]
        return np.array(efforts)

    def after_step(self, time: float) -> None:
        """Note which motors had full voltage in the step that began at `time`, and log those that are prescribed."""
        if self._prescribed_lines:
            efforts = self._backend.efforts()
            for (_, name, line), speed in zip(self._prescribed_lines, self._speeds, strict=True):
                if line.is_reached(efforts[self._robot.joint_index(name)], speed):
                    self._log.add("saturation", name, time)
                    self._at_full_voltage.append(name)
        if self._at_full_voltage:
            self._backend.mark_full_voltage(self._at_full_voltage)
            self._at_full_voltage = []


def actuator_channels(run: Trajectory) -> dict[str, Array]:
    """Return the actuators' channels of a run as it was recorded, with a `SupplyMeter`'s two values for each step."""
    metered = {name: run.channels[name] for name in (ELECTRICAL_ENERGY, ROTOR_SPEED) if name in run.channels}
    channels = {name: np.vstack([pairs[:-1, :, 0], pairs[-1:, :, 1]]) for name, pairs in metered.items()}
    speeds = motor_speeds(replace(run, channels=channels)) if channels else run.speeds
    return channels | electrical_channels(run.robot, run.efforts, speeds)
