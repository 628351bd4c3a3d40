"""Gives PyBullet collision shapes of their true size.

PyBullet wraps a mesh in a margin of 1 mm, and rounds the edges of boxes and cylinders by as much. So a mesh goes in as
the corners of its hull, and every margin is removed.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along, to_quaternion
from linkwright.robots.bounds import bounding_corners
from linkwright.robots.description import Link, Shape
from linkwright.robots.hulls import convex_hull
from linkwright.robots.mesh_files import read_mesh
from linkwright.robots.meshes import mesh_hulls
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.sim.backends.pybullet.hull_grid import CELLS, GriddedHull, grid_vertices
from linkwright.sim.backends.units import Units
from linkwright.world.height_field import HeightField


class RoundedDisc(NamedTuple):
    """A wheel about the z axis, whose rim has a cross-section of the radius `crown`. Both are in metres."""

    radius: float
    crown: float


Collider = Sequence[Shape] | GriddedHull | RoundedDisc
"""What one of PyBullet's links can collide with: a few primitives, one hull or one wheel."""

_MAX_PRIMITIVES = 16  # in one collider; PyBullet drops any more without a word
_MAX_CORNERS = 8192 if sys.platform == "darwin" else limits.HULL_CORNERS  # its buffer is smaller on macOS
_LEAST_SIZE = 1e-12  # in PyBullet's units; it drops a shape of size 0, which Drake's robots use for points of contact
_ROUNDING = 2e-3  # of a shape's least size
_TRIANGLES_AT_ONCE = _MAX_CORNERS // 3
_LARGE_CORNERS = 0.2  # of a box's least size
_SMOOTH_SEAMS = pybullet.GEOM_CONCAVE_INTERNAL_EDGE  # or a sliding face trips on the edges between triangles
_LEVEL = 1e-12  # rad; an axis this near the vertical is vertical
_SHAPE_TYPES = {
    "box": pybullet.GEOM_BOX,
    "cylinder": pybullet.GEOM_CYLINDER,
    "capsule": pybullet.GEOM_CAPSULE,
    "sphere": pybullet.GEOM_SPHERE,
}


def ground_colliders(link: Link, start: Frame, stands: bool) -> list[Collider]:
    """Return as few colliders as touch a plane exactly where the link's collision shapes do, in the link's frame.

    All its meshes become one hull, since a plane meets several bodies just where it meets their common hull. If that
    stands on the ground in the link's pose at the `start`, its grid is laid level, so that it rests exactly there.
    If the body `stands` on the link, its boxes become their corners.

    Raises:
        InputError: A mesh cannot be read, or the hull has too many corners.
    """
    colliders = _primitive_colliders(_with_corners(link, rounding=0.0) if stands else link)
    if hulls := _hulls(link):
        corners, axes = hulls[0]
        if len(hulls) > 1:
            corners = convex_hull(np.concatenate([hull.corners for hull in hulls])).corners
        up = start.rotation[2]
        on_ground = abs(start.xyz[2] + (corners @ up).min()) < np.ptp(corners, axis=0).max() / CELLS
        if on_ground and np.linalg.norm(np.cross(axes.T, up), axis=1).min() > _LEVEL:
            axes = frame_along(up)
        colliders.append(_within_limit(GriddedHull(corners, axes), link))
    return colliders


def _with_corners(link: Link, rounding: float) -> Link:
    """Return a link with a sphere in each corner of its boxes, for as many as need no further collider.

    PyBullet finds one point of a box in each step, and forgets those that slide. So a sliding face would rock from one
    corner to another, with a force that jumps from step to step. A sphere's radius is `rounding` times the box's least
    size. If that is 0, the corners replace the box.
    """
    keep_boxes = rounding > 0
    shapes = []
    room = -sum(shape.kind != "mesh" for shape in link.collisions) % _MAX_PRIMITIVES
    for shape in link.collisions:
        if shape.kind != "box" or room < 7 + keep_boxes:
            shapes.append(shape)
            continue
        room -= 7 + keep_boxes
        radius = rounding * min(shape.size)
        corners = bounding_corners(replace(shape, size=tuple(side - 2 * radius for side in shape.size)))
        shapes += [Shape("sphere", (radius,), corner, shape.rotation) for corner in corners]
        if keep_boxes:
            shapes.append(shape)
    return replace(link, collisions=tuple(shapes))


def _primitive_colliders(link: Link) -> list[Collider]:
    primitives = [shape for shape in link.collisions if shape.kind != "mesh"]
    return [primitives[start : start + _MAX_PRIMITIVES] for start in range(0, len(primitives), _MAX_PRIMITIVES)]


def solid_colliders(link: Link, stands: bool, meets_triangles: bool) -> list[Collider]:
    """Return as few colliders as have the link's primitives and the hull of each part of its meshes.

    If the body `stands` on the link, its boxes get spheres in their corners. Where it `meets_triangles` they are
    large, since one step can take a tiny one through a triangle, which would then hold it from behind.

    Raises:
        InputError: A mesh cannot be read, or a hull has too many corners.
    """
    rounding = _LARGE_CORNERS if meets_triangles else _ROUNDING
    primitives = _primitive_colliders(_with_corners(link, rounding) if stands else link)
    return [*primitives, *(_within_limit(hull, link) for hull in _hulls(link))]


def convex_colliders(link: Link) -> list[Collider]:
    """Return a collider for each of a link's primitives and each part of its meshes, in the link's frame.

    Raises:
        InputError: A mesh cannot be read, or a hull has too many corners.
    """
    primitives: list[Collider] = [[shape] for shape in link.collisions if shape.kind != "mesh"]
    return [*primitives, *(_within_limit(hull, link) for hull in _hulls(link))]


