"""Values as text, for the terminal and for reports."""

from collections.abc import Mapping
from typing import Any


def cell(value: Any, digits: int = 10) -> str:
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:.{3 if abs(value) < 1e-4 else digits}g}"
    if isinstance(value, list | tuple):
        return f"({', '.join(cell(entry, digits) for entry in value)})"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {cell(entry, digits)}" for key, entry in value.items())
    return str(value)


def rounded(value: float | None, digits: int = 3) -> float | None:
    return None if value is None else float(f"{value:.{digits}g}")
