"""What all feedback controllers share: their sampling keys, their base class, and the fade from one law to another."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, StrictInt

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.modes import DriveModes
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import Config, NonNegative, Positive
from linkwright.core.errors import InputError
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant

Law = Callable[[State], ArrayLike]
"""A control law: a function from the measured state to one command for each driven joint."""

Phase = TypeVar("Phase", float, Array)

FADE_TIME = 0.5
"""The time over which a change to a running controller takes effect, in s."""


def minimum_jerk(phase: Phase) -> Phase:
    """Return the progress, from 0 to 1, of a move from rest to rest at a phase from 0 to 1."""
    return phase**3 * (10 - 15 * phase + 6 * phase**2)


def faded(old: Callable[..., Any], new: Callable[..., Any]) -> Callable[..., Any]:
    """Return a law or servo that blends smoothly from `old` to `new`, over `FADE_TIME` seconds from its first call."""
    start_time: float | None = None

    def blended(state: State, *arguments: Array) -> Any:
        nonlocal start_time
        if start_time is None:
            start_time = state.time
        progress = (state.time - start_time) / FADE_TIME
        if progress >= 1:
            return new(state, *arguments)
        old_command = np.asarray(old(state, *arguments))
        return old_command + minimum_jerk(progress) * (new(state, *arguments) - old_command)

    return blended


class Sampling(Config):
    """The keys that every sampled controller has."""

    rate: Positive = 1000.0
    """How often the controller is called, in Hz."""
    delay: NonNegative = 0.0
    """The age of the measurements that it is given, in s. This must be a whole number of control periods."""
    position_noise: NonNegative = 0.0
    """The standard deviation of the Gaussian noise on the driven joints' positions, in rad or m."""
    speed_noise: NonNegative = 0.0
    """The same for their speeds, in rad/s or m/s."""
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    """The seed of the noise."""


class FeedbackConfig(Config):
    """The base class for the keys of a kind of controller that needs the state."""

    drives: ClassVar[tuple[str, ...]] = ("torque",)
    """The drives that its command makes sense for; the first is the default. "servo" stands for any servo."""

    changes_contacts: ClassVar[bool] = False
    """Whether it lifts and places feet, which the theory does not model."""

    @classmethod
    def default_joints(cls, plant: Plant, start: Callable[[], RobotState]) -> tuple[str, ...]:
        """Return the joints to drive if the key `joints` is not given. `start` works out the robot's starting state."""
        return plant.robot.independent

    @abstractmethod
    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        """Check the keys, and return a function that makes a fresh law for each run."""

    def retune(self, law: Any, context: ControllerContext) -> Law:
        """Make a running law of this kind follow these keys. By default, they replace the law's attribute `table`."""
        law.table = self
        return law


@dataclass(frozen=True)
class Feedback:
    """A feedback controller that is ready to run. It holds no state, so any number of runs can share it."""

    plant: Plant
    modes: DriveModes
    sampling: Sampling
    begin: Callable[[], Law]
    """Makes a fresh law for one run."""
    changes_contacts: bool = False
    """Whether the law lifts and places feet, which the theory does not model."""

    def __post_init__(self) -> None:
        periods = self.sampling.delay * self.sampling.rate
        if abs(periods - round(periods)) > 1e-6:
            raise InputError(f"delay: is {periods:.6g} control periods; give a multiple of {self.period:.10g} s")

    @property
    def period(self) -> float:
        """The time between two calls of the law, in s."""
        return 1 / self.sampling.rate
