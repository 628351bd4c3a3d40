"""The drive in PyBullet, with the joint friction and the effort and speed limits that PyBullet's loader ignores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from linkwright.controllers.gait import Piece
from linkwright.controllers.tuning import From
from linkwright.robots.rotations import Array
from linkwright.robots.scale import joint_scales
from linkwright.scenario.grid import Span
from linkwright.sim.bullet import pybullet
from linkwright.sim.gears import Gears, followers_of
from linkwright.sim.stops import joint_range
from linkwright.sim.world import MOTOR_TORQUES, POSITIONS, UNLIMITED, Reading, World
from linkwright.trajectory.events import EventLog

_FAR = 1e6
_EXACT = 1e-15
_STILL = 1e-9  # rad/s, or robot sizes a second; a prescribed joint slower than this meets no dry friction


class Motors(ABC):
    """Sends one command a step: PyBullet adds up repeated torque commands. Commands are in PyBullet's units."""

    def __init__(self, world: World, log: EventLog) -> None:
        self.world = world
        self.client = world.client
        self.drive = world.scenario.drive
        self.log = log
        self.columns = [world.robot.joint_index(name) for name in self.drive.joints]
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

    def gives_way(self, reading: Reading) -> bool:
        """Whether the step must be taken again, with gears, because a drive cannot move the joints that mimic it."""
        return False

    @abstractmethod
    def commands(self, span: Span, piece: Piece | From, times: Array) -> list[list[float]]:
        """The commands for steps of `span` that start at `times`."""

    @abstractmethod
    def send(self, command: list[float]) -> None:
        """Act in the next attempt at a step."""

    @abstractmethod
    def after_step(self) -> None:
        """The last attempt stands."""

    @abstractmethod
    def efforts(self, measured: Array, speeds: Array) -> Array:
        """The drive's effort on every joint in the steps since the last call, given what PyBullet's motors applied."""


