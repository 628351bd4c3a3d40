"""What wheels, casters and feet have in common."""

from typing import Annotated

from pydantic import Field

from linkwright.core.config import Config, Point, Positive

MAX_FRICTION = 10.0
"""PyBullet caps the friction coefficient of a contact here."""


Friction = Annotated[float, Field(ge=0, le=MAX_FRICTION)]


class Support(Config):
    """Something round that carries a link on the ground."""

    link: str
    xyz: Point
    radius: Positive

    @property
    def offsets(self) -> tuple[float, ...]:
        """Where its spheres sit along the y axis of its own frame."""
        return (0.0,)

    @property
    def heading(self) -> float:
        """The turn of its own frame about the link's z."""
        return 0.0
