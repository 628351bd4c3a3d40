"""The pose and velocity of a rigid body."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import rotate


@dataclass(frozen=True)
class Frame:
    """The pose and velocity of a link's frame, all in world axes.

    The shapes below are for one instant. A frame that holds many, such as one for each sample of a run, has a leading
    axis on every array.
    """

    xyz: Array
    """The position of the frame's origin in m, of shape (3,)."""
    rotation: Array
    """The rotation matrix from the frame's axes to the world's, of shape (3, 3)."""
    velocity: Array
    """The velocity of the frame's origin in m/s, of shape (3,)."""
    angular_velocity: Array
    """The angular velocity in rad/s, of shape (3,)."""

    def point(self, local: ArrayLike) -> Array:
        """Transform a point from this frame to the world.

        Args:
            local: The point in this frame, in m, of shape (3,) or (..., 3).

        Returns:
            Its world position in m, of shape (..., 3).
        """
        return self.xyz + rotate(self.rotation, local)

    def velocity_at(self, point: Array) -> Array:
        """Return the velocity of a point that moves rigidly with this frame.

        Args:
            point: The point's world position in m, of shape (3,) or (..., 3).

        Returns:
            Its velocity in world axes, in m/s, of shape (..., 3).
        """
        return self.velocity + cross(self.angular_velocity, point - self.xyz)

    def copy(self) -> "Frame":
        """The same frame with arrays of its own."""
        return Frame(self.xyz.copy(), self.rotation.copy(), self.velocity.copy(), self.angular_velocity.copy())


def in_axes(frame: Frame, axes: Array) -> Frame:
    """Return a frame as seen from other axes at the world's origin, which are the columns of `axes`."""
    return Frame(frame.xyz @ axes, axes.T @ frame.rotation, frame.velocity @ axes, frame.angular_velocity @ axes)
