"""Solving a control step."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import daqp
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from linkwright.controllers.wholebody.body import JOINTS, ROOT, ROOT_DOFS, Body
from linkwright.controllers.wholebody.feasibility import is_feasible, least_relaxation
from linkwright.controllers.wholebody.problem import (
    UNBOUNDED,
    Problem,
    Term,
    inequality_names,
    require_numbers,
    stack_blocks,
)
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError

_INEQUALITY = 0  # daqp's codes for the two kinds of row
_EQUALITY = 5
_NAMES_SHOWN = 6  # the most conflicting constraints that a message lists


class Infeasible(SimulationError):
    """No velocity meets all the constraints of a whole-body step.

    Args:
        conflicts: The value of the attribute of that name, from which the message is written.
    """

    conflicts: dict[str, float]
    """The names of the conflicting constraints, and by how much to loosen each, in m/s or rad/s.

    A constraint that takes part in the conflict but need not be loosened has 0.
    """

    def __init__(self, conflicts: dict[str, float]) -> None:
        self.conflicts = conflicts
        loosen = ", ".join(f"{name} by {amount:.3g}" for name, amount in conflicts.items() if amount)
        names = sorted(conflicts, key=lambda name: not conflicts[name])  # those to loosen come first
        listed = "; ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            listed += f"; and {len(names) - _NAMES_SHOWN} more"
        super().__init__(f"these constraints conflict: {listed}. Loosen {loosen} (m/s or rad/s)")


@dataclass(eq=False)
class WholeBodyStep:
    """The solution of one control step, which `solve` returns."""

    velocity: Array
    """The velocity ν, of shape (`body.size`,): the root's twist (v, ω) in its own axes, then the joint speeds."""
    _problem: Problem
    _multipliers: Array
    """The Lagrange multipliers of the bounds on ν, then of the equalities, then of the inequalities."""

    @property
    def speeds(self) -> Array:
        """The speeds θ̇ of the independent joints, in rad/s or m/s: `velocity` without its first six entries."""
        return self.velocity[JOINTS]

    @property
    def active(self) -> list[str]:
        """The names of the limits and inequalities that hold the motion back, the largest multiplier first."""
        size = self._problem.body.size
        names = inequality_names(self._problem)
        first_inequality = len(self._multipliers) - len(names) + size
        strengths = np.abs(np.r_[self._multipliers[:size], self._multipliers[first_inequality:]])
        return list(dict.fromkeys(names[row] for row in np.argsort(-strengths) if strengths[row] > 1e-9))


def solve(body: Body, terms: Iterable[Term], period: float) -> WholeBodyStep:
    """Find the velocity of least cost that meets the constraints, for one control step.

    The body does not move. To apply the result, call `body.advance(step.velocity, period)`.

    Args:
        body: The robot in its present configuration.
        terms: The costs and constraints. Without a `Stance` among them, the root moves freely. Include a `Posture`,
            which keeps the problem well conditioned.
        period: The time until the next step, in s.

    Returns:
        The velocity, and the names of the constraints that limit it.

    Raises:
        Infeasible: The constraints conflict.
        InputError: The period is not positive, a term names an unknown link, or a target, weight or limit is no number.
        SimulationError: The problem is too ill-conditioned to solve, or the contacts of an `Equilibrium` term cannot
            carry the robot.
    """
    problem = Problem(body, terms, period)
    hessian, linear = problem.quadratic()
    blocks = problem.equalities + problem.inequalities
    matrix, values = stack_blocks(blocks, body.size)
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
    programme = hessian, -linear, np.ascontiguousarray(matrix, float)
    solution, _, status, details = daqp.solve(*programme, upper, lower, kinds.copy(), primal_tol=1e-9)
    if status < 1:
        if not is_feasible(problem) and (conflicts := least_relaxation(problem)):
            raise Infeasible(conflicts)
        # Inequalities that meet in one point can make the solver cycle. A different slack on each separates them.
        upper = upper + 1e-6 * np.random.default_rng(0).random(len(upper)) * (kinds != _EQUALITY)
        solution, _, status, details = daqp.solve(*programme, upper, lower, kinds.copy(), primal_tol=1e-7)
    if status < 1:
        raise SimulationError("the whole-body step is ill-conditioned; add a Posture term, or raise its weight")
    multipliers = details["lam"]
    if problem.l1_weight:
        solution, multipliers = _merge_speeds(problem, solution, multipliers)
    return WholeBodyStep(solution[: body.size], problem, multipliers)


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


def _merge_speeds(problem: Problem, solution: Array, multipliers: Array) -> tuple[Array, Array]:
    """Convert a solution in (V, p, m), and its multipliers, back to ν."""
    variables = len(solution)
    to_velocity, _ = _split_matrices(problem.body.size)
    velocity = to_velocity @ solution
    bound_multipliers = to_velocity @ multipliers[:variables]
    # The bounds p, m ≥ 0 have multipliers too, but they are not limits on ν.
    at_bound = np.minimum(velocity - problem.lower, problem.upper - velocity) < 1e-9
    return velocity, np.concatenate([bound_multipliers * at_bound, multipliers[variables:]])
