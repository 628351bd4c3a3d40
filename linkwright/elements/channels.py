"""The names that users may give to channels of their own."""

import re

from linkwright.core.errors import InputError
from linkwright.elements import BUILTIN_CHANNELS

_RUN_FILE_MEMBERS = {
    *("time", "xyz", "quaternion", "velocity", "angular_velocity", "positions", "speeds", "efforts"),
    *("meta", "file", "allow_pickle"),  # the run's description, and the arguments of `numpy.savez`
}


def require_channel_name(where: str, name: object) -> None:
    """Refuse a name that a run file could not hold, or that Linkwright uses itself."""
    if not (isinstance(name, str) and re.fullmatch(r"\w{1,100}", name)):
        raise InputError(f"{where}: got the name {name!r:.120}; use up to 100 letters, digits and underscores")
    if name in BUILTIN_CHANNELS or name in _RUN_FILE_MEMBERS:
        raise InputError(f"{where}: a run uses the name '{name}' itself; choose another")
