"""The geometry of a robot's mesh shapes, and the notes that a user should see about them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.description import Link, Robot, Shape
from linkwright.robots.mesh_files import is_missing, read_mesh, require_files

if TYPE_CHECKING:
    import trimesh

_SAME_VERTEX = 1e-9  # of a mesh's longest side; vertices that round to the same multiple of this are merged
LEAST_CONVEX_FILL = 0.95  # a mesh that fills less of its hull than this is reported as concave
_MOST_NAMES = 6  # in one note


def mesh_shells(shape: Shape) -> list[trimesh.Trimesh]:
    """Return the connected surfaces of a mesh shape, in metres and in the shape's own frame, with its scales applied.

    Coincident vertices are merged, also between the objects of an OBJ file. If the largest shell is inside out, as
    after mirroring, all are turned over. Holes and single flipped triangles are not mended.

    Raises:
        InputError: The file is missing, too large or unreadable, or has no triangles.
    """
    import trimesh
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    points = np.concatenate([part.triangles for part in read_mesh(shape.file)]).reshape(-1, 3)
    cell = _SAME_VERTEX * np.ptp(points, axis=0).max() or 1.0
    first, inverse = trimesh.grouping.unique_rows(np.round((points - points[0]) / cell).astype(np.int64))
    vertices = points[first] * shape.size
    faces = inverse.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]  # one with a repeated vertex would seem a hole
    if not len(faces):
        return []
    edges = (faces.ravel(), np.roll(faces, 1, axis=1).ravel())
    _, labels = connected_components(coo_array((np.ones(faces.size), edges), (len(vertices),) * 2), directed=False)
    shell_of_face = labels[faces[:, 0]]
    volumes = np.bincount(shell_of_face, np.linalg.det(vertices[faces] - vertices.mean(axis=0)))
    if volumes[np.abs(volumes).argmax()] < 0:
        faces = faces[:, ::-1]
    shells = []
    for rows in trimesh.grouping.group(shell_of_face):
        used, renumbered = np.unique(faces[rows], return_inverse=True)
        shells.append(trimesh.Trimesh(vertices[used], renumbered.reshape(-1, 3), process=False))
    return shells


def mesh_hulls(shape: Shape) -> list[Array]:
    """Return the corners of each part's convex hull, in m and in the shape's own frame. A mesh collides as these.

    Raises:
        InputError: As for `mesh_shells`.
    """
    return [part.hull.corners * shape.size for part in read_mesh(shape.file)]


def require_collision_meshes(links: Iterable[Link]) -> None:
    """Raise an `InputError` that lists all the missing collision meshes of these links, if there are any."""
    require_files([shape.file for link in links for shape in link.collisions if shape.kind == "mesh"])


def mesh_notes(robot: Robot, collides: bool) -> tuple[str, ...]:
    """Return a note on the robot's concave collision meshes, and one on its missing visual meshes, if it has any.

    It reads no visual mesh, and passes over a collision mesh that it cannot read: the run that needs one refuses it.

    Args:
        robot: The robot.
        collides: Whether the run uses collision shapes. If not, no mesh is read.
    """
    notes = []
    fills = {link.name: least_fill(link) for link in robot.links} if collides else {}
    if concave := sorted((fill, name) for name, fill in fills.items() if fill < LEAST_CONVEX_FILL):
        names = _listed([f"'{name}' ({fill:.0%})" for fill, name in concave])
        notes.append(
            f"concave meshes collide as their convex hulls, of which they fill only a part, on {names}; "
            "on the flat ground that is exact, but for terrain, objects and other links, split each into convex pieces"
        )
    missing = [
        (link.name, shape.file)
        for link in robot.links
        for shape in link.visuals
        if shape.kind == "mesh" and is_missing(shape.file)
    ]
    if missing:
        names = _listed([f"'{name}'" for name in dict(missing)])
        notes.append(
            f"cannot find visual meshes of {names}, such as '{missing[0][1]}'; "
            "simpler shapes are drawn in their place, and the physics is the same"
        )
    return tuple(notes)


def least_fill(link: Link) -> float:
    """Return the least fraction of its hull that any part of a link's readable collision meshes fills."""
    fills = [1.0]
    for shape in link.collisions:
        if shape.kind == "mesh":
            with suppress(InputError):
                fills += [abs(part.volume) / part.hull.volume for part in read_mesh(shape.file) if part.hull.volume]
    return min(fills)


def _listed(links: Sequence[str]) -> str:
    """Return the first few of the links as text, with a count of the rest."""
    rest = f" and {len(links) - _MOST_NAMES} more" if len(links) > _MOST_NAMES else ""
    return f"{'link' if len(links) == 1 else 'links'} {', '.join(links[:_MOST_NAMES])}{rest}"
