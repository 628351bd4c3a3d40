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
"""One number for each driven joint."""
ValueRows = tuple[Values, ...]


def per_joint(name: str, values: Sequence[float] | float | None, count: int) -> Array:
    """Return the key `name` with one value for each of `count` joints. A single number serves all; None is zero."""
    if values is None or isinstance(values, float):
        return np.full(count, values or 0.0)
    if len(values) != count:
        raise InputError(f"{name}: has {len(values)} values for {count} joints; give one for each of `joints`")
    return np.array(values, dtype=float)


def per_joint_rows(name: str, rows: ValueRows, count: int) -> Array:
    """Return the key `name` as an array of shape (rows, count), checking the length of each row."""
    return np.array([per_joint(f"{name}.{i}", row, count) for i, row in enumerate(rows)]).reshape(len(rows), count)


class GaitConfig(Config):
    """The keys of a kind of controller whose signal depends only on time."""

    drives: ClassVar[tuple[str, ...]] = ("prescribed", "velocity", "torque", "servo")

    @abstractmethod
    def gait(self, context: ControllerContext) -> Gait:
        """Check the keys, and return the signal for the driven joints."""


class StepGait(GaitConfig):
    """A constant signal, equal to `target` from time zero."""

    target: Values

    def gait(self, context: ControllerContext) -> Gait:
        return Gait((Piece.polynomial(np.inf, per_joint("target", self.target, context.joint_count)[None]),))


class Sine(GaitConfig):
    """The signal offset + amplitude·sin(omega·t + phase), with one frequency for all joints."""

    amplitude: Values
    omega: float = 1.0
    phase: Values | None = None
    offset: Values | None = None

    def gait(self, context: ControllerContext) -> Gait:
        return Gait((self.piece(np.inf, context.joint_count),))

    def piece(self, duration: float, count: int, where: str = "") -> Piece:
        """Return the sine as a piece for `count` joints. In messages, `where` precedes the name of a key."""
        offset = per_joint(f"{where}offset", self.offset, count)[None]
        amplitude = per_joint(f"{where}amplitude", self.amplitude, count)[None]
        phase = per_joint(f"{where}phase", self.phase, count)[None]
        return Piece(duration, offset, np.array([self.omega]), amplitude, phase)


class Wave(GaitConfig):
    """A wave that travels along any number of joints: joint k follows offset + amplitude·sin(omega·t − k·lag)."""

    amplitude: float
    lag: float
    omega: float = 1.0
    offset: float = 0.0

    def gait(self, context: ControllerContext) -> Gait:
        ones = np.ones((1, context.joint_count))
        phase = -self.lag * np.arange(context.joint_count, dtype=float)[None]
        return Gait((Piece(np.inf, self.offset * ones, np.array([self.omega]), self.amplitude * ones, phase),))


class Fourier(GaitConfig):
    """The Fourier series offset + Σ cos[k]·cos((k + 1)·omega·t) + sin[k]·sin((k + 1)·omega·t)."""

    omega: float = 1.0
    offset: Values | None = None
    cos: ValueRows = ()
    sin: ValueRows = ()

    def gait(self, context: ControllerContext) -> Gait:
        count = context.joint_count
        harmonics = max(len(self.cos), len(self.sin))
        cos, sin = np.zeros((2, harmonics, count))
        cos[: len(self.cos)] = per_joint_rows("cos", self.cos, count)
        sin[: len(self.sin)] = per_joint_rows("sin", self.sin, count)
        offset = per_joint("offset", self.offset, count)[None]
        omega = self.omega * np.arange(1.0, harmonics + 1)
        return Gait((Piece(np.inf, offset, omega, np.hypot(cos, sin), np.arctan2(cos, sin)),))


class SinePiece(Sine):
    """An entry of a piecewise gait's `pieces`: a sine that lasts `duration` seconds."""

    duration: Positive


class Piecewise(GaitConfig):
    """A repeating sequence of sines. Each piece's t counts from the start of the cycle."""

    pieces: Annotated[tuple[SinePiece, ...], Field(min_length=1)]
    blend: NonNegative = 0.0
    """The time over which each junction of two pieces is smoothed, in s."""

    def gait(self, context: ControllerContext) -> Gait:
        pieces = []
        start = 0.0
        for index, sine in enumerate(self.pieces):
            endless = sine.piece(np.inf, context.joint_count, f"pieces.{index}.")
            pieces.append(endless.segment(start, sine.duration))
            start += sine.duration
        if self.blend >= min(piece.duration for piece in pieces):
            raise InputError("blend: is as long as a piece; shorten it")
        gait = Gait(tuple(pieces))
        return gait.blended(self.blend) if self.blend else gait
