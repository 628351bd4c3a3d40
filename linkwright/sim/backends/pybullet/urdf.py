"""Writes and loads the URDF that PyBullet is given.

It is written from the checked description of the robot, so it holds nothing that PyBullet would misread.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import to_rpy
from linkwright.robots.description import Joint, Link, Robot, Shape
from linkwright.robots.ground import require_mesh
from linkwright.sim.backends.pybullet.client import Client, silenced
from linkwright.sim.backends.pybullet.fields import JOINT_CHILD_NAME
from linkwright.sim.backends.pybullet.units import SI, Units

MAX_JOINTS = 127
"""The most joints, fixed ones included, that a body can have in PyBullet."""


@dataclass(frozen=True, eq=False)
class Probe:
    """A massless link that is fixed to `link`, at `xyz` (in metres) and with `rotation` in that link's frame.

    PyBullet reports states, applies forces and orients friction in a link's principal-inertia frame. For a probe that
    is the frame asked for, whatever the inertia of the link it sits on.
    """

    link: str
    xyz: Sequence[float] | Array
    rotation: Array = field(default_factory=lambda: np.eye(3))
    collisions: tuple[Shape, ...] = ()
    first: bool = False
    """Whether PyBullet numbers it before all other links."""


def principal_inertia(link: Link) -> tuple[Array, Array]:
    """Return a link's principal moments of inertia, and its principal axes as the columns of a rotation matrix.

    The moments are nudged inside the triangle inequality, because PyBullet zeroes moments that violate it.
    """
    if np.count_nonzero(link.inertia - np.diag(np.diag(link.inertia))) == 0:
        moments, axes = np.diag(link.inertia), np.eye(3)
    else:
        moments, axes = np.linalg.eigh(link.inertia)
        axes = axes * np.sign(np.linalg.det(axes))
    shortfall = max(0.0, 2 * moments.max() - moments.sum())
    return moments + shortfall + 1e-12 * moments.max(), axes


def engine_urdf(robot: Robot, probes: Sequence[Probe], drawn: bool = False, units: Units = SI) -> bytes:
    """Return the URDF text of a robot and its probes, in `units`. Visuals are included only if `drawn`.

    Links are named `link<i>`, counting through `robot.links` and then the probes. Joints have no limits here, because
    `JointStops` enforces them.

    Raises:
        InputError: There are more joints and probes than PyBullet can hold, or a mesh is missing.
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
        visuals = link.visuals if drawn else ()
        for shape in (*link.collisions, *visuals):
            if shape.kind == "mesh":
                require_mesh(shape)
        # PyBullet welds a root of mass 0 to the world.
        least_mass = 1e-15 * robot.mass if link is robot.links[0] else 0.0
        mass = link.mass or least_mass
        # A lone shape exactly on the centre of mass is stored differently, and its closest points come back swapped.
        nudge = np.array([1e-14 * units.length, 0, 0])
        collisions = [replace(shape, xyz=shape.xyz + nudge) for shape in link.collisions]
        moments, axes = principal_inertia(link)
        _add_link(root, names[link.name], mass, link.com, moments, axes, collisions, visuals, units)
        if link.contact:
            contact = SubElement(root[-1], "contact")
            for key, value in link.contact:
                _add_element(contact, key, value=value / contact_units.get(key, 1.0))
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
    """Load the text from `engine_urdf`, and return the id of the body.

    `name` is the robot's, for error messages. The `options` are those of PyBullet's `loadURDF`.
    """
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
    """Map the number in each link's name to PyBullet's index of that link and of its joint. The root is left out."""
    indices = {}
    for index in range(client.getNumJoints(body)):
        name = client.getJointInfo(body, index)[JOINT_CHILD_NAME]
        indices[int(name.removeprefix(b"link"))] = index
    return indices


def _add_element(parent: Element, tag: str, **numbers: ArrayLike) -> Element:
    """Add an XML element whose attributes are numbers or vectors, written with all their digits."""
    attributes = {key: " ".join(map(repr, np.ravel(value).tolist())) for key, value in numbers.items()}
    return SubElement(parent, tag, attributes)


def _add_link(
    root: Element,
    name: str,
    mass: float,
    com: Array,
    moments: Array,
    axes: Array,
    collisions: Sequence[Shape],
    visuals: Sequence[Shape],
    units: Units,
) -> None:
    link = SubElement(root, "link", name=name)
    inertial = SubElement(link, "inertial")  # without one PyBullet assumes 1 kg
    _add_element(inertial, "origin", xyz=com / units.length, rpy=to_rpy(axes))
    _add_element(inertial, "mass", value=mass / units.mass)
    moments = moments / units.torque
    _add_element(inertial, "inertia", ixx=moments[0], iyy=moments[1], izz=moments[2], ixy=0, ixz=0, iyz=0)
    for tag, shapes in (("collision", collisions), ("visual", visuals)):
        for number, shape in enumerate(shapes):
            element = SubElement(link, tag)
            _add_element(element, "origin", xyz=shape.xyz / units.length, rpy=to_rpy(shape.rotation))
            geometry = SubElement(element, "geometry")
            size = np.divide(shape.size, units.length)
            if shape.kind == "mesh":
                _add_element(geometry, "mesh", scale=size).set("filename", shape.file)
            elif shape.kind == "box":
                _add_element(geometry, "box", size=size)
            else:
                _add_element(geometry, shape.kind, **dict(zip(("radius", "length"), size, strict=False)))
            if shape.rgba:
                _add_element(SubElement(element, "material", name=f"{name}.{number}"), "color", rgba=shape.rgba)


def _add_joint(root: Element, joint: Joint, parent: str, child: str, units: Units) -> None:
    element = SubElement(root, "joint", name=child, type="continuous" if joint.kind == "revolute" else joint.kind)
    SubElement(element, "parent", link=parent)
    SubElement(element, "child", link=child)
    _add_element(element, "origin", xyz=joint.xyz / units.length, rpy=to_rpy(joint.rotation))
    if joint.kind != "fixed":
        _add_element(element, "axis", xyz=joint.axis)
        damping_unit = units.mass if joint.kind == "prismatic" else units.torque
        _add_element(element, "dynamics", damping=joint.damping / damping_unit)
    if joint.kind == "prismatic":
        _add_element(element, "limit", lower=1.0, upper=-1.0, effort=0, velocity=0)  # an empty range means no limit
