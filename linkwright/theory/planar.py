"""The reduced equations of a robot that stays in the plane, in the form that the integrator takes."""

from __future__ import annotations

from functools import cached_property, lru_cache

import casadi as ca

from linkwright.core.groups import SE2
from linkwright.mechanics.algebra import factorise
from linkwright.mechanics.layout import ACCELERATION, JOINTS, LINEAR, POSITION, SPEED
from linkwright.mechanics.model import Model, SymbolicState
from linkwright.theory.equations import Equations
from linkwright.theory.inertial import LagrangianReduction

# The parts of a planar u = (ξ, ṙ), and of the momenta and forces that go with it.
BODY_DOFS = SE2.dimension
BODY = slice(0, BODY_DOFS)
YAW_RATE = 2
_TRANSLATION = SE2.linear


class PlanarReduction(LagrangianReduction):
    """The reduced equations of a planar robot whose every independent joint is part of its shape.

    `axles` are the indices of the model's lateral constraint rows that are independent of each other.
    """

    def __init__(self, model: Model, axles: tuple[int, ...]) -> None:
        super().__init__(model, axles, SE2)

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
            self.velocity[YAW_RATE],
            self.momentum_rate,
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
        heading_scale = 1
        per_mass = ca.vertcat(size, size, size**2)  # the last momentum is angular
        momentum_scales = model.total_mass * per_mass[axle_count:BODY_DOFS, 0]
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


planar_of = lru_cache(maxsize=32)(PlanarReduction)
