"""Makes joints follow their gait exactly, for as long as their drives are strong enough."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.scale import joint_scales
from linkwright.sim.backends.motor_laws import GearLosses, MotorLine, prescribed_start_speeds
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.fields import JOINT_SPEED
from linkwright.sim.backends.pybullet.gears import Gears, followers_of
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.world import MOTOR_TORQUES, POSITIONS, SPEEDS, UNLIMITED, RawState, World

_REST_SPEED = 1e-9  # rad/s, or robot sizes a second; a joint slower than this counts as at rest for its dry friction
_POSITION_TOLERANCE = 1e-15  # in PyBullet's units; a joint this near its target has reached it
_MAX_RELEASES = 32  # of one drive from saturation in one step; what is wrong after that counts as a position error


class _DriveTrain(NamedTuple):
    """A drive whose limits a motor of PyBullet's cannot keep to. All values are in PyBullet's units.

    It has a torque-speed line, or an effort limit together with dry friction, gear losses or followers.
    """

    gears: Gears
    effort_limit: float
    friction: float
    """The dry friction of the joint and its followers together, as the drive feels it."""
    rest_speed: float
    line: MotorLine
    losses: GearLosses


class _Saturation(NamedTuple):
    """A drive that gives all it can."""

    side: float
    """1 if it would need more torque, and −1 if less."""
    torque: float


def _saturation(train: _DriveTrain, column: int, speed_before: float, state: RawState) -> _Saturation | None:
    """Return the limit of the drive's effort, if following the gait took more than that."""
    torques = state[MOTOR_TORQUES]
    speed = state[SPEEDS][column]
    followers = train.gears.followers
    needed = torques[column] + sum(follower.multiplier * torques[follower.column] for follower in followers)
    for side in (1.0, -1.0):
        torque = train.line.clip(side * train.effort_limit, speed_before)
        friction = train.friction + train.losses.friction * abs(torque)
        # Friction resists a joint that moves, and helps to hold one that does not.
        direction = math.copysign(1.0, speed) if abs(speed) > train.rest_speed else -side
        if side * (needed - train.losses.gain * torque + direction * friction) > 0:
            return _Saturation(side, torque)
    return None


