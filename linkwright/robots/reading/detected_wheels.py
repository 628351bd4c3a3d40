"""Writing the wheels and casters that `detect_wheels` finds into a URDF, as tags, with notes on what was done.

All goes into the URDF's text, so that a saved run keeps it even if the meshes change or go.
"""

from collections.abc import Mapping
from xml.dom import minidom
from xml.etree.ElementTree import Element

import numpy as np

from linkwright.core.rotations import rotation_vector_between, to_rpy
from linkwright.elements import Support
from linkwright.elements.support import MAX_FRICTION
from linkwright.robots.description import Joint, Robot
from linkwright.robots.detection.bodies import ROUNDING, BodyShape
from linkwright.robots.detection.search import FoundWheel, note_idle_discs
from linkwright.robots.detection.undercarriage import Undercarriage, find_undercarriage
from linkwright.robots.findings import Findings
from linkwright.robots.reading.numbers import as_text
from linkwright.robots.reading.options import LinkConfig, ReadOptions
from linkwright.robots.reading.wheel_friction import StatedFriction, stated_frictions

_NOTE = "linkwright_note"
_WHEEL_NOTE = "found a wheel on link '{}':"
_FRICTION_NOTE = ", with friction "
_DEFAULT_FRICTION = 1.0
_NO_FRICTION = 0.01  # files give casters this much or less, so that they slide
_NOTED_OFFSET = 1e-6  # radii
_FEW_TURNS = 100 * 2 * np.pi  # rad; a wheel with less range than this can reach its limit in an ordinary run


def has_untagged_wheels(robot: Robot) -> bool:
    """Return whether `detect_wheels` would find a wheel."""
    frictions = stated_frictions(minidom.parseString(robot.urdf), robot)
    return bool(find_undercarriage(robot, _slippery(frictions), Findings()).wheels)


def with_detected_wheels(robot: Robot, options: ReadOptions) -> str:
    """Return the robot's URDF text with a tag for each wheel and caster that has none, and with notes on them."""
    document = minidom.parseString(robot.urdf)
    root = document.documentElement
    assert root is not None
    frictions = stated_frictions(document, robot)
    remarks = Findings()
    found = find_undercarriage(robot, _slippery(frictions), remarks)
    supports = [*(wheel.tag for wheel in found.wheels), *(caster.tag for caster in found.casters)]
    note_idle_discs(robot, {support.link for support in (*supports, *robot.tagged(Support))}, remarks)

    findings = Findings()
    if supports:
        _add_tags(root, found, frictions, findings)
        _remove_replaced_shapes(root, found, findings)
        _free_held_wheels(root, found, options, findings)
        for before, after in zip(robot.joints, found.robot.joints, strict=True):
            if after is not before:
                _move_joint(root, before, after, findings)
    elif robot.tagged(Support):
        findings.note("found no wheel or caster besides those that have tags")
    else:
        findings.note(
            "found no wheel: no body is round about its hinge and can stand on the ground, with the root's z axis up "
            "and the joints at zero; if there are wheels, give each a <rolling> tag"
        )
    for note in (*findings.notes, *remarks.notes):
        _append(root, _NOTE, text=f"detect_wheels {note}")
    return document.toxml()


def take_detection_notes(robot: Element, links: Mapping[str, LinkConfig]) -> list[str]:
    """Remove from a URDF the notes that `with_detected_wheels` left, and return them with the friction of `links`."""
    notes = [element.get("text", "") for element in robot.findall(_NOTE)]
    robot[:] = [element for element in robot if element.tag != _NOTE]
    for name, values in links.items():
        for index, note in enumerate(notes):
            if values.friction is not None and _WHEEL_NOTE.format(name) in note:
                wheel, *_ = note.rpartition(_FRICTION_NOTE)
                notes[index] = f"{wheel}{_FRICTION_NOTE}{values.friction:g} (from links.{name}.friction)"
    return notes


def _slippery(frictions: dict[str, StatedFriction]) -> list[str]:
    return [link for link, friction in frictions.items() if max(friction.values) <= _NO_FRICTION]


def _add_tags(
    root: minidom.Element, found: Undercarriage, frictions: dict[str, StatedFriction], findings: Findings
) -> None:
    tags = _append(root, "linkwright")
    for wheel in found.wheels:
        tag = wheel.tag
        friction, source = _friction_of(wheel, frictions)
        numbers = {"xyz": tag.xyz, "radius": [tag.radius], "crown": [tag.crown], "friction": [friction]}
        _append(tags, "rolling", link=tag.link, **{key: as_text(values) for key, values in numbers.items()})
        kind = "a ball" if tag.axis is None else f"a tyre with a crown of {tag.crown:.4g} m" if tag.crown else "a disc"
        piece = wheel.tread.piece
        findings.note(
            f"{_WHEEL_NOTE.format(tag.link)} {kind}, of radius {tag.radius:.6g} m from its "
            f"{'visual ' if piece.number is None else ''}{piece.shape.kind}{_FRICTION_NOTE}{friction:g} ({source})"
        )
        if wheel.tread.off_centre > _NOTED_OFFSET * tag.radius:
            findings.note("centred {places} on its hinge's axis", f"'{tag.link}' (by {wheel.tread.off_centre:.2g} m)")
        if piece.shape.kind in ("cylinder", "capsule"):
            tilt = np.linalg.norm(np.cross(piece.shape.rotation[:, 2], wheel.body.axis))
            if tilt > ROUNDING:
                findings.note("set {places} square to its hinge's axis", f"'{tag.link}' (by {tilt:.2g} rad)")
        if (change := abs(tag.radius - wheel.tread.radius)) > _NOTED_OFFSET * tag.radius:
            findings.note("gave {places} the radius of a like wheel", f"'{tag.link}' (a change of {change:.2g} m)")
    for caster, piece in found.casters:
        _append(tags, "caster", link=caster.link, xyz=as_text(caster.xyz), radius=as_text([caster.radius]))
        findings.note(
            f"found a caster on link '{caster.link}': a sphere of radius {caster.radius:.6g} m without friction, "
            f"in place of its collision {piece.shape.kind}"
        )


