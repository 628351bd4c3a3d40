"""Signals of time for several joints: pieces that are each a polynomial plus sinusoids."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from math import perm

import casadi as ca
import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array, frozen


@cache
def _no_waves(joints: int) -> tuple[Array, Array, Array]:
    """Shared, since a sampled controller makes a piece in every period."""
    return frozen(np.zeros(0)), frozen(np.zeros((0, joints))), frozen(np.zeros((0, joints)))


@dataclass(frozen=True, eq=False)
class Piece:
    """Σ powers[k]·sᵏ + Σ amplitude[k]·sin(omega[k]·s + phase[k]), where s is the time since the piece began.

    `powers` is (degree + 1, joints), `omega` is (waves,), and `amplitude` and `phase` are (waves, joints).
    """

    duration: float
    powers: Array
    omega: Array
    amplitude: Array
    phase: Array

    def __post_init__(self) -> None:
        for name in ("powers", "omega", "amplitude", "phase"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @staticmethod
    def polynomial(duration: float, powers: ArrayLike) -> Piece:
        powers = np.asarray(powers, dtype=float)
        return Piece(duration, powers, *_no_waves(powers.shape[1]))

    @staticmethod
    def quintic(duration: float, start: ArrayLike, end: ArrayLike) -> Piece:
        """The piece of least jerk between two (position, speed, acceleration) triples."""
        scale = duration ** np.arange(6.0)[:, None]
        conditions = [[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 2, 0, 0, 0]]
        conditions += [[1, 1, 1, 1, 1, 1], [0, 1, 2, 3, 4, 5], [0, 0, 2, 6, 12, 20]]
        ends = np.vstack([np.asarray(start) * scale[:3], np.asarray(end) * scale[:3]])
        return Piece.polynomial(duration, np.linalg.solve(conditions, ends) / scale)

    def at(self, elapsed: ArrayLike, order: int = 0) -> Array:
        """The derivative of the given order, with joints along the last axis."""
        s = np.asarray(elapsed, dtype=float)[..., None]
        total = np.zeros((*s.shape[:-1], self.powers.shape[1]))
        for power in reversed(range(order, len(self.powers))):
            total = total * s + perm(power, order) * self.powers[power]
        if not len(self.omega):
            return total
        angles = (self.omega * s)[..., None] + self.phase
        wave = (np.sin, np.cos)[order % 2](angles) * (-1) ** (order // 2)
        return total + (self.amplitude * self.omega[:, None] ** order * wave).sum(axis=-2)

    def state(self, elapsed: float) -> Array:
        """Position, speed and acceleration, as rows."""
        return np.array([self.at(elapsed, order) for order in range(3)])

    def part(self, start: float, duration: float) -> Piece:
        """The same signal from `start` on, as a piece of its own."""
        powers, factorial = [], 1
        for order in range(len(self.powers)):
            powers.append(polynomial.polyval(start, polynomial.polyder(self.powers, order)) / factorial)
            factorial *= order + 1
        return Piece(duration, np.array(powers), self.omega, self.amplitude, self.phase + self.omega[:, None] * start)


@dataclass(frozen=True)
class Form:
    """The shape of a gait's coefficients. Gaits of one form share their compiled equations."""

    joints: int
    powers: int
    waves: int

    def pack(self, piece: Piece) -> Array:
        """A piece's coefficients as the vector that `symbolic` takes."""
        powers, waves = np.zeros((self.powers, self.joints)), np.zeros((self.waves, 1 + 2 * self.joints))
        powers[: len(piece.powers)] = piece.powers
        waves[: len(piece.omega)] = np.column_stack([piece.omega, piece.amplitude, piece.phase])
        return np.concatenate([powers.ravel(), waves.ravel()])

    def symbolic(self, elapsed: ca.SX) -> tuple[ca.SX, list[ca.SX]]:
        """A vector of coefficients, and (r, ṙ, r̈) in terms of it."""
        n = self.joints
        powers, waves = ca.SX.sym("power", n, self.powers), ca.SX.sym("wave", 1 + 2 * n, self.waves)
        signal = ca.SX.zeros(n)
        for column in reversed(range(self.powers)):
            signal = signal * elapsed + powers[:, column]
        for k in range(self.waves):
            signal += waves[1 : 1 + n, k] * ca.sin(waves[0, k] * elapsed + waves[1 + n :, k])
        speed = ca.jacobian(signal, elapsed)
        return ca.vertcat(ca.vec(powers), ca.vec(waves)), [signal, speed, ca.jacobian(speed, elapsed)]


