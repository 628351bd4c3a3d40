"""Gives PyBullet collision shapes of their true size.

PyBullet wraps a mesh in a margin of 1 mm, and rounds the edges of boxes and cylinders by as much. So a mesh goes in as
the corners of its hull, and every margin is removed.
"""

import sys
from collections.abc import Sequence

import numpy as np

from linkwright.core import limits
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along, to_quaternion
from linkwright.robots.description import Link, Shape
from linkwright.robots.hulls import convex_hull
from linkwright.robots.meshes import mesh_hulls
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.sim.backends.pybullet.hull_grid import CELLS, GriddedHull, grid_vertices
from linkwright.sim.backends.pybullet.units import Units

Collider = Sequence[Shape] | GriddedHull
"""What one of PyBullet's links can collide with: a few primitives, or one hull."""

_MAX_PRIMITIVES = 16  # in one collider; PyBullet drops any more without a word
_MAX_CORNERS = 8192 if sys.platform == "darwin" else limits.HULL_CORNERS  # its buffer is smaller on macOS
_LEAST_SIZE = 1e-12  # in PyBullet's units; it drops a shape of size 0, which Drake's robots use for points of contact
_LEVEL = 1e-12  # rad; an axis this near the vertical is vertical
_SHAPE_TYPES = {
    "box": pybullet.GEOM_BOX,
    "cylinder": pybullet.GEOM_CYLINDER,
    "capsule": pybullet.GEOM_CAPSULE,
    "sphere": pybullet.GEOM_SPHERE,
}


def ground_colliders(link: Link, start: Frame) -> list[Collider]:
    """Return as few colliders as touch a plane exactly where the link's collision shapes do, in the link's frame.

    All its meshes become one hull, since a plane meets several bodies just where it meets their common hull. If that
    stands on the ground in the link's pose at the `start`, its grid is laid level, so that it rests exactly there.

    Raises:
        InputError: A mesh cannot be read, or the hull has too many corners.
    """
    primitives = [shape for shape in link.collisions if shape.kind != "mesh"]
    colliders: list[Collider] = [
        primitives[start : start + _MAX_PRIMITIVES] for start in range(0, len(primitives), _MAX_PRIMITIVES)
    ]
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


def convex_colliders(link: Link) -> list[Collider]:
    """Return a collider for each of a link's primitives and each part of its meshes, in the link's frame.

    Raises:
        InputError: A mesh cannot be read, or a hull has too many corners.
    """
    primitives: list[Collider] = [[shape] for shape in link.collisions if shape.kind != "mesh"]
    return [*primitives, *(_within_limit(hull, link) for hull in _hulls(link))]


def create_collider(client: Client, collider: Collider, units: Units) -> int:
    """Create a collision shape without a margin, and return its id."""
    if isinstance(collider, GriddedHull):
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
    # Only the margins of a root link can be set, but bodies share their shapes. With its centre of mass off the
    # origin, PyBullet keeps even a lone shape in a list, whose members are what it sets.
    holder = client.createMultiBody(0, shape, baseInertialFramePosition=(1, 0, 0))
    client.changeDynamics(holder, -1, collisionMargin=0.0)
    client.removeBody(holder)
    return shape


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
