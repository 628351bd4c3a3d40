"""The `spring` tag on a joint."""

from linkwright.core.config import NonNegative, Table


class Spring(Table):
    joint: str
    stiffness: NonNegative
    rest: float = 0.0
