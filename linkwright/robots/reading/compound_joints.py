"""Rewriting `planar` and `floating` joints as chains of joints with one degree of freedom each."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.rotations import to_rpy
from linkwright.robots.findings import Findings
from linkwright.robots.reading.numbers import as_text, is_zero, pose, vector
from linkwright.robots.reading.tree import end_of

_LARGEST_PITCH = 1.4  # rad; at π/2 the axes of yaw and roll coincide, and the mass matrix is singular
_X, _Y, _Z = np.eye(3)


class _Motion(NamedTuple):
    """One joint of a chain."""

    suffix: str
    kind: str
    axis: Array
    bound: float = np.inf


_FLOATING = (
    _Motion("x", "prismatic", _X),
    _Motion("y", "prismatic", _Y),
    _Motion("z", "prismatic", _Z),
    _Motion("yaw", "continuous", _Z),
    _Motion("pitch", "revolute", _Y, _LARGEST_PITCH),
    _Motion("roll", "continuous", _X),
)


def split_compound_joints(robot: Element, broken: set[Element], free_base: bool, findings: Findings) -> None:
    """Replace each planar and floating joint in `robot`, other than those that are `broken`."""
    for joint in robot.findall("joint"):
        if joint in broken or joint.attrib["type"] not in ("planar", "floating"):
            continue
        name = joint.attrib["name"]
        for part in joint:
            if part.tag in ("limit", "dynamics", "mimic") and not all(map(is_zero, part.attrib.values())):
                text = "ignored {places}, which cannot say what motion it is for; set joints.NAME.* for each motion"
                findings.note(text, f"joint '{name}' <{part.tag}>")
        if joint.attrib["type"] == "planar":
            names = _replace_by_chain(robot, joint, _planar_motions(joint, findings))
            findings.note(f"read the planar joint '{name}' as the joints {names}")
        elif free_base and _frees_the_whole_robot(robot, joint):
            _make_child_the_root(robot, joint, findings)
        else:
            names = _replace_by_chain(robot, joint, _FLOATING)
            findings.note(
                f"read the floating joint '{name}' as the joints {names}. These angles are singular at a right angle, "
                f"so the pitch has a stop at ±{_LARGEST_PITCH} rad; a body that tumbles must be the root of a free base"
            )


def _planar_motions(joint: Element, findings: Findings) -> list[_Motion]:
    """Return two slides across the joint's axis, named after the nearest axes of its frame, and a turn about it."""
    name = joint.attrib["name"]
    normal = vector(joint.find("axis"), "xyz", (0, 0, 1))
    if joint.find("axis") is None:
        findings.note("took z for the normal of planar {places}, as Pinocchio does; add an <axis>", f"joint '{name}'")
    if not normal.any():
        findings.problem(f"joint '{name}' <axis>", "xyz is zero; give the plane's normal")
        normal = _Z
    normal = normal / np.linalg.norm(normal)
    first, second = np.delete(np.arange(3), np.abs(normal).argmax())
    along = np.eye(3)[first] - normal[first] * normal
    along /= np.linalg.norm(along)
    across = cross(normal, along)
    across *= np.sign(across[second])
    slides = [_Motion("xyz"[first], "prismatic", along), _Motion("xyz"[second], "prismatic", across)]
    return [*slides, _Motion("angle", "continuous", normal)]


def _replace_by_chain(robot: Element, joint: Element, motions: Sequence[_Motion]) -> str:
    """Put joints with massless links between them in a joint's place, and return their names as a list in words."""
    names = [f"{joint.attrib['name']}_{motion.suffix}" for motion in motions]
    between = [f"{name}_link" for name in names[:-1]]
    links = [end_of(joint, "parent"), *between, end_of(joint, "child")]
    chain = []
    for name, motion, parent, child in zip(names, motions, links[:-1], links[1:], strict=True):
        element = Element("joint", name=name, type=motion.kind)
        SubElement(element, "parent", link=parent)
        SubElement(element, "child", link=child)
        SubElement(element, "axis", xyz=as_text(motion.axis))
        SubElement(element, "limit", lower=str(-motion.bound), upper=str(motion.bound))
        chain.append(element)
    chain[0].extend(joint.findall("origin"))
    position = list(robot).index(joint)
    robot[position : position + 1] = [*chain, *(Element("link", name=name) for name in between)]
    return ", ".join(names)


def _frees_the_whole_robot(robot: Element, joint: Element) -> bool:
    """Return whether a joint's parent is a massless root, with no other joint and no tag."""
    parent = end_of(joint, "parent")
    links = [link for link in robot.findall("link") if link.get("name") == parent]
    has_mass = any(not is_zero(mass.get("value", "")) for link in links for mass in link.findall("inertial/mass"))
    mentions = [element for element in robot.findall("*/*") if parent in (element.get("link"), element.get("to_link"))]
    has_child = any(link.get("name") == end_of(joint, "child") for link in robot.findall("link"))
    return has_child and len(links) == 1 and not has_mass and len(mentions) == 1


def _make_child_the_root(robot: Element, joint: Element, findings: Findings) -> None:
    parent, child = end_of(joint, "parent"), end_of(joint, "child")
    robot[:] = [part for part in robot if part is not joint and (part.tag, part.get("name")) != ("link", parent)]
    note = f"read the floating joint '{joint.attrib['name']}' as a free base: '{child}' is the root, not '{parent}'"
    xyz, rotation = pose(joint.find("origin"))
    if xyz.any() or to_rpy(rotation).any():
        start_xyz, start_rpy = ((np.round(values, 12) + 0.0).tolist() for values in (xyz, to_rpy(rotation)))
        note += f". To start at the joint's <origin>, set start.xyz = {start_xyz} and start.rpy = {start_rpy}"
    findings.note(note)
