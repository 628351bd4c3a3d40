"""Joints that follow their gait exactly, for as long as their drives are strong enough."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.scale import joint_scales
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.gears import Gears, followers_of
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.world import MOTOR_TORQUES, POSITIONS, SPEEDS, UNLIMITED, Reading, World

_STILL = 1e-9  # rad/s, or robot sizes a second; a joint slower than this counts as at rest for its dry friction
_EXACT = 1e-15
_MOST_RELEASES = 32  # of one drive in one step; what is wrong after that counts as a miss


class _Train(NamedTuple):
    """A joint with a limited drive that also has dry friction or followers, in PyBullet's units."""

    gears: Gears
    limit: float
    friction: float
    """Of all its joints, as the leader feels it."""
    still: float


def _saturating_torque(train: _Train, column: int, reading: Reading) -> float:
    """The drive's whole effort, with its sign, if following the gait took more than that. Otherwise 0."""
    torques, speed = reading[MOTOR_TORQUES], reading[SPEEDS][column]
    needed = torques[column] + sum(each.multiplier * torques[each.column] for each in train.gears.followers)
    # Friction resists a joint that moves, and helps to hold one that does not.
    moves = abs(speed) > train.still
    needed += math.copysign(train.friction, speed) if moves else 0.0
    return math.copysign(train.limit, needed) if abs(needed) > train.limit + (0.0 if moves else train.friction) else 0.0


class Prescribed(Motors):
    """An ideal velocity source: position control to the next step's position, with both gains 1.

    A joint that mimics a prescribed joint is prescribed too, which is exact. A joint has only one motor, which can't
    know of its followers or also be its dry friction. Such a joint moves with unlimited force at first. If that takes
    more than its drive has, the step is taken again with the drive's whole effort as a torque, and with gears.
    That may relieve another drive, which then overshoots its gait, and is given back its motor.
    """

    def __init__(self, world: World) -> None:
        super().__init__(world)
        robot = world.robot
        self._gearing = robot.gearing[0][:, [robot.independent.index(name) for name in self.drive.joints]]
        self._scales = joint_scales(robot, world.size)
        self._fastest, self._strongest = np.array([(joint.speed, joint.effort) for joint in self.joints]).T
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
        self._releases: Counter[int] = Counter()
        self._targets = self._zeros
        self._history: list[tuple[int, int, float]] = []
        self._steps = 0

    @property
    def launch(self) -> list[float]:
        speeds = self.drive.gait.state(0.0)[1].clip(-self._fastest, self._fastest)
        return (self._gearing @ speeds / self.world.joint_units)[self._moved].tolist()

    def before_impulse(self) -> None:
        self._hold(self._moved_indices, [1e6 * UNLIMITED] * len(self._moved), self.launch)

    def commands(self, signal: Array) -> list[list[float]]:
        positions = signal @ self._gearing.T + self.world.robot.gearing[1]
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
            columns = self._off_gait()
            frictions = (self._frictions / world.effort_units)[columns].tolist()
            self._hold([world.joints[column] for column in columns], frictions)
            leaders, torques = [world.joints[column] for column in self._saturated], list(self._saturated.values())
            client.setJointMotorControlArray(world.body, leaders, client.TORQUE_CONTROL, forces=torques)

    def _off_gait(self) -> list[int]:
        """The columns of the saturated trains' joints."""
        followers = [each.column for column in self._saturated for each in self._trains[column].gears.followers]
        return [*self._saturated, *followers]

    def _overshoot(self, column: int, reading: Reading) -> float:
        """How far its whole effort took a saturated drive past its gait. It is negative if that effort was needed."""
        ahead = reading[POSITIONS][column] - self._targets[self._moved.index(column)]
        return ahead * math.copysign(1.0, self._saturated[column])

    def misses(self, reading: Reading) -> list[tuple[float, int]]:
        """A saturated drive is expected to fall short."""
        positions, misses = reading[POSITIONS], []
        off_gait = self._off_gait() if self._saturated else ()
        for number, column in enumerate(self._moved):
            if (miss := abs(positions[column] - self._targets[number])) > _EXACT and column not in off_gait:
                force = self._forces[number]
                if force == UNLIMITED or abs(reading[MOTOR_TORQUES][column]) < 0.999999 * force:
                    misses.append((miss, column))
        for column in self._saturated:
            misses += [(self._overshoot(column, reading), column), *self._trains[column].gears.gaps(reading)]
        return misses

    def revise_saturation(self, reading: Reading) -> bool:
        """Find the first drive that was too weak or that overshot, saturate or release it, and say if there was one.

        Changing only that one (Murty's rule) keeps drives from taking turns for ever.
        """
        for column, train in self._trains.items():
            if column not in self._saturated:
                if torque := _saturating_torque(train, column, reading):
                    self._saturated[column] = torque
                    train.gears.engage(True)
                    return True
            elif self._overshoot(column, reading) > _EXACT and self._releases[column] < _MOST_RELEASES:
                del self._saturated[column]
                self._releases[column] += 1
                train.gears.engage(False)
                return True
        return False

    @property
    def uses_gears(self) -> bool:
        return any(self._trains[column].gears.followers for column in self._saturated)

    def after_step(self) -> None:
        while self._saturated:
            column, torque = self._saturated.popitem()
            self._trains[column].gears.engage(False)
            self._history.append((self._steps, column, torque))
        if self._releases:
            self._releases.clear()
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
