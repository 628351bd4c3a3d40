"""Poses (x, y, θ) and twists in the plane, along the last axis."""

import numpy as np

from linkwright.core.arrays import Array


def _parts(pose: Array) -> tuple[Array, Array]:
    return pose[..., 0] + 1j * pose[..., 1], pose[..., 2]


def _joined(place: Array, angle: Array) -> Array:
    return np.stack(np.broadcast_arrays(place.real, place.imag, angle), axis=-1)


def compose(first: Array, second: Array) -> Array:
    (place, angle), (way, turn) = _parts(first), _parts(second)
    return _joined(place + np.exp(1j * angle) * way, angle + turn)


def inverse(pose: Array) -> Array:
    place, angle = _parts(pose)
    return _joined(-np.exp(-1j * angle) * place, -angle)


def _chord(angle: Array) -> Array:
    return np.exp(0.5j * angle) * np.sinc(angle / 2 / np.pi)


def exp(twist: Array) -> Array:
    way, angle = _parts(twist)
    return _joined(way * _chord(angle), angle)


def log(pose: Array) -> Array:
    place, angle = _parts(pose)
    return _joined(place / _chord(angle), angle)


def chain(steps: Array) -> Array:
    """The poses from the origin through rows of relative poses."""
    way, turn = _parts(steps)
    angle = np.r_[0, np.cumsum(turn)]
    return _joined(np.r_[0, np.cumsum(np.exp(1j * angle[:-1]) * way)], angle)


def seen_from(frame: Array) -> Array:
    """The matrix that takes a twist of the body to that of `frame`, a pose fixed in it."""
    x, y, cos, sin = frame[..., 0], frame[..., 1], np.cos(frame[..., 2]), np.sin(frame[..., 2])
    rows = [[cos, sin, x * sin - y * cos], [-sin, cos, x * cos + y * sin], [0 * x, 0 * x, 0 * x + 1]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def brackets(twists: Array) -> Array:
    """The Lie brackets (…, 3, n, n) of the columns of (…, 3, n)."""
    x, y, spin = np.moveaxis(twists, -2, 0)
    half = np.stack([y, -x, 0 * x], axis=-2)[..., :, None] * spin[..., None, None, :]
    return half - half.swapaxes(-1, -2)
