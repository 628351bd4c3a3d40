"""What the lines above a table say about it: its units, its frame rate, and the conventions of its program."""

import re
from collections.abc import Sequence
from itertools import pairwise

from linkwright.core.csv_numbers import to_number
from linkwright.core.csv_tables import CsvRow
from linkwright.core.csv_units import PIXELS, UNITS

_RATE_KEYS = ("export frame rate", "frame rate", "frequency", "sample rate", "sampling rate", "fps")
_QUALISYS_UNITS = {"length": "mm", "angle": "deg"}


class CsvPreamble:
    """The titles and settings above a table. A setting is a key and a value in adjacent cells, or `key: value`."""

    def __init__(self, rows: Sequence[CsvRow]) -> None:
        self._rows = [[cell for cell in row.cells if cell] for row in rows]
        self.text = " ".join(cell for row in self._rows for cell in row)
        self._settings: dict[str, str] = {}
        for row in rows:
            parts = [part.strip() for cell in row.cells for part in re.split("[:=]", cell.rstrip(":="), maxsplit=1)]
            for key, value in pairwise(parts):
                self._settings[key.lower().replace("_", " ")] = value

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
        if not stated and (general in UNITS[quantity] or (quantity == "length" and general in PIXELS)):
            return general
        return stated or (_QUALISYS_UNITS.get(quantity, "") if self.is_qualisys else "")

    def rate(self, has_sub_frames: bool) -> float | None:
        """Return the rows per second, if they are stated. Vicon, known by its sub-frames, gives a bare number."""
        stated = [self.setting(key + suffix) for key in _RATE_KEYS for suffix in ("", " (hz)")]
        if has_sub_frames:
            stated = [row[0] for row in reversed(self._rows) if len(row) == 1]
        rates = (to_number(re.sub(r"(?i)\s*(hz|fps)$", "", text)) for text in stated)
        return next((rate for rate in rates if rate and rate > 0), None)
