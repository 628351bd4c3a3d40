"""CSV files as spreadsheets write and read them. Numbers are found by column name and converted to SI."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import write_atomically

_UNITS = {
    "time": {"s": 1.0, "sec": 1.0, "ms": 1e-3},
    "length": {"m": 1.0, "cm": 1e-2, "mm": 1e-3},
    "angle": {"rad": 1.0, "radians": 1.0, "deg": math.pi / 180, "degrees": math.pi / 180, "°": math.pi / 180},
}
_TIME_HEADERS = ("time", "t")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_COMMENT = re.compile(r"\s*(sep=|#(?!(N/A|[A-Z/0]+[!?]|#+)\s*([,;\t]|$)))")  # a spreadsheet's #N/A or #### is a cell


class CsvColumns:
    """The numeric columns of a CSV file, found by name.

    A header such as `knee`, `knee (deg)`, `knee [deg]` or `knee_deg` names the column knee. Cells can be separated by
    commas, semicolons or tabs, and numbers can have decimal commas.

    Args:
        file: The file's name, for messages.
        text: The file's contents.
    """

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        lines = _blank_out_comments(io.StringIO(text, newline=None).readlines())
        filled_lines = [line for line in lines if line.strip(' \t,;"\n')]
        delimiter = next((mark for mark in "\t;" if all(mark in line for line in filled_lines[:2])), ",")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = []
        line_numbers = []
        try:
            for row in reader:
                if "".join(row).strip():
                    rows.append([cell.strip() for cell in row])
                    line_numbers.append(reader.line_num)
        except csv.Error as error:
            raise InputError(f"{file}: not a CSV file: {error}; export it as CSV") from error
        if len(rows) < 3:
            raise InputError(f"{file}: has too few lines; give a header and at least two rows")
        self._header = rows[0]
        self._rows = rows[1:]
        self._line_numbers = line_numbers[1:]
        self._decimal_commas = any(_has_decimal_comma(cell) for row in self._rows for cell in row)
        self._check_row_lengths()

    def times(self, evenly: bool = False) -> Array:
        """Return the time column in seconds, shifted to start at zero.

        Args:
            evenly: Whether the file is a recording, whose rows should be evenly spaced. A long step is then refused
                as a gap, and steps of 1 or more are refused unless the header gives their unit.
        """
        times = self.read(_TIME_HEADERS, "time")
        steps = np.diff(times)
        out_of_order = np.flatnonzero(steps <= 0)
        if out_of_order.size:
            line = self._line_numbers[out_of_order[0] + 1]
            raise InputError(f"{self.file}: line {line}: the time does not increase; sort the rows")
        if evenly:
            self._check_even_spacing(steps)
        return times - times[0]

    def unit(self, names: Sequence[str], quantity: str) -> str:
        """Return the unit in the header of the column that has one of `names`, or "" if it states none."""
        _, unit = self._find_column(names, quantity)
        return unit

    def read(self, names: Sequence[str], quantity: str) -> Array:
        """Return the column that has one of `names`, in SI units. `quantity` is "time", "length" or "angle"."""
        index, unit = self._find_column(names, quantity)
        header = self._header[index]
        where = f"{self.file}: column '{header}'"
        cells = [row[index].strip() if index < len(row) else "" for row in self._rows]
        values = self._parse_numbers(where, cells)
        if quantity == "angle" and not unit and np.abs(values).max() > 2 * np.pi + 0.1:
            raise InputError(
                f"{where}: reaches {np.abs(values).max():.4g}, so it could be in degrees or radians; "
                f"name it '{header} (deg)' or '{header} (rad)'"
            )
        return values * _UNITS[quantity].get(unit, 1.0)

    def _check_row_lengths(self) -> None:
        for line, row in zip(self._line_numbers, self._rows, strict=True):
            if any(cell.strip() for cell in row[len(self._header) :]):
                if self._line_numbers[0] < line or _NUMBER.match(row[0]):
                    remedy = "with decimal commas, separate the cells with semicolons"
                else:
                    remedy = "remove any title above the header"
                raise InputError(f"{self.file}: line {line} has more cells than the header; {remedy}")

    def _check_even_spacing(self, steps: Array) -> None:
        typical_step = np.median(steps)
        if typical_step >= 1 and not self.unit(_TIME_HEADERS, "time"):
            raise InputError(
                f"{self.file}: column 'time': rises by {typical_step:.4g} a row, so it could be in seconds, "
                "milliseconds or frames; name it 'time (s)' or 'time (ms)'"
            )
        gaps = np.flatnonzero(steps > 3.5 * typical_step)
        if gaps.size:
            row = gaps[0]
            raise InputError(
                f"{self.file}: line {self._line_numbers[row + 1]}: follows a gap of {steps[row]:.4g} s; "
                "fill the gap in, or keep only the rows on one side of it"
            )

    def _find_column(self, names: Sequence[str], quantity: str) -> tuple[int, str]:
        """Return the index and the unit of the one column that has one of `names`. An exact case is preferred."""
        units = _UNITS[quantity]
        any_name = "|".join(map(re.escape, names))
        any_unit = "|".join(units)
        pattern = rf"'?(?:{any_name})(?:\s*[(\[]\s*(?P<bracketed>.*?)\s*[)\]]|(?:[_ /]|, )(?P<suffix>{any_unit}))?"
        matches = self._matching_headers(pattern, re.NOFLAG) or self._matching_headers(pattern, re.IGNORECASE)
        if not matches:
            raise InputError(f"{self.file}: {unknown('column', names[0], filter(None, self._header))}")
        index, *duplicates = matches
        where = f"{self.file}: column '{self._header[index]}'"
        if duplicates:
            raise InputError(f"{where}: '{self._header[duplicates[0]]}' names the same thing; remove one")
        unit = (matches[index]["bracketed"] or matches[index]["suffix"] or "").lower()
        if unit and unit not in units:
            raise InputError(f"{where}: {unknown('unit', unit, units)}")
        return index, unit

    def _matching_headers(self, pattern: str, flags: re.RegexFlag) -> dict[int, re.Match[str]]:
        matches = (re.fullmatch(pattern, header, flags) for header in self._header)
        return {index: match for index, match in enumerate(matches) if match}

    def _parse_numbers(self, where: str, cells: list[str]) -> Array:
        """Convert a column's cells to numbers, refusing gaps, text, and marks that could separate thousands."""
        wrong_mark, mark_name = (".", "point") if self._decimal_commas else (",", "comma")
        for cell in cells:
            if wrong_mark in cell:
                raise InputError(f"{where}: the {mark_name} in '{cell}' could separate thousands; export plain numbers")
        normalised = [cell.replace(",", ".").replace("−", "-") for cell in cells]
        for line, cell, text in zip(self._line_numbers, cells, normalised, strict=True):
            if not (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
                problem = f"holds '{cell}', which is not a number" if cell else "is a gap"
                is_unit = any(cell.strip("()[]") in units for units in _UNITS.values())
                if line == self._line_numbers[0] and is_unit:
                    remedy = "move the units into the header, as in 'x (mm)'"
                else:
                    remedy = "fill it in, or remove the row"
                raise InputError(f"{where}: line {line} {problem}; {remedy}")
        return np.array(normalised, dtype=float)


def _has_decimal_comma(cell: str) -> bool:
    """Return whether a cell is a number with a comma that cannot be a thousands separator."""
    return "," in cell and bool(_NUMBER.fullmatch(cell.replace(",", "."))) and not _THOUSANDS.fullmatch(cell)


def _blank_out_comments(lines: list[str]) -> list[str]:
    """Replace comments by blank lines. If the first line left holds only numbers, the one before it is the header."""
    kept = ["\n" if _COMMENT.match(line) else line for line in lines]
    first = next((index for index, line in enumerate(kept) if line.strip()), 0)
    if first and re.fullmatch(r"[-+−0-9eE.,;\s\"]+", kept[first]):
        kept[first - 1] = lines[first - 1].lstrip("# ")
    return kept


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write rows to a CSV file. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    with write_atomically(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="", write_through=True)
        csv.writer(text).writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell for cell in row]
            for row in rows
        )
        text.detach()
