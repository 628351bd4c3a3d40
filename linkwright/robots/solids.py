"""The volume, centroid and inertia of shapes, as solids of unit density."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.description import Shape
from linkwright.robots.meshes import mesh_shells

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
    pieces: int = 1
    """How many bodies were added up, which may overlap."""


_EMPTY = Solid(0.0, np.zeros(3), np.zeros((3, 3)), pieces=0)


def solid_of(shape: Shape) -> Solid:
    """Return a shape as a solid, in its link's frame. Raises `InputError` if it is a mesh that cannot be read."""
    solid = _mesh(mesh_shells(shape)) if shape.kind == "mesh" else _primitive(shape)
    rotation = shape.rotation
    return solid._replace(centre=shape.xyz + rotation @ solid.centre, inertia=rotation @ solid.inertia @ rotation.T)


def combined(solids: Sequence[Solid]) -> Solid:
    """Return the sum of solids that are in one frame, by the parallel-axis theorem."""
    volume = sum(solid.volume for solid in solids)
    if volume <= 0:
        return _EMPTY
    centre = np.sum([solid.volume / volume * solid.centre for solid in solids], axis=0)
    inertia = np.zeros((3, 3))
    for solid in solids:
        offset = solid.centre - centre
        inertia += solid.inertia + solid.volume * (offset @ offset * np.eye(3) - np.outer(offset, offset))
    return Solid(volume, centre, inertia, any(solid.is_hull for solid in solids), sum(solid.pieces for solid in solids))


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


def _mesh(shells: Sequence["trimesh.Trimesh"]) -> Solid:
    """Return what the shells of a mesh enclose or, if they are not closed, their convex hull."""
    from scipy.spatial import ConvexHull, QhullError

    if not shells:
        return _EMPTY
    vertices = np.concatenate([shell.vertices for shell in shells])
    try:
        hull = ConvexHull(vertices - vertices.mean(axis=0))
    except QhullError:  # it is flat
        return _EMPTY
    if all(map(_is_closed, shells)):
        solids = [_enclosed_by(np.asarray(shell.triangles)) for shell in shells]
        outward = [shell.bounds for shell, solid in zip(shells, solids, strict=True) if solid.volume > 0]
        for index, (shell, solid) in enumerate(zip(shells, solids, strict=True)):
            if solid.volume < 0:  # within another shell it is a hollow, and elsewhere a body that is inside out
                low, high = shell.bounds
                is_hollow = any((outer[0] <= low).all() and (high <= outer[1]).all() for outer in outward)
                turned_over = solid._replace(volume=-solid.volume, inertia=-solid.inertia)
                solids[index] = solid._replace(pieces=0) if is_hollow else turned_over
        whole = combined(solids)
        is_possible = np.linalg.eigvalsh(whole.inertia)[-1] <= np.trace(whole.inertia) / 2
        if is_possible and whole.volume > 1e-9 * hull.volume:
            return whole
    triangles = hull.points[hull.simplices]
    faces_inward = np.linalg.det(triangles) < 0
    triangles[faces_inward] = triangles[faces_inward, ::-1]
    return _enclosed_by(triangles + vertices.mean(axis=0))._replace(is_hull=True)


def _is_closed(shell: "trimesh.Trimesh") -> bool:
    """Return whether a surface has each edge as often in one direction as in the other."""
    starts, ends = np.asarray(shell.edges, dtype=np.int64).T
    count = len(shell.vertices)
    return np.array_equal(np.sort(starts * count + ends), np.sort(ends * count + starts))


def _enclosed_by(triangles: Array) -> Solid:
    """Add up the tetrahedra between one point and each triangle. Inside out, the volume and inertia are negative."""
    apex = triangles.mean(axis=(0, 1))
    triangles = triangles - apex
    volumes = np.linalg.det(triangles) / 6
    volume = float(volumes.sum())
    if abs(volume) <= 1e-12 * np.abs(triangles).max() ** 3:
        return _EMPTY
    corner_sums = triangles.sum(axis=1)
    centre = volumes @ corner_sums / (4 * volume)
    points = np.concatenate([triangles, corner_sums[:, None]], axis=1)
    second_moments = np.einsum("t,tpi,tpj->ij", volumes, points, points) / 20 - volume * np.outer(centre, centre)
    return Solid(volume, apex + centre, np.trace(second_moments) * np.eye(3) - second_moments)
