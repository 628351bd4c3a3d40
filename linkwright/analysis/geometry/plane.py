"""The plane of shapes over which a connection is drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown

_MARGIN = 1.7  # the width of the plotted region, as a multiple of the gait's
_STILL = 1e-9  # rad or m. A path that is no wider is rounding.
_MAX_ASPECT = 3  # of a region whose axes are drawn to one scale
_THIN = 10  # the ratio of a gait's two widths above which axes in different units get a range each


@dataclass(frozen=True)
class ShapePlane:
    """The shapes origin + axes·s, for s from `low` to `high`. With one joint it is a line."""

    origin: Array
    axes: Array
    """Orthonormal columns, shape (joints, 2), or (1, 1) for a line."""
    labels: Sequence[str]
    low: Array
    high: Array
    is_square: bool = True
    """Whether both axes are drawn to one scale."""

    def project(self, shapes: Array) -> Array:
        """Return the coordinates s of the points of the plane that are nearest to `shapes`."""
        return (shapes - self.origin) @ self.axes

    def grid(self, count: int) -> tuple[Array, Array]:
        """Return a grid of `count` evenly spaced values of s along each axis, and the shapes there."""
        points = np.stack(np.meshgrid(*np.linspace(self.low, self.high, count).T), axis=-1)
        return points, self.origin + points @ self.axes.T

    def cell_centres(self, count: int) -> tuple[Array, Array]:
        """Return the same for the centres of `count` equal cells along each axis."""
        margin = (self.high - self.low) / count / 2
        return replace(self, low=self.low + margin, high=self.high - margin).grid(count)


def plane_through(
    path: Array,
    joints: Sequence[str],
    chosen: Sequence[str] | None,
    wheels: Sequence[str] = (),
    kind: str = "joint",
    units: Mapping[str, str] | None = None,
) -> ShapePlane:
    """Choose the plane through the mean of a path of shapes, and a square region of it around the path.

    Its axes are the two `chosen` joints. With none chosen they are all joints if there are at most two, and otherwise
    the path's first two principal components. The joints that spin `wheels` can turn many times while the others
    move a little, so an axis that is one of them has a range of its own. So has each of two joints whose `units`
    differ, if one moves far less than the other. Messages call a joint by its `kind`.
    """
    if chosen:
        for name in chosen:
            if name not in joints:
                raise InputError(f"plane: {unknown(kind, name, joints)}")
        if len(set(chosen)) != 2 or len(chosen) != 2:
            raise InputError(f"plane: give two different {kind}s")
    if chosen or len(joints) <= 2:
        labels = chosen or joints
        axes = np.eye(len(joints))[:, [joints.index(name) for name in labels]]
    else:
        labels = ("first principal shape", "second principal shape")
        axes = np.linalg.eigh(np.cov(path.T)).eigenvectors[:, ::-1][:, :2]
    mean = path.mean(axis=0)
    origin = mean - axes @ (mean @ axes)
    projected = (path - origin) @ axes
    low, high = projected.min(axis=0), projected.max(axis=0)
    centre = (low + high) / 2
    half_width = _MARGIN * (high - low).max() / 2 if (high - low).max() > _STILL else 1.0
    if set(labels) & set(wheels) and set(labels) - set(wheels):
        half_widths = np.where(high - low > 1e-6, _MARGIN * (high - low) / 2, 1.0)
        return ShapePlane(origin, axes, labels, centre - half_widths, centre + half_widths, is_square=False)
    widths = high - low
    if units and len({units.get(label) for label in labels}) == 2 and _STILL < widths.min() < widths.max() / _THIN:
        return ShapePlane(origin, axes, labels, centre - _MARGIN * widths / 2, centre + _MARGIN * widths / 2, False)
    return ShapePlane(origin, axes, labels, centre - half_width, centre + half_width)


def within_limits(plane: ShapePlane, limits: Array, inside: Array) -> ShapePlane:
    """Cut a plane's region down to the joints' limits. The shape `inside` is in the region, and within the limits."""
    if np.count_nonzero(plane.axes) == len(plane.labels):  # each axis is one joint
        ends = np.sort((limits - plane.origin[:, None])[np.abs(plane.axes).argmax(axis=0)] * plane.axes.sum(0)[:, None])
        low, high = np.maximum(plane.low, ends[:, 0]), np.minimum(plane.high, ends[:, 1])
    else:
        reach = plane.grid(2)[1] - inside
        room = np.where(reach > 0, limits[:, 1] - inside, inside - limits[:, 0])
        is_moving = np.abs(reach) > 1e-12 * np.abs(reach).max()
        share = min(1.0, (room[is_moving] / np.abs(reach[is_moving])).min())
        centre = plane.project(inside)
        low, high = centre + share * (plane.low - centre), centre + share * (plane.high - centre)
    return replace(plane, low=low, high=high, is_square=bool((high - low).max() < _MAX_ASPECT * (high - low).min()))
