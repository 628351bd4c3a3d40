"""Converting a URDF's `<link>` elements."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.robots.description import Link, Shape
from linkwright.robots.findings import Findings
from linkwright.robots.reading.checks import CONTACT
from linkwright.robots.reading.numbers import number, pose, vector

Colour = tuple[float, ...]


def named_colours(robot: Element) -> dict[str, Colour]:
    """Return the colour of each material's name. The first under `<robot>` counts, and then the first in any link."""
    colours: dict[str, Colour] = {}
    for material in (*robot.findall("material"), *robot.findall("link/visual/material")):
        if material.get("name") and (colour := _own_colour(material)):
            colours.setdefault(material.attrib["name"], colour)
    return colours


def _own_colour(material: Element) -> Colour | None:
    colour = material.find("color")
    return None if colour is None else tuple(np.clip(vector(colour, "rgba"), 0, 1).tolist())


def read_link(element: Element, colours: Mapping[str, Colour], findings: Findings) -> Link:
    """Convert a checked `<link>`. One without an `<inertial>` is massless."""
    centre_of_mass, inertial_axes = pose(element.find("inertial/origin"))
    inertia = inertial_axes @ _tensor(element.find("inertial/inertia")) @ inertial_axes.T  # in the link's axes
    contact: dict[str, float] = {}
    for part in element.findall("contact/*"):
        value = number(part, "value") if part.tag in CONTACT else 1.0  # friction_anchor is a flag
        if contact.setdefault(part.tag, value) != value:
            place = f"<{part.tag}> of link '{element.attrib['name']}'"
            findings.note("used the first of the differing values of {places}, as PyBullet does; keep one", place)
    return Link(
        element.attrib["name"],
        number(element.find("inertial/mass"), "value"),
        centre_of_mass,
        frozen((inertia + inertia.T) / 2),
        visuals=tuple(_read_shape(visual, _colour_of(visual, colours)) for visual in element.findall("visual")),
        collisions=tuple(_read_shape(collision, None) for collision in element.findall("collision")),
        contact=tuple(contact.items()),
    )


def _tensor(inertia: Element | None) -> Array:
    return np.array([[number(inertia, "i" + "".join(sorted(row + column))) for column in "xyz"] for row in "xyz"])


def _colour_of(visual: Element, colours: Mapping[str, Colour]) -> Colour | None:
    material = visual.find("material")
    return None if material is None else _own_colour(material) or colours.get(material.get("name", ""))


def _read_shape(element: Element, rgba: Colour | None) -> Shape:
    """Convert a `<visual>` or a `<collision>`."""
    (geometry,) = element.findall("geometry/*")
    if geometry.tag == "box":
        size = vector(geometry, "size").tolist()
    elif geometry.tag == "mesh":
        size = vector(geometry, "scale", (1, 1, 1)).tolist()
    elif geometry.tag == "sphere":
        size = [number(geometry, "radius")]
    else:
        size = [number(geometry, "radius"), number(geometry, "length")]
    file = geometry.attrib["filename"] if geometry.tag == "mesh" else ""
    return Shape(geometry.tag, tuple(size), *pose(element.find("origin")), file, rgba)
