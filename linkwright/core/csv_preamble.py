"""What the lines above a table say about it: its units, its frame rate, and the conventions of its program."""

import re
from collections.abc import Sequence

from linkwright.core.csv_numbers import may_have_thousands, to_number
from linkwright.core.csv_tables import CsvRow
from linkwright.core.csv_units import unit_factors

_RATE_KEY = re.compile(r"(export frame rate|frame rate|sample rate|sampling rate|fps|frequency)(?: \((k?hz)\))?")
_RATE = re.compile(r"(.*?)\s*(k?hz|fps)?")
_QUALISYS_UNITS = {"length": "mm", "angle": "deg"}


class CsvPreamble:
    """The titles and settings above a table. A setting is a key and a value in adjacent cells, or `key: value`."""

    def __init__(self, rows: Sequence[CsvRow]) -> None:
        self._rows = [[cell for cell in row.cells if cell] for row in rows]
        self.text = " ".join(cell for row in self._rows for cell in row)
        self._settings: dict[str, str] = {}
        self._after_values: dict[str, str] = {}
        for row in rows:
            parts = [part.strip() for cell in row.cells for part in re.split("[:=]", cell.rstrip(":="), maxsplit=1)]
            keys = [part.lower().replace("_", " ") for part in parts]
            self._settings.update(zip(keys, parts[1:], strict=False))
            self._after_values.update(zip(keys, [*parts[2:], ""], strict=False))

    def setting(self, key: str) -> str:
        """Return the value of a key, which is given in lower case and with spaces, or ""."""
        return self._settings.get(key, "")

    def listed(self, key: str) -> list[str]:
        """Return the rest of the row that starts with `key`, or nothing."""
        return next((row[1:] for row in self._rows if row[0] == key), [])

    @property
    def is_motive(self) -> bool:
        """Whether OptiTrack's Motive wrote the file. Its y axis points up unless the user chose otherwise."""
        return "format version" in self._settings and "take name" in self._settings

    @property
    def is_qualisys(self) -> bool:
        """Whether Qualisys Track Manager wrote the file. It writes mm and degrees, and zeros for what it lost."""
        return bool(self.listed("MARKER_NAMES") or self.listed("BODY_NAMES"))

    def unit(self, quantity: str) -> str:
        """Return the unit, in lower case, of the columns of a quantity that state none, or ""."""
        stated = (self.setting(f"{quantity} units") or self.setting(f"{quantity} unit")).lower()
        general = (self.setting("units") or self.setting("unit")).lower()
        if not stated and general in unit_factors(quantity):
            return general
        return stated or (_QUALISYS_UNITS.get(quantity, "") if self.is_qualisys else "")

    def rates(self, has_sub_frames: bool) -> dict[str, float]:
        """Return the rows per second by each setting that states them. Vicon, known by its sub-frames, has no key.

        A mere `frequency` counts only if there is no other, since it could as well be that of a gait.
        """
        if has_sub_frames:
            bare = (_rate(row[0]) for row in reversed(self._rows) if len(row) == 1)
            return next(({"rate": rate} for rate in bare if rate), {})
        rates = {}
        for key, value in self._settings.items():
            match = _RATE_KEY.fullmatch(key)
            after = self._after_values[key].lower()
            # Digits in the next cell are the rest of a number that was split at its comma.
            if match and not after[:1].isdigit() and (rate := _rate(value, match[2] or after.strip("()[]"))):
                rates[match[1]] = rate
        if "export frame rate" in rates:
            return {"export frame rate": rates["export frame rate"]}
        return {key: rate for key, rate in rates.items() if key != "frequency"} or rates


def _rate(text: str, unit: str = "") -> float | None:
    """Return a rate in Hz, or None if the text is not plainly one. `unit` stands in for one that it lacks."""
    match = _RATE.fullmatch(text.lower())
    if not match or may_have_thousands(match[1]):
        return None
    rate = to_number(match[1])
    return rate * (1000 if (match[2] or unit) == "khz" else 1) if rate and rate > 0 else None
