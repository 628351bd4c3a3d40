"""The columns of a recording, under the names that the user gave them, with NaN for each lost sample."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from linkwright.analysis.fitting.reading_options import FILE_TO_WORLD, ReadingOptions
from linkwright.core.arrays import Array
from linkwright.core.csv_files import CsvColumns
from linkwright.core.csv_tables import comments
from linkwright.core.csv_units import PIXELS, mentioned_unit, split_unit
from linkwright.core.errors import InputError
from linkwright.core.files import read_text


class RecordedColumns:
    """A CSV file of measurements, read as its `options` say.

    Args:
        path: The file.
        options: The user's description of it.
        joints: The names of the joints that are needed, which help to choose among several tables.
    """

    def __init__(self, path: Path, options: ReadingOptions, joints: Sequence[str]) -> None:
        text = read_text(path)
        self.file = str(path)
        self.options = options
        self.table = CsvColumns(self.file, text, _wanted_names(options, joints))
        self.notes: list[str] = []
        """What was assumed or left out in reading."""
        self.up: str = options.up or ("y" if self.table.preamble.is_motive else "z")
        self.to_world = FILE_TO_WORLD[self.up]
        self.used_scale = False
        self._comments = comments(text)
        if self.table.table.footer:
            self.note(f"left out the text from line {self.table.table.footer[0].line} on, which follows the samples")

    def note(self, text: str) -> None:
        """Add a note, unless it has been made already."""
        if text not in self.notes:
            self.notes.append(text)

    def has(self, names: Sequence[str]) -> bool:
        """Return whether the user named a column for the first of `names`, or the file has one of them."""
        return names[0] in self.options.renamed or self.table.has(*names)

    def source(self, names: Sequence[str]) -> tuple[Sequence[str], str, float]:
        """Return the names in the file of one of the robot's quantities, the unit that the user gave, and its sign."""
        text = self.options.renamed.get(names[0], "").strip()
        if not text:
            return names, "", 1.0
        sign = -1.0 if text.startswith("-") else 1.0
        text = text.removeprefix("-").strip()
        name, unit = split_unit(text)
        return [text if self.table.has(text) else name], unit, sign

    def unit(self, names: Sequence[str], quantity: str) -> str:
        """Return the unit that the file or the user states for one of the robot's quantities, or ""."""
        source, given_unit, _ = self.source(names)
        return self.table.unit(source, quantity, given_unit)

    def read(self, names: Sequence[str], quantity: str) -> Array:
        """Return one of the robot's quantities, such as a joint's position, from a column of its own, in SI units."""
        source, given_unit, sign = self.source(names)
        heading = self.table.heading(source, quantity)
        is_part_of_rotation = "Rotation" in heading.groups and self.table.preamble.is_motive
        if quantity == "angle" and (is_part_of_rotation or self._has_quaternion_beside(heading.name, heading.groups)):
            raise InputError(
                f"{self.file}: column '{heading}': is one part of a rotation, and not the angle '{names[0]}'; "
                "export quaternions, and in `columns` (--column) give the rigid body to its link"
            )
        if quantity == "length" and self.is_in_pixels(source, given_unit):
            raise InputError(
                f"{self.file}: column '{heading}': is in pixels; in `columns` (--column) give its marker to a link"
            )
        values = sign * self.read_source(source, quantity, given_unit)
        if self.table.preamble.is_qualisys and quantity in ("length", "angle"):
            values[values == 0] = np.nan
        return values

    def read_source(self, names: Sequence[str], quantity: str, given_unit: str) -> Array:
        """Return the column that has one of `names` in the file, in SI units."""
        unit = self.table.unit(names, quantity, given_unit)
        is_in_pixels = quantity == "length" and self.is_in_pixels(names, given_unit)
        if is_in_pixels or (quantity == "length" and not unit and self.options.scale):
            if self.options.scale is None:
                raise InputError(f"{self.file}: its positions are in pixels; give `scale` (--scale), in m per pixel")
            self.used_scale = True
            return self.options.scale * self.table.numbers(names, quantity, gaps=True)
        if not unit and (mentioned := mentioned_unit(self._comments, quantity)):
            self.note(f"a comment mentions '{mentioned}', but units are read only from the header; it states none")
        return self.table.read(names, quantity, gaps=True, given_unit=given_unit)

    def is_in_pixels(self, names: Sequence[str], given_unit: str) -> bool:
        """Return whether a length is a coordinate in an image, as all are in DeepLabCut's files without a z."""
        unit = self.table.unit(names, "length", given_unit)
        is_deeplabcut = self.table.headings[0].name == "coords" and bool(self.table.headings[-1].groups)
        return unit in PIXELS or (is_deeplabcut and not self.table.has("z"))

    def _has_quaternion_beside(self, name: str, groups: Sequence[str]) -> bool:
        return bool(groups) and name in ("RX", "RY", "RZ", "RW") and self.table.has(" ".join([*groups, "RW"]))


def _wanted_names(options: ReadingOptions, joints: Sequence[str]) -> list[str]:
    names = [*joints, *(split_unit(source.strip("- "))[0] for source in options.renamed.values())]
    for markers in options.placements.values():
        for marker in markers:
            names += [f"{name} {axis}" for name in {marker, split_unit(marker)[0]} for axis in ("x", "tx")]
    return names
