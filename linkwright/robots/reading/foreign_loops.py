"""Closed loops as other tools write them in a URDF, and the `<loop>` tags that stand for them."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from linkwright.robots.findings import Findings
from linkwright.robots.reading.foreign import local_name
from linkwright.robots.reading.numbers import as_text, parse_numbers, pose, vector
from linkwright.robots.reading.tree import rigid_bodies


class _ForeignLoop(NamedTuple):
    label: str
    """What the file calls it."""
    tag: Element
    """The `<loop>` that closes it."""


def convert_foreign_loops(robot: Element, close: bool, findings: Findings) -> None:
    """Add a `<loop>` tag for each of other tools' loops if `close`, and otherwise note the tag to add.

    A loop between two bodies that one of the file's own tags already joins is left alone.
    """
    loops = [*_closing_frames(robot), *_loop_joints(robot), *_ball_constraints(robot)]
    if not loops:
        return
    bodies = rigid_bodies(robot)
    already_joined = [_ends(tag, bodies) for tag in robot.findall("linkwright/loop")]
    for label, tag in loops:
        if _ends(tag, bodies) in already_joined:
            continue
        text = tostring(tag, "unicode").replace(" />", "/>")
        if close:
            SubElement(robot, "linkwright").append(tag)
            findings.note(
                f"closed the loop of {label} as a {'hinge' if 'axis' in tag.attrib else 'ball joint'}: {text}"
            )
        else:
            remedy = f"set close_loops = true, or add <linkwright>{text}</linkwright>"
            findings.note(f"left the loop of {label} open, so the mechanism falls apart; {remedy}")


def _ends(tag: Element, bodies: Mapping[str, str]) -> set[str | None]:
    """Return the two rigid bodies that a `<loop>` joins."""
    return {bodies.get(tag.get(key, "")) for key in ("link", "to_link")}


def _closing_frames(robot: Element) -> Iterator[_ForeignLoop]:
    """onshape-to-robot writes links `closing_NAME_1` and `_2`, and for a hinge two more along their z axes."""
    links = [link.get("name", "") for link in robot.findall("link")]
    for first in links:
        second = first[:-1] + "2"
        if re.fullmatch(r"closing_.+_1", first) and second in links:
            tag = Element("loop", link=first, xyz="0 0 0", to_link=second, to_xyz="0 0 0")
            if f"{first}_z" in links:
                tag.attrib |= {"axis": "0 0 1", "to_axis": "0 0 1"}
            yield _ForeignLoop(f"the frames '{first}' and '{second}'", tag)


def _has_plain_numbers(element: Element) -> bool:
    """Return whether an element's xyz and rpy are three finite numbers each, and it has no quaternion."""
    vectors = [parse_numbers(element.get(name, "0 0 0")) for name in ("xyz", "rpy")]
    return "quat_xyzw" not in element.attrib and all(len(each) == 3 and np.isfinite(each).all() for each in vectors)


def _loop_joints(robot: Element) -> Iterator[_ForeignLoop]:
    """Drake's `<loop_joint>` is a hinge between two frames. Those that are converted are removed from `robot`."""
    for joint in robot.findall("loop_joint"):
        ends = [*joint.findall("link1[@link]"), *joint.findall("link2[@link]")]
        is_readable = len(ends) == 2 and all(map(_has_plain_numbers, joint))
        if is_readable and joint.get("type") in ("continuous", "revolute"):
            robot.remove(joint)
            axis = vector(joint.find("axis"), "xyz", (1, 0, 0))
            tag = Element("loop")
            for prefix, end in zip(("", "to_"), ends, strict=True):
                xyz, rotation = pose(end)
                tag.set(f"{prefix}link", end.attrib["link"])
                tag.set(f"{prefix}xyz", as_text(xyz))
                tag.set(f"{prefix}axis", as_text(rotation @ axis))
            yield _ForeignLoop(f"<loop_joint> '{joint.get('name', '')}'", tag)


def _ball_constraints(robot: Element) -> Iterator[_ForeignLoop]:
    """Drake's `<drake:ball_constraint>` joins two points. Those that are converted are removed from `robot`."""
    keys = {"link": "body_A", "xyz": "p_AP", "to_link": "body_B", "to_xyz": "p_BQ"}
    for constraint in robot.findall("{*}ball_constraint"):
        values = {local_name(part.tag): part.get("name") or part.get("value") for part in constraint}
        attributes = {key: values.get(f"ball_constraint_{name}") or "" for key, name in keys.items()}
        if all(attributes.values()):
            robot.remove(constraint)
            yield _ForeignLoop(f"the ball constraint on '{attributes['link']}'", Element("loop", attributes))
