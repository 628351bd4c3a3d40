"""Two ways to solve the linear equations of `optimality` for one guess at the active set.

Both eliminate ν, which leaves (A·F·Aᵀ + D)·μ = A·ν₀ − b, and both put their answer back into the equations to test it.
"""

import math
from functools import lru_cache

import casadi as ca
import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dgesv

from linkwright.controllers.wholebody.body import JOINTS, ROOT, ROOT_DOFS, Body
from linkwright.controllers.wholebody.optimality import Entries, Trial, entry_functions
from linkwright.controllers.wholebody.problem import TOLERANCE
from linkwright.core.arrays import Array, Vector
from linkwright.core.casadi_functions import Buffered

_LEAST_PIVOT = 1e-8  # below this, the rows repeat each other, or nothing decides the root's motion
_MOST_ROWS = 2  # for each entry of ν; with more, the dense system takes longer than a solve from scratch
_MOST_PRODUCTS = 4000  # in A·F·Aᵀ; with more, the sparse system takes too long to compile


class DenseSystem:
    """Solves for any rows, with LAPACK. It reads `entries` and writes `trial`.

    The root's twist is given the weight w like the joints, and six more rows, with D = −1, take that off again.
    """

    def __init__(self, entries: Entries, trial: Trial) -> None:
        size = len(entries.free)
        start_function, trial_function = entry_functions(size)
        self._entries = entries
        self._start = Buffered(start_function, entries)
        self._trial = Buffered(trial_function, [*self._start.outputs, *entries], trial)
        self._root_rows = np.eye(ROOT_DOFS, size)
        self._root_values = np.zeros(ROOT_DOFS)
        self._diagonal_key = 0, 0, 0.0

    def solve(self, matrices: list[Array], targets: list[Vector], cost_count: int) -> Array | None:
        """Return μ for these blocks of A and b, whose first `cost_count` rows are costs, or None if it is unsound."""
        matrix = np.concatenate([*matrices, self._root_rows])
        values = np.concatenate([*targets, self._root_values])
        self._start.run()
        push, start = self._trial.inputs[:2]
        if len(values) > _MOST_ROWS * len(start) + ROOT_DOFS or not math.isfinite(
            values.dot(values) + start.dot(start)
        ):
            return None
        diagonal = self._diagonal(len(values), cost_count)
        system = dgemm(1.0, (matrix * self._entries.free).T, matrix.T, 1.0, diagonal, True)  # transposing the first
        factors, _, multipliers, _ = dgesv(system, matrix.dot(start) - values, True, True)  # in place
        pivots = abs(factors.diagonal())
        if not pivots[pivots.argmin()] > _LEAST_PIVOT:
            return None
        push[:] = multipliers.dot(matrix)
        self._trial.run()
        residuals = matrix.dot(self._trial.outputs[0]) - values - diagonal.dot(multipliers)
        return multipliers[:-ROOT_DOFS] if residuals.dot(residuals) <= TOLERANCE**2 else None

    def _diagonal(self, row_count: int, cost_count: int) -> Array:
        """Return the matrix D."""
        weight = self._entries.weights.item(0)
        if (row_count, cost_count, weight) != self._diagonal_key:
            self._diagonal_key = row_count, cost_count, weight
            diagonal = np.zeros(row_count)
            diagonal[:cost_count] = weight
            diagonal[-ROOT_DOFS:] = -1.0
            self._diagonal_matrix = np.diag(diagonal).T
        return self._diagonal_matrix


class SparseSystem:
    """Solves in one compiled call, which leaves out the limbs that each row does not move.

    It is compiled for the limbs that the given blocks of A use, so it suits rows that stay the same from step to step.
    It does not pivot, so it fails unless the free joints can meet the constraints without the root's help.
    """

    def __init__(self, body: Body, entries: Entries, trial: Trial, matrices: list[Array], cost_count: int) -> None:
        pattern = np.concatenate(matrices) != 0
        pattern[:, JOINTS] = pattern[:, JOINTS].dot(body._share_a_limb)
        pattern[:, ROOT] = True
        self._function: Buffered | None = None
        if np.square(pattern[:, JOINTS].sum(axis=0)).sum() <= 2 * _MOST_PRODUCTS:
            self._function = Buffered(_compile(pattern.tobytes(), body.size, cost_count), entries, trial)
            self._matrix = self._function.inputs[0].reshape(pattern.shape)

    @property
    def is_outdated(self) -> bool:
        """Whether the rows of the last `solve` used a limb that it was not compiled for."""
        return self._function is not None and self._function.outputs[1][0] != 0

    def solve(self, matrices: list[Array], targets: list[Vector]) -> bool:
        """Fill in the trial for these blocks of A and b, and return whether it is sound."""
        function = self._function
        if function is None:
            return False
        np.concatenate(matrices, out=self._matrix)
        np.concatenate(targets, out=function.inputs[1])
        function.run()
        return bool(function.outputs[0][0])


@lru_cache(maxsize=64)
def _compile(pattern: bytes, size: int, cost_count: int) -> ca.Function:
    """Compile the solution for an A that is zero outside `pattern`, which is the bytes of a Boolean matrix.

    The function takes A by rows, b and the `Entries`. It returns whether the solution is sound, the sum of the squares
    of A outside the pattern, and the `Trial`.
    """
    is_used = np.frombuffer(pattern, dtype=bool).reshape(-1, size)
    row_count = len(is_used)
    start_function, trial_function = entry_functions(size)
    entries = start_function.sx_in()
    *_, weights, free, _ = entries
    transposed = ca.SX.sym("matrix", size, row_count)
    given_values = ca.SX.sym("values", row_count)
    left_out = ca.sumsqr(ca.vec(transposed)[np.flatnonzero(~is_used).tolist(), 0])
    start = start_function(*entries)

    # Eliminating the rows with the fewest limbs first keeps the factors sparse.
    rows = np.argsort(is_used.sum(axis=1), kind="stable").tolist()
    matrix = ca.project(
        transposed[:, rows].T, ca.Sparsity.triplet(*is_used.shape, *np.argwhere(is_used[rows]).T.tolist())
    )
    values = given_values[rows]
    diagonal = ca.vertcat(*(weights[0] if row < cost_count else ca.SX(0) for row in rows))

    # The unknowns are μ and then −V.
    on_root, on_joints = matrix[:, ROOT], matrix[:, JOINTS]
    products = on_joints @ ca.diag(free[JOINTS]) @ on_joints.T + ca.diag(diagonal)
    system = ca.blockcat(ca.triu2symm(ca.triu(products)), on_root, on_root.T, ca.diag(ca.SX.zeros(ROOT_DOFS)))
    pivots, factor, order = ca.ldl(system, False)
    right_side = ca.densify(ca.vertcat(on_joints @ start[JOINTS] - values, ca.SX(ROOT_DOFS, 1)))
    unknowns = ca.ldl_solve(right_side, pivots, factor, order)
    multipliers, root_push = unknowns[:row_count], unknowns[row_count:]

    trial = trial_function(ca.vertcat(root_push, on_joints.T @ multipliers), start, *entries)
    residuals = ca.vertcat(matrix @ trial[0] - values - diagonal * multipliers, on_root.T @ multipliers)
    is_sound = (ca.sumsqr(residuals) <= TOLERANCE**2) * (ca.mmin(ca.fabs(pivots)) > _LEAST_PIVOT) * (left_out == 0)
    # `compile_function` would look for common subexpressions, which takes longer than all the above and finds few.
    outputs = [ca.densify(output) for output in (is_sound, left_out, *trial)]
    return ca.Function("sparse_system", [transposed, given_values, *entries], outputs)
