"""Checks on the elements and attributes of a URDF, which leave only what the reader can convert.

What cannot change the physics is removed with a note. What could be a mistake that changes it is a problem: PyBullet
and other readers would take `mass="abc"` for 0, and skip a misspelt `<dynamcs>`, without a word.
"""

import math
from collections.abc import Collection
from difflib import get_close_matches
from xml.etree.ElementTree import Element, SubElement

from linkwright.core.errors import unknown
from linkwright.robots.findings import Findings
from linkwright.robots.reading.foreign import local_name, note_foreign_attribute, note_foreign_element
from linkwright.robots.reading.numbers import LARGEST, is_zero, parse_numbers
from linkwright.robots.reading.tags import TAGS

CONTACT = ("lateral_friction", "rolling_friction", "spinning_friction", "restitution", "stiffness", "damping")
"""The values in PyBullet's `<contact>` element that an engine uses."""

# For each element, its attributes and how many numbers each holds (0 for text). A "!" marks a required one.
_ATTRIBUTES = {
    "link": {"name!": 0},
    "joint": {"name!": 0, "type!": 0},
    "origin": {"xyz": 3, "rpy": 3, "quat_xyzw": 4},
    "mass": {"value!": 1},
    "inertia": {f"i{axes}!": 1 for axes in ("xx", "xy", "xz", "yy", "yz", "zz")},
    "box": {"size!": 3},
    "cylinder": {"radius!": 1, "length!": 1},
    "capsule": {"radius!": 1, "length!": 1},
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
_NO_EXTRA_ATTRIBUTES = {"origin", "mass", "inertia", "mimic"}  # such as a unit, or another way to give the same thing
_EXTRA_ATTRIBUTES_ARE_NOTED = {"axis", "limit", "dynamics", "box", "cylinder", "capsule", "sphere"}
_NO_LIMIT = {"lower": -math.inf, "upper": math.inf, "effort": math.inf, "velocity": math.inf}
_NOT_NEGATIVE = {"value", "size", "radius", "length", "effort", "velocity", "damping", "friction"}

# For each element, the children it may have. "!" is exactly one, "?" at most one.
_CHILDREN = {
    "link": ("inertial?", "visual", "collision", "contact"),
    "contact": (*CONTACT, "friction_anchor"),
    "inertial": ("origin?", "mass!", "inertia!"),
    "visual": ("origin?", "geometry!", "material"),
    "collision": ("origin?", "geometry!", "material"),
    "geometry": ("box?", "cylinder?", "capsule?", "sphere?", "mesh?"),
    "material": ("color", "texture"),
    "joint": ("origin?", "parent!", "child!", "axis?", "limit?", "dynamics?", "mimic?"),
}
_URDF_ELEMENTS = {*_ATTRIBUTES, *_CHILDREN, "linkwright"} - {*CONTACT, "material", "color", "capsule"}
_ONLY_DRAWN = ("visual", "material")
# Extensions of other tools that say nothing about the mechanics Linkwright simulates.
_HARMLESS = {"calibration", "safety_controller", "specular", "verbose", "contact_coefficients", "collision_checking"}
_EXPECTED_UNDER_ROBOT = {"gazebo", "transmission", "ros2_control", "sensor", "mujoco", "frame"}
_SKIPPED = "skipped {places}, which URDF does not define"


def check_elements(robot: Element, findings: Findings) -> set[Element]:
    """Check all that is under `<robot>`, and return the links and joints that lack a name or a type.

    What is skipped is removed. So is a part of a link or joint that has a problem, so that the rest can still be read.
    """
    broken = set()
    for element in list(robot):
        if element.tag in ("link", "joint", "material"):
            where = f"{element.tag} '{element.get('name', '')}'"
            if element.tag == "joint":
                _remove_unused_parts(element)
            _check_child(element, robot, where, findings)
            if not all(element.get(name.rstrip("!")) for name in _ATTRIBUTES.get(element.tag, ())):
                broken.add(element)
        elif element.tag != "linkwright":
            _check_extra_under_robot(element, findings)
    return broken


def _remove_unused_parts(joint: Element) -> None:
    """Remove what a joint's type makes meaningless. Exporters leave anything there."""
    if joint.get("type") == "fixed":
        joint[:] = [part for part in joint if part.tag not in ("axis", "limit", "dynamics", "mimic")]
    if joint.get("type") == "floating":
        joint[:] = [part for part in joint if part.tag != "axis"]
    if joint.get("type") == "continuous":
        for limit in joint.findall("limit"):
            limit.attrib = {name: text for name, text in limit.attrib.items() if name not in ("lower", "upper")}


def _check_extra_under_robot(element: Element, findings: Findings) -> None:
    if any(map(_looks_like_tag, (element, *element))):
        findings.problem(f"<{element.tag}>", "tags such as wheels belong inside <linkwright>; move or rename it")
    elif not _note_leftover_call(element, findings):
        place = f"'{element.get('reference')}'" if element.get("reference") else ""
        has_physics = note_foreign_element(element, place, findings)
        if not (has_physics or element.tag in _EXPECTED_UNDER_ROBOT or element.tag.startswith("{")):
            findings.note(_SKIPPED, f"<{element.tag}> in <robot>")


def _looks_like_tag(element: Element) -> bool:
    """Return whether an element has the name of a Linkwright tag, and refers to a link or joint as those do."""
    return element.tag in TAGS and bool(element.attrib.keys() & {"link", "joint"})


def _note_leftover_call(element: Element, findings: Findings) -> bool:
    """Note an element if it is a call of a xacro macro, and return whether it is."""
    namespace, _, name = element.tag.rpartition("}")
    if "xacro" in namespace:
        findings.note(
            "skipped {places}: the file does not define such a macro, so whatever it would add is missing; "
            "if that has mass or joints, load the xacro file that this one was made from",
            f"<xacro:{name}>",
        )
    return "xacro" in namespace


def _check_child(element: Element, parent: Element, where: str, findings: Findings) -> None:
    """Check an element and all that it holds. One that is only drawn is removed, if it has a problem."""
    problem_count = len(findings.problems)
    _check_attributes(element, where, findings)
    _check_children(element, where, findings)
    if element.tag in _ONLY_DRAWN and len(findings.problems) > problem_count:
        findings.note("does not draw what it cannot read: {places}", f"[{findings.problems[problem_count]}]")
        del findings.problems[problem_count:]
        parent.remove(element)


def _misspelt(name: str, absent: Collection[str]) -> bool:
    """Return whether a name is so near to one that an element lacks, that it was probably meant for it."""
    if name.startswith("{"):  # it is in another tool's namespace
        return False
    lower = name.lower()
    return bool(get_close_matches(lower, absent, cutoff=0.75)) or any(sorted(lower) == sorted(each) for each in absent)


def _check_attributes(element: Element, where: str, findings: Findings) -> None:
    attributes = _ATTRIBUTES.get(element.tag, {})
    names = [name.rstrip("!") for name in attributes]
    for name in sorted(element.attrib.keys() - set(names)):
        _check_extra_attribute(element, name, names, where, findings)
    text = (element.text or "").strip()
    if text and any(attributes.values()):
        findings.problem(where, f"holds the text '{text}'; write its values as attributes ({', '.join(names)})")
    for name, (marked, count) in zip(names, attributes.items(), strict=True):
        if name in element.attrib and count:
            if problem := _number_problem(name, element.attrib[name], count):
                findings.problem(where, f'{name}="{element.attrib[name]}" {problem}')
        elif marked.endswith("!") and not element.get(name):
            findings.problem(where, f"{name} is missing; add it")
    if element.tag == "origin" and {"rpy", "quat_xyzw"} <= element.attrib.keys():
        findings.problem(where, "has both rpy and quat_xyzw; keep one")


def _check_extra_attribute(element: Element, name: str, known: list[str], where: str, findings: Findings) -> None:
    value = element.attrib[name]
    if name.startswith("linkwright_"):
        return
    if element.tag == "inertia" and name in ("iyx", "izx", "izy"):
        mirrored = f"i{name[2]}{name[1]}"
        if parse_numbers(value) != parse_numbers(element.attrib.setdefault(mirrored, value)):
            findings.note(
                "used the half of <inertia> that URDF defines, where the other differs: check {places}", where
            )
        findings.note(_SKIPPED, "iyx, izx and izy in <inertia>")
        return
    is_strict = element.tag in _NO_EXTRA_ATTRIBUTES and not name.startswith("{")
    if _misspelt(name, set(known) - element.attrib.keys()) or (is_strict and not is_zero(value)):
        findings.problem(where, unknown("attribute", name, known))
    elif note_foreign_attribute(name, value, where, findings):
        return
    elif is_strict or element.tag in _EXTRA_ATTRIBUTES_ARE_NOTED:
        findings.note(_SKIPPED, f"{local_name(name)} in <{element.tag}>")


def _number_problem(name: str, text: str, count: int) -> str | None:
    """Return what is wrong with an attribute that should be `count` plain numbers in the range that it allows."""
    values = parse_numbers(text)
    if name in _NO_LIMIT and (values == [_NO_LIMIT[name]] or (values == [-1] and name in _NOT_NEGATIVE)):
        return None
    if len(values) != count or not all(map(math.isfinite, values)):
        if "${" in text or "$(" in text:
            return "cannot be evaluated; set the argument in `parameters`, load the xacro file, or write the number"
        wanted = "a finite number" if count == 1 else f"{count} finite numbers separated by spaces"
        return f"is a bad number; write {wanted}, with a decimal point"
    if name not in _NO_LIMIT and max(map(abs, values)) > LARGEST:  # exporters write a huge limit for “none”
        return "is too large to compute with; give it in SI units"
    if name in _NOT_NEGATIVE and min(values) < 0:
        return "is negative; give zero or more"
    if name == "quat_xyzw" and math.hypot(*values) < 1e-8:
        return "is zero; write 0 0 0 1 for no rotation"
    return None


def _check_children(element: Element, where: str, findings: Findings) -> None:
    children = {marked.rstrip("!?"): marked[-1] for marked in _CHILDREN.get(element.tag, ())}
    problem_count = len(findings.problems)
    faulty = []
    for child in list(element):
        if element.tag == "geometry" and len(element) == 1 and local_name(child.tag) == "capsule":  # Drake's own
            child.tag = "capsule"
        if child.tag in children:
            count_before = len(findings.problems)
            _check_child(child, element, f"{where} <{child.tag}>", findings)
            if len(findings.problems) > count_before:
                faulty.append(child)
        else:
            element.remove(child)
            if child.tag not in _HARMLESS and not _note_leftover_call(child, findings):
                _check_extra_element(child, element, children, where, findings)
    for name, mark in children.items():
        found = element.findall(name)
        if mark in "!?" and len(found) > 1 and all(_content(each) == _content(found[0]) for each in found):
            findings.note("read {places} once, since it is repeated with the same values", f"{where} <{name}>")
            element[:] = [child for child in element if child not in found[1:]]
        elif (mark == "!" and len(found) != 1) or (mark == "?" and len(found) > 1):
            findings.problem(where, f"has {len(found)} <{name}> elements; give it one")
    if element.tag == "geometry" and len(element) != 1 and len(findings.problems) == problem_count:
        findings.problem(where, f"give it exactly one of {', '.join(children)}")
    if element.tag in ("link", "joint"):
        element[:] = [child for child in element if child not in faulty]
        if any(child.tag == "limit" for child in faulty):  # its absence would be a second problem
            SubElement(element, "limit", lower="-inf", upper="inf")


def _content(element: Element) -> list[object]:
    return [(part.tag, {name: parse_numbers(text) or text for name, text in part.items()}) for part in element.iter()]


def _check_extra_element(
    child: Element, parent: Element, known: Collection[str], where: str, findings: Findings
) -> None:
    """Refuse an element that was meant to count: a misspelt or misplaced one, or an unknown shape. Note any other."""
    if child.tag == "origin" and parent.tag != "material":
        if not all(map(is_zero, child.attrib.values())):
            findings.note(
                "ignored the misplaced <origin> in {places}, as other readers do; "
                "to use it, move it directly into a <joint>, <inertial>, <collision> or <visual>",
                where,
            )
        return
    has_namespace = child.tag.startswith("{")
    absent = [name for name in known if parent.find(name) is None or name in ("visual", "collision")]
    if child.tag == "material":
        is_mistake = False
    elif parent.tag == "contact":
        is_mistake = bool(get_close_matches(child.tag, absent, cutoff=0.85))
    elif parent.tag == "geometry":
        is_mistake = len(absent) == len(known)
    else:
        is_misplaced = child.tag in _URDF_ELEMENTS or _looks_like_tag(child)
        is_mistake = is_misplaced or _misspelt(child.tag, absent) or (parent.tag == "inertial" and not has_namespace)
    if is_mistake:
        findings.problem(where, unknown("element", local_name(child.tag), known))
    elif not (note_foreign_element(child, where, findings) or has_namespace):
        findings.note(_SKIPPED, f"<{child.tag}> in <{parent.tag}>")
