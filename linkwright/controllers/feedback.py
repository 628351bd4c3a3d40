"""A control law sampled at its own rate. Both solvers hold its command in the same way."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, StrictInt

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.state import State
from linkwright.core.config import Config, NonNegative, Positive
from linkwright.core.errors import InputError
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
    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        """Check the keys, and return what makes a fresh law for each run."""

    def retune(self, law: Any, context: ControllerContext) -> Law:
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
