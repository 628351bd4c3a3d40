"""Silhouettes of a robot at some shapes, from the geometry of its links."""

from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import frame_along
from linkwright.elements import Drag
from linkwright.robots.appearance import visuals
from linkwright.robots.bounds import bounding_corners
from linkwright.robots.description import Robot, Shape
from linkwright.robots.kinematics import link_frames
from linkwright.robots.meshes import mesh_hulls

_ANGLES = (np.arange(24) + 0.5) * 2 * np.pi / 24
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SPHERE = np.vstack([np.column_stack([radius * _CIRCLE, np.full(24, z)]) for radius, z in _CIRCLE[np.r_[-6:6]]])
_OBLIQUE = np.array([0.45, -0.78, 0.43])  # toward the viewer of a robot that is not flat, in the root's axes


class Silhouettes(NamedTuple):
    """The convex parts of a robot as polygons, in m. Each shape's are centred, and go from far to near."""

    outlines: Array
    """Shape (shapes, parts, corners, 2)."""
    is_root: Array
    """Whether each part belongs to the root link, shape (shapes, parts)."""
    viewpoint: Array
    """The direction toward the viewer, in the axes that the rotations were given in."""


def silhouettes(robot: Robot, positions: Array, rotations: Array, is_planar: bool) -> Silhouettes:
    """Project a robot, for each row of joint positions and each rotation matrix of its root.

    A planar robot is seen from above. Another is seen obliquely, unless its links stay in one plane.
    """
    at_rest = np.zeros((len(positions), 3))
    frames = link_frames(robot, Frame(at_rest, rotations, at_rest, at_rest), positions, 0 * positions)
    parts = [
        (link, points) for link, shapes in enumerate(visuals(robot)) for shape in shapes for points in _hulls(shape)
    ]
    if not any(link.visuals or link.collisions for link in robot.links):
        parts += [(robot.link_index(tag.link), np.array([tag.start, tag.end])) for tag in robot.tagged(Drag)]
    parts = parts or [(link, np.zeros((1, 3))) for link in range(len(frames))]
    placed = [frames[link].xyz[:, None] + points @ frames[link].rotation.swapaxes(1, 2) for link, points in parts]
    centres = np.stack([points.mean(axis=1) for points in placed], axis=1)

    view = np.eye(3) if is_planar else _view_axes(centres.reshape(-1, 3))
    outlines = []
    for points in placed:
        on_page = points @ view[:, :2]
        outermost = (on_page @ _CIRCLE.T).argmax(axis=1)
        outlines.append(np.take_along_axis(on_page, outermost[..., None], axis=1))
    stacked = np.stack(outlines, axis=1)
    stacked -= (stacked.min(axis=(1, 2), keepdims=True) + stacked.max(axis=(1, 2), keepdims=True)) / 2
    order = np.argsort((centres @ view[:, 2]).round(12), axis=1, kind="stable")
    is_root = np.array([link == parts[0][0] for link, _ in parts])  # or the first link that has a shape
    return Silhouettes(np.take_along_axis(stacked, order[..., None, None], axis=1), is_root[order], view[:, 2])


def _view_axes(centres: Array) -> Array:
    """Return the directions to the right of the page, up it and out of it, as columns."""
    spreads, directions = np.linalg.eigh(np.cov(np.vstack([centres, centres]).T))
    is_flat = spreads[0] < 1e-4 * spreads[1] and spreads[1] > 1e-6 * spreads[2]
    toward = directions[:, 0] * np.copysign(1, directions[:, 0] @ _OBLIQUE) if is_flat else _OBLIQUE
    up = (0, 0, 1) if abs(toward[2]) < 0.9 else (0, 1, 0)
    return frame_along(toward, up)[:, [1, 2, 0]]


def _hulls(shape: Shape) -> list[Array]:
    """Return points whose convex hull is the shape, or each part of a mesh, in the link's frame."""
    if shape.kind == "box":
        return [bounding_corners(shape)]
    if shape.kind == "mesh":
        parts = [corners[np.unique([np.argmax(corners @ way) for way in _SPHERE])] for corners in mesh_hulls(shape)]
    else:
        section = np.column_stack([_CIRCLE, np.zeros(len(_CIRCLE))]) if shape.kind == "cylinder" else _SPHERE
        ends = [0.0] if shape.kind == "sphere" else [-shape.size[1] / 2, shape.size[1] / 2]
        parts = [np.vstack([shape.size[0] * section + (0, 0, end) for end in ends])]
    return [shape.xyz + points @ shape.rotation.T for points in parts]
