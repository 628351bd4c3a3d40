"""The groups of rigid motions SE(2), SO(3) and SE(3), behind one interface.

Poses and twists lie along the last axis of an array, and both have `Group.dimension` entries:

    group    pose                          twist, in the moving frame's axes
    SE(2)    x, y, θ                       vx, vy, ω
    SO(3)    a rotation vector             ωx, ωy, ωz
    SE(3)    x, y, z, a rotation vector    vx, vy, vz, ωx, ωy, ωz

θ counts whole turns. A rotation vector is the axis times the angle, and a product's angle is at most π.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Literal

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import from_rotation_vector, rotate, rotate_inverse, to_rotation_vector

GroupName = Literal["SE(2)", "SO(3)", "SE(3)"]


class Group(ABC):
    """A group of rigid motions. Each is a subgroup of SE(3), from which it takes its Lie bracket and its adjoint."""

    name: GroupName
    axes: tuple[str, ...]
    """A label for each entry of a pose or a twist."""
    entries: tuple[int, ...]
    """Where each entry of a twist is in (vx, vy, vz, ωx, ωy, ωz)."""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.replace("(", "").replace(")", "")  # so that a copy is the same object

    @property
    def dimension(self) -> int:
        return len(self.entries)

    @property
    def linear(self) -> slice:
        """The entries of a pose or a twist that are lengths. They come first."""
        return slice(0, sum(entry < 3 for entry in self.entries))

    @property
    def angular(self) -> slice:
        """The entries that are angles."""
        return slice(self.linear.stop, self.dimension)

    @abstractmethod
    def compose(self, first: Array, second: Array) -> Array:
        """Return the product of two poses, in which `second` is given in the frame of `first`."""

    @abstractmethod
    def inverse(self, pose: Array) -> Array:
        """Return the pose whose product with `pose` is the identity."""

    @abstractmethod
    def exp(self, twist: Array) -> Array:
        """Return the pose reached by following a constant body twist for unit time."""

    @abstractmethod
    def log(self, pose: Array) -> Array:
        """Return the constant body twist that reaches a pose in unit time."""

    def chain(self, steps: Array) -> Array:
        """Compose n rows of relative poses in order, and return the n + 1 poses that start from the identity."""
        poses = np.vstack([np.zeros(self.dimension), steps])
        reach = 1
        while reach < len(poses):  # each row becomes the product of twice as many steps
            poses[reach:] = self.compose(poses[:-reach], poses[reach:])
            reach *= 2
        return poses

    def spatial(self, pose: Array) -> Array:
        """Return a pose or a twist as the six entries that it has in SE(3)."""
        six = np.zeros((*pose.shape[:-1], 6))
        six[..., self.entries] = pose
        return six

    def inverse_adjoint(self, frame: Array) -> Array:
        """Return the inverse adjoint of `frame`, a pose fixed in a body. It takes the body's twist to that frame's."""
        position, rotation_vector = _halves(self.spatial(frame))
        to_frame = from_rotation_vector(-rotation_vector)
        matrix = np.block([[to_frame, np.cross(position[..., None, :], to_frame)], [0 * to_frame, to_frame]])
        return matrix[..., self.entries, :][..., self.entries]

    @cached_property
    def structure(self) -> Array:
        """The structure constants c, for which the Lie bracket [ξ, η] has the entries Σ c[:, a, b]·ξ[a]·η[b]."""
        basis = np.eye(6)[list(self.entries)]
        (v, omega), (other_v, other_omega) = _halves(basis[:, None]), _halves(basis[None])
        brackets = np.dstack([np.cross(omega, other_v) + np.cross(v, other_omega), np.cross(omega, other_omega)])
        return np.moveaxis(brackets[..., self.entries], -1, 0)

    def bracket(self, first: Array, second: Array) -> Array:
        """Return the Lie bracket of two twists."""
        return np.einsum("cab,...a,...b->...c", self.structure, first, second)

    def brackets(self, twists: Array) -> Array:
        """Return the Lie bracket of every pair of columns of `twists`. Shape (..., d, n) gives (..., d, n, n)."""
        columns = twists[..., None, :, :]
        return columns.swapaxes(-1, -2) @ self.structure @ columns


class _PlanarMotions(Group):
    """SE(2). Positions are handled as complex numbers, so that multiplying by exp(iθ) rotates them."""

    name = "SE(2)"
    axes = ("x", "y", "θ")
    entries = (0, 1, 5)

    def compose(self, first: Array, second: Array) -> Array:
        position, angle = _unpack(first)
        relative_position, relative_angle = _unpack(second)
        return _pack(position + np.exp(1j * angle) * relative_position, angle + relative_angle)

    def inverse(self, pose: Array) -> Array:
        position, angle = _unpack(pose)
        return _pack(-np.exp(-1j * angle) * position, -angle)

    def exp(self, twist: Array) -> Array:
        velocity, angle = _unpack(twist)
        return _pack(velocity * _chord(angle), angle)

    def log(self, pose: Array) -> Array:
        position, angle = _unpack(pose)
        return _pack(position / _chord(angle), angle)

    def chain(self, steps: Array) -> Array:
        displacements, angle_changes = _unpack(steps)
        angles = np.r_[0, np.cumsum(angle_changes)]
        positions = np.r_[0, np.cumsum(np.exp(1j * angles[:-1]) * displacements)]
        return _pack(positions, angles)


class _Rotations(Group):
    """SO(3)."""

    name = "SO(3)"
    axes = ("θx", "θy", "θz")
    entries = (3, 4, 5)

    def compose(self, first: Array, second: Array) -> Array:
        return to_rotation_vector(from_rotation_vector(first) @ from_rotation_vector(second))

    def inverse(self, pose: Array) -> Array:
        return -pose

    def exp(self, twist: Array) -> Array:
        return np.array(twist, dtype=float)

    def log(self, pose: Array) -> Array:
        return np.array(pose, dtype=float)


class _SpatialMotions(Group):
    """SE(3)."""

    name = "SE(3)"
    axes = ("x", "y", "z", "θx", "θy", "θz")
    entries = (0, 1, 2, 3, 4, 5)

    def compose(self, first: Array, second: Array) -> Array:
        (position, rotation), (relative_position, relative_rotation) = _halves(first), _halves(second)
        position = position + rotate(from_rotation_vector(rotation), relative_position)
        return np.concatenate([position, SO3.compose(rotation, relative_rotation)], axis=-1)

    def inverse(self, pose: Array) -> Array:
        position, rotation = _halves(pose)
        return -np.concatenate([rotate_inverse(from_rotation_vector(rotation), position), rotation], axis=-1)

    def exp(self, twist: Array) -> Array:
        velocity, rotation = _halves(twist)
        return np.concatenate([_along_helix(velocity, rotation, 1), rotation], axis=-1)

    def log(self, pose: Array) -> Array:
        position, rotation = _halves(pose)
        return np.concatenate([_along_helix(position, rotation, -1), rotation], axis=-1)


SE2 = _PlanarMotions()
SO3 = _Rotations()
SE3 = _SpatialMotions()
GROUPS: dict[str, Group] = {group.name: group for group in (SE2, SO3, SE3)}


def _halves(spatial: Array) -> tuple[Array, Array]:
    return spatial[..., :3], spatial[..., 3:]


def _unpack(pose: Array) -> tuple[Array, Array]:
    """Split a planar pose or twist into its complex linear part and its angle."""
    return pose[..., 0] + 1j * pose[..., 1], pose[..., 2]


def _pack(position: Array, angle: Array) -> Array:
    return np.stack(np.broadcast_arrays(position.real, position.imag, angle), axis=-1)


def _chord(angle: Array) -> Array:
    """Return the complex chord of an arc of unit length that starts along x and turns through `angle`."""
    return np.exp(0.5j * angle) * np.sinc(angle / 2 / np.pi)


def _along_helix(vector: Array, rotation: Array, power: int) -> Array:
    """Multiply the part of a vector across a rotation's axis by that power of the chord. The part along it stays."""
    angle = np.linalg.norm(rotation, axis=-1, keepdims=True)
    axis = rotation / np.where(angle == 0, 1, angle)
    factor = _chord(angle) ** power
    sideways = np.cross(axis, vector)
    return vector + factor.imag * sideways + (1 - factor.real) * np.cross(axis, sideways)
