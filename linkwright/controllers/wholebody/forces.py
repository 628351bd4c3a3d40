"""The term that keeps the joints' efforts and the contact forces within their limits.

The forces are not variables of the step. At rest they are taken to be as nearly upright and as even as balance allows.
Whatever the motion adds is shared among the contacts in proportion to their loads, so every force is linear in ν.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.wholebody.body import JOINTS, LINEAR, ROOT, ROOT_DOFS, Body, require_no_fluid
from linkwright.controllers.wholebody.contact_forces import ContactForces
from linkwright.controllers.wholebody.equilibrium import CarriedLoad
from linkwright.controllers.wholebody.link_motions import LinkMotions
from linkwright.controllers.wholebody.problem import Problem, Term
from linkwright.controllers.wholebody.stance import Stance
from linkwright.core.arrays import Array, Vector
from linkwright.core.errors import InputError, SimulationError
from linkwright.robots.actuator import IDEAL
from linkwright.robots.description import independent_joints

_SPARE_FORCE = 0.6  # of a contact's distance from slipping or lifting at rest; inertia may use this much of it
_SPARE_EFFORT = 2 / 3  # of the effort that `share` keeps back; inertia may use this much of it
_NEAR_LIMIT = 0.3  # of an effort limit; below this, the effort at rest cannot come near it within a step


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
    """The part of each joint's limit that holding still may take, from 0 to 1. The default is 0.85."""
    gain: float = 1.5
    """The rate at which an effort may approach that, as a multiple of the rest of the way, in 1/s; 1.5 by default."""
    contacts: bool = True
    """Whether the contact forces are limited. They are by default."""
    inertia: bool = True
    """Whether accelerations are limited. They are by default."""

    def __post_init__(self) -> None:
        self._prepare_for(self.stance.body)

    def _prepare_for(self, body: Body) -> None:
        require_no_fluid(body.robot, "ForceLimits")
        self._body = body
        robot = body.robot
        self._links = LinkMotions(body)
        self._contact_forces = ContactForces(self.stance.contacts)
        self._to_efforts = np.asfortranarray(_on_joints(-np.ones(len(robot.independent))))
        """The buffer for `_Statics.to_efforts`, of which only the root's columns change."""
        joints = independent_joints(robot)
        actuators = [robot.actuators.get(joint.name, IDEAL) for joint in joints]
        gearing, _ = robot.gearing
        efficiencies = np.array([actuator.efficiency for actuator in actuators])
        frictions = np.abs(gearing.T) @ [joint.friction for joint in robot.moving]
        self._stall_efforts = efficiencies * [actuator.stall_effort for actuator in actuators] - frictions
        self._limits = np.minimum(efficiencies * [joint.effort for joint in joints] - frictions, self._stall_efforts)
        self._limits = np.maximum(self._limits, 1e-12)
        self._inverse_limits = 1 / self._limits
        back_emf = efficiencies * [actuator.back_emf_damping for actuator in actuators]
        self._back_emf = _on_joints(back_emf) if back_emf.any() else None
        self._damping = _on_joints(np.square(gearing.T) @ [joint.damping for joint in robot.moving])
        self._rotors = np.diag(np.r_[np.zeros(ROOT_DOFS), [actuator.reflected_inertia for actuator in actuators]])
        self._names = np.array([f"the effort of joint '{joint.name}'" for joint in joints], dtype=object)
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
        if not 0 <= self.share <= 1:
            raise InputError(f"ForceLimits: got share = {self.share}; give a number from 0 to 1")
        statics = _Statics(self)
        self._limit_efforts_at_rest(problem, statics)
        if not self.inertia:
            return

        # The generalised force of inertia is per_speed·ν + at_rest: minus the change in each link's momentum.
        per_speed = (self._links.mass_matrix() + self._rotors) * (-1 / problem.period)
        at_rest = (self._links.earlier_momentum(body.velocity) + self._rotors.dot(body.velocity)) / problem.period

        contacts = statics.contacts
        if self.contacts and statics.is_carried and np.count_nonzero(contacts.forces):
            usage = contacts.usage() * (-1 / (_SPARE_FORCE * statics.total_load))
            problem.below(contacts.pyramids.names, usage.dot(per_speed[ROOT]), 1.0 - usage.dot(at_rest[ROOT]))

        rows = statics.to_efforts.dot(per_speed) + self._damping
        offsets = statics.to_efforts.dot(at_rest)
        self._limit_moving_efforts(problem, rows, offsets, statics.efforts, self._effort_rows)
        if self._back_emf is not None:
            self._limit_moving_efforts(problem, rows + self._back_emf, offsets, statics.efforts, self._stall_rows)

    def _limit_efforts_at_rest(self, problem: Problem, statics: "_Statics") -> None:
        to_shares = np.copysign(self._inverse_limits, statics.efforts)
        shares = to_shares * statics.efforts
        (near,) = (shares > _NEAR_LIMIT * self.share).nonzero()
        if not len(near):
            return
        rows = (statics.to_efforts.T * to_shares).take(near, axis=1).T.dot(statics.force_rates())
        gaps = self.share - shares[near]
        problem.keep_clear(self._names[near].tolist(), rows, gaps, self.gain, 0.0)
        if min(gaps.tolist()) < 0:
            beyond = gaps < 0
            problem.cost(rows[beyond], self.gain * gaps[beyond], 1.0)

    def _limit_moving_efforts(
        self, problem: Problem, rows: Array, offsets: Array, held: Array, limited: "_EffortRows"
    ) -> None:
        """Keep the efforts rows·ν + offsets + held within limits. One that is beyond them at rest can still move."""
        names, to_shares = limited
        ceiling = self.share + _SPARE_EFFORT * (1 - self.share)
        taken = np.minimum(to_shares.dot(held), self.share) + to_shares.dot(offsets)
        problem.below(names, to_shares.dot(rows), ceiling - taken)


