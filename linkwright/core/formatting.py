"""Values as text, for the terminal and for reports."""

import math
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


def percent(fraction: float) -> str:
    """Format a fraction as a percentage of two digits, such as "2.5 %"."""
    return f"{rounded(100 * fraction, 2):g} %"


def with_error_bar(value: float, error: float) -> str:
    """Format a value with its error, such as "0.13 ± 0.02" or "(4.1 ± 0.3)e-07".

    The error has one digit, or two if the first is 1, and the value ends at the same place. The error is rounded up so
    far that the printed interval holds the exact one.
    """
    if not error:
        return f"{value:g} ± 0"
    place = math.floor(math.log10(error / 2))
    digits = round(value / 10.0**place)
    error_digits = math.ceil((error + abs(value - digits * 10.0**place)) / 10.0**place - 1e-9)
    exponent = place + len(str(max(abs(digits), error_digits))) - 1
    shift = 0 if -4 <= exponent < 6 else exponent
    numbers = " ± ".join(
        f"{each * 10.0 ** (place - shift):.{max(0, shift - place)}f}" for each in (digits, error_digits)
    )
    return f"({numbers})e{shift:+03d}" if shift else numbers
