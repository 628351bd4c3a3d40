"""Joint servos: torques that make the joints follow a reference."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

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
from linkwright.robots.kinematics import RobotState

PerJoint = Annotated[tuple[NonNegative, ...], BeforeValidator(lambda v: [v] if isinstance(v, int | float) else v)]
"""One number for all joints, or one for each."""

Servo = Callable[[State, Array], Array]
"""From the state, and rows of the wanted position, speed and acceleration, to torques."""


def one_per_joint(name: str, values: tuple[float, ...], count: int) -> Array:
    return per_joint(name, values * count if len(values) == 1 else values, count)


class ServoConfig(Config):
    def gains(self, context: ControllerContext) -> list[Array]:
        return [one_per_joint(name, values, context.count) for name, values in self]

    @abstractmethod
    def begin(self, context: ControllerContext) -> Servo:
        """A fresh servo for one run."""


class ServoLaw:
    """One run of a servo, which follows `reference`, or else the positions that another law asks for."""

    def __init__(
        self,
        table: ServoConfig,
        context: ControllerContext,
        reference: Callable[[float], Array],
        begin: Callable[[], Law] | None,
    ) -> None:
        self.servo, self.reference, self.source = table.begin(context), reference, begin() if begin else None
        self._at_rest = np.zeros((2, context.count))

    def __call__(self, state: State) -> Array:
        if self.source:
            return self.hold(state, self.source(state))
        return self.servo(state, self.reference(state.time))

    def hold(self, state: State, positions: ArrayLike) -> Array:
        """The torques that bring the joints to rest at `positions`."""
        return self.servo(state, np.vstack([positions, self._at_rest]))


class Pid(ServoConfig):
    kp: PerJoint
    ki: PerJoint = (0.0,)
    kd: PerJoint = (0.0,)

    def begin(self, context: ControllerContext) -> Servo:
        (kp, ki, kd), stored = self.gains(context), np.zeros(context.count)
        most, fastest = np.array([(joint.effort, joint.speed) for joint in context.plant.driven]).T

        def servo(state: State, wanted: Array) -> Array:
            error = wanted[0] - state.positions
            torque = kp * error + kd * (wanted[1] - state.speeds) + stored
            # Against windup, the integral stands still while it would push further into a limit.
            stuck = (np.sign(error) * torque >= most) | (np.sign(error) * state.speeds >= fastest)
            stored[:] += ki * error * context.period * ~stuck
            return torque

        return servo


class PdGravity(ServoConfig):
    kp: PerJoint
    kd: PerJoint

    def begin(self, context: ControllerContext) -> Servo:
        (kp, kd), dynamics, zero = self.gains(context), InverseDynamics(context.plant), np.zeros(3)

        def servo(state: State, wanted: Array) -> Array:
            root, positions = replace(state.posture.root, velocity=zero, angular_velocity=zero), state.posture.positions
            holding = dynamics(RobotState(root, positions, 0 * positions), state.positions, 0.0, 0.0)
            return holding + kp * (wanted[0] - state.positions) + kd * (wanted[1] - state.speeds)

        return servo


class ComputedTorque(ServoConfig):
    """The error obeys ë + kd·ė + kp·e = 0."""

    kp: PerJoint = (900.0,)
    kd: PerJoint = (60.0,)

    def begin(self, context: ControllerContext) -> Servo:
        (kp, kd), dynamics = self.gains(context), InverseDynamics(context.plant)

        def servo(state: State, wanted: Array) -> Array:
            acceleration = wanted[2] + kp * (wanted[0] - state.positions) + kd * (wanted[1] - state.speeds)
            return dynamics(state.posture, state.positions, state.speeds, acceleration)

        return servo


class Impedance(ServoConfig):
    """The error obeys M·ë + damping·ė + stiffness·e = −(outside forces), where the scenario's loads are outside."""

    stiffness: PerJoint
    damping: PerJoint

    def begin(self, context: ControllerContext) -> Servo:
        (stiffness, damping), dynamics = self.gains(context), InverseDynamics(replace(context.plant, loads=()))

        def servo(state: State, wanted: Array) -> Array:
            spring = stiffness * (wanted[0] - state.positions) + damping * (wanted[1] - state.speeds)
            return dynamics(state.posture, state.positions, state.speeds, wanted[2]) + spring

        return servo


SERVOS: dict[str, Any] = {
    "pid": Pid,
    "pd-gravity": PdGravity,
    "computed-torque": ComputedTorque,
    "impedance": Impedance,
}
