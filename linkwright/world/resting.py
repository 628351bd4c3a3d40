"""How high a body has to be to rest on uneven ground."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along
from linkwright.elements import Rolling, Support
from linkwright.robots.bounds import bounding_corners
from linkwright.robots.description import Robot, Shape
from linkwright.robots.ground import links_against_ground, lowest_point, sphere_centres
from linkwright.robots.meshes import mesh_hulls, require_collision_meshes
from linkwright.world.terrain import Ground

OVERLAP = 5e-3
"""How far a body may start inside another, as a share of its size. Resting it, or rounding a height, leaves less."""


class SurfaceSampling(NamedTuple):
    """How many points stand for the parts of a shape."""

    sphere: int
    rim: int
    rings: int
    """The circles in each section of a cylinder."""
    edge: int
    chords: int
    """The most lines between the corners of a hull, which stand in for its edges and faces."""


FINE = SurfaceSampling(sphere=4000, rim=360, rings=11, edge=41, chords=2000)
COARSE = SurfaceSampling(sphere=300, rim=16, rings=1, edge=9, chords=50)


def height_above(ground: Ground, robot: Robot, frames: list[Frame]) -> float | None:
    """Return how far a robot can be lowered until a support or a collision shape touches; None if it has neither.

    That is exact where the ground under the lowest part is level. Elsewhere it is found from a few thousand points of
    each shape, between which a peak of the ground can reach slightly into it.
    """
    links = links_against_ground(robot)
    require_collision_meshes(links)

    def gap(points: Array) -> float:
        return float(np.min(points[:, 2] - ground.height(points[:, :2])))

    least = min(map(gap, _support_points(robot, frames)), default=np.inf)
    shapes = [(shape, frame) for link, frame in zip(links, frames, strict=True) for shape in link.collisions]
    bounds = [_least_possible_gap(ground, frame.point(bounding_corners(shape))) for shape, frame in shapes]
    for place in np.argsort(bounds):
        if bounds[place] < least:
            shape, frame = shapes[place]
            least = min(least, gap(surface_points(shape, frame, FINE)))
    return least if least < np.inf else None


def _least_possible_gap(ground: Ground, corners: Array) -> float:
    """Return a lower bound on how high anything is above the ground, if it lies between these world `corners`."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    if ground.height_field:
        return float(low[2] - ground.height_field.heights.max())
    footprint = np.array([*product(*zip(low[:2], high[:2], strict=True))])
    tops = [*replace(ground, blocks=()).height(footprint)]
    for block in ground.blocks:
        local = (footprint - block.xyz[:2]) @ block.rotation[:2, :2]
        if (np.maximum(local.min(axis=0), -local.max(axis=0)) <= np.divide(block.size[:2], 2)).all():
            tops.append(block.xyz[2] + block.size[2] / 2)
    return float(low[2] - max(tops))


def _support_points(robot: Robot, frames: list[Frame]) -> Iterator[Array]:
    for support in robot.tagged(Support):
        frame = frames[robot.link_index(support.link)]
        if isinstance(support, Rolling) and support.axis:
            directions = _sphere(FINE.sphere)
            axle = frame.rotation @ support.axis
            spokes = directions - np.outer(directions @ axle, axle)
            spokes /= np.maximum(np.linalg.norm(spokes, axis=1, keepdims=True), 1e-9)
            yield frame.point(support.xyz) + (support.radius - support.crown) * spokes + support.crown * directions
            yield lowest_point(support, frame)[None]
        else:
            yield from (
                frame.point(centre) + support.radius * _sphere(FINE.sphere) for centre in sphere_centres(support)
            )


def surface_points(shape: Shape, frame: Frame, sampling: SurfaceSampling) -> Array:
    """Return world points on or in a shape, among which is its lowest."""
    centre, rotation = frame.point(shape.xyz), frame.rotation @ shape.rotation
    steps = np.linspace(-0.5, 0.5, sampling.edge)
    if shape.kind == "sphere":
        return centre + shape.size[0] * _sphere(sampling.sphere)
    if shape.kind == "box":
        grid = np.array([*product(steps, steps, (-0.5, 0.5))])
        return centre + (np.vstack([np.roll(grid, turn, axis=1) for turn in range(3)]) * shape.size) @ rotation.T
    if shape.kind == "mesh":
        return centre + np.vstack([_hull_points(corners, sampling) for corners in mesh_hulls(shape)]) @ rotation.T
    radius, length = shape.size
    axis = rotation[:, 2]
    if shape.kind == "capsule":
        section = radius * _sphere(sampling.sphere)
    else:
        is_upright = np.hypot(*axis[:2]) < 1e-9
        _, across, up = frame_along(axis, None if is_upright else (0, 0, 1)).T
        angles = np.linspace(0, 2 * np.pi, sampling.rim, endpoint=False)
        rim = np.outer(np.sin(angles), across) - np.outer(np.cos(angles), up)
        section = np.multiply.outer(np.linspace(radius, 0, sampling.rings), rim).reshape(-1, 3)
    return (centre + section + length * steps[:, None, None] * axis).reshape(-1, 3)


def _hull_points(corners: Array, sampling: SurfaceSampling) -> Array:
    """Return a hull's corners, and points on chords between an even selection of them."""
    stride = 1 + int(len(corners) / np.sqrt(2 * sampling.chords))
    chords = np.array([*combinations(corners[::stride], 2)]).reshape(-1, 2, 3)
    shares = np.linspace(0, 1, sampling.edge)[:, None, None]
    return np.vstack([corners, (chords[:, 0] + shares * (chords[:, 1] - chords[:, 0])).reshape(-1, 3)])


@cache
def _sphere(count: int) -> Array:
    """Return evenly spread unit vectors, of which the first points straight down."""
    z = np.linspace(-1, 1, count)
    angles = np.pi * (3 - np.sqrt(5)) * np.arange(count)
    radii = np.sqrt(1 - z**2)
    return frozen(np.column_stack([radii * np.cos(angles), radii * np.sin(angles), z]))
