"""Reduction by the symmetry of the plane: the reconstruction, momentum and reduced base equations.

Velocities here are u = (ξ, ṙ), where ξ is the root's velocity along its heading, to its left, and about the vertical.
On a slope, the plane is the slope, and the vertical is its normal.

These equations are not independent of those in `full`: both take the mass matrix, the constraints and the applied
forces from the same `Model`. Only the velocity terms are derived in another way, from the kinetic energy ½·uᵀ·M(r)·u
rather than from Newton's and Euler's laws.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache

import casadi as ca

from linkwright.mechanics.algebra import factorise
from linkwright.mechanics.layout import ACCELERATION, JOINTS, LINEAR, POSITION, ROOT_DOFS, SPEED, X, Y, Z
from linkwright.mechanics.model import Model, SymbolicState
from linkwright.theory.equations import Equations

# The parts of u, and of the momenta and forces that go with it.
BODY_DOFS = 3
BODY = slice(0, BODY_DOFS)
_TRANSLATION = slice(0, 2)
_YAW_RATE = 2


class InertialReduction(ABC):
    """The symbolic reduced equations of a robot with inertia that stays in the horizontal plane."""

    def __init__(self, model: Model, shape: ca.SX, trailing: ca.SX, positions: ca.SX) -> None:
        self.model = model
        self.shape = shape
        self.speed = ca.SX.sym("dr", shape.numel())
        self.trailing = trailing
        """The positions h of the joints that are no part of the shape, but on which the equations depend."""
        self.positions = positions
        """The positions of all independent joints, in terms of r and h."""
        self.xyz = ca.SX.sym("xyz", 3)
        self.heading = ca.SX.sym("theta")

        joint_count = len(model.joints)
        tilt = model.value["tilt"]  # the root's rotation at zero heading, in the ground's axes
        self._from_plane = ca.diagcat(tilt.T[:, [X, Y]], tilt.T[:, Z], ca.SX.eye(joint_count))
        """The matrix that takes ξ and the speeds of all independent joints to the model's generalised velocity."""
        rotation = model.tree.ground_axes @ tilt
        at_origin = SymbolicState(ca.SX.zeros(3), rotation, positions, ca.SX.zeros(ROOT_DOFS + joint_count))
        self._terms = model.terms_at(at_origin)

    def _reconstruct(self, embedding: ca.SX, wheels: ca.SX) -> None:
        """Derive the reconstruction equation, and the robot's state and forces in terms of r, ṙ and p."""
        joint_count = self.shape.numel()
        self.momentum = ca.SX.sym("p", BODY_DOFS - wheels.size1())
        self.embedding = embedding
        """The matrix that takes u to the model's generalised velocity."""
        self.mass = embedding.T @ self._terms.mass @ embedding
        """M(r), the mass matrix on u."""
        self.wheels = ca.densify(wheels)
        """The independent constraints wheels·u = 0."""

        directions, regularity = _allowed_directions(self.wheels[:, BODY])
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
        rotation = self.heading_rotation @ self.model.value["tilt"]
        self.state = SymbolicState(self.xyz, rotation, self.positions, embedding @ self.velocity)
        self.force = embedding.T @ self.model.terms_at(self.state).force
        """The generalised applied force that does work on u."""

    def reconstruction_rows(self, metric: ca.SX) -> ca.SX:
        """Return three rows on u: the wheels' constraints, and then p = Ωᵀ·(metric·u) along the allowed directions."""
        return ca.densify(ca.vertcat(self.wheels, self.directions.T @ metric[BODY, :]))

    def solve_reconstruction(self, rows: ca.SX) -> tuple[ca.SX, ca.SX]:
        """Return A and Γ of ξ = −A·ṙ + Γ·p, from the result of `reconstruction_rows`."""
        axle_count = self.wheels.size1()
        joint_columns = slice(BODY_DOFS, BODY_DOFS + self.shape.numel())
        a, b, c = ca.horzsplit(rows[:, BODY].T)
        inverse = ca.horzcat(ca.cross(b, c), ca.cross(c, a), ca.cross(a, b)) / ca.dot(a, ca.cross(b, c))
        return inverse @ rows[:, joint_columns], inverse[:, axle_count:BODY_DOFS]

    @property
    def coordinates(self) -> ca.SX:
        """r followed by h: every position on which the equations depend."""
        return ca.vertcat(self.shape, self.trailing)

    def coordinate_rates(self, velocity: ca.SX) -> ca.SX:
        """Return the rates of `coordinates` for each column of `velocity`, which is a value of u."""
        return velocity[BODY_DOFS : velocity.size1(), :]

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


def coadjoint(velocity: ca.SX, momentum: ca.SX) -> ca.SX:
    """Return ad*_ξ μ, the rate at which the body momentum μ changes merely because the body frame moves.

    `velocity` begins with ξ, and `momentum` with μ.
    """
    forward_speed, left_speed, yaw_rate = ca.vertsplit(velocity[BODY])
    forward_momentum, left_momentum = ca.vertsplit(momentum[_TRANSLATION])
    return ca.vertcat(
        yaw_rate * left_momentum,
        -yaw_rate * forward_momentum,
        left_speed * forward_momentum - forward_speed * left_momentum,
    )


