"""The units that a CSV file can state, in symbols or spelt out."""

import math
import re
from itertools import pairwise


def _spellings(factors: dict[str, float]) -> dict[str, float]:
    return {spelling: factor for spellings, factor in factors.items() for spelling in spellings.split()}


def _metres(prefix: str) -> str:
    return " ".join(prefix + word for word in ("metre", "metres", "meter", "meters"))


UNITS = {
    "time": _spellings(
        {
            "s sec secs second seconds": 1.0,
            "ms msec millisecond milliseconds": 1e-3,
            "us µs μs microsecond microseconds": 1e-6,
            "ns nanosecond nanoseconds": 1e-9,
            "min minute minutes": 60.0,
        }
    ),
    "length": _spellings(
        {
            f"m {_metres('')}": 1.0,
            f"cm {_metres('centi')}": 1e-2,
            f"mm {_metres('milli')}": 1e-3,
            f"um µm μm micron microns {_metres('micro')}": 1e-6,
            "in inch inches": 0.0254,
            "ft foot feet": 0.3048,
        }
    ),
    "angle": _spellings({"rad radian radians": 1.0, "deg degree degrees ° º": math.pi / 180}),
    "number": {},
}
"""For each quantity, the factor from each unit, in lower case, to SI. A "number", such as a frame's, has no unit."""
SYMBOLS = {
    "time": ("s", "ms", "µs", "ns", "min"),
    "length": ("m", "cm", "mm", "µm", "in", "ft"),
    "angle": ("rad", "deg"),
}
"""The units to offer in a message."""
PIXELS = ("px", "pixel", "pixels")

_ALSO_WORDS = ("in", "min", "us", "second", "minute", "foot", "feet")  # `x_min` and `left foot` state no unit
_BEFORE_UNITS = ("in", "unit", "units")  # after these, such a word is a unit, as in `lengths in feet`
_BRACKETED = re.compile(r"(.*?)\s*[(\[\uff08]\s*([^()\[\]]*?)\s*[)\]\uff09]", re.DOTALL)  # also full-width ones
_SUFFIXED = re.compile(r"(.+?)(?: in |, | / |[_ /])([^_ /]+)", re.DOTALL)


def unit_factors(quantity: str) -> dict[str, float]:
    """Return the `UNITS` of a quantity. A length can also be in `PIXELS`, which have no known size and get 0."""
    return UNITS[quantity] | dict.fromkeys(PIXELS if quantity == "length" else (), 0.0)


def is_unit(text: str) -> bool:
    """Return whether a text is the name of a known unit, in any case."""
    return text.lower() in PIXELS or any(text.lower() in units for units in UNITS.values())


def split_unit(label: str) -> tuple[str, str]:
    """Split a label such as `knee (deg)` or `knee_deg` into its name and its unit in lower case, which may be "".

    Whatever is in brackets at the end counts as a unit, so that an unknown one can be refused.
    """
    if match := _BRACKETED.fullmatch(label):
        return match[1], match[2].lower()
    match = _SUFFIXED.fullmatch(label)
    if match and is_unit(match[2]) and match[2].lower() not in _ALSO_WORDS:
        return match[1], match[2].lower()
    return label, ""


def mentioned_unit(text: str, quantity: str) -> str:
    """Return the first unit of a quantity, other than the SI one, that free text mentions, or ""."""
    factors = unit_factors(quantity)
    words = re.findall(r"\w+|°", text.lower().replace("°c", ""))
    units = (word for before, word in pairwise(["", *words]) if word not in _ALSO_WORDS or before in _BEFORE_UNITS)
    return next((word for word in units if factors.get(word, 1.0) != 1.0), "")
