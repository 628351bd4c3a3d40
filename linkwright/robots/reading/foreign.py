"""Notes on the physics that a URDF states for other tools, such as Gazebo, Drake and MuJoCo, and that is not simulated.

These extensions are many, and have no common standard. They are recognised by the words in their names.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from linkwright.robots.findings import Findings
from linkwright.robots.reading.numbers import is_zero, parse_numbers


def local_name(name: str) -> str:
    """Return the name of an element or attribute without its namespace."""
    return name.rpartition("}")[2]


def _is_off(value: str) -> bool:
    return value.lower() == "false" or is_zero(value)


def _is_on(value: str) -> bool:
    return value.lower() == "true" or parse_numbers(value) == [1.0]


class _Kind(NamedTuple):
    """One kind of physics that other tools' extensions state."""

    names: str
    """A regular expression for the whole name of an element or attribute."""
    what: str
    remedy: str
    changes_nothing: Callable[[str], bool] = _is_off
    """Whether a value is the one that Linkwright assumes anyway."""


_CONTACT = "friction or softness of contact"
_CONTACT_REMEDY = (
    'give the link <contact><lateral_friction value="…"/></contact>, or a <rolling>, <wheel>, <caster> or <foot> tag'
)
_GRAVITY_REMEDY = "set world.gravity or world.base, or cancel a link's weight with `loads`"
_KINDS = (
    _Kind(r"implicitSpringDamper|cfmDamping|spring_?[rR]ef(erence)?|balanceinertia", "", "", lambda _: True),
    _Kind(
        r"(?i)armature|(rotor|motor|reflected)_?inertia",
        "rotor inertia",
        "set actuators.JOINT.rotor_inertia, with gear_ratio if it is given at the motor's shaft",
    ),
    _Kind(r"mu[12]?|mu_(static|dynamic)|fdir1|k[pd]|slip[12]|surface", _CONTACT, _CONTACT_REMEDY, lambda _: False),
    _Kind(r"contact_(cfm|erp)|restitution.*|(lateral|rolling|spinning)_friction", _CONTACT, _CONTACT_REMEDY),
    _Kind(r"(?i).*(constraint|bushing|equality).*|loop|loop_joint", "a constraint", "add a <loop> tag or a <mimic>"),
    _Kind(r"(?i:.*(spring|stiffness|tendon).*)|K|cable|force_element", "a spring or cable", "add a <spring> tag"),
    _Kind(
        r"(?i:.*(damping|friction|viscous|viscosity|coulomb|decay).*)|D",
        "damping or friction",
        "set joints.NAME.damping or joints.NAME.friction, or add a <drag> tag",
    ),
    _Kind(r"(?i).*(inertia|mass).*", "mass or inertia", "put it in a link's <inertial>"),
    _Kind(r"density", "a density", "set estimate_inertia for a link's, or add <drag> tags for a fluid's"),
    _Kind(r"turnGravityOff|static|kinematic", "a link's exemption from gravity", _GRAVITY_REMEDY),
    _Kind(r"gravity", "a link's exemption from gravity", _GRAVITY_REMEDY, _is_on),
    _Kind(r"acceleration|deceleration|jerk", "a limit on acceleration or jerk", "keep the gait within it"),
)
_ADDED_JOINT = _Kind("joint", "a joint", "add a <loop> tag if it closes a loop, and otherwise a URDF <joint>")
_PLUGINS = (
    _Kind(r"(?i).*mimic.*", "a plugin that couples joints", "give the follower a <mimic>"),
    _Kind(
        r"(?i).*(buoyan|hydro|lift.?drag|underwater|aerodyn).*",
        "a plugin for forces of a fluid",
        "add <drag> tags, or an element of your own",
    ),
)
_WITHOUT_MECHANICS = {"sensor", "ros2_control", "visual", "material", "calibration", "safety_controller"}


def note_foreign_attribute(name: str, value: str, place: str, findings: Findings) -> bool:
    """Note an attribute that URDF does not define, if it states physics. Return whether it does."""
    kind = _kind_of(local_name(name), value, _KINDS)
    if kind:
        _note(kind, f"{local_name(name)} in {place}", findings)
    return kind is not None


def note_foreign_element(element: Element, place: str, findings: Findings) -> bool:
    """Note the physics in an element that URDF does not define, and in all that it holds. Return whether it has any."""
    found = list(_physics_in(element, in_gazebo=False))
    for kind, label in found:
        _note(kind, f"{label} of {place}" if place else label, findings)
    return bool(found)


def _note(kind: _Kind, place: str, findings: Findings) -> None:
    findings.note(f"ignored {kind.what} written for another tool ({{places}}); to include it, {kind.remedy}", place)


def _kind_of(name: str, value: str, kinds: tuple[_Kind, ...]) -> _Kind | None:
    kind = next((kind for kind in kinds if re.fullmatch(kind.names, name)), None)
    return None if kind is None or kind.changes_nothing(value.strip()) else kind


def _physics_in(element: Element, in_gazebo: bool) -> Iterator[tuple[_Kind, str]]:
    """Yield each kind of physics that an element states, with a label for where."""
    name = local_name(element.tag)
    if name in _WITHOUT_MECHANICS:
        return
    if name == "plugin":
        title = f"{element.get('name', '')} {element.get('filename', '')}".strip()
        if kind := _kind_of(title, "", _PLUGINS):
            yield kind, f"<plugin> '{title}'"
        return
    if name == "joint" and "type" in element.attrib and (in_gazebo or element.tag != name):
        yield _ADDED_JOINT, f"'{element.get('name', '')}'"
        return
    if kind := _kind_of(name, element.get("value", element.text or ""), _KINDS):
        yield kind, f"<{name}>"
        return
    for attribute, value in element.attrib.items():
        if kind := _kind_of(local_name(attribute), value, _KINDS):
            yield kind, f"<{name} {local_name(attribute)}>"
    for child in element:
        yield from _physics_in(child, in_gazebo=name == "gazebo")
