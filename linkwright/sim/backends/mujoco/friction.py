"""Coulomb's law at the contacts of a corrected step.

MuJoCo's friction cone is convex: a contact that slides is also pushed apart, by the coefficient times its slip. So here
each contact is made frictionless, and gets a twin that has only friction. The twin's normal row moves nothing, and its
force is pinned to a guess of the first one's load. The step is solved until the guess is right.
"""

import mujoco
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array, cross
from linkwright.elements import Foot
from linkwright.elements.support import MAX_FRICTION
from linkwright.sim.backends.mujoco import contacts as raw
from linkwright.sim.backends.mujoco.contacts import SurfaceTable
from linkwright.sim.backends.mujoco.model import CompiledModel

_PINNING = 1e7  # how much softer than a free body a twin's normal row is, so that its force stays at the guess
_STICKING = 1e-6  # how far friction yields before it slides, in the same measure
_NO_FRICTION = 1e-12  # of the larger coefficient, for a direction that has none
_WANTED = 1e-5  # the error in a contact's load at which the guess counts as right, as a share of that load
_NEGLIGIBLE = 1e-7  # the same as a share of the weight, for a contact that carries next to nothing
_RISING = 1e-5  # robot sizes a second; an unloaded contact that parts faster does not count as slipping
_MOST_SOLVES = 30


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows))


class FrictionCoefficients:
    """The coefficients of each surface: forward, backward and sideways. Only wheels' and feet's differ."""

    def __init__(self, surfaces: SurfaceTable, length: float) -> None:
        self.spinning = np.array([surface.spinning for surface in surfaces.all]) / length
        self.any_spinning = bool(self.spinning.any())
        self.values = np.repeat(surfaces.frictions[:, None], 3, axis=1)
        self.values[surfaces.is_axle, :2] = 0.0
        for number, surface in enumerate(surfaces.all):
            if isinstance(foot := surface.support, Foot):
                self.values[number] = foot.forward, foot.backward, foot.sideways
        self.has_directions = (self.values != self.values[:, :1]).any(axis=1) | surfaces.is_axle
        self.any_directions = bool(self.has_directions.any())


