"""Piecewise-constant torques that take the joints through a cycle of stages, switched by the angles."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field, StrictInt

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.gait_kinds import Rows, per_joint_rows
from linkwright.controllers.inverse_dynamics import InverseDynamics
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import Positive
from linkwright.core.errors import InputError

_GAUSS = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)


class Staged(FeedbackConfig):
    stages: Annotated[Rows, Field(min_length=2)]
    """Where each stage ends. The first one starts where the last one ends."""
    stage_time: Positive
    pieces: Annotated[StrictInt, Field(ge=2)] = 6

    def prepare(self, setup: ControllerContext) -> Callable[[], Law]:
        ends = per_joint_rows("stages", self.stages, setup.count)
        for index in np.flatnonzero((ends == np.roll(ends, 1, axis=0)).all(axis=1)):
            raise InputError(f"stages.{index}: ends where the stage before it does; remove it")
        if self.stage_time / self.pieces < 4 * setup.period:
            raise InputError("pieces: a piece lasts under 4 control periods; use fewer, or raise rate or stage_time")
        return lambda: _Cycle(ends, self.stage_time, self.pieces, InverseDynamics(setup.plant))

    def retune(self, law: "_Cycle", setup: ControllerContext) -> Law:
        law.plan(np.array(self.stages), self.stage_time, self.pieces)
        return law


class _Cycle:
    """A stage runs along the straight line to its end, speeding up and then braking, in pieces of constant torque.

    Progress along that line goes from 0 to 1. A piece ends when the angles reach its mark, and the next torque is
    chosen there: the one that, by the nominal dynamics, arrives at the next mark at the planned speed and steers
    back onto the line.
    """

    def __init__(self, ends: Array, stage_time: float, pieces: int, dynamics: InverseDynamics) -> None:
        self._dynamics, self._count, self._began, self._torque = dynamics, -1, -np.inf, np.zeros(ends.shape[1])
        self.plan(ends, stage_time, pieces)

    def plan(self, ends: Array, stage_time: float, pieces: int) -> None:
        self._ends, self._time = ends, stage_time / pieces
        share = np.arange(1, pieces + 1) / pieces
        self._marks = np.where(share < 0.5, 2 * share**2, 1 - 2 * (1 - share) ** 2)
        self._paces = 4 * np.minimum(share, 1 - share) / stage_time

    def __call__(self, state: State) -> Array:
        while self._finished(state):
            self._count, self._began = self._count + 1, state.time
        if self._began == state.time:
            self._torque = self._choose(state)
        return self._torque

    def _locate(self, state: State) -> tuple[int, Array, Array, float, float]:
        """The piece, the stage's line, the way from its start, and the progress and its rate."""
        stage, piece = divmod(self._count, len(self._marks))
        origin = self._ends[(stage - 1) % len(self._ends)]
        line, way = self._ends[stage % len(self._ends)] - origin, state.positions - origin
        return piece, line, way, way @ line / (line @ line), state.speeds @ line / (line @ line)

    def _finished(self, state: State) -> bool:
        """A piece that stalls short of its mark ends too. A stage's first piece always acts."""
        piece, _, _, progress, pace = self._locate(state)
        elapsed = state.time - self._began
        if not (piece or elapsed):
            return False
        stalled = elapsed > 2 * self._time or (elapsed > 0 and pace <= 0 and not self._paces[piece])
        return stalled or progress >= self._marks[piece]

    def _choose(self, state: State) -> Array:
        piece, line, way, progress, pace = self._locate(state)
        left, wanted, time = self._marks[piece] - progress, self._paces[piece], self._time
        duration = 2 * left / (pace + wanted) if pace + wanted > 0 else np.inf
        if time / 4 < duration < 2 * time:
            along = (wanted - pace) / duration
        else:  # too far off the plan to meet both the mark and the speed, so head for the mark
            duration, along = time, 2 * (left - pace * time) / time**2
        aside, drift = way - progress * line, state.speeds - pace * line
        acceleration = along * line - aside / time**2 - 1.5 * drift / time
        efforts = [
            self._dynamics(
                state.posture,
                state.positions + state.speeds * t + acceleration * t**2 / 2,
                state.speeds + acceleration * t,
                acceleration,
            )
            for t in duration * _GAUSS
        ]
        return np.mean(efforts, axis=0)
