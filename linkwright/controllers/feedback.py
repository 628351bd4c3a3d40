"""A control law sampled at its own rate. Both solvers hold its command in the same way."""

from __future__ import annotations

from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, StrictInt

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.gait import Piece
from linkwright.controllers.state import ClosestPoints, State
from linkwright.core.arrays import Array
from linkwright.core.config import Config, NonNegative, Positive
from linkwright.core.errors import InputError, TheoryError
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant

Law = Callable[[State], ArrayLike]


FADE = 0.5
"""The seconds over which a change to a running controller takes hold."""


def faded(old: Callable[..., Any], new: Callable[..., Any]) -> Callable[..., Any]:
    """A law or servo that passes smoothly from one to the other, starting at its first call."""
    began: list[float] = []

    def mixed(state: State, *more: Any) -> Any:
        began[:] = began or [state.time]
        if (share := (state.time - began[0]) / FADE) >= 1:
            return new(state, *more)
        first = np.asarray(old(state, *more))
        return first + share**3 * (10 - 15 * share + 6 * share**2) * (new(state, *more) - first)

    return mixed


class Sampling(Config):
    """The keys that every sampled controller has."""

    rate: Positive = 1000.0
    delay: NonNegative = 0.0
    position_noise: NonNegative = 0.0
    speed_noise: NonNegative = 0.0
    seed: Annotated[StrictInt, Field(ge=0)] = 0


class FeedbackConfig(Config):
    """The keys of a kind of controller that needs the state."""

    drives: ClassVar[tuple[str, ...]] = ("torque",)
    """The drives that its command makes sense for; the first is the default. "servo" stands for any servo."""

    changes_contacts: ClassVar[bool] = False

    @abstractmethod
    def prepare(self, setup: ControllerContext) -> Callable[[], Law]:
        """Check the keys, and return what makes a fresh law for each run."""

    def retune(self, law: Any, setup: ControllerContext) -> Law:
        """Make a running law of this kind follow these keys. Unless overridden, the law reads its `table` afresh."""
        law.table = self
        return law


@dataclass(frozen=True)
class Feedback:
    plant: Plant
    sampling: Sampling
    begin: Callable[[], Law]
    changes_contacts: bool = False

    def __post_init__(self) -> None:
        periods = self.sampling.delay * self.sampling.rate
        if abs(periods - round(periods)) > 1e-6:
            raise InputError(f"delay: is {periods:.6g} control periods; give a multiple of {self.period:.10g} s")

    @property
    def period(self) -> float:
        return 1 / self.sampling.rate


def _no_shapes(posture: RobotState, distance: float) -> ClosestPoints:
    raise TheoryError("the theory has no collision shapes to find closest points on; use the engine")


class SampledController:
    """One run of a feedback controller: its sensors, its law, and the hold on its command."""

    def __init__(
        self,
        feedback: Feedback,
        log: Callable[[str, str, float], None],
        closest_points: Callable[[RobotState, float], ClosestPoints] = _no_shapes,
    ) -> None:
        self._log, self._closest_points = log, closest_points
        self.feedback, self.law, self.plant = feedback, feedback.begin(), feedback.plant
        sampling = feedback.sampling
        self._columns = np.array(self.plant.columns)
        self._fastest = np.array([joint.speed for joint in self.plant.driven])
        self._random = np.random.default_rng(sampling.seed)
        self._readings: deque[RobotState] = deque(maxlen=1 + round(sampling.delay * sampling.rate))

    def __call__(self, time: float, posture: RobotState) -> Piece:
        """The drive's signal for the period that starts now: a constant torque, or a ramp to the wanted position."""
        return self.act(self.sense(time, posture), posture)

    def act(self, state: State, posture: RobotState) -> Piece:
        command = np.asarray(self.law(state), dtype=float)
        if not self.plant.prescribed:
            racing = np.sign(command) * posture.speeds[self._columns] >= self._fastest
            return Piece.polynomial(np.inf, np.where(racing, 0.0, command)[None])
        now: Array = posture.positions[self._columns]
        return Piece.polynomial(np.inf, (now, (command - now) / self.feedback.period))

    def sense(self, time: float, posture: RobotState) -> State:
        sampling, columns = self.feedback.sampling, self._columns
        if sampling.position_noise or sampling.speed_noise:
            noise = np.zeros((2, len(posture.positions)))
            noise[:, columns] = self._random.standard_normal((2, len(columns)))
            positions = posture.positions + sampling.position_noise * noise[0]
            posture = RobotState(posture.root, positions, posture.speeds + sampling.speed_noise * noise[1])
        self._readings.append(posture)
        seen = self._readings[0]
        return State(
            time,
            self.plant.joints,
            seen.positions[columns],
            seen.speeds[columns],
            self.plant.robot,
            seen,
            self._closest_points,
            lambda text: self._log("remark", text, time),
        )
