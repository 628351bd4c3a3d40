"""Rotations as NumPy arrays. Leading axes are batches; quaternions are (x, y, z, w)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from linkwright.core.arrays import Array


def hat(vector: ArrayLike) -> Array:
    """The matrix of the cross product with `vector`."""
    x, y, z = np.asarray(vector, dtype=float)
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def axis_angle(axis: ArrayLike, angle: ArrayLike) -> Array:
    """Rotation about a unit axis."""
    k, angle = hat(axis), np.asarray(angle, dtype=float)[..., None, None]
    return np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * (k @ k)


def from_rpy(rpy: ArrayLike) -> Array:
    roll, pitch, yaw = np.moveaxis(np.asarray(rpy, dtype=float), -1, 0)
    return axis_angle((0, 0, 1), yaw) @ axis_angle((0, 1, 0), pitch) @ axis_angle((1, 0, 0), roll)


def to_rpy(rotation: Array) -> Array:
    """Roll, pitch and yaw. Taking the yaw out first keeps full precision at a pitch of ±90°."""
    yaw = np.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])
    rest = axis_angle((0, 0, 1), -yaw) @ rotation
    roll = np.arctan2(-rest[..., 1, 2], rest[..., 1, 1])
    return np.stack([roll, np.arctan2(-rest[..., 2, 0], rest[..., 0, 0]), yaw], axis=-1) + 0.0


def from_quaternion(quaternion: ArrayLike) -> Array:
    return Rotation.from_quat(quaternion).as_matrix()


def to_quaternion(rotation: Array) -> Array:
    return Rotation.from_matrix(rotation).as_quat()


def rotate(rotation: Array, vector: ArrayLike) -> Array:
    """Rotate vectors, broadcasting over batches."""
    return (rotation @ np.asarray(vector, dtype=float)[..., None])[..., 0]


def rotate_inverse(rotation: Array, vector: ArrayLike) -> Array:
    return rotate(rotation.swapaxes(-1, -2), vector)


def frame_along(direction: ArrayLike, up: ArrayLike | None = None) -> Array:
    """A rotation whose x axis is along `direction`, and whose z axis is as near `up` as it can be."""
    x = np.asarray(direction, dtype=float) / np.linalg.norm(direction)
    y = -hat(x) @ (np.eye(3)[2 - np.abs(x[::-1]).argmin()] if up is None else np.asarray(up, dtype=float))
    y /= np.linalg.norm(y)
    return np.column_stack([x, y, hat(x) @ y])


def rotation_vector_between(start: Array, end: Array) -> tuple[float, float, float]:
    """The rotation vector, in world axes, that takes one rotation to another less than half a turn away."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = end.dot(start.T).tolist()
    x, y, z = zy - yz, xz - zx, yx - xy
    sine = math.hypot(x, y, z)
    scale = math.atan2(sine, xx + yy + zz - 1) / sine if sine else 0.0
    return scale * x, scale * y, scale * z
