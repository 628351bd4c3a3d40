"""A step in which Python edits MuJoCo's constraint rows: for sliding, impacts, rebounds, saturation and loops."""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.sim.backends.mujoco.contacts import DEEPEST, WIDTH, Surfaces
from linkwright.sim.backends.mujoco.drives import EffortBounds
from linkwright.sim.backends.mujoco.friction import ContactFriction, FrictionCoefficients
from linkwright.sim.backends.mujoco.model import Model

_EVERYWHERE = 1e6  # a margin within which every limit lies
_RECOVERY = 0.02  # the share of a deep overlap that one step undoes
_LEAST_BOUNCE = 4.0  # steps of free fall; a slower approach does not bounce
_MOST_WEAKENINGS = 20
_LOOP_PASSES = 3

_Row = mujoco.mjtConstraint
_NO_CONTACTS = np.zeros((0, WIDTH))


class Memory(NamedTuple):
    """What a corrected step leaves for the next."""

    goes_on: bool = False
    """Whether something slid or overlapped, so that MuJoCo need not try the next step by itself."""
    loads: dict[tuple[int, int], list[float]] | None = None
    """By the pair of geoms, the normal forces of its contacts."""
    speeds: Array | None = None
    """Those at its start."""
    forces: Array | None = None
    """The generalised force of all its constraints."""


class Correction(NamedTuple):
    """The outcome of a corrected step."""

    contacts: Array
    """Their raw table."""
    memory: Memory
    converged: bool


