"""A control law that is called at its own rate. Both solvers hold its command in the same way."""

import numpy as np

from linkwright.controllers.feedback import Feedback
from linkwright.controllers.gait import Piece
from linkwright.controllers.servos import ServoLaw
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.robots.kinematics import RobotState


def ramp(start: Array, end: Array, duration: float) -> Piece:
    """Joint positions that go from `start` to `end` at a constant speed."""
    return Piece.polynomial(np.inf, (start, (end - start) / duration))


class SampledController:
    """One run of a feedback controller: its law, and the hold on its command."""

    def __init__(self, feedback: Feedback) -> None:
        self.law = feedback.begin()
        self._period = feedback.period
        self._modes = feedback.modes
        self._columns = np.array(feedback.plant.driven_indices)
        self._fastest = np.array([joint.speed for joint in feedback.plant.driven])
        self._lowest_speed_limit = float(self._fastest.min())
        self._any_prescribed = bool(self._modes.is_prescribed.any())
        self._all_prescribed = bool(self._modes.is_prescribed.all())
        self._any_velocity = bool(self._modes.is_velocity.any())
        self._last_motion: tuple[float, Piece] | None = None
        """When the last control period began, and the prescribed joints' motion in it."""

    def act(self, state: State, posture: RobotState, command: Array | None = None) -> Piece:
        """The drive's signal for the period that starts now: constant torques, and the prescribed joints' motion.

        Args:
            state: What the sensors report.
            posture: The true state, on which the drives act.
            command: Stands in for the law's own command or, with a servo, for its reference.
        """
        if not self._any_prescribed:
            return Piece.polynomial(np.inf, self.torques(state, posture, command)[None])
        law = self.law
        gait = law.reference if command is None and isinstance(law, ServoLaw) and not law.source else None
        command = self._command(state, command)
        if gait:  # a period can straddle two pieces of the gait, and has to be one piece itself
            motion = Piece.quintic(self._period, gait(state.time), gait(state.time + self._period))
        else:
            motion = self._ramps(state.time, posture, command)
        self._last_motion = state.time, motion
        if self._all_prescribed:
            return motion
        powers = np.zeros_like(motion.powers)
        powers[0] = self._within_speed_limits(command, posture)
        return Piece.polynomial(np.inf, np.where(self._modes.is_prescribed, motion.powers, powers))

    def torques(self, state: State, posture: RobotState, command: Array | None = None) -> Array:
        """What `act` holds for the period, as a plain array. It takes the place of `act` if no joint is prescribed."""
        return self._within_speed_limits(self._command(state, command), posture)

    def _command(self, state: State, given: Array | None) -> Array:
        law = self.law
        if given is None:
            return np.asarray(law(state), dtype=float)
        return law.hold(state, given) if isinstance(law, ServoLaw) else given

    def _within_speed_limits(self, torques: Array, posture: RobotState) -> Array:
        if max(map(abs, posture.speeds.tolist())) < self._lowest_speed_limit:
            return torques
        too_fast = np.sign(torques) * posture.speeds[self._columns] >= self._fastest
        return np.where(too_fast, 0.0, torques)

    def _ramps(self, time: float, posture: RobotState, command: Array) -> Piece:
        """The motion in which each joint's position or, with a velocity drive, its speed ramps to the command."""
        positions = posture.positions[self._columns]
        to_position = ramp(positions, command, self._period)
        if not self._any_velocity:
            return to_position
        # The ramp goes on from the last one. An engine's own speed is a mean over its last step, and so lags behind.
        speeds = posture.speeds[self._columns]
        if self._last_motion:
            began, motion = self._last_motion
            speeds = motion.at(time - began, 1)
        to_speed = positions, speeds, (command - speeds) / (2 * self._period)
        powers = np.where(self._modes.is_velocity, to_speed, (*to_position.powers, np.zeros(len(positions))))
        return Piece.polynomial(np.inf, powers)
