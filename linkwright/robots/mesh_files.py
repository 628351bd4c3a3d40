"""Reads each mesh file once, into the triangles that the engine, the theory and the viewers all use."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from linkwright.core import limits
from linkwright.core.arrays import Array, frozen
from linkwright.core.errors import InputError
from linkwright.core.files import read_bytes
from linkwright.robots.hulls import Hull, convex_hull
from linkwright.robots.mesh_formats import PlacedMesh, load_meshes

if TYPE_CHECKING:
    import trimesh
    from PIL.Image import Image

_CACHED_FILES = 256


@dataclass(frozen=True, eq=False)
class Surface:
    """Triangles of one material."""

    vertices: Array
    """The vertices in m, of shape (vertices, 3)."""
    faces: NDArray[np.int64]
    """The indices of each triangle's vertices, of shape (triangles, 3)."""
    rgba: tuple[float, ...] | None = None
    """The colour that the mesh file gives it, if any."""
    texture: Image | None = None
    """The image that the mesh file lays on it, if any."""
    uv: Array | None = None
    """With a texture, each vertex's place in the image, of shape (vertices, 2)."""

    def transformed(self, matrix: Array, offset: Array) -> Surface:
        """Return the surface under a linear map and then an offset. Mirroring keeps its outside outside."""
        faces = self.faces[:, ::-1] if np.linalg.det(matrix) < 0 else self.faces
        return replace(self, vertices=frozen(self.vertices @ matrix.T + offset), faces=faces)


@dataclass(frozen=True, eq=False)
class Part:
    """The surfaces that collide as one convex hull: an object of an OBJ file, or the whole of any other file."""

    surfaces: tuple[Surface, ...]

    @property
    def triangles(self) -> Array:
        """The corners of all its triangles in m, of shape (triangles, 3, 3)."""
        return np.concatenate([surface.vertices[surface.faces] for surface in self.surfaces])

    @cached_property
    def hull(self) -> Hull:
        """Its convex hull."""
        return convex_hull(np.concatenate([surface.vertices for surface in self.surfaces]))

    @cached_property
    def volume(self) -> float:
        """The volume that it encloses in m³, which is negative if it is inside out, and rough if it has holes."""
        triangles = self.triangles
        first, second, third = (triangles - triangles.mean(axis=(0, 1))).swapaxes(0, 1)
        return float(np.sum(first * np.cross(second, third))) / 6


def is_missing(file: str) -> bool:
    """Return whether there is no file at this path."""
    return not os.path.isfile(file)  # noqa: PTH113  (`Path.is_file` raises for a name that is too long)


def require_files(files: list[str]) -> None:
    """Raise an `InputError` that lists those of the mesh files that do not exist, if there are any."""
    if missing := [f"'{file}'" for file in dict.fromkeys(files) if is_missing(file)]:
        remedy = "correct filename, which is relative to the robot file"
        if any("://" in file for file in missing):
            remedy += ", or list a folder above the package in ROS_PACKAGE_PATH"
        raise InputError(f"<mesh>: cannot find {', '.join(missing)}; {remedy}")


def read_mesh(file: str) -> tuple[Part, ...]:
    """Return the parts of a mesh file, in metres and in the file's own axes. It is read again only if it changes.

    Raises:
        InputError: The file is missing, too large or unreadable, or has no triangles.
    """
    require_files([file])
    status = Path(file).stat()
    return _read(file, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=_CACHED_FILES)
def _read(file: str, version: tuple[int, ...]) -> tuple[Part, ...]:
    """Read a mesh file. Its `version` serves only to renew the cache when the file changes."""
    path = Path(file)
    content = read_bytes(path, limits.BINARY_BYTES)
    surfaces: dict[int, list[Surface]] = {}
    try:
        for placed in load_meshes(content, path):
            surfaces.setdefault(placed.part, []).append(_surface(placed))
        if not surfaces:
            raise ValueError("it has no triangles")
    except Exception as error:  # each of trimesh's format readers has errors of its own
        raise InputError(f"<mesh>: cannot read '{file}': {error}; export it again as STL, OBJ or DAE") from error
    return tuple(Part(tuple(surfaces[part])) for part in sorted(surfaces))


def _surface(placed: PlacedMesh) -> Surface:
    """Return a mesh in the frame of its file, without the vertices that belong to no triangle."""
    mesh, transform, _ = placed
    faces = np.asarray(mesh.faces)
    if faces.min() < 0 or faces.max() >= len(mesh.vertices):
        raise ValueError("a face names a vertex that does not exist")
    is_used = np.zeros(len(mesh.vertices), dtype=bool)
    is_used[faces] = True
    vertices = np.asarray(mesh.vertices)[is_used]
    if not (np.isfinite(vertices).all() and np.isfinite(transform).all()):
        raise ValueError("a vertex is not a finite number")
    rgba, texture = _material(mesh)
    uv = None if texture is None else np.asarray(mesh.visual.uv)[is_used]
    surface = Surface(vertices, (np.cumsum(is_used) - 1)[faces], rgba, texture, uv)
    return surface.transformed(transform[:3, :3], transform[:3, 3])


def _material(mesh: trimesh.Trimesh) -> tuple[tuple[float, ...] | None, Image | None]:
    """Return a mesh's own colour and texture. The colour is opaque, since exporters disagree on what opacity means."""
    visual = mesh.visual
    colour = texture = None
    if visual.kind == "vertex":
        colour = visual.vertex_colors.mean(axis=0)
    elif visual.kind == "face":
        colour = visual.face_colors.mean(axis=0)
    elif visual.kind == "texture":
        material = visual.material
        is_physically_based = hasattr(material, "baseColorFactor")
        colour = material.baseColorFactor if is_physically_based else material.diffuse
        texture = material.baseColorTexture if is_physically_based else material.image
        if texture is not None and texture.format is None:  # trimesh's stand-in for a material that it lacks
            return None, None
        if visual.uv is None or len(visual.uv) != len(mesh.vertices):
            texture = None
    return None if colour is None else (*(colour[:3] / 255).tolist(), 1.0), texture
