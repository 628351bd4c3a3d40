"""The cells of a CSV file as numbers, with decimal points or decimal commas."""

import math
import re
from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_MISSING = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "–", "—")


def to_number(cell: str) -> float | None:
    """Return the finite number in a cell, with a comma read as a decimal mark, or None if it holds none."""
    text = cell.replace(",", ".").replace("−", "-")
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def is_number(cell: str) -> bool:
    """Return whether a cell holds a finite number."""
    return to_number(cell) is not None


def is_text(cell: str) -> bool:
    """Return whether a cell holds neither a number nor a mark for a missing one, such as NaN."""
    return cell.lower() not in _MISSING and not is_number(cell)


def may_have_thousands(cell: str) -> bool:
    """Return whether a cell is a number with a comma that could separate thousands."""
    return bool(_THOUSANDS.fullmatch(cell.replace("−", "-")))


def has_decimal_comma(cell: str) -> bool:
    """Return whether a cell is a number with a comma that cannot be a thousands separator."""
    return "," in cell and is_number(cell) and not may_have_thousands(cell)


def parse_column(where: str, cells: Sequence[str], lines: Sequence[int], decimal_commas: bool, gaps: bool) -> Array:
    """Convert a column's cells to numbers, refusing text, and marks that could separate thousands.

    Args:
        where: The file and the column, for messages.
        cells: The cells' text.
        lines: The line number of each cell.
        decimal_commas: Whether the file's decimal mark is a comma.
        gaps: Whether a missing number is read as NaN, rather than refused.
    """
    wrong_mark, mark_name = (".", "point") if decimal_commas else (",", "comma")
    values = np.full(len(cells), np.nan)
    for row, (line, cell) in enumerate(zip(lines, cells, strict=True)):
        if wrong_mark in cell and is_number(cell.replace(wrong_mark, "")):
            raise InputError(
                f"{where}: line {line}: the {mark_name} in '{cell}' could separate thousands; export plain numbers"
            )
        value = to_number(cell)
        if value is not None:
            values[row] = value
        elif not gaps or is_text(cell):
            problem = f"holds '{cell}', which is not a number" if cell else "is a gap"
            remedy = "correct it, or empty the cell if the sample was lost" if gaps else "fill it in, or remove the row"
            raise InputError(f"{where}: line {line} {problem}; {remedy}")
    return values