@dataclass(frozen=True, eq=False)
class Gait:
    """Pieces one after another, repeated for ever unless the last is endless."""

    pieces: tuple[Piece, ...]

    @cached_property
    def starts(self) -> Array:
        """When each piece begins, then when the last one ends."""
        return frozen(np.cumsum([0.0, *(piece.duration for piece in self.pieces)]))

    @cached_property
    def form(self) -> Form:
        powers, waves = (max(len(getattr(piece, name)) for piece in self.pieces) for name in ("powers", "omega"))
        return Form(self.pieces[0].powers.shape[1], powers, waves)

    @property
    def period(self) -> float:
        """After how long the gait repeats; infinite if it never does."""
        omega = np.abs(self.pieces[0].omega)
        waves = len(self.pieces) == 1 and np.isinf(self.starts[-1]) and omega.any()
        return float(2 * np.pi / omega[omega > 0].min() if waves else self.starts[-1])

    @property
    def time_scale(self) -> float:
        """The period of the fastest thing in the gait. A polynomial piece counts as half a period."""
        periods = [2 * np.pi / abs(omega) for piece in self.pieces for omega in piece.omega if omega]
        return min([*periods, *(2 * piece.duration for piece in self.pieces if not periods)])

    def spans(self, duration: float) -> Iterator[tuple[float, float, Piece]]:
        """(start, end, piece) up to `duration`. The starts are the gait's breakpoints."""
        for cycle in count():
            origin = cycle * self.starts[-1] if cycle else 0.0
            for piece, start, end in zip(self.pieces, origin + self.starts, origin + self.starts[1:], strict=False):
                if end >= duration * (1 - 1e-9):  # leave no sliver after a duration typed to ten digits
                    yield float(start), duration, piece
                    return
                yield float(start), float(end), piece

    @property
    def is_constant(self) -> bool:
        return len(self.pieces) == 1 and self.form.powers == 1 and not self.pieces[0].amplitude.any()

    def at(self, times: Array, order: int = 0) -> Array:
        """A derivative of the signal, with one row for each of the increasing `times`."""
        values = np.zeros((len(times), self.form.joints))
        for start, end, piece in self.spans(times[-1]):
            rows = slice(np.searchsorted(times, start), np.searchsorted(times, end, "right"))
            values[rows] = piece.at(times[rows] - start, order)
        return values

    def locate(self, time: float) -> tuple[Piece, float]:
        """The piece in force at `time`, and how long it has been."""
        time %= self.starts[-1]
        index = int(np.searchsorted(self.starts, time, side="right")) - 1
        return self.pieces[index], time - self.starts[index]

    def state(self, time: float) -> Array:
        """Position, speed and acceleration at one time, as rows."""
        piece, elapsed = self.locate(time)
        return piece.state(elapsed)

    def blended(self, width: float) -> Gait:
        """This repeating gait with each kink replaced by a quintic over `width` seconds around it."""
        half = width / 2
        pieces = []
        for piece, following in zip(self.pieces, self.pieces[1:] + self.pieces[:1], strict=True):
            pieces.append(piece.part(half, piece.duration - width))
            pieces.append(Piece.quintic(width, piece.state(piece.duration - half), following.state(half)))
        last = pieces.pop()  # it straddles the start of the cycle
        return Gait((last.part(half, half), *pieces, last.part(0.0, half)))