class PlanarReduction(InertialReduction):
    """The reduced equations of a robot whose every independent joint is part of its shape.

    `axles` are the indices of the model's lateral constraint rows that are independent of each other.
    """

    def __init__(self, model: Model, axles: tuple[int, ...]) -> None:
        shape = ca.SX.sym("r", len(model.joints))
        super().__init__(model, shape, ca.SX(0, 1), shape)
        self._reconstruct(self._from_plane, self._terms.jacobian[list(axles), :] @ self._from_plane)

    @cached_property
    def _coadjoint_term(self) -> ca.SX:
        return coadjoint(self.velocity, self.mass @ self.velocity)

    @cached_property
    def free_momentum_rate(self) -> ca.SX:
        body_momentum = self.mass[BODY, :] @ self.velocity
        return self._rate_from_shape(self.directions).T @ body_momentum + self.directions.T @ self._coadjoint_term

    @cached_property
    def base_bias(self) -> ca.SX:
        u = ca.SX.sym("u", self.velocity.numel())  # a symbol of its own, so that the gradient holds it constant
        energy_gradient = ca.gradient(ca.dot(u, self.mass @ u) / 2, self.shape)
        forces = ca.vertcat(self._coadjoint_term, ca.substitute(energy_gradient, u, self.velocity)) + self.force
        return self.horizontal_lift.T @ (self._rate_from_shape(self.mass @ self.velocity) - forces)

    @cached_property
    def equations(self) -> Equations:
        """The equations in the form that the integrator takes.

        The variables are the root's position, its heading, p, and the unprescribed joints' positions and speeds.
        """
        model = self.model
        joint_positions = ca.SX.sym("r", len(model.unprescribed))
        joint_speeds = ca.SX.sym("dr", len(model.unprescribed))
        rates = [
            self.heading_rotation[:, _TRANSLATION] @ self.velocity[_TRANSLATION],
            self.velocity[_YAW_RATE],
            self.free_momentum_rate + self.directions.T @ self.force[BODY],
        ]
        if model.unprescribed:
            rates += [joint_speeds, self._solve_unprescribed(model.torques - self.base_bias, ACCELERATION)]
        rate, guard, *state = ca.substitute(
            [ca.vertcat(*rates), self.regularity / self._regularity_scale(), *self.state],
            [self.shape, self.speed],
            [model.joint_vector(joint_positions, POSITION), model.joint_vector(joint_speeds, SPEED)],
        )
        return Equations(
            model=model,
            variables=ca.vertcat(self.xyz, self.heading, self.momentum, joint_positions, joint_speeds),
            rate=rate,
            state=SymbolicState(*state),
            initial_variables=self._initial_variables(),
            guard=guard,
            scales=self._variable_scales(),
            is_reduced=True,
        )

    def _regularity_scale(self) -> ca.SX | int:
        """Return what makes `regularity` dimensionless."""
        size = self.model.size
        axle_count = self.wheels.size1()
        if axle_count < 2:
            return 1
        if axle_count == 2:
            return ca.vertcat(size, size, 1)  # it is the allowed body velocity: two lengths and an angle
        return size

    def _variable_scales(self) -> ca.SX:
        model = self.model
        size = model.size
        axle_count = self.wheels.size1()
        total_mass = sum(model.value["mass", name] for name in model.tree.bodies)
        heading_scale = 1
        momentum_scales = total_mass * ca.vertcat(size, size, size**2)[axle_count:BODY_DOFS, 0]  # the last is angular
        joint_scales = model.scales[JOINTS, 0][model.unprescribed, 0]
        return ca.vertcat(model.scales[LINEAR], heading_scale, momentum_scales, joint_scales, joint_scales)

    def _solve_unprescribed(self, right_side: ca.SX, order: int) -> ca.SX:
        """Solve metric·x = right_side for the unprescribed entries of x, which is ṙ or r̈ according to `order`."""
        joints = self.model.unprescribed
        known = self.model.joint_vector(ca.SX.zeros(len(joints)), order)
        solve = factorise(self.metric[joints, joints])
        return solve((right_side - self.metric @ known)[joints, 0])

    def _initial_variables(self) -> ca.SX:
        """Return the variables after an impulse, which keeps p and the reduced momentum of the unprescribed joints."""
        model = self.model
        before = model.state
        heading_rotation = model.tree.ground_axes.T @ before.rotation @ model.value["tilt"].T
        heading = ca.atan2(heading_rotation[1, 0], heading_rotation[0, 0])
        momenta = self.mass @ self.embedding.T @ before.velocity
        variables = [before.xyz, heading, self.directions.T @ momenta[BODY]]
        if model.unprescribed:
            joint_speeds = self._solve_unprescribed(self.horizontal_lift.T @ momenta, SPEED)
            variables += [before.shape[model.unprescribed, 0], joint_speeds]
        return ca.substitute(ca.vertcat(*variables), self.shape, before.shape)


def _allowed_directions(wheels: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return a smooth basis of the body velocities that the wheels allow, and a vector that is zero where it fails."""
    if not wheels.size1():
        return ca.SX.eye(BODY_DOFS), ca.SX(1)
    rows = ca.horzsplit(wheels.T)
    if len(rows) == 1:  # rolling, and spinning about the axle's point nearest the origin
        axle_x, axle_y, lever_arm = rows[0].elements()
        return ca.blockcat([[axle_y, -lever_arm * axle_x], [-axle_x, -lever_arm * axle_y], [0, 1]]), ca.SX(1)
    allowed_by_two = ca.cross(rows[0], rows[1])
    if len(rows) == 2:
        return allowed_by_two, allowed_by_two
    return ca.SX(BODY_DOFS, 0), ca.dot(allowed_by_two, rows[2])


planar_of = lru_cache(maxsize=32)(PlanarReduction)
