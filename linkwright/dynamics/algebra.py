"""Symbolic linear algebra without pivoting, so that results stay smooth expressions."""

from collections.abc import Callable

import casadi as ca


def factorise(matrix: ca.SX) -> Callable[[ca.SX], ca.SX]:
    """A solver for a symmetric positive definite matrix."""
    if matrix.is_empty():
        return lambda right: right
    factors = ca.ldl(ca.densify(ca.triu2symm(ca.triu(matrix))), False)
    return lambda right: ca.ldl_solve(ca.densify(right), *factors) if right.numel() else right


def constrained(mass: ca.SX, force: ca.SX, jacobian: ca.SX, wanted: ca.SX, reach: ca.SX) -> tuple[ca.SX, ca.SX]:
    """(a, λ) with mass·a = force + jacobianᵀ·λ and jacobian·a = wanted. Redundant rows get the least λ.

    Every row is a speed, and `reach` is the change in each coordinate that moves the robot by about a metre.

    Adding the whole robot's mass along each constraint changes no solution, and keeps the system for λ well
    conditioned however light a link is. A small shift makes that system definite where rows are redundant, and each
    refinement divides the error it causes by the ratio of the shift to the least non-zero eigenvalue.
    """
    multipliers = ca.SX.zeros(jacobian.size1())
    if jacobian.is_empty():
        return factorise(mass)(force), multipliers
    whole = ca.dot(ca.diag(mass), reach**2)
    solve = factorise(mass + whole * (jacobian.T @ jacobian))
    acceleration, response = solve(force + whole * (jacobian.T @ wanted)), solve(jacobian.T)
    coupling = jacobian @ response
    shifted = factorise(coupling + (1e-8 * ca.trace(coupling) + 1e-30 / whole) * ca.SX.eye(coupling.size1()))
    for _ in range(3):
        change = shifted(wanted - jacobian @ acceleration)
        acceleration, multipliers = acceleration + response @ change, multipliers + change
    return acceleration, multipliers
