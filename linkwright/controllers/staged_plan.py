"""Planning the constant torques of a cycle of stages, a few pieces ahead."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from linkwright.controllers.adaptive_dynamics import AdaptiveDynamics
from linkwright.controllers.constant_torques import ConstantTorqueFit, PiecewiseMotion, gauss_rule
from linkwright.controllers.state import State
from linkwright.core.arrays import Array

_HORIZON = 3  # pieces; two can reach any state, and the third lets them correct an error gently
_POINTS_IN_A_STAGE = 12
_STAGE_END = 100.0  # the weight of its error, beside 1 for the positions within a piece and the speeds at its end
_UNMET_STAGE_END = 3.0
_MET = 0.02  # a miss, as a fraction of the longest travel


class PlannedPiece(NamedTuple):
    """A constant torque, and where it should take the driven joints."""

    torque: Array
    duration: float
    end: Array
    """The positions, speeds and accelerations at its end, of shape (3, joints)."""


class StagePlanner:
    """Chooses the torque of each piece in turn, by model predictive control about a reference cycle.

    With two or more pieces a stage, the reference runs along the straight line to each stage's end, speeding up and
    then braking to rest. One torque cannot both start and stop a joint. The reference is then the periodic motion under
    one torque a stage that comes nearest to the stages' ends, and the stages' durations are unknowns too.
    """

    def __init__(self, ends: Array, stage_time: float, pieces: int, period: float, dynamics: AdaptiveDynamics) -> None:
        self._dynamics = dynamics
        self._is_one_piece = pieces == 1
        self._length = longest_travel(ends)
        self._time = stage_time / pieces
        # Pieces last whole control periods, so that they can end when they should.
        durations = period * np.diff(np.round(np.arange(pieces + 1) * self._time / period)).astype(float)
        points = max(2, math.ceil(_POINTS_IN_A_STAGE / pieces))
        _, self._shares, _ = gauss_rule(points)
        self._lines = _straight_lines(ends, durations, points)
        self._weights = np.zeros(self._lines.samples.shape[:3])
        self._weights[:, :-1, 0] = np.sqrt(self._shares)
        self._weights[:, -1, 1] = 1.0
        self._weights[pieces - 1 :: pieces, -1, 0] = _STAGE_END
        self._reference = self._lines
        self._cycle_end_weights = [_STAGE_END, _UNMET_STAGE_END]

    def plan(self, state: State, number: int) -> PlannedPiece:
        """Plan from `state`, at the start of the piece with this number in the cycle, and return that piece."""
        efforts = partial(self._dynamics.efforts, state)
        if self._is_one_piece:
            self._find_periodic_reference(efforts)
        reference = self._reference
        ahead = (number + np.arange(_HORIZON)) % len(reference.durations)
        # The search starts on the reference, and its steps move the start to where the joints are.
        on_reference = reference.samples[number - 1, -1, :2]
        guess = PiecewiseMotion(on_reference, reference.accelerations[ahead], reference.durations[ahead])
        start = np.array([state.positions, state.speeds])
        durations = guess.durations if self._is_one_piece else None
        wanted, weights = reference.samples[ahead], self._weights[ahead]
        fit = ConstantTorqueFit(efforts, start, wanted, weights, self._length, self._time, durations)
        motion, has_converged = fit.solve(guess)
        if not has_converged:
            state.report("staged: the search for the next torques did not converge; use more `pieces`")
        first = motion.samples[0, :-1]
        torque = self._shares @ (efforts(first) + self._dynamics.friction(first[:, 1]))
        return PlannedPiece(torque, float(motion.durations[0]), motion.samples[0, -1])

    def _find_periodic_reference(self, efforts: Callable[[Array], Array]) -> None:
        """Find the periodic motion for the model as it is now, starting from the last one.

        If none near the lines meets the stages' ends, those are given less weight, for the rest of the run.
        """
        lines = self._lines
        guess = self._reference
        while True:
            weights = self._weights * [1, 0, 0]  # the speeds at the ends are whatever they must be
            weights[:, -1, 0] = self._cycle_end_weights[0]
            fit = ConstantTorqueFit(efforts, None, lines.samples, weights, self._length, self._time, lines.durations)
            cycle, has_converged = fit.solve(guess)
            miss = np.abs(cycle.samples - lines.samples)[:, -1, 0].max() / self._length
            if len(self._cycle_end_weights) == 1 or (has_converged and miss < _MET):
                break
            del self._cycle_end_weights[0]
            guess = lines
        if has_converged:
            self._reference = cycle


def longest_travel(ends: Array) -> float:
    """Return the furthest that any joint has to move in any stage."""
    return float(np.abs(ends - np.roll(ends, 1, axis=0)).max())


def _straight_lines(ends: Array, durations: Array, points: int) -> PiecewiseMotion:
    """Return the cycle that joins the stages' ends from rest to rest. `durations` are those of one stage's pieces."""
    count = len(durations)
    if count == 1:
        phases, _, _ = gauss_rule(points)
        shape = 1 - 2 * phases[None, :-1]
    else:
        sign = np.sign(count - 1 - 2 * np.arange(count))  # the middle one of an odd number coasts
        sizes = sign / np.where(sign > 0, durations[sign > 0].sum(), durations[sign < 0].sum())
        shape = np.repeat(sizes[:, None], points, axis=1)
    distance = PiecewiseMotion(np.zeros((2, 1)), shape[..., None], durations).samples[-1, -1, 0, 0]
    accelerations = np.concatenate([shape[..., None] * line / distance for line in ends - np.roll(ends, 1, axis=0)])
    return PiecewiseMotion(np.array([ends[-1], np.zeros_like(ends[-1])]), accelerations, np.tile(durations, len(ends)))
