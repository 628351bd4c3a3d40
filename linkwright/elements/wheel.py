"""The `wheel` tag."""

from linkwright.core.config import NonNegative, Positive
from linkwright.elements.support import MAX_FRICTION, Friction, Support


class Wheel(Support):
    """A passive axle that touches the ground at both ends and resists sliding along itself."""

    track: Positive
    yaw: float = 0.0
    friction: Friction = MAX_FRICTION
    rolling_damping: NonNegative = 0.0

    @property
    def offsets(self) -> tuple[float, ...]:
        return (self.track / 2, -self.track / 2)

    @property
    def heading(self) -> float:
        return self.yaw
