"""Drives the joints, with the joint friction and the effort and speed limits that PyBullet's loader ignores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.actuator import IDEAL
from linkwright.sim.backends.motor_laws import GearLosses
from linkwright.sim.backends.pybullet.backlash import Backlash
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.fields import JOINT_SPEED
from linkwright.sim.backends.pybullet.world import SPEEDS, RawState, World


class Motors(ABC):
    """The base class of the two kinds of drive: torques, and prescribed positions.

    Commands are in PyBullet's units. Only one is sent in each attempt, because PyBullet adds up torque commands.
    """

    def __init__(self, world: World, names: Sequence[str]) -> None:
        self.world = world
        self.client = world.client
        self.drive = world.scenario.drive
        self.columns = [world.robot.joint_index(name) for name in names]
        """The columns of the joints that these motors drive."""
        self.joints = [world.robot.moving[column] for column in self.columns]
        self.actuators = [world.robot.actuators.get(name, IDEAL) for name in names]
        self.indices = [world.joints[column] for column in self.columns]
        self._frictions = np.array([joint.friction for joint in world.robot.moving])

    def set_time_step(self, time_step: float) -> bool:
        """Set PyBullet's time step, and return whether it changed.

        PyBullet stores the forces of motors as impulses, so after a change they are sent again.
        """
        changed = abs(time_step - self.world.time_step) > 1e-12 * time_step
        if changed:
            self.world.time_step = time_step
            self.client.setTimeStep(time_step)
            self.apply_friction()
        return changed

    def apply_friction(self) -> None:
        """Turn every joint's motor into its dry friction: a brake whose force is limited to that friction, often 0."""
        self._control_speeds(self.world.joints, (self._frictions / self.world.effort_units).tolist())

    def _control_speeds(
        self, indices: Sequence[int], max_forces: Sequence[float], speeds: Sequence[float] | None = None
    ) -> None:
        """Make the motors of some joints aim for `speeds`, or by default for rest."""
        if indices:
            targets = [0.0] * len(indices) if speeds is None else speeds
            self.client.setJointMotorControlArray(
                self.world.body, indices, self.client.VELOCITY_CONTROL, targetVelocities=targets, forces=max_forces
            )

    @property
    def start_speeds(self) -> list[float]:
        """The speeds, in PyBullet's units, at which the prescribed joints start."""
        return []

    def before_impulse(self) -> None:  # noqa: B027
        """Make the next steps bring prescribed joints to their starting speed."""

    def position_errors(self, state: RawState) -> list[tuple[float, int]]:
        """Return a new list of how far each joint ended from where its motor should have taken it, with its column."""
        return []

    def revise_saturation(self, state: RawState) -> bool:
        """Return whether the step must be repeated, because a drive proved too weak, or strong enough after all."""
        return False

    def loose_rotor_speed(self, column: int) -> float | None:
        """Return the speed of a joint's rotor in PyBullet's units, or None if it has no speed of its own."""
        return None

    @property
    def uses_gears(self) -> bool:
        """Whether the next attempt has gears engaged, which only the iterative solver gets right."""
        return False

    @abstractmethod
    def commands(self, signal: Array) -> list[list[float]]:
        """Convert the driven joints' torques or positions, with one row a step and in SI units, to commands."""

    @abstractmethod
    def send(self, command: list[float]) -> None:
        """Give PyBullet the command for the next attempt at a step."""

    @abstractmethod
    def after_step(self) -> None:
        """Keep what `efforts` needs from the attempt that has just been committed."""

    @abstractmethod
    def latest_efforts(self, motor_torques: Array, speeds: Array) -> Array:
        """Return what `efforts` gives for the last step, given one row of its arguments. This forgets nothing."""

    @abstractmethod
    def efforts(self, motor_torques: Array, speeds: Array) -> Array:
        """Return the drive's effort on every joint in the steps since the last call.

        Args:
            motor_torques: What PyBullet's motors applied. Like the result, it is (steps, moving joints) in SI units.
            speeds: The joint speeds at the end of each step.
        """


