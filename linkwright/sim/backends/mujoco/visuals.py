"""Adds what MuJoCo's viewer draws of a robot. Meshes are written into the document, so that it needs no other file."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linkwright.robots.appearance import visuals
from linkwright.robots.description import Shape
from linkwright.robots.mesh_files import Surface, read_mesh
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.geoms import HIDDEN_GROUP, ROBOT_GROUP, geom_attributes
from linkwright.sim.backends.mujoco.mjcf import Mjcf

_VISUAL_GROUP = 2
_CELLS = 128  # along a surface's longest side; the vertices in one cell are merged
_LEAST_VERTICES = 4  # MuJoCo refuses a mesh with fewer

_Meshes = dict[tuple[str, tuple[float, ...]], list[dict[str, Any]]]
"""By a mesh's file and scales, the attributes of a geom for each of its surfaces."""


def add_visuals(mjcf: Mjcf) -> None:
    """Give each link geoms that touch nothing, and hide the robot's others. The model must be in SI units."""
    for geom in mjcf["worldbody"].iter("geom"):
        if geom.get("group") == str(ROBOT_GROUP):
            geom.set("group", str(HIDDEN_GROUP))
    robot = mjcf.scenario.engine_robot
    meshes: _Meshes = {}
    for link, shapes in zip(robot.link_names, visuals(robot), strict=True):
        for shape in shapes:
            for attributes in _geoms(mjcf, shape, link, meshes):
                add(mjcf.bodies[link], "geom", **attributes, contype=0, conaffinity=0, group=_VISUAL_GROUP)


def _geoms(mjcf: Mjcf, shape: Shape, link: str, meshes: _Meshes) -> Iterator[dict[str, Any]]:
    """Yield the attributes of the geoms that draw a shape."""
    if shape.kind != "mesh":
        yield from (geom | {"rgba": shape.rgba} for geom in geom_attributes(mjcf, shape, link))
        return
    key = shape.file, shape.size
    if key not in meshes:
        meshes[key] = []
        for surface in (surface for part in read_mesh(shape.file) for surface in part.surfaces):
            coarse = _simplified(surface.transformed(np.diag(shape.size), np.zeros(3)))
            if len(coarse.vertices) >= _LEAST_VERTICES:
                name = mjcf.unused_name(f"{link}/visual {len(mjcf['asset'])}")
                vertices = " ".join(f"{value:.6g}" for value in coarse.vertices.ravel().tolist())
                faces = " ".join(map(str, coarse.faces.ravel().tolist()))
                add(mjcf["asset"], "mesh", name=name, inertia="shell", vertex=vertices, face=faces)
                meshes[key].append({"type": "mesh", "mesh": name, "rgba": surface.rgba})
    for geom in meshes[key]:
        yield geom | mjcf.pose(shape.xyz, shape.rotation) | {"rgba": geom["rgba"] or shape.rgba}


def _simplified(surface: Surface) -> Surface:
    """Merge the vertices that share a cell of a grid, and drop the triangles that collapse."""
    cell = np.ptp(surface.vertices, axis=0).max() / _CELLS or 1.0
    cells = np.round((surface.vertices - surface.vertices.min(axis=0)) / cell).astype(int)
    numbers = np.ravel_multi_index(cells.T, (_CELLS + 1,) * 3)
    _, first, merged = np.unique(numbers, return_index=True, return_inverse=True)
    faces = merged[surface.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    used, renumbered = np.unique(faces, return_inverse=True)
    return Surface(surface.vertices[first[used]], renumbered.reshape(-1, 3))