class ContactFriction:
    """The contacts of one corrected step. `kept` are their places among all that MuJoCo has just found."""

    def __init__(
        self, model: CompiledModel, surfaces: SurfaceTable, coefficients: FrictionCoefficients, kept: NDArray[np.int_]
    ) -> None:
        self._model = model
        m, d = model.m, model.d
        contact = d.contact
        self._kept = kept
        self.geoms = geoms = contact.geom[kept]
        self.surfaces = surfaces.of_geom[geoms]
        bodies = m.geom_bodyid[geoms]
        masses = model.body_masses[bodies]
        self._masses = masses.min(axis=1)
        first, second = coefficients.values[self.surfaces.T]
        self._coefficients = np.minimum(first * second, MAX_FRICTION)
        self._spinning = []
        """A further column of coefficients, for the torque about the normal, if any surface resists that."""
        if coefficients.any_spinning:
            others = surfaces.frictions[self.surfaces[:, ::-1]]
            self._spinning.append((coefficients.spinning[self.surfaces] * others).sum(axis=1))
        self._backward: Array | None = None
        """For each contact of a foot, the sign that its friction has along the second tangent when it slides back."""
        if coefficients.any_directions:
            self._aim_tangents(coefficients.has_directions[self.surfaces], surfaces.is_axle[self.surfaces], bodies)

        self.normals = contact.frame[kept, :3]
        # MuJoCo puts the point of an open contact midway, where its friction would have too long a lever.
        toward_lighter = np.sign(masses[:, 0] - masses[:, 1]) * (contact.dist - contact.includemargin)[kept] / 2
        contact.pos[kept] += toward_lighter[:, None] * self.normals
        self._count = count = d.ncon
        contact.dim[kept] = 3 + len(self._spinning)
        for number in kept.tolist():
            mujoco.mj_addContact(m, d, contact[number])
        self._contact = d.contact
        self._contact.dim[kept] = 1
        self._contact.dist[count:] = -model.size  # or an open one would lose its friction
        mujoco.mj_makeConstraint(m, d)
        addresses = self._contact.efc_address
        self.normal_rows = addresses[kept]
        self._pinned_rows = addresses[count:].copy()
        self._tangent_rows = self._pinned_rows[:, None] + np.arange(1, 3 + len(self._spinning))
        if mujoco.mj_isSparse(m):
            for start, length in zip(d.efc_J_rowadr[self._pinned_rows], d.efc_J_rownnz[self._pinned_rows], strict=True):
                d.efc_J[start : start + length] = 0.0
        else:
            d.efc_J.reshape(-1, m.nv)[self._pinned_rows] = 0.0

    def _aim_tangents(self, has_directions: NDArray[np.bool_], is_axle: NDArray[np.bool_], bodies: Array) -> None:
        """Turn the first tangent of each wheel's or foot's contact to its left, and so the second along its heading."""
        d = self._model.d
        rows, sides = np.nonzero(has_directions)
        frames = d.contact.frame[self._kept[rows]].reshape(-1, 3, 3)
        normals, axes = frames[:, 0], d.xmat[bodies[rows, sides]].reshape(-1, 3, 3)
        signs = 2.0 * sides - 1  # the normal points at the second geom, and the force is on that
        ahead = np.where(is_axle[rows, sides, None], cross(axes[..., 1], signs[:, None] * normals), axes[..., 0])
        left = cross(signs[:, None] * normals, ahead)
        lengths = np.linalg.norm(left, axis=1, keepdims=True)
        frames[:, 1] = np.where(lengths > 1e-9, left / np.maximum(lengths, 1e-9), frames[:, 1])
        frames[:, 2] = cross(normals, frames[:, 1])
        d.contact.frame[self._kept[rows]] = frames.reshape(-1, 9)
        self._backward = np.zeros(len(self._kept))
        self._backward[rows] = -1.0  # the second tangent of a force on the support points backward

    def _ellipses(self, forces: Array) -> Array:
        """Return the coefficients along the two tangents, for contacts with friction in the direction of `forces`."""
        forward, backward, sideways = self._coefficients.T
        along = forward if self._backward is None else np.where(forces[:, 1] * self._backward > 0, backward, forward)
        return np.column_stack([sideways, along, *self._spinning])

    def _set_ellipses(self, ellipses: Array) -> tuple[Array, Array]:
        """Give the twins these coefficients. Return the larger of each, and both as shares of that.

        MuJoCo is given the shares, and a load that is multiplied by the larger.
        """
        d = self._model.d
        largest = ellipses.max(axis=1)
        shares = np.maximum(ellipses / np.maximum(largest, 1e-300)[:, None], _NO_FRICTION)
        self._contact.friction[self._count :, : shares.shape[1]] = shares
        softness = _STICKING / self._masses[:, None] / shares**2
        d.efc_R[self._tangent_rows], d.efc_D[self._tangent_rows] = softness, 1 / softness
        return largest, shares

    def solve(self, loads: Array) -> None:
        """Solve for the step's accelerations, starting from a guess of the `loads`, and keep the contacts' forces."""
        model = self._model
        m, d, time_step = model.m, model.d, model.time_step
        pinned, tangents = self._pinned_rows, self._tangent_rows
        pinning = _PINNING / self._masses
        d.efc_R[pinned], d.efc_D[pinned] = pinning, 1 / pinning
        self._contact.mu[self._count :] = (_STICKING / _PINNING) ** 0.5
        references, forces = d.efc_aref, d.efc_force
        self._slips = d.efc_vel[tangents]
        references[tangents] = -self._slips / time_step
        ellipses = self._ellipses(-self._slips)
        largest, shares = self._set_ellipses(ellipses)
        negligible = _NEGLIGIBLE * model.acceleration * self._masses
        velocities, relaxation, last_change = np.zeros(d.nefc), 1.0, None
        for _ in range(_MOST_SOLVES):
            limits = largest * loads
            lift = _lengths(shares * self._slips) / time_step  # which the cone would add to the twin's normal row
            references[pinned] = np.where(limits > 0, pinning * limits - lift, -1e3 * (lift + model.acceleration))
            mujoco.mj_fwdConstraint(m, d)
            d.qacc_warmstart[:] = d.qacc
            mujoco.mj_mulJacVec(m, d, velocities, model.qvel + time_step * d.qacc)
            self._slips, self._frictions, self.loads = velocities[tangents], forces[tangents], forces[self.normal_rows]
            used = _lengths(self._frictions / shares)
            self.slides = used >= (1 - 1e-9) * forces[pinned]
            if self._backward is not None:
                turned = self._ellipses(np.where(used[:, None] > 0, self._frictions, -self._slips))
                if (turned != ellipses).any():
                    ellipses = turned
                    largest, shares = self._set_ellipses(ellipses)
                    used = _lengths(self._frictions / shares)
            excess = used - largest * self.loads
            self._errors = np.where(self.slides, np.abs(excess), excess.clip(min=0))
            if (self._errors <= largest * (_WANTED * self.loads + negligible)).all():
                break
            change = self.loads - loads
            if last_change is not None and (difference := change - last_change).any():  # Aitken's relaxation
                relaxation = min(max(-relaxation * last_change.dot(difference) / difference.dot(difference), 0.1), 1.5)
            loads = np.where(self.loads > 0, np.maximum(loads + relaxation * change, 0.1 * self.loads), 0.0)
            last_change = change
        self._rises = velocities[self.normal_rows] > _RISING * model.size
        self.any_slides = bool((self.slides & (largest * self.loads > 0)).any())
        forces[pinned] = 0.0  # or the sensors would count it

    def table(self) -> Array:
        """Return the raw table of the contacts, as they were last solved."""
        is_slipping = self.slides & ((self.loads > 0) | ~self._rises)
        table = raw.contact_table(
            self._contact, self._kept, self.surfaces, np.column_stack([self.loads, self._frictions[:, :2]])
        )
        table[:, raw.VELOCITY.start + 1 : raw.VELOCITY.stop] = self._slips[:, :2] * is_slipping[:, None]
        table[:, raw.FRICTION_ERROR] = self._errors
        return table