def _friction_of(wheel: FoundWheel, frictions: dict[str, StatedFriction]) -> tuple[float, str]:
    """Return a wheel's friction and where it comes from. Gazebo's elements are removed once they are used."""
    stated = next((frictions[link] for link in (wheel.tag.link, *wheel.body.links) if link in frictions), None)
    if stated is None:
        return _DEFAULT_FRICTION, "the default"
    values = {min(value, MAX_FRICTION) for value in stated.values}
    if len(values) > 1:
        return _DEFAULT_FRICTION, "the default, since Gazebo's differs by direction; an omni wheel is not modelled"
    for element in stated.elements:  # or they would be noted as ignored
        if element.parentNode:
            element.parentNode.removeChild(element)
    is_capped = max(stated.values) > MAX_FRICTION
    return values.pop(), f"the most allowed, in place of {stated.source}" if is_capped else f"from {stated.source}"


def _remove_replaced_shapes(root: minidom.Element, found: Undercarriage, findings: Findings) -> None:
    """Remove the collision shapes that would meet the ground beside a tag. A `rolling` tag hides only its link's."""
    wheel_links = {wheel.tag.link for wheel in found.wheels}
    pieces: list[BodyShape] = [caster.piece for caster in found.casters]
    for wheel in found.wheels:
        for piece in wheel.outermost:
            if piece.number is not None and piece.link not in wheel_links:
                pieces.append(piece)
                findings.note("removed the collision shape of {places}, which is part of a tread", f"'{piece.link}'")
    for link in _children(root, "link"):
        numbers = {piece.number for piece in pieces if piece.link == link.getAttribute("name")}
        for number, collision in enumerate(_children(link, "collision")):
            if number in numbers:
                link.removeChild(collision)


def _free_held_wheels(root: minidom.Element, found: Undercarriage, options: ReadOptions, findings: Findings) -> None:
    """Make continuous the wheels' joints that have an empty range, unless the scenario says what they are."""
    chosen = [name for name, *_ in options.joint_ranges]
    for joint in (wheel.body.joint for wheel in found.wheels):
        if joint is None or joint.name in chosen:
            continue
        if joint.lower == joint.upper and (element := _joint_element(root, joint)):
            element.setAttribute("type", "continuous")
            findings.note("made {places} continuous, since equal limits would hold a wheel still", f"'{joint.name}'")
        elif joint.upper - joint.lower < _FEW_TURNS:
            text = 'kept the limits of {places}, which stop a wheel; to free it, set joints.NAME.type = "continuous"'
            findings.note(text, f"joint '{joint.name}'")


def _move_joint(root: minidom.Element, before: Joint, after: Joint, findings: Findings) -> None:
    element = _joint_element(root, after)
    if element is None:  # it is one motion of a planar or floating joint
        return
    for origin in _children(element, "origin"):
        element.removeChild(origin)
    _append(element, "origin", xyz=as_text(after.xyz), rpy=as_text(to_rpy(after.rotation)))
    if after.rotation is not before.rotation:
        turn = np.linalg.norm(rotation_vector_between(before.rotation, after.rotation))
        text = "squared up the axis of {places}, taking the error for a rounded angle, such as 1.57 for π/2"
        findings.note(text, f"'{after.name}' (by {turn:.2g} rad)")
    if after.xyz is not before.xyz:
        text = "moved {places}, so that the wheels share an axle line or the ground exactly"
        findings.note(text, f"joint '{after.name}' (by {np.linalg.norm(after.xyz - before.xyz):.2g} m)")


def _joint_element(root: minidom.Element, joint: Joint) -> minidom.Element | None:
    return next((element for element in _children(root, "joint") if element.getAttribute("name") == joint.name), None)


def _children(parent: minidom.Element, tag: str) -> list[minidom.Element]:
    return [node for node in parent.childNodes if isinstance(node, minidom.Element) and node.tagName == tag]


def _append(parent: minidom.Element, tag: str, **attributes: str) -> minidom.Element:
    assert parent.ownerDocument is not None
    element = parent.ownerDocument.createElement(tag)
    for name, value in attributes.items():
        element.setAttribute(name, value)
    parent.appendChild(element)
    return element