class PrescribedMotors(Motors):
    """An ideal velocity source: position control to the next step's position, with both gains 1.

    A joint that mimics a prescribed joint is prescribed too, which is exact. But PyBullet gives a joint only one motor,
    which knows nothing of the joint's followers and cannot also be its dry friction. A joint with either therefore
    moves with unlimited force at first. If that takes more than its drive has, the drive is saturated: the step is
    repeated with the effort limit as a torque, and with gears to the followers. That may relieve another saturated
    drive, which then overshoots its gait, and is released: it gets its position control back.
    """

    def __init__(self, world: World) -> None:
        super().__init__(world, world.scenario.prescribed)
        robot = world.robot
        gearing, self._offsets = robot.gearing
        self._gearing = gearing[:, [robot.independent.index(name) for name in self.drive.prescribed]]
        """The rate of each moving joint for a unit rate of each driven joint."""
        self._joint_scales = joint_scales(robot, world.size)
        self._effort_limits = np.array([joint.effort for joint in self.joints])

        self._trains: dict[int, _DriveTrain] = {}
        max_forces: dict[int, float] = {}
        train_frictions = self._frictions @ np.abs(self._gearing)
        for column, joint, actuator, friction in zip(
            self.columns, self.joints, self.actuators, train_frictions, strict=True
        ):
            followers = followers_of(world, [joint.name])
            unit = float(world.effort_units[column])
            max_forces[column] = UNLIMITED
            for follower in followers:
                max_forces[follower.column] = UNLIMITED
            speed_unit = float(world.joint_units[column])
            if actuator.line or (math.isfinite(joint.effort) and (followers or friction or actuator.has_losses)):
                self._trains[column] = _DriveTrain(
                    gears=Gears(world, followers),
                    effort_limit=joint.effort / unit,
                    friction=float(friction) / unit,
                    rest_speed=float(_REST_SPEED * self._joint_scales[column] / speed_unit),
                    line=MotorLine(actuator.stall_effort / unit, actuator.back_emf_damping * speed_unit / unit),
                    losses=GearLosses.of(actuator),
                )
            else:
                max_forces[column] = min(joint.effort / unit, UNLIMITED)

        self._speeds_before = dict.fromkeys(self._trains, 0.0)
        """The speed of each drive train at the start of the step, if it has a torque-speed line."""
        self._with_lines = [column for column, train in self._trains.items() if train.line.damping]
        self._losses = {
            number: GearLosses.of(actuator) for number, actuator in enumerate(self.actuators) if actuator.has_losses
        }

        self._controlled = list(max_forces)
        """The columns of the driven joints and their followers, in the order of a command."""
        self._controlled_indices = [world.joints[column] for column in self._controlled]
        self._max_forces = list(max_forces.values())
        self._zeros = [0.0] * len(max_forces)
        self._ones = [1.0] * len(max_forces)
        self._targets = self._zeros
        self._saturated: dict[int, _Saturation] = {}
        """The drive trains that are saturated in this step, by column."""
        self._last_saturated: dict[int, _Saturation] | None = None
        self._releases: Counter[int] = Counter()
        self._saturation_history: list[tuple[int, int, float]] = []
        """The step, column and torque of each saturation since the last call of `efforts`."""
        self._step_count = 0

    @property
    def start_speeds(self) -> list[float]:
        speeds = prescribed_start_speeds(self.world.scenario)
        return (self._gearing @ speeds / self.world.joint_units)[self._controlled].tolist()

    def before_impulse(self) -> None:
        self._control_speeds(self._controlled_indices, [1e6 * UNLIMITED] * len(self._controlled), self.start_speeds)

    def commands(self, signal: Array) -> list[list[float]]:
        positions = signal @ self._gearing.T + self._offsets
        return (positions / self.world.joint_units)[:, self._controlled].tolist()

    def send(self, command: list[float]) -> None:
        client = self.client
        world = self.world
        self._targets = command
        pybullet.setJointMotorControlArray(
            world.body,
            self._controlled_indices,
            client.POSITION_CONTROL,
            command,  # target positions
            self._zeros,  # target velocities
            self._max_forces,
            self._ones,  # position gains
            self._ones,  # velocity gains
            client.id,
        )
        for column in self._with_lines:
            self._speeds_before[column] = client.getJointState(world.body, world.joints[column])[JOINT_SPEED]
        if self._saturated:
            frictions = self._frictions / world.effort_units
            torques = []
            for column, (_, torque) in self._saturated.items():
                losses = self._trains[column].losses
                frictions[column] += losses.friction * abs(torque)
                torques.append(losses.gain * torque)
            columns = self._saturated_columns()
            self._control_speeds([world.joints[column] for column in columns], frictions[columns].tolist())
            leaders = [world.joints[column] for column in self._saturated]
            client.setJointMotorControlArray(world.body, leaders, client.TORQUE_CONTROL, forces=torques)

    def _saturated_columns(self) -> list[int]:
        """Return the columns of the saturated drives' joints and of their followers."""
        columns = list(self._saturated)
        for leader in self._saturated:
            columns += [follower.column for follower in self._trains[leader].gears.followers]
        return columns

    def _overshoot(self, column: int, state: RawState) -> float:
        """Return how far a saturated drive went past its gait. It is negative if all of its effort was needed."""
        ahead = state[POSITIONS][column] - self._targets[self._controlled.index(column)]
        return ahead * self._saturated[column].side

    def position_errors(self, state: RawState) -> list[tuple[float, int]]:
        """Return how far each joint is from its gait, with its column. A drive at its effort limit may fall short."""
        positions = state[POSITIONS]
        saturated = self._saturated_columns() if self._saturated else ()
        errors = []
        for number, column in enumerate(self._controlled):
            error = abs(positions[column] - self._targets[number])
            if error > _POSITION_TOLERANCE and column not in saturated:
                max_force = self._max_forces[number]
                if max_force == UNLIMITED or abs(state[MOTOR_TORQUES][column]) < 0.999999 * max_force:
                    errors.append((error, column))
        for column in self._saturated:
            errors.append((self._overshoot(column, state), column))
            errors += self._trains[column].gears.position_errors(state)
        return errors

    def revise_saturation(self, state: RawState) -> bool:
        """Find the first drive that was too weak or overshot, saturate or release it, and return whether there was one.

        Changing only that one (Murty's rule) keeps drives from taking turns for ever.
        """
        for column, train in self._trains.items():
            if column not in self._saturated:
                if saturation := _saturation(train, column, self._speeds_before[column], state):
                    self._saturated[column] = saturation
                    train.gears.engage(True)
                    return True
            elif self._overshoot(column, state) > _POSITION_TOLERANCE and self._releases[column] < _MAX_RELEASES:
                del self._saturated[column]
                self._releases[column] += 1
                train.gears.engage(False)
                return True
        return False

    @property
    def uses_gears(self) -> bool:
        return any(self._trains[column].gears.followers for column in self._saturated)

    def after_step(self) -> None:
        """Note which drives were saturated, and release them for the next step.

        Among objects, those with followers stay saturated. A gripper would otherwise try to crush what it holds.
        """
        self._last_saturated = dict(self._saturated) if self._saturated else None
        for column, (_, torque) in (self._last_saturated or {}).items():
            train = self._trains[column]
            if not (self.world.is_uneven and train.gears.followers and not train.line.damping):
                del self._saturated[column]
                train.gears.engage(False)
            self._saturation_history.append((self._step_count, column, torque))
        if self._releases:
            self._releases.clear()
        self._step_count += 1

    def _drive_efforts(self, motor_torques: Array, speeds: Array) -> Array:
        """Return each drive's effort: what the motors of its joints applied, their dry friction and its gear's.

        The result is cut to the effort limit, since anything beyond that comes from a stop or from friction at rest.
        """
        directions = np.sign(speeds) * (np.abs(speeds) > _REST_SPEED * self._joint_scales)
        drive_efforts = (motor_torques + directions * self._frictions) @ self._gearing
        for number, losses in self._losses.items():
            direction = directions[..., self.columns[number]]
            drive_efforts[..., number] = losses.motor_efforts(drive_efforts[..., number], direction)
        efforts = np.zeros_like(motor_torques)
        efforts[..., self.columns] = drive_efforts.clip(-self._effort_limits, self._effort_limits)
        return efforts

    def latest_efforts(self, motor_torques: Array, speeds: Array) -> Array:
        efforts = self._drive_efforts(motor_torques, speeds)
        for column, (_, torque) in (self._last_saturated or {}).items():
            efforts[column] = torque * self.world.effort_units[column]
        return efforts

    def efforts(self, motor_torques: Array, speeds: Array) -> Array:
        efforts = self._drive_efforts(motor_torques, speeds)
        for step, column, torque in self._saturation_history:
            if step < len(efforts):  # the steps after a divergence are left out
                efforts[step, column] = torque * self.world.effort_units[column]
        self._saturation_history.clear()
        self._step_count = 0
        return efforts
