"""Checks on a URDF's XML, made before any other reader sees it.

urchin and PyBullet both read some broken files without complaint (`mass="abc"` as 0, a zero axis as x), and PyBullet
crashes the process on a graph that is not a tree.
"""

import math
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches
from xml.etree.ElementTree import Element

from linkwright.core import limits
from linkwright.core.errors import InputError, unknown
from linkwright.robots.tags import TAGS

JOINT_KINDS = ("revolute", "continuous", "prismatic", "fixed")
CONTACT = ("lateral_friction", "rolling_friction", "spinning_friction", "restitution", "stiffness", "damping")
"""The values in PyBullet's <contact> element that the engine uses."""

# For each element, its attributes and how many numbers each holds (0 for text). A "!" marks a required one.
_ATTRIBUTES = {
    "link": {"name!": 0},
    "joint": {"name!": 0, "type!": 0},
    "origin": {"xyz": 3, "rpy": 3},
    "mass": {"value!": 1},
    "inertia": {f"i{axes}!": 1 for axes in ("xx", "xy", "xz", "yy", "yz", "zz")},
    "box": {"size!": 3},
    "cylinder": {"radius!": 1, "length!": 1},
    "sphere": {"radius!": 1},
    "mesh": {"filename!": 0, "scale": 3},
    "color": {"rgba!": 4},
    "parent": {"link!": 0},
    "child": {"link!": 0},
    "axis": {"xyz!": 3},
    "limit": {"lower": 1, "upper": 1, "effort": 1, "velocity": 1},
    "dynamics": {"damping": 1, "friction": 1},
    "mimic": {"joint!": 0, "multiplier": 1, "offset": 1},
    **{name: {"value!": 1} for name in CONTACT},
}
_NO_EXTRA_ATTRIBUTES = {"origin", "mass", "inertia", "axis", "mimic"}  # other tools add attributes to the rest
_LARGEST = 1e20
_MAY_BE_HUGE = {"lower", "upper", "effort", "velocity"}  # exporters write a huge bound for “none”
_NOT_NEGATIVE = {"value", "size", "radius", "length", "effort", "velocity", "damping", "friction"}

# For each element, the children it may have. "!" is exactly one, "?" at most one.
_CHILDREN = {
    "link": ("inertial?", "visual", "collision", "contact"),
    "contact": (*CONTACT, "friction_anchor"),
    "inertial": ("origin?", "mass!", "inertia!"),
    "visual": ("origin?", "geometry!", "material"),
    "collision": ("origin?", "geometry!", "material"),
    "geometry": ("box?", "cylinder?", "sphere?", "mesh?"),
    "material": ("color?", "texture?"),
    "joint": ("origin?", "parent!", "child!", "axis?", "limit?", "dynamics?", "mimic?"),
}
# Extensions of other tools that say nothing about the mechanics Linkwright simulates.
_FOREIGN = {"calibration", "safety_controller", "specular", "verbose", "contact_coefficients", "collision_checking"}


def check_elements(robot: Element) -> list[str]:
    """Refuse missing, repeated or misspelt parts, and numbers that are not numbers.

    Elements that URDF does not define are removed, as its readers skip them. Returns their names.
    """
    skipped: list[str] = []
    if robot.tag != "robot":
        raise InputError(f"the outer element is <{robot.tag}>; a URDF starts with <robot>")
    for element in robot:
        if element.tag in ("link", "joint", "material"):
            _check_element(element, f"{element.tag} '{element.get('name', '')}'", skipped)
        elif element.tag != "linkwright" and any(map(_looks_like_tag, (element, *element))):
            raise InputError(f"<{element.tag}>: tags such as wheels belong inside <linkwright>; move or rename it")
    return list(dict.fromkeys(skipped))


def _looks_like_tag(element: Element) -> bool:
    """Return whether an element has the name of a Linkwright tag, and refers to a link or joint as those do."""
    return element.tag in TAGS and bool(element.attrib.keys() & {"link", "joint"})


def _is_mistake(child: Element, parent: Element, expected: Collection[str]) -> bool:
    """Return whether an unexpected element was meant to count: a misspelt or misplaced one, or an unknown shape."""
    is_zero_origin = child.tag == "origin" and set("".join(child.attrib.values())) <= set("-0. ")
    if child.tag == "material" or is_zero_origin:
        return False
    if parent.tag == "contact":
        return bool(get_close_matches(child.tag, expected, cutoff=0.85))
    known = child.tag in (*_ATTRIBUTES, *_CHILDREN, *TAGS, "linkwright")
    return known or parent.tag in ("geometry", "inertial") or bool(get_close_matches(child.tag.lower(), expected))


def _check_element(element: Element, where: str, skipped: list[str]) -> None:
    """Check an element and all that it holds. Elements that are removed are named in `skipped`."""
    _check_attributes(element, where)
    _check_children(element, where, skipped)