class Prescribed(Motors):
    """An ideal velocity source: position control to the next step's position, with both gains 1.

    A joint that mimics a prescribed joint is prescribed too, which is exact. Only in a step where their efforts add up
    to more than the leader's limit is it moved by a gear.
    """

    def __init__(self, world: World, log: EventLog) -> None:
        super().__init__(world, log)
        robot, start = world.robot, world.scenario.engine_start.positions
        groups = {c: followers_of(world, [name]) for c, name in zip(self.columns, self.drive.joints, strict=True)}
        self._gears = {column: Gears(world, followers) for column, followers in groups.items() if followers}
        self._moved = self.columns + [follower.column for group in groups.values() for follower in group]
        self._moved_indices = [world.joints[column] for column in self._moved]
        self._zeros, self._ones = [0.0] * len(self._moved), [1.0] * len(self._moved)
        self._gearing = robot.gearing[0][:, [robot.independent.index(name) for name in self.drive.joints]]
        self._scales = joint_scales(robot, world.size)
        self._ranges = [joint_range(robot, name, start) for name in self.drive.joints]
        self._lower, self._upper = np.array([(found.lower, found.upper) for found in self._ranges]).T
        self._fastest, self._strongest = np.array([(joint.speed, joint.effort) for joint in self.joints]).T
        self._last = start[self.columns]
        # The motor that moves a joint cannot also be its dry friction, so that is taken off its force.
        self._available = (self._strongest - self._frictions @ np.abs(self._gearing)).clip(min=0)
        limits = np.minimum(self._available / world.effort_units[self.columns], UNLIMITED).tolist()
        self._limits = dict(zip(self.columns, limits, strict=True))
        self._usual_forces = [UNLIMITED if c in self._gears else self._limits.get(c, UNLIMITED) for c in self._moved]
        self._forces = self._usual_forces
        self._saturated: dict[int, float] = {}
        """By column, the leaders that are saturated in this step, with the sign of their effort."""

    @property
    def launch(self) -> list[float]:
        speeds = self.drive.gait.state(0.0)[1].clip(-self._fastest, self._fastest)
        return (self._gearing @ speeds / self.world.joint_units)[self._moved].tolist()

    def before_impulse(self) -> None:
        self._hold(self._moved_indices, [1e6 * UNLIMITED] * len(self._moved), self.launch)

    def commands(self, span: Span, piece: Piece | From, times: Array) -> list[list[float]]:
        targets, slack = piece.at(times + span.step - span.start), 1e-9 * self._scales[self.columns]
        beyond = (targets < self._lower - slack) | (targets > self._upper + slack)
        for column in np.flatnonzero(beyond.any(axis=0)) if beyond.any() else ():
            row, found = beyond[:, column].argmax(), self._ranges[column]
            name = found.upper_joint if targets[row, column] > found.upper else found.lower_joint
            self.log.add("limit", name, times[row])
        targets, reach, last = targets.clip(self._lower, self._upper), self._fastest * span.step, self._last
        if (np.abs(targets - np.vstack([last, targets[:-1]])) > reach).any():
            for row, wanted in enumerate(targets):
                targets[row] = last = wanted.clip(last - reach, last + reach)
        self._last = targets[-1]
        positions = targets @ self._gearing.T + self.world.robot.gearing[1]
        return (positions / self.world.joint_units)[:, self._moved].tolist()

    def send(self, command: list[float]) -> None:
        mode, ones = self.client.POSITION_CONTROL, self._ones
        if self._saturated:  # a target far away puts the motor at its limit from the solver's first iteration
            command = [
                target + _FAR * self._saturated.get(c, 0.0) for c, target in zip(self._moved, command, strict=True)
            ]
        self._targets = command
        pybullet.setJointMotorControlArray(
            self.world.body, self._moved_indices, mode, command, self._zeros, self._forces, ones, ones, self.client.id
        )

    def misses(self, reading: Reading) -> list[tuple[float, int]]:
        """A motor at the limit of its force is expected to miss."""
        positions, misses = reading[POSITIONS], []
        for number, column in enumerate(self._moved):
            if (miss := abs(positions[column] - self._targets[number])) > _EXACT:
                force = self._forces[number]
                if force == UNLIMITED or abs(reading[MOTOR_TORQUES][column]) < 0.999999 * force:
                    misses.append((miss, column))
        for column in self._saturated:
            misses += self._gears[column].gaps(reading)
        return misses

    def gives_way(self, reading: Reading) -> bool:
        if not self._gears:
            return False
        torques, count = reading[MOTOR_TORQUES], len(self._saturated)
        for column, gears in self._gears.items():
            total = torques[column] + sum(each.multiplier * torques[each.column] for each in gears.followers)
            if abs(total) > self._limits[column] and column not in self._saturated:
                self._saturated[column] = math.copysign(1.0, total)
                gears.engage(True)
                changed = {column: self._limits[column]} | {each.column: 0.0 for each in gears.followers}
                self._forces = [changed.get(c, force) for c, force in zip(self._moved, self._forces, strict=True)]
        return len(self._saturated) > count

    def after_step(self) -> None:
        while self._saturated:
            self._gears[self._saturated.popitem()[0]].engage(False)
        self._forces = self._usual_forces

    def efforts(self, measured: Array, speeds: Array) -> Array:
        """What a motor applies beyond the drive's limit is the force of a stop, and no effort of the drive."""
        friction = np.sign(speeds) * (np.abs(speeds) > _STILL * self._scales) * self._frictions
        efforts = np.zeros_like(measured)
        moving = (measured @ self._gearing).clip(-self._available, self._available)
        efforts[:, self.columns] = moving + friction @ self._gearing
        return efforts


class Torques(Motors):
    """Torques up to each joint's effort limit, cut while they would push it past its speed limit."""

    def __init__(self, world: World, log: EventLog) -> None:
        super().__init__(world, log)
        self._most = np.array([joint.effort for joint in self.joints])
        self._units = world.effort_units[self.columns]
        self._fastest = ([joint.speed for joint in self.joints] / world.joint_units[self.columns]).tolist()
        self._governed = bool(np.isfinite(self._fastest).any())
        self._sent: list[list[float]] = []

    def commands(self, span: Span, piece: Piece | From, times: Array) -> list[list[float]]:
        return (piece.at(times - span.start).clip(-self._most, self._most) / self._units).tolist()

    def send(self, command: list[float]) -> None:
        client, body = self.client, self.world.body
        if self._governed:
            states = zip(command, client.getJointStates(body, self.indices), self._fastest, strict=True)
            command = [0.0 if abs(s[1]) >= most and torque * s[1] > 0 else torque for torque, s, most in states]
        if command:
            client.setJointMotorControlArray(body, self.indices, client.TORQUE_CONTROL, forces=command)
        self._torques = command

    def after_step(self) -> None:
        self._sent.append(self._torques)

    def efforts(self, measured: Array, speeds: Array) -> Array:
        efforts = np.zeros_like(measured)
        efforts[:, self.columns] = self._sent[: len(measured)] * self._units
        self._sent.clear()
        return efforts
