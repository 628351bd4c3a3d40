"""Solving a control step from scratch, with the dual active-set solver daqp."""

import math
from functools import cache

import daqp
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from linkwright.controllers.wholebody.active_set import ActiveSet, StepOptimum
from linkwright.controllers.wholebody.body import JOINTS, ROOT, ROOT_DOFS
from linkwright.controllers.wholebody.problem import TOLERANCE, UNBOUNDED, Problem, require_numbers, stack_blocks
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError

_INEQUALITY = 0  # daqp's codes for the two kinds of row
_EQUALITY = 5


def solve_from_scratch(problem: Problem, guess: ActiveSet, loosened: bool = False) -> StepOptimum | None:
    """Return the optimum and make `guess` its active set, or return None if the solver fails.

    Inequalities that meet in one point can make the solver cycle. If `loosened`, a different slack on each separates
    them.

    Raises:
        InputError: A target, weight or limit is no number.
    """
    size = problem.body.size
    hessian, linear = problem.quadratic()
    blocks = problem.equalities + problem.inequalities
    matrix, values = stack_blocks(blocks, size)
    require_numbers(blocks, np.asarray(values))
    equality_count = sum(len(block.matrix) for block in problem.equalities)
    lower, upper = problem.lower, problem.upper
    if problem.l1_weight:
        hessian, linear, matrix, lower, upper = _split_speeds(problem, hessian, linear, matrix)

    # daqp takes one lower and one upper side for each variable, and then for each row of the matrix.
    kinds = row_kinds(len(upper), equality_count, len(values) - equality_count)
    lower = np.concatenate([lower, values[:equality_count], np.full(len(values) - equality_count, -UNBOUNDED)])
    upper = np.concatenate([upper, values])
    if not math.isfinite(linear.dot(linear)):
        raise InputError("a term's target or weight is not a finite number; correct it")
    tolerance = TOLERANCE
    if loosened:
        upper = upper + 1e-6 * np.random.default_rng(0).random(len(upper)) * (kinds != _EQUALITY)
        tolerance = 1e-7
    matrix = np.ascontiguousarray(matrix, float)
    solution, _, status, details = daqp.solve(
        hessian, -linear, matrix, upper, lower, kinds.copy(), primal_tol=tolerance
    )
    if status < 1:
        return None

    multipliers = details["lam"][: len(solution)]
    inequality_multipliers = details["lam"][len(solution) + equality_count :]
    free = 1.0 * (multipliers == 0)
    signs = np.sign(multipliers)
    if problem.l1_weight:
        solution, multipliers, free, signs = _merge_speeds(problem, solution, multipliers)
    guess.assume(free, signs, inequality_multipliers != 0)
    return StepOptimum(solution, multipliers, inequality_multipliers)


@cache
def row_kinds(variables: int, equalities: int, inequalities: int) -> NDArray[np.intc]:
    """Return daqp's code for each of its rows. It overwrites them, so pass it a copy."""
    return np.repeat([_INEQUALITY, _EQUALITY, _INEQUALITY], [variables, equalities, inequalities]).astype(np.intc)


def _split_speeds(
    problem: Problem, hessian: Array, linear: Array, matrix: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Rewrite the programme so that its L1 cost is linear.

    With θ̇ = p − m and p, m ≥ 0, Σ|θ̇| = Σ(p + m) at the optimum. The new variables are (V, p, m).

    Returns:
        The Hessian, linear term, constraint matrix, lower bounds and upper bounds in the new variables.
    """
    to_velocity, coupling = _split_matrices(len(linear))
    # The product p·m is zero at the optimum, and a small cost on it makes the Hessian definite.
    hessian = to_velocity.T @ hessian @ to_velocity + max(np.linalg.eigvalsh(hessian)[0], 0.0) * coupling
    linear = linear @ to_velocity
    linear[JOINTS] -= problem.l1_weight
    lower, upper = problem.lower, problem.upper
    split_lower = np.concatenate([lower[ROOT], np.maximum(lower[JOINTS], 0), np.maximum(-upper[JOINTS], 0)])
    split_upper = np.concatenate([upper[ROOT], np.maximum(upper[JOINTS], 0), np.maximum(-lower[JOINTS], 0)])
    return hessian, linear, matrix @ to_velocity, split_lower, split_upper


@cache
def _split_matrices(size: int) -> tuple[Array, Array]:
    """Return the map from (V, p, m) to ν, and the Hessian of p·m."""
    to_velocity = np.hstack([np.eye(size), -np.eye(size)[:, JOINTS]])
    coupling = block_diag(np.zeros((ROOT_DOFS, ROOT_DOFS)), np.kron([[0, 1], [1, 0]], np.eye(size - ROOT_DOFS)))
    return to_velocity, coupling


def _merge_speeds(problem: Problem, solution: Array, multipliers: Array) -> tuple[Array, Array, Array, Array]:
    """Convert a solution in (V, p, m), and the multipliers of its bounds, back to ν.

    Returns:
        ν, the multipliers of its bounds, and `free` and `signs` as `ActiveSet.assume` takes them.
    """
    to_velocity, _ = _split_matrices(problem.body.size)
    velocity = to_velocity @ solution
    at_lower = velocity - problem.lower < TOLERANCE
    at_upper = problem.upper - velocity < TOLERANCE
    is_part_free = multipliers == 0
    free = np.sign(np.abs(to_velocity) @ is_part_free)
    signs = np.where(free, to_velocity @ is_part_free, 1.0 * at_upper - at_lower * ~at_upper)
    # The bounds p, m ≥ 0 have multipliers too, but they are not limits on ν.
    return velocity, to_velocity @ multipliers * (at_lower | at_upper), free, signs
