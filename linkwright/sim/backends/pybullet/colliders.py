"""Gives PyBullet collision shapes of exactly their true size.

PyBullet wraps a mesh in a margin of 1 mm, rounds the edges of boxes and cylinders by as much, and moves the vertices of
a mesh file to a grid of 1e-4 of its size. So a mesh goes in as the corners of its hull, and every margin is removed.
"""

import sys
from collections.abc import Sequence

import numpy as np

from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import to_quaternion
from linkwright.robots.description import Link, Shape
from linkwright.robots.hulls import convex_hull
from linkwright.robots.meshes import mesh_hulls
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.sim.backends.pybullet.units import Units

Collider = Sequence[Shape] | Array
"""What one of PyBullet's links can collide with: a few primitives, or the corners of one hull in m, one in each row."""

_MAX_PRIMITIVES = 16  # in one collider; PyBullet drops any more without a word
_MAX_CORNERS = 8192 if sys.platform == "darwin" else limits.HULL_CORNERS  # its buffer is smaller on macOS
_SHAPE_TYPES = {
    "box": pybullet.GEOM_BOX,
    "cylinder": pybullet.GEOM_CYLINDER,
    "capsule": pybullet.GEOM_CAPSULE,
    "sphere": pybullet.GEOM_SPHERE,
}


def ground_colliders(link: Link) -> list[Collider]:
    """Return as few colliders as touch a plane exactly where the link's collision shapes do, in the link's frame.

    All its meshes become one hull, since a plane meets several bodies just where it meets their common hull.

    Raises:
        InputError: A mesh cannot be read, or the hull has too many corners.
    """
    primitives = [shape for shape in link.collisions if shape.kind != "mesh"]
    colliders: list[Collider] = [
        primitives[start : start + _MAX_PRIMITIVES] for start in range(0, len(primitives), _MAX_PRIMITIVES)
    ]
    if hulls := _hulls(link):
        corners = hulls[0] if len(hulls) == 1 else convex_hull(np.concatenate(hulls)).corners
        colliders.append(_within_limit(corners, link))
    return colliders


def convex_colliders(link: Link) -> list[Collider]:
    """Return a collider for each of a link's primitives and each part of its meshes, in the link's frame.

    Raises:
        InputError: A mesh cannot be read, or a hull has too many corners.
    """
    primitives: list[Collider] = [[shape] for shape in link.collisions if shape.kind != "mesh"]
    return [*primitives, *(_within_limit(corners, link) for corners in _hulls(link))]


def create_collider(client: Client, collider: Collider, units: Units) -> int:
    """Create a collision shape without a margin, and return its id."""
    if isinstance(collider, np.ndarray):
        shape = client.createCollisionShape(client.GEOM_MESH, vertices=(collider / units.length).tolist())
    else:
        sizes = [[side / units.length for side in primitive.size] for primitive in collider]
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


def _hulls(link: Link) -> list[Array]:
    """Return the corners of the hull of each part of a link's collision meshes, in the link's frame."""
    meshes = [shape for shape in link.collisions if shape.kind == "mesh"]
    return [shape.xyz + corners @ shape.rotation.T for shape in meshes for corners in mesh_hulls(shape)]


def _within_limit(corners: Array, link: Link) -> Array:
    """Return the corners of a hull on a link, or raise an `InputError` if they are too many."""
    if len(corners) > _MAX_CORNERS:
        files = ", ".join(dict.fromkeys(f"'{shape.file}'" for shape in link.collisions if shape.kind == "mesh"))
        raise InputError(
            f"link '{link.name}': <collision>: the convex hull of {files} has {len(corners):,} corners, past the limit "
            f"of {_MAX_CORNERS:,}; use a coarser mesh or a primitive shape"
        )
    return corners
