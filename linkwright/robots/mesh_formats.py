"""Loads the content of a mesh file with trimesh, around the cases that trimesh would misread without an error."""

from __future__ import annotations

import logging
import re
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.files import read_bytes

if TYPE_CHECKING:
    import trimesh

# Without a handler, Python would print trimesh's traceback for each missing texture.
logging.getLogger("trimesh").addHandler(logging.NullHandler())

SUFFIXES = (".stl", ".obj", ".dae", ".ply", ".glb", ".gltf", ".off")
"""The formats that are read, in upper or lower case."""

_STL_HEADER_BYTES = 84  # the last four hold the number of triangles
_STL_TRIANGLE_BYTES = 50
_COLLADA_GEOMETRY = {"asset", "library_geometries", "library_nodes", "library_visual_scenes", "scene"}
_COLLADA_DECORATION = {"bind_material", "instance_camera", "instance_light", "extra"}


class PlacedMesh(NamedTuple):
    """One of the meshes in a file."""

    mesh: trimesh.Trimesh
    transform: Array
    """The 4 × 4 matrix from the mesh's vertices to the file's frame, in metres."""
    part: int = 0
    """The number of its object in an OBJ file. A file in any other format is one part."""


class _Neighbours:
    """Gives trimesh the files that a mesh names, such as materials and textures, also from a folder above its own."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str) -> bytes:
        path = self._folder / name.strip().replace("\\", "/")
        if not path.is_file():
            raise FileNotFoundError(f"it needs '{path}', which is missing")
        return read_bytes(path)

    __getitem__ = get


def load_meshes(content: bytes, path: Path) -> list[PlacedMesh]:
    """Return the triangle meshes in the `content` of the file at `path`.

    Raises:
        Exception: The content is not valid. Each of trimesh's readers has errors of its own.
    """
    suffix = path.suffix.lower()
    if content.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer, and `git lfs pull` fetches the mesh itself")
    if suffix not in SUFFIXES:
        raise ValueError(f"its name does not end in one of {', '.join(SUFFIXES)}")
    if not content.strip(b"\0 \t\r\n"):
        raise ValueError("it is empty")
    if suffix == ".obj":
        return _load_obj(content, path)
    if suffix == ".dae":
        return _load_collada(content, path)
    if suffix == ".stl":
        content = _checked_stl(content)
    if suffix in (".glb", ".gltf") and re.search(rb"KHR_draco_mesh_compression|_meshopt_compression", content):
        raise ValueError("its geometry is compressed")
    return list(_load(content, path).values())


def _load(content: bytes, path: Path, **options: Any) -> dict[tuple[str, str], PlacedMesh]:
    """Return each placement of a triangle mesh in a file, by the names of the mesh and of its node in the scene."""
    import trimesh

    with np.errstate(all="ignore"):  # NaNs are refused afterwards, by name
        scene = trimesh.load(
            BytesIO(content),
            file_type=path.suffix.lower()[1:],
            resolver=_Neighbours(path.parent),
            force="scene",
            process=False,  # it would drop NaNs, and merge vertices within 1e-8 whatever the mesh's size
            **options,
        )
    placed = {}
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        mesh = scene.geometry[name]
        if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces):
            placed[name, node] = PlacedMesh(mesh, transform)
    return placed


def _checked_stl(content: bytes) -> bytes:
    """Return an STL file that is complete, and in UTF-8 if it is text. Only its length shows that it is binary."""
    count = int.from_bytes(content[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little")
    if len(content) == _STL_HEADER_BYTES + _STL_TRIANGLE_BYTES * count:
        return content
    text = content.decode("utf-8", "replace").lower()
    if "solid" not in text or text.rfind("endsolid") <= text.rfind("vertex "):
        raise ValueError("it is cut short, or is not an STL file")
    # trimesh would take a keyword in the name of a solid for data.
    return re.sub(r"solid[^\n]*", "solid", text.replace("\r", "\n")).encode()


def _load_obj(content: bytes, path: Path) -> list[PlacedMesh]:
    """Load an OBJ file, in which each `o` or `g` line begins a new part.

    trimesh merges objects that share a name or a material, and counts negative indices from the end of the whole file.
    So each run of faces is given a name of its own, and the indices are made positive.
    """
    lines = ["o 0-0"]
    part = 0
    counts = {"v": 0, "vt": 0, "vn": 0}  # so far, in the order of a face's indices

    def absolute(corner: str) -> str:
        pairs = zip(corner.split("/"), counts.values(), strict=False)
        return "/".join(str(count + 1 + int(index)) if index.startswith("-") else index for index, count in pairs)

    for line in re.sub(r"\\\r?\n", " ", content.decode("utf-8-sig", "replace")).splitlines():
        keyword, *words = line.partition("#")[0].split() or [""]
        if keyword in counts:
            counts[keyword] += 1
            lines.append(" ".join([keyword, *words]))
        elif keyword == "f":
            lines.append(" ".join([keyword, *(map(absolute, words) if "-" in line else words)]))
        elif keyword in ("o", "g"):
            part += 1
            lines.append(f"o {part}-{len(lines)}")
        elif keyword in ("mtllib", "usemtl"):
            lines += [line.strip(), f"o {part}-{len(lines)}"]
    placed = _load("\n".join(lines).encode(), path, group_material=False, split_objects=True)
    if len(placed) == 1:  # older versions of trimesh drop the name of a lone object
        return list(placed.values())
    return [mesh._replace(part=int(name.partition("-")[0])) for (name, _), mesh in placed.items()]


def _load_collada(content: bytes, path: Path) -> list[PlacedMesh]:
    """Load a COLLADA file in its `<unit>`. Its `<up_axis>` is ignored, as it is in ROS.

    By default trimesh leaves out any geometry that has a fault, even if the fault is only in its material. Here a file
    with a fault is read again without its materials, and is refused if the fault remains.
    """
    document, end_tag, _ = content.partition(b"</COLLADA>")  # some exporters pad the file with zeros
    content = document + end_tag
    root = ElementTree.fromstring(content)
    if root.find(".//{*}instance_controller") is not None:
        raise ValueError("it has a skinned or morphed mesh")
    position_sources = {item.get("source") for item in root.iterfind(".//{*}vertices/{*}input[@semantic='POSITION']")}
    for source in root.iterfind(".//{*}mesh/{*}source"):  # trimesh would read NaN as 0
        if f"#{source.get('id')}" in position_sources and "nan" in source.findtext("{*}float_array", "").lower():
            raise ValueError("a vertex is not a finite number")
    unit = root.find("{*}asset/{*}unit")
    metres = 1.0 if unit is None else float(unit.get("meter", "1"))
    if not 0 < metres < np.inf:
        raise ValueError(f"its <unit> is {metres:g} m")
    try:
        placed = _load(content, path, ignore_broken=False)
    except Exception:
        root[:] = [child for child in root if _tag(child) in _COLLADA_GEOMETRY]
        for element in list(root.iter()):
            element[:] = [child for child in element if _tag(child) not in _COLLADA_DECORATION]
        placed = _load(ElementTree.tostring(root), path, ignore_broken=False)
    to_metres = np.diag([metres, metres, metres, 1.0])
    return [PlacedMesh(mesh, to_metres @ transform) for mesh, transform, _ in placed.values()]


def _tag(element: ElementTree.Element) -> str:
    """Return an element's tag without its namespace."""
    return element.tag.rpartition("}")[2]
