"""How far a robot is above the ground plane z = 0."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle
from linkwright.elements import Support
from linkwright.robots.description import Robot, Shape
from linkwright.robots.meshes import mesh_hulls, require_collision_meshes

TOUCHING = 2e-9
"""A support closer to the ground than this, in robot sizes, rests on it."""

_HEIGHTS_AT_ONCE = 1_000_000  # corners of a hull times poses, which bounds the memory taken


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
        require_collision_meshes(robot.links)
        pairs = zip(robot.links, frames, strict=True)
        gaps = [lowest_height(shape, frame) for link, frame in pairs for shape in link.collisions]
    return float(min(gaps)) if gaps else None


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
    if shape.kind == "capsule":
        radius, length = shape.size
        return height - radius - length * np.abs(up[..., 2]) / 2
    corners = np.concatenate(mesh_hulls(shape))
    directions = up.reshape(-1, 3)
    batches = np.array_split(directions, 1 + len(directions) * len(corners) // _HEIGHTS_AT_ONCE)
    return height + np.concatenate([(batch @ corners.T).min(axis=1) for batch in batches]).reshape(up.shape[:-1])
