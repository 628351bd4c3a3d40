"""The `rolling` tag, with the theory's constraints. Each back end builds its contact with the ground."""

from typing import Self

import casadi as ca
from pydantic import model_validator

from linkwright.core.config import Direction, NonNegative, Point
from linkwright.elements.support import MAX_FRICTION, UP, Friction, Support
from linkwright.elements.terms import ConstraintRow, Kinematics


class Rolling(Support):
    """A link that is a wheel: a thin disc, a tyre with a round crown, or a ball. It rolls on the ground.

    Its surface is a torus, which is `radius` from the centre at the middle of the tread, and whose tube has the radius
    `crown`.
    """

    tag = "rolling"
    force_channel = "rolling_force"
    frictions = ("friction",)
    channels = ("rolling_force", "rolling_slip")

    xyz: Point = (0.0, 0.0, 0.0)
    """The wheel's centre, in m and the link's frame."""
    axis: Direction | None = None
    """The axle, in the link's frame. Reading a robot fills in the axis of the link's joint, or None for a ball."""
    crown: NonNegative = 0.0
    """The radius of the tread's cross-section, in m: 0 for a thin disc, and `radius` for a ball."""
    friction: Friction = MAX_FRICTION
    """The Coulomb coefficient, which is the same in every direction."""

    @model_validator(mode="after")
    def _crown_fits(self) -> Self:
        if self.crown > self.radius:
            raise ValueError("crown is larger than radius; give 0 for a thin disc, and at most radius, for a ball")
        return self

    def constraint_rows(self, kinematics: Kinematics) -> list[ConstraintRow]:
        """The material at the lowest point of the tread stands still: vertically, along the axle, and across it.

        A ball has no axle, so its two horizontal rows are along the ground's axes.
        """
        ground = kinematics.ground_axes
        body = kinematics.bodies[self.link].seen_from(ground)
        up = body.rotation[2, :].T  # in the link's axes, as are the vectors below
        to_contact = -self.radius * up
        sideways, ahead = body.rotation[1, :].T, body.rotation[0, :].T
        if self.axis is not None:
            ahead = ca.cross(self.axis, up)
            ahead /= ca.norm_2(ahead)
            sideways = ca.cross(up, ahead)
            to_contact = (self.radius - self.crown) * ca.cross(self.axis, ahead) - self.crown * up
        contact = self.xyz + to_contact
        velocity = body.velocity_at(contact)
        return [
            ConstraintRow("normal", self.link, ca.dot(up, velocity), ground @ UP, gap=body.point(contact)[2]),
            ConstraintRow("lateral", self.link, ca.dot(sideways, velocity), ground @ (body.rotation @ sideways)),
            ConstraintRow("rolling", self.link, ca.dot(ahead, velocity), ground @ (body.rotation @ ahead)),
        ]
