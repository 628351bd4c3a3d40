"""Reduction by a group of rigid motions: the reconstruction, momentum and reduced base equations.

Velocities here are u = (ξ, ṙ). In the plane, ξ is the root's velocity along its heading, to its left, and about the
vertical; on a slope, the plane is the slope, and the vertical is its normal. In space, ξ is the root's linear and
angular velocity in its own axes.

These equations are not independent of those in `full`: both take the mass matrix, the constraints and the applied
forces from the same `Model`. Only the velocity terms are derived in another way, from the kinetic energy ½·uᵀ·M(r)·u
rather than from Newton's and Euler's laws.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache

import casadi as ca
import numpy as np

from linkwright.core.groups import SE2, Group
from linkwright.mechanics.algebra import factorise
from linkwright.mechanics.layout import ROOT_DOFS, X, Y, Z
from linkwright.mechanics.model import Model, SymbolicState, Terms

Patterns = tuple[tuple[float, ...], ...]
"""A matrix with a row for each shape variable and a column for each independent joint, which can be a cache's key."""


class InertialReduction(ABC):
    """The symbolic reduced equations of a robot with inertia, whose root moves in `group`: SE(2) or SE(3)."""

    def __init__(self, model: Model, group: Group, shape: ca.SX, trailing: ca.SX, positions: ca.SX) -> None:
        self.model = model
        self.group = group
        self.body = slice(0, group.dimension)
        """Where ξ is in u, and in the momenta and forces that go with u."""
        self.shape = shape
        self.speed = ca.SX.sym("dr", shape.numel())
        self.trailing = trailing
        """The positions h of the joints that are no part of the shape, but on which the equations depend."""
        self.positions = positions
        """The positions of all independent joints, in terms of r and h."""
        self.xyz = ca.SX.sym("xyz", 3)
        self.heading = ca.SX.sym("theta")
        """The root's heading, which gives its rotation in the plane."""
        self.attitude = ca.SX.sym("R", 3, 3)
        """The rotation from the root's axes to the world's, which takes the heading's place in space."""

        joint_count = len(model.joints)
        tilt = model.value["tilt"]  # the root's rotation at zero heading, in the ground's axes
        to_root = ca.diagcat(tilt.T[:, [X, Y]], tilt.T[:, Z]) if group is SE2 else ca.SX.eye(ROOT_DOFS)
        self.from_group = ca.diagcat(to_root, ca.SX.eye(joint_count))
        """The matrix that takes ξ and the speeds of all independent joints to the model's generalised velocity."""
        rotation = model.tree.ground_axes @ tilt
        self.at_origin = SymbolicState(ca.SX.zeros(3), rotation, positions, ca.SX.zeros(ROOT_DOFS + joint_count))
        """The robot at rest in the shape r, at the origin and with no heading."""
        self._terms = model.terms_at(self.at_origin)

    def _reconstruct(self, embedding: ca.SX, wheels: ca.SX) -> None:
        """Derive the reconstruction equation, and the robot's state and forces in terms of r, ṙ and p."""
        joint_count = self.shape.numel()
        self.momentum = ca.SX.sym("p", self.body.stop - wheels.size1())
        self.embedding = embedding
        """The matrix that takes u to the model's generalised velocity."""
        self.mass = embedding.T @ self._terms.mass @ embedding
        """M(r), the mass matrix on u."""
        self.wheels = ca.densify(wheels)
        """The independent constraints wheels·u = 0."""

        directions, regularity = _allowed_directions(self.wheels[:, self.body])
        self.directions = directions
        """Ω(r), whose columns are the body velocities that the wheels allow."""
        self.regularity = regularity
        """A scalar or vector that vanishes at the singular shapes."""
        self.rows = self.reconstruction_rows(self.mass)
        self.connection, self.gamma = self.solve_reconstruction(self.rows)
        self.horizontal_lift = ca.vertcat(-self.connection, ca.SX.eye(joint_count))
        """The matrix that takes ṙ to the u that has no momentum."""
        from_momentum = ca.vertcat(self.gamma @ self.momentum, ca.SX.zeros(joint_count))
        self.velocity = self.horizontal_lift @ self.speed + from_momentum
        """u, in terms of r, ṙ and p."""

        cos, sin = ca.cos(self.heading), ca.sin(self.heading)
        self.heading_rotation = self.model.tree.ground_axes @ ca.blockcat([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        rotation = self.heading_rotation @ self.model.value["tilt"] if self.group is SE2 else self.attitude
        self.state = SymbolicState(self.xyz, rotation, self.positions, embedding @ self.velocity)

    @property
    def pose(self) -> ca.SX:
        """The symbols for the root's pose in one column: its position, its heading, and its attitude by columns."""
        return ca.vertcat(self.xyz, self.heading, ca.vec(self.attitude))

    @cached_property
    def _moving_terms(self) -> Terms:
        return self.model.terms_at(self.state)

    @cached_property
    def force(self) -> ca.SX:
        """The generalised applied force that does work on u."""
        return self.embedding.T @ self._moving_terms.force

    def force_at(self, state: SymbolicState, u: ca.SX) -> ca.SX:
        """Return what `force` is in the pose and shape of `state`, at a u that need not keep to the constraints."""
        return self.embedding.T @ self.model.terms_at(state._replace(velocity=self.embedding @ u)).force

    def reconstruction_rows(self, metric: ca.SX) -> ca.SX:
        """Return the rows on u that decide ξ: the wheels' constraints, and then p = Ωᵀ·(metric·u)."""
        return ca.densify(ca.vertcat(self.wheels, self.directions.T @ metric[self.body, :]))

    def solve_reconstruction(self, rows: ca.SX) -> tuple[ca.SX, ca.SX]:
        """Return A and Γ of ξ = −A·ṙ + Γ·p, from the result of `reconstruction_rows`."""
        axle_count = self.wheels.size1()
        joint_columns = slice(self.body.stop, self.body.stop + self.shape.numel())
        if self.group is not SE2:  # with no wheels, the rows on ξ are symmetric
            solve = factorise(rows[:, self.body])
            return solve(rows[:, joint_columns]), solve(ca.SX.eye(self.body.stop))
        a, b, c = ca.horzsplit(rows[:, self.body].T)
        inverse = ca.horzcat(ca.cross(b, c), ca.cross(c, a), ca.cross(a, b)) / ca.dot(a, ca.cross(b, c))
        return inverse @ rows[:, joint_columns], inverse[:, axle_count : self.body.stop]

    @property
    def coordinates(self) -> ca.SX:
        """r followed by h: every position on which the equations depend."""
        return ca.vertcat(self.shape, self.trailing)

    def coordinate_rates(self, velocity: ca.SX) -> ca.SX:
        """Return the rates of `coordinates` for each column of `velocity`, which is a value of u."""
        return velocity[self.body.stop : velocity.size1(), :]

    def _rate_from_shape(self, expression: ca.SX) -> ca.SX:
        """Return the part of an expression's time derivative that comes from the joints' change of position."""
        rate = ca.jtimes(ca.vec(expression), self.coordinates, self.coordinate_rates(self.velocity))
        return ca.reshape(rate, expression.shape)

    @cached_property
    def metric(self) -> ca.SX:
        """M̃(r), the mass matrix of the reduced base dynamics."""
        return self.horizontal_lift.T @ self.mass @ self.horizontal_lift

    def cost(self, speed: ca.SX) -> ca.SX:
        """Return ṙᵀ·metric·ṙ, without forming the metric."""
        velocity = self.horizontal_lift @ speed
        return ca.bilin(self.mass, velocity, velocity)

    def _coadjoint(self, momentum: ca.SX) -> ca.SX:
        """Return ad*_ξ μ, the rate at which the body momentum μ changes merely because the body frame moves.

        `momentum` begins with μ.
        """
        rate = ca.SX.zeros(self.body.stop)
        for c, a, b in np.argwhere(self.group.structure).tolist():
            rate[b] += self.group.structure[c, a, b] * (self.velocity[a] * momentum[c])
        return rate

    @property
    def momentum_rate(self) -> ca.SX:
        """ṗ with the applied forces."""
        return self.free_momentum_rate + self.directions.T @ self.force[self.body]

    def joint_efforts(self, acceleration: ca.SX) -> ca.SX:
        """Return the efforts that the acceleration r̈ takes: one for each joint of the shape, or that its modes move."""
        return self.metric @ acceleration + self.base_bias

    @cached_property
    @abstractmethod
    def free_momentum_rate(self) -> ca.SX:
        """ṗ without applied forces. It is quadratic in (ṙ, p), with the σ as coefficients."""

    @cached_property
    @abstractmethod
    def base_bias(self) -> ca.SX:
        """The velocity and force terms of the reduced base dynamics, τ = metric·r̈ + base_bias.

        ṗ drops out, since the horizontal lift is orthogonal to the allowed directions in the mass matrix.
        """


class LagrangianReduction(InertialReduction):
    """The reduced equations of a robot whose shape decides the position of every joint.

    Args:
        model: The robot's equations.
        axles: The indices of the model's lateral constraint rows that are independent of each other.
        group: SE(2), or SE(3) if there are no constraints.
        patterns: For each shape variable, how far a unit of it moves each independent joint. By default the shape
            variables are those joints.
    """

    def __init__(self, model: Model, axles: tuple[int, ...], group: Group, patterns: Patterns | None = None) -> None:
        self.axles = axles
        self.patterns = patterns
        to_joints = ca.SX.eye(len(model.joints)) if patterns is None else ca.sparsify(ca.SX(ca.DM(patterns).T))
        shape = ca.SX.sym("r", to_joints.size2())
        super().__init__(model, group, shape, ca.SX(0, 1), ca.densify(to_joints @ shape))
        embedding = self.from_group @ ca.diagcat(ca.SX.eye(group.dimension), to_joints)
        self._reconstruct(embedding, self._terms.jacobian[list(axles), :] @ embedding)

    @cached_property
    def _coadjoint_term(self) -> ca.SX:
        return self._coadjoint(self.mass @ self.velocity)

    @cached_property
    def free_momentum_rate(self) -> ca.SX:
        body_momentum = self.mass[self.body, :] @ self.velocity
        return self._rate_from_shape(self.directions).T @ body_momentum + self.directions.T @ self._coadjoint_term

    @cached_property
    def base_bias(self) -> ca.SX:
        u = ca.SX.sym("u", self.velocity.numel())  # a symbol of its own, so that the gradient holds it constant
        energy_gradient = ca.gradient(ca.dot(u, self.mass @ u) / 2, self.shape)
        forces = ca.vertcat(self._coadjoint_term, ca.substitute(energy_gradient, u, self.velocity)) + self.force
        return self.horizontal_lift.T @ (self._rate_from_shape(self.mass @ self.velocity) - forces)

    def joint_efforts(self, acceleration: ca.SX) -> ca.SX:
        if self.patterns is None:
            return super().joint_efforts(acceleration)
        variables = ca.vertcat(self.shape, self.speed, self.momentum)
        rates = ca.vertcat(self.speed, acceleration, self.momentum_rate)
        terms = self._moving_terms
        return self.left_to_joints(
            terms.mass @ ca.jtimes(self.state.velocity, variables, rates) + terms.bias - terms.force
        )

    def left_to_joints(self, needed: ca.SX) -> ca.SX:
        """Return each independent joint's share of a generalised force, of which the axles supply the root's part."""
        needed = self.from_group.T @ needed
        joints = slice(self.body.stop, needed.numel())
        if not self.axles:
            return needed[joints, 0]
        wheels = self._terms.jacobian[list(self.axles), :] @ self.from_group
        on_body = wheels[:, self.body]
        return needed[joints, 0] - wheels[:, joints].T @ factorise(on_body @ on_body.T)(on_body @ needed[self.body])


def _allowed_directions(wheels: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return a smooth basis of the body velocities that the wheels allow, and a vector that is zero where it fails."""
    if not wheels.size1():
        return ca.SX.eye(wheels.size2()), ca.SX(1)
    rows = ca.horzsplit(wheels.T)
    if len(rows) == 1:  # rolling, and spinning about the axle's point nearest the origin
        axle_x, axle_y, lever_arm = rows[0].elements()
        return ca.blockcat([[axle_y, -lever_arm * axle_x], [-axle_x, -lever_arm * axle_y], [0, 1]]), ca.SX(1)
    allowed_by_two = ca.cross(rows[0], rows[1])
    if len(rows) == 2:
        return allowed_by_two, allowed_by_two
    return ca.SX(SE2.dimension, 0), ca.dot(allowed_by_two, rows[2])


lagrangian_of = lru_cache(maxsize=32)(LagrangianReduction)
