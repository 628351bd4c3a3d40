"""Reading a robot file into a `Robot`."""

import copy
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import numpy as np
import urchin

from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError, unknown
from linkwright.robots.checks import CONTACT, check_elements, check_tree
from linkwright.robots.description import Joint, Link, Mimic, Robot, Shape
from linkwright.robots.expand import expand
from linkwright.robots.inertia import with_possible_inertias
from linkwright.robots.loops import with_both_axes
from linkwright.robots.tags import read_tags

_MASSLESS = '<inertial><mass value="0"/><inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/></inertial>'


def load_robot(path: Path, arguments: Mapping[str, Any] | None = None, repair_inertia: bool = False) -> Robot:
    """Read a URDF or xacro file, with xacro `arguments`."""
    urdf, used = expand(path, arguments or {})
    try:
        return replace(parse_robot(urdf, repair_inertia), arguments=tuple(used.items()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_robot(urdf: str, repair_inertia: bool = False) -> Robot:
    """Read plain URDF text, in which any xacro has been expanded."""
    root = ElementTree.fromstring(urdf)
    skipped = check_elements(root)
    notes = (f"skipped {', '.join(skipped)}, which URDF does not define",) if skipped else ()
    link_order = check_tree(root)
    mimics = _read_mimics(root)
    parsed = _read_with_urchin(root)
    joints_by_child = {joint.child: joint for joint in parsed.joints}
    joints = tuple(_convert_joint(joints_by_child[name], mimics) for name in link_order[1:])
    link_elements = {link.attrib["name"]: link for link in root.findall("link")}
    links = tuple(_convert_link(parsed.link_map[name], link_elements[name]) for name in link_order)
    tags = read_tags(root, link_order, [joint.name for joint in joints if joint.kind != "fixed"])
    robot = Robot(root.get("name", "robot"), links, joints, tags, urdf, notes=notes)
    return with_both_axes(with_possible_inertias(robot, repair_inertia))


def _read_with_urchin(root: ElementTree.Element) -> urchin.URDF:
    """Parse a copy of the links, joints and materials with urchin, after filling in the defaults that it requires."""
    tree = copy.deepcopy(root)
    tree[:] = [element for element in tree if element.tag in ("link", "joint", "material")]
    for material in tree.iter("material"):
        material[:] = material.findall("color")
    for number, material in enumerate(tree.findall("link/visual/material[color]")):
        material.set("name", f"inline colour {number}")  # urchin lets the first colour of a name override the rest
    for mesh in tree.findall("link/*/geometry/mesh"):
        mesh.set("filename", quote(mesh.attrib["filename"], safe=""))  # or urchin would search for packages itself
    for link in tree.findall("link"):
        if link.find("inertial") is None:
            link.append(ElementTree.fromstring(_MASSLESS))  # urchin would give it 1 kg
    for joint in tree.findall("joint"):
        where = f"joint '{joint.attrib['name']}'"
        kind = joint.attrib["type"]
        joint[:] = [part for part in joint if part.tag in ("origin", "parent", "child", "axis", "limit", "dynamics")]
        for axis in joint.findall("axis"):
            direction = np.array(axis.attrib["xyz"].split(), dtype=float)
            if kind != "fixed" and not direction.any():
                raise InputError(f"{where} <axis>: xyz is zero; give a direction")
            axis.set("xyz", " ".join(map(str, direction / (np.linalg.norm(direction) or 1))))
        if kind in ("revolute", "prismatic") and joint.find("limit") is None:
            raise InputError(f'{where}: a {kind} joint needs <limit lower="…" upper="…"/>; add it, or use continuous')
        for limit in joint.findall("limit"):
            limit.attrib = {"lower": "0", "upper": "0", "effort": "0", "velocity": "0"} | limit.attrib
    stream = io.BytesIO(ElementTree.tostring(tree, encoding="utf-8"))
    stream.name = "robot.urdf"
    return urchin.URDF.load(stream, lazy_load_meshes=True)


def _read_mimics(root: ElementTree.Element) -> dict[str, Mimic]:
    """Return the mimic relations by joint name, with each chain followed through to a joint that mimics no other."""
    moving = {joint.attrib["name"]: joint for joint in root.findall("joint") if joint.attrib["type"] != "fixed"}
    mimics = {}
    for name in moving:
        mimic = Mimic(name, multiplier=1.0, offset=0.0)
        seen = {name}
        while (element := moving[mimic.leader].find("mimic")) is not None:
            leader = element.attrib["joint"]
            if leader not in moving:
                raise InputError(f"joint '{mimic.leader}' <mimic>: {unknown('moving joint', leader, moving)}")
            if leader in seen:
                raise InputError(f"joint '{name}' <mimic>: the joints mimic each other in a cycle; remove one <mimic>")
            multiplier = float(element.get("multiplier", 1))
            offset = float(element.get("offset", 0))
            mimic = Mimic(leader, mimic.multiplier * multiplier, mimic.offset + mimic.multiplier * offset)
            mimics[name] = mimic
            seen.add(leader)
    return mimics


def _convert_joint(source: urchin.Joint, mimics: Mapping[str, Mimic]) -> Joint:
    """Convert one of urchin's joints. Limits and dynamics that the file does not give keep their defaults."""
    values: dict[str, Any] = {"mimic": mimics.get(source.name)}
    if source.limit is not None and source.joint_type != "fixed":
        # Exporters write 0 for an effort or speed they were not given.
        values |= {"effort": source.limit.effort or np.inf, "speed": source.limit.velocity or np.inf}
        if source.joint_type != "continuous":
            if source.limit.lower > source.limit.upper:
                raise InputError(f"joint '{source.name}' <limit>: lower is above upper; swap them")
            values |= {"lower": source.limit.lower, "upper": source.limit.upper}
    if source.dynamics is not None:
        values |= {"damping": source.dynamics.damping or 0.0, "friction": source.dynamics.friction or 0.0}
    xyz, rotation = _split_transform(source.origin)
    axis = frozen(source.axis)
    return Joint(source.name, source.joint_type, source.parent, source.child, xyz, rotation, axis, **values)


def _convert_link(source: urchin.Link, element: ElementTree.Element) -> Link:
    """Convert one of urchin's links. Its XML `element` gives PyBullet's <contact> values, which urchin ignores."""
    visuals = tuple(map(_convert_shape, source.visuals))
    collisions = tuple(map(_convert_shape, source.collisions))
    contact = []
    for part in element.findall("contact/*"):
        if part.tag in CONTACT:
            contact.append((part.tag, float(part.attrib["value"])))
        elif part.tag == "friction_anchor":  # a flag, which has no value
            contact.append((part.tag, 1.0))

    origin = source.inertial.origin
    centre_of_mass = frozen(origin[:3, 3])
    inertial_axes = origin[:3, :3]
    inertia = inertial_axes @ source.inertial.inertia @ inertial_axes.T  # in the link's axes
    symmetric_inertia = frozen((inertia + inertia.T) / 2)
    mass = source.inertial.mass
    return Link(source.name, mass, centre_of_mass, symmetric_inertia, visuals, collisions, tuple(contact))


def _convert_shape(source: urchin.Visual | urchin.Collision) -> Shape:
    """Convert one of urchin's visual or collision geometries."""
    geometry = source.geometry
    file = ""
    if geometry.box is not None:
        kind = "box"
        size = geometry.box.size
    elif geometry.cylinder is not None:
        kind = "cylinder"
        size = (geometry.cylinder.radius, geometry.cylinder.length)
    elif geometry.sphere is not None:
        kind = "sphere"
        size = (geometry.sphere.radius,)
    else:
        kind = "mesh"
        size = (1, 1, 1) if geometry.mesh.scale is None else geometry.mesh.scale
        file = unquote(geometry.mesh.filename)
    material = getattr(source, "material", None)  # only a visual can have one
    colour = getattr(material, "color", None)
    rgba = None if colour is None else tuple(map(float, colour))
    xyz, rotation = _split_transform(source.origin)
    return Shape(kind, tuple(map(float, size)), xyz, rotation, file, rgba)


def _split_transform(transform: Array) -> tuple[Array, Array]:
    """Return read-only copies of the translation and the rotation matrix of a 4×4 homogeneous transform."""
    return frozen(transform[:3, 3]), frozen(transform[:3, :3])
