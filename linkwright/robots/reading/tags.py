"""Reading the tags in a robot file's `<linkwright>` element, which add what URDF lacks, such as wheels and drag."""

from collections.abc import Collection
from xml.etree.ElementTree import Element

from linkwright.core.config import parse
from linkwright.core.errors import InputError, unknown
from linkwright.elements import BUILTINS, Load
from linkwright.elements.base import BuiltinElement
from linkwright.robots.actuator import Actuator
from linkwright.robots.description import Robot
from linkwright.robots.findings import Findings

TAGS = {
    name: [kind for kind in BUILTINS if kind.tag == name]
    for name in dict.fromkeys(kind.tag for kind in BUILTINS if kind is not Load)
}
"""The classes that each tag can stand for. Its attributes decide among them."""

_ACTUATOR = "actuator"  # the one tag that is no force or constraint


def _class_of(element: Element) -> type[BuiltinElement]:
    """Return the class for this tag that declares most of the element's attributes."""
    return max(TAGS[element.tag], key=lambda kind: len(kind.model_fields.keys() & element.attrib.keys()))


def read_tags(
    robot: Element, links: Collection[str], joints: Collection[str], findings: Findings
) -> tuple[BuiltinElement, ...]:
    """Read every tag in file order, and check the names that it mentions against `links` and the moving `joints`."""
    if robot.findall("./*//linkwright"):
        findings.problem("", "<linkwright> is inside another element; move it directly under <robot>")
    if any(element.attrib for element in robot.findall("linkwright")):
        findings.problem("<linkwright>", "takes no attributes; move them to the tags inside it")
    # The attributes that name a part of the robot, with the kind of part and the names that exist.
    references = {"link": ("link", links), "to_link": ("link", links), "joint": ("joint", joints)}
    tags = []
    for number, element in enumerate(robot.findall("linkwright/*"), start=1):
        where = f"<linkwright> entry {number}, <{element.tag}>"
        if element.tag not in (*TAGS, _ACTUATOR):
            findings.problem(where, unknown("tag", element.tag, [*TAGS, _ACTUATOR]))
        elif len(element):
            findings.problem(where, f"holds <{element[0].tag}>; write its values as attributes")
        elif element.tag != _ACTUATOR:
            try:
                tags.append(parse(_class_of(element), element.attrib))
            except InputError as error:
                findings.problem(where, str(error))
        for key, (kind, names) in references.items():
            if key in element.attrib and element.attrib[key] not in names:
                findings.problem(f"{where}: {key}", unknown(kind, element.attrib[key], names))
    return tuple(tags)


def read_actuators(root: Element, robot: Robot, findings: Findings) -> tuple[tuple[str, Actuator], ...]:
    """Read the `actuator` tags, whose joints `read_tags` has checked, and return them in the order of the joints."""
    actuators: dict[str, Actuator] = {}
    for element in root.findall(f"linkwright/{_ACTUATOR}"):
        keys = dict(element.attrib)
        name = keys.pop("joint", None)
        where = f"<{_ACTUATOR}> of joint '{name}'"
        if name is None:
            findings.problem(f"<{_ACTUATOR}>", "has no joint; name the joint that it drives")
        elif name in actuators:
            findings.problem(where, "is given twice; remove one")
        elif name not in robot.independent:
            findings.problem(where, "this joint mimics another; give that one the actuator")
        else:
            try:
                actuators[name] = parse(Actuator, keys).require_complete()
            except InputError as error:
                findings.problem(where, str(error))
    return tuple((name, actuators[name]) for name in robot.joint_names if name in actuators)
