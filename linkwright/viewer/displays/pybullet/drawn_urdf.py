"""Writes and loads the URDF from which PyBullet draws a robot, with mesh files of Linkwright's own making."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.rotations import to_rpy
from linkwright.robots.description import Joint, Shape
from linkwright.robots.mesh_files import Surface
from linkwright.sim.backends.pybullet.client import Client, silenced

_MESH_SIZE = 1000.0  # in the files; PyBullet does not light a triangle whose area is small in absolute numbers
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


class DrawnLink(NamedTuple):
    """A link that is only drawn."""

    name: str
    joint: Joint | None
    """The joint that carries it, or None for the root."""
    items: Sequence[Shape | Surface]
    """Its boxes, cylinders and spheres, and the surfaces of its meshes, all in its own frame."""


def load_drawn(client: Client, links: Sequence[DrawnLink], scale: float) -> int:
    """Load links at `scale` times their size, and return the id of the body. They are named `link<i>`, in order."""
    names = {link.name: f"link{number}" for number, link in enumerate(links)}
    root = Element("robot", name="robot")
    with tempfile.TemporaryDirectory() as folder:
        for link in links:
            name = names[link.name]
            element = SubElement(root, "link", name=name)
            inertial = SubElement(element, "inertial")
            _add_element(inertial, "mass", value=1.0)
            _add_element(inertial, "inertia", ixx=1.0, iyy=1.0, izz=1.0, ixy=0, ixz=0, iyz=0)
            for number, item in enumerate(link.items):
                _add_visual(element, item, Path(folder) / f"{name}_{number}")
            if link.joint:
                _add_joint(root, link.joint, names[link.joint.parent], name)
        indent(root)  # PyBullet cuts lines longer than 8 kB, even inside a number
        path = Path(folder) / "robot.urdf"
        path.write_bytes(tostring(root))
        client.setPhysicsEngineParameter(enableFileCaching=0)  # it would keep every file for the life of the process
        with silenced():
            return client.loadURDF(str(path), globalScaling=scale)


def _add_element(parent: Element, tag: str, **numbers: ArrayLike) -> Element:
    """Add an XML element whose attributes are numbers or vectors, written with all their digits."""
    attributes = {key: " ".join(map(repr, np.ravel(value).tolist())) for key, value in numbers.items()}
    return SubElement(parent, tag, attributes)


def _add_visual(link: Element, item: Shape | Surface, stem: Path) -> None:
    """Add a <visual>. The files that it needs are written to `stem`, each with its suffix."""
    visual = SubElement(link, "visual")
    geometry = SubElement(visual, "geometry")
    if isinstance(item, Surface):
        centre = item.vertices.mean(axis=0)
        unit = float(np.ptp(item.vertices, axis=0).max()) / _MESH_SIZE or 1.0
        surface = item.transformed(np.eye(3) / unit, -centre / unit)
        path = _write_stl(surface, stem) if surface.texture is None else _write_obj(surface, stem)
        _add_element(visual, "origin", xyz=centre)
        _add_element(geometry, "mesh", scale=[unit] * 3).set("filename", path.name)
    else:
        _add_element(visual, "origin", xyz=item.xyz, rpy=to_rpy(item.rotation))
        if item.kind == "box":
            _add_element(geometry, "box", size=item.size)
        else:
            _add_element(geometry, item.kind, **dict(zip(("radius", "length"), item.size, strict=False)))
    if item.rgba:
        _add_element(SubElement(visual, "material", name=stem.name), "color", rgba=item.rgba)


def _write_stl(surface: Surface, stem: Path) -> Path:
    """Write a surface as a binary STL file, and return its path."""
    corners = surface.vertices[surface.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    triangles = np.zeros(len(corners), _STL_TRIANGLE)
    triangles["corners"] = corners
    triangles["normal"] = normals / np.where(lengths > 0, lengths, 1.0)
    path = stem.with_suffix(".stl")
    path.write_bytes(bytes(80) + len(triangles).to_bytes(4, "little") + triangles.tobytes())
    return path


def _write_obj(surface: Surface, stem: Path) -> Path:
    """Write a textured surface as an OBJ file with its material and image, and return its path."""
    assert surface.texture is not None and surface.uv is not None
    with suppress(OSError):  # an image that is cut short is left out
        surface.texture.convert("RGB").save(stem.with_suffix(".bmp"))
    stem.with_suffix(".mtl").write_text(f"newmtl texture\nKd 1 1 1\nmap_Kd {stem.name}.bmp\n")
    lines = [f"mtllib {stem.name}.mtl", "usemtl texture"]
    lines += [f"v {x:.4f} {y:.4f} {z:.4f}" for x, y, z in surface.vertices.tolist()]
    lines += [f"vt {u:.6f} {v:.6f}" for u, v in np.nan_to_num(surface.uv).tolist()]
    lines += [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in (surface.faces + 1).tolist()]
    path = stem.with_suffix(".obj")
    path.write_text("\n".join(lines) + "\n")
    return path


def _add_joint(root: Element, joint: Joint, parent: str, child: str) -> None:
    element = SubElement(root, "joint", name=child, type="continuous" if joint.kind == "revolute" else joint.kind)
    SubElement(element, "parent", link=parent)
    SubElement(element, "child", link=child)
    _add_element(element, "origin", xyz=joint.xyz, rpy=to_rpy(joint.rotation))
    if joint.kind != "fixed":
        _add_element(element, "axis", xyz=joint.axis)
    if joint.kind == "prismatic":
        _add_element(element, "limit", lower=1.0, upper=-1.0, effort=0, velocity=0)  # an empty range means no limit
