"""The term that keeps the joints' efforts and the contact forces within their limits.

The forces are not variables of the step. At rest they are taken to be as nearly upright and as even as balance allows.
Whatever the motion adds is shared among the contacts in proportion to their loads, so every force is linear in ν.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import daqp
import numpy as np
from scipy.linalg import block_diag

from linkwright.controllers.wholebody.body import JOINTS, LINEAR, ROOT, ROOT_DOFS, Body
from linkwright.controllers.wholebody.equilibrium import CarriedLoad
from linkwright.controllers.wholebody.link_motions import LinkMotions
from linkwright.controllers.wholebody.problem import UNBOUNDED, Problem, Term
from linkwright.controllers.wholebody.solver import row_kinds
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
        self._posed_at = np.zeros(0)
        self._last_momentum_map: Array | None = None
        joints = [robot.moving[index] for index in robot.independent_indices]
        actuators = [robot.actuators.get(joint.name, IDEAL) for joint in joints]
        gearing, _ = robot.gearing
        efficiencies = np.array([actuator.efficiency for actuator in actuators])
        frictions = np.abs(gearing.T) @ [joint.friction for joint in robot.moving]
        self._stall_efforts = efficiencies * [actuator.stall_effort for actuator in actuators] - frictions
        self._limits = np.minimum(efficiencies * [joint.effort for joint in joints] - frictions, self._stall_efforts)
        self._limits = np.maximum(self._limits, 1e-12)
        self._back_emf = efficiencies * [actuator.back_emf_damping for actuator in actuators]
        self._damping = np.square(gearing.T) @ [joint.damping for joint in robot.moving]
        self._rotors = np.diag(np.r_[np.zeros(ROOT_DOFS), [actuator.reflected_inertia for actuator in actuators]])
        self._names = np.array([f"the effort of joint '{joint.name}'" for joint in joints])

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
        links = self._links
        last_map = links.momentum_map if self._last_momentum_map is None else self._last_momentum_map
        mass = (links.jacobian.T @ links.momentum_map + self._rotors) / problem.period
        momentum = (links.jacobian.T @ (last_map @ body.velocity) + self._rotors @ body.velocity) / problem.period

        if self.contacts and statics.is_carried and statics.contact_forces.any():
            sides = statics.sides / statics.total_load
            spare = _SPARE_FORCE * np.maximum(-sides @ statics.contact_forces, _LEAST_SPARE)
            per_wrench = sides @ statics.sharing / spare[:, None]
            problem.below(statics.side_names, per_wrench @ mass[ROOT], 1 + per_wrench @ momentum[ROOT])

        rows = statics.to_efforts @ mass
        rows[:, JOINTS] += np.diag(self._damping)
        at_rest = statics.to_efforts @ momentum
        self._limit_moving_efforts(problem, rows, at_rest, statics.efforts, self._limits)
        if self._back_emf.any():
            rows = rows + np.pad(np.diag(self._back_emf), ((0, 0), (ROOT_DOFS, 0)))
            self._limit_moving_efforts(problem, rows, at_rest, statics.efforts, self._stall_efforts)

    def _limit_efforts_at_rest(self, problem: Problem, statics: "_Statics") -> None:
        shares = np.abs(statics.efforts) / self._limits
        near = shares > _NEAR_LIMIT * self.share
        if not near.any():
            return
        rows = (np.sign(statics.efforts) / self._limits)[near, None] * statics.effort_rates()[near]
        gaps = self.share - shares[near]
        problem.keep_clear(self._names[near].tolist(), rows, gaps, self.gain, 0.0)
        if (beyond := gaps < 0).any():
            problem.cost(rows[beyond], self.gain * gaps[beyond], 1.0)

    def _limit_moving_efforts(self, problem: Problem, rows: Array, offsets: Array, held: Array, limits: Array) -> None:
        """Keep the efforts rows·ν − offsets + held within `limits`. One that is beyond them at rest can still move."""
        has_limit = np.isfinite(limits)
        scales = limits[has_limit]
        rows, offsets, held = rows[has_limit] / scales[:, None], offsets[has_limit] / scales, held[has_limit] / scales
        for sign in (1, -1):
            spare = np.maximum(self.share - sign * held, 0) + _SPARE_EFFORT * (1 - self.share)
            problem.below(self._names[has_limit].tolist(), sign * rows, spare + sign * offsets)

    def _updated_links(self) -> LinkMotions:
        """Return the links in the body's present pose, and keep their momentum map of the pose before it."""
        body = self.stance.body
        pose = np.concatenate([body.xyz, body.rotation.ravel(), body.joints])
        if not np.array_equal(pose, self._posed_at):
            self._last_momentum_map = self._links.momentum_map if len(self._posed_at) else None
            self._links.update()
            self._posed_at = pose
        return self._links


