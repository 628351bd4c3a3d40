"""A step in which Python edits MuJoCo's constraint rows: for sliding, impacts, rebounds, saturation and loops."""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.sim.backends.mujoco.compliance import ContactSprings
from linkwright.sim.backends.mujoco.contacts import (
    DEEPEST,
    VELOCITY,
    WIDTH,
    SurfaceTable,
    at_friction_limit,
    contact_table,
)
from linkwright.sim.backends.mujoco.drives import EffortBounds
from linkwright.sim.backends.mujoco.friction import ContactFriction, FrictionCoefficients
from linkwright.sim.backends.mujoco.model import CompiledModel
from linkwright.sim.backends.mujoco.rebounds import NewtonRebounds
from linkwright.sim.backends.mujoco.seams import open_seams

_EVERYWHERE = 1e6  # a margin within which every limit lies
_PAST_LIMIT = 1e-12  # a joint stops this far past its limit, where a native step sees that it is held
_RECOVERY = 0.02  # the share of a deep overlap that one step undoes
_CRUSHED = 1e-3  # robot sizes; a contact that is pressed in this far has not held
_LOOP_PASSES = 3
_REDUNDANT = 1e-10  # of the largest singular value of the loops' Jacobian

_Row = mujoco.mjtConstraint
_NO_CONTACTS = np.zeros((0, WIDTH))


class Memory(NamedTuple):
    """What a corrected step leaves for the next."""

    keep_correcting: bool = False
    """Whether something slid or overlapped, so that MuJoCo need not try the next step by itself."""
    loads: dict[tuple[int, int], list[float]] | None = None
    """By the pair of geoms, the normal forces of its contacts."""


class Correction(NamedTuple):
    """The outcome of a corrected step."""

    contacts: Array
    """Their raw table."""
    memory: Memory
    converged: bool


