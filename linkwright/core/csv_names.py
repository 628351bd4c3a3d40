"""Finding the columns of a table by the names that people call them."""

import re
from collections.abc import Sequence
from functools import cached_property

from linkwright.core.csv_headers import CsvHeading, plain_name
from linkwright.core.csv_units import split_unit

_COMMON_SUFFIXES = {"time": "s|sec|ms", "length": "m|cm|mm", "angle": "rad|radians|deg|degrees|°", "number": ""}


class CsvNameIndex:
    """Finds columns by name. The exact name is preferred, then that in another case, then any other spelling."""

    def __init__(self, headings: Sequence[CsvHeading]) -> None:
        self._headings = headings
        self._folded_names = [heading.name.casefold() for heading in headings]

    def find(self, names: Sequence[str], quantity: str) -> dict[int, str]:
        """Return the index of each column that has one of `names`, with the unit in its name."""
        any_name = "|".join(map(re.escape, names))
        suffix = _COMMON_SUFFIXES[quantity]
        pattern = rf"'?(?:{any_name})(?:\s*[(\[]\s*(?P<bracketed>.*?)\s*[)\]]|(?:[_ /]|, )(?P<suffix>{suffix}))?"
        starts = tuple(quote + name.casefold() for name in names for quote in ("", "'"))
        candidates = [index for index, name in enumerate(self._folded_names) if name.startswith(starts)]
        for flags in (re.NOFLAG, re.IGNORECASE):
            matches = ((index, re.fullmatch(pattern, self._headings[index].name, flags)) for index in candidates)
            found = {index: (match["bracketed"] or match["suffix"] or "").lower() for index, match in matches if match}
            if found:
                return found
        return {index: unit for name in names for index, unit in self._spellings.get(plain_name(name), {}).items()}

    @cached_property
    def _spellings(self) -> dict[str, dict[int, str]]:
        spellings: dict[str, dict[int, str]] = {}
        for index, heading in enumerate(self._headings):
            for name, unit in ((heading.name, ""), split_unit(heading.name)):
                for spelling in heading.spellings(name) if name else ():
                    spellings.setdefault(spelling, {})[index] = unit
        return spellings
