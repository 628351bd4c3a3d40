"""What to draw for the terrain and the objects, each as a robot of one link or as a surface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.frames import Frame
from linkwright.robots.appearance import drawing_note, visuals
from linkwright.robots.description import Link, Robot, Shape
from linkwright.robots.mesh_files import Surface
from linkwright.world.environment import Environment
from linkwright.world.height_field import HeightField
from linkwright.world.terrain import Ground

_FIXED_COLOUR = (0.55, 0.56, 0.6, 1.0)
_FREE_COLOUR = (0.8, 0.6, 0.2, 1.0)
_TERRAIN_COLOURS = ((0.84, 0.8, 0.71, 1.0), (0.74, 0.7, 0.61, 1.0))
_RISER_COLOUR = (0.62, 0.58, 0.5, 1.0)
_GROUND_COLOURS = ((0.93, 0.93, 0.92, 1.0), (0.83, 0.84, 0.84, 1.0))
_BACKDROP_COLOURS = ((0.90, 0.95, 0.98, 1.0), (0.79, 0.88, 0.94, 1.0))
_FLOOR_SQUARES = 30  # on each side of the focus
_MAX_DRAWN_NODES = 200  # along each side of a height field


@dataclass(frozen=True, eq=False)
class DrawnObject:
    """An object of the world, as a display needs it."""

    name: str
    body: Robot
    """A robot of one link, whose visuals are what is drawn."""
    start: Frame


@dataclass(frozen=True, eq=False)
class VisibleWorld:
    """The ground and the objects that can be drawn."""

    ground: Ground
    objects: tuple[DrawnObject, ...]
    note: str
    """What the display should say about meshes that are not drawn. It is empty if all are."""


def scenery_of(environment: Environment) -> VisibleWorld:
    """Prepare a world for drawing. An object whose mesh is gone, as after a run was moved, is left out with a note."""
    objects, notes = [], []
    for item in environment.objects:
        link = item.described
        body = _one_link(item.name, link.visuals or link.collisions)
        notes.append(drawing_note(body))
        colour = _FREE_COLOUR if item.is_free else _FIXED_COLOUR
        # A mesh of a URDF keeps the colours of its own file.
        shapes = [
            shape if shape.rgba or (shape.kind == "mesh" and item.config.urdf) else replace(shape, rgba=colour)
            for shape in visuals(body)[0]
        ]
        try:
            if shapes:
                objects.append(DrawnObject(item.name, _one_link(item.name, tuple(shapes)), item.start))
        except InputError:
            notes.append(f"not drawn: cannot read the collision mesh on which '{item.name}' rests")
    return VisibleWorld(environment.ground, tuple(objects), next(filter(None, notes), ""))


def _one_link(name: str, shapes: tuple[Shape, ...]) -> Robot:
    link = Link(name, 0.0, np.zeros(3), np.zeros((3, 3)), visuals=shapes, collisions=())
    return Robot(name, (link,), (), (), "")


def floor_squares(square_side: float, has_ground: bool) -> list[Surface]:
    """Return the even and the odd squares of a floor about the origin. It is blue if it is only a backdrop."""
    all_cells = np.indices((2 * _FLOOR_SQUARES, 2 * _FLOOR_SQUARES)).reshape(2, -1).T - _FLOOR_SQUARES
    surfaces = []
    for parity, colour in enumerate(_GROUND_COLOURS if has_ground else _BACKDROP_COLOURS):
        cells = all_cells[all_cells.sum(axis=1) % 2 == parity]
        corners = (cells[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]).reshape(-1, 2)
        vertices = np.column_stack([square_side * corners, np.zeros(len(corners))])
        surfaces.append(Surface(vertices, _quad_faces(len(corners)), colour))
    return surfaces


def floor_position(axes: Array, focus: Array, square_side: float, height: float, gap: float) -> Array:
    """Return the world point at which to draw `floor_squares`, so that they lie under the `focus`.

    The floor has the ground's `axes`, and is `gap` lower than its `height` so that what lies in it shows. It moves by
    whole periods of its pattern, so it seems to stand still.
    """
    period = 2 * square_side
    x, y, _ = period * np.round(focus @ axes / period)
    return axes @ (x, y, -gap) + (0, 0, height)


def _quad_faces(corner_count: int) -> NDArray[np.int_]:
    """Return two triangles for every four corners."""
    return (np.arange(0, corner_count, 4)[:, None] + (0, 1, 2, 0, 2, 3)).reshape(-1, 3)


def stairs_parts(ground: Ground, square_side: float, skin: float) -> list[Sequence[Shape | Surface]]:
    """Return the ground's blocks, and then their chequered tops in two shades, which lie `skin` above them, in m."""
    parts: list[Sequence[Shape | Surface]] = [[replace(block, rgba=_RISER_COLOUR) for block in ground.blocks]]
    top = np.array([(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)]) / 2
    for blocks, shade in ((ground.blocks[::-2], 1.0), (ground.blocks[-2::-2], 0.88)):
        if blocks:
            corners = np.vstack([block.xyz + top * block.size @ block.rotation.T for block in blocks])
            faces = _quad_faces(len(corners))
            parts.append([_chequered(corners + np.array([0, 0, skin]), faces, square_side, shade)])
    return parts


def nodes_to_draw(field: HeightField, centre: Array, reach: float) -> tuple[range, range]:
    """Return the columns and rows of a height field to draw: all of a small one, or else those near a world point.

    Where more than can be drawn lie within `reach` of the `centre`, in m, some are skipped.
    """
    ranges = []
    for count, corner, cell, middle in zip(field.heights.shape[::-1], field.corner, field.cell, centre, strict=False):
        span = min(count, max(_MAX_DRAWN_NODES, int(2 * reach / cell)))
        stride = -(-span // _MAX_DRAWN_NODES)
        jump = stride * (_MAX_DRAWN_NODES // 8)  # so that the patch is seldom built again
        first = jump * round(((middle - corner) / cell - span / 2) / jump)
        first = max(0, min(first, count - span))
        ranges.append(range(first, first + span, stride))
    return ranges[0], ranges[1]


def coarse_terrain_note(nodes: tuple[range, range] | None) -> str:
    """Return a note if these `nodes_to_draw` skip any, and otherwise an empty string."""
    stride = max(side.step for side in nodes) if nodes else 1
    return f"the terrain is drawn with one node in {stride} along each side" if stride > 1 else ""


def height_field_surface(field: HeightField, columns: range, rows: range, square_side: float) -> Surface:
    """Return a part of a height field, chequered with squares of that side in m, as seen from above."""
    corner = field.corner + field.cell * (columns.start, rows.start)
    part = HeightField(field.heights[np.ix_(rows, columns)], corner, field.cell * (columns.step, rows.step))
    return _chequered(*part.triangles(), square_side)


def _chequered(vertices: Array, faces: NDArray[np.int_], square_side: float, shade: float = 1.0) -> Surface:
    light, dark = (np.multiply(colour[:3], 255 * shade) for colour in _TERRAIN_COLOURS)
    pixels = np.array([[dark, light], [light, dark]], dtype=np.uint8).repeat(64, axis=0).repeat(64, axis=1)
    uv = vertices[:, :2] / (2 * square_side)
    return Surface(vertices, faces, (1.0, 1.0, 1.0, 1.0), Image.fromarray(pixels), uv - np.floor(uv.min(axis=0)))
