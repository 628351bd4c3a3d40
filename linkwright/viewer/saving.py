"""Names for the files that a session saves."""

import itertools
from pathlib import Path

_SUFFIXES = (".npz", ".toml", ".html")


def unused_stem(name: str) -> str:
    """Return the first of NAME-1, NAME-2… for which the working folder has no run, scenario or report.

    A saved run can hold any name, so only its last part is used, and the file stays in the working folder.
    """
    stems = (f"{Path(name).name}-{number}" for number in itertools.count(1))
    return next(stem for stem in stems if not any(Path(stem + suffix).exists() for suffix in _SUFFIXES))
