"""Reduction by the symmetry of the plane: the reconstruction, momentum and reduced base equations.

Velocities here are u = (ξ, ṙ), where ξ is the root's velocity along its heading, to its left, and about the vertical.
The equations come from the kinetic energy ½·uᵀ·M(r)·u alone, so they check the Newton–Euler ones in `full`.
"""

from __future__ import annotations

from functools import cached_property, lru_cache

import casadi as ca

from linkwright.dynamics.algebra import factorise
from linkwright.dynamics.model import Model, SymbolicState
from linkwright.theory.equations import Equations


class Planar:
    """`axles` are the rows of the model's constraints that are independent of each other."""

    def __init__(self, model: Model, axles: tuple[int, ...]) -> None:
        self.model, count = model, len(model.joints)
        self.shape, self.speed = ca.SX.sym("r", count), ca.SX.sym("dr", count)
        self.momentum = ca.SX.sym("p", 3 - len(axles))
        self.xyz, self.heading = ca.SX.sym("xyz", 3), ca.SX.sym("theta")
        tilt = model.value["tilt"]
        self.embedding = ca.diagcat(tilt.T[:, :2], tilt.T[:, 2], ca.SX.eye(count))
        """From u to the model's generalised velocity."""
        level = model.at(SymbolicState(ca.SX.zeros(3), tilt, self.shape, ca.SX.zeros(6 + count)))
        self.mass = self.embedding.T @ level.mass @ self.embedding
        self.wheels = ca.densify(level.jacobian[list(axles), :] @ self.embedding)
        self.directions, self.regularity = _allowed(self.wheels[:, :3])
        self.rows = self.balance(self.mass)
        self.connection, self.gamma = self.reconstruct(self.rows)
        self.lift = ca.vertcat(-self.connection, ca.SX.eye(count))
        """From ṙ to the u that has no momentum."""
        self.velocity = self.lift @ self.speed + ca.vertcat(self.gamma @ self.momentum, ca.SX.zeros(count))
        cos, sin = ca.cos(self.heading), ca.sin(self.heading)
        self.turn = ca.blockcat([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        self.state = SymbolicState(self.xyz, self.turn @ tilt, self.shape, self.embedding @ self.velocity)
        self.force = self.embedding.T @ model.at(self.state).force

    def balance(self, metric: ca.SX) -> ca.SX:
        """Three rows on u: the wheels, and p = Ωᵀ·(metric·u) along the allowed directions Ω."""
        return ca.densify(ca.vertcat(self.wheels, self.directions.T @ metric[:3, :]))

    def reconstruct(self, rows: ca.SX) -> tuple[ca.SX, ca.SX]:
        """A and Γ of ξ = −A·ṙ + Γ·p, from the rows of a balance."""
        axles, count = self.wheels.size1(), self.shape.numel()
        a, b, c = ca.horzsplit(rows[:, :3].T)
        inverse = ca.horzcat(ca.cross(b, c), ca.cross(c, a), ca.cross(a, b)) / ca.dot(a, ca.cross(b, c))
        return inverse @ rows[:, 3 : 3 + count], inverse[:, axles:3]

    def _along_gait(self, expression: ca.SX) -> ca.SX:
        """The rate of change that comes from the change of shape."""
        return ca.reshape(ca.jtimes(ca.vec(expression), self.shape, self.speed), expression.shape)

    @cached_property
    def _transport(self) -> ca.SX:
        """How the body momentum μ changes merely because the body frame moves: ad*_ξ μ."""
        (forward, left, spin), (x, y) = self.velocity[:3].elements(), (self.mass @ self.velocity)[:2].elements()
        return ca.vertcat(spin * y, -spin * x, left * x - forward * y)

    @cached_property
    def free_momentum_rate(self) -> ca.SX:
        """ṗ without applied forces: quadratic in (ṙ, p), with the σ as coefficients."""
        body = self.mass[:3, :] @ self.velocity
        return self._along_gait(self.directions).T @ body + self.directions.T @ self._transport

    @cached_property
    def metric(self) -> ca.SX:
        return self.lift.T @ self.mass @ self.lift

    def cost(self, speed: ca.SX) -> ca.SX:
        """ṙᵀ·metric·ṙ, without forming the metric."""
        return ca.bilin(self.mass, *[self.lift @ speed] * 2)

    @cached_property
    def base_bias(self) -> ca.SX:
        """τ = metric·r̈ + base_bias. ṗ drops out, since the lift is orthogonal to the allowed directions."""
        held = ca.SX.sym("u", self.velocity.numel())
        slope = ca.gradient(ca.dot(held, self.mass @ held) / 2, self.shape)
        sources = ca.vertcat(self._transport, ca.substitute(slope, held, self.velocity)) + self.force
        return self.lift.T @ (self._along_gait(self.mass @ self.velocity) - sources)

    @cached_property
    def equations(self) -> Equations:
        model, unprescribed = self.model, self.model.unprescribed
        shape, speed = ca.SX.sym("r", len(unprescribed)), ca.SX.sym("dr", len(unprescribed))
        rates = [self.turn[:, :2] @ self.velocity[:2], self.velocity[2]]
        rates.append(self.free_momentum_rate + self.directions.T @ self.force[:3])
        if unprescribed:
            rates += [speed, self._solve_unprescribed(model.torques - self.base_bias, 2)]
        # Regularity is made of lengths, but for the spin that two axles allow.
        size, axles = model.size, self.wheels.size1()
        regularity = self.regularity / (1 if axles < 2 else ca.vertcat(size, size, 1) if axles == 2 else size)
        rate, guard, *state = ca.substitute(
            [ca.vertcat(*rates), regularity, *self.state],
            [self.shape, self.speed],
            [model.joint_vector(shape, 0), model.joint_vector(speed, 1)],
        )
        variables = ca.vertcat(self.xyz, self.heading, self.momentum, shape, speed)
        mass = sum(model.value["mass", name] for name in model.tree.bodies)
        momenta = mass * ca.vertcat(size, size, size**2)[axles:3, 0]  # the last one is angular
        joints = model.scales[6:, 0][unprescribed, 0]
        scales = ca.vertcat(model.scales[:4], momenta, joints, joints)
        return Equations(model, variables, rate, SymbolicState(*state), self._entry(), guard, scales)

    def _solve_unprescribed(self, push: ca.SX, order: int) -> ca.SX:
        unprescribed = self.model.unprescribed
        known = self.model.joint_vector(ca.SX.zeros(len(unprescribed)), order)
        return factorise(self.metric[unprescribed, unprescribed])((push - self.metric @ known)[unprescribed, 0])

    def _entry(self) -> ca.SX:
        """An impulse keeps p, and the reduced momentum of the unprescribed joints."""
        model, before = self.model, self.model.state
        turn, momenta = before.rotation @ model.value["tilt"].T, self.mass @ self.embedding.T @ before.velocity
        entry = [before.xyz, ca.atan2(turn[1, 0], turn[0, 0]), self.directions.T @ momenta[:3]]
        if model.unprescribed:
            entry += [before.shape[model.unprescribed, 0], self._solve_unprescribed(self.lift.T @ momenta, 1)]
        return ca.substitute(ca.vertcat(*entry), self.shape, before.shape)


def _allowed(wheels: ca.SX) -> tuple[ca.SX, ca.SX]:
    """A smooth basis of the body velocities that the wheels allow, and a vector that vanishes where it degenerates."""
    rows = ca.horzsplit(wheels.T) if wheels.size1() else []
    if len(rows) == 0:
        return ca.SX.eye(3), ca.SX(1)
    if len(rows) == 1:  # rolling, and spinning about the axle's point nearest the origin
        x, y, arm = rows[0].elements()
        return ca.blockcat([[y, -arm * x], [-x, -arm * y], [0, 1]]), ca.SX(1)
    common = ca.cross(rows[0], rows[1])
    return (common, common) if len(rows) == 2 else (ca.SX(3, 0), ca.dot(common, rows[2]))


planar_of = lru_cache(maxsize=32)(Planar)
