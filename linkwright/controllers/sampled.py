"""A control law that is called at its own rate. Both solvers hold its command in the same way."""

import numpy as np

from linkwright.controllers.feedback import Feedback
from linkwright.controllers.gait import Piece
from linkwright.controllers.servos import ServoLaw
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.robots.kinematics import RobotState


def constant_torque(torque: Array) -> Piece:
    return Piece.polynomial(np.inf, torque[None])


def ramp(start: Array, end: Array, duration: float) -> Piece:
    """Joint positions that go from `start` to `end` at a constant speed."""
    return Piece.polynomial(np.inf, (start, (end - start) / duration))


class SampledController:
    """One run of a feedback controller: its law, and the hold on its command."""

    def __init__(self, feedback: Feedback) -> None:
        self.law = feedback.begin()
        self._feedback = feedback
        self._columns = np.array(feedback.plant.driven_indices)
        self._fastest = np.array([joint.speed for joint in feedback.plant.driven])

    def act(self, state: State, posture: RobotState, command: Array | None = None) -> Piece:
        """The drive's signal for the period that starts now: a constant torque, or a ramp to the wanted position.

        Args:
            state: What the sensors report.
            posture: The true state, on which the drives act.
            command: Stands in for the law's own command or, with a servo, for its reference.
        """
        if command is None:
            command = np.asarray(self.law(state), dtype=float)
        elif isinstance(self.law, ServoLaw):
            command = self.law.hold(state, command)
        if self._feedback.plant.prescribed:
            return ramp(posture.positions[self._columns], command, self._feedback.period)
        too_fast = np.sign(command) * posture.speeds[self._columns] >= self._fastest
        return constant_torque(np.where(too_fast, 0.0, command))