def _on_joints(coefficients: Array) -> Array:
    """Return the matrix that takes ν to each joint's speed times its coefficient."""
    return np.pad(np.diag(coefficients), ((0, 0), (ROOT_DOFS, 0)))


class _EffortRows(NamedTuple):
    """One row for each joint that has a limit, and then one more for each in the negative direction."""

    names: list[str]
    to_shares: Array
    """The map from the efforts to the share of the limit that each row takes."""

    @classmethod
    def of(cls, limits: Array, names: NDArray[np.object_]) -> "_EffortRows":
        has_limit = np.isfinite(limits)
        to_shares = np.eye(len(limits))[has_limit] / limits[has_limit, None]
        return cls(2 * names[has_limit].tolist(), np.vstack([to_shares, -to_shares]))


class _Statics:
    """The forces that hold a robot at rest in its present pose, and how they answer a further force.

    It holds until the term's next one is made, which overwrites `contacts` and `to_efforts`.
    """

    def __init__(self, term: ForceLimits) -> None:
        self._term = term
        stance = term.stance
        body = stance.body
        if body is not term._body:
            term._prepare_for(body)
        term._links.update()
        total_force = np.multiply(body._mass, term.gravity)
        applied = total_force.dot(body.centre_jacobian)
        self._load_points = [body.point(load.link, load.xyz) for load in term.loads]
        for load, point in zip(term.loads, self._load_points, strict=True):
            total_force += load.force
            applied += np.dot(load.force, point.jacobian[LINEAR])
        self.total_load = math.hypot(*total_force.tolist()) or 1.0

        if term._contact_forces.contacts is not stance.contacts:
            term._contact_forces = ContactForces(stance.contacts)
        self.contacts = term._contact_forces
        constraints = stance._constraint_matrix
        self.is_carried = self.contacts.balance(constraints[:, ROOT].T, applied[ROOT] / -self.total_load)
        """Whether forces in the friction pyramids balance the robot. If not, the contacts are taken to hold anyway."""
        self._contact_forces = self.contacts.forces * self.total_load
        self.efforts = -(applied + self._contact_forces.dot(constraints))[JOINTS]
        self.to_efforts = term._to_efforts
        """The map from a further generalised force to the efforts that balance it, with the contacts' help."""
        self.contacts.sharing.T.dot(constraints[:, JOINTS], out=self.to_efforts.T[ROOT])

    def force_rates(self) -> Array:
        """Return the map from ν to the rate of the generalised force of the weight, the loads and the contacts."""
        term = self._term
        stance = term.stance
        links = stance._link_indices
        points = [point.xyz for point in stance._points + self._load_points]
        wrenches = self._contact_forces.dot(stance._basis).reshape(-1, 6)
        if term.loads:
            links = links + [stance.body.robot.link_index(load.link) for load in term.loads]
            wrenches = np.concatenate([wrenches, [(*load.force, 0.0, 0.0, 0.0) for load in term.loads]])
        return term._links.force_rates(term.gravity, links, points, wrenches)
