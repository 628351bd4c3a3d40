"""The planar velocity at which the Coulomb friction of feet balances, given their loads.

By the principle of maximum dissipation, that velocity minimises the dissipated power less the power of the other
forces. The function is convex, and has a corner wherever a foot sticks. The corners are rounded off ever less, while
Newton's method follows the minimum with the friction forces as dual variables.
"""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import rotate

CREEP = 1e-6
"""About how fast a sticking foot still moves, in the problem's unit of speed."""

_MOST_ITERATIONS = 80
_BALANCED = 1e-8  # the force that may be left over, in the problem's unit
_NEARLY_BALANCED = 1e-5  # the same once the iterations are spent
_RUNAWAY = 1e6  # the speed at which it is plain that friction does not hold


class SlidingProblem(NamedTuple):
    """Feet on a body that moves in a plane, with a row for each case. Forces, lengths and speeds should be about 1."""

    jacobian: Array
    """From the body's velocity (x, y, θ) to each foot's, ahead and to its left: shape (rows, feet, 2, 3)."""
    drift: Array
    """Each foot's velocity in the same axes while the body is still, shape (rows, feet, 2)."""
    loads: Array
    """The normal load on each foot, shape (rows, feet)."""
    push: Array
    """The other forces on the body and their moment, shape (rows, 3)."""
    damping: Array
    """A matrix that gives a further force against the body's velocity, shape (rows, 3, 3)."""

    def slips(self, velocity: Array) -> Array:
        """Return each foot's velocity for some velocity of the body."""
        return rotate(self.jacobian, velocity[:, None]) + self.drift


def _axes_of_ellipses(coefficients: Array, slips: Array) -> Array:
    """Return each foot's coefficients along and across itself, for the way in which it slides."""
    forward, backward, sideways = coefficients.T
    return np.where(slips > 0, np.column_stack([forward, sideways]), np.column_stack([backward, sideways]))


def _power(problem: SlidingProblem, coefficients: Array, velocity: Array, creep: float) -> Array:
    """Return the function to minimise."""
    slips = problem.slips(velocity)
    scaled = _axes_of_ellipses(coefficients, slips) * slips
    friction = np.vecdot(problem.loads, np.sqrt(np.vecdot(scaled, scaled) + creep**2))
    return friction + np.vecdot(rotate(problem.damping, velocity) / 2 - problem.push, velocity)


def balance_friction(problem: SlidingProblem, coefficients: Array) -> tuple[Array, Array]:
    """Return the body's velocity, shape (rows, 3), and the friction on each foot in its axes, shape (rows, feet, 2).

    `coefficients` has a row for each foot: forward, backward and sideways. Results are NaN where nothing balances.
    """
    grips = coefficients.max(axis=1)  # these go with the loads, so that a slick foot creeps no faster than another
    problem = problem._replace(loads=problem.loads * grips)
    coefficients = coefficients / np.where(grips > 0, grips, 1)[:, None]
    velocities = np.full(problem.push.shape, np.nan)
    forces = np.full(problem.drift.shape, np.nan)
    rows = np.arange(len(velocities))
    velocity, dual = np.zeros_like(velocities), np.zeros_like(forces)
    for iteration in range(_MOST_ITERATIONS + 1):
        creep = max(CREEP, 0.1 * 0.2**iteration)
        slips = problem.slips(velocity)
        axes = _axes_of_ellipses(coefficients, slips)
        scaled, jacobian = axes * slips, axes[..., None] * problem.jacobian
        norms = np.sqrt(np.vecdot(scaled, scaled) + creep**2)[..., None]
        directions = scaled / norms
        transposed = (problem.loads[..., None, None] * jacobian).reshape(len(rows), -1, 3).swapaxes(1, 2)
        gradient = rotate(transposed, directions.reshape(len(rows), -1)) + rotate(problem.damping, velocity)
        gradient -= problem.push

        allowed = _BALANCED if iteration < _MOST_ITERATIONS else _NEARLY_BALANCED
        is_done = (np.abs(gradient).max(axis=1) < allowed) & (creep == CREEP)
        velocities[rows[is_done]] = velocity[is_done]
        forces[rows[is_done]] = -(problem.loads[..., None] * axes * directions)[is_done]
        is_open = ~is_done & (np.abs(velocity).max(axis=1) < _RUNAWAY)
        if not is_open.any():
            break

        outer = dual[..., :, None] * directions[..., None, :]
        slopes = (np.eye(2) - (outer + outer.swapaxes(-1, -2)) / 2) / norms[..., None] @ jacobian
        hessian = transposed @ slopes.reshape(len(rows), -1, 3) + problem.damping
        hessian += 1e-15 * (1 + np.trace(hessian, axis1=1, axis2=2))[:, None, None] * np.eye(3)
        step = -np.linalg.solve(hessian, gradient[..., None])[..., 0]
        reach = 10 * (1 + np.abs(velocity).max(axis=1, keepdims=True))
        step *= reach / np.maximum(np.abs(step).max(axis=1, keepdims=True), reach)
        dual = directions + rotate(slopes, step[:, None])
        dual /= np.maximum(np.linalg.norm(dual, axis=-1, keepdims=True), 1)

        rows, velocity, dual, step = rows[is_open], velocity[is_open], dual[is_open], step[is_open]
        problem = SlidingProblem(*(part[is_open] for part in problem))
        before = _power(problem, coefficients, velocity, creep)
        bound = before + 1e-14 * (1 + np.abs(before))
        while (is_long := _power(problem, coefficients, velocity + step, creep) > bound).any():
            step[is_long] /= 3
        velocity = velocity + step
    return velocities, forces
