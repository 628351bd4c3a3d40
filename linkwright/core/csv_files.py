"""CSV files as spreadsheets write and read them. Numbers are found by column name and converted to SI."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import write_atomically

_UNITS = {
    "time": {"s": 1.0, "sec": 1.0, "ms": 1e-3},
    "length": {"m": 1.0, "cm": 1e-2, "mm": 1e-3},
    "angle": {"rad": 1.0, "radians": 1.0, "deg": math.pi / 180, "degrees": math.pi / 180, "°": math.pi / 180},
}
_TIME = ("time", "t")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_COMMENT = re.compile(r"\s*(sep=|#(?!(N/A|[A-Z/0]+[!?]|#+)\s*([,;\t]|$)))")  # a spreadsheet's #N/A or #### is a cell


class CsvColumns:
    """A header such as `knee`, `knee (deg)`, `knee [deg]` or `knee_deg` names the column knee."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        lines = _uncommented(io.StringIO(text, newline=None).readlines())
        filled = [line for line in lines if line.strip(' \t,;"\n')]
        delimiter = next((mark for mark in "\t;" if all(mark in line for line in filled[:2])), ",")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
        except csv.Error as error:
            raise InputError(f"{file}: not a CSV file: {error}; export it as CSV") from error
        if len(rows) < 3:
            raise InputError(f"{file}: has too few lines; give a header and at least two rows")
        (_, *self._lines), (self._header, *self._rows) = zip(*rows, strict=True)
        self._decimal_commas = any(
            "," in cell and _NUMBER.fullmatch(cell.replace(",", ".")) and not _THOUSANDS.fullmatch(cell)
            for row in self._rows
            for cell in row
        )
        for number, row in zip(self._lines, self._rows, strict=True):
            if any(cell.strip() for cell in row[len(self._header) :]):
                raise InputError(
                    f"{file}: line {number} has more cells than the header; "
                    + (
                        "with decimal commas, separate the cells with semicolons"
                        if self._lines[0] < number or _NUMBER.match(row[0])
                        else "remove any title above the header"
                    )
                )

    def times(self, evenly: bool = False) -> Array:
        """From zero. `evenly` is for a recording, in which a long step is a gap."""
        times = self.read(_TIME, "time")
        steps = np.diff(times)
        for row in np.flatnonzero(steps <= 0):
            raise InputError(f"{self.file}: line {self._lines[row + 1]}: the time does not increase; sort the rows")
        if evenly and np.median(steps) >= 1 and not self.unit(_TIME, "time"):
            raise InputError(
                f"{self.file}: column 'time': rises by {np.median(steps):.4g} a row, so it could be in seconds, "
                "milliseconds or frames; name it 'time (s)' or 'time (ms)'"
            )
        for row in np.flatnonzero(steps > 3.5 * np.median(steps)) if evenly else ():
            raise InputError(
                f"{self.file}: line {self._lines[row + 1]}: follows a gap of {steps[row]:.4g} s; "
                "fill the gap in, or keep only the rows on one side of it"
            )
        return times - times[0]

    def unit(self, names: Sequence[str], quantity: str) -> str:
        """The unit that a column's header states, if any."""
        return self._find(names, quantity)[1]

    def _find(self, names: Sequence[str], quantity: str) -> tuple[int, str]:
        units, wanted = _UNITS[quantity], "|".join(map(re.escape, names))
        pattern = rf"'?(?:{wanted})(?:\s*[(\[]\s*(.*?)\s*[)\]]|(?:[_ /]|, )({'|'.join(units)}))?"
        for flags in (0, re.IGNORECASE):
            if found := [(i, m) for i, name in enumerate(self._header) if (m := re.fullmatch(pattern, name, flags))]:
                break
        else:
            raise InputError(f"{self.file}: {unknown('column', names[0], filter(None, self._header))}")
        (index, match), *others = found
        where, unit = f"{self.file}: column '{match[0]}'", (match[1] or match[2] or "").lower()
        if others:
            raise InputError(f"{where}: '{others[0][1][0]}' names the same thing; remove one")
        if unit and unit not in units:
            raise InputError(f"{where}: {unknown('unit', unit, units)}")
        return index, unit

    def read(self, names: Sequence[str], quantity: str) -> Array:
        """The column with one of `names`, which holds a time, a length or an angle."""
        index, unit = self._find(names, quantity)
        where = f"{self.file}: column '{(name := self._header[index])}'"
        values = self._numbers(where, [row[index].strip() if index < len(row) else "" for row in self._rows])
        if quantity == "angle" and not unit and np.abs(values).max() > 2 * np.pi + 0.1:
            raise InputError(
                f"{where}: reaches {np.abs(values).max():.4g}, so it could be in degrees or radians; "
                f"name it '{name} (deg)' or '{name} (rad)'"
            )
        return values * _UNITS[quantity].get(unit, 1.0)

    def _numbers(self, where: str, cells: list[str]) -> Array:
        mark, name = (".", "point") if self._decimal_commas else (",", "comma")
        for cell in cells:
            if mark in cell:
                raise InputError(f"{where}: the {name} in '{cell}' could separate thousands; export plain numbers")
        plain = [cell.replace(",", ".").replace("−", "-") for cell in cells]
        for line, cell, text in zip(self._lines, cells, plain, strict=True):
            if not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
                problem = f"holds '{cell}', which is not a number" if cell else "is a gap"
                units = line == self._lines[0] and any(cell.strip("()[]") in known for known in _UNITS.values())
                remedy = "move the units into the header, as in 'x (mm)'" if units else "fill it in, or remove the row"
                raise InputError(f"{where}: line {line} {problem}; {remedy}")
        return np.array(plain, dtype=float)


def _uncommented(lines: list[str]) -> list[str]:
    """Comments become blank lines. If the first line left holds only numbers, the comment before it is the header."""
    kept = ["\n" if _COMMENT.match(line) else line for line in lines]
    first = next((index for index, line in enumerate(kept) if line.strip()), 0)
    if first and re.fullmatch(r"[-+−0-9eE.,;\s\"]+", kept[first]):
        kept[first - 1] = lines[first - 1].lstrip("# ")
    return kept


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    with write_atomically(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="", write_through=True)
        csv.writer(text).writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith((*"=+-@\t\r",)) else cell for cell in row]
            for row in rows
        )
        text.detach()
