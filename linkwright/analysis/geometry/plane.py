"""The plane of shapes over which a connection is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown

_MARGIN = 1.7


@dataclass(frozen=True)
class ShapePlane:
    """The shapes origin + axes·s, for s from `low` to `high`. With one joint it is a line."""

    origin: Array
    axes: Array
    labels: Sequence[str]
    low: Array
    high: Array

    def project(self, shapes: Array) -> Array:
        return (shapes - self.origin) @ self.axes

    def grid(self, count: int) -> tuple[Array, Array]:
        """Evenly spaced s, and the shapes there."""
        places = np.stack(np.meshgrid(*np.linspace(self.low, self.high, count).T), axis=-1)
        return places, self.origin + places @ self.axes.T


def plane_through(path: Array, joints: Sequence[str], chosen: Sequence[str] | None) -> ShapePlane:
    """Along the `chosen` joints with the others at their mean or, with none chosen, the path's principal plane."""
    mean = path.mean(axis=0)
    for name in chosen or ():
        if name not in joints:
            raise InputError(f"plane: {unknown('joint', name, joints)}")
    if chosen and len(set(chosen)) != 2:
        raise InputError("plane: give two different joints")
    if labels := chosen or (joints if len(joints) <= 2 else ()):
        axes = np.eye(len(joints))[:, [joints.index(name) for name in labels]]
    else:
        axes, labels = np.linalg.eigh(np.cov(path.T))[1][:, :-3:-1], ("first principal shape", "second principal shape")
    origin = mean - axes @ (mean @ axes)
    low, high = ((path - origin) @ axes).min(axis=0), ((path - origin) @ axes).max(axis=0)
    half = _MARGIN * (high - low).max() / 2 or 1.0
    return ShapePlane(origin, axes, labels, (low + high) / 2 - half, (low + high) / 2 + half)
