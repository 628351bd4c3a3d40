"""The `foot` tag."""

from linkwright.core.config import Positive
from linkwright.elements.support import Friction, Support


class Foot(Support):
    """A sphere whose Coulomb friction depends on the direction in which it slides, like a snake's scales."""

    forward: Friction
    backward: Friction
    sideways: Friction
    yaw: float = 0.0
    creep: Positive = 1e-3
    """The speed below which the theory rounds the friction off."""

    @property
    def heading(self) -> float:
        return self.yaw
