"""The friction that a URDF states for a link's collision shapes, in PyBullet's way or in Gazebo's."""

from typing import NamedTuple
from xml.dom import minidom

from linkwright.robots.description import Robot
from linkwright.robots.reading.numbers import parse_numbers

_GAZEBO_NAMES = ("mu", "mu1", "mu2")


class StatedFriction(NamedTuple):
    """A link's coefficients of friction, and where the file gives them."""

    values: frozenset[float]
    """There are several if Gazebo's friction depends on the direction."""
    source: str
    elements: tuple[minidom.Element, ...] = ()
    """Gazebo's elements that hold the values."""


def stated_frictions(document: minidom.Document, robot: Robot) -> dict[str, StatedFriction]:
    """Return the friction of each link that has any. Its `<contact>` comes before a `<gazebo>` that refers to it."""
    elements: dict[str, list[minidom.Element]] = {}
    for gazebo in document.getElementsByTagName("gazebo"):
        found = [element for name in _GAZEBO_NAMES for element in gazebo.getElementsByTagName(name)]
        elements.setdefault(gazebo.getAttribute("reference"), []).extend(found)
    frictions = {}
    for link in robot.links:
        own = elements.get(link.name, [])
        numbers = [parse_numbers(_value_of(element)) for element in own]
        if (value := dict(link.contact).get("lateral_friction")) is not None:
            frictions[link.name] = StatedFriction(frozenset([value]), "its <contact>")
        elif numbers and all(len(each) == 1 and each[0] >= 0 for each in numbers):
            frictions[link.name] = StatedFriction(frozenset(each[0] for each in numbers), "Gazebo's mu", tuple(own))
    return frictions


def _value_of(element: minidom.Element) -> str:
    return element.getAttribute("value") or "".join(getattr(node, "data", "") for node in element.childNodes)
