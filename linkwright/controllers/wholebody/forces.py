"""The term that keeps the joints' efforts and the contact forces within their limits.

The forces are not variables of the step. At rest they are taken to be as nearly upright and as even as balance allows.
Whatever the motion adds is shared among the contacts in proportion to their loads, so every force is linear in ν.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import daqp
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.linalg.lapack import dsyev

from linkwright.controllers.wholebody.body import JOINTS, LINEAR, ROOT, ROOT_DOFS, Body
from linkwright.controllers.wholebody.cold_start import row_kinds
from linkwright.controllers.wholebody.equilibrium import CarriedLoad
from linkwright.controllers.wholebody.link_motions import LinkMotions
from linkwright.controllers.wholebody.problem import UNBOUNDED, Problem, Term
from linkwright.controllers.wholebody.stance import Contact, Stance, constrained_components, friction_pyramid
from linkwright.core.arrays import Array, Vector, cross
from linkwright.core.errors import SimulationError
from linkwright.robots.actuator import IDEAL

_SPARE_FORCE = 0.6  # of a contact's distance from slipping or lifting at rest; inertia may use this much of it
_SPARE_EFFORT = 2 / 3  # of the effort that `share` keeps back; inertia may use this much of it
_NEAR_LIMIT = 0.3  # of an effort limit; below this, the effort at rest cannot come near it within a step
_ALONG_WEIGHT = 1e-3  # the cost of a force along the weight, against that of one across it
_RESTING_GRIP = 0.8  # of the friction; the forces at rest need no more if they can do without
_LEAST_SPARE = 1e-3  # of the total load; what a contact at its limit is taken to have to spare
_LEAST_LOAD = 1e-6  # of the total; what a contact that carries nothing counts as


@dataclass
class ForceLimits(Term):
    """A constraint on the efforts of the drives, and on accelerations that would make the robot tip or slip.

    It does three things:

    - The effort that holds a joint at rest may approach `share` of its limit, but not pass it. One that is beyond
      may not grow, and gets a cost that brings it down.
    - With the inertia of the links and rotors, and the joint's damping, an effort stays below its limit.
    - Inertia takes at most 60 % of what each contact has to spare before it lifts or slips. So the robot slows down
      rather than tip over. Use `Equilibrium` as well, which stops it in time.

    A joint's limit is the lower of its effort limit and its motor's stall torque, less its gear's losses and its dry
    friction. A motor's torque falls with its speed. Springs and drag are not considered.

    The robot accelerates from `body.velocity`, so call `body.advance` after each `solve`. Keep one term for the whole
    motion, and change its `stance` when a foot lifts or lands.
    """

    stance: Stance
    """The contacts that carry the robot. Pass the stance to `solve` as well, to hold them in place."""
    gravity: Vector = (0.0, 0.0, -9.81)
    """Gravity in world axes, in m/s². The default is (0, 0, −9.81)."""
    loads: Sequence[CarriedLoad] = ()
    """The loads that the robot carries. There are none by default."""
    share: float = 0.85
    """The part of each joint's limit that holding still may take. The default is 0.85."""
    gain: float = 1.5
    """The rate at which an effort may approach that, as a multiple of the rest of the way, in 1/s; 1.5 by default."""
    contacts: bool = True
    """Whether the contact forces are limited. They are by default."""
    inertia: bool = True
    """Whether accelerations are limited. They are by default."""

    def __post_init__(self) -> None:
        body = self.stance.body
        robot = body.robot
        self._links = LinkMotions(body)
        joints = [robot.moving[index] for index in robot.independent_indices]
        actuators = [robot.actuators.get(joint.name, IDEAL) for joint in joints]
        gearing, _ = robot.gearing
        efficiencies = np.array([actuator.efficiency for actuator in actuators])
        frictions = np.abs(gearing.T) @ [joint.friction for joint in robot.moving]
        self._stall_efforts = efficiencies * [actuator.stall_effort for actuator in actuators] - frictions
        self._limits = np.minimum(efficiencies * [joint.effort for joint in joints] - frictions, self._stall_efforts)
        self._limits = np.maximum(self._limits, 1e-12)
        back_emf = efficiencies * [actuator.back_emf_damping for actuator in actuators]
        self._back_emf = _on_joints(back_emf) if back_emf.any() else None
        self._damping = _on_joints(np.square(gearing.T) @ [joint.damping for joint in robot.moving])
        self._rotors = np.diag(np.r_[np.zeros(ROOT_DOFS), [actuator.reflected_inertia for actuator in actuators]])
        self._names = np.array([f"the effort of joint '{joint.name}'" for joint in joints])
        self._effort_rows = _EffortRows.of(self._limits, self._names)
        self._stall_rows = _EffortRows.of(self._stall_efforts, self._names)

    @property
    def efforts(self) -> Array:
        """The efforts that hold the independent joints at rest in the present pose, in N·m or N.

        Raises:
            SimulationError: The contacts cannot carry the robot in this pose.
        """
        statics = _Statics(self)
        if not statics.is_carried:
            raise SimulationError(
                "no forces in the friction cones of the contacts carry the robot; it would tip or slide"
            )
        return statics.efforts

    @property
    def effort_shares(self) -> Array:
        """The size of each of the `efforts` divided by its joint's limit; 0 for a joint that has none."""
        return np.abs(self.efforts) / self._limits

    def add(self, body: Body, problem: Problem) -> None:
        """Add the inequalities on the efforts and the contact forces to a step's problem. `solve` calls this."""
        statics = _Statics(self)
        self._limit_efforts_at_rest(problem, statics)
        if not self.inertia:
            return

        # The generalised force of inertia is mass·ν − momentum: the change in each link's momentum over the step.
        mass = (self._links.mass_matrix() + self._rotors) / problem.period
        momentum = (self._links.earlier_momentum(body.velocity) + self._rotors.dot(body.velocity)) / problem.period

        if self.contacts and statics.is_carried and np.count_nonzero(statics.contact_forces):
            sides = statics.pyramids.sides / statics.total_load
            spare = _SPARE_FORCE * np.maximum(-sides.dot(statics.contact_forces), _LEAST_SPARE)
            per_wrench = sides.dot(statics.sharing) / spare[:, None]
            problem.below(statics.pyramids.names, per_wrench.dot(mass[ROOT]), 1 + per_wrench.dot(momentum[ROOT]))

        rows = statics.to_efforts(mass) + self._damping
        at_rest = statics.to_efforts(momentum)
        self._limit_moving_efforts(problem, rows, at_rest, statics.efforts, self._effort_rows)
        if self._back_emf is not None:
            self._limit_moving_efforts(problem, rows + self._back_emf, at_rest, statics.efforts, self._stall_rows)

    def _limit_efforts_at_rest(self, problem: Problem, statics: "_Statics") -> None:
        shares = np.abs(statics.efforts) / self._limits
        (near,) = (shares > _NEAR_LIMIT * self.share).nonzero()
        if not len(near):
            return
        rows = (np.sign(statics.efforts) / self._limits)[near][:, None] * statics.effort_rates().take(near, axis=0)
        gaps = self.share - shares[near]
        problem.keep_clear(self._names[near].tolist(), rows, gaps, self.gain, 0.0)
        if np.count_nonzero(beyond := gaps < 0):
            problem.cost(rows[beyond], self.gain * gaps[beyond], 1.0)

    def _limit_moving_efforts(
        self, problem: Problem, rows: Array, offsets: Array, held: Array, limited: "_EffortRows"
    ) -> None:
        """Keep the efforts rows·ν − offsets + held within limits. One that is beyond them at rest can still move."""
        names, to_shares = limited
        spare = np.maximum(self.share - to_shares.dot(held), 0) + _SPARE_EFFORT * (1 - self.share)
        problem.below(names, to_shares.dot(rows), spare + to_shares.dot(offsets))


