"""The start of a run: the overlaps that it may not have, and the impulse that its wheels and prescribed joints need."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.elements import Rolling, Wheel
from linkwright.robots.ground import TOUCHING
from linkwright.sim.backends.mujoco.contacts import SurfaceTable
from linkwright.sim.backends.mujoco.drives import Drives
from linkwright.sim.backends.mujoco.model import CompiledModel
from linkwright.sim.backends.overlaps import overlap_error
from linkwright.world.resting import OVERLAP

_REDUNDANT = 1e-6  # constraints that differ from redundant ones by less than this count as redundant
_SKIDDING = 1e-4  # of the highest speed; wheels that still slide by more after the impulse cannot all roll
_RISING = 2e-8  # robot sizes a second
_RESTING_ON_TERRAIN = 2e-4  # robot sizes


def _overlaps(model: CompiledModel, surfaces: SurfaceTable) -> list[tuple[int, int, float]]:
    """Return the places of each two bodies that overlap now, in order, and by how much in metres."""
    mujoco.mj_kinematics(model.m, model.d)
    mujoco.mj_collision(model.m, model.d)
    contact = model.d.contact
    owners = np.sort(surfaces.owners[surfaces.of_geom[contact.geom]], axis=1).tolist() if len(contact) else []
    depths = ((contact.includemargin - contact.dist) * model.units.length).tolist()
    return [(first, second, depth) for (first, second), depth in zip(owners, depths, strict=True) if depth > 0]


def overlapping_links(model: CompiledModel, surfaces: SurfaceTable) -> list[tuple[int, int]]:
    """Return the pairs of the robot's links that overlap at the start."""
    links, least = len(model.robot.links), OVERLAP * model.mjcf.size
    return sorted({(a, b) for a, b, depth in _overlaps(model, surfaces) if b < links and depth > least})


def require_no_overlap(model: CompiledModel, surfaces: SurfaceTable) -> None:
    """Refuse a start in which a moving body is inside the terrain or an object, from which it would be thrown."""
    scenario, links = model.scenario, len(model.robot.links)
    names = [f"link '{name}'" for name in model.robot.link_names]
    names += [*(f"object '{item.name}'" for item in scenario.environment.objects), "the ground"]
    sizes = [model.mjcf.size] * links + [item.size for item in scenario.environment.objects] + [np.inf]
    for first, second, depth in sorted(_overlaps(model, surfaces), key=lambda overlap: -overlap[2]):
        if second >= links and depth > OVERLAP * min(sizes[first], sizes[second]):
            key = "start.xyz" if first < links else "its xyz"
            raise InputError(overlap_error(scenario.name, names[first], names[second], depth, key))


def apply_starting_impulse(model: CompiledModel, surfaces: SurfaceTable, drives: Drives) -> None:
    """Change the velocities by the least impulse that makes them agree with the drives, loops and resting supports.

    Every wheel with any friction grips fully, and feet do not grip at all. Nor do rolling wheels, if they cannot all
    roll.
    """
    m, d = model.m, model.d
    change = np.zeros(m.nv)
    change[drives.held_dofs] = drives.start_speeds() - model.qvel[drives.held_dofs]
    if not (change.any() or model.qvel.any()):
        return
    mass = model.mass_matrix()
    mujoco.mj_collision(m, d)
    model.move_contacts_to_treads()
    mujoco.mj_makeConstraint(m, d)
    rows, rolling_rows = _support_rows(model, surfaces)
    rows = np.vstack([_equality_rows(model), rows])
    free = np.setdiff1d(np.arange(m.nv), [*drives.held_dofs, *model.rotor_dofs.values()])
    speeds = model.qvel + change
    if len(free):
        factor = np.linalg.inv(np.linalg.cholesky(mass[np.ix_(free, free)])).T
        speeds[free] -= factor @ factor.T @ (mass @ change)[free]
        rolling = _constrained(speeds, np.vstack([rows, rolling_rows]), free, factor)
        highest = np.abs(speeds).max() * max(1.0, model.size)
        can_roll = np.abs(rolling_rows @ rolling).max(initial=0.0) <= _SKIDDING * highest
        speeds = rolling if can_roll else _constrained(speeds, rows, free, factor)
    model.qvel[:] = speeds
    model.centre_rotors()
    model.moved()


def _constrained(speeds: Array, rows: Array, free: NDArray[np.int_], factor: Array) -> Array:
    """Return the nearest speeds in kinetic energy at which the `rows` vanish. The inverse mass is factor·factorᵀ."""
    speeds = speeds.copy()
    if len(rows):
        speeds[free] -= factor @ np.linalg.lstsq(rows[:, free] @ factor, rows @ speeds, rcond=_REDUNDANT)[0]
    return speeds


def _equality_rows(model: CompiledModel) -> Array:
    """Return the Jacobian of the mimics and loops."""
    rows, unit = np.zeros((model.d.ne, model.m.nv)), np.zeros(model.d.nefc)
    for number, row in enumerate(rows):
        unit[number] = 1.0
        mujoco.mj_mulJacTVec(model.m, model.d, row, unit)
        unit[number] = 0.0
    return rows


def _support_rows(model: CompiledModel, surfaces: SurfaceTable) -> tuple[Array, Array]:
    """Return the Jacobians of what resting supports forbid: first but for the slip of rolling wheels, and then that."""
    m, d = model.m, model.d
    touching = (TOUCHING if model.scenario.environment.is_plane else _RESTING_ON_TERRAIN) * model.size
    rows: list[Array] = []
    rolling_rows: list[Array] = []
    seen = set()
    for contact in sorted(d.contact, key=lambda contact: contact.dist):
        side = int(surfaces.of_geom[contact.geom].argmin())
        surface, other = (surfaces.all[surfaces.of_geom[geom]] for geom in contact.geom[[side, 1 - side]])
        body, other_body = m.geom_bodyid[contact.geom[[side, 1 - side]]]
        if not surface.support or m.body_weldid[other_body] or contact.dist - surface.rounding > touching:
            continue
        if not model.scenario.environment.is_plane and contact.geom[side] in seen:
            continue  # a wheel on triangles is also near the edges of their neighbours
        seen.add(contact.geom[side])
        jacobian, frame = np.zeros((3, m.nv)), contact.frame.reshape(3, 3)
        mujoco.mj_jac(m, d, jacobian, None, contact.pos, body)
        rising = (2 * side - 1) * frame[0] @ jacobian
        if rising @ model.qvel > _RISING * model.size:
            continue
        rows.append(rising)
        if surface.friction and other.friction and isinstance(surface.support, Wheel):
            rows.append(d.xmat[body][1::3] @ jacobian)
        elif surface.friction and other.friction and isinstance(surface.support, Rolling):
            rolling_rows += list(frame[1:] @ jacobian)
    return np.reshape(rows, (len(rows), m.nv)), np.reshape(rolling_rows, (len(rolling_rows), m.nv))
