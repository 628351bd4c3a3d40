"""The kinds of gait a scenario's `[controller]` table can describe."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from linkwright.controllers.gait import Gait, Piece
from linkwright.errors import InputError
from linkwright.robots.rotations import Array
from linkwright.schema import NonNegative, Positive, Table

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


class GaitTable(Table):
    @abstractmethod
    def gait(self, count: int) -> Gait:
        """The signal for `count` joints."""


class Sine(GaitTable):
    """offset + amplitude·sin(omega·t + phase)."""

    amplitude: Values
    omega: float = 1.0
    phase: Values | None = None
    offset: Values | None = None

    def gait(self, count: int) -> Gait:
        return Gait((self.piece(np.inf, count),))

    def piece(self, duration: float, count: int, where: str = "") -> Piece:
        offset, amplitude, phase = (
            per_joint(where + name, getattr(self, name), count)[None] for name in ("offset", "amplitude", "phase")
        )
        return Piece(duration, offset, np.array([self.omega]), amplitude, phase)


class Wave(GaitTable):
    """offset + amplitude·sin(omega·t − k·lag) in joint k: a wave that travels along any number of joints."""

    amplitude: float
    lag: float
    omega: float = 1.0
    offset: float = 0.0

    def gait(self, count: int) -> Gait:
        same, phase = np.ones((1, count)), -self.lag * np.arange(count, dtype=float)[None]
        return Gait((Piece(np.inf, self.offset * same, np.array([self.omega]), self.amplitude * same, phase),))


class Fourier(GaitTable):
    """offset + Σ cos[k]·cos((k + 1)·omega·t) + sin[k]·sin((k + 1)·omega·t)."""

    omega: float = 1.0
    offset: Values | None = None
    cos: Rows = ()
    sin: Rows = ()

    def gait(self, count: int) -> Gait:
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


class Piecewise(GaitTable):
    """Sines one after another, repeating. Each piece's t counts from the start of the cycle."""

    pieces: Annotated[tuple[SinePiece, ...], Field(min_length=1)]
    blend: NonNegative = 0.0

    def gait(self, count: int) -> Gait:
        pieces, start = [], 0.0
        for index, table in enumerate(self.pieces):
            pieces.append(table.piece(np.inf, count, f"pieces.{index}.").part(start, table.duration))
            start += table.duration
        if self.blend >= min(piece.duration for piece in pieces):
            raise InputError("blend: is as long as a piece; shorten it")
        return Gait(tuple(pieces)).blended(self.blend) if self.blend else Gait(tuple(pieces))


class Waypoints(GaitTable):
    """Straight lines between points, each travelled with minimum jerk, so the joints stop at every corner."""

    points: Annotated[Rows, Field(min_length=1)]
    times: Values
    repeat: bool = False

    def gait(self, count: int) -> Gait:
        points = self.checked_points(count)
        states = [np.vstack([point, np.zeros((2, count))]) for point in points]
        legs = zip(np.diff(self.times), pairwise(states), strict=True)
        return self.finish([Piece.quintic(duration, *ends) for duration, ends in legs], points)

    def checked_points(self, count: int) -> Array:
        if len(self.times) != len(self.points) or self.times[0] != 0 or np.any(np.diff(self.times) <= 0):
            raise InputError(f"times: give {len(self.points)} increasing times, one for each point, starting at 0")
        if self.repeat and (len(self.points) < 2 or self.points[0] != self.points[-1]):
            raise InputError("points: a repeating gait must end where it starts; add the first point again")
        return per_joint_rows("points", self.points, count)

    def finish(self, pieces: list[Piece], points: Array) -> Gait:
        return Gait(tuple(pieces if self.repeat else [*pieces, Piece.polynomial(np.inf, points[-1:])]))


GAITS: dict[str, Any] = {"sine": Sine, "wave": Wave, "fourier": Fourier, "piecewise": Piecewise, "waypoints": Waypoints}
