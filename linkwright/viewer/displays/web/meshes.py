"""Shapes as triangles, and triangles as nodes of a viser scene."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import trimesh
import viser
from numpy.typing import ArrayLike, NDArray

from linkwright.robots.description import Shape
from linkwright.robots.mesh_files import Part, Surface, read_mesh
from linkwright.viewer.picture import GHOST_RGBA

MeshNode = viser.MeshHandle | viser.GlbHandle
Role = Literal["body", "ghost", "ground"]

_DEFAULT_RGBA = (0.75, 0.76, 0.78, 1.0)
_GHOST_MARGIN = 0.012  # scene units by which a ghost is larger, so that in the robot's own place it is an outline


def triangle_count(shapes: Iterable[Shape]) -> int:
    """Return how many triangles the mesh files among some shapes have."""
    parts = [part for shape in shapes if shape.kind == "mesh" for part in read_mesh(shape.file)]
    return sum(len(surface.faces) for part in parts for surface in part.surfaces)


def surfaces_of(shape: Shape, as_hulls: bool = False) -> list[Surface]:
    """Return a shape's triangles in its link's frame. With `as_hulls`, each part of a mesh is its convex hull."""
    if shape.kind != "mesh":
        solid = _primitive(shape)
        return [Surface(np.array(solid.vertices), solid.faces, shape.rgba).transformed(shape.rotation, shape.xyz)]
    parts = read_mesh(shape.file)
    if as_hulls:
        surfaces = [_hull_surface(part) for part in parts if len(part.hull.corners) > 3]
    else:
        surfaces = [surface for part in parts for surface in part.surfaces]
    placed = [surface.transformed(shape.rotation * shape.size, shape.xyz) for surface in surfaces]
    return [replace(surface, rgba=shape.rgba or surface.rgba) for surface in placed]


def _hull_surface(part: Part) -> Surface:
    hull = trimesh.convex.convex_hull(part.hull.corners, qhull_options="QJ")
    return Surface(np.array(hull.vertices), hull.faces, part.surfaces[0].rgba)


def _primitive(shape: Shape) -> trimesh.Trimesh:
    if shape.kind == "box":
        solid = trimesh.creation.box()
        return trimesh.Trimesh(solid.vertices * shape.size, solid.faces, process=False)
    radius, *length = shape.size  # trimesh would merge the vertices of a small shape, so it makes one of radius 1
    if shape.kind == "cylinder":
        solid = trimesh.creation.cylinder(1.0, length[0] / radius, sections=24)
    elif shape.kind == "capsule" and length[0]:
        solid = trimesh.creation.capsule(length[0] / radius, 1.0, count=(12, 12))
    else:
        solid = trimesh.creation.icosphere(subdivisions=2)
    return trimesh.Trimesh((solid.vertices - solid.bounds.mean(axis=0)) * radius, solid.faces, process=False)


def add_surface(scene: viser.SceneApi, name: str, surface: Surface, scale: float, role: Role) -> MeshNode:
    """Add a surface at `scale` times its size."""
    is_ghost = role == "ghost"
    centre = (surface.vertices.min(axis=0) + surface.vertices.max(axis=0)) / 2
    vertices = scale * (surface.vertices - centre)
    if surface.texture is not None and not is_ghost:
        material = trimesh.visual.material.PBRMaterial(
            baseColorTexture=surface.texture, metallicFactor=0.0, doubleSided=True
        )
        look = trimesh.visual.TextureVisuals(uv=surface.uv, material=material)
        mesh = trimesh.Trimesh(vertices, surface.faces, visual=look, process=False)
        return scene.add_mesh_trimesh(name, mesh, position=scale * centre, cast_shadow=role == "body")
    *colour, opacity = GHOST_RGBA if is_ghost else surface.rgba or _DEFAULT_RGBA
    grown = 1 + 2 * _GHOST_MARGIN / np.ptp(vertices, axis=0).clip(_GHOST_MARGIN)
    return scene.add_mesh_simple(
        name,
        vertices,
        surface.faces,
        color=to_bytes(colour),
        opacity=opacity if opacity < 1 else None,
        flat_shading=True,
        side="back" if is_ghost else "double",  # so a ghost never tints the robot that it surrounds
        scale=tuple(grown.tolist()) if is_ghost else 1.0,
        cast_shadow=role == "body",
        receive_shadow=role == "ground",
        position=scale * centre,
    )


def to_bytes(colours: ArrayLike) -> NDArray[np.uint8]:
    """Convert the parts of colours from between 0 and 1 to between 0 and 255."""
    return np.round(255 * np.clip(colours, 0, 1)).astype(np.uint8)