class TorqueMotors(Motors):
    """Applies the commanded torques. A torque is cut to zero while it would push its joint past its speed limit."""

    def __init__(self, world: World, names: Sequence[str]) -> None:
        super().__init__(world, names)
        self._effort_units = world.effort_units[self.columns]
        self._speed_limits = ([joint.speed for joint in self.joints] / world.joint_units[self.columns]).tolist()
        self._lowest_speed_limit = min(self._speed_limits, default=math.inf)
        self._may_be_too_fast = math.isfinite(self._lowest_speed_limit)
        """False if no joint can be at its speed limit as this step begins."""
        self._attempt_end: RawState | None = None
        self._torque_history: list[list[float]] = []
        self._attempt_torques: list[float] = []
        self._zeros = [0.0] * len(self.columns)

    def commands(self, signal: Array) -> list[list[float]]:
        if not signal.size:
            return signal.tolist()
        return (signal / self._effort_units).tolist()

    def send(self, command: list[float]) -> None:
        client = self.client
        body = self.world.body
        if self._may_be_too_fast and command:
            joints = zip(command, client.getJointStates(body, self.indices), self._speed_limits, strict=True)
            command = [
                0.0 if abs(state[JOINT_SPEED]) >= limit and torque * state[JOINT_SPEED] > 0 else torque
                for torque, state, limit in joints
            ]
        self._attempt_torques = command
        self._apply(command)

    def _apply(self, torques: list[float]) -> None:
        if torques:
            pybullet.setJointMotorControlArray(
                self.world.body, self.indices, pybullet.TORQUE_CONTROL, forces=torques, physicsClientId=self.client.id
            )

    def revise_saturation(self, state: RawState) -> bool:
        self._attempt_end = state
        return False

    def after_step(self) -> None:
        if self._attempt_end and self._lowest_speed_limit < math.inf:
            self._may_be_too_fast = max(map(abs, self._attempt_end[SPEEDS])) >= self._lowest_speed_limit
        self._torque_history.append(self._attempt_torques or self._zeros)

    def latest_efforts(self, motor_torques: Array, speeds: Array) -> Array:
        efforts = np.zeros_like(motor_torques)
        efforts[self.columns] = (self._attempt_torques or self._zeros) * self._effort_units
        return efforts

    def efforts(self, motor_torques: Array, speeds: Array) -> Array:
        efforts = np.zeros_like(motor_torques)
        efforts[:, self.columns] = self._torque_history[: len(motor_torques)] * self._effort_units
        self._torque_history.clear()
        return efforts


class GearedMotors(TorqueMotors):
    """Torque motors whose gears have losses or backlash. They also look after the loose rotors of passive joints.

    The losses are a dry friction in proportion to the torque, so a joint sticks where neither side can drive the other.
    """

    def __init__(self, world: World, names: Sequence[str]) -> None:
        super().__init__(world, names)
        actuators = self.actuators
        self._gains = [0.0 if actuator.backlash else GearLosses.of(actuator).gain for actuator in actuators]
        lossy = [number for number, actuator in enumerate(actuators) if actuator.has_losses and not actuator.backlash]
        own_frictions = (self._frictions / world.effort_units)[self.columns].tolist()
        self._lossy = [(number, own_frictions[number], GearLosses.of(actuators[number]).friction) for number in lossy]
        self._lossy_indices = [self.indices[number] for number in lossy]
        loose = [name for name, actuator in world.robot.actuators.items() if actuator.backlash]
        self._backlash = Backlash(world, loose) if loose else None

    def _apply(self, torques: list[float]) -> None:
        torques = torques or self._zeros
        super()._apply([gain * torque for gain, torque in zip(self._gains, torques, strict=True)])
        frictions = [own + share * abs(torques[number]) for number, own, share in self._lossy]
        self._control_speeds(self._lossy_indices, frictions)
        if self._backlash:
            self._backlash.send(dict(zip(self.columns, torques, strict=True)))

    def loose_rotor_speed(self, column: int) -> float | None:
        return self._backlash.speed(column) if self._backlash else None

    def revise_saturation(self, state: RawState) -> bool:
        return super().revise_saturation(state) or (self._backlash is not None and self._backlash.revise(state))

    def after_step(self) -> None:
        super().after_step()
        if self._backlash:
            self._backlash.after_step()