def _on_joints(coefficients: Array) -> Array:
    """Return the matrix that takes ν to each joint's speed times its coefficient."""
    return np.pad(np.diag(coefficients), ((0, 0), (ROOT_DOFS, 0)))


class _EffortRows(NamedTuple):
    """One row for each joint that has a limit, and then one more for each in the negative direction."""

    names: list[str]
    to_shares: Array
    """The map from the efforts to the share of the limit that each row takes."""

    @classmethod
    def of(cls, limits: Array, names: NDArray[np.str_]) -> "_EffortRows":
        has_limit = np.isfinite(limits)
        to_shares = np.eye(len(limits))[has_limit] / limits[has_limit, None]
        return cls(2 * names[has_limit].tolist(), np.vstack([to_shares, -to_shares]))


class _Statics:
    """The forces that hold a robot at rest in its present pose, and how they answer a further force."""

    def __init__(self, term: ForceLimits) -> None:
        stance = self._stance = term.stance
        body = stance.body
        motions = self._motions = term._links
        motions.update()
        self._links = [*range(len(motions.masses)), *(body.robot.link_index(load.link) for load in term.loads)]
        self._points = motions.centres
        self._forces = np.multiply.outer(motions.masses, term.gravity)
        if term.loads:
            self._points = np.vstack([self._points, *(body.point(load.link, load.xyz).xyz for load in term.loads)])
            self._forces = np.vstack([self._forces, *(load.force for load in term.loads)])
        applied = motions.generalised_force(self._links, self._points, self._forces)

        constraints = stance._constraint_matrix
        stance_map = constraints[:, ROOT].T
        pyramids = self.pyramids = _pyramids(stance.contacts)
        self.total_load = math.hypot(*np.add.reduce(self._forces).tolist()) or 1.0
        wrench = applied[ROOT] / -self.total_load
        upward = wrench[LINEAR].dot(stance_map[LINEAR])
        costs = pyramids.identity - upward[:, None] * upward * pyramids.discounts
        least = _least_forces(costs, stance_map, wrench, pyramids.resting_sides)
        if least is None:
            least = _least_forces(costs, stance_map, wrench, pyramids.sides)
        self.is_carried = least is not None
        """Whether forces in the friction pyramids balance the robot. If not, the contacts are taken to hold anyway."""
        forces = np.linalg.lstsq(stance_map, wrench)[0] if least is None else least
        self.contact_forces = forces * self.total_load
        """In the order of the stance's rows."""
        self.efforts = -(applied + self.contact_forces.dot(constraints))[JOINTS]

        weighted_map = stance_map * np.maximum(np.abs(forces[pyramids.normal_rows]), _LEAST_LOAD)
        self.sharing = weighted_map.T.dot(_pseudo_inverse(weighted_map.dot(stance_map.T)))
        """The map from a further wrench that the root needs to the contact forces that supply it."""
        self._efforts_of_contacts = constraints[:, JOINTS].T.dot(self.sharing)

    def to_efforts(self, generalised: Array) -> Array:
        """Return the efforts that supply a further generalised force, or each column of them."""
        return generalised[JOINTS] - self._efforts_of_contacts.dot(generalised[ROOT])

    def effort_rates(self) -> Array:
        """Return the map from ν to the rates of change of `efforts`."""
        stance = self._stance
        links = self._links + [stance.body.robot.link_index(contact.link) for contact in stance.contacts]
        points = np.concatenate([self._points, [point.xyz for point in stance._points]])
        forces = np.concatenate([self._forces, self.contact_forces.dot(stance._basis).reshape(-1, 6)[:, LINEAR]])
        return -self.to_efforts(self._motions.force_rates(links, points, forces))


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


class _Pyramids(NamedTuple):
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


@lru_cache(maxsize=32)
def _pyramids(contacts: tuple[Contact, ...]) -> _Pyramids:
    blocks = [_pyramid_sides(contact, 1.0) for contact in contacts]
    names: list[str] = []
    normal_rows: list[int] = []
    for contact, sides in zip(contacts, blocks, strict=True):
        components = constrained_components(contact)
        names += [f"the load and grip of '{contact.link}'"] * len(sides)
        normal_rows += [len(normal_rows) + components.index(2)] * len(components)
    resting_sides = block_diag(*(_pyramid_sides(contact, _RESTING_GRIP) for contact in contacts))
    discounts = (1 - _ALONG_WEIGHT) * np.equal.outer(normal_rows, normal_rows)
    return _Pyramids(
        block_diag(*blocks), resting_sides, names, np.array(normal_rows), np.eye(len(discounts)), discounts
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
