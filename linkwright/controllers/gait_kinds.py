"""The kinds of gait a scenario's `[controller]` table can describe."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.gait import Gait, Piece
from linkwright.core.arrays import Array
from linkwright.core.config import Config, NonNegative, Positive
from linkwright.core.errors import InputError

Values = tuple[float, ...]
"""One number for each driven joint, or for each mode."""
ValueRows = tuple[Values, ...]


def per_joint(name: str, values: Sequence[float] | float | None, count: int, of: str = "joints") -> Array:
    """Return the key `name` with a value for each of `count` joints or modes. One number serves all; None is zero."""
    if values is None or isinstance(values, float):
        return np.full(count, values or 0.0)
    if len(values) != count:
        raise InputError(f"{name}: has {len(values)} values for {count} {of}; give one for each of `{of}`")
    return np.array(values, dtype=float)


def per_joint_rows(name: str, rows: ValueRows, count: int, of: str = "joints") -> Array:
    """Return the key `name` as an array of shape (rows, count), checking the length of each row."""
    return np.array([per_joint(f"{name}.{i}", row, count, of) for i, row in enumerate(rows)]).reshape(len(rows), count)


class GaitConfig(Config):
    """The keys of a kind of controller whose signal depends only on time."""

    drives: ClassVar[tuple[str, ...]] = ("prescribed", "velocity", "torque", "servo")

    @abstractmethod
    def gait(self, context: ControllerContext) -> Gait:
        """Check the keys, and return the signal for the driven joints, or for the modes if there are any."""


class FormulaGait(GaitConfig):
    """A gait of one endless piece, whose coefficients are a formula of its numbers. A batch can vary those at once."""

    def numbers(self, count: int, of: str = "joints", where: str = "") -> dict[str, Array]:
        """Check the keys for `count` joints or modes, and return each as an array. Messages put `where` first."""
        numbers = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if field.annotation is float:
                numbers[name] = np.array(value)
            elif field.annotation == ValueRows:
                numbers[name] = per_joint_rows(where + name, value, count, of)
            else:
                numbers[name] = per_joint(where + name, value, count, of)
        return numbers

    @staticmethod
    @abstractmethod
    def formula(numbers: Mapping[str, Array], count: int) -> Piece:
        """Return the piece for some `numbers`, which may all have the same further axes in front."""

    def gait(self, context: ControllerContext) -> Gait:
        count, of = context.signals
        return Gait((self.formula(self.numbers(count, of), count),))


class StepGait(FormulaGait):
    """A constant signal, equal to `target` from time zero."""

    target: Values

    @staticmethod
    def formula(numbers: Mapping[str, Array], count: int) -> Piece:
        powers = numbers["target"][..., None, :]
        no_waves = powers[..., :0, :]
        return Piece(np.inf, powers, no_waves[..., 0], no_waves, no_waves)


class Sine(FormulaGait):
    """The signal offset + amplitude·sin(omega·t + phase), with one frequency for all joints."""

    amplitude: Values
    omega: float = 1.0
    phase: Values | None = None
    offset: Values | None = None

    @staticmethod
    def formula(numbers: Mapping[str, Array], count: int) -> Piece:
        offset, amplitude, phase = (numbers[name][..., None, :] for name in ("offset", "amplitude", "phase"))
        return Piece(np.inf, offset, numbers["omega"][..., None], amplitude, phase)


class Wave(FormulaGait):
    """A wave that travels along any number of joints: joint k follows offset + amplitude·sin(omega·t − k·lag)."""

    amplitude: float
    lag: float
    omega: float = 1.0
    offset: float = 0.0

    @staticmethod
    def formula(numbers: Mapping[str, Array], count: int) -> Piece:
        offset, amplitude, lag = (numbers[name][..., None, None] for name in ("offset", "amplitude", "lag"))
        ones = np.ones(count)
        return Piece(np.inf, offset * ones, numbers["omega"][..., None], amplitude * ones, -lag * np.arange(count))


class Fourier(FormulaGait):
    """The Fourier series offset + Σ cos[k]·cos((k + 1)·omega·t) + sin[k]·sin((k + 1)·omega·t)."""

    omega: float = 1.0
    offset: Values | None = None
    cos: ValueRows = ()
    sin: ValueRows = ()

    @staticmethod
    def formula(numbers: Mapping[str, Array], count: int) -> Piece:
        given = numbers["cos"], numbers["sin"]
        harmonics = max(rows.shape[-2] for rows in given)
        cos, sin = np.zeros((2, *numbers["omega"].shape, harmonics, count))
        for padded, rows in zip((cos, sin), given, strict=True):
            padded[..., : rows.shape[-2], :] = rows
        omega = numbers["omega"][..., None] * np.arange(1.0, harmonics + 1)
        return Piece(np.inf, numbers["offset"][..., None, :], omega, np.hypot(cos, sin), np.arctan2(cos, sin))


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
        count, of = context.signals
        for index, sine in enumerate(self.pieces):
            endless = sine.formula(sine.numbers(count, of, f"pieces.{index}."), count)
            pieces.append(endless.segment(start, sine.duration))
            start += sine.duration
        if self.blend >= min(piece.duration for piece in pieces):
            raise InputError("blend: is as long as a piece; shorten it")
        gait = Gait(tuple(pieces))
        return gait.blended(self.blend) if self.blend else gait
