"""The `[world.terrain]` table, and the ground that each of its kinds describes."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, StrictInt, model_validator

from linkwright.core import limits
from linkwright.core.arrays import Array, frozen
from linkwright.core.config import Config, NonNegative, Positive, by_kind
from linkwright.core.errors import InputError
from linkwright.core.files import Attachments
from linkwright.core.rotations import axis_angle
from linkwright.robots.description import Shape
from linkwright.world.height_field import HeightField, read_heights, require_grid_size

_BELOW = 1e-4  # cells; a floor that coincided with a level part of a patch would double its contacts

Coordinate = Annotated[float, Field(gt=-1e6, lt=1e6)]
Length = Annotated[float, Field(gt=0, lt=1e6)]
_Place = Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=2)]
_Extent = Annotated[tuple[Length, ...], Field(min_length=2, max_length=2)]


@dataclass(frozen=True, eq=False)
class Ground:
    """The shape of the ground: a plane without end, and whatever terrain stands on it."""

    axes: Array = field(default_factory=lambda: frozen(np.eye(3)))
    """The rotation from the plane's axes to the world's. Its z is the plane's normal."""
    floor: float = 0.0
    """The height of the plane in m, which is below zero if the terrain goes below that."""
    blocks: tuple[Shape, ...] = ()
    """Upright boxes in the world, such as the steps of stairs."""
    height_field: HeightField | None = None

    @property
    def is_plane(self) -> bool:
        """Whether it is nothing but a plane through the origin, level or sloping."""
        return not self.blocks and self.height_field is None

    @property
    def is_sloping(self) -> bool:
        """Whether its plane is not level."""
        return bool(self.axes[2, :2].any())

    def height(self, xy: Array) -> Array:
        """Return the ground's height in m over world x and y, which are along the last axis."""
        if self.height_field:
            return self.height_field.height(xy)
        normal = self.axes[:, 2]
        height = self.floor - xy @ normal[:2] / normal[2]
        for block in self.blocks:
            local = (xy - block.xyz[:2]) @ block.rotation[:2, :2]
            is_over = (np.abs(local) <= np.divide(block.size[:2], 2)).all(axis=-1)
            height = np.where(is_over, np.maximum(height, block.xyz[2] + block.size[2] / 2), height)
        return np.asarray(height)


class Slope(Config):
    """A plane through the origin that rises along one direction."""

    kind: Literal["slope"]
    angle: float
    """Its inclination, in rad. A negative one descends."""
    heading: float = 0.0
    """The direction in which it rises, in rad from world x."""

    @model_validator(mode="after")
    def _is_below_vertical(self) -> Self:
        if not abs(self.angle) < math.pi / 2 - 1e-3:
            raise ValueError(
                f"angle is {self.angle:g}, which is at or past the vertical; give radians, such as 0.1745 for 10°"
            )
        return self

    def ground(self, files: Attachments) -> Ground:
        level_axis = (math.sin(self.heading), -math.cos(self.heading), 0.0)
        return Ground(axes=frozen(axis_angle(level_axis, self.angle)))


class Stairs(Config):
    """A straight flight of equal steps, which ends in a landing."""

    kind: Literal["stairs"]
    rise: Coordinate
    """The height of each step, in m. With a negative one, the robot starts on the landing and the stairs descend."""
    run: Length
    """The depth of each step, in m."""
    steps: Annotated[StrictInt, Field(ge=1, le=limits.STAIRS)] = 5
    start: Coordinate = 1.0
    """The distance from the origin to the first step, in m."""
    heading: float = 0.0
    """The direction in which the stairs lead, in rad from world x."""
    width: Length = 4.0
    """In m."""
    landing: Length = 4.0
    """The depth of the highest step, in m. If the stairs descend, it reaches this far behind the origin."""

    @model_validator(mode="after")
    def _has_a_rise(self) -> Self:
        if not self.rise:
            raise ValueError("rise is zero; give the height of a step in m, or remove the terrain")
        return self

    def ground(self, files: Attachments) -> Ground:
        """Each step is a slab that reaches to the far end of the landing, so that no tread has a seam in it."""
        floor = min(0.0, self.steps * self.rise)
        edges = self.start + self.run * np.arange(self.steps)  # from the lowest step to the highest
        end = edges[-1] + self.landing
        if self.rise < 0:
            edges, end = edges[::-1], min(self.start, 0.0) - self.landing
        turn = frozen(axis_angle((0, 0, 1), self.heading))
        blocks = []
        for number, edge in enumerate(edges.tolist(), 1):
            height = number * abs(self.rise)
            centre = turn @ ((edge + end) / 2, 0.0, floor + height / 2)
            blocks.append(Shape("box", (abs(end - edge), self.width, height), frozen(centre), turn))
        return Ground(floor=floor, blocks=tuple(blocks))


