"""Replacing the numbers of a robot's links and joints by those that a scenario gives.

These values are never written into the URDF's text. They are applied each time that it is read, so that a variation of
a scenario or of a saved run starts again from the file's own numbers.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import unknown
from linkwright.elements import Support
from linkwright.elements.base import BuiltinElement
from linkwright.robots.description import Joint, Link, Robot
from linkwright.robots.findings import Findings, some_of
from linkwright.robots.inertia import with_possible_inertia
from linkwright.robots.reading.options import JointDynamics, LinkConfig
from linkwright.robots.wheels import welded_to

INERTIA_ENTRIES = ((0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2))
"""The rows and the columns of ixx, iyy, izz, ixy, ixz and iyz in an inertia tensor."""


def with_mass_properties(link: Link, values: LinkConfig, findings: Findings, table: str = "links") -> Link:
    """Return the link with the mass, centre of mass and inertia of `values`, which are in the scenario's `table`."""
    where = f"{table}.{link.name}"
    mass = link.mass if values.mass is None else values.mass
    inertia = link.inertia
    if values.inertia is not None:
        inertia = _tensor(values.inertia)
        trial = Findings()
        with_possible_inertia(replace(link, mass=mass, inertia=inertia), False, trial)
        if trial.problems:
            moments = ", ".join(f"{moment:.6g}" for moment in np.linalg.eigvalsh(inertia))
            findings.problem(
                f"{where}.inertia",
                f"no body has the principal moments {moments}; none may be negative or exceed the sum of the other "
                "two. Give [ixx, iyy, izz] or [ixx, iyy, izz, ixy, ixz, iyz], in that order",
            )
            inertia = np.zeros((3, 3))  # or the file would be blamed as well
    elif link.mass:
        inertia = inertia * (mass / link.mass)
    elif mass and not inertia.any():
        findings.note(
            f"took {{places}} for a point mass, since the file has no inertia to scale; set {table}.NAME.inertia, or "
            "estimate_inertia to take it from the shapes",
            f"link '{link.name}'",
        )
    if values.com is not None and values.mass is None and not mass:
        findings.problem(f"{where}.com", f"the link has no mass; set {where}.mass too")
    com = link.com if values.com is None else frozen(values.com)
    return replace(link, mass=mass, com=com, inertia=frozen(inertia))


def _tensor(entries: tuple[float, ...]) -> Array:
    rows, columns = INERTIA_ENTRIES
    tensor = np.zeros((3, 3))
    tensor[rows, columns] = tensor[columns, rows] = np.pad(entries, (0, 6 - len(entries)))
    return tensor


def check_link_names(given: Collection[str], known: Collection[str], findings: Findings, table: str = "links") -> None:
    """Record a problem for each name in the scenario's `table` that is no link."""
    for name in given:
        if name not in known:
            findings.problem(table, unknown("link", name, known))


def with_surfaces(robot: Robot, links: Mapping[str, LinkConfig], findings: Findings, table: str = "links") -> Robot:
    """Return the robot with the friction and restitution of `links`. A value that could not act is a problem."""
    shaped = {link.name for link in robot.links if link.collisions}
    gripping = shaped | {support.link for support in robot.tagged(Support) if support.frictions}
    uses = {"friction": (gripping, "collision shape, wheel or foot"), "restitution": (shaped, "collision shape")}
    changed = []
    for link in robot.links:
        values = links.get(link.name)
        if values is None:
            changed.append(link)
            continue
        for key, (able, parts) in uses.items():
            if getattr(values, key) is not None and link.name not in able:
                others = sorted(able & welded_to(robot, link.name) or able)
                remedy = f"set it on a link that has one: {some_of(others)}" if others else "remove the key"
                findings.problem(f"{table}.{link.name}.{key}", f"the link has no {parts}; {remedy}")
        given = {"lateral_friction": values.friction, "restitution": values.restitution}
        contact = dict(link.contact) | {key: value for key, value in given.items() if value is not None}
        changed.append(replace(link, contact=tuple(contact.items())))
    return replace(robot, links=tuple(changed), tags=tuple(_with_friction(tag, links) for tag in robot.tags))


def _with_friction(tag: BuiltinElement, links: Mapping[str, LinkConfig]) -> BuiltinElement:
    """Give a support its link's friction as its largest coefficient, and keep the others in proportion."""
    if not (isinstance(tag, Support) and tag.frictions and tag.link in links):
        return tag
    friction = links[tag.link].friction
    if friction is None:
        return tag
    largest = max(getattr(tag, key) for key in tag.frictions)
    shares = {key: getattr(tag, key) / largest if largest else 1.0 for key in tag.frictions}
    return tag.model_copy(update={key: friction * share for key, share in shares.items()})


def with_engine_overrides(robot: Robot, links: Mapping[str, LinkConfig], joints: Mapping[str, JointDynamics]) -> Robot:
    """Return the robot with the values of `engine.links` and `engine.joints`, or the robot itself if there are none.

    Raises:
        InputError: A name or a value is wrong. The message lists every problem.
    """
    if not (links or joints):
        return robot
    table = "engine.links"
    findings = Findings()
    check_link_names(links, robot.link_names, findings, table)
    for name in joints:
        if name not in robot.joint_names:
            findings.problem("engine.joints", unknown("moving joint", name, robot.joint_names))
    changed_links = [
        with_mass_properties(link, links[link.name], findings, table) if link.name in links else link
        for link in robot.links
    ]
    changed_joints = [
        _with_dynamics(joint, joints[joint.name]) if joint.name in joints else joint for joint in robot.joints
    ]
    robot = replace(robot, links=tuple(changed_links), joints=tuple(changed_joints))
    robot = with_surfaces(robot, links, findings, table)
    findings.refuse_if_any()
    return replace(robot, notes=(*robot.notes, *findings.notes))


def _with_dynamics(joint: Joint, values: JointDynamics) -> Joint:
    return replace(joint, **values.model_dump(exclude_none=True))