def _check_attributes(element: Element, where: str) -> None:
    attributes = _ATTRIBUTES.get(element.tag, {})
    names = [name.rstrip("!") for name in attributes]
    for name in sorted(element.attrib.keys() - set(names)):
        misspelt = get_close_matches(name.lower(), set(names) - element.attrib.keys(), cutoff=0.75)
        if misspelt or element.tag in _NO_EXTRA_ATTRIBUTES:
            raise InputError(f"{where}: {unknown('attribute', name, names)}")
    text = (element.text or "").strip()
    if text and any(attributes.values()):
        raise InputError(f"{where}: holds the text '{text}'; write its values as attributes ({', '.join(names)})")
    for name, (marked, count) in zip(names, attributes.items(), strict=True):
        if name in element.attrib and count:
            _check_numbers(element.attrib[name], count, name, where)
        elif marked.endswith("!") and not element.get(name):
            raise InputError(f"{where}: {name} is missing; add it")


def _check_children(element: Element, where: str, skipped: list[str]) -> None:
    children = {marked.rstrip("!?"): marked[-1] for marked in _CHILDREN.get(element.tag, ())}
    for child in list(element):
        if child.tag in children:
            _check_element(child, f"{where} <{child.tag}>", skipped)
        elif child.tag not in _FOREIGN and not child.tag.startswith("{"):
            if _is_mistake(child, element, children):
                raise InputError(f"{where}: {unknown('element', child.tag, children)}")
            element.remove(child)
            skipped.append(f"<{child.tag}> in <{element.tag}>")
    for name, mark in children.items():
        found = len(element.findall(name))
        if (mark == "!" and found != 1) or (mark == "?" and found > 1):
            raise InputError(f"{where}: has {found} <{name}> elements; give it one")
    if element.tag == "geometry" and sum(child.tag in children for child in element) != 1:
        raise InputError(f"{where}: give it exactly one of {', '.join(children)}")


def _check_numbers(text: str, count: int, name: str, where: str) -> None:
    """Refuse the attribute `name` unless its text is `count` plain, finite numbers in the range that it allows."""
    try:
        values = [float(word) for word in text.split()] if text.isascii() and "_" not in text else []
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        wanted = "a finite number" if count == 1 else f"{count} finite numbers separated by spaces"
        raise InputError(f'{where}: {name}="{text}" is a bad number; write {wanted}, with a decimal point')
    if name not in _MAY_BE_HUGE and max(map(abs, values)) > _LARGEST:
        raise InputError(f'{where}: {name}="{text}" is too large to compute with; give it in SI units')
    if name in _NOT_NEGATIVE and min(values) < 0:
        raise InputError(f'{where}: {name}="{text}" is negative; give zero or more')


def check_tree(robot: Element) -> list[str]:
    """Refuse anything but a tree of supported joints. Returns the link names depth first, root first."""
    links = [link.attrib["name"] for link in robot.findall("link")]
    joints = robot.findall("joint")
    if not links:
        raise InputError("the robot has no <link>; add one")
    if len(links) > limits.LINKS:
        raise InputError(f"{len(links):,} links are past the limit of {limits.LINKS}; merge those that are fixed")
    for kind, names in (("links", links), ("joints", [joint.attrib["name"] for joint in joints])):
        for name, count in Counter(names).items():
            if count > 1:
                raise InputError(f"{count} {kind} are named '{name}'; rename all but one")
    parents: dict[str, str] = {}
    children: dict[str, list[str]] = {name: [] for name in links}
    for joint in joints:
        where = f"joint '{joint.attrib['name']}'"
        if joint.attrib["type"] not in JOINT_KINDS:
            raise InputError(f"{where}: {unknown('or unsupported type', joint.attrib['type'], JOINT_KINDS)}")
        parent = joint.findall("parent")[0].attrib["link"]
        child = joint.findall("child")[0].attrib["link"]
        for name in (parent, child):
            if name not in children:
                raise InputError(f"{where}: {unknown('link', name, links)}")
        if child in parents:
            raise InputError(
                f"{where}: link '{child}' has two parents, '{parents[child]}' and '{parent}', which makes a cycle; "
                "remove one joint"
            )
        parents[child] = parent
        children[parent].append(child)
    roots = [name for name in links if name not in parents]
    if len(roots) > 1:
        raise InputError(f"there are {len(roots)} roots ({', '.join(roots)}); join them with joints, or remove extras")
    order = []
    stack = roots
    while stack:
        link = stack.pop()
        order.append(link)
        stack.extend(reversed(children[link]))
    cyclic = [name for name in links if name not in order]
    if cyclic:
        raise InputError(f"the joints form a cycle through {', '.join(cyclic)}; remove one joint")
    return order
