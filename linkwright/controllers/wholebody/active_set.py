"""Solving a control step from the constraints that were active in the step before.

Those seldom change, and once they are known the programme is one small linear system. Every answer is tested against
the conditions of optimality, so a wrong guess costs time but cannot give a wrong velocity.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.linear_systems import DenseSystem, SparseSystem
from linkwright.controllers.wholebody.optimality import new_buffers
from linkwright.controllers.wholebody.problem import TOLERANCE, Problem, stack_blocks
from linkwright.core.arrays import Array, Vector

_EMPTY = np.zeros(0)


class StepOptimum(NamedTuple):
    """The solution of a step's programme, with the Lagrange multipliers of the bounds on ν and of the inequalities."""

    velocity: Array
    bound_multipliers: Array
    inequality_multipliers: Array


class ActiveSet:
    """A guess at which bounds, brakes and inequalities of a body's steps are active. At first, none is."""

    def __init__(self, size: int) -> None:
        self._entries, self._trial = new_buffers(size)
        self._dense = DenseSystem(self._entries, self._trial)
        self._sparse: dict[tuple[int, int], SparseSystem] = {}
        """By the numbers of all rows and of the costs' rows."""
        self.assume(np.ones(size), np.zeros(size), np.zeros(0, dtype=bool))

    def assume(self, free: Array, signs: Array, active: NDArray[np.bool_]) -> None:
        """Replace the guess. `free` and `signs` are as in `Entries`, and `active` has one entry for each inequality."""
        self._entries.free[:] = free
        self._entries.signs[:] = signs
        self._active = active
        self._try_sparse = True

    def solve(self, problem: Problem, guesses: int) -> StepOptimum | None:
        """Return the optimum, or None if it is not found within this many guesses, each a correction of the last."""
        matrices = problem._cost_matrices.copy()
        values = problem._cost_targets.copy()
        cost_count = sum(map(len, values))
        for _, block_matrix, block_values in problem.equalities:
            matrices.append(block_matrix)
            values.append(block_values)
        if not (matrices and problem._joint_weight > 0 and problem.l1_weight >= 0):
            return None
        lower, upper, targets, weights, _, _ = self._entries
        lower[:] = problem.lower
        upper[:] = problem.upper
        targets[:] = problem._weighted_joint_targets
        weights[0] = problem._joint_weight
        weights[1] = problem.l1_weight
        if problem.inequalities:
            return self._solve_with_inequalities(problem, matrices, values, cost_count, guesses)

        velocity, bound_multipliers, error, next_free, next_signs = self._trial
        for _ in range(guesses):
            self._try_sparse = self._try_sparse and self._solve_sparse(problem.body, matrices, values, cost_count)
            if not self._try_sparse and self._dense.solve(matrices, values, cost_count) is None:
                break
            if error[0] <= TOLERANCE:
                return StepOptimum(velocity.copy(), bound_multipliers.copy(), _EMPTY)
            self.assume(next_free, next_signs, self._active)
        return None

    def _solve_sparse(self, body: Body, matrices: list[Array], values: list[Vector], cost_count: int) -> bool:
        key = sum(map(len, values)), cost_count
        system = self._sparse.get(key)
        if system and system.solve(matrices, values):
            return True
        if system and not system.is_outdated:
            return False
        system = self._sparse[key] = SparseSystem(body, self._entries, self._trial, matrices, cost_count)
        return system.solve(matrices, values)

    def _solve_with_inequalities(
        self, problem: Problem, matrices: list[Array], values: list[Vector], cost_count: int, guesses: int
    ) -> StepOptimum | None:
        """Inequalities come and go, and each arrangement of rows would have to be compiled, so the system is dense."""
        matrix, limits = map(np.asarray, stack_blocks(problem.inequalities, problem.body.size))
        if len(self._active) != len(limits):
            self._active = np.zeros(len(limits), dtype=bool)
        velocity, bound_multipliers, error, next_free, next_signs = self._trial
        for _ in range(guesses):
            (rows,) = self._active.nonzero()
            multipliers = self._dense.solve([*matrices, matrix.take(rows, 0)], [*values, limits[rows]], cost_count)
            if multipliers is None:
                break
            inequality_multipliers = np.zeros(len(limits))
            inequality_multipliers[rows] = problem._joint_weight * multipliers[len(multipliers) - len(rows) :]
            # Every inequality must be met, which one with a NaN is not, and an active one must push rather than pull.
            is_right = (matrix.dot(velocity) - limits <= TOLERANCE) & (inequality_multipliers >= 0)
            if error[0] <= TOLERANCE and np.count_nonzero(is_right) == len(is_right):
                return StepOptimum(velocity.copy(), bound_multipliers.copy(), inequality_multipliers)
            self.assume(next_free, next_signs, self._active ^ ~is_right)  # each wrong guess is reversed
        return None