class CorrectedSteps:
    """Takes the corrected steps of one run."""

    def __init__(self, model: Model, surfaces: Surfaces) -> None:
        self._model = model
        self._surfaces = surfaces
        self._coefficients = FrictionCoefficients(surfaces)
        self._restitutions = np.array(
            [np.nan if each.restitution is None else each.restitution for each in surfaces.all]
        )
        self._bounces = bool((self._restitutions > 0).any())
        m = model.m
        is_linear = m.jnt_type[m.dof_jntid] == mujoco.mjtJoint.mjJNT_SLIDE
        for joint in np.flatnonzero(m.jnt_type == mujoco.mjtJoint.mjJNT_FREE):
            is_linear[m.jnt_dofadr[joint] + np.arange(3)] = True
        self._levers = np.where(is_linear, 1.0, model.size)
        self._levers[list(model.rotor_dofs.values())] = 0.0
        m.tendon_margin[: len(model.rotor_dofs)] = _EVERYWHERE

    def take(self, memory: Memory, bounds: EffortBounds | None) -> Correction:
        """Take one step from the model's present state, under its controls and applied forces.

        Args:
            memory: What the last step left, if that was a corrected one.
            bounds: Those of the prescribed drives, if they have been released.
        """
        model = self._model
        m, d, time_step = model.m, model.d, model.time_step
        speeds = model.qvel.copy()
        # Contacts and limits that are still open take part too, and act only if this step would close them.
        reach = 2 * time_step * np.abs(speeds * self._levers).max(initial=0.0)
        if is_fast := reach > model.reach:
            model.set_reach(reach)
        m.jnt_margin[:] = _EVERYWHERE
        mujoco.mj_fwdPosition(m, d)
        friction = ContactFriction(model, self._surfaces, self._coefficients) if d.ncon else None
        m.jnt_margin[:] = 0.0
        if is_fast:
            model.set_reach(model.reach)
        mujoco.mj_fwdVelocity(m, d)
        mujoco.mj_fwdActuation(m, d)
        mujoco.mj_fwdAcceleration(m, d)

        overlaps = self._aim_at_gaps(friction) if d.nefc else False
        if bounds:
            d.efc_aref[d.efc_type == _Row.mjCNSTR_FRICTION_TENDON] = bounds.accelerations
        table = _NO_CONTACTS
        loads: dict[tuple[int, int], list[float]] = {}
        if friction and len(friction.geoms):
            pairs = list(map(tuple, friction.geoms.tolist()))
            guess = _guessed_loads(pairs, memory.loads or {})
            if not (self._bounces and self._rebound(friction, guess, memory)):
                friction.solve(guess)
            table = friction.table()
            for pair, load in zip(pairs, friction.loads.tolist(), strict=True):
                loads.setdefault(pair, []).append(load)
            overlaps |= friction.any_slides
        else:
            self._solve_without_contacts()
        converged = not d.nefc or d.solver_niter[0] < m.opt.iterations
        if m.nsensor:
            mujoco.mj_rnePostConstraint(m, d)
            mujoco.mj_sensorAcc(m, d)
        mujoco.mj_Euler(m, d)
        return Correction(table, Memory(overlaps, loads, speeds, d.qfrc_constraint.copy()), bool(converged))

    def _solve_without_contacts(self) -> None:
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

    def _aim_at_gaps(self, friction: ContactFriction | None) -> bool:
        """Let each limit and contact close its gap in this step, and no more. Return whether any overlaps deeply."""
        model = self._model
        d, time_step = model.d, model.time_step
        kinds = d.efc_type
        rows = np.flatnonzero((kinds == _Row.mjCNSTR_LIMIT_JOINT) | (kinds == _Row.mjCNSTR_LIMIT_TENDON))
        gaps = d.efc_pos[rows]
        gaps = np.maximum(gaps, _RECOVERY * gaps)
        overlaps = False
        if friction:
            contacts = friction.normal_rows
            self._gaps = distances = d.efc_pos[contacts] - d.efc_margin[contacts]
            deepest = -DEEPEST * model.acceleration * time_step**2
            if overlaps := bool(distances.min(initial=0.0) < deepest):
                distances = np.maximum(distances, np.minimum(deepest, _RECOVERY * distances))
            rows, gaps = np.concatenate([rows, contacts]), np.concatenate([gaps, distances])
        d.efc_aref[rows] = -(d.efc_vel[rows] + gaps / time_step) / time_step
        return overlaps

    def _rebound(self, friction: ContactFriction, guess: Array, memory: Memory) -> bool:
        """Solve the step with Newton's law of restitution, if the last one closed a contact. Return whether it did.

        That law can create energy in an impact with friction, or at several points. The rebound is then weakened.
        """
        model = self._model
        m, d, time_step = model.m, model.d, model.time_step
        if memory.speeds is None or memory.forces is None:
            return False
        velocities = np.zeros(d.nefc)
        mujoco.mj_mulJacVec(m, d, velocities, memory.speeds)
        approach = -velocities[friction.normal_rows]
        coefficients = self._restitutions[friction.surfaces]
        coefficients = np.where(np.isnan(coefficients).all(axis=1), 0.0, np.nanprod(coefficients, axis=1))
        is_closed = self._gaps < 1e-2 * approach * time_step
        bouncing: NDArray[np.bool_] = is_closed & (approach > _LEAST_BOUNCE * model.acceleration * time_step)
        bouncing &= coefficients > 0
        if not bouncing.any():
            return False
        rows, rebounds = friction.normal_rows[bouncing], (coefficients * approach)[bouncing]
        earlier_work = memory.forces.dot(memory.speeds + model.qvel)
        for _ in range(_MOST_WEAKENINGS):
            d.efc_aref[rows] = (rebounds - d.efc_vel[rows]) / time_step
            friction.solve(guess)
            work = earlier_work + d.qfrc_constraint.dot(2 * model.qvel + time_step * d.qacc)
            if work <= 1e-2 * friction.loads[bouncing].dot(rebounds):
                break
            rebounds = 0.95 * rebounds
        return True


def _guessed_loads(pairs: list[tuple[int, int]], last: dict[tuple[int, int], list[float]]) -> Array:
    """Return for each contact the load that the one in its place had in the last step, or else zero."""
    remaining = {pair: iter(loads) for pair, loads in last.items()}
    return np.array([next(remaining[pair], 0.0) if pair in remaining else 0.0 for pair in pairs])
