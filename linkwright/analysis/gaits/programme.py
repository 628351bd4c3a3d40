"""Solving a nonlinear programme whose functions come as dual arrays, with SciPy's SLSQP."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from linkwright.core.arrays import Array

_MAX_TRUST_REGIONS = 40
_MAX_ITERATIONS_IN_A_REGION = 100


class ProgrammeValues(NamedTuple):
    """The functions of the programme at one point, as dual arrays in its variables."""

    objective: Array
    equalities: Array
    """One row for each function that must be zero."""
    inequalities: Array
    """One row for each function that must not be negative."""


def solve_programme(
    evaluate: Callable[[Array], ProgrammeValues],
    point: Array,
    bounds: Array,
    report: Callable[[float], object],
    *,
    radius: float,
    iterations: int,
    change: float,
    nearest: bool,
) -> Array:
    """Return the point at which the objective is greatest.

    Args:
        evaluate: Gives the programme's functions.
        point: Where to start.
        bounds: A row of the lowest and the highest value for each variable.
        report: Called with the objective after each iteration.
        radius: How far a variable may move in one solve, or infinity. Solves are repeated while one moves that far.
        iterations: The most in one solve.
        change: In the scaled objective, from one iteration to the next, at which a solve stops.
        nearest: Whether to find the nearest allowed point instead.
    """
    cache: dict[bytes, ProgrammeValues] = {}

    def at(point: Array) -> ProgrammeValues:
        key = point.tobytes()
        if key not in cache:
            cache.clear()
            cache[key] = evaluate(point)
        return cache[key]

    start = at(point)
    cost_scale = -max(abs(start.objective[0]), np.abs(start.objective[1:]).max(), 1e-12)  # negative, to maximise

    def cost_and_gradient(point: Array) -> tuple[float, Array]:
        if nearest:
            return float((point - centre) @ (point - centre)) / 2, point - centre
        objective = at(point).objective
        return objective[0] / cost_scale, objective[1:] / cost_scale

    constraints = [
        {"type": "ineq", "fun": lambda x: at(x).inequalities[:, 0], "jac": lambda x: at(x).inequalities[:, 1:]}
    ]
    if len(start.equalities):
        constraints.append(
            {"type": "eq", "fun": lambda x: at(x).equalities[:, 0], "jac": lambda x: at(x).equalities[:, 1:]}
        )
    if radius < np.inf:
        iterations = min(iterations, _MAX_ITERATIONS_IN_A_REGION)
    for _ in range(_MAX_TRUST_REGIONS):
        centre = point
        point = minimize(
            cost_and_gradient,
            centre,
            method="SLSQP",
            jac=True,
            bounds=np.clip(centre[:, None] + (-radius, radius), *bounds.T[..., None]),
            constraints=constraints,
            callback=lambda point: report(float(at(point).objective[0])),
            options={"maxiter": iterations, "ftol": change},
        ).x
        if np.abs(point - centre).max() < 0.99 * radius:
            break
    return point
