"""Symbolic linear algebra without pivoting, so that results stay smooth expressions."""

from collections.abc import Callable
from typing import NamedTuple

import casadi as ca

_REFINEMENTS = 3


class ConstrainedMotion(NamedTuple):
    """The solution of a linear system with constraints."""

    motion: ca.SX
    """An acceleration, a velocity or a displacement, according to the system."""
    multipliers: ca.SX
    """The Lagrange multipliers λ, one for each constraint row."""


def factorise(matrix: ca.SX) -> Callable[[ca.SX], ca.SX]:
    """Factorise a symmetric positive definite matrix, and return a function that solves matrix·x = b for x."""
    if matrix.is_empty():
        return lambda right_side: right_side
    factors = ca.ldl(ca.densify(ca.triu2symm(ca.triu(matrix))), False)

    def solve(right_side: ca.SX) -> ca.SX:
        if not right_side.numel():
            return right_side
        return ca.ldl_solve(ca.densify(right_side), *factors)

    return solve


def solve_constrained(
    mass: ca.SX, force: ca.SX, jacobian: ca.SX, target: ca.SX, per_metre: ca.SX, forgiving: bool = False
) -> ConstrainedMotion:
    """Solve mass·a = force + jacobianᵀ·λ and jacobian·a = target for a and λ. Redundant rows get the least λ.

    Every row of the Jacobian gives a linear speed, and `per_metre` is the change in each coordinate that moves the
    robot by about a metre.

    Adding the whole robot's mass along each constraint changes no solution, and keeps the system for λ well
    conditioned however light a link is. A small shift makes that system definite where rows are redundant, and each
    refinement multiplies the error that it causes by the ratio of the shift to the least non-zero eigenvalue.

    Rows that are redundant but for a tiny misalignment, as those of a steered car are, fight each other with forces
    as large as their conflict divided by that shift. If `forgiving` is set, each correction to λ is passed through the
    system once more, which removes its part along such rows, and leaves their conflict unresolved.
    """
    multipliers = ca.SX.zeros(jacobian.size1())
    if jacobian.is_empty():
        return ConstrainedMotion(factorise(mass)(force), multipliers)
    total_mass = ca.dot(ca.diag(mass), per_metre**2)
    solve_augmented = factorise(mass + total_mass * (jacobian.T @ jacobian))
    acceleration = solve_augmented(force + total_mass * (jacobian.T @ target))
    acceleration_per_multiplier = solve_augmented(jacobian.T)
    schur_complement = jacobian @ acceleration_per_multiplier
    shift = 1e-8 * ca.trace(schur_complement) + 1e-30 / total_mass
    solve_shifted = factorise(schur_complement + shift * ca.SX.eye(schur_complement.size1()))
    for _ in range(_REFINEMENTS):
        correction = solve_shifted(target - jacobian @ acceleration)
        if forgiving:
            correction = solve_shifted(jacobian @ (acceleration_per_multiplier @ correction))
        acceleration = acceleration + acceleration_per_multiplier @ correction
        multipliers = multipliers + correction
    return ConstrainedMotion(acceleration, multipliers)
