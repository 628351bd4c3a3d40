"""Values as text, for the terminal and for reports."""

from collections.abc import Mapping


def format_cell(value: object, digits: int = 10) -> str:
    """Format a value for a table cell. A float gets `digits` significant digits, or three if it is below 1e-4."""
    if value is None:
        return "–"
    if isinstance(value, float):
        precision = 3 if abs(value) < 1e-4 else digits
        return f"{value:.{precision}g}"
    if isinstance(value, list | tuple):
        return f"({', '.join(format_cell(entry, digits) for entry in value)})"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {format_cell(entry, digits)}" for key, entry in value.items())
    return str(value)


def rounded(value: float | None, digits: int = 3) -> float | None:
    """Round a number to `digits` significant digits, and pass None through."""
    return None if value is None else float(f"{value:.{digits}g}")
