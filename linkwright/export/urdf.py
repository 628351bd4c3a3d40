"""A robot's checked description as plain URDF, which needs no xacro, no ROS packages and no tags of Linkwright's."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.rotations import to_rpy
from linkwright.export.losses import Exported, with_header
from linkwright.export.urdf_losses import NO_BOUND, lacks_mesh, needs_bounds, urdf_losses
from linkwright.robots.description import Joint, Link, Shape
from linkwright.robots.mesh_files import is_missing
from linkwright.scenario import Scenario

_USAGE = "Mesh paths are relative to this file. In PyBullet, load it with URDF_USE_INERTIA_FROM_FILE."


def export_urdf(scenario: Scenario, folder: Path) -> Exported:
    """Return the robot that the engine simulates as a URDF file for `folder`."""
    robot = scenario.engine_robot
    root = Element("robot", name=robot.name)
    colours = dict.fromkeys(shape.rgba for link in robot.links for shape in link.visuals if shape.rgba)
    materials = {colour: f"colour{number}" for number, colour in enumerate(colours, 1)}
    for link in robot.links:
        _add_link(root, link, materials, folder)
    for joint in robot.joints:
        _add_joint(root, joint)
    indent(root)
    return with_header(tostring(root, encoding="unicode"), scenario, _USAGE, list(urdf_losses(scenario)))


def _add(parent: Element, tag: str, **numbers: ArrayLike) -> Element:
    """Add an element whose attributes are numbers or vectors, written with all their digits."""
    return SubElement(parent, tag, {key: " ".join(map(repr, np.ravel(each).tolist())) for key, each in numbers.items()})


def _add_link(root: Element, link: Link, materials: dict[tuple[float, ...], str], folder: Path) -> None:
    """Add a `<link>`. A massless one has an `<inertial>` too, since PyBullet would otherwise give it a kilogram."""
    element = SubElement(root, "link", name=link.name)
    inertial = SubElement(element, "inertial")
    _add(inertial, "origin", xyz=link.com, rpy=np.zeros(3))
    _add(inertial, "mass", value=link.mass)
    entries = zip(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), link.inertia[np.triu_indices(3)], strict=True)
    _add(inertial, "inertia", **dict(entries))
    for shape in _plain_shapes(link.visuals):
        if not lacks_mesh(shape):
            visual = _add_shape(element, "visual", shape, folder)
            if shape.rgba:
                _add(SubElement(visual, "material", name=materials[shape.rgba]), "color", rgba=shape.rgba)
    for shape in _plain_shapes(link.collisions):
        _add_shape(element, "collision", shape, folder)
    if link.contact:
        contact = SubElement(element, "contact")
        for key, value in link.contact:
            _add(contact, key, **({} if key == "friction_anchor" else {"value": value}))


def _plain_shapes(shapes: tuple[Shape, ...]) -> Iterator[Shape]:
    """Yield the shapes, with a cylinder and two spheres in place of each capsule, which URDF 1.0 lacks."""
    for shape in shapes:
        if shape.kind != "capsule":
            yield shape
            continue
        radius, length = shape.size
        yield replace(shape, kind="cylinder")
        for end in (length / 2, -length / 2):
            yield replace(shape, kind="sphere", size=(radius,), xyz=shape.xyz + end * shape.rotation[:, 2])


def _add_shape(link: Element, tag: str, shape: Shape, folder: Path) -> Element:
    element = SubElement(link, tag)
    _add(element, "origin", xyz=shape.xyz, rpy=to_rpy(shape.rotation))
    geometry = SubElement(element, "geometry")
    if shape.kind == "mesh":
        _add(geometry, "mesh", scale=shape.size).set("filename", _mesh_path(shape.file, folder))
    elif shape.kind == "box":
        _add(geometry, "box", size=shape.size)
    else:
        _add(geometry, shape.kind, **dict(zip(("radius", "length"), shape.size, strict=False)))
    return element


def _mesh_path(file: str, folder: Path) -> str:
    """Return a mesh's path from `folder`. That of a missing one stays as it is."""
    if is_missing(file):
        return file
    path = Path(file)
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()


def _add_joint(root: Element, joint: Joint) -> None:
    has_bounds = needs_bounds(joint)
    kind = "continuous" if joint.kind == "revolute" and not has_bounds else joint.kind
    element = SubElement(root, "joint", name=joint.name, type=kind)
    SubElement(element, "parent", link=joint.parent)
    SubElement(element, "child", link=joint.child)
    _add(element, "origin", xyz=joint.xyz, rpy=to_rpy(joint.rotation))
    if kind == "fixed":
        return
    _add(element, "axis", xyz=joint.axis)
    limits = {"effort": joint.effort, "velocity": joint.speed}
    limits = {key: value if math.isfinite(value) else 0.0 for key, value in limits.items()}
    if has_bounds:
        lower, upper = np.nan_to_num([joint.lower, joint.upper], posinf=NO_BOUND, neginf=-NO_BOUND)
        _add(element, "limit", lower=lower, upper=upper, **limits)
    elif any(limits.values()):
        _add(element, "limit", **limits)
    if joint.damping or joint.friction:
        _add(element, "dynamics", damping=joint.damping, friction=joint.friction)
    if mimic := joint.mimic:
        _add(element, "mimic", multiplier=mimic.multiplier, offset=mimic.offset).set("joint", mimic.leader)