class _Statics:
    """The forces that hold a robot at rest in its present pose, and how they answer a further force."""

    def __init__(self, term: ForceLimits) -> None:
        stance = self._stance = term.stance
        body = stance.body
        motions = self._motions = term._updated_links()
        self._links = [*range(len(motions.masses)), *(body.robot.link_index(load.link) for load in term.loads)]
        self._points = np.vstack([motions.centres, *(body.point(load.link, load.xyz).xyz for load in term.loads)])
        self._forces = np.vstack([np.outer(motions.masses, term.gravity), *(load.force for load in term.loads)])
        applied = motions.generalised_force(self._links, self._points, self._forces)

        constraints = stance._constraint_matrix
        stance_map = constraints[:, ROOT].T
        self.sides, self.side_names, normal_rows = _pyramid_sides(stance.contacts)
        self.total_load = float(np.linalg.norm(self._forces.sum(axis=0))) or 1.0
        wrench = -applied[ROOT] / self.total_load
        upward = stance_map[LINEAR].T @ wrench[LINEAR]
        same_contact = np.equal.outer(normal_rows, normal_rows)
        costs = np.eye(len(upward)) - (1 - _ALONG_WEIGHT) * np.outer(upward, upward) * same_contact
        least = _least_forces(costs, stance_map, wrench, _pyramid_sides(stance.contacts, _RESTING_GRIP)[0])
        if least is None:
            least = _least_forces(costs, stance_map, wrench, self.sides)
        self.is_carried = least is not None
        """Whether forces in the friction pyramids balance the robot. If not, the contacts are taken to hold anyway."""
        forces = np.linalg.lstsq(stance_map, wrench)[0] if least is None else least
        self.contact_forces = forces * self.total_load
        """In the order of the stance's rows."""
        self.efforts = -(applied + self.contact_forces @ constraints)[JOINTS]

        weighted_map = stance_map * np.maximum(np.abs(forces[normal_rows]), _LEAST_LOAD)
        self.sharing = weighted_map.T @ np.linalg.pinv(weighted_map @ stance_map.T, hermitian=True)
        """The map from a further wrench that the root needs to the contact forces that supply it."""
        self.to_efforts = np.hstack([-constraints[:, JOINTS].T @ self.sharing, np.eye(len(self.efforts))])
        """The map from a further generalised force that the robot needs to the efforts that supply it."""

    def effort_rates(self) -> Array:
        """Return the map from ν to the rates of change of `efforts`."""
        body, contacts = self._stance.body, self._stance.contacts
        forces = []
        remaining = iter(self.contact_forces)
        for contact in contacts:
            wrench = np.zeros(6)
            wrench[constrained_components(contact)] = [next(remaining) for _ in constrained_components(contact)]
            forces.append(contact.axes @ wrench[:3])
        links = [*self._links, *(body.robot.link_index(contact.link) for contact in contacts)]
        points = np.vstack([self._points, *(body.point(contact.link, contact.xyz).xyz for contact in contacts)])
        return -self.to_efforts @ self._motions.force_rates(links, points, np.vstack([self._forces, *forces]))


def _least_forces(costs: Array, stance_map: Array, wrench: Array, sides: Array) -> Array | None:
    """Return the forces of least fᵀ·costs·f with stance_map·f = wrench and sides·f ≤ 0, or None if there are none."""
    count = stance_map.shape[1]
    upper = np.concatenate([wrench, np.zeros(len(sides))])
    lower = np.concatenate([wrench, np.full(len(sides), -UNBOUNDED)])
    kinds = row_kinds(0, len(wrench), len(sides)).copy()
    forces, _, status, _ = daqp.solve(costs, np.zeros(count), np.vstack([stance_map, sides]), upper, lower, kinds)
    return forces if status >= 1 else None


@lru_cache(maxsize=32)
def _pyramid_sides(contacts: tuple[Contact, ...], grip: float = 1.0) -> tuple[Array, list[str], list[int]]:
    """Return the rows that keep the contact forces f in their pyramids as sides·f ≤ 0, and the names of the rows.

    `grip` scales the coefficients of friction. The last result says, for each entry of f, which entry is the normal
    force of its contact.
    """
    blocks: list[Array] = []
    names: list[str] = []
    normal_rows: list[int] = []
    for contact in contacts:
        components = constrained_components(contact)
        edges = friction_pyramid(contact) * (grip, grip, 1)
        if contact.kind == "weld":
            sides = np.zeros((0, 3))
        elif edges[:, :2].any():
            sides = cross(np.roll(edges, -1, axis=0), edges)
        else:
            sides = np.array([[0.0, 0.0, -1.0]])
        sides = sides / np.linalg.norm(sides, axis=1, keepdims=True)
        blocks.append(np.pad(sides, ((0, 0), (0, 3)))[:, components])
        names += [f"the load and grip of '{contact.link}'"] * len(sides)
        normal_rows += [len(normal_rows) + components.index(2)] * len(components)
    return block_diag(*blocks), names, normal_rows
