"""Solving a control step, and explaining one that has no solution."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import daqp
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import linprog

from linkwright.controllers.wholebody.body import JOINTS, ROOT, ROOT_DOFS, Body
from linkwright.controllers.wholebody.problem import FINITE_BELOW, UNBOUNDED, Problem, Term, row_names, stack_blocks
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError

_INEQUALITY = 0  # daqp's codes for the two kinds of row
_EQUALITY = 5
_EQUALITY_PENALTY = 1e3  # how much more it costs to loosen an equality than an inequality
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
        names = _inequality_names(self._problem)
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
        InputError: The period is not positive, a term names an unknown link, or a target or weight is not finite.
        SimulationError: The problem is too ill-conditioned to solve, or the contacts of an `Equilibrium` term cannot
            carry the robot.
    """
    if not period > 0:
        raise InputError(f"period: is {period}; give the seconds between two steps")
    problem = Problem(body, terms, period)
    hessian, linear = problem.quadratic()
    matrix, values = stack_blocks(problem.equalities + problem.inequalities, body.size)
    equality_count = sum(len(block.matrix) for block in problem.equalities)
    lower, upper = problem.lower, problem.upper
    if problem.l1_weight:
        hessian, linear, matrix, lower, upper = _split_speeds(problem, hessian, linear, matrix)

    # daqp takes one lower and one upper side for each variable, and then for each row of the matrix.
    row_kinds, no_lower_sides = _row_layout(len(upper), equality_count, len(values) - equality_count)
    lower = np.concatenate([lower, values[:equality_count], no_lower_sides])
    upper = np.concatenate([upper, values])
    if not math.isfinite(linear.dot(linear)):
        raise InputError("a term's target or weight is not a finite number; correct it")
    programme = hessian, -linear, np.ascontiguousarray(matrix, float)
    solution, _, status, details = daqp.solve(*programme, upper, lower, row_kinds.copy(), primal_tol=1e-9)
    if status < 1:
        if not _is_feasible(problem):
            raise Infeasible(_least_relaxation(problem))
        # Inequalities that meet in one point can make the solver cycle. A different slack on each separates them.
        upper = upper + 1e-6 * np.random.default_rng(0).random(len(upper)) * (row_kinds != _EQUALITY)
        solution, _, status, details = daqp.solve(*programme, upper, lower, row_kinds.copy(), primal_tol=1e-7)
    if status < 1:
        raise SimulationError("the whole-body step is ill-conditioned; add a Posture term, or raise its weight")
    multipliers = details["lam"]
    if problem.l1_weight:
        solution, multipliers = _merge_speeds(problem, solution, multipliers)
    return WholeBodyStep(solution[: body.size], problem, multipliers)


@cache
def _row_layout(variables: int, equalities: int, inequalities: int) -> tuple[NDArray[np.intc], Array]:
    """Return the kind of each of daqp's rows, and the unbounded lower sides of the inequalities."""
    kinds = np.repeat([_INEQUALITY, _EQUALITY, _INEQUALITY], [variables, equalities, inequalities])
    return kinds.astype(np.intc), np.full(inequalities, -UNBOUNDED)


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


def _inequality_names(problem: Problem) -> list[str]:
    """Return a name for the bounds on each entry of ν, and then for each row of the inequalities."""
    joint_limits = [f"the limits of joint '{name}'" for name in problem.body.robot.independent]
    return ["the root"] * ROOT_DOFS + joint_limits + row_names(problem.inequalities)


def _one_sided(problem: Problem) -> tuple[list[str], Array, Array]:
    """Write the finite bounds and the inequalities as G·ν ≤ h, and return the rows' names, G and h."""
    size = problem.body.size
    names = _inequality_names(problem)
    matrix, values = stack_blocks(problem.inequalities, size)
    names = names[:size] + names  # each entry of ν has a lower and an upper bound
    matrix = np.vstack([-np.eye(size), np.eye(size), matrix])
    values = np.r_[-problem.lower, problem.upper, values]
    finite = values < FINITE_BELOW
    return np.array(names)[finite].tolist(), matrix[finite], values[finite]


def _is_feasible(problem: Problem) -> bool:
    """Decide by a linear programme whether the constraints can be met.

    It maximises t ≤ 1 subject to A·ν = t·b and G·ν ≤ t·h. The maximum is 1 if they can be met, and otherwise 0.
    """
    size = problem.body.size
    _, inequality_matrix, inequality_values = _one_sided(problem)
    equality_matrix, equality_values = stack_blocks(problem.equalities, size)
    result = linprog(
        -np.eye(size + 1)[-1],
        A_ub=np.column_stack([inequality_matrix, -inequality_values]),
        b_ub=0 * inequality_values,
        A_eq=np.column_stack([equality_matrix, -equality_values]),
        b_eq=np.zeros(len(equality_matrix)),
        bounds=[(None, None)] * size + [(0, 1)],
    )
    return bool(result.fun < -0.5)


def _least_relaxation(problem: Problem) -> dict[str, float]:
    """Find the least total loosening that leaves a solution, as `Infeasible.conflicts`."""
    size = problem.body.size
    inequality_names, inequality_matrix, inequality_values = _one_sided(problem)
    equality_matrix, equality_values = stack_blocks(problem.equalities, size)

    # Each equality becomes two inequalities, and every row gets a slack variable.
    names = inequality_names + 2 * row_names(problem.equalities)
    matrix = np.vstack([inequality_matrix, equality_matrix, -equality_matrix])
    slack_costs = np.r_[np.ones(len(inequality_names)), np.full(2 * len(equality_values), _EQUALITY_PENALTY)]
    result = linprog(
        np.r_[np.zeros(size), slack_costs],
        A_ub=np.hstack([matrix, -np.eye(len(names))]),
        b_ub=np.r_[inequality_values, equality_values, -equality_values],
        bounds=[(None, None)] * size + [(0, None)] * len(names),
    )
    multipliers = result.ineqlin.marginals
    conflicts: dict[str, float] = {}
    for row in np.argsort(multipliers):
        if multipliers[row] < -1e-9:
            slack = float(result.x[size + row])
            conflicts[names[row]] = max(conflicts.get(names[row], 0.0), slack)
    return conflicts
