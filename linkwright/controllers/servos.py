"""Joint servos: torques that make the joints follow a reference."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import Law
from linkwright.controllers.gait_kinds import per_joint
from linkwright.controllers.inverse_dynamics import InverseDynamics
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import Config, NonNegative
from linkwright.core.errors import InputError
from linkwright.mechanics.layout import ACCELERATION, POSITION, SPEED
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant


def _number_as_list(value: object) -> object:
    return [value] if isinstance(value, int | float) else value


PerJoint = Annotated[tuple[NonNegative, ...], BeforeValidator(_number_as_list)]
"""One number for all joints, or one for each."""

Servo = Callable[[State, Array], Array]
"""A function from the state and a reference to torques.

The reference has shape (3, joints), and its rows are the desired position, speed and acceleration. It covers
all driven joints: for one with a torque drive its first row is that torque. Only the servo's own torques are used.
"""


def one_per_joint(name: str, values: tuple[float, ...], count: int) -> Array:
    """Return the values of the key `name` as an array for `count` joints. A single value applies to all of them."""
    if len(values) == 1:
        values = values * count
    return per_joint(name, values, count)


class ServoConfig(Config):
    """The base class for the gains of a kind of servo. Every gain is a `PerJoint`."""

    known_delay: NonNegative = 0.0
    """The age that the servo takes its readings to have, in s. It adds to them what the gait has moved since."""

    def gains(self, context: ControllerContext) -> list[Array]:
        """Return each gain for all driven joints, in the order of the fields. It is zero where there is no servo."""
        is_servo = context.modes.is_servo
        joints = list(compress(context.plant.joints, is_servo))
        fields = [(name, values) for name, values in self if isinstance(values, tuple)]
        gains = np.zeros((len(fields), context.joint_count))
        for gain, (name, values) in zip(gains, fields, strict=True):
            if len(values) not in (1, len(joints)) and not is_servo.all():
                raise InputError(
                    f"{name}: has {len(values)} values; give one, or one for each joint with the servo: "
                    f"{', '.join(joints)}"
                )
            gain[is_servo] = one_per_joint(name, values, len(joints))
        return list(gains)

    @abstractmethod
    def begin(self, context: ControllerContext) -> Servo:
        """Make a fresh servo for one run."""


class ModelBasedServo(ServoConfig):
    """The base class of the servos that use the robot's equations."""

    fixed_base: bool = False
    """Whether their model holds a free base still, as the ground holds a foot that stands flat."""

    def model(self, context: ControllerContext) -> Plant:
        """Return the plant as the servo takes it to be."""
        return replace(context.plant, free_base=False, ground=False) if self.fixed_base else context.plant


class ServoLaw:
    """The control law of a servo during one run. It passes on the commands of joints that have another drive.

    Args:
        config: The servo's gains.
        context: The robot and the control period.
        reference: The reference as a function of time.
        make_source: Makes another law, whose commands are positions for the servo to hold in place of `reference`.
    """

    def __init__(
        self,
        config: ServoConfig,
        context: ControllerContext,
        reference: Callable[[float], Array],
        make_source: Callable[[], Law] | None,
    ) -> None:
        self.servo = config.begin(context)
        self.known_delay = config.known_delay
        self.reference = reference
        self.source = make_source() if make_source else None
        self._modes = context.modes
        self._period = context.period
        self._drives_all = bool(context.modes.is_servo.all())

    def __call__(self, state: State) -> Array:
        if self.source:
            return self.hold(state, self.source(state))
        reference = self.reference(state.time)
        if self.known_delay:
            moved = (reference - self.reference(max(state.time - self.known_delay, 0.0))) * ~self._modes.is_torque
            state = replace(state, positions=state.positions + moved[POSITION], speeds=state.speeds + moved[SPEED])
        return self._commands(state, reference)

    def hold(self, state: State, command: ArrayLike) -> Array:
        """Return the command, with each of the servo's positions replaced by the torque that brings its joint there."""
        reference = np.zeros((3, len(state.joints)))
        reference[POSITION] = command
        if not self._drives_all:
            reference[ACCELERATION] = self._modes.is_velocity * (reference[POSITION] - state.speeds) / self._period
        return self._commands(state, reference)

    def _commands(self, state: State, reference: Array) -> Array:
        torques = self.servo(state, reference)
        return torques if self._drives_all else np.where(self._modes.is_servo, torques, reference[POSITION])


