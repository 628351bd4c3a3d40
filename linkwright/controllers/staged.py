"""Piecewise-constant torques that take the joints through a cycle of stages, switched by the angles."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field, StrictInt

from linkwright.controllers.adaptive_dynamics import AdaptiveDynamics
from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.gait_kinds import ValueRows, per_joint_rows
from linkwright.controllers.staged_plan import PlannedPiece, StagePlanner, longest_travel
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import Positive
from linkwright.core.errors import InputError
from linkwright.robots.description import position_unit
from linkwright.robots.scale import joint_scales, typical_length

_EARLIEST, _LATEST = 0.75, 1.5  # when a piece can end, as fractions of its planned duration
_SAMPLES_IN_A_STAGE = 24
_SAMPLES_IN_AN_UPDATE = 6
_MOST_ONE_PIECE_POSITIONS = 100  # the search for the periodic motion takes time as the cube of this
_STILL = 1e-6  # of the longest travel
_TOLERANCES = {"miss": 0.01, "overshoot": 0.1}
"""The errors that are worth a remark, as fractions of `_travels`."""


class Staged(FeedbackConfig):
    """The keys of the kind of controller `staged`."""

    stages: Annotated[ValueRows, Field(min_length=2)]
    """The joint positions at which each stage ends. The first stage starts where the last one ends."""
    stage_time: Positive
    """The planned duration of a stage, in s."""
    pieces: Annotated[StrictInt, Field(ge=1)] = 6
    """The number of constant torques in a stage."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        ends = per_joint_rows("stages", self.stages, context.joint_count)
        motionless = np.flatnonzero((ends == np.roll(ends, 1, axis=0)).all(axis=1))
        if motionless.size:
            raise InputError(f"stages.{motionless[0]}: ends where the stage before it does; remove it")
        if self.stage_time / self.pieces < 4 * context.period:
            raise InputError("pieces: a piece lasts under 4 control periods; use fewer, or raise rate or stage_time")
        if self.pieces == 1 and ends.size > _MOST_ONE_PIECE_POSITIONS:
            raise InputError(
                f"pieces: 1 allows {_MOST_ONE_PIECE_POSITIONS} positions in `stages`, which has {ends.size}; "
                "use 2 or more pieces, or fewer stages"
            )
        return lambda: _StagedLaw(self, context)


def _travels(ends: Array, units: list[str], sizes: Array) -> Array:
    """Return for each joint the longest travel in a stage of any joint with its unit.

    If those all but stand still, it is that of the others, converted by `sizes`: 1 rad, or the robot's size.
    """
    of_any = sizes * longest_travel(ends / sizes)
    of_like = np.array([longest_travel(ends[:, np.array(units) == unit]) for unit in units])
    return np.where(of_like > _STILL * of_any, of_like, of_any)


class _StagedLaw:
    """One run of the staged controller. Each call takes the measured state and returns joint torques.

    A piece ends when the joints pass the positions and speeds that were planned for its end. The motion that its torque
    caused then corrects the model, and the next torque is planned with that model.
    """

    def __init__(self, keys: Staged, context: ControllerContext) -> None:
        self._period = context.period
        self._units = [position_unit(joint) for joint in context.plant.driven]
        plant = context.plant
        self._sizes = joint_scales(plant.robot, typical_length(plant.robot, plant.free_base))[plant.driven_indices]
        self._dynamics = AdaptiveDynamics(context.plant)
        self._stage = 0
        self._pieces_done = 0
        self._piece: PlannedPiece | None = None
        self._piece_start = 0.0
        self._stage_start = np.zeros(context.joint_count)
        self._samples: list[State] = []
        self._worst_reported = dict.fromkeys(_TOLERANCES, 0.0)
        self._overshoot = np.zeros(context.joint_count)
        self.table = keys
        """If these keys are replaced during the run, the new ones hold from the next stage on."""
        self._follow(keys)

    def _follow(self, keys: Staged) -> None:
        self._keys = keys
        self._ends = np.array(keys.stages)
        self._planner = StagePlanner(self._ends, keys.stage_time, keys.pieces, self._period, self._dynamics)
        self._stage %= len(self._ends)

    def __call__(self, state: State) -> Array:
        if self._piece is not None:
            is_finished = self._is_finished(self._piece, state)
            self._observe(self._piece, state, is_finished)
            if not is_finished:
                return self._piece.torque
            self._pieces_done += 1
            if self._pieces_done >= self._keys.pieces:
                self._report_stage(state)
                self._stage = (self._stage + 1) % len(self._ends)
                self._pieces_done = 0
                if self.table != self._keys:
                    self._follow(self.table)
        if self._pieces_done == 0:
            self._stage_start = state.positions
        self._piece = self._planner.plan(state, self._stage * self._keys.pieces + self._pieces_done)
        self._piece_start = state.time
        self._samples = [state]
        return self._piece.torque

    def _is_finished(self, piece: PlannedPiece, state: State) -> bool:
        """Return whether the joints are as near as they will come to the piece's planned end, or are overdue."""
        fraction = (state.time - self._piece_start) / piece.duration
        if not _EARLIEST <= fraction < _LATEST:
            return fraction >= _LATEST
        position, speed, acceleration = piece.end
        position_gap = position - state.positions - speed * self._period / 2
        speed_gap = speed - state.speeds - acceleration * self._period / 2
        # The positions decide, except near rest, where they hardly change and the speeds take over.
        speed_weight = (self._keys.stage_time / 12) ** 2
        return bool(position_gap @ speed + speed_weight * speed_gap @ acceleration <= 0)

    def _observe(self, piece: PlannedPiece, state: State, is_finished: bool) -> None:
        """Sample the motion under the present torque, and let the model learn from every few samples."""
        if is_finished or state.time - self._samples[-1].time >= self._keys.stage_time / _SAMPLES_IN_A_STAGE:
            self._samples.append(state)
            # A robot that starts outside the range of the stages does not overshoot on its way in.
            reach = np.vstack([self._ends, self._stage_start])
            beyond = np.abs(state.positions - state.positions.clip(reach.min(axis=0), reach.max(axis=0)))
            self._overshoot = np.maximum(self._overshoot, beyond)
        if is_finished or len(self._samples) >= _SAMPLES_IN_AN_UPDATE:
            self._dynamics.learn(self._samples, piece.torque)
            self._samples = [state]

    def _report_stage(self, state: State) -> None:
        """Log how far the stage ended from its positions, and remark on a miss or an overshoot."""
        misses = state.positions - self._ends[self._stage]
        state.log("stage_miss", misses)
        self._remark(state, "miss", np.abs(misses), f"missed the end of stages.{self._stage}")
        self._remark(state, "overshoot", self._overshoot, "swung beyond its range in `stages`")

    def _remark(self, state: State, kind: str, errors: Array, text: str) -> None:
        """Report the largest of the joints' errors, if it is clearly the worst of its kind so far."""
        fractions = errors / _travels(self._ends, self._units, self._sizes)
        joint = int(fractions.argmax())
        if fractions[joint] > max(_TOLERANCES[kind], 1.1 * self._worst_reported[kind]):
            self._worst_reported[kind] = fractions[joint]
            state.report(f"staged: joint '{state.joints[joint]}' {text} by {errors[joint]:.3g} {self._units[joint]}")
