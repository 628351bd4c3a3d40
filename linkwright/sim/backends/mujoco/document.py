"""An MJCF document that is being written."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import to_quaternion
from linkwright.sim.backends.units import Units

IMPEDANCE = 0.9999
"""The highest that MuJoCo allows. A constraint then yields by 1e-4 of its force times its inverse weight."""

_SECTIONS = (
    *("compiler", "size", "option", "default", "asset", "worldbody"),
    *("contact", "tendon", "equality", "actuator", "sensor", "keyframe"),
)
_IDENTITY = np.eye(3)


def time_constant(time_step: float) -> float:
    """Return every constraint's time constant. MuJoCo divides the damping by the impedance, which this undoes."""
    return 2 * time_step / IMPEDANCE


def add(parent: Element, tag: str, **attributes: Any) -> Element:
    """Add a child element. Numbers are written in full, and attributes that are None are left out."""
    return ElementTree.SubElement(
        parent, tag, {key: _as_text(value) for key, value in attributes.items() if value is not None}
    )


def _as_text(value: Any) -> str:
    if isinstance(value, str | int):
        return str(value)
    return " ".join(map(repr, np.asarray(value, dtype=float).ravel().tolist()))


def quaternion(rotation: Array) -> Array | None:
    """Return MuJoCo's quaternion (w, x, y, z) of a rotation matrix, or None for no rotation."""
    return None if (rotation == _IDENTITY).all() else to_quaternion(rotation)[[3, 0, 1, 2]]


class Document:
    """The elements of one model, whose lengths and masses are in `units`. Index it by name to get a section."""

    def __init__(self, name: str, units: Units) -> None:
        self.units = units
        self._root = Element("mujoco", model=name)
        self._sections = {section: add(self._root, section) for section in _SECTIONS}
        self._names = {"world"}

    def __getitem__(self, section: str) -> Element:
        return self._sections[section]

    def unused_name(self, wanted: str) -> str:
        """Return a name for a new body, geom, site, tendon or asset. MuJoCo keeps "world" for itself."""
        name = "".join(letter if letter.isprintable() else "_" for letter in wanted)
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def pose(self, xyz: Any, rotation: Array = _IDENTITY) -> dict[str, Any]:
        """Return the attributes that place an element, given its position in metres."""
        return {"pos": np.divide(xyz, self.units.length), "quat": quaternion(rotation)}

    def add_frame(self, parent: Element, name: str, xyz: Any, rotation: Array = _IDENTITY) -> Element:
        """Add a massless body that is welded to `parent`."""
        body = add(parent, "body", name=self.unused_name(name), **self.pose(xyz, rotation))
        add(body, "inertial", pos="0 0 0", mass=0, diaginertia="0 0 0")
        return body

    def text(self, indented: bool = False) -> str:
        """Return the XML, without the sections that are empty."""
        root = Element(self._root.tag, self._root.attrib)
        root.extend(section for section in self._root if len(section) or section.attrib)
        if indented:
            ElementTree.indent(root)
        return ElementTree.tostring(root, encoding="unicode")
