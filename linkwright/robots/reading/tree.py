"""Checks that a URDF's joints make a tree. PyBullet crashes the process on any other graph."""

from collections import Counter
from xml.etree.ElementTree import Element

from linkwright.core import limits
from linkwright.core.errors import InputError, unknown
from linkwright.robots.findings import Findings


def end_of(joint: Element, end: str) -> str:
    """Return the name of a joint's "parent" or "child" link, or "" if it gives none."""
    element = joint.find(end)
    return "" if element is None else element.get("link", "")


def rigid_bodies(robot: Element) -> dict[str, str]:
    """Return, for each link, the link nearest the root of those that are welded to it."""
    welded_to = {end_of(joint, "child"): end_of(joint, "parent") for joint in robot.findall("joint[@type='fixed']")}
    bodies = {}
    for link in robot.findall("link[@name]"):
        chain = [link.attrib["name"]]
        while chain[-1] in welded_to and welded_to[chain[-1]] not in chain:  # a cycle is reported elsewhere
            chain.append(welded_to[chain[-1]])
        bodies[chain[0]] = chain[-1]
    return bodies


def require_links(robot: Element) -> None:
    """Refuse a file that is no URDF, or whose number of links leaves nothing else worth checking."""
    if robot.tag != "robot":
        raise InputError(f"the outer element is <{robot.tag}>; a URDF starts with <robot>")
    count = len(robot.findall("link"))
    if not count:
        raise InputError(
            "the robot has no <link>; add one or, if the file only defines macros, load one that calls them"
        )
    if count > limits.LINKS:
        raise InputError(f"{count:,} links are past the limit of {limits.LINKS}; merge those that are fixed")


def check_tree(robot: Element, findings: Findings) -> list[str]:
    """Record a problem for anything but a tree. Return the link names depth first, root first."""
    for kind in ("link", "joint"):
        for name, count in Counter(element.get("name") for element in robot.findall(kind)).items():
            if name and count > 1:
                findings.problem("", f"{count} {kind}s are named '{name}'; rename all but one")
    children: dict[str, list[str]] = {link.attrib["name"]: [] for link in robot.findall("link[@name]")}
    parents: dict[str, str] = {}
    is_complete = True
    for joint in robot.findall("joint"):
        where = f"joint '{joint.get('name', '')}'"
        parent, child = end_of(joint, "parent"), end_of(joint, "child")
        if parent not in children or child not in children:
            is_complete = False
            for name in (parent, child):
                if name and name not in children:
                    findings.problem(where, unknown("link", name, children))
        elif child in parents:
            findings.problem(
                where,
                f"link '{child}' has two parents, '{parents[child]}' and '{parent}', which makes a cycle; "
                "remove one joint, and close the loop with a <loop> tag",
            )
        else:
            parents[child] = parent
            children[parent].append(child)
    roots = [name for name in children if name not in parents]
    if len(roots) > 1 and is_complete:
        findings.problem(
            "", f"there are {len(roots)} roots ({', '.join(roots)}); join them with joints, or remove extras"
        )
    order = []
    stack = roots
    while stack:
        link = stack.pop()
        order.append(link)
        stack.extend(reversed(children[link]))
    cyclic = [name for name in children if name not in order]
    if cyclic:
        findings.problem("", f"the joints form a cycle through {', '.join(cyclic)}; remove one joint")
    return order