def _by_torque(context: ControllerContext) -> list[str]:
    """Return the joints that have a torque drive."""
    return list(compress(context.plant.joints, context.modes.is_torque))


class Pid(ServoConfig):
    """A PID servo on each joint: τ = kp·e + ki·∫e dt + kd·ė, where e is the position error."""

    kp: PerJoint
    ki: PerJoint = (0.0,)
    kd: PerJoint = (0.0,)

    def begin(self, context: ControllerContext) -> Servo:
        kp, ki, kd = self.gains(context)
        integral_term = np.zeros(context.joint_count)
        effort_limits, speed_limits = np.array([(joint.effort, joint.speed) for joint in context.plant.driven]).T
        has_integral = ki.any()

        def servo(state: State, reference: Array) -> Array:
            error = reference[POSITION] - state.positions
            torque = kp * error + kd * (reference[SPEED] - state.speeds)
            if not has_integral:
                return torque
            torque += integral_term
            # To prevent windup, the integral stands still while it would push further into a limit.
            direction = np.sign(error)
            saturated = (direction * torque >= effort_limits) | (direction * state.speeds >= speed_limits)
            integral_term[:] += ki * error * context.period * ~saturated
            return torque

        return servo


class PdGravity(ModelBasedServo):
    """A PD servo with gravity compensation: τ = kp·e + kd·ė, plus the torques that hold the present pose at rest."""

    kp: PerJoint
    kd: PerJoint

    def begin(self, context: ControllerContext) -> Servo:
        kp, kd = self.gains(context)
        dynamics = InverseDynamics(self.model(context))
        zero = np.zeros(3)

        def servo(state: State, reference: Array) -> Array:
            root = replace(state.posture.root, velocity=zero, angular_velocity=zero)
            positions = state.posture.positions
            at_rest = RobotState(root, positions, 0 * positions)
            holding = dynamics(at_rest, state.positions, 0.0, 0.0)
            return holding + kp * (reference[POSITION] - state.positions) + kd * (reference[SPEED] - state.speeds)

        return servo


class ComputedTorque(ModelBasedServo):
    """A servo that cancels the robot's dynamics, so that the position error obeys ë + kd·ė + kp·e = 0."""

    kp: PerJoint = (900.0,)
    kd: PerJoint = (60.0,)

    def begin(self, context: ControllerContext) -> Servo:
        kp, kd = self.gains(context)
        dynamics = InverseDynamics(self.model(context), _by_torque(context))

        def servo(state: State, reference: Array) -> Array:
            position_error = reference[POSITION] - state.positions
            speed_error = reference[SPEED] - state.speeds
            acceleration = reference[ACCELERATION] + kp * position_error + kd * speed_error
            return dynamics(state.posture, state.positions, state.speeds, acceleration, reference[POSITION])

        return servo


class Impedance(ModelBasedServo):
    """A servo that makes the joints yield to external forces like a spring and a damper.

    The position error obeys M·ë + damping·ė + stiffness·e = −(external forces). The scenario's loads are external.
    """

    stiffness: PerJoint
    damping: PerJoint

    def begin(self, context: ControllerContext) -> Servo:
        stiffness, damping = self.gains(context)
        dynamics = InverseDynamics(replace(self.model(context), loads=()), _by_torque(context))

        def servo(state: State, reference: Array) -> Array:
            position_error = reference[POSITION] - state.positions
            speed_error = reference[SPEED] - state.speeds
            restoring = stiffness * position_error + damping * speed_error
            efforts = dynamics(
                state.posture, state.positions, state.speeds, reference[ACCELERATION], reference[POSITION]
            )
            return efforts + restoring

        return servo


SERVOS: dict[str, type[ServoConfig]] = {
    "pid": Pid,
    "pd-gravity": PdGravity,
    "computed-torque": ComputedTorque,
    "impedance": Impedance,
}
"""The class that declares the gains of each `drive` that is a servo."""
