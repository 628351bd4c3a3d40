"""What wheels, casters and feet have in common."""

from typing import Annotated, ClassVar, Self

import casadi as ca
from pydantic import Field

from linkwright.core.config import Point, Positive
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import Floats
from linkwright.elements.terms import ConstraintRow, Kinematics

MAX_FRICTION = 10.0
"""PyBullet caps the friction coefficient of a contact here."""


UP = ca.DM([0, 0, 1])

Friction = Annotated[float, Field(ge=0, le=MAX_FRICTION)]


class Support(BuiltinElement):
    """Something round that carries a link on the ground."""

    frictions: ClassVar[tuple[str, ...]] = ()
    """The keys that are Coulomb coefficients."""

    link: str
    """The link that it carries."""
    xyz: Point
    """The centre of the sphere or axle, in m and the link's frame."""
    radius: Positive
    """In m."""

    @property
    def offsets(self) -> tuple[float, ...]:
        """Where its spheres sit along the y axis of its own frame."""
        return (0.0,)

    @property
    def heading(self) -> float:
        """The angle of its own frame about the link's z, in rad."""
        return 0.0

    def on_ground(self, factor: float) -> Self:
        """Return the support with the friction that it has on a ground whose `world.friction` is `factor`."""
        return self.model_copy(update={key: min(getattr(self, key) * factor, MAX_FRICTION) for key in self.frictions})

    def points(self) -> list[tuple[str, Floats]]:
        return [(self.link, self.xyz)]

    def constraint_rows(self, kinematics: Kinematics) -> list[ConstraintRow]:
        return [stays_on_ground(kinematics, self.link, self.xyz, self.radius)]


def stays_on_ground(kinematics: Kinematics, link: str, centre: ca.SX, radius: float) -> ConstraintRow:
    """The constraint that a sphere, whose `centre` is given in the link's frame, neither rises nor sinks."""
    body = kinematics.bodies[link].seen_from(kinematics.ground_axes)
    rising = body.rotation[2, :] @ body.velocity_at(centre)
    return ConstraintRow("normal", link, rising, kinematics.ground_axes @ UP, gap=body.point(centre)[2] - radius)
