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

from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.problem import Problem, Term, names_of, stacked
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError

_EQUALITY = 5  # daqp's code
_STIFF = 1e3  # how much dearer it is to loosen an equality


class Infeasible(SimulationError):
    """No motion meets all the constraints."""

    def __init__(self, conflicts: dict[str, float]) -> None:
        self.conflicts = conflicts
        """The constraints that conflict, and by how much to loosen each, in m/s or rad/s."""
        loosen = ", ".join(f"{name} by {amount:.3g}" for name, amount in conflicts.items() if amount)
        names = sorted(conflicts, key=lambda name: not conflicts[name])
        listed = "; ".join(names[:6]) + (f"; and {len(names) - 6} more" if names[6:] else "")
        super().__init__(f"these constraints conflict: {listed}. Loosen {loosen} (m/s or rad/s)")


@dataclass(eq=False)
class WholeBodyStep:
    velocity: Array
    """ν."""
    _problem: Problem
    _multipliers: Array

    @property
    def speeds(self) -> Array:
        return self.velocity[6:]

    @property
    def active(self) -> list[str]:
        """The inequalities that hold the motion back, the strongest first."""
        problem, names = self._problem, _inequality_names(self._problem)
        first = len(self._multipliers) - len(names) + problem.body.size
        strength = np.abs(np.r_[self._multipliers[: problem.body.size], self._multipliers[first:]])
        return list(dict.fromkeys(names[row] for row in np.argsort(-strength) if strength[row] > 1e-9))


def solve(body: Body, terms: Iterable[Term], period: float) -> WholeBodyStep:
    """The velocity of least cost within the constraints. Raises `Infeasible` if there is none."""
    if not period > 0:
        raise InputError(f"period: is {period}; give the seconds between two steps")
    problem = Problem(body, terms, period)
    hessian, pull = problem.quadratic()
    (matrix, values), size = stacked(problem.equalities + problem.inequalities, body.size), body.size
    held = sum(len(block.matrix) for block in problem.equalities)
    lower, upper = problem.lower, problem.upper
    if problem.sparsity:
        hessian, pull, matrix, lower, upper = _with_magnitudes(problem, hessian, pull, matrix)
    sense, floor = _layout(len(upper), held, len(values) - held)
    lower, upper = np.concatenate([lower, values[:held], floor]), np.concatenate([upper, values])
    if not math.isfinite(pull.dot(pull)):
        raise InputError("a term's target or weight is not a finite number; correct it")
    programme = hessian, -pull, np.ascontiguousarray(matrix, float)
    solution, _, status, found = daqp.solve(*programme, upper, lower, sense.copy(), primal_tol=1e-9)
    if status < 1:
        if not feasible(problem):
            raise Infeasible(relaxation(problem))
        # Inequalities that meet in one point can make the solver cycle. Unequal slack parts them.
        upper = upper + 1e-6 * np.random.default_rng(0).random(len(upper)) * (sense != _EQUALITY)
        solution, _, status, found = daqp.solve(*programme, upper, lower, sense.copy(), primal_tol=1e-7)
    if status < 1:
        raise SimulationError("the whole-body step is ill-conditioned; add a Posture term, or raise its weight")
    multipliers = found["lam"]
    if problem.sparsity:
        solution, multipliers = _without_magnitudes(problem, solution, multipliers)
    return WholeBodyStep(solution[:size], problem, multipliers)


@cache
def _layout(variables: int, equalities: int, inequalities: int) -> tuple[NDArray[np.intc], Array]:
    """The kind of each of daqp's rows, and the lower sides of the inequalities."""
    return np.repeat([0, _EQUALITY, 0], [variables, equalities, inequalities]).astype(np.intc), np.full(
        inequalities, -1e30
    )


def _with_magnitudes(problem: Problem, hessian: Array, pull: Array, matrix: Array) -> tuple[Array, ...]:
    """θ̇ = p − m with p, m ≥ 0, so that Σ|θ̇| = Σ(p + m) at the optimum. The variables are (V, p, m)."""
    (split, both), lower, upper = _splitting(len(pull)), problem.lower, problem.upper
    # p·m is zero at the optimum, and a little of it makes the Hessian definite.
    hessian, pull = split.T @ hessian @ split + max(np.linalg.eigvalsh(hessian)[0], 0.0) * both, pull @ split
    pull[6:] -= problem.sparsity
    bounds = [
        np.concatenate([a[:6], np.maximum(a[6:], 0), np.maximum(-b[6:], 0)])
        for a, b in ((lower, upper), (upper, lower))
    ]
    return hessian, pull, matrix @ split, *bounds


@cache
def _splitting(size: int) -> tuple[Array, Array]:
    both = block_diag(np.zeros((6, 6)), np.kron([[0, 1], [1, 0]], np.eye(size - 6)))
    return np.hstack([np.eye(size), -np.eye(size)[:, 6:]]), both


def _without_magnitudes(problem: Problem, solution: Array, multipliers: Array) -> tuple[Array, Array]:
    size, total = problem.body.size, len(solution)
    split = _splitting(size)[0]
    velocity, pressure = split @ solution, split @ multipliers[:total]
    bound = np.minimum(velocity - problem.lower, problem.upper - velocity) < 1e-9
    return velocity, np.concatenate([pressure * bound, multipliers[total:]])


def _inequality_names(problem: Problem) -> list[str]:
    limits = (f"the limits of joint '{name}'" for name in problem.body.robot.independent)
    return [*["the root"] * 6, *limits, *names_of(problem.inequalities)]


def _one_sided(problem: Problem) -> tuple[list[str], Array, Array]:
    """The bounds and inequalities as G·ν ≤ h."""
    size, names = problem.body.size, _inequality_names(problem)
    matrix, values = stacked(problem.inequalities, size)
    matrix, values = np.vstack([-np.eye(size), np.eye(size), matrix]), np.r_[-problem.lower, problem.upper, values]
    finite = values < 1e29
    return np.array(names[:size] + names)[finite].tolist(), matrix[finite], values[finite]


def feasible(problem: Problem) -> bool:
    """Maximise t ≤ 1 with A·ν = t·b and G·ν ≤ t·h. The answer is 1 if the constraints can be met, and otherwise 0."""
    size, (_, matrix, values) = problem.body.size, _one_sided(problem)
    below, equal = (np.column_stack([a, -b]) for a, b in ((matrix, values), stacked(problem.equalities, size)))
    bounds = [*[(None, None)] * size, (0, 1)]
    return bool(linprog(-np.eye(size + 1)[-1], below, 0 * values, equal, np.zeros(len(equal)), bounds).fun < -0.5)


def relaxation(problem: Problem) -> dict[str, float]:
    """The least total loosening that leaves a solution. Constraints that only take part in the conflict get 0."""
    size, (names, matrix, values) = problem.body.size, _one_sided(problem)
    equal, wanted = stacked(problem.equalities, size)
    weights = np.r_[np.ones(len(names)), np.full(2 * len(wanted), _STIFF)]
    names, matrix = names + 2 * names_of(problem.equalities), np.vstack([matrix, equal, -equal])
    bounds = [(None, None)] * size + [(0, None)] * len(names)
    slack = np.hstack([matrix, -np.eye(len(names))])
    found = linprog(np.r_[np.zeros(size), weights], slack, np.r_[values, wanted, -wanted], bounds=bounds)
    conflicts: dict[str, float] = {}
    for row in np.argsort(found.ineqlin.marginals):
        if found.ineqlin.marginals[row] < -1e-9:
            conflicts[names[row]] = max(conflicts.get(names[row], 0.0), float(found.x[size + row]))
    return conflicts
