"""A scenario's `loads`."""

from linkwright.core.config import Config, Vec3


class Load(Config):
    """A constant world force at a point of a link."""

    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)
    force: Vec3
