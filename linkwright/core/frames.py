"""The pose and velocity of a rigid body."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import rotate


@dataclass(frozen=True)
class Frame:
    """A link frame's pose and velocity, all in world axes."""

    xyz: Array
    rotation: Array
    velocity: Array
    angular_velocity: Array

    def point(self, local: ArrayLike) -> Array:
        return self.xyz + rotate(self.rotation, local)

    def velocity_at(self, point: Array) -> Array:
        """The velocity of the link's material at a world position."""
        return self.velocity + cross(self.angular_velocity, point - self.xyz)
