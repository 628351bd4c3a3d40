"""The contact forces that hold a robot at rest, and how the contacts share a further wrench.

Both usually have a closed form, which is compiled once for each list of kinds of contact. Where a force at rest needs
all its friction, or the contacts leave the root a direction to move in, a general method takes over.
"""

from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import daqp
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.linalg.lapack import dsyev

from linkwright.controllers.wholebody.body import LINEAR, ROOT, ROOT_DOFS
from linkwright.controllers.wholebody.cold_start import row_kinds
from linkwright.controllers.wholebody.problem import UNBOUNDED
from linkwright.controllers.wholebody.stance import Contact, constrained_components, friction_pyramid
from linkwright.core.arrays import Array, cross
from linkwright.core.casadi_functions import Buffered

_ALONG_WEIGHT = 1e-3  # the cost of a force along the weight, against that of one across it
_RESTING_GRIP = 0.8  # of the friction; the forces at rest need no more if they can do without
_LEAST_SPARE = 1e-3  # of the total load; what a contact at its limit is taken to have to spare
_LEAST_LOAD = 1e-6  # of the total; what a contact that carries nothing counts as
_MOST_CONDITION = 1e7  # of a matrix that a closed form inverts, which then keeps nine digits


class ContactForces:
    """The forces of some contacts, in the order of a stance's rows. `balance` overwrites the arrays in place."""

    forces: Array
    """The forces at rest, as parts of the total load."""
    sharing: Array
    """The map from a further wrench that the root needs to the contact forces that supply it."""

    def __init__(self, contacts: tuple[Contact, ...]) -> None:
        self.contacts = contacts
        self.pyramids = _pyramids(contacts)
        least_forces, sharing, usage = _compile_closed_forms(self.pyramids.layouts)
        self._least_forces = Buffered(least_forces, [self.pyramids.packed_resting_sides])
        self._wrench, flat_map, _ = self._least_forces.inputs
        self._stance_map = flat_map.reshape(-1, ROOT_DOFS).T
        self._are_forces_sound, self.forces = self._least_forces.outputs
        self._sharing = Buffered(sharing, [self.forces, flat_map])
        self._is_sharing_sound, flat_sharing = self._sharing.outputs
        self.sharing = flat_sharing.reshape(-1, ROOT_DOFS)
        self._usage = Buffered(usage, [self.forces, flat_sharing, self.pyramids.packed_sides])

    def balance(self, stance_map: Array, wrench: Array) -> bool:
        """Find the forces that give the root a wrench whose force is at most 1, and the `sharing` that goes with them.

        Returns:
            Whether forces in the friction pyramids can do so. If not, the contacts are taken to hold anyway.
        """
        self._stance_map[:] = stance_map
        self._wrench[:] = wrench
        self._least_forces.run()
        is_carried = True
        if not self._are_forces_sound[0]:
            least = self._least_forces_in_pyramids(stance_map, wrench)
            is_carried = least is not None
            self.forces[:] = np.linalg.lstsq(stance_map, wrench)[0] if least is None else least

        self._sharing.run()
        if not self._is_sharing_sound[0]:
            weighted_map = stance_map * np.maximum(np.abs(self.forces[self.pyramids.normal_rows]), _LEAST_LOAD)
            self.sharing[:] = weighted_map.T.dot(_pseudo_inverse(weighted_map.dot(stance_map.T)))
        return is_carried

    def usage(self) -> Array:
        """Return the map from a further wrench to the part that it takes of what each pyramid's side has to spare.

        The wrench is in units of the total load.
        """
        self._usage.run()
        return self._usage.outputs[0].reshape(-1, ROOT_DOFS)

    def _least_forces_in_pyramids(self, stance_map: Array, wrench: Array) -> Array | None:
        pyramids = self.pyramids
        upward = wrench[LINEAR].dot(stance_map[LINEAR])
        costs = pyramids.identity - upward[:, None] * upward * pyramids.discounts
        least = _least_forces(costs, stance_map, wrench, pyramids.resting_sides)
        if least is None:
            least = _least_forces(costs, stance_map, wrench, pyramids.sides)
        return least


class _Layout(NamedTuple):
    """What the compiled functions depend on, for one contact."""

    force_count: int
    normal_index: int
    side_count: int


@lru_cache(maxsize=32)
def _compile_closed_forms(layouts: tuple[_Layout, ...]) -> tuple[ca.Function, ca.Function, ca.Function]:
    """Compile the least forces, the sharing and the usage. The first two also return whether their result is sound."""
    maps = [ca.SX.sym("map", ROOT_DOFS, layout.force_count) for layout in layouts]
    blocks = [ca.SX.sym("sides", layout.side_count, layout.force_count) for layout in layouts]
    stance_map = ca.horzcat(*maps)
    sides = ca.diagcat(*blocks)
    packed_sides = ca.veccat(*blocks)

    # A contact's costs are I − d·u·uᵀ, whose inverse Sherman and Morrison's formula gives.
    wrench = ca.SX.sym("wrench", ROOT_DOFS)
    discount = 1 - _ALONG_WEIGHT
    weighted_maps = []
    for contact_map in maps:
        upward = contact_map[LINEAR, :].T @ wrench[LINEAR]
        gain = discount / (1 - discount * ca.sumsqr(upward))
        weighted_maps.append(contact_map + (gain * (contact_map @ upward)) @ upward.T)
    is_sound, least = _weighted_solution(stance_map, ca.horzcat(*weighted_maps), wrench)
    is_sound *= ca.mmax(ca.vertcat(0, sides @ least)) <= 0
    least_forces = ca.Function("least_forces", [wrench, stance_map, packed_sides], [is_sound, least])

    contact_forces = [ca.SX.sym("force", layout.force_count) for layout in layouts]
    forces = ca.vertcat(*contact_forces)
    weighted_maps = [
        ca.fmax(ca.fabs(force[layout.normal_index]), _LEAST_LOAD) * contact_map
        for layout, force, contact_map in zip(layouts, contact_forces, maps, strict=True)
    ]
    is_sound, shared = _weighted_solution(stance_map, ca.horzcat(*weighted_maps), ca.SX.eye(ROOT_DOFS))
    sharing = ca.Function("sharing", [forces, stance_map], [is_sound, shared.T])

    given_sharing = ca.SX.sym("sharing", ROOT_DOFS, forces.numel())
    spare = ca.fmax(-sides @ forces, _LEAST_SPARE)
    used = (given_sharing @ sides.T) * ca.repmat(1 / spare.T, ROOT_DOFS, 1)
    return least_forces, sharing, ca.Function("usage", [forces, given_sharing, packed_sides], [ca.densify(used)])


