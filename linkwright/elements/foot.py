"""The `foot` tag, with the theory's friction. Each back end builds its contact with the ground."""

import casadi as ca

from linkwright.core.config import Positive
from linkwright.elements.support import UP, Friction, Support
from linkwright.elements.terms import AppliedForce, Kinematics


class Foot(Support):
    """A sphere whose Coulomb friction depends on the direction in which it slides, like a snake's scales."""

    tag = "foot"
    force_channel = "foot_force"
    channels = ("foot_force", "foot_slip")
    coefficients = frictions = ("forward", "backward", "sideways")

    forward: Friction
    """The Coulomb coefficient when it slides forward, as are the next two for their directions."""
    backward: Friction
    sideways: Friction
    yaw: float = 0.0
    """Forward is the link's x, rotated by this angle in rad about the link's z."""
    creep: Positive = 1e-3
    """The speed below which the theory rounds the friction off."""

    @property
    def heading(self) -> float:
        return self.yaw

    @property
    def has_friction(self) -> bool:
        """Whether it has friction in any direction."""
        return self.forward + self.backward + self.sideways > 0

    @property
    def is_anisotropic(self) -> bool:
        """Whether its friction depends on the direction."""
        return not self.forward == self.backward == self.sideways

    def friction_force(self, kinematics: Kinematics, load: ca.SX) -> AppliedForce:
        """Of all forces within the ellipse of the coefficients, the one that dissipates most under this normal load.

        It is rounded off below the `creep` speed, so that it can be integrated.
        """
        body = kinematics.bodies[self.link].seen_from(kinematics.ground_axes)
        sliding = (body.rotation @ body.velocity_at(self.xyz - self.radius * body.rotation.T @ UP))[:2]
        ahead = body.rotation[:2, :2] @ ca.vertcat(ca.cos(self.yaw), ca.sin(self.yaw))
        axes = ca.horzcat(ahead, ca.vertcat(-ahead[1], ahead[0])) / ca.sqrt(ca.sumsqr(ahead) + 1e-100)
        local = axes.T @ sliding
        squares = ca.vertcat(ca.if_else(local[0] > 0, self.forward, self.backward), self.sideways) ** 2
        share = squares * local / ca.sqrt(ca.dot(squares, local**2) + squares * self.creep**2 + 1e-100)
        force = -ca.fmax(load, 0) * axes @ share
        return AppliedForce(sliding, force, {"foot_force": kinematics.ground_axes @ ca.vertcat(force, 0)})
