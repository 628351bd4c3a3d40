"""Finding the tables in a CSV file: which rows are titles, which name the columns, and which hold the samples.

The row of names is the one that names a clock, such as `time` or `frame`, with numbers below it. A file with no such
row is one table, which starts at the first rows that are mostly numbers.
"""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from linkwright.core.csv_numbers import is_number, is_text
from linkwright.core.csv_units import is_unit, split_unit
from linkwright.core.errors import InputError

TIME_NAMES = ("time", "t")
FRAME_NAMES = ("frame", "frames", "frame#", "frame number", "coords")  # DeepLabCut's frames are under `coords`
MAX_TITLE_LINES = 1000
"""The number of lines above a table's first sample."""
_MAX_ROWS_BELOW_NAMES = 3
_COMMENT = re.compile(r"\s*(sep=|#(?!(N/A|[A-Z/0]+[!?]|#+)\s*([,;\t]|$)))")  # a spreadsheet's #N/A or #### is a cell


class CsvRow(NamedTuple):
    """A row that is not blank."""

    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        """Return a cell, or "" past the end of the row."""
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class CsvTable:
    """The rows of one table."""

    above: list[CsvRow]
    """The titles, settings and names of groups of columns."""
    names: CsvRow
    below: list[CsvRow]
    """The header's rows below the names, such as a row of units."""
    samples: list[CsvRow]
    footer: list[CsvRow]
    """Text after the last sample, which is not read."""


class _HeaderPlace(NamedTuple):
    """Where a table starts, as indices of rows and of a column."""

    names: int
    first_sample: int
    clock: int


def split_tables(file: str, text: str) -> list[CsvTable]:
    """Return the tables of a file whose cells are separated by tabs, semicolons or commas. There is at least one."""
    lines = _blank_out_comments(io.StringIO(text, newline=None).readlines())
    try:
        rows = _parse(lines, _delimiter(lines[: MAX_TITLE_LINES + 2]))
    except csv.Error as error:
        raise InputError(f"{file}: not a CSV file: {error}; export it as CSV") from error
    if len(rows) < 3:
        raise InputError(f"{file}: has too few lines; give a header and at least two rows")
    places = _clock_headers(rows) or [_header_above_numbers(rows) or _HeaderPlace(0, 1, 0)]
    if rows[places[0].first_sample].line > MAX_TITLE_LINES + 1 and places[0].first_sample > 1:
        raise InputError(f"{file}: has over {MAX_TITLE_LINES} lines above its first sample; remove the titles")
    tables = []
    start = 0
    for place, limit in zip(places, [*(later.names for later in places[1:]), len(rows)], strict=True):
        end = _end_of_samples(rows, place, limit)
        tables.append(
            CsvTable(
                above=rows[start : place.names],
                names=rows[place.names],
                below=rows[place.names + 1 : place.first_sample],
                samples=rows[place.first_sample : end],
                footer=rows[end:] if limit == len(rows) else [],
            )
        )
        start = end
    return tables


def comments(text: str) -> str:
    """Return the comments at the top of a file."""
    return " ".join(line for line in text.split("\n", MAX_TITLE_LINES)[:MAX_TITLE_LINES] if _COMMENT.match(line))


def _blank_out_comments(lines: list[str]) -> list[str]:
    """Replace comments by blank lines. If the first line left holds only numbers, the one before it is the header."""
    kept = ["\n" if _COMMENT.match(line) else line for line in lines]
    first = next((index for index, line in enumerate(kept) if line.strip()), 0)
    if first and re.fullmatch(r"[-+−0-9e.,;\s\"]+", kept[first].lower().replace("nan", "")):
        kept[first - 1] = lines[first - 1].lstrip("# ")
    return kept


def _parse(lines: Sequence[str], delimiter: str) -> list[CsvRow]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [CsvRow(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]


def _delimiter(lines: Sequence[str]) -> str:
    """Return the first of tab, semicolon and comma that gives the lines a header and samples."""
    parsed = {mark: _parse(lines, mark) for mark in "\t;," if any(mark in line for line in lines)}
    for find_header in (_clock_headers, _header_above_numbers):
        for mark, rows in parsed.items():
            if find_header(rows):
                return mark
    filled_lines = [line for line in lines if line.strip(' \t,;"\n')]
    return next((mark for mark in "\t;" if all(mark in line for line in filled_lines[:2])), ",")


def _clock_headers(rows: Sequence[CsvRow]) -> list[_HeaderPlace]:
    """Find each row that names a clock, where the next rows with any number have one in that column."""
    places: list[_HeaderPlace] = []
    for index, row in enumerate(rows):
        if len(row.cells) < 2 or (places and is_number(row.cell(places[-1].clock))):
            continue
        names = [split_unit(cell)[0].lower().removeprefix("'") for cell in row.cells]
        clocks = [column for kind in (TIME_NAMES, FRAME_NAMES) for column, name in enumerate(names) if name in kind]
        following = range(index + 1, min(index + 2 + _MAX_ROWS_BELOW_NAMES, len(rows))) if clocks else ()
        first = next((later for later in following if any(map(is_number, rows[later].cells))), None)
        if first is None:
            continue
        first_two = rows[first : first + 2]  # the first time may be lost or mistyped
        clock = next((column for sample in first_two for column in clocks if is_number(sample.cell(column))), None)
        if clock is None:
            continue
        while first > index + 1 and not (_has_text(rows[first - 1]) or is_units_row(rows[first - 1])):
            first -= 1  # nothing was recorded in that row
        if places and places[-1].first_sample == first:
            if is_units_row(row):  # as `frames,mm,mm` is
                continue
            places.pop()  # that was a title, such as `Time,10:30`
        places.append(_HeaderPlace(index, first, clock))
    return places


def _header_above_numbers(rows: Sequence[CsvRow]) -> _HeaderPlace | None:
    """Find the first two rows in succession that are mostly numbers, and take the names from above them."""
    for first in range(1, min(len(rows) - 1, MAX_TITLE_LINES + 1)):
        numbers = [column for column, cell in enumerate(rows[first].cells) if is_number(cell)]
        is_sample = len(numbers) > max(1, sum(map(is_text, rows[first].cells)))
        if is_sample and is_number(rows[first + 1].cell(numbers[0])):
            while first > 1 and is_number(rows[first - 1].cell(numbers[0])) and not _has_text(rows[first - 1]):
                first -= 1  # the first samples were lost
            names = first - 2 if first > 1 and is_units_row(rows[first - 1]) else first - 1
            return _HeaderPlace(names, first, numbers[0])
    return None


def _has_text(row: CsvRow) -> bool:
    return any(map(is_text, row.cells))


def is_units_row(row: CsvRow) -> bool:
    """Return whether at least half of a row's filled cells are known units, dashes, or in brackets."""
    filled = [cell for cell in row.cells if cell]
    return 2 * sum(is_unit(cell) or cell == "-" or not split_unit(cell)[0] for cell in filled) >= len(filled)


def _end_of_samples(rows: Sequence[CsvRow], place: _HeaderPlace, limit: int) -> int:
    """Return the index of the first row after a table: text that follows a blank line and that no sample follows."""
    end = limit
    for index in range(limit - 1, place.first_sample, -1):
        row = rows[index]
        if is_number(row.cell(place.clock)) and sum(map(is_number, row.cells)) > 1:
            break
        if row.line > rows[index - 1].line + 1 and _has_text(row) and not is_number(row.cell(place.clock)):
            end = index
    return end
