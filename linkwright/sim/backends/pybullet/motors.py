"""The drive in PyBullet, with the joint friction and the effort and speed limits that PyBullet's loader ignores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.sim.backends.pybullet.world import Reading, World


class Motors(ABC):
    """Sends one command a step: PyBullet adds up repeated torque commands. Commands are in PyBullet's units."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.client = world.client
        self.drive = world.scenario.drive
        self.columns = [world.robot.joint_index(name) for name in self.drive.joints or world.robot.independent]
        self.joints = [world.robot.moving[column] for column in self.columns]
        self.indices = [world.joints[column] for column in self.columns]
        self._frictions = np.array([joint.friction for joint in world.robot.moving])

    def set_step(self, step: float) -> bool:
        """Returns whether the step changed. Motor forces are stored as impulses, so they are then sent again."""
        changed = abs(step - self.world.step) > 1e-12 * step
        if changed:
            self.world.step = step
            self.client.setTimeStep(step)
            self.apply_friction()
        return changed

    def apply_friction(self) -> None:
        """Every joint has a motor, which brakes it unless its force is 0. A small force is dry friction."""
        self._hold(self.world.joints, (self._frictions / self.world.effort_units).tolist())

    def _hold(self, indices: Sequence[int], forces: Sequence[float], speeds: Sequence[float] | None = None) -> None:
        if indices:
            targets = [0.0] * len(indices) if speeds is None else speeds
            self.client.setJointMotorControlArray(
                self.world.body, indices, self.client.VELOCITY_CONTROL, targetVelocities=targets, forces=forces
            )

    @property
    def launch(self) -> list[float]:
        """The speeds, in PyBullet's units, at which the joints that follow a gait start."""
        return []

    def before_impulse(self) -> None:  # noqa: B027
        """Make the next steps bring prescribed joints to the gait's starting speed."""

    def misses(self, reading: Reading) -> list[tuple[float, int]]:
        """How far each joint ended from where its motor should have taken it, with its column."""
        return []

    def revise_saturation(self, reading: Reading) -> bool:
        """Whether the step must be taken again, because a drive turned out too weak, or strong enough after all."""
        return False

    @property
    def uses_gears(self) -> bool:
        return False

    @abstractmethod
    def commands(self, signal: Array) -> list[list[float]]:
        """Rows of the driven joints' torques or positions, in PyBullet's units."""

    @abstractmethod
    def send(self, command: list[float]) -> None:
        """Act in the next attempt at a step."""

    @abstractmethod
    def after_step(self) -> None:
        """The last attempt stands."""

    @abstractmethod
    def efforts(self, measured: Array, speeds: Array) -> Array:
        """The drive's effort on every joint in the steps since the last call, given what PyBullet's motors applied."""


class Torques(Motors):
    """Torques, which are cut while they would push a joint past its speed limit."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._units = world.effort_units[self.columns]
        self._fastest = ([joint.speed for joint in self.joints] / world.joint_units[self.columns]).tolist()
        self._governed = bool(np.isfinite(self._fastest).any())
        self._sent: list[list[float]] = []
        self._torques: list[float] = []
        self._idle = [0.0] * len(self.columns)

    def commands(self, signal: Array) -> list[list[float]]:
        return (signal / self._units if signal.size else signal).tolist()

    def send(self, command: list[float]) -> None:
        client, body = self.client, self.world.body
        if self._governed and command:
            states = zip(command, client.getJointStates(body, self.indices), self._fastest, strict=True)
            command = [0.0 if abs(s[1]) >= most and torque * s[1] > 0 else torque for torque, s, most in states]
        if command:
            client.setJointMotorControlArray(body, self.indices, client.TORQUE_CONTROL, forces=command)
        self._torques = command

    def after_step(self) -> None:
        self._sent.append(self._torques or self._idle)

    def efforts(self, measured: Array, speeds: Array) -> Array:
        efforts = np.zeros_like(measured)
        efforts[:, self.columns] = self._sent[: len(measured)] * self._units
        self._sent.clear()
        return efforts
