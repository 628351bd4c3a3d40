"""How far a robot is above the ground plane z = 0."""

from pathlib import Path

import numpy as np
import trimesh

from linkwright.errors import InputError
from linkwright.robots.description import Robot, Shape
from linkwright.robots.kinematics import Frame
from linkwright.robots.rotations import Array, about, turn
from linkwright.robots.tags import Support

TOUCHING = 2e-9
"""A support closer to the ground than this, in robot sizes, rests on it."""


def sphere_centres(support: Support) -> Array:
    """The centres of a support's spheres, in its link's frame."""
    axle = about((0, 0, 1), support.heading)[:, 1]
    return np.array(support.xyz) + np.outer(support.offsets, axle)


def support_gaps(robot: Robot, frames: list[Frame], support: Support) -> Array:
    """The height of each of a support's spheres above the ground, along the last axis."""
    frame = frames[robot.link_index(support.link)]
    return np.stack([frame.point(centre)[..., 2] for centre in sphere_centres(support)], axis=-1) - support.radius


def clearance(robot: Robot, frames: list[Frame]) -> float | None:
    """The height of the lowest support or, with none, of the lowest collision shape."""
    gaps = [support_gaps(robot, frames, support).min() for support in robot.tagged(Support)] or [
        _lowest(shape, frame) for link, frame in zip(robot.links, frames, strict=True) for shape in link.collisions
    ]
    return float(min(gaps)) if gaps else None


def require_mesh(shape: Shape) -> None:
    if not Path(shape.file).is_file():
        raise InputError(f"<mesh>: cannot find '{shape.file}'; correct filename, which is relative to the robot file")


def _lowest(shape: Shape, frame: Frame) -> float:
    up, height = (frame.rotation @ shape.rotation)[2], frame.point(shape.xyz)[2]
    if shape.kind == "box":
        return height - np.abs(up) @ shape.size / 2
    if shape.kind == "cylinder":
        return height - shape.size[0] * np.hypot(up[0], up[1]) - shape.size[1] * abs(up[2]) / 2
    if shape.kind == "sphere":
        return height - shape.size[0]
    require_mesh(shape)
    try:
        vertices = trimesh.load(shape.file, force="mesh").vertices
        return height + turn(up[None], np.asarray(vertices) * shape.size).min()
    except Exception as error:  # each of trimesh's format readers has errors of its own
        raise InputError(f"<mesh>: cannot read '{shape.file}': {error}; export it again as STL or OBJ") from error
