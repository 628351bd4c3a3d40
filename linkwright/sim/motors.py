"""The drive in PyBullet, with the joint friction and the effort and speed limits that PyBullet's loader ignores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from linkwright.controllers.gait import Piece
from linkwright.controllers.tuning import From
from linkwright.robots.rotations import Array
from linkwright.scenario.grid import Span
from linkwright.sim.world import UNLIMITED, World
from linkwright.trajectory.events import EventLog


class Motors(ABC):
    """Sends one command a step: PyBullet adds up repeated torque commands."""

    def __init__(self, world: World, log: EventLog) -> None:
        self.world, self.client, self.drive, self.log = world, world.client, world.scenario.drive, log
        self.columns = [world.robot.joint_index(name) for name in self.drive.joints]
        self.joints = [world.robot.moving[column] for column in self.columns]
        self.indices = [world.joints[column] for column in self.columns]

    def set_step(self, step: float) -> None:
        """Motor forces are stored as impulses, so they are sent again whenever the step changes."""
        if abs(step - self.world.step) > 1e-12 * step:
            self.world.step = step
            self.client.setTimeStep(step)
            self._hold(self.world.joints, [joint.friction for joint in self.world.robot.moving])

    def _hold(self, indices: Sequence[int], forces: Sequence[float], speeds: Sequence[float] | None = None) -> None:
        """Every joint has a motor, which brakes it unless its force is 0. A small force is dry friction."""
        if indices:
            targets = [0.0] * len(indices) if speeds is None else speeds
            self.client.setJointMotorControlArray(
                self.world.body, indices, self.client.VELOCITY_CONTROL, targetVelocities=targets, forces=forces
            )

    @property
    def launch(self) -> list[float]:
        """The speeds at which the prescribed joints start."""
        limits = np.array([joint.speed for joint in self.joints])
        return np.clip(self.drive.gait.state(0.0)[1], -limits, limits).tolist() if self.drive.prescribed else []

    def before_impulse(self) -> None:
        """Make the next steps bring prescribed joints to the gait's starting speed."""
        if self.drive.prescribed:
            self._hold(self.indices, [1e6 * UNLIMITED] * len(self.indices), self.launch)

    @abstractmethod
    def commands(self, span: Span, piece: Piece | From, times: Array) -> list[list[float]]:
        """The commands for steps of `span` that start at `times`."""

    @abstractmethod
    def send(self, command: list[float]) -> None:
        """Act in the next step."""

    @abstractmethod
    def efforts(self, measured: Array, speeds: Array) -> Array:
        """The drive's effort on every joint in the steps since the last call, given what PyBullet's motors applied."""


class Prescribed(Motors):
    """An ideal velocity source: position control to the next step's position, with both gains 1."""

    def __init__(self, world: World, log: EventLog) -> None:
        super().__init__(world, log)
        self._zeros, self._ones = [0.0] * len(self.joints), [1.0] * len(self.joints)
        self._forces = [min(max(joint.effort - joint.friction, 0.0), UNLIMITED) for joint in self.joints]
        self._last = world.scenario.start.positions[self.columns]
        self._lower, self._upper, self._speeds = np.array([(j.lower, j.upper, j.speed) for j in self.joints]).T

    def commands(self, span: Span, piece: Piece | From, times: Array) -> list[list[float]]:
        targets = piece.at(times + span.step - span.start)
        beyond = (targets < self._lower - 1e-9) | (targets > self._upper + 1e-9)
        for row, column in np.argwhere(beyond) if beyond.any() else ():
            self.log.add("limit", self.joints[column].name, times[row])
        targets, reach, last = targets.clip(self._lower, self._upper), self._speeds * span.step, self._last
        if (np.abs(targets - np.vstack([last, targets[:-1]])) > reach).any():
            for row, wanted in enumerate(targets):
                targets[row] = last = wanted.clip(last - reach, last + reach)
        self._last = targets[-1]
        return targets.tolist()

    def send(self, command: list[float]) -> None:
        mode, ones = self.client.POSITION_CONTROL, self._ones
        self.client.setJointMotorControlArray(
            self.world.body, self.indices, mode, command, self._zeros, self._forces, ones, ones
        )

    def efforts(self, measured: Array, speeds: Array) -> Array:
        """The motor that moves a joint cannot also be its dry friction, so the effort against that is added here."""
        efforts, columns = np.zeros_like(measured), self.columns
        efforts[:, columns] = measured[:, columns] + np.sign(speeds[:, columns]) * [j.friction for j in self.joints]
        return efforts


class Torques(Motors):
    """Torques up to each joint's effort limit, cut while they would push it past its speed limit."""

    def __init__(self, world: World, log: EventLog) -> None:
        super().__init__(world, log)
        self._most = np.array([joint.effort for joint in self.joints])
        self._speeds = [joint.speed for joint in self.joints]
        self._governed = bool(np.isfinite(self._speeds).any())
        self._sent: list[list[float]] = []

    def commands(self, span: Span, piece: Piece | From, times: Array) -> list[list[float]]:
        return piece.at(times - span.start).clip(-self._most, self._most).tolist()

    def send(self, command: list[float]) -> None:
        client, body = self.client, self.world.body
        if self._governed:
            states = zip(command, client.getJointStates(body, self.indices), self._speeds, strict=True)
            command = [0.0 if abs(s[1]) >= most and torque * s[1] > 0 else torque for torque, s, most in states]
        if command:
            client.setJointMotorControlArray(body, self.indices, client.TORQUE_CONTROL, forces=command)
        self._sent.append(command)

    def efforts(self, measured: Array, speeds: Array) -> Array:
        efforts = np.zeros_like(measured)
        efforts[:, self.columns] = self._sent[: len(measured)]
        self._sent.clear()
        return efforts
