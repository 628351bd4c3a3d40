"""Following many balances of dry friction at once, from speeds at which it is viscous to those at which it is not.

The unknown z is a velocity per unit speed of the joints. It is nearly linear in the inverse of that speed, also where a
link sticks, which gives the first guess of each stage. Newton's method then solves the stage.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array

Rows = NDArray[np.intp]
ForceAndSlopes = Callable[[Rows, Array, Array], list[Array]]
"""From some rows, their speeds and their z, to the force, and its derivatives by z and by a factor of all speeds."""

_SPEED_UP = 30.0  # the most from one stage to the next
_PATIENCE = 10  # iterations, after which a stage is replaced by a nearer one
_MAX_ITERATIONS = 600
_TOLERANCE = 1e-9  # of Newton's last step, which leaves a far smaller error
_ROUNDED_TOLERANCE = 1e-6  # the same where friction hardly resists some motion, so that rounding moves the solution


class Continuation:
    """Takes each of `count` rows, with `size` unknowns, from the speed `slowest` to `fastest` at its own pace."""

    def __init__(self, equations: ForceAndSlopes, count: int, size: int, slowest: float, fastest: float) -> None:
        self._equations = equations
        self._slowest = slowest
        self._fastest = fastest
        self.z = np.zeros((count, size))
        self._speed = np.full(count, slowest)
        self._tries = np.zeros(count)
        # The last stage that was solved: its speed, its z, and the derivative of that by the inverse of the speed.
        self._reached = np.full(count, slowest)
        self._solution = np.zeros((count, size))
        self._slope = np.zeros((count, size))
        # The last step, and the force along it at its start.
        self._step = np.zeros((count, size))
        self._pull = np.zeros(count)

    def run(self, rows: Rows) -> Rows:
        """Solve these rows, and return those for which no solution was found."""
        for iteration in range(_MAX_ITERATIONS):
            if not len(rows):
                break
            rows = self._iterate(rows, _TOLERANCE if 2 * iteration < _MAX_ITERATIONS else _ROUNDED_TOLERANCE)
        return rows

    def _iterate(self, rows: Rows, tolerance: float) -> Rows:
        speed = self._speed[rows]
        force, by_z, by_factor = self._equations(rows, speed, self.z[rows])
        step, slope = np.moveaxis(solve_rows(by_z, np.concatenate([-force, by_factor], axis=-1)), -1, 0)
        # Drag that differs along and across a link can fold the curve of solutions. Beyond a fold, Newton's step leads
        # back to it, and the opposite step leads on to the next stable solution (Branin's method).
        is_unstable = np.linalg.det(-by_z) < -1e-12 * np.abs(np.einsum("kii->ki", by_z).prod(axis=1))
        step /= np.where(is_unstable, -speed, speed)[:, None]
        size = np.abs(step).max(axis=1) / (np.abs(self.z[rows]).max(axis=1) + 1)
        is_last = speed >= self._fastest
        # Short of the end, it is enough to be well within the creep speed of the solution.
        is_solved = size <= np.where(is_last, tolerance, np.minimum(1e-3, self._slowest / speed))
        self._advance(rows, force[..., 0], step / np.maximum(size, 1)[:, None], is_solved)

        ahead = rows[is_solved & ~is_last]
        ratio = self._speed[ahead] / self._reached[ahead]
        self._reached[ahead] = self._speed[ahead]
        self._solution[ahead] = self.z[ahead]
        self._slope[ahead] = slope[is_solved & ~is_last]
        self._begin_stage(ahead, np.where(ratio > 1, np.minimum(ratio**2, _SPEED_UP), _SPEED_UP))

        self._tries[rows] += 1
        stuck = rows[~is_solved & (self._tries[rows] > _PATIENCE) & (speed > 1.2 * self._reached[rows])]
        self._begin_stage(stuck, (self._speed[stuck] / self._reached[stuck]) ** (1 / 3))
        return rows[~(is_solved & is_last)]

    def _advance(self, rows: Rows, force: Array, step: Array, is_solved: NDArray[np.bool_]) -> None:
        """Take Newton's step or, where the force along the last one has turned well against it, shorten that one."""
        before, now = self._pull[rows], (force * self._step[rows]).sum(axis=1)
        has_overshot = ~is_solved & (before > 0) & (now < -0.3 * before)
        back, on = rows[has_overshot], rows[~has_overshot]
        kept = (before[has_overshot] / (before - now)[has_overshot]).clip(0.1, 0.5)
        self.z[back] -= (1 - kept[:, None]) * self._step[back]
        self._step[back] *= kept[:, None]
        self._pull[back] *= kept
        self._step[on] = step[~has_overshot]
        self._pull[on] = (force * step).sum(axis=1)[~has_overshot]
        self.z[on] += self._step[on]

    def _begin_stage(self, rows: Rows, ratios: Array) -> None:
        self._speed[rows] = np.minimum(self._reached[rows] * ratios, self._fastest)
        change = 1 / self._speed[rows] - 1 / self._reached[rows]
        self.z[rows] = self._solution[rows] + self._slope[rows] * change[:, None]
        self._tries[rows] = 0
        self._pull[rows] = 0


def solve_rows(matrices: Array, right_sides: Array) -> Array:
    """Solve a system for each row. A tiny diagonal holds still what no friction resists, such as a rod's spin."""
    diagonals = np.abs(np.einsum("kii->ki", matrices))
    tiny = 1e-14 * diagonals + 1e-20 * diagonals.sum(axis=1, keepdims=True) + 1e-200
    return np.linalg.solve(matrices - tiny[..., None] * np.eye(matrices.shape[1]), right_sides)
