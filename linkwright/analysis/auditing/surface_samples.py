"""Shapes and supports as sets of small balls, whose distances from another body bound how deep they are in it."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.vectors import length
from linkwright.core.arrays import Array
from linkwright.core.rotations import frame_along
from linkwright.elements import Rolling, Support
from linkwright.robots.description import Link, Shape
from linkwright.robots.ground import sphere_centres
from linkwright.robots.meshes import mesh_hulls

_RIM_POINTS = 48
_EDGE_POINTS = 5
_HULL_POINTS = 128


class SurfaceSamples(NamedTuple):
    """Balls of one radius that lie within a shape and reach its surface."""

    centres: Array
    """In the link's frame, of shape (balls, 3)."""
    radius: float

    @property
    def middle(self) -> Array:
        return np.asarray(self.centres.mean(axis=0))

    @property
    def reach(self) -> float:
        """The radius of a sphere about `middle` that holds them all."""
        return float(length(self.centres - self.middle).max()) + self.radius


def surface_samples(link: Link, supports: list[Support]) -> Iterator[SurfaceSamples]:
    """Yield the samples of each collision shape of a link, and of each of these supports."""
    for shape in link.collisions:
        centres, radius = _balls(shape)
        yield SurfaceSamples(shape.xyz + centres @ shape.rotation.T, radius)
    for support in supports:
        if isinstance(support, Rolling) and support.axis is not None:
            rim = (support.radius - support.crown) * _circle() @ frame_along(support.axis).T[1:]
            yield SurfaceSamples(support.xyz + rim, support.crown)
        else:
            yield SurfaceSamples(sphere_centres(support), support.radius)


def _balls(shape: Shape) -> SurfaceSamples:
    steps = np.linspace(-0.5, 0.5, _EDGE_POINTS)
    if shape.kind == "sphere":
        return SurfaceSamples(np.zeros((1, 3)), shape.size[0])
    if shape.kind == "box":
        grid = np.array([*product(steps, repeat=3)])
        return SurfaceSamples(grid[np.abs(grid).max(axis=1) == 0.5] * shape.size, 0.0)
    if shape.kind == "mesh":
        corners = np.concatenate(mesh_hulls(shape))
        return SurfaceSamples(corners[:: 1 + len(corners) // _HULL_POINTS], 0.0)
    radius, height = shape.size
    if shape.kind == "capsule":
        return SurfaceSamples(np.outer(height * steps, (0, 0, 1)), radius)
    section = np.vstack([radius * _circle(), np.zeros(2)])
    return SurfaceSamples(np.array([(*point, z) for point in section for z in height * steps[::2]]), 0.0)


def _circle() -> Array:
    angles = np.linspace(0, 2 * np.pi, _RIM_POINTS, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])
