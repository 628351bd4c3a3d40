"""Drops the contacts that would stop a body at the seam between two flush surfaces.

A body that slides on one box is within reach of the next one's side, and a foreseen contact with that side is a wall.
"""

import math

import mujoco
import numpy as np

from linkwright.core.arrays import Array
from linkwright.sim.backends.mujoco.model import CompiledModel

_FLUSH = 1e-6  # robot sizes; heights that differ by less are the same
_PARALLEL = 1 - 1e-12  # the cosine of the angle between normals that are the same

_Geom = mujoco.mjtGeom


def _highest(model: CompiledModel, geom: int, direction: Array) -> float:
    """Return how far a geom reaches along a direction from the world's origin; ∞ for a plane or a height field."""
    m, d = model.m, model.d
    kind, size = _Geom(m.geom_type[geom]), m.geom_size[geom]
    local = direction @ d.geom_xmat[geom].reshape(3, 3)
    if kind == _Geom.mjGEOM_BOX:
        reach = np.abs(local) @ size
    elif kind == _Geom.mjGEOM_SPHERE:
        reach = size[0]
    elif kind == _Geom.mjGEOM_ELLIPSOID:
        reach = math.hypot(*(local * size))
    elif kind in (_Geom.mjGEOM_CAPSULE, _Geom.mjGEOM_CYLINDER):
        reach = size[1] * abs(local[2]) + size[0] * (1.0 if kind == _Geom.mjGEOM_CAPSULE else math.hypot(*local[:2]))
    elif kind == _Geom.mjGEOM_MESH:
        mesh = m.geom_dataid[geom]
        reach = (m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]] @ local).max()
    else:
        return math.inf
    return float(d.geom_xpos[geom] @ direction + reach + m.geom_margin[geom])


def open_seams(model: CompiledModel) -> None:
    """Put out of reach each contact with a fixed geom that lies wholly under a surface on which the body stands."""
    m, contact = model.m, model.d.contact
    is_fixed = m.body_weldid[m.geom_bodyid[contact.geom]] == 0
    by_geom: dict[int, list[tuple[int, int, Array]]] = {}
    """For each moving geom, the place, the fixed geom and the normal toward it of each of its contacts."""
    for place, side in zip(*np.nonzero(is_fixed), strict=True):
        fixed, moving = contact.geom[place, [side, 1 - side]].tolist()
        by_geom.setdefault(moving, []).append((place, fixed, (1 - 2 * side) * contact.frame[place, :3]))
    flush, gaps = _FLUSH * model.size, contact.dist - contact.includemargin
    for moving, contacts in by_geom.items():
        if len({fixed for _, fixed, _ in contacts}) == 1:
            continue
        floors = {fixed: up for place, fixed, up in contacts if gaps[place] < flush}
        # At the seam a side is touched too, and could pass for the floor. The surface that faces up most comes first.
        for floor, up in sorted(floors.items(), key=lambda entry: entry[1] @ m.opt.gravity):
            if all(contact.dist[place] == model.size for place, fixed, _ in contacts if fixed == floor):
                continue
            slanted = [
                (place, fixed) for place, fixed, normal in contacts if fixed != floor and normal @ up < _PARALLEL
            ]
            underside = -_highest(model, moving, -up) if slanted else 0.0
            for place, fixed in slanted:
                if _highest(model, fixed, up) < underside + flush:
                    contact.dist[place] = model.size
