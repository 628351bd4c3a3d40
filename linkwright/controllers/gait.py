"""Gaits: signals of time for several joints, made of pieces that are each a polynomial plus sinusoids."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count
from math import factorial, perm

import casadi as ca
import numpy as np
from numpy.polynomial import polynomial
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array, frozen

_SLOWEST_OMEGA = 1e-8  # rad/s. A slower sinusoid is integrated as a constant, since dividing by omega loses more.


def fourier_basis(phases: Array, order: int, derivative: int = 0) -> Array:
    """Return 1, the cosines and the sines up to `order`, or a derivative of them, shape (phases, 2·order + 1)."""
    k = np.arange(1, order + 1)
    waves = (1j * k) ** derivative * np.exp(1j * np.outer(phases, k))
    constant = np.full(len(phases), 0.0 if derivative else 1.0)
    return np.column_stack([constant, waves.real, waves.imag])


@cache
def _no_waves(joints: int) -> tuple[Array, Array, Array]:
    """Return empty `omega`, `amplitude` and `phase`, cached because a sampled controller makes a piece each period."""
    return frozen(np.zeros(0)), frozen(np.zeros((0, joints))), frozen(np.zeros((0, joints)))


@dataclass(frozen=True, eq=False)
class Piece:
    """One smooth piece of a gait.

    Its value is Σ powers[k]·sᵏ + Σ amplitude[k]·sin(omega[k]·s + phase[k]), where s is the time since the piece began.

    For a batch of gaits, all four arrays have the same further axes in front. Only `shifted`, `combined`,
    `integrated` and `GaitLayout.pack` take such a piece.
    """

    duration: float
    """How long the piece lasts, in s; infinite if it never ends."""
    powers: Array
    """The polynomial's coefficients, constant first, of shape (degree + 1, joints)."""
    omega: Array
    """The sinusoids' frequencies in rad/s, of shape (waves,)."""
    amplitude: Array
    """The sinusoids' amplitudes, of shape (waves, joints)."""
    phase: Array
    """The sinusoids' phases in rad, of shape (waves, joints)."""

    def __post_init__(self) -> None:
        for name in ("powers", "omega", "amplitude", "phase"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @staticmethod
    def polynomial(duration: float, powers: ArrayLike) -> Piece:
        """Return a piece without sinusoids."""
        powers = np.asarray(powers, dtype=float)
        return Piece(duration, powers, *_no_waves(powers.shape[1]))

    @staticmethod
    def quintic(duration: float, start: ArrayLike, end: ArrayLike) -> Piece:
        """Return the minimum-jerk piece between two states, each with rows of position, speed and acceleration."""
        scale = duration ** np.arange(6.0)[:, None]  # the conditions are written for a duration of 1
        at_start = [[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 2, 0, 0, 0]]
        at_end = [[1, 1, 1, 1, 1, 1], [0, 1, 2, 3, 4, 5], [0, 0, 2, 6, 12, 20]]
        boundary_values = np.vstack([np.asarray(start) * scale[:3], np.asarray(end) * scale[:3]])
        return Piece.polynomial(duration, np.linalg.solve(at_start + at_end, boundary_values) / scale)

    def at(self, elapsed: ArrayLike, order: int = 0) -> Array:
        """Return the derivative of the given order at `elapsed` seconds, with the joints along the last axis."""
        s = np.asarray(elapsed, dtype=float)[..., None]
        total = np.zeros((*s.shape[:-1], self.powers.shape[1]))
        for power in reversed(range(order, len(self.powers))):
            total = total * s + perm(power, order) * self.powers[power]
        if not len(self.omega):
            return total
        angles = (self.omega * s)[..., None] + self.phase
        sinusoid = np.cos if order % 2 else np.sin  # the derivatives of sin are cos, −sin, −cos, sin and so on
        wave = sinusoid(angles) * (-1) ** (order // 2)
        return total + (self.amplitude * self.omega[:, None] ** order * wave).sum(axis=-2)

    def state(self, elapsed: float) -> Array:
        """Return the position, speed and acceleration at `elapsed` seconds, of shape (3, joints)."""
        (total, *lower_powers), amplitudes = self._state_coefficients
        for coefficients in lower_powers:
            total = total * elapsed + coefficients
        if not len(self.omega):
            return total + 0.0
        angles = (self.omega * elapsed)[:, None] + self.phase
        sines = np.sin(angles)
        return total + np.add.reduce(amplitudes * (sines, np.cos(angles), sines), axis=1)

    @cached_property
    def _state_coefficients(self) -> tuple[list[Array], Array]:
        """The polynomial's coefficients, highest first, and the amplitudes, each with a row for each derivative.

        A servo asks for the `state` in every control period, and these give all three rows at once.
        """
        powers = np.zeros((len(self.powers), 3, self.powers.shape[1]))
        for order in range(3):
            for power in range(order, len(self.powers)):
                powers[power - order, order] = perm(power, order) * self.powers[power]
        omega = self.omega[:, None]
        return list(powers[::-1]), np.array([self.amplitude, self.amplitude * omega, -self.amplitude * omega**2])

    def segment(self, start: float, duration: float) -> Piece:
        """Return the same signal from `start` seconds on, as a piece of its own."""
        powers = [  # the Taylor coefficients at `start`
            polynomial.polyval(start, polynomial.polyder(self.powers, order)) / factorial(order)
            for order in range(len(self.powers))
        ]
        return Piece(duration, np.array(powers), self.omega, self.amplitude, self.phase + self.omega[:, None] * start)

    def shifted(self, offset: Array) -> Piece:
        """Return the same signal with a constant added to each joint's."""
        powers = self.powers.copy()
        powers[..., 0, :] += offset
        return replace(self, powers=powers)

    def combined(self, patterns: Array) -> Piece:
        """Return the piece whose signals are this one's times a matrix, which has a row for each of them."""
        # Not `@`, whose rounding depends on the size of a batch.
        powers, sines, cosines = (
            sum(part[..., row, None] * pattern for row, pattern in enumerate(patterns))
            for part in (self.powers, self.amplitude * np.cos(self.phase), self.amplitude * np.sin(self.phase))
        )
        return Piece(
            self.duration, np.asarray(powers), self.omega, np.hypot(sines, cosines), np.arctan2(cosines, sines)
        )

    def integrated(self, selected: NDArray[np.bool_], start: Array) -> Piece:
        """Return the piece with the signals of the `selected` joints replaced by their integrals from `start`."""
        is_flat = np.abs(self.omega[..., None]) < _SLOWEST_OMEGA
        powers = self.shifted((is_flat * self.amplitude * np.sin(self.phase)).sum(axis=-2)).powers
        amplitude = self.amplitude / np.where(is_flat, np.inf, self.omega[..., None])
        constant = (start + (amplitude * np.cos(self.phase)).sum(axis=-2))[..., None, :]
        integral = np.concatenate([constant, powers / np.arange(1, powers.shape[-2] + 1)[:, None]], axis=-2)
        return Piece(
            self.duration,
            np.where(selected, integral, np.concatenate([self.powers, np.zeros_like(constant)], axis=-2)),
            self.omega,
            np.where(selected, amplitude, self.amplitude),
            np.where(selected, self.phase - np.pi / 2, self.phase),
        )


@dataclass(frozen=True)
class GaitLayout:
    """The dimensions of a gait's coefficients. Gaits of one layout share their compiled equations."""

    joints: int
    powers: int
    """The most polynomial coefficients that a piece has for each joint."""
    waves: int
    """The most sinusoids that a piece has."""

    def pack(self, piece: Piece) -> Array:
        """Return a piece's coefficients, padded with zeros, in the order of the vector that `symbolic` returns."""
        *batch, wave_count = piece.omega.shape
        powers = np.zeros((*batch, self.powers, self.joints))
        waves = np.zeros((*batch, self.waves, 1 + 2 * self.joints))
        powers[..., : piece.powers.shape[-2], :] = piece.powers
        if wave_count:
            waves[..., :wave_count, :] = np.concatenate([piece.omega[..., None], piece.amplitude, piece.phase], axis=-1)
        return np.concatenate([powers.reshape(*batch, -1), waves.reshape(*batch, -1)], axis=-1)

    def frequencies(self, coefficients: ca.SX) -> ca.SX:
        """Return the sinusoids' omegas, from a vector that begins with the coefficients."""
        first = self.powers * self.joints
        return coefficients[[first + wave * (1 + 2 * self.joints) for wave in range(self.waves)], 0]

    def symbolic(self, elapsed: ca.SX) -> tuple[ca.SX, list[ca.SX]]:
        """Return a symbolic vector of coefficients, and the signal and its first two derivatives in terms of it."""
        powers = ca.SX.sym("power", self.joints, self.powers)
        waves = ca.SX.sym("wave", 1 + 2 * self.joints, self.waves)
        amplitude_rows = slice(1, 1 + self.joints)
        phase_rows = slice(1 + self.joints, None)
        signal = ca.SX.zeros(self.joints)
        for column in reversed(range(self.powers)):
            signal = signal * elapsed + powers[:, column]
        for k in range(self.waves):
            omega = waves[0, k]
            signal += waves[amplitude_rows, k] * ca.sin(omega * elapsed + waves[phase_rows, k])
        speed = ca.jacobian(signal, elapsed)
        return ca.vertcat(ca.vec(powers), ca.vec(waves)), [signal, speed, ca.jacobian(speed, elapsed)]


@dataclass(frozen=True, eq=False)
class Gait:
    """A signal made of pieces one after another. It repeats for ever, unless its last piece never ends."""

    pieces: tuple[Piece, ...]
    drift: Array | None = None
    """How much further each joint's signal is in each repeat than in the one before, as the integral of a speed is."""
    cycles: float = np.inf
    """The number of periods after which a `stopped` gait holds still; infinite for any other."""

    @cached_property
    def starts(self) -> Array:
        """The time at which each piece begins, followed by the time at which the last one ends."""
        return frozen(np.cumsum([0.0, *(piece.duration for piece in self.pieces)]))

    @cached_property
    def _start_times(self) -> list[float]:
        """`starts` as plain floats, which are quicker one at a time."""
        return self.starts.tolist()

    @cached_property
    def form(self) -> GaitLayout:
        """The smallest layout that holds every piece."""
        powers = max(len(piece.powers) for piece in self.pieces)
        waves = max(len(piece.omega) for piece in self.pieces)
        return GaitLayout(self.pieces[0].powers.shape[1], powers, waves)

    @property
    def period(self) -> float:
        """The length of one cycle, or infinity. For a sum of sinusoids it is the period of the slowest."""
        if np.isfinite(self.cycles):
            return float(self.starts[-2] / self.cycles)
        omega = np.abs(self.pieces[0].omega)
        if len(self.pieces) == 1 and np.isinf(self.starts[-1]) and omega.any():
            return float(2 * np.pi / omega[omega > 0].min())
        return float(self.starts[-1])

    @property
    def time_scale(self) -> float:
        """The period of the fastest sinusoid or, if there is none, twice the duration of the shortest piece."""
        periods = [2 * np.pi / abs(omega) for piece in self.pieces for omega in piece.omega if omega]
        if periods:
            return min(periods)
        return min(2 * piece.duration for piece in self.pieces)

    def spans(self, duration: float) -> Iterator[tuple[float, float, Piece]]:
        """Yield (start, end, piece) from time zero up to `duration`. The starts are the gait's breakpoints."""
        starts = self._start_times
        in_cycle = list(zip(self.pieces, starts, starts[1:], strict=False))
        for cycle in count():
            origin = cycle * starts[-1] if cycle else 0.0
            for piece, start, end in in_cycle:
                piece = self._in_cycle(piece, cycle)
                if origin + end >= duration * (1 - 1e-9):  # leave no sliver after a duration typed to ten digits
                    yield origin + start, duration, piece
                    return
                yield origin + start, origin + end, piece

    def _in_cycle(self, piece: Piece, cycle: float) -> Piece:
        """Return one of the pieces as it is after that many whole cycles."""
        return piece.shifted(cycle * self.drift) if cycle and self.drift is not None else piece

    def is_constant(self, columns: list[int]) -> bool:
        """Return whether the gait is a single piece that holds one value in each of these joints."""
        first = self.pieces[0]
        return len(self.pieces) == 1 and not (first.powers[1:, columns].any() or first.amplitude[:, columns].any())

    def at(self, times: Array, order: int = 0) -> Array:
        """Return the derivative of the given order, with one row for each of the increasing `times`."""
        values = np.zeros((len(times), self.form.joints))
        for start, end, piece in self.spans(times[-1]):
            rows = slice(np.searchsorted(times, start), np.searchsorted(times, end, "right"))
            values[rows] = piece.at(times[rows] - start, order)
        return values

    def locate(self, time: float) -> tuple[Piece, float]:
        """Return the piece that applies at `time`, and the time since that piece began."""
        starts = self._start_times
        cycle, time = divmod(time, starts[-1])
        index = bisect_right(starts, time) - 1
        return self._in_cycle(self.pieces[index], cycle), time - starts[index]

    def state(self, time: float) -> Array:
        """Return the position, speed and acceleration at one time, of shape (3, joints)."""
        piece, elapsed = self.locate(time)
        return piece.state(elapsed)

    def integrated(self, selected: NDArray[np.bool_], start: Array) -> Gait:
        """Return the gait with the signals of the `selected` joints replaced by their integrals from `start`."""
        pieces = []
        reached = start
        for piece in self.pieces:
            pieces.append(piece.integrated(selected, reached))
            if np.isinf(piece.duration):
                return Gait(tuple(pieces))
            reached = pieces[-1].at(piece.duration)
        return Gait(tuple(pieces), frozen(np.where(selected, reached - start, 0.0)))

    def combined(self, patterns: Array) -> Gait:
        """Return the gait whose signals are this one's times a matrix, which has a row for each of them."""
        drift = None if self.drift is None else frozen(self.drift @ patterns)
        return replace(self, pieces=tuple(piece.combined(patterns) for piece in self.pieces), drift=drift)

    def stopped(self, cycles: int, holds: NDArray[np.bool_]) -> Gait:
        """Return so many cycles of this repeating gait, after which signals stay if `holds` selects them, or are 0."""
        if np.isinf(self.starts[-1]):
            pieces = [replace(self.pieces[0], duration=cycles * self.period)]
        else:
            pieces = [self._in_cycle(piece, cycle) for cycle in range(cycles) for piece in self.pieces]
        last = np.where(holds, pieces[-1].at(pieces[-1].duration), 0.0)
        return Gait((*pieces, Piece.polynomial(np.inf, last[None])), cycles=cycles)

    def blended(self, width: float) -> Gait:
        """Return this repeating gait with a quintic over the `width` seconds around each junction of two pieces."""
        half = width / 2
        pieces = []
        for piece, following in zip(self.pieces, self.pieces[1:] + self.pieces[:1], strict=True):
            pieces.append(piece.segment(half, piece.duration - width))
            pieces.append(Piece.quintic(width, piece.state(piece.duration - half), following.state(half)))
        last = pieces.pop()  # it straddles the start of the cycle
        return Gait((last.segment(half, half), *pieces, last.segment(0.0, half)))
