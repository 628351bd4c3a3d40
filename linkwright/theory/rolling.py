"""The reduced equations of a robot on upright wheels that roll.

Rolling ties some joints to the others: a free wheel's spin, a trailer's hitch, a caster's swivel. Their speeds are
eliminated, so that u = (ξ, ṙ) holds only the joints that move freely. The constraints that do so are not integrable,
so the kinetic energy in u is no Lagrangian. The equations are written for the whole velocity w, which is ξ and the
speeds of all independent joints, and then projected onto u.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import casadi as ca

from linkwright.core.groups import SE2
from linkwright.mechanics.model import Model
from linkwright.theory.inertial import InertialReduction
from linkwright.theory.planar import BODY, BODY_DOFS


class Ball(NamedTuple):
    """A ball on a hinge, whose two horizontal rows are turned to lie across and along the direction that it rolls."""

    lateral_row: int
    rolling_row: int
    joint: int


class Pivot(NamedTuple):
    """One step of the Gauss-Jordan elimination, which solves a constraint row for the speed of a dependent joint."""

    joint: int
    row: int
    other_rows: tuple[int, ...]
    """The rows that hold that speed too, and from which this step removes it."""
    is_constant: bool
    """Whether the speed's coefficient is the same in every position. If not, its zeros are singular shapes."""


class JointRoles(NamedTuple):
    """What rolling makes of a robot's joints, which are indices in `Model.joints`. Rows are indices in `Model.rows`."""

    shape: tuple[int, ...]
    """The joints that move freely."""
    trailing: tuple[int, ...]
    """The dependent joints whose position matters."""
    symmetric: tuple[int, ...]
    """The wheels' joints on whose position nothing depends, be they in the shape or not."""
    balls: tuple[Ball, ...]
    pivots: tuple[Pivot, ...]
    """One for each dependent joint."""
    body_rows: tuple[int, ...]
    """Independent rows that are left to constrain u."""


class RollingReduction(InertialReduction):
    """The reduced equations in the joints of `roles.shape`, with the inertia and the forces of all joints."""

    def __init__(self, model: Model, roles: JointRoles) -> None:
        self.roles = roles
        shape = ca.SX.sym("r", len(roles.shape))
        trailing = ca.SX.sym("h", len(roles.trailing))
        positions = ca.SX.zeros(len(model.joints))
        for joint, symbol in zip(roles.shape + roles.trailing, ca.vertcat(shape, trailing).elements(), strict=True):
            if joint not in roles.symmetric:
                positions[joint] = symbol
        super().__init__(model, SE2, shape, trailing, positions)
        self._whole_mass = self.from_group.T @ self._terms.mass @ self.from_group

        rows, regularity = _eliminate(self._terms.jacobian @ self.from_group, roles)
        kept = [*range(BODY_DOFS), *(BODY_DOFS + joint for joint in roles.shape)]
        self.expansion = ca.SX.eye(rows.size2())[:, kept]
        """The matrix that takes u to w."""
        for pivot in roles.pivots:
            self.expansion[BODY_DOFS + pivot.joint, :] = -rows[pivot.row, kept]
        wheels = rows[list(roles.body_rows), kept]
        if wheels.size1() == 1:  # the allowed directions are those of an axle, whose row has a unit normal
            wheels = wheels / ca.norm_2(wheels[0, :2])
        self._reconstruct(self.from_group @ self.expansion, wheels)
        self.regularity = self.regularity * regularity

    def coordinate_rates(self, velocity: ca.SX) -> ca.SX:
        joints = self.roles.shape + self.roles.trailing
        return self.expansion[[BODY_DOFS + joint for joint in joints], :] @ velocity

    @cached_property
    def _whole_momentum(self) -> ca.SX:
        return self._whole_mass @ (self.expansion @ self.velocity)

    @cached_property
    def _whole_momentum_rate(self) -> ca.SX:
        """The time derivative of the momentum on w, without the applied forces and those of the constraints."""
        w = ca.SX.sym("w", self.expansion.size1())  # a symbol of its own, so that the gradient holds it constant
        by_coordinates = ca.gradient(ca.dot(w, self._whole_mass @ w) / 2, self.coordinates)
        energy_gradient = ca.SX.zeros(len(self.model.joints))
        energy_gradient[list(self.roles.shape + self.roles.trailing), 0] = by_coordinates
        return ca.vertcat(
            self._coadjoint(self._whole_momentum),
            ca.substitute(energy_gradient, w, self.expansion @ self.velocity),
        )

    @cached_property
    def free_momentum_rate(self) -> ca.SX:
        allowed = self.expansion[:, BODY] @ self.directions
        return self._rate_from_shape(allowed).T @ self._whole_momentum + allowed.T @ self._whole_momentum_rate

    @cached_property
    def base_bias(self) -> ca.SX:
        inertial_force = self._rate_from_shape(self._whole_momentum) - self._whole_momentum_rate
        return self.horizontal_lift.T @ (self.expansion.T @ inertial_force - self.force)


def _eliminate(jacobian: ca.SX, roles: JointRoles) -> tuple[ca.SX, ca.SX]:
    """Return the constraints on w after the elimination, and the product of the pivots that can vanish."""
    rows = ca.vertsplit(jacobian)
    for ball in roles.balls:
        lateral, rolling = rows[ball.lateral_row], rows[ball.rolling_row]
        across, along = lateral[BODY_DOFS + ball.joint], rolling[BODY_DOFS + ball.joint]
        length = ca.sqrt(across**2 + along**2)
        rows[ball.lateral_row] = (across * rolling - along * lateral) / length
        rows[ball.rolling_row] = -(across * lateral + along * rolling) / length
    regularity = ca.SX(1)
    for pivot in roles.pivots:
        column = BODY_DOFS + pivot.joint
        coefficient = rows[pivot.row][column]
        if not pivot.is_constant:
            regularity = regularity * coefficient
        rows[pivot.row] = rows[pivot.row] / coefficient
        for other in pivot.other_rows:
            rows[other] = rows[other] - rows[other][column] * rows[pivot.row]
    return ca.vertcat(*rows), regularity


rolling_of = lru_cache(maxsize=32)(RollingReduction)
