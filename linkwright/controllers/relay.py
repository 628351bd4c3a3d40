"""A relay that drives each joint back and forth between two positions, as a motor between limit switches."""

from collections.abc import Callable

import numpy as np

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.gait_kinds import per_joint
from linkwright.controllers.servos import PerJoint, one_per_joint
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import Positive
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame

_FULL_VOLTAGE = 1e3  # in stall efforts: a command that the torque-speed line clips at any speed that a motor survives
_LEAST_PROGRESS = 0.01  # the share of its stroke that a joint must gain in `stall_time`


class Relay(FeedbackConfig):
    """The keys of the kind of controller `relay`: a constant effort or full voltage, reversed at two positions.

    Each joint sets out for the end that is farther from it, and reverses independently of the others.
    """

    lower: tuple[float, ...]
    """For each joint, the position at which its effort turns positive, in rad or m."""
    upper: tuple[float, ...]
    """For each joint, the position at which its effort turns negative, in rad or m."""
    effort: PerJoint | None = None
    """The size of the effort, in N·m or N. By default, each joint's DC motor gets its full voltage."""
    stall_time: Positive = 1.0
    """A joint that gains less than 1 % of its stroke in this time, in s, gets a remark that it stalled."""
    min_advance: Positive | None = None
    """If a cycle of the first joint carries the root link less far along its x axis, in m, the run gets a remark."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        lower = per_joint("lower", self.lower, context.joint_count)
        upper = per_joint("upper", self.upper, context.joint_count)
        for joint, low, high in zip(context.plant.driven, lower, upper, strict=True):
            if low >= high:
                raise InputError(f"upper: is {high:g} for joint '{joint.name}'; give more than its lower, {low:g}")
            for key, end in (("lower", low), ("upper", high)):
                if not joint.lower < end < joint.upper:
                    raise InputError(
                        f"{key}: joint '{joint.name}' cannot pass {end:g}; give a position between its limits, "
                        f"{joint.lower:g} and {joint.upper:g}"
                    )
        efforts = self._efforts(context)
        return lambda: _RelayLaw(self, efforts)

    def retune(self, law: "_RelayLaw", context: ControllerContext) -> Law:
        law.table = self
        law.efforts = self._efforts(context)
        return law

    def _efforts(self, context: ControllerContext) -> Array:
        """Return the size of each joint's command."""
        if self.effort is not None:
            return one_per_joint("effort", self.effort, context.joint_count)
        actuators = context.plant.robot.actuators
        for name in context.plant.joints:
            if name not in actuators or not actuators[name].line:
                raise InputError(
                    f"effort: is needed, since joint '{name}' has no DC motor to give full voltage to; give an effort, "
                    f"or a stall_torque and a no_load_speed in [actuators.{name}]"
                )
        return _FULL_VOLTAGE * np.array([actuators[name].stall_effort for name in context.plant.joints])


class _RelayLaw:
    """One run of the relay. Each call takes the measured state and returns joint efforts.

    It logs the channel "strokes": how many times each joint has reversed.
    """

    def __init__(self, table: Relay, efforts: Array) -> None:
        self.table = table
        self.efforts = efforts
        self._directions: list[float] = []
        self._strokes = [0] * len(efforts)
        self._last_progress: list[tuple[float, float]] = []
        """For each joint, the time and the position at which it last reversed or gained ground."""
        self._root_at_reversals: list[Frame] = []
        """The root link at the last two reversals of the first joint."""

    def __call__(self, state: State) -> Array:
        joints = list(zip(state.positions.tolist(), self.table.lower, self.table.upper, strict=True))
        if not self._directions:
            self._directions = [1.0 if 2 * position <= lower + upper else -1.0 for position, lower, upper in joints]
            self._last_progress = [(state.time, position) for position, _, _ in joints]
            state.log("strokes", self._strokes)
        for column, (position, lower, upper) in enumerate(joints):
            if position >= upper if self._directions[column] > 0 else position <= lower:
                self._reverse(state, column)
            else:
                self._watch_for_stall(state, column, upper - lower)
        return self.efforts * self._directions

    def _reverse(self, state: State, column: int) -> None:
        self._directions[column] *= -1
        self._strokes[column] += 1
        self._last_progress[column] = state.time, state.positions[column]
        state.log("strokes", self._strokes)
        if column == 0:
            self._watch_advance(state)

    def _watch_for_stall(self, state: State, column: int, stroke: float) -> None:
        since, mark = self._last_progress[column]
        position = state.positions[column]
        if self._directions[column] * (position - mark) > _LEAST_PROGRESS * stroke:
            self._last_progress[column] = state.time, position
        elif state.time - since >= self.table.stall_time:
            state.report(f"joint '{state.joints[column]}' stalled short of the end of its stroke")

    def _watch_advance(self, state: State) -> None:
        root = state.posture.root.copy()
        if len(self._root_at_reversals) == 2 and self.table.min_advance is not None:
            earlier = self._root_at_reversals[0]
            if (root.xyz - earlier.xyz) @ earlier.rotation[:, 0] < self.table.min_advance:
                state.report(f"the robot stalled or slid back: a cycle advanced it under {self.table.min_advance:g} m")
        self._root_at_reversals = [*self._root_at_reversals[-1:], root]
