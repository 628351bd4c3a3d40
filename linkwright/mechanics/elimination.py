"""Eliminating constraints in numbers, by the singular value decomposition, so that redundant rows do no harm."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import TheoryError

REDUNDANT_BELOW = 1e-4
"""Rows that are independent by less than this count as redundant, as they do in `algebra.solve_constrained`."""


class ConstraintSpace:
    """The motions that the rows of a Jacobian allow.

    Args:
        jacobian: One row for each constraint, scaled so that a large motion against it gives about 1.
        scales: A large change in each coordinate.
    """

    def __init__(self, jacobian: Array, scales: Array) -> None:
        left, singular_values, right = np.linalg.svd(jacobian * scales)
        rank = int(np.sum(singular_values > REDUNDANT_BELOW))
        self.jacobian = jacobian
        self.singular_values = singular_values
        self.unit_basis = right[rank:].T
        """Orthonormal columns that span the allowed motions, with each coordinate divided by its scale."""
        self.basis = scales[:, None] * self.unit_basis
        """The same motions in the coordinates' own units."""
        self.inverse = scales[:, None] * (right[:rank].T / singular_values[:rank]) @ left[:, :rank].T
        """The pseudo-inverse of the Jacobian."""
        self.redundancies = left[:, rank:].T
        """One row for each combination of the constraints that constrains nothing."""

    def spanned_by(self, independent: list[int]) -> Array:
        """Return the matrix that completes an allowed motion from its `independent` coordinates."""
        return self.basis @ np.linalg.inv(self.basis[independent])


class ConstrainedSystem:
    """Solves mass·a = force + jacobianᵀ·λ and jacobian·a = target, as a = mobility·force + yielding·target."""

    def __init__(self, mass: Array, space: ConstraintSpace) -> None:
        self._mass = mass
        self._space = space
        basis = space.basis
        try:
            self.mobility = basis @ np.linalg.solve(basis.T @ mass @ basis, basis.T)
        except np.linalg.LinAlgError:
            raise TheoryError(
                "a motion of the robot has no inertia in this pose; give its links an <inertial>"
            ) from None
        self.yielding = space.inverse - self.mobility @ mass @ space.inverse

    def motion(self, force: Array, target: Array) -> Array:
        """Return a. Both arguments can have several columns."""
        return self.mobility @ force + self.yielding @ target

    def multipliers(self, force: Array, motion: Array) -> Array:
        """Return the least λ that gives this `motion`."""
        return self._space.inverse.T @ (self._mass @ motion - force)
