"""How far a robot is above the ground plane z = 0."""

from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle, rotate
from linkwright.elements import Rolling, Support
from linkwright.robots.description import Link, Robot, Shape
from linkwright.robots.mesh_files import is_missing
from linkwright.robots.meshes import mesh_hulls, require_collision_meshes

TOUCHING = 2e-9
"""A support closer to the ground than this, in robot sizes, rests on it."""

DEFAULT_FRICTION = 0.5
"""The coefficient of a link without a `<contact>`, as in PyBullet."""

DEFAULT_STIFFNESS, DEFAULT_DAMPING = 1e4, 1.0
"""PyBullet's, in N/m and N·s/m, for a `<contact>` that sets only one of the two."""

_HEIGHTS_AT_ONCE = 1_000_000  # corners of a hull times poses, which bounds the memory taken


def sphere_centres(support: Support) -> Array:
    """Return the centres of a support's spheres, in its link's frame."""
    axle = axis_angle((0, 0, 1), support.heading)[:, 1]
    return np.array(support.xyz) + np.outer(support.offsets, axle)


def lowest_point(support: Support, frame: Frame) -> Array:
    """Return the world position of the point that a support stands on, for one pose of its link or for rows of them.

    For a `wheel` tag, which stands on two, it is the point midway between them.
    """
    up = np.array([0.0, 0.0, 1.0])
    centre = frame.point(support.xyz)
    if not isinstance(support, Rolling) or support.axis is None:
        return centre - support.radius * up
    axle = rotate(frame.rotation, support.axis)
    spoke = up - axle[..., 2:] * axle  # the steepest direction in the wheel's plane, which is zero if that is level
    spoke /= np.maximum(np.linalg.norm(spoke, axis=-1, keepdims=True), 1e-9)
    return centre - (support.radius - support.crown) * spoke - support.crown * up


def links_against_ground(robot: Robot) -> list[Link]:
    """Return the links with the collision shapes that can meet the ground. A `rolling` tag replaces its link's."""
    wheels = {wheel.link for wheel in robot.tagged(Rolling)}
    return [replace(link, collisions=(), contact=()) if link.name in wheels else link for link in robot.links]


def support_gaps(robot: Robot, frames: list[Frame], support: Support) -> Array:
    """Return the height above the ground of each of a support's spheres, or of its tread, along the last axis."""
    frame = frames[robot.link_index(support.link)]
    if isinstance(support, Rolling):
        return lowest_point(support, frame)[..., 2:]
    return np.stack([frame.point(centre)[..., 2] for centre in sphere_centres(support)], axis=-1) - support.radius


def clearance(robot: Robot, frames: list[Frame]) -> float | None:
    """Return the height of the lowest support or, with none, of the lowest collision shape; otherwise None."""
    gaps = [support_gaps(robot, frames, support).min() for support in robot.tagged(Support)]
    if not gaps:
        require_collision_meshes(robot.links)
        pairs = zip(robot.links, frames, strict=True)
        gaps = [lowest_height(shape, frame) for link, frame in pairs for shape in link.collisions]
    return float(min(gaps)) if gaps else None


def present_shapes(link: Link) -> list[Shape]:
    """Return a link's collision shapes, without the meshes that are missing."""
    return [shape for shape in link.collisions if not (shape.kind == "mesh" and is_missing(shape.file))]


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
