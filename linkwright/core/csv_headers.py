"""The names and units of a table's columns, put together from its header rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from linkwright.core.csv_preamble import CsvPreamble
from linkwright.core.csv_tables import CsvRow, CsvTable, is_units_row
from linkwright.core.csv_units import is_unit, split_unit
from linkwright.core.errors import InputError

MAX_GROUP_ROWS = 6
"""The number of rows above the names that can name groups of columns. Those higher up are titles."""
_SETTING_KEY = re.compile(r"[A-Z]+(_[A-Z]+)+")
_ROW_TITLES = ("Type", "Name", "individuals", "bodyparts")  # they say what a row holds, and name no group
_SERIAL_NUMBER = re.compile(r"[0-9A-F]{16,}")


@dataclass(frozen=True)
class CsvHeading:
    """All that the header says about one column."""

    name: str
    """Its cell in the row of names, with any unit that is in it."""
    groups: tuple[str, ...] = ()
    """The groups that it is under, from the top, such as ("Rigid Body", "cart", "Position")."""
    units: tuple[str, ...] = ()
    """The units that the other header rows give it, in lower case."""

    def __str__(self) -> str:
        return " ".join([*self.groups, self.name])

    def spellings(self, name: str) -> Iterator[str]:
        """Yield `name` after each selection of the groups. A group `subject:marker` can also be just `marker`."""
        choices = [{"", group, group.rpartition(":")[2]} for group in self.groups]
        for selection in product(*choices):
            yield plain_name(" ".join([*selection, name]))


def plain_name(name: str) -> str:
    """Return a name in lower case, with single spaces in place of the marks that separate words."""
    return re.sub(r"[\s_./:]+", " ", name.lower()).strip()


def read_header(file: str, table: CsvTable) -> tuple[list[CsvHeading], CsvPreamble]:
    """Return the heading of each column, and the titles and settings above them."""
    whole_preamble = CsvPreamble([*table.above, table.names])
    if whole_preamble.is_qualisys:
        return _qualisys_headings(file, table, whole_preamble), whole_preamble

    titles = list(table.above)
    group_rows: list[CsvRow] = []
    while titles and len(group_rows) < MAX_GROUP_ROWS and (_names_groups(titles[-1]) or _is_units_above(titles[-1])):
        group_rows.insert(0, titles.pop())
    width = max(len(row.cells) for row in (table.names, *table.below))
    unit_rows = [row for row in table.below if _holds_units(row)] + [row for row in group_rows if is_units_row(row)]
    groups = [_spread(row, width) for row in group_rows if row not in unit_rows and not _holds_identifiers(row)]
    has_title = not group_rows and titles and titles[-1].line == table.names.line - 1
    if has_title and sum(map(bool, titles[-1].cells)) == 1:  # Tracker's name of a single track
        groups = [[titles[-1].cells[0]] * width]
    names = [table.names.cell(index) for index in range(width)]
    for row in table.below:
        if row not in unit_rows:  # it divides each name above it into parts
            spread = _spread(CsvRow(row.line, names), width)
            names = [f"{spread[index]} {row.cell(index)}".strip() for index in range(width)]

    headings = []
    for index, name in enumerate(names):
        labels = [row[index] for row in groups if row[index] and not (index < 2 and row[index] in _ROW_TITLES)]
        units = [row.cell(index).strip("()[] ").lower() for row in unit_rows]
        for position, label in enumerate(labels):
            bare_label, unit = split_unit(label)
            if group_rows and is_unit(unit) and label.endswith((")", "]")):
                labels[position] = bare_label
                units.append(unit)
        headings.append(CsvHeading(name, tuple(labels), tuple(unit for unit in units if unit.strip("-"))))
    return headings, CsvPreamble(titles)


def _has_repeats(row: CsvRow) -> bool:
    return any(left and left == right for left, right in pairwise(row.cells))


def _names_groups(row: CsvRow) -> bool:
    """Whether a row is aligned with the columns: it leaves the first one out, or repeats a name over several."""
    return not row.cells[0] or _has_repeats(row)


def _is_units_above(row: CsvRow) -> bool:
    return len(row.cells) > 1 and all(is_unit(cell.strip("()[]")) for cell in row.cells)


def _holds_units(row: CsvRow) -> bool:
    """Whether a row below the names gives units. One known unit is enough, so that an unknown one is refused."""
    return is_units_row(row) or any(map(is_unit, row.cells))


def _holds_identifiers(row: CsvRow) -> bool:
    """Whether a row holds only what nobody would call a column by: Motive's serial numbers, DeepLabCut's network."""
    return "ID" in row.cells[:2] or row.cells[0] == "scorer" or any(map(_SERIAL_NUMBER.fullmatch, row.cells))


def _spread(row: CsvRow, width: int) -> list[str]:
    """Return the group of each column. A name that is not repeated over its columns reaches to the next name."""
    cells = [row.cell(index) for index in range(width)]
    if not _has_repeats(row):
        for index in range(1, width):
            cells[index] = cells[index] or cells[index - 1]
    return cells


def _qualisys_headings(file: str, table: CsvTable, preamble: CsvPreamble) -> list[CsvHeading]:
    """Return the headings of a table whose markers or bodies are listed in its preamble, in the columns' order."""
    names = table.names.cells
    bodies = preamble.listed("BODY_NAMES")
    has_names = not _SETTING_KEY.fullmatch(names[0])
    if has_names:
        return _body_headings(names, bodies) if bodies else [CsvHeading(name) for name in names]
    markers = preamble.listed("MARKER_NAMES")
    width = max(index + 1 for row in table.samples for index, cell in enumerate(row.cells) if cell)
    clock_columns = width - 3 * len(markers)
    if not markers or clock_columns not in (0, 2):
        raise InputError(
            f"{file}: line {table.samples[0].line}: the {width} columns have no names, and are not three for each of "
            f"the {len(markers)} markers; export the file with column headers"
        )
    clock = [CsvHeading("Frame"), CsvHeading("Time")][:clock_columns]
    return clock + [CsvHeading(axis, (marker,)) for marker in markers for axis in "XYZ"]


def _body_headings(names: Sequence[str], bodies: Sequence[str]) -> list[CsvHeading]:
    """Put each body's columns under its name. They start at an X, and a header may spell out only the first body's."""
    starts = [index for index, name in enumerate(names) if name == "X" or name.endswith(" X")]
    if not starts:
        return [CsvHeading(name) for name in names]
    blocks = [list(names[start:stop]) for start, stop in pairwise([*starts, len(names)])]
    if len(blocks) == 1:
        blocks = [[*filter(None, blocks[0]), ""]] * len(bodies)  # an empty column follows each body
    headings = [CsvHeading(name) for name in names[: starts[0]]]
    for body, block in zip(bodies, blocks, strict=False):
        headings += [CsvHeading(name, (body,)) for name in ["X", *block[1:]]]
    return headings
