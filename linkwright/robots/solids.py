"""The volume, centroid and inertia of shapes, as solids of unit density."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from linkwright.core.arrays import Array
from linkwright.robots.description import Shape
from linkwright.robots.meshes import mesh_geometry

if TYPE_CHECKING:
    import trimesh


class Solid(NamedTuple):
    """A body whose density is 1 kg/m³."""

    volume: float
    """In m³."""
    centre: Array
    """The centroid in m, of shape (3,)."""
    inertia: Array
    """The inertia tensor about the centroid in kg·m², of shape (3, 3)."""
    is_hull: bool = False
    """Whether a mesh that encloses no definite volume was replaced by its convex hull."""


_EMPTY = Solid(0.0, np.zeros(3), np.zeros((3, 3)))


def solid_of(shape: Shape) -> Solid:
    """Return a shape as a solid, in its link's frame. Raises `InputError` if it is a mesh that cannot be read."""
    solid = combined([_mesh(part) for part in mesh_geometry(shape)]) if shape.kind == "mesh" else _primitive(shape)
    rotation = shape.rotation
    return solid._replace(centre=shape.xyz + rotation @ solid.centre, inertia=rotation @ solid.inertia @ rotation.T)


def combined(solids: Sequence[Solid]) -> Solid:
    """Return the sum of solids that are in one frame, by the parallel-axis theorem."""
    volume = sum(solid.volume for solid in solids)
    if not volume:
        return _EMPTY
    centre = np.sum([solid.volume / volume * solid.centre for solid in solids], axis=0)
    inertia = np.zeros((3, 3))
    for solid in solids:
        offset = solid.centre - centre
        inertia += solid.inertia + solid.volume * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return Solid(volume, centre, inertia, any(solid.is_hull for solid in solids))


def _primitive(shape: Shape) -> Solid:
    """Return a box, cylinder, capsule or sphere in its own frame, from its second moments ∫x² dV along each axis."""
    if shape.kind == "box":
        volume = math.prod(shape.size)
        second_moments = volume * np.square(shape.size) / 12
    else:
        radius = shape.size[0]
        length = 0.0 if shape.kind == "sphere" else shape.size[1]
        tube = math.pi * radius**2 * length
        caps = 0.0 if shape.kind == "cylinder" else 4 / 3 * math.pi * radius**3
        volume = tube + caps
        across = (tube / 4 + caps / 5) * radius**2
        along = tube * length**2 / 12 + caps * (radius**2 / 5 + 3 * radius * length / 8 + length**2 / 4)
        second_moments = np.array([across, across, along])
    return Solid(volume, np.zeros(3), np.diag(second_moments.sum() - second_moments))


def _mesh(mesh: "trimesh.Trimesh") -> Solid:
    """Return what a mesh encloses or, if it is not closed, its convex hull."""
    centre = np.mean(mesh.vertices, axis=0)
    vertices = np.asarray(mesh.vertices) - centre
    try:
        hull = ConvexHull(vertices)
    except QhullError:  # it is flat
        return _EMPTY
    # A closed surface has each edge as often in one direction as in the other.
    starts, ends = np.asarray(mesh.edges, dtype=np.int64).T
    is_closed = np.array_equal(np.sort(starts * len(vertices) + ends), np.sort(ends * len(vertices) + starts))
    if is_closed:
        triangles = vertices[mesh.faces]
        solid = _enclosed_by(triangles, np.linalg.det(triangles) / 6)
        is_possible = np.linalg.eigvalsh(solid.inertia)[-1] <= np.trace(solid.inertia) / 2
        if is_possible and 1e-9 < solid.volume / hull.volume < 1 + 1e-9:
            return solid._replace(centre=centre + solid.centre)
    triangles = vertices[hull.simplices]
    solid = _enclosed_by(triangles, np.abs(np.linalg.det(triangles)) / 6)
    return solid._replace(centre=centre + solid.centre, is_hull=True)


def _enclosed_by(triangles: Array, volumes: Array) -> Solid:
    """Add up the tetrahedra between the origin and each triangle, which have the signed `volumes`."""
    volume = volumes.sum()
    if not volume:
        return _EMPTY
    corner_sums = triangles.sum(axis=1)
    centre = volumes @ corner_sums / (4 * volume)
    points = np.concatenate([triangles, corner_sums[:, None]], axis=1)
    about_origin = np.einsum("t,tpi,tpj->ij", volumes, points, points) / 20
    second_moments = np.sign(volume) * (about_origin - volume * np.outer(centre, centre))
    return Solid(abs(float(volume)), centre, np.trace(second_moments) * np.eye(3) - second_moments)
