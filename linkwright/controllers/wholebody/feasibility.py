"""The two linear programmes that explain a control step: whether it has a solution, and what to loosen if not."""

import numpy as np
from scipy.optimize import linprog

from linkwright.controllers.wholebody.problem import (
    FINITE_BELOW,
    TOLERANCE,
    Problem,
    inequality_names,
    require_numbers,
    row_names,
    stack_blocks,
)
from linkwright.core.arrays import Array

_EQUALITY_PENALTY = 1e3  # how much more it costs to loosen an equality than an inequality


def _one_sided(problem: Problem) -> tuple[list[str], Array, Array]:
    """Write the finite bounds and the inequalities as G·ν ≤ h, and return the rows' names, G and h."""
    size = problem.body.size
    blocks = problem.equalities + problem.inequalities
    require_numbers(blocks, np.asarray(stack_blocks(blocks, size)[1]))
    names = inequality_names(problem)
    matrix, values = stack_blocks(problem.inequalities, size)
    names = names[:size] + names  # each entry of ν has a lower and an upper bound
    matrix = np.vstack([-np.eye(size), np.eye(size), matrix])
    values = np.r_[-problem.lower, problem.upper, values]
    finite = values < FINITE_BELOW
    return np.array(names)[finite].tolist(), matrix[finite], values[finite]


def is_feasible(problem: Problem) -> bool:
    """Decide by a linear programme whether any velocity meets the constraints of a step.

    With the constraints written as A·ν = b and G·ν ≤ h, it maximises t in [0, 1] subject to A·ν = t·b and G·ν ≤ t·h.
    The maximum is 1 if they can be met, and otherwise 0.

    Args:
        problem: The step, as `Problem(body, terms, period)` makes it. Its costs play no part.

    Returns:
        Whether the constraints can all be met. A conflict of less than about 1e-9 may count as none.

    Raises:
        InputError: A constraint's limit is NaN or −∞.
    """
    size = problem.body.size
    _, inequality_matrix, inequality_values = _one_sided(problem)
    equality_matrix, equality_values = stack_blocks(problem.equalities, size)
    # The right-hand sides become coefficients, so ν and then each row are scaled to keep them below 1.
    unit = np.abs(np.r_[equality_values, np.minimum(inequality_values, 0)]).max(initial=1.0)
    inequalities = np.column_stack([inequality_matrix, -inequality_values / unit])
    result = linprog(
        -np.eye(size + 1)[-1],
        A_ub=inequalities / np.maximum(inequality_values / unit, 1.0)[:, np.newaxis],
        b_ub=0 * inequality_values,
        A_eq=np.column_stack([equality_matrix, -np.divide(equality_values, unit)]),
        b_eq=np.zeros(len(equality_matrix)),
        bounds=[(None, None)] * size + [(0, 1)],
        options={"primal_feasibility_tolerance": TOLERANCE},
    )
    return bool(result.fun < -0.5)


def least_relaxation(problem: Problem) -> dict[str, float]:
    """Find by a linear programme the least loosening of a step's constraints that leaves a solution.

    It minimises Σ s subject to G·ν ≤ h + s and s ≥ 0. An equality counts as two inequalities whose slack costs a
    thousand times as much, so it is loosened only if nothing else helps.

    Args:
        problem: The step, as `Problem(body, terms, period)` makes it. Its costs play no part.

    Returns:
        By name, how much each constraint in the conflict must be loosened, in the unit of its rows, which is usually
        m/s or rad/s. One that only takes part has 0. The result is empty if there is no conflict.

    Raises:
        InputError: A constraint's limit is NaN or −∞.
    """
    size = problem.body.size
    limit_names, inequality_matrix, inequality_values = _one_sided(problem)
    equality_matrix, equality_values = stack_blocks(problem.equalities, size)

    # Each equality becomes two inequalities, and every row gets a slack variable.
    names = limit_names + 2 * row_names(problem.equalities)
    matrix = np.vstack([inequality_matrix, equality_matrix, -equality_matrix])
    slack_costs = np.r_[np.ones(len(limit_names)), np.full(2 * len(equality_values), _EQUALITY_PENALTY)]
    result = linprog(
        np.r_[np.zeros(size), slack_costs],
        A_ub=np.hstack([matrix, -np.eye(len(names))]),
        b_ub=np.r_[inequality_values, equality_values, -equality_values],
        bounds=[(None, None)] * size + [(0, None)] * len(names),
        options={"primal_feasibility_tolerance": TOLERANCE / 10},
    )
    multipliers = result.ineqlin.marginals
    conflicts: dict[str, float] = {}
    for row in np.argsort(multipliers):
        if multipliers[row] < -1e-9:
            slack = float(result.x[size + row])
            conflicts[names[row]] = max(conflicts.get(names[row], 0.0), slack)
    return conflicts if any(conflicts.values()) else {}