class Rough(Config):
    """A patch of random heights, which are the same for the same keys."""

    kind: Literal["rough"]
    height: Annotated[NonNegative, Field(lt=1e6)]
    """The heights of the grid's nodes are uniform between zero and this, in m."""
    cell: Length = 0.1
    """The distance between nodes, in m."""
    size: _Extent = (10.0, 10.0)
    """The patch's length along world x and y, in m."""
    xy: _Place = (0.0, 0.0)
    """Its centre, in m."""
    seed: Annotated[StrictInt, Field(ge=0)] = 0

    def ground(self, files: Attachments) -> Ground:
        columns, rows = np.ceil(np.divide(self.size, self.cell) - 1e-9) + 1
        require_grid_size(rows, columns, "raise cell, or lower size")
        heights = self.height * np.random.default_rng(self.seed).random((int(rows), int(columns)))
        return _on_grid(heights, np.full(2, self.cell), self.xy)


class HeightMap(Config):
    """A patch of given heights, as seen from above: the first row is at the highest y, and a row runs along x."""

    kind: Literal["heightmap"]
    file: str | None = None
    """A CSV file of heights, or a grey image, relative to the scenario file."""
    heights: tuple[tuple[float, ...], ...] | None = None
    """The rows of heights themselves, in place of a file."""
    size: _Extent
    """The distance from the first column to the last, and from the first row to the last, in m."""
    scale: Positive = 1.0
    """The height in m of a value of 1, or of white in an image."""
    xy: _Place = (0.0, 0.0)
    """The patch's centre, in m."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.heights is None):
            raise ValueError("a heightmap needs either file or heights; give one of them")
        if self.heights and len({len(row) for row in self.heights}) > 1:
            raise ValueError("heights has rows of different lengths; make the rows equal")
        return self

    def ground(self, files: Attachments) -> Ground:
        if self.file is None:
            heights = np.array(self.heights or [[]])
            require_grid_size(len(heights), heights.shape[1], "use a coarser map")
        else:
            heights = read_heights(self.file, files)
        if not np.abs(heights).max() < 1e6 / self.scale:
            raise InputError(f"a height is {np.abs(heights).max():g} times scale, which is past 1e6 m; correct it")
        cell = np.divide(self.size, np.subtract(heights.shape[::-1], 1))
        return _on_grid(self.scale * heights[::-1], cell, self.xy)


def _on_grid(heights: Array, cell: Array, centre: tuple[float, ...]) -> Ground:
    """Return the ground of a patch. A border of one cell leads down to the floor, so that nothing can get under it."""
    floor = min(0.0, float(heights.min())) - _BELOW * float(cell.min())
    heights = np.pad(heights, 1, constant_values=floor)
    corner = centre - cell * np.subtract(heights.shape[::-1], 1) / 2
    return Ground(floor=floor, height_field=HeightField(frozen(heights), frozen(corner), frozen(cell)))


_KINDS: dict[str, type[Config]] = {"slope": Slope, "stairs": Stairs, "rough": Rough, "heightmap": HeightMap}

TerrainConfig = Annotated[Slope | Stairs | Rough | HeightMap, by_kind(_KINDS)]