def create_collider(client: Client, collider: Collider, units: Units, rounded: bool = False) -> int:
    """Create a collision shape of its true size, and return its id.

    PyBullet finds the contact of two convex shapes reliably only if one has a margin. So a `rounded` box,
    cylinder or hull gets one on the inside: its faces stay where they are, and its edges lose a little.
    """
    margin = 0.0
    if isinstance(collider, RoundedDisc):
        radius, margin = collider.radius / units.length, collider.crown / units.length
        shape = client.createCollisionShape(client.GEOM_CYLINDER, radius=radius, height=2 * margin * (1 + 1e-9))
    elif isinstance(collider, GriddedHull):
        if rounded:
            collider, margin = _shrunk(collider)
            margin /= units.length
        centre, vertices = grid_vertices(collider, units.length)
        shape = client.createCollisionShape(
            client.GEOM_MESH,
            vertices=vertices.tolist(),
            collisionFramePosition=centre.tolist(),
            collisionFrameOrientation=to_quaternion(collider.axes).tolist(),
        )
    else:
        sizes = [[max(side / units.length, _LEAST_SIZE) for side in primitive.size] for primitive in collider]
        shape = client.createCollisionShapeArray(
            [_SHAPE_TYPES[primitive.kind] for primitive in collider],
            radii=[size[0] for size in sizes],
            lengths=[size[-1] for size in sizes],
            halfExtents=[[side / 2 for side in size] if len(size) == 3 else [0, 0, 0] for size in sizes],
            collisionFramePositions=[(primitive.xyz / units.length).tolist() for primitive in collider],
            collisionFrameOrientations=[to_quaternion(primitive.rotation).tolist() for primitive in collider],
        )
        if all(primitive.kind in ("sphere", "capsule") for primitive in collider):  # their margin is their radius
            return shape
        if rounded:
            edged = zip(collider, sizes, strict=True)
            margin = _ROUNDING * min(min(size) for primitive, size in edged if primitive.kind in ("box", "cylinder"))
    return _with_margin(client, shape, margin)


def _shrunk(hull: GriddedHull) -> tuple[GriddedHull, float]:
    """Return a smaller hull, and the margin in metres with which it fills the same bounding box."""
    points = hull.corners @ hull.axes
    sides, centre = np.ptp(points, axis=0), (points.min(axis=0) + points.max(axis=0)) / 2
    margin = _ROUNDING * float(sides.min())
    points = centre + (points - centre) * (1 - 2 * margin / np.where(sides > 0, sides, 1.0))
    return hull._replace(corners=points @ hull.axes.T), margin


def _with_margin(client: Client, shape: int, margin: float) -> int:
    # Only the margins of a root link can be set, but bodies share their shapes. With its centre of mass off the
    # origin, PyBullet keeps even a lone shape in a list, whose members are what it sets.
    holder = client.createMultiBody(0, shape, baseInertialFramePosition=(1, 0, 0))
    client.changeDynamics(holder, -1, collisionMargin=margin)
    client.removeBody(holder)
    return shape


def create_triangle_meshes(client: Client, shape: Shape, units: Units) -> Iterator[int]:
    """Yield the ids of collision shapes that together have a mesh's own triangles. Only a fixed body can use them."""
    client.keep_no_shapes()
    triangles = np.concatenate([part.triangles for part in read_mesh(shape.file)]) * shape.size
    triangles = (shape.xyz + triangles @ shape.rotation.T) / units.length
    for first in range(0, len(triangles), _TRIANGLES_AT_ONCE):
        vertices = triangles[first : first + _TRIANGLES_AT_ONCE].reshape(-1, 3)
        mesh = client.createCollisionShape(
            client.GEOM_MESH, vertices=vertices.tolist(), indices=[*range(len(vertices))], flags=_SMOOTH_SEAMS
        )
        yield _with_margin(client, mesh, 0.0)


def create_height_field(client: Client, field: HeightField, units: Units) -> tuple[int, Array]:
    """Return the id of a collision shape, and where its centre has to be, in metres and the grid's axes."""
    client.keep_no_shapes()
    heights = (field.heights / units.length).astype(np.float32)  # as PyBullet keeps them
    rows, columns = heights.shape
    shape = client.createCollisionShape(
        client.GEOM_HEIGHTFIELD,
        meshScale=[*(field.cell / units.length), 1.0],
        heightfieldData=heights.ravel().tolist(),
        numHeightfieldRows=columns,  # its "rows" are the number of nodes along x
        numHeightfieldColumns=rows,
        flags=_SMOOTH_SEAMS,
    )
    middle = (float(heights.min()) + float(heights.max())) / 2 * units.length
    return _with_margin(client, shape, 0.0), np.r_[field.corner + field.cell * (columns - 1, rows - 1) / 2, middle]


def _hulls(link: Link) -> list[GriddedHull]:
    """Return the hull of each part of a link's collision meshes, with its grid along the axes of its mesh."""
    return [
        GriddedHull(shape.xyz + corners @ shape.rotation.T, shape.rotation)
        for shape in link.collisions
        if shape.kind == "mesh"
        for corners in mesh_hulls(shape)
    ]


def _within_limit(hull: GriddedHull, link: Link) -> GriddedHull:
    """Return a hull of a link, or raise an `InputError` if it has too many corners."""
    count = len(hull.corners)
    if count > _MAX_CORNERS:
        files = ", ".join(dict.fromkeys(f"'{shape.file}'" for shape in link.collisions if shape.kind == "mesh"))
        raise InputError(
            f"link '{link.name}': <collision>: the convex hull of {files} has {count:,} corners, past the limit "
            f"of {_MAX_CORNERS:,}; use a coarser mesh or a primitive shape"
        )
    return hull
