"""The reduction of a robot whose inertia is negligible beside its linear drag, so that the drag always balances."""

from functools import cached_property, lru_cache

import casadi as ca

from linkwright.theory.inertial import InertialReduction, LagrangianReduction


class ResistiveReduction:
    """The symbolic equation ξ = −A(r)·ṙ of a robot without inertia, which dissipates the power ṙᵀ·metric·ṙ.

    It takes its variables and its wheels from the same robot's reduction with inertia.
    """

    def __init__(self, inertial: InertialReduction) -> None:
        model = inertial.model
        self._inertial = inertial
        self.shape = inertial.shape
        # Differentiating by u alone keeps the work in proportion to the links, however many of them a mode moves.
        u = ca.SX.sym("u", inertial.embedding.size2())
        force = model.terms_at(inertial.at_origin._replace(velocity=inertial.embedding @ u)).force
        self._on_all = ca.substitute(-ca.jacobian(force, u), u, ca.SX.zeros(u.shape))
        """The matrix that takes u to the drag on the model's generalised velocity."""
        resistance = inertial.embedding.T @ self._on_all
        # A thin rod spins about its length without resistance, so a tiny diagonal keeps the matrix definite.
        scales = model.scales[list(inertial.group.entries)]
        body = inertial.body
        tiny = 1e-14 * ca.dot(ca.diag(resistance)[body], scales**2) / scales**2
        self._resistance = resistance + ca.diagcat(ca.diag(tiny), ca.SX(self.shape.numel(), self.shape.numel()))
        self.rows = inertial.reconstruction_rows(self._resistance)
        self.connection, _ = inertial.solve_reconstruction(self.rows)
        self.horizontal_lift = ca.vertcat(-self.connection, ca.SX.eye(self.shape.numel()))
        self.velocity = self.horizontal_lift @ inertial.speed
        """u, in terms of r and ṙ."""

    @cached_property
    def metric(self) -> ca.SX:
        return self.horizontal_lift.T @ self._resistance @ self.horizontal_lift

    def cost(self, speed: ca.SX) -> ca.SX:
        """Return the dissipated power ṙᵀ·metric·ṙ, without forming the metric."""
        velocity = self.horizontal_lift @ speed
        return ca.bilin(self._resistance, velocity, velocity)

    def joint_efforts(self, acceleration: ca.SX) -> ca.SX:
        """Return the efforts against drag and damping: one for each joint of the shape, or that its modes move."""
        inertial = self._inertial
        if isinstance(inertial, LagrangianReduction) and inertial.patterns is not None:
            return inertial.left_to_joints(self._on_all @ self.velocity)
        return self.metric @ inertial.speed


resistive_of = lru_cache(maxsize=32)(ResistiveReduction)
