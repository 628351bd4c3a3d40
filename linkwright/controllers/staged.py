"""Piecewise-constant torques that take the joints through a cycle of stages, switched by the angles."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, StrictInt

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.gait_kinds import ValueRows, per_joint_rows
from linkwright.controllers.inverse_dynamics import InverseDynamics
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import Positive
from linkwright.core.errors import InputError

_GAUSS_POINTS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)  # two-point Gauss quadrature on [0, 1]


class Staged(FeedbackConfig):
    """The keys of the kind of controller `staged`."""

    stages: Annotated[ValueRows, Field(min_length=2)]
    """The joint positions at which each stage ends. The first stage starts where the last one ends."""
    stage_time: Positive
    """The planned duration of a stage, in s."""
    pieces: Annotated[StrictInt, Field(ge=2)] = 6
    """The number of constant torques in a stage."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        ends = per_joint_rows("stages", self.stages, context.joint_count)
        motionless = np.flatnonzero((ends == np.roll(ends, 1, axis=0)).all(axis=1))
        if motionless.size:
            raise InputError(f"stages.{motionless[0]}: ends where the stage before it does; remove it")
        if self.stage_time / self.pieces < 4 * context.period:
            raise InputError("pieces: a piece lasts under 4 control periods; use fewer, or raise rate or stage_time")
        return lambda: _StagedLaw(ends, self.stage_time, self.pieces, InverseDynamics(context.plant))

    def retune(self, law: "_StagedLaw", context: ControllerContext) -> Law:
        law.plan(np.array(self.stages), self.stage_time, self.pieces)
        return law


class _StageProgress(NamedTuple):
    """Where the joints are within the present stage."""

    piece: int
    """The index of the present piece within the stage."""
    line: Array
    """The change in the joint positions from the stage's start to its end."""
    displacement: Array
    """The change in the joint positions from the stage's start until now."""
    progress: float
    """The projection of `displacement` onto `line`: 0 at the start and 1 at the end."""
    rate: float
    """The rate of change of `progress`, in 1/s."""


class _StagedLaw:
    """One run of the staged controller. Each call takes the measured state and returns joint torques.

    A stage runs along the straight line to its end, speeding up and then braking, in pieces of constant torque.
    Progress along that line goes from 0 to 1. A piece ends when the progress reaches its switching point, and the next
    torque is chosen there: the one that, by the nominal dynamics, arrives at the next switching point at the planned
    rate and steers back onto the line.
    """

    def __init__(self, ends: Array, stage_time: float, pieces: int, dynamics: InverseDynamics) -> None:
        self._dynamics = dynamics
        self._piece_number = -1  # counted over all stages; the first call advances it
        self._piece_start_time = -np.inf
        self._torque = np.zeros(ends.shape[1])
        self.plan(ends, stage_time, pieces)

    def plan(self, ends: Array, stage_time: float, pieces: int) -> None:
        """Set the progress and the rate at which each piece should end, from a triangular speed profile."""
        self._ends = ends
        self._piece_time = stage_time / pieces
        phase = np.arange(1, pieces + 1) / pieces
        self._switch_progress = np.where(phase < 0.5, 2 * phase**2, 1 - 2 * (1 - phase) ** 2)
        self._switch_rates = 4 * np.minimum(phase, 1 - phase) / stage_time

    def __call__(self, state: State) -> Array:
        while self._piece_is_finished(state):
            self._piece_number += 1
            self._piece_start_time = state.time
        if self._piece_start_time == state.time:
            self._torque = self._next_torque(state)
        return self._torque

    def _locate(self, state: State) -> _StageProgress:
        stage, piece = divmod(self._piece_number, len(self._switch_progress))
        start = self._ends[(stage - 1) % len(self._ends)]
        line = self._ends[stage % len(self._ends)] - start
        displacement = state.positions - start
        progress = displacement @ line / (line @ line)
        rate = state.speeds @ line / (line @ line)
        return _StageProgress(piece, line, displacement, progress, rate)

    def _piece_is_finished(self, state: State) -> bool:
        """Return whether the present piece has reached its switching point, or has stalled short of it."""
        now = self._locate(state)
        elapsed = state.time - self._piece_start_time
        if now.piece == 0 and elapsed == 0:
            return False  # a stage's first piece acts for at least one period
        overdue = elapsed > 2 * self._piece_time
        braked_to_rest = elapsed > 0 and now.rate <= 0 and self._switch_rates[now.piece] == 0
        return overdue or braked_to_rest or now.progress >= self._switch_progress[now.piece]

    def _next_torque(self, state: State) -> Array:
        """Choose a constant acceleration for the piece that starts now, and return the mean torque that it needs."""
        now = self._locate(state)
        remaining = self._switch_progress[now.piece] - now.progress
        final_rate = self._switch_rates[now.piece]
        piece_time = self._piece_time
        duration = 2 * remaining / (now.rate + final_rate) if now.rate + final_rate > 0 else np.inf
        if piece_time / 4 < duration < 2 * piece_time:
            along_line = (final_rate - now.rate) / duration
        else:  # too far off the plan to meet both the switching point and the rate, so aim for the point alone
            duration = piece_time
            along_line = 2 * (remaining - now.rate * piece_time) / piece_time**2
        lateral_error = now.displacement - now.progress * now.line
        lateral_speed = state.speeds - now.rate * now.line
        acceleration = along_line * now.line - lateral_error / piece_time**2 - 1.5 * lateral_speed / piece_time
        efforts = [
            self._dynamics(
                state.posture,
                state.positions + state.speeds * t + acceleration * t**2 / 2,
                state.speeds + acceleration * t,
                acceleration,
            )
            for t in duration * _GAUSS_POINTS
        ]
        return np.mean(efforts, axis=0)
