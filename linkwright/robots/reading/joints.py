"""Converting a URDF's `<joint>` elements, with the scenario's values in place of the file's."""

import math
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement

from linkwright.core.arrays import frozen
from linkwright.core.errors import unknown
from linkwright.robots.description import Joint, Mimic
from linkwright.robots.findings import Findings
from linkwright.robots.reading.numbers import number, pose, vector
from linkwright.robots.reading.options import JointConfig
from linkwright.robots.reading.tree import end_of

_TYPES = ("revolute", "continuous", "prismatic", "fixed", "planar", "floating")
_WITHOUT_A_POSITION = ("fixed", "planar", "floating")
_ELEMENT_OF_KEY = dict.fromkeys(("lower", "upper", "effort", "velocity"), "limit")
_ELEMENT_OF_KEY |= dict.fromkeys(("damping", "friction"), "dynamics")


def override_joints(robot: Element, pending: dict[str, JointConfig], findings: Findings) -> None:
    """Write the scenario's values into the joints that `robot` has, and remove those joints from `pending`."""
    for joint in robot.findall("joint[@name]"):
        name = joint.attrib["name"]
        if name not in pending:
            continue
        values = pending.pop(name).model_dump(exclude_none=True)
        given_type = values.pop("type", None)
        kind = given_type or joint.get("type", "")
        has_bounds = bool(values.keys() & {"lower", "upper"})
        if values and kind in _WITHOUT_A_POSITION:
            findings.problem(f"joints.{name}", f"a {kind} joint has no {min(values)}; set its type, or remove the key")
        elif has_bounds and given_type == "continuous":
            findings.problem(f"joints.{name}", "a continuous joint has no lower or upper; remove those or the type")
        elif has_bounds and (joint.get("type") in ("continuous", "fixed") or joint.find("limit") is None):
            kind = "revolute" if kind == "continuous" else kind
            values = {"lower": -math.inf, "upper": math.inf} | values
        joint.set("type", kind)
        spring: dict[str, float] = {key: values.pop(key) for key in ("stiffness", "rest") if key in values}
        if spring and kind not in _WITHOUT_A_POSITION:
            _override_spring(robot, name, spring, findings)
        for key, value in values.items():
            tag = _ELEMENT_OF_KEY[key]
            for element in joint.findall(tag) or [SubElement(joint, tag)]:
                element.set(key, repr(value))


def _override_spring(robot: Element, joint: str, values: Mapping[str, float], findings: Findings) -> None:
    """Write a stiffness or a rest position into the joint's `spring` tag, which is added if there is none."""
    springs = [tag for tag in robot.findall("linkwright/spring") if tag.get("joint") == joint]
    if len(springs) > 1:
        findings.problem(f"joints.{joint}.{min(values)}", "the joint has several <spring> tags; merge them into one")
    elif not (springs or "stiffness" in values):
        findings.problem(f"joints.{joint}.rest", f"the joint has no spring; set joints.{joint}.stiffness too")
    else:
        spring = springs[0] if springs else SubElement(SubElement(robot, "linkwright"), "spring", joint=joint)
        spring.attrib |= {key: repr(value) for key, value in values.items()}


def read_joint(element: Element, mimic: Mimic | None, findings: Findings) -> Joint:
    """Convert a `<joint>` whose numbers have been checked. If its values conflict, record the problems."""
    name = element.attrib["name"]
    kind = element.attrib["type"]
    where = f"joint '{name}'"
    if kind not in _TYPES:
        findings.problem(where, unknown("or unsupported type", kind, _TYPES))
    direction = vector(element.find("axis"), "xyz", (1, 0, 0))
    if not direction.any():
        findings.problem(f"{where} <axis>", "xyz is zero; give a direction")
    axis = frozen(direction / (math.hypot(*direction) or 1))
    limit = element.find("limit")
    dynamics = element.find("dynamics")
    lower, upper = _position_limits(element, findings) if kind in ("revolute", "prismatic") else (-math.inf, math.inf)
    # Exporters write 0 or −1 for an effort or a speed that they were not given.
    effort, speed = (max(number(limit, key), 0.0) or math.inf for key in ("effort", "velocity"))
    return Joint(
        name,
        kind,  # type: ignore[arg-type]
        end_of(element, "parent"),
        end_of(element, "child"),
        *pose(element.find("origin")),
        axis,
        lower=lower,
        upper=upper,
        effort=effort,
        speed=speed,
        damping=number(dynamics, "damping"),
        friction=number(dynamics, "friction"),
        mimic=mimic,
    )


def _position_limits(joint: Element, findings: Findings) -> tuple[float, float]:
    name = joint.attrib["name"]
    kind = joint.attrib["type"]
    limit = joint.find("limit")
    lower, upper = number(limit, "lower"), number(limit, "upper")
    remedy = "set joints.NAME.lower and joints.NAME.upper"
    if kind == "revolute":
        remedy += ', or joints.NAME.type = "continuous"'
    if limit is None:
        text = f'a {kind} joint needs <limit lower="…" upper="…"/>; add it, or {remedy}'
        findings.problem(f"joint '{name}'", text.replace("NAME", name))
    elif lower > upper:
        findings.problem(
            f"joint '{name}' <limit>", f"lower is above upper; swap them, or {remedy.replace('NAME', name)}"
        )
    elif lower == upper:
        text = f"holds {{places}} still, since <limit> has equal lower and upper, or neither; to free a joint, {remedy}"
        findings.note(text, f"joint '{name}'")
    return lower, upper


def read_mimics(joints: Mapping[str, Element], broken: set[Element], findings: Findings) -> dict[str, Mimic]:
    """Return the mimic relations by joint name, with each chain followed through to a joint that mimics no other."""
    moving = {name: joint for name, joint in joints.items() if joint.get("type") != "fixed"}
    mimics = {}
    for name in moving:
        mimic = Mimic(name, multiplier=1.0, offset=0.0)
        seen = {name}
        while moving[mimic.leader] not in broken and (element := moving[mimic.leader].find("mimic")) is not None:
            leader = element.attrib["joint"]
            if leader not in moving:
                findings.problem(f"joint '{mimic.leader}' <mimic>", unknown("moving joint", leader, moving))
                break
            if leader in seen:
                findings.problem(
                    f"joint '{name}' <mimic>", "the joints mimic each other in a cycle; remove one <mimic>"
                )
                break
            multiplier = number(element, "multiplier", 1.0)
            offset = number(element, "offset")
            mimic = Mimic(leader, mimic.multiplier * multiplier, mimic.offset + mimic.multiplier * offset)
            mimics[name] = mimic
            seen.add(leader)
    return mimics
