"""Joints that follow their gait exactly, for as long as their drives are strong enough."""

import math
from typing import NamedTuple

import numpy as np

from linkwright.controllers.gait import Piece
from linkwright.controllers.tuning import From
from linkwright.robots.ranges import joint_range
from linkwright.robots.rotations import Array
from linkwright.robots.scale import joint_scales
from linkwright.scenario.grid import Span
from linkwright.sim.bullet import pybullet
from linkwright.sim.gears import Gears, followers_of
from linkwright.sim.motors import Motors
from linkwright.sim.world import MOTOR_TORQUES, POSITIONS, SPEEDS, UNLIMITED, Reading, World
from linkwright.trajectory.events import EventLog

_STILL = 1e-9  # rad/s, or robot sizes a second; a joint slower than this counts as at rest for its dry friction
_EXACT = 1e-15


class _Train(NamedTuple):
    """A joint with a limited drive that also has dry friction or followers, in PyBullet's units."""

    gears: Gears
    limit: float
    friction: float
    """Of all its joints, as the leader feels it."""
    still: float


class Prescribed(Motors):
    """An ideal velocity source: position control to the next step's position, with both gains 1.

    A joint that mimics a prescribed joint is prescribed too, which is exact. A joint has only one motor, which can't
    know of its followers or also be its dry friction. Such a joint moves with unlimited force at first. If that takes
    more than its drive has, the step is taken again with the drive's whole effort as a torque, and with gears.
    """

    def __init__(self, world: World, log: EventLog) -> None:
        super().__init__(world, log)
        robot, start = world.robot, world.scenario.engine_start.positions
        self._gearing = robot.gearing[0][:, [robot.independent.index(name) for name in self.drive.joints]]
        self._scales = joint_scales(robot, world.size)
        self._ranges = [joint_range(robot, name, start) for name in self.drive.joints]
        self._lower, self._upper = np.array([(found.lower, found.upper) for found in self._ranges]).T
        self._fastest, self._strongest = np.array([(joint.speed, joint.effort) for joint in self.joints]).T
        self._last = start[self.columns]
        self._trains: dict[int, _Train] = {}
        forces: dict[int, float] = {}
        for column, joint, friction in zip(
            self.columns, self.joints, self._frictions @ np.abs(self._gearing), strict=True
        ):
            followers, unit = followers_of(world, [joint.name]), float(world.effort_units[column])
            forces |= dict.fromkeys([column, *(follower.column for follower in followers)], UNLIMITED)
            if math.isfinite(joint.effort) and (followers or friction):
                still = float(_STILL * self._scales[column] / world.joint_units[column])
                self._trains[column] = _Train(
                    Gears(world, followers), joint.effort / unit, float(friction) / unit, still
                )
            else:
                forces[column] = min(joint.effort / unit, UNLIMITED)
        self._moved, self._forces = list(forces), list(forces.values())
        self._moved_indices = [world.joints[column] for column in self._moved]
        self._zeros, self._ones = [0.0] * len(forces), [1.0] * len(forces)
        self._saturated: dict[int, float] = {}
        """By column, the torques of the trains that are saturated in this step."""
        self._slack: list[int] = []
        """The columns of all their joints."""
        self._history: list[tuple[int, int, float]] = []
        self._steps = 0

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
        client, world, ones = self.client, self.world, self._ones
        self._targets = command
        pybullet.setJointMotorControlArray(
            world.body,
            self._moved_indices,
            client.POSITION_CONTROL,
            command,
            self._zeros,
            self._forces,
            ones,
            ones,
            client.id,
        )
        if self._saturated:
            frictions = (self._frictions / world.effort_units)[self._slack].tolist()
            self._hold([world.joints[column] for column in self._slack], frictions)
            leaders, torques = [world.joints[column] for column in self._saturated], list(self._saturated.values())
            client.setJointMotorControlArray(world.body, leaders, client.TORQUE_CONTROL, forces=torques)

    def misses(self, reading: Reading) -> list[tuple[float, int]]:
        """A saturated drive is expected to miss."""
        positions, misses = reading[POSITIONS], []
        for number, column in enumerate(self._moved):
            if (miss := abs(positions[column] - self._targets[number])) > _EXACT and column not in self._slack:
                force = self._forces[number]
                if force == UNLIMITED or abs(reading[MOTOR_TORQUES][column]) < 0.999999 * force:
                    misses.append((miss, column))
        for column in self._saturated:
            misses += self._trains[column].gears.gaps(reading)
        return misses

    def saturates(self, reading: Reading) -> bool:
        if not self._trains:
            return False
        torques, speeds, count = reading[MOTOR_TORQUES], reading[SPEEDS], len(self._saturated)
        for column, (gears, limit, friction, still) in self._trains.items():
            needed = torques[column] + sum(each.multiplier * torques[each.column] for each in gears.followers)
            # Friction resists a joint that moves, and helps to hold one that does not.
            moves = abs(speeds[column]) > still
            needed += math.copysign(friction, speeds[column]) if moves else 0.0
            if abs(needed) > limit + (0.0 if moves else friction) and column not in self._saturated:
                self._saturated[column] = math.copysign(limit, needed)
                self._slack += [column, *(each.column for each in gears.followers)]
                gears.engage(True)
        return len(self._saturated) > count

    @property
    def uses_gears(self) -> bool:
        return any(self._trains[column].gears.followers for column in self._saturated)

    def after_step(self) -> None:
        while self._saturated:
            column, torque = self._saturated.popitem()
            self._trains[column].gears.engage(False)
            self._history.append((self._steps, column, torque))
            self._slack.clear()
        self._steps += 1

    def efforts(self, measured: Array, speeds: Array) -> Array:
        """What a motor applies beyond the drive's limit comes from a stop or from friction at rest."""
        friction = np.sign(speeds) * (np.abs(speeds) > _STILL * self._scales) * self._frictions
        efforts = np.zeros_like(measured)
        efforts[:, self.columns] = ((measured + friction) @ self._gearing).clip(-self._strongest, self._strongest)
        for row, column, torque in self._history:
            efforts[row : row + 1, column] = torque * self.world.effort_units[column]
        self._history.clear()
        self._steps = 0
        return efforts