def _weighted_solution(stance_map: ca.SX, weighted_map: ca.SX, wrenches: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Given S and S·W, return whether S·W·Sᵀ is well conditioned, and the forces W·Sᵀ·(S·W·Sᵀ)⁻¹·wrenches."""
    system = ca.triu2symm(ca.triu(weighted_map @ stance_map.T))
    pivots, factor, order = ca.ldl(system, False)
    inverse = ca.ldl_solve(ca.densify(ca.SX.eye(ROOT_DOFS)), pivots, factor, order)
    # For a definite matrix, the product of these traces is above the condition number. A NaN fails the comparison.
    is_sound = (ca.mmin(pivots) > 0) * (ca.trace(system) * ca.trace(inverse) < _MOST_CONDITION)
    return is_sound, weighted_map.T @ (inverse @ wrenches)


def _pseudo_inverse(matrix: Array) -> Array:
    """Return what `np.linalg.pinv` does for a symmetric matrix, in a fraction of its time."""
    values, vectors, _ = dsyev(matrix, 1, 1)
    eigenvalues = values.tolist()
    cutoff = 1e-15 * max(map(abs, eigenvalues))
    return (vectors * [0.0 if abs(value) <= cutoff else 1 / value for value in eigenvalues]).dot(vectors.T)


def _least_forces(costs: Array, stance_map: Array, wrench: Array, sides: Array) -> Array | None:
    """Return the forces of least fᵀ·costs·f with stance_map·f = wrench and sides·f ≤ 0, or None if there are none."""
    upper = np.zeros(ROOT_DOFS + len(sides))
    lower = upper - UNBOUNDED
    lower[ROOT] = upper[ROOT] = wrench
    kinds = row_kinds(0, ROOT_DOFS, len(sides)).copy()
    matrix = np.ascontiguousarray(np.concatenate([stance_map, sides]))
    forces, _, status, _ = daqp.solve(costs, np.zeros(len(costs)), matrix, upper, lower, kinds)
    return forces if status >= 1 else None


class Pyramids(NamedTuple):
    """What the contacts alone decide about their forces f, which are in the order of a stance's rows."""

    sides: Array
    """The rows that keep the forces in their friction pyramids, as sides·f ≤ 0."""
    resting_sides: Array
    """The same for the friction that the forces at rest should do with."""
    names: list[str]
    """The names of the rows of `sides`."""
    normal_rows: NDArray[np.int_]
    """For each entry of f, the entry that is the normal force of its contact."""
    identity: Array
    discounts: Array
    """For two entries of one contact, how much less a force along the weight costs than one across it; otherwise 0."""
    layouts: tuple[_Layout, ...]
    packed_sides: Array
    """Each contact's block of `sides` in turn, by columns."""
    packed_resting_sides: Array


@lru_cache(maxsize=32)
def _pyramids(contacts: tuple[Contact, ...]) -> Pyramids:
    blocks = [_pyramid_sides(contact, 1.0) for contact in contacts]
    resting_blocks = [_pyramid_sides(contact, _RESTING_GRIP) for contact in contacts]
    names: list[str] = []
    normal_rows: list[int] = []
    layouts = []
    for contact, sides in zip(contacts, blocks, strict=True):
        components = constrained_components(contact)
        layouts.append(_Layout(len(components), components.index(2), len(sides)))
        names += [f"the load and grip of '{contact.link}'"] * len(sides)
        normal_rows += [len(normal_rows) + components.index(2)] * len(components)
    return Pyramids(
        sides=block_diag(*blocks),
        resting_sides=block_diag(*resting_blocks),
        names=names,
        normal_rows=np.array(normal_rows),
        identity=np.eye(len(normal_rows)),
        discounts=(1 - _ALONG_WEIGHT) * np.equal.outer(normal_rows, normal_rows),
        layouts=tuple(layouts),
        packed_sides=np.concatenate([block.T.ravel() for block in blocks]),
        packed_resting_sides=np.concatenate([block.T.ravel() for block in resting_blocks]),
    )


def _pyramid_sides(contact: Contact, grip: float) -> Array:
    """Return the outward unit normals of a contact's friction pyramid, with its friction scaled by `grip`."""
    edges = friction_pyramid(contact) * (grip, grip, 1)
    if contact.kind == "weld":
        sides = np.zeros((0, 3))
    elif edges[:, :2].any():
        sides = cross(np.roll(edges, -1, axis=0), edges)
    else:
        sides = np.array([[0.0, 0.0, -1.0]])
    sides = sides / np.linalg.norm(sides, axis=1, keepdims=True)
    return np.pad(sides, ((0, 0), (0, 3)))[:, constrained_components(contact)]
