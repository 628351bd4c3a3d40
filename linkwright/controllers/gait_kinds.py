"""The kinds of gait a scenario's `[controller]` table can describe."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.gait import Gait, Piece
from linkwright.core.arrays import Array
from linkwright.core.config import Config, NonNegative, Positive
from linkwright.core.errors import InputError

Values = tuple[float, ...]
Rows = tuple[Values, ...]


def per_joint(name: str, values: Sequence[float] | float | None, count: int) -> Array:
    """One value a joint; a single number serves all, and nothing means zeros."""
    if values is None or isinstance(values, float):
        return np.full(count, values or 0.0)
    if len(values) != count:
        raise InputError(f"{name}: has {len(values)} values for {count} joints; give one for each of `joints`")
    return np.array(values, dtype=float)


def per_joint_rows(name: str, rows: Rows, count: int) -> Array:
    return np.array([per_joint(f"{name}.{i}", row, count) for i, row in enumerate(rows)]).reshape(len(rows), count)


class GaitConfig(Config):
    drives: ClassVar[tuple[str, ...]] = ("prescribed", "torque", "servo")

    @abstractmethod
    def gait(self, setup: ControllerContext) -> Gait:
        """The signal for the driven joints."""


class StepGait(GaitConfig):
    target: Values

    def gait(self, setup: ControllerContext) -> Gait:
        return Gait((Piece.polynomial(np.inf, per_joint("target", self.target, setup.count)[None]),))


class Sine(GaitConfig):
    """offset + amplitude·sin(omega·t + phase)."""

    amplitude: Values
    omega: float = 1.0
    phase: Values | None = None
    offset: Values | None = None

    def gait(self, setup: ControllerContext) -> Gait:
        return Gait((self.piece(np.inf, setup.count),))

    def piece(self, duration: float, count: int, where: str = "") -> Piece:
        offset, amplitude, phase = (
            per_joint(where + name, getattr(self, name), count)[None] for name in ("offset", "amplitude", "phase")
        )
        return Piece(duration, offset, np.array([self.omega]), amplitude, phase)


class Wave(GaitConfig):
    """offset + amplitude·sin(omega·t − k·lag) in joint k: a wave that travels along any number of joints."""

    amplitude: float
    lag: float
    omega: float = 1.0
    offset: float = 0.0

    def gait(self, setup: ControllerContext) -> Gait:
        count = setup.count
        same, phase = np.ones((1, count)), -self.lag * np.arange(count, dtype=float)[None]
        return Gait((Piece(np.inf, self.offset * same, np.array([self.omega]), self.amplitude * same, phase),))


class Fourier(GaitConfig):
    """offset + Σ cos[k]·cos((k + 1)·omega·t) + sin[k]·sin((k + 1)·omega·t)."""

    omega: float = 1.0
    offset: Values | None = None
    cos: Rows = ()
    sin: Rows = ()

    def gait(self, setup: ControllerContext) -> Gait:
        count = setup.count
        order = max(len(self.cos), len(self.sin))
        cos, sin = np.zeros((2, order, count))
        cos[: len(self.cos)], sin[: len(self.sin)] = (
            per_joint_rows("cos", self.cos, count),
            per_joint_rows("sin", self.sin, count),
        )
        offset, omega = per_joint("offset", self.offset, count)[None], self.omega * np.arange(1.0, order + 1)
        return Gait((Piece(np.inf, offset, omega, np.hypot(cos, sin), np.arctan2(cos, sin)),))


class SinePiece(Sine):
    duration: Positive


class Piecewise(GaitConfig):
    """Sines one after another, repeating. Each piece's t counts from the start of the cycle."""

    pieces: Annotated[tuple[SinePiece, ...], Field(min_length=1)]
    blend: NonNegative = 0.0

    def gait(self, setup: ControllerContext) -> Gait:
        count = setup.count
        pieces, start = [], 0.0
        for index, table in enumerate(self.pieces):
            pieces.append(table.piece(np.inf, count, f"pieces.{index}.").part(start, table.duration))
            start += table.duration
        if self.blend >= min(piece.duration for piece in pieces):
            raise InputError("blend: is as long as a piece; shorten it")
        return Gait(tuple(pieces)).blended(self.blend) if self.blend else Gait(tuple(pieces))
