"""How far a robot is above the ground plane z = 0."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import trimesh

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle
from linkwright.elements import Support
from linkwright.robots.description import Robot, Shape

TOUCHING = 2e-9
"""A support closer to the ground than this, in robot sizes, rests on it."""


def sphere_centres(support: Support) -> Array:
    """Return the centres of a support's spheres, in its link's frame."""
    axle = axis_angle((0, 0, 1), support.heading)[:, 1]
    return np.array(support.xyz) + np.outer(support.offsets, axle)


def support_gaps(robot: Robot, frames: list[Frame], support: Support) -> Array:
    """Return the height of each of a support's spheres above the ground, along the last axis."""
    frame = frames[robot.link_index(support.link)]
    return np.stack([frame.point(centre)[..., 2] for centre in sphere_centres(support)], axis=-1) - support.radius


def clearance(robot: Robot, frames: list[Frame]) -> float | None:
    """Return the height of the lowest support or, with none, of the lowest collision shape; otherwise None."""
    gaps = [support_gaps(robot, frames, support).min() for support in robot.tagged(Support)]
    if not gaps:
        pairs = zip(robot.links, frames, strict=True)
        gaps = [lowest_height(shape, frame) for link, frame in pairs for shape in link.collisions]
    return float(min(gaps)) if gaps else None


def require_mesh(shape: Shape) -> None:
    """Raise an `InputError` if a mesh's file does not exist."""
    if not Path(shape.file).is_file():
        raise InputError(f"<mesh>: cannot find '{shape.file}'; correct filename, which is relative to the robot file")


def lowest_height(shape: Shape, frame: Frame) -> Array:
    """Return the height of a shape's lowest point, for one pose of its link or for rows of them."""
    up = (frame.rotation @ shape.rotation)[..., 2, :]  # the world's z axis, in the shape's axes
    height = frame.point(shape.xyz)[..., 2]
    if shape.kind == "box":
        return height - np.abs(up) @ shape.size / 2
    if shape.kind == "cylinder":
        radius, length = shape.size
        return height - radius * np.hypot(up[..., 0], up[..., 1]) - length * np.abs(up[..., 2]) / 2
    if shape.kind == "sphere":
        return height - shape.size[0]
    require_mesh(shape)
    vertices = _vertices(shape.file, Path(shape.file).stat().st_mtime_ns) * shape.size
    return height + np.apply_along_axis(lambda direction: (vertices @ direction).min(), -1, up)


@lru_cache(maxsize=64)
def _vertices(file: str, modified: int) -> Array:
    """Read a mesh's vertices. The time `modified` serves only to renew the cache when the file changes."""
    try:
        vertices = np.asarray(trimesh.load(file, force="mesh").vertices)
    except Exception as error:  # each of trimesh's format readers has errors of its own
        raise InputError(f"<mesh>: cannot read '{file}': {error}; export it again as STL or OBJ") from error
    if not len(vertices):
        raise InputError(f"<mesh>: cannot read '{file}': it has no vertices; export it again as STL or OBJ")
    return vertices