class CorrectedSteps:
    """Takes the corrected steps of one run."""

    def __init__(self, model: CompiledModel, surfaces: SurfaceTable) -> None:
        self._model = model
        self._surfaces = surfaces
        self._coefficients = FrictionCoefficients(surfaces, model.units.length)
        self._is_limb = surfaces.is_limb[surfaces.of_geom]
        self._has_fixed_objects = len(model.scenario.environment.free_objects) < len(model.scenario.environment.objects)
        self._has_crowns = bool(model.m.geom_margin.any())
        self._springs = ContactSprings(model, surfaces)
        self._rebounds = NewtonRebounds(model, surfaces)
        m = model.m
        is_linear = m.jnt_type[m.dof_jntid] == mujoco.mjtJoint.mjJNT_SLIDE.value
        for joint in np.flatnonzero(m.jnt_type == mujoco.mjtJoint.mjJNT_FREE.value):
            is_linear[m.jnt_dofadr[joint] + np.arange(3)] = True
        self._levers = np.where(is_linear, 1.0, model.size)
        self._levers[list(model.rotor_dofs.values())] = 0.0
        self._loop_sites = np.column_stack([m.eq_obj1id, m.eq_obj2id])[m.eq_type == mujoco.mjtEq.mjEQ_CONNECT.value]
        if len(self._loop_sites):
            m.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        m.tendon_margin[: len(model.rotor_dofs)] = _EVERYWHERE

    def take(self, memory: Memory, bounds: EffortBounds | None) -> Correction:
        """Take one step from the model's present state, under its controls and applied forces.

        Args:
            memory: What the last step left, if that was a corrected one.
            bounds: Those of the prescribed drives, if they have been released.
        """
        model = self._model
        m, d, time_step = model.m, model.d, model.time_step
        # Contacts and limits that are still open take part too, and act only if this step would close them.
        reach = 2 * time_step * np.abs(model.qvel * self._levers).max(initial=0.0)
        if is_fast := reach > model.reach:
            model.set_reach(reach)
        m.jnt_margin[:] = _EVERYWHERE
        mujoco.mj_fwdPosition(m, d)
        loop_gaps = self._join_loop_ends() if len(self._loop_sites) else None
        if self._has_fixed_objects:
            open_seams(model)
        if self._has_crowns:
            model.move_contacts_to_treads()
        contact = d.contact
        is_limb = self._is_limb[contact.geom].any(axis=1)
        acts = contact.efc_address >= 0
        rigid, of_limbs = np.flatnonzero(acts & ~is_limb), np.flatnonzero(acts & is_limb)
        friction = ContactFriction(model, self._surfaces, self._coefficients, rigid) if len(rigid) else None
        m.jnt_margin[:] = 0.0
        if is_fast:
            model.set_reach(model.reach)
        mujoco.mj_fwdVelocity(m, d)
        mujoco.mj_fwdActuation(m, d)
        mujoco.mj_fwdAcceleration(m, d)

        rigid_rows, depths = self._aim_at_gaps(friction)
        if loop_gaps is not None:
            self._aim_at_loop_gaps(loop_gaps)
        if bounds:
            d.efc_aref[d.efc_type == _Row.mjCNSTR_FRICTION_TENDON.value] = bounds.accelerations
        keep_correcting = bool(depths.max(initial=0.0) > self._deepest())
        table = _NO_CONTACTS
        loads: dict[tuple[int, int], list[float]] = {}
        if friction:
            pairs = list(map(tuple, friction.geoms.tolist()))
            guess = _guessed_loads(pairs, memory.loads or {})
            friction.solve(guess)
            if self._rebounds.exist:
                self._rebounds.apply(friction)
            table = friction.table()
            for pair, load in zip(pairs, friction.loads.tolist(), strict=True):
                loads.setdefault(pair, []).append(load)
            keep_correcting |= friction.any_slides or not self._surfaces.is_plain[friction.surfaces].all()
        else:
            self._solve_without_friction()
        if len(of_limbs):
            table = np.concatenate([table, self._table_of_limbs(of_limbs)])
        converged = not d.nefc or d.solver_niter[0] < m.opt.iterations
        # A prescribed drive without an effort limit wins against a contact, which then yields without end.
        yielded = d.efc_R[rigid_rows] * d.efc_force[rigid_rows] * time_step**2
        converged = converged and not ((depths > _CRUSHED * model.size) & (yielded > 1e-2 * depths)).any()
        if m.nsensor:
            mujoco.mj_rnePostConstraint(m, d)
            mujoco.mj_sensorAcc(m, d)
        mujoco.mj_Euler(m, d)
        return Correction(table, Memory(keep_correcting, loads), bool(converged))

    def _join_loop_ends(self) -> Array:
        """Let the two forces of each loop act at one point, and return the gaps that the loops really have.

        At two points they would make a couple, with which the idle direction of a planar loop stops a tumbling base.
        """
        m, d = self._model.m, self._model.d
        first, second = self._loop_sites.T
        gaps = d.site_xpos[first] - d.site_xpos[second]
        d.site_xpos[first] = d.site_xpos[second]
        mujoco.mj_makeConstraint(m, d)
        return gaps

    def _aim_at_loop_gaps(self, gaps: Array) -> None:
        """Let each loop close its gap in this step. Rounding in a redundant direction would become a force."""
        m, d, time_step = self._model.m, self._model.d, self._model.time_step
        numbers = d.efc_id[: d.ne] - (m.neq - len(gaps))  # the mimics come first, and MuJoCo drops what cannot move
        rows = np.flatnonzero(numbers >= 0)
        wanted = -(d.efc_vel[rows] + gaps[numbers[rows[::3]]].ravel() / time_step) / time_step
        jacobian = d.efc_J.reshape(-1, m.nv)[rows]
        if len(rows) and np.isfinite(jacobian).all():
            d.efc_aref[rows] = jacobian @ np.linalg.lstsq(jacobian, wanted, rcond=_REDUNDANT)[0]

    def _table_of_limbs(self, places: NDArray[np.int_]) -> Array:
        """Return the raw table of some contacts that were left to MuJoCo."""
        d = self._model.d
        contact = d.contact
        rows = contact.efc_address[places, None] + np.arange(3)
        table = contact_table(contact, places, self._surfaces.of_geom[contact.geom[places]], d.efc_force[rows])
        table[:, VELOCITY] = d.efc_vel[rows] * at_friction_limit(table, contact.friction[places, 0])[:, None]
        return table

    def _solve_without_friction(self) -> None:
        """Solve the step, and take out what loops have yielded, by the method of multipliers.

        Near a singular pose that would spoil the motion. So would the rounding that a stiffer loop brings.
        """
        m, d = self._model.m, self._model.d
        mujoco.mj_fwdConstraint(m, d)
        if self._model.mjcf.loop_ends:
            rows = slice(d.ne)
            references = d.efc_aref[rows].copy()
            for _ in range(_LOOP_PASSES):
                d.qacc_warmstart[:] = d.qacc
                d.efc_aref[rows] = references + d.efc_R[rows] * d.efc_force[rows]
                mujoco.mj_fwdConstraint(m, d)

    def _deepest(self) -> float:
        """Return the overlap that one step may undo."""
        return DEEPEST * self._model.acceleration * self._model.time_step**2

    def _aim_at_gaps(self, friction: ContactFriction | None) -> tuple[NDArray[np.int_], Array]:
        """Let each limit and contact close its gap in this step, and no more.

        Returns:
            The normal rows of the rigid contacts, and how deeply each overlaps.
        """
        d, time_step = self._model.d, self._model.time_step
        kinds = d.efc_type
        limits = np.flatnonzero((kinds == _Row.mjCNSTR_LIMIT_JOINT.value) | (kinds == _Row.mjCNSTR_LIMIT_TENDON.value))
        travels = d.efc_pos[limits] + _PAST_LIMIT
        contacts = friction.normal_rows if friction else limits[:0]
        if friction and self._springs.exist:
            contacts = contacts[~self._springs.soften(contacts, friction.surfaces)]
        gaps = d.efc_pos[contacts] - d.efc_margin[contacts]
        rows = np.concatenate([limits, contacts])
        closing = (
            np.maximum(travels, _RECOVERY * travels),
            np.maximum(gaps, np.minimum(-self._deepest(), _RECOVERY * gaps)),
        )
        d.efc_aref[rows] = -(d.efc_vel[rows] + np.concatenate(closing) / time_step) / time_step
        return contacts, -gaps


def _guessed_loads(pairs: list[tuple[int, int]], last: dict[tuple[int, int], list[float]]) -> Array:
    """Return for each contact the load that the one in its place had in the last step, or else zero."""
    remaining = {pair: iter(loads) for pair, loads in last.items()}
    return np.array([next(remaining[pair], 0.0) if pair in remaining else 0.0 for pair in pairs])
