"""Where each quantity is in the generalised velocity and in the packed state."""

from functools import cache
from typing import NamedTuple

# The generalised velocity holds the root's linear and angular velocity, in the root's own axes, and then the speeds of
# the independent joints. Accelerations, generalised forces and the columns of a Jacobian are in the same order.
ROOT_DOFS = 6
LINEAR = slice(0, 3)
ANGULAR = slice(3, ROOT_DOFS)
ROOT = slice(0, ROOT_DOFS)
JOINTS = slice(ROOT_DOFS, None)
X, Y, Z, ROLL, PITCH, YAW = range(ROOT_DOFS)

# The orders of a time derivative, which also index the drive's signal.
POSITION, SPEED, ACCELERATION = range(3)


class StateLayout(NamedTuple):
    """The slices of a packed state, which is a robot's whole state as one vector."""

    xyz: slice
    """The root's position in the world."""
    rotation: slice
    """The root's rotation matrix, column by column."""
    joint_positions: slice
    """The positions of the independent joints."""
    linear_velocity: slice
    """The root's linear velocity, in its own axes."""
    angular_velocity: slice
    """The root's angular velocity, in its own axes."""
    joint_speeds: slice
    """The speeds of the independent joints."""


@cache
def state_layout(joint_count: int) -> StateLayout:
    """Return the layout of the packed state of a robot with this many independent joints."""
    xyz = slice(0, 3)
    rotation = _following(xyz, 9)
    joint_positions = _following(rotation, joint_count)
    linear_velocity = _following(joint_positions, 3)
    angular_velocity = _following(linear_velocity, 3)
    joint_speeds = _following(angular_velocity, joint_count)
    return StateLayout(xyz, rotation, joint_positions, linear_velocity, angular_velocity, joint_speeds)


def _following(previous: slice, size: int) -> slice:
    return slice(previous.stop, previous.stop + size)
