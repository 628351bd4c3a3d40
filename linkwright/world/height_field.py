"""Ground whose height is given on a grid, and the files that hold such a grid."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.csv_numbers import to_number
from linkwright.core.errors import InputError, errors_about
from linkwright.core.files import Attachments, read_bytes, read_text
from linkwright.core.rotations import axis_angle

_IMAGES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".pgm")


@dataclass(frozen=True, eq=False)
class HeightField:
    """A surface of triangles over a grid. Each cell is split along the diagonal from its +x to its +y corner."""

    heights: Array
    """The height of each node in m, of shape (nodes along y, nodes along x), beginning at the lowest x and y."""
    corner: Array
    """The x and y of the first node in the grid's `axes`, in m."""
    cell: Array
    """The distance between nodes along x and along y, in m."""
    heading: float = 0.0
    """The angle by which the grid is rotated about world z, in rad. Only an audit's rotated scene has one."""

    @property
    def axes(self) -> Array:
        """The rotation from the grid's axes to the world's, which have the same origin."""
        return axis_angle((0, 0, 1), self.heading)

    def height(self, xy: Array) -> Array:
        """Return the surface's height over rows of world x and y. Beyond the grid it is that of the nearest edge."""
        if self.heading:
            xy = xy @ self.axes[:2, :2]
        last = np.array(self.heights.shape[::-1]) - 1
        place = np.clip((xy - self.corner) / self.cell, 0, last)
        node = np.minimum(place.astype(int), last - 1)
        (column, row), (u, v) = np.moveaxis(node, -1, 0), np.moveaxis(place - node, -1, 0)
        along_x, along_y = self.heights[row, column + 1], self.heights[row + 1, column]
        near = (1 - u - v) * self.heights[row, column] + u * along_x + v * along_y
        far = (u + v - 1) * self.heights[row + 1, column + 1] + (1 - v) * along_x + (1 - u) * along_y
        return np.where(u + v <= 1, near, far)

    def triangles(self) -> tuple[Array, NDArray[np.int_]]:
        """Return the world position of each node, and the three nodes of each triangle, anticlockwise from above."""
        rows, columns = np.indices(self.heights.shape)
        xy = self.corner + self.cell * np.column_stack([columns.ravel(), rows.ravel()])
        nodes = np.arange(self.heights.size).reshape(self.heights.shape)
        first, along_x, along_y, last = nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, :-1], nodes[1:, 1:]
        faces = np.stack([first, along_x, along_y, along_x, last, along_y], axis=-1).reshape(-1, 3)
        return np.column_stack([xy, self.heights.ravel()]) @ self.axes.T, faces


def require_grid_size(rows: float, columns: float, remedy: str) -> None:
    """Refuse a grid that has no cell, or too many nodes."""
    if min(rows, columns) < 2:
        raise InputError(f"has {rows:g} by {columns:g} heights; give at least two rows of two")
    if rows * columns > limits.TERRAIN_NODES:
        raise InputError(
            f"{rows:,.0f} by {columns:,.0f} heights are past the limit of {limits.TERRAIN_NODES:,}; {remedy}"
        )


def read_heights(name: str, files: Attachments) -> Array:
    """Read a table of numbers, or the grey levels of an image from 0 to 1, with its first row first.

    Raises:
        InputError: The file cannot be read, or is not a rectangle of numbers. The message names it.
    """
    is_image = Path(name).suffix.lower() in _IMAGES
    text = files.converted(name, _image_as_table if is_image else read_text)
    with errors_about(name):
        return _parse_table(text)


def _parse_table(text: str) -> Array:
    """Convert rows of numbers. With semicolons or tabs between them, they can have decimal commas."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    # A comment has a space after its mark, which a spreadsheet's error such as #DIV/0! has not.
    lines = [(number, line) for number, line in lines if line.strip(",;") and line.split()[0] != "#"]
    separator = next((mark for mark in ";\t," if any(mark in line for _, line in lines)), None)
    table = [(number, line.rstrip(separator).split(separator)) for number, line in lines]
    width = len(table[0][1]) if table else 0
    rows: list[list[float | None]] = []
    for number, cells in table:
        row = [to_number(cell.strip().strip('"')) for cell in cells]
        if None in row:
            column = row.index(None)
            raise InputError(
                f"line {number}, column {column + 1} holds '{cells[column].strip():.40}', which is not a number; "
                "give heights alone, with no header and no gaps"
            )
        if len(row) != width:
            raise InputError(f"line {number} has {len(row)} heights, and the first has {width}; make the rows equal")
        if not rows:
            require_grid_size(len(table), width, "use a coarser map")
        rows.append(row)
    require_grid_size(len(rows), width, "use a coarser map")
    return np.array(rows, dtype=float)


def _image_as_table(path: Path) -> str:
    """Return an image's grey levels as text, from 0 for black to 1 for white. One of floats keeps its values."""
    from PIL import Image

    content = read_bytes(path, limits.TEXT_BYTES)
    try:
        image = Image.open(io.BytesIO(content))
        require_grid_size(image.height, image.width, "use a smaller image")
        if image.mode == "F":
            levels = np.asarray(image)
        elif image.mode.startswith("I"):
            levels = np.asarray(image) / 65535
        else:
            levels = np.asarray(image.convert("L")) / 255
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot read it as an image; save it again as a grey PNG") from error
    table = io.StringIO()
    np.savetxt(table, levels, "%.8g", ",")
    return table.getvalue()
