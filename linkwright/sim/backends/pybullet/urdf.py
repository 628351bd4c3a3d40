"""The URDF that PyBullet is given: written from the checked description, so that it holds nothing PyBullet misreads."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import to_rpy
from linkwright.robots.description import Joint, Link, Robot, Shape
from linkwright.robots.ground import require_mesh
from linkwright.sim.backends.pybullet.client import Client, silenced
from linkwright.sim.backends.pybullet.units import SI, Units

MAX_JOINTS = 127


@dataclass(frozen=True, eq=False)
class Probe:
    """A massless link fixed to `link`.

    PyBullet reports states, applies forces and turns friction in a link's principal-inertia frame. For a probe that
    is the frame asked for, whatever the inertia of the link it sits on.
    """

    link: str
    xyz: Sequence[float] | Array
    rotation: Array = field(default_factory=lambda: np.eye(3))
    collisions: tuple[Shape, ...] = ()
    first: bool = False
    """Whether PyBullet numbers it before all other links."""


def principal(link: Link) -> tuple[Array, Array]:
    """Principal moments and axes, nudged inside the triangle inequality: PyBullet zeroes moments that miss it."""
    if np.count_nonzero(link.inertia - np.diag(np.diag(link.inertia))) == 0:
        moments, axes = np.diag(link.inertia), np.eye(3)
    else:
        moments, axes = np.linalg.eigh(link.inertia)
        axes = axes * np.sign(np.linalg.det(axes))
    shortfall = max(0.0, 2 * moments.max() - moments.sum())
    return moments + shortfall + 1e-12 * moments.max(), axes


def engine_urdf(robot: Robot, probes: Sequence[Probe], drawn: bool = False, units: Units = SI) -> bytes:
    """Links are named `link<i>` after `robot.links`, then the probes. Visuals are included only if `drawn`.

    Joints have no limits here; `Stops` stands in for them.
    """
    if len(robot.joints) + len(probes) > MAX_JOINTS:
        raise InputError(
            f"robot '{robot.name}': {len(robot.joints)} joints and {len(probes)} frames for tags and loads are more "
            f"than the {MAX_JOINTS} that PyBullet can hold; remove some, such as fixed links that carry nothing"
        )
    names = {name: f"link{index}" for index, name in enumerate(robot.link_names)}
    contact_units = dict.fromkeys(("stiffness", "damping"), units.mass)
    contact_units |= dict.fromkeys(("rolling_friction", "spinning_friction"), units.length)
    root = Element("robot", name="robot")
    for link in robot.links:
        shown = link.visuals if drawn else ()
        for shape in (*link.collisions, *shown):
            if shape.kind == "mesh":
                require_mesh(shape)
        # PyBullet welds a root of mass 0 to the world.
        mass = link.mass or (1e-15 * robot.mass if link is robot.links[0] else 0.0)
        # A lone shape exactly on the centre of mass is stored differently, and its closest points come back swapped.
        solids = [replace(shape, xyz=shape.xyz + np.array([1e-14 * units.length, 0, 0])) for shape in link.collisions]
        _add_link(root, names[link.name], mass, link.com, *principal(link), solids, shown, units)
        if link.contact:
            contact = SubElement(root[-1], "contact")
            for key, value in link.contact:
                _add(contact, key, value=value / contact_units.get(key, 1.0))
    for joint in robot.joints:
        _add_joint(root, joint, names[joint.parent], names[joint.child], units)
    for index, probe in enumerate(probes, start=len(robot.links)):
        _add_link(root, f"link{index}", 0.0, np.zeros(3), np.zeros(3), np.eye(3), probe.collisions, (), units)
        weld = Joint("", "fixed", "", "", np.asarray(probe.xyz), probe.rotation, np.zeros(3))
        _add_joint(root, weld, names[probe.link], f"link{index}", units)
        if probe.first:
            root[:] = [root[-1], *root[:-1]]
    indent(root)  # PyBullet cuts lines longer than 8 kB, even inside a number
    return tostring(root)


def load_urdf(client: Client, urdf: bytes, name: str, **options: Any) -> int:
    flags = client.URDF_USE_INERTIA_FROM_FILE | client.URDF_USE_IMPLICIT_CYLINDER
    with tempfile.TemporaryDirectory() as folder, silenced():
        path = Path(folder) / "robot.urdf"
        path.write_bytes(urdf)
        try:
            return client.loadURDF(str(path), flags=flags, **options)
        except client.error as error:
            raise InputError(
                f"robot '{name}': PyBullet cannot read one of its meshes; use STL, OBJ or DAE files"
            ) from error


def link_indices(client: Client, body: int) -> dict[int, int]:
    """From the numbers in the links' names to PyBullet's own. It numbers each joint like its child link."""
    return {int(client.getJointInfo(body, i)[12].removeprefix(b"link")): i for i in range(client.getNumJoints(body))}


def _add(parent: Element, tag: str, **numbers: Any) -> Element:
    return SubElement(parent, tag, {k: " ".join(map(repr, np.ravel(v).tolist())) for k, v in numbers.items()})


def _add_link(
    root: Element,
    name: str,
    mass: float,
    com: Array,
    moments: Array,
    axes: Array,
    collisions: Sequence[Shape],
    shown: Sequence[Shape],
    units: Units,
) -> None:
    link = SubElement(root, "link", name=name)
    inertial = SubElement(link, "inertial")  # without one PyBullet assumes 1 kg
    _add(inertial, "origin", xyz=com / units.length, rpy=to_rpy(axes))
    _add(inertial, "mass", value=mass / units.mass)
    moments = moments / units.torque
    _add(inertial, "inertia", ixx=moments[0], iyy=moments[1], izz=moments[2], ixy=0, ixz=0, iyz=0)
    for tag, shapes in (("collision", collisions), ("visual", shown)):
        for number, shape in enumerate(shapes):
            element = SubElement(link, tag)
            _add(element, "origin", xyz=shape.xyz / units.length, rpy=to_rpy(shape.rotation))
            geometry = SubElement(element, "geometry")
            size = np.divide(shape.size, units.length)
            if shape.kind == "mesh":
                _add(geometry, "mesh", scale=size).set("filename", shape.file)
            elif shape.kind == "box":
                _add(geometry, "box", size=size)
            else:
                _add(geometry, shape.kind, **dict(zip(("radius", "length"), size, strict=False)))
            if shape.rgba:
                _add(SubElement(element, "material", name=f"{name}.{number}"), "color", rgba=shape.rgba)


def _add_joint(root: Element, joint: Joint, parent: str, child: str, units: Units) -> None:
    element = SubElement(root, "joint", name=child, type="continuous" if joint.kind == "revolute" else joint.kind)
    SubElement(element, "parent", link=parent)
    SubElement(element, "child", link=child)
    _add(element, "origin", xyz=joint.xyz / units.length, rpy=to_rpy(joint.rotation))
    if joint.kind != "fixed":
        _add(element, "axis", xyz=joint.axis)
        _add(element, "dynamics", damping=joint.damping / (units.mass if joint.kind == "prismatic" else units.torque))
    if joint.kind == "prismatic":
        _add(element, "limit", lower=1.0, upper=-1.0, effort=0, velocity=0)  # an empty range means no limit
