"""The group SE(2): planar poses (x, y, θ) and twists (vx, vy, ω), along the last axis of an array.

Positions are handled as complex numbers, so that multiplying by exp(iθ) rotates them.
"""

import numpy as np

from linkwright.core.arrays import Array


def _unpack(pose: Array) -> tuple[Array, Array]:
    """Split a pose or twist into its complex linear part and its angle."""
    return pose[..., 0] + 1j * pose[..., 1], pose[..., 2]


def _pack(position: Array, angle: Array) -> Array:
    return np.stack(np.broadcast_arrays(position.real, position.imag, angle), axis=-1)


def compose(first: Array, second: Array) -> Array:
    """Return the product of two poses, in which `second` is given in the frame of `first`."""
    position, angle = _unpack(first)
    relative_position, relative_angle = _unpack(second)
    return _pack(position + np.exp(1j * angle) * relative_position, angle + relative_angle)


def inverse(pose: Array) -> Array:
    """Return the pose whose product with `pose` is the identity."""
    position, angle = _unpack(pose)
    return _pack(-np.exp(-1j * angle) * position, -angle)


def _chord(angle: Array) -> Array:
    """Return the complex chord of an arc of unit length that starts along x and turns through `angle`."""
    return np.exp(0.5j * angle) * np.sinc(angle / 2 / np.pi)


def exp(twist: Array) -> Array:
    """Return the pose reached by following a constant body twist for unit time."""
    velocity, angle = _unpack(twist)
    return _pack(velocity * _chord(angle), angle)


def log(pose: Array) -> Array:
    """Return the constant body twist that reaches a pose in unit time."""
    position, angle = _unpack(pose)
    return _pack(position / _chord(angle), angle)


def chain(steps: Array) -> Array:
    """Compose n rows of relative poses in order, and return the n + 1 poses that start from the identity."""
    displacements, angle_changes = _unpack(steps)
    angles = np.r_[0, np.cumsum(angle_changes)]
    positions = np.r_[0, np.cumsum(np.exp(1j * angles[:-1]) * displacements)]
    return _pack(positions, angles)


def inverse_adjoint(frame: Array) -> Array:
    """Return the inverse adjoint of `frame`, a pose fixed in a body. It takes the body's twist to that frame's."""
    x, y, angle = frame[..., 0], frame[..., 1], frame[..., 2]
    cos, sin = np.cos(angle), np.sin(angle)
    rows = [[cos, sin, x * sin - y * cos], [-sin, cos, x * cos + y * sin], [0 * x, 0 * x, 0 * x + 1]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def brackets(twists: Array) -> Array:
    """Return the Lie bracket of every pair of columns of `twists`. Shape (..., 3, n) gives (..., 3, n, n)."""
    vx, vy, omega = np.moveaxis(twists, -2, 0)
    products = np.stack([vy, -vx, 0 * vx], axis=-2)[..., :, None] * omega[..., None, None, :]
    return products - products.swapaxes(-1, -2)
