"""The linear-quadratic regulator."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law, faded, minimum_jerk
from linkwright.controllers.lqr_design import GainSchedule, LqrDesigner, LqrTarget
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Positive
from linkwright.mechanics.layout import JOINTS, YAW, X, Y
from linkwright.mechanics.linear.chart import ChartPoint, heading_axes


class Lqr(FeedbackConfig):
    """The keys of the kind of controller `lqr`: a discrete-time regulator about an equilibrium or a steady motion."""

    drives: ClassVar[tuple[str, ...]] = ("torque", "prescribed")

    state_weights: dict[str, NonNegative] = Field(default_factory=dict)
    """The diagonal of Q in SI units, by the name of the state. The others are scaled to the robot."""
    input_weights: dict[str, Positive] = Field(default_factory=dict)
    """The diagonal of R in SI units, by the name of the joint. The others are scaled to the robot."""
    speed: float | None = None
    """The forward speed to reach from the starting one, in m/s. Without it, the robot returns to where it started."""
    turn_rate: float = 0.0
    """The yaw rate to reach from zero, in rad/s. A positive one turns left."""
    pose: dict[str, float] = Field(default_factory=dict)
    """The positions to reach, in rad or m, by the name of the joint."""
    ramp: NonNegative = 1.0
    """The time in which the reference moves smoothly to these targets, in s."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        designer = LqrDesigner(context.plant, context.start())
        speeds = np.zeros(len(designer.start.speeds))
        if self.speed is not None:
            speeds[[X, Y]] = designer.start.speeds[[X, Y]]
        schedule = self._design(designer, designer.start._replace(speeds=speeds), context)
        return lambda: LqrLaw(schedule, self.ramp, context)

    def retune(self, law: "LqrLaw", context: ControllerContext) -> Law:
        """Ramp from the running law's present reference to these targets, while its gains fade over to the new ones."""
        designer = LqrDesigner(context.plant, context.start())
        return LqrLaw(self._design(designer, law.reference, context), self.ramp, context, replaces=law)

    def _design(self, designer: LqrDesigner, origin: ChartPoint, context: ControllerContext) -> GainSchedule:
        target = LqrTarget(self.speed or 0.0, self.turn_rate, self.pose)
        weights = self.state_weights, self.input_weights
        return designer.schedule(origin, target, self.ramp > 0, weights, context.period)


class LqrLaw:
    """One run of the regulator. It returns efforts, and for the prescribed joints their starting positions."""

    def __init__(
        self, schedule: GainSchedule, ramp: float, context: ControllerContext, replaces: Law | None = None
    ) -> None:
        plant = context.plant
        first = schedule.at(0.0)
        self.reference = ChartPoint(first.coordinates, first.speeds, 0.0)
        """The state that the robot should have had at the last call, whose time is counted from the first."""
        self._schedule = schedule
        self._ramp = ramp
        self._columns = plant.robot.independent_indices
        self._is_torque = context.modes.is_torque
        self._held = first.coordinates[JOINTS][[plant.robot.independent.index(name) for name in plant.joints]]
        self._start_time: float | None = None
        self._faded = faded(replaces, self._command) if replaces else None

    def __call__(self, state: State) -> Array:
        return self._faded(state) if self._faded else self._command(state)

    def _command(self, state: State) -> Array:
        schedule = self._schedule
        if self._start_time is None:
            self._start_time = state.time
            for remark in schedule.remarks:
                state.report(remark)
        time = state.time - self._start_time
        setpoint = schedule.at(*self._progress(time))
        last = self.reference
        travelled = last._replace(speeds=(last.speeds + setpoint.speeds) / 2).after(time - last.time)
        coordinates = setpoint.coordinates.copy()
        coordinates[schedule.travelling] = travelled.coordinates[schedule.travelling]
        self.reference = ChartPoint(coordinates, setpoint.speeds, time)

        offset = schedule.chart.locate(state.posture, self._columns, time).offset_from(self.reference)
        # The reference follows the robot sideways, or a turn would make that an error.
        if axes := schedule.ignored_axes:
            coordinates[:3] += heading_axes(coordinates[YAW])[:, axes] @ offset[axes]
        command = self._held.copy()
        command[self._is_torque] = setpoint.trim - setpoint.gain @ offset
        return command

    def _progress(self, time: float) -> tuple[float, float]:
        """Return how far along the ramp the reference is, by the minimum-jerk profile, and the rate of that."""
        if time >= self._ramp:
            return 1.0, 0.0
        share = time / self._ramp
        return minimum_jerk(share), 30 * (share * (1 - share)) ** 2 / self._ramp
