"""The `spring` tag on a joint."""

from linkwright.core.config import Config, NonNegative


class Spring(Config):
    joint: str
    stiffness: NonNegative
    rest: float = 0.0
