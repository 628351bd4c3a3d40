"""Rotations as NumPy arrays. Leading axes are batches; quaternions are (x, y, z, w)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array


def hat(vector: ArrayLike) -> Array:
    """Return the skew-symmetric matrix of the cross product with `vector`."""
    x, y, z = np.asarray(vector, dtype=float)
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def _quaternion_products(rotation: Array) -> Array:
    """Return 4·q·qᵀ less the identity, for the quaternion q of a rotation. That is linear in the rotation's entries."""
    trace, skew = np.trace(rotation), rotation - rotation.T
    axial = np.array([[skew[2, 1], skew[0, 2], skew[1, 0]]])
    return np.block([[rotation + rotation.T - trace * np.eye(3), axial.T], [axial, trace]])


_QUATERNION_PRODUCTS = np.array([_quaternion_products(unit.reshape(3, 3)).ravel() for unit in np.eye(9)])
_FLAT_IDENTITY = np.eye(4).ravel()


def axis_angle(axis: ArrayLike, angle: ArrayLike) -> Array:
    """Return the matrix of a rotation by `angle` radians about one unit axis. The angle can be an array."""
    skew = hat(axis)
    angle = np.asarray(angle, dtype=float)[..., None, None]
    return np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * (skew @ skew)


def from_rpy(rpy: ArrayLike) -> Array:
    """Return the matrix Rz(yaw)·Ry(pitch)·Rx(roll), as in URDF."""
    roll, pitch, yaw = np.moveaxis(np.asarray(rpy, dtype=float), -1, 0)
    return axis_angle((0, 0, 1), yaw) @ axis_angle((0, 1, 0), pitch) @ axis_angle((1, 0, 0), roll)


def to_rpy(rotation: Array) -> Array:
    """Return roll, pitch and yaw. Taking the yaw out first keeps full precision at a pitch of ±90°."""
    yaw = np.arctan2(rotation[..., 1, 0], rotation[..., 0, 0])
    tilt = axis_angle((0, 0, 1), -yaw) @ rotation
    roll = np.arctan2(-tilt[..., 1, 2], tilt[..., 1, 1])
    pitch = np.arctan2(-tilt[..., 2, 0], tilt[..., 0, 0])
    return np.stack([roll, pitch, yaw], axis=-1) + 0.0  # adding zero turns −0.0 into 0.0


def from_quaternion(quaternion: ArrayLike) -> Array:
    """Return the rotation matrix of a quaternion, which is normalised first. One that is zero or NaN is refused."""
    x, y, z, w = np.asarray(quaternion, dtype=float).T
    norm = np.sqrt(x * x + y * y + z * z + w * w)
    if not (norm > 0).all():
        raise ValueError("a quaternion is zero or not a number")
    x, y, z, w = x / norm, y / norm, z / norm, w / norm
    xx, yy, zz, ww = x * x, y * y, z * z, w * w
    xy, xz, yz, xw, yw, zw = x * y, x * z, y * z, x * w, y * w, z * w
    columns = [
        [xx - yy - zz + ww, 2 * (xy + zw), 2 * (xz - yw)],
        [2 * (xy - zw), -xx + yy - zz + ww, 2 * (yz + xw)],
        [2 * (xz + yw), 2 * (yz - xw), -xx - yy + zz + ww],
    ]
    return np.ascontiguousarray(np.array(columns).T)


def rotation_entries(w: Any, x: Any, y: Any, z: Any) -> tuple[Any, ...]:
    """Return the rotation matrix of a unit quaternion, row by row, from floats or from arrays.

    It is for the engines' steps, where `from_quaternion` would take too long.
    """
    x2, y2, z2 = 2 * x, 2 * y, 2 * z
    return (
        *(1 - y2 * y - z2 * z, x2 * y - z2 * w, x2 * z + y2 * w),
        *(x2 * y + z2 * w, 1 - x2 * x - z2 * z, y2 * z - x2 * w),
        *(x2 * z - y2 * w, y2 * z + x2 * w, 1 - x2 * x - y2 * y),
    )


def to_quaternion(rotation: Array) -> Array:
    """Return the unit quaternion whose largest component is positive. SciPy's checks take ten times as long."""
    entries = np.asarray(rotation, dtype=float).reshape(-1, 9)
    products = entries @ _QUATERNION_PRODUCTS + _FLAT_IDENTITY
    largest = products[:, ::5].argmax(axis=1)  # on the diagonal of each 4 × 4 matrix
    best = products.reshape(-1, 4).take(np.arange(0, 4 * len(products), 4) + largest, axis=0)
    return (best / np.sqrt((best * best).sum(axis=1, keepdims=True))).reshape(*np.shape(rotation)[:-2], 4)


def from_rotation_vector(vector: Array) -> Array:
    """Return the matrix of the rotation about a vector by its length in radians."""
    angle = np.linalg.norm(vector, axis=-1)[..., None, None]
    skew = np.cross(np.eye(3), vector[..., None, :])
    return np.eye(3) + np.sinc(angle / np.pi) * skew + np.sinc(angle / 2 / np.pi) ** 2 / 2 * (skew @ skew)


def to_rotation_vector(rotation: Array) -> Array:
    """Return a rotation's axis times its angle, which is from 0 to π."""
    quaternion = to_quaternion(rotation)
    return quaternion_rotation_vector(np.copysign(1, quaternion[..., 3:]) * quaternion)


def quaternion_rotation_vector(quaternion: Array) -> Array:
    """Return a unit quaternion's axis times its angle, which is more than π if its scalar part is negative."""
    vector, scalar = quaternion[..., :3], quaternion[..., 3:]
    half_angle = np.arctan2(np.linalg.norm(vector, axis=-1, keepdims=True), scalar)
    return 2 * vector / np.sinc(half_angle / np.pi)


def rotate(rotation: Array, vector: ArrayLike) -> Array:
    """Rotate vectors, broadcasting over batches."""
    return (rotation @ np.asarray(vector, dtype=float)[..., None])[..., 0]


def rotate_inverse(rotation: Array, vector: ArrayLike) -> Array:
    """Rotate vectors by the inverse of a rotation, such as from world axes into a link's."""
    return rotate(rotation.swapaxes(-1, -2), vector)


def frame_along(direction: ArrayLike, up: ArrayLike | None = None) -> Array:
    """Return a rotation whose x axis is along `direction`, and whose z axis is as near `up` as it can be.

    By default `up` is the world axis that is most nearly at right angles to `direction`, with ties going to z.
    """
    x = np.asarray(direction, dtype=float) / np.linalg.norm(direction)
    if up is None:
        up = np.eye(3)[2 - np.abs(x[::-1]).argmin()]
    y = -hat(x) @ np.asarray(up, dtype=float)
    y /= np.linalg.norm(y)
    return np.column_stack([x, y, hat(x) @ y])


def frame_with_z(direction: ArrayLike) -> Array:
    """Return a rotation whose z axis is along `direction`."""
    return frame_along(direction)[:, [1, 2, 0]]


def rotation_vector_between(start: Array, end: Array) -> tuple[float, float, float]:
    """Return the rotation vector, in world axes, that takes one rotation to another less than half a turn away."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = end.dot(start.T).tolist()
    x, y, z = zy - yz, xz - zx, yx - xy
    twice_sine = math.hypot(x, y, z)
    twice_cosine = xx + yy + zz - 1
    scale = math.atan2(twice_sine, twice_cosine) / twice_sine if twice_sine else 0.0
    return scale * x, scale * y, scale * z
