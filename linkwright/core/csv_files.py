"""CSV files as spreadsheets and trackers write them. Numbers are found by column name and converted to SI."""

import csv
import io
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.csv_headers import CsvHeading, read_header
from linkwright.core.csv_names import CsvNameIndex
from linkwright.core.csv_numbers import has_decimal_comma, is_number, parse_column
from linkwright.core.csv_tables import TIME_NAMES, CsvTable, split_tables
from linkwright.core.csv_units import PIXELS, SYMBOLS, UNITS, mentioned_unit, unit_factors
from linkwright.core.errors import InputError, unknown
from linkwright.core.files import write_atomically

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_LISTED_NAMES = 40


class CsvColumns:
    """The numeric columns of one table in a CSV file, found by name.

    A header such as `knee`, `knee (deg)`, `knee [deg]` or `knee_deg` names the column knee. If the header has several
    rows, a name can start with those of the groups above the column, as in `cart Position X`. Cells can be separated by
    commas, semicolons or tabs, and numbers can have decimal commas. A `quantity` is "time", "length", "angle", or
    "number" for one with no unit.

    Args:
        file: The file's name, for messages.
        text: The file's contents.
        wanted: Names of columns. Of several tables in the file, the one with most of them is read.
    """

    def __init__(self, file: str, text: str, wanted: Sequence[str] = ()) -> None:
        self.file = file
        tables = split_tables(file, text)
        scores = [0]
        if len(tables) > 1:
            indexes = [CsvNameIndex(read_header(file, table)[0]) for table in tables]
            scores = [sum(bool(index.find([name], "number")) for name in wanted) for index in indexes]
        best = [table for table, score in zip(tables, scores, strict=True) if score == max(scores)]
        if len(best) > 1 and (max(scores) or not wanted):
            raise InputError(
                f"{file}: lines {best[0].names.line} and {best[1].names.line} each start a table with columns that "
                "are needed; keep one table, with all of them"
            )
        self.table: CsvTable = best[-1]
        self._has_other_tables = len(tables) > 1
        self.headings, self.preamble = read_header(file, self.table)
        self.lines = [row.line for row in self.table.samples]
        """The line number of each sample."""
        self._index = CsvNameIndex(self.headings)
        self._decimal_commas = any(has_decimal_comma(cell) for row in self.table.samples for cell in row.cells)
        self._check_rows()

    def has(self, *names: str) -> bool:
        """Return whether any column has one of `names`."""
        return bool(self._index.find(names, "number"))

    def heading(self, names: Sequence[str], quantity: str) -> CsvHeading:
        """Return the heading of the column that has one of `names`."""
        return self.headings[self._find_column(names, quantity)[0]]

    def times(self) -> Array:
        """Return the time column in seconds, shifted to start at zero."""
        for line, cells in self.table.footer:
            if any(map(is_number, cells)):
                raise InputError(f"{self.file}: line {line} has numbers but no time; correct it, or remove the row")
        times = self.read(TIME_NAMES, "time")
        self.require_increasing(times)
        return times - times[0]

    def require_increasing(self, times: Array) -> None:
        """Refuse times, one for each sample, that do not increase. Those that are NaN are passed over."""
        rows = np.flatnonzero(np.isfinite(times))
        out_of_order = rows[1:][np.diff(times[rows]) <= 0]
        if out_of_order.size:
            raise InputError(
                f"{self.file}: line {self.lines[out_of_order[0]]}: the time does not increase; "
                "sort the rows, and remove any that repeat"
            )

    def unit(self, names: Sequence[str], quantity: str, given: str = "") -> str:
        """Return the unit of the column that has one of `names`, or "" if neither the file nor `given` states one."""
        index, unit_in_name = self._find_column(names, quantity)
        if quantity == "number":
            return ""
        where = self._where(index)
        factors = unit_factors(quantity)
        in_cells = "°" if any(row.cell(index).endswith("°") for row in self.table.samples) else ""
        in_header = [unit for unit in (unit_in_name, *self.headings[index].units, in_cells) if unit]
        units = [unit for unit in (*(in_header or [self.preamble.unit(quantity)]), given) if unit]
        for unit in units:
            if unit not in factors:
                raise InputError(f"{where}: {unknown('unit', unit, SYMBOLS[quantity])}")
            if factors[unit] != factors[units[0]]:
                raise InputError(f"{where}: is said to be in both {units[0]} and {unit}; remove the wrong unit")
        return units[0] if units else ""

    def numbers(self, names: Sequence[str], quantity: str, gaps: bool = False) -> Array:
        """Return the column that has one of `names` as it is written. With `gaps`, a missing number is NaN."""
        index, _ = self._find_column(names, quantity)
        cells = [row.cell(index) for row in self.table.samples]
        if quantity == "angle":  # Tracker copies its angles as they are shown
            cells = [cell.removesuffix("°").rstrip() for cell in cells]
        decimal_commas = self._decimal_commas or any(map(has_decimal_comma, cells))
        return parse_column(self._where(index), cells, self.lines, decimal_commas, gaps)

    def read(self, names: Sequence[str], quantity: str, gaps: bool = False, given_unit: str = "") -> Array:
        """Return the column that has one of `names`, in SI units.

        Args:
            names: The names that the column may have.
            quantity: What it measures.
            gaps: Whether a missing number is read as NaN, rather than refused.
            given_unit: The unit that the user says it has, if any. It must agree with one that the file states.
        """
        unit = self.unit(names, quantity, given_unit)
        values = self.numbers(names, quantity, gaps)
        index, _ = self._find_column(names, quantity)
        where = self._where(index)
        name = self.headings[index].name
        if unit in PIXELS:
            raise InputError(f"{where}: is in pixels; convert it to metres")
        titles = " ".join([self.preamble.text, *self.headings[index].groups])
        if not unit and (mentioned := mentioned_unit(titles, quantity)):
            raise InputError(
                f"{where}: has no unit, but a title mentions '{mentioned}'; "
                f"name it '{name} ({mentioned})' or '{name} ({SYMBOLS[quantity][0]})'"
            )
        largest = np.nanmax(np.abs(values), initial=0)
        if quantity == "angle" and not unit and largest > 2 * np.pi + 0.1:
            raise InputError(
                f"{where}: reaches {largest:.4g}, so it could be in degrees or radians; "
                f"name it '{name} (deg)' or '{name} (rad)'"
            )
        return values * UNITS[quantity].get(unit, 1.0)

    def unknown_name(self, kind: str, name: str, known: Iterable[str]) -> InputError:
        """Return the error for a name that the table lacks. Of many known names, it lists those most like it."""
        if all(is_number(heading.name) for heading in self.headings if heading.name):
            return InputError(
                f"{self.file}: line {self.table.names.line} has only numbers; add a row of names above it"
            )
        names = list(dict.fromkeys(known))
        more = ""
        if len(names) > _LISTED_NAMES:
            more = f" and {len(names) - _LISTED_NAMES} more"
            names = get_close_matches(name, names, _LISTED_NAMES, cutoff=0)
        if self._has_other_tables:
            more += f"; the table at line {self.table.names.line} is read, and all the columns must be in one"
        return InputError(f"{self.file}: {unknown(kind, name, names)}{more}")

    def _where(self, index: int) -> str:
        return f"{self.file}: column '{self.headings[index]}'"

    def _check_rows(self) -> None:
        if len(self.lines) < 2:
            raise InputError(f"{self.file}: has too few lines; give a header and at least two rows")
        for line, cells in self.table.samples:
            if any(cells[len(self.headings) :]):
                raise InputError(
                    f"{self.file}: line {line} has more cells than the header, on line {self.table.names.line}; "
                    "name every column and, with decimal commas, separate the cells with semicolons"
                )

    def _find_column(self, names: Sequence[str], quantity: str) -> tuple[int, str]:
        """Return the index of the one column that has one of `names`, and the unit in its name."""
        matches = self._index.find(names, quantity)
        if not matches:
            raise self.unknown_name("column", names[0], (str(heading) for heading in self.headings if heading.name))
        index, *duplicates = matches
        if duplicates:
            other = self.headings[duplicates[0]]
            remedy = "remove one" if other.groups == self.headings[index].groups else "say which, by its full name"
            raise InputError(f"{self._where(index)}: '{other}' names the same thing, '{names[0]}'; {remedy}")
        return index, matches[index]


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write rows to a CSV file. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    with write_atomically(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="", write_through=True)
        csv.writer(text).writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell for cell in row]
            for row in rows
        )
        text.detach()
