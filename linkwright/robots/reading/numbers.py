"""The numbers in a URDF's attributes."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.core.rotations import from_quaternion, from_rpy

LARGEST = 1e20
"""No number that describes a robot may be larger than this."""


def parse_numbers(text: str) -> list[float]:
    """Return the numbers in a text, which may be infinite. If any word is not a number, return none."""
    try:
        values = [float(word) for word in text.split()] if text.isascii() and "_" not in text else []
    except ValueError:
        return []
    return [] if any(map(math.isnan, values)) else values


def is_zero(text: str) -> bool:
    """Return whether a text is one or more numbers that are all zero."""
    values = parse_numbers(text)
    return bool(values) and not any(values)


def vector(element: Element | None, name: str, default: Sequence[float] = (0, 0, 0)) -> Array:
    """Return a checked attribute as a read-only vector, or `default` if it or its element is absent."""
    return frozen(default if element is None or name not in element.attrib else parse_numbers(element.attrib[name]))


def number(element: Element | None, name: str, default: float = 0.0) -> float:
    """Return a checked attribute as a number, or `default` if it or its element is absent."""
    return default if element is None else float(element.get(name, default))


def pose(origin: Element | None) -> tuple[Array, Array]:
    """Return the translation and the rotation matrix of a checked `<origin>`, as read-only arrays."""
    if origin is None:
        rotation = np.eye(3)
    elif "quat_xyzw" in origin.attrib:
        rotation = from_quaternion(parse_numbers(origin.attrib["quat_xyzw"]))
    else:
        rotation = from_rpy(vector(origin, "rpy"))
    return vector(origin, "xyz"), frozen(rotation)


def as_text(values: Sequence[float] | Array) -> str:
    """Return numbers as an attribute's text, with all their digits."""
    return " ".join(repr(float(value) + 0.0).removesuffix(".0") for value in values)
