"""The contacts that a robot stands on: their kinematics, and the term that keeps them in place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag, qr

from linkwright.controllers.wholebody.body import JOINTS, POSE_SIZE, POSITION, ROOT, ROOT_DOFS, ROTATION, Body
from linkwright.controllers.wholebody.config import ContactKind
from linkwright.controllers.wholebody.problem import FINITE_BELOW, Problem, Term
from linkwright.core.arrays import Array, Vector
from linkwright.core.casadi_functions import Buffered, compile_function
from linkwright.core.errors import InputError, unknown
from linkwright.core.rotations import frame_with_z, hat

_CONSTRAINED = {"frictionless": [2], "point": [0, 1, 2], "soft": [0, 1, 2, 5], "weld": [0, 1, 2, 3, 4, 5]}
"""The components of a twist (v, ω) that each kind of contact constrains, in axes whose z is the normal."""

_RANK_TOLERANCE = 1e-9
_PYRAMID_EDGES = 8


@dataclass(frozen=True)
class Contact:
    """A place where a link rests on the ground: a point of the link, or a ball around that point which rolls.

    Raises:
        InputError: The kind is unknown, or the normal is zero.
    """

    link: str
    """The link's name."""
    xyz: Vector = (0.0, 0.0, 0.0)
    """The point, or the ball's centre, in the link's frame, in m. The default is the link's origin."""
    kind: ContactKind = "point"
    """What the contact prevents.

    The default, "point", prevents translation (3 constraints). "soft" also prevents spin about the normal (4), and
    "weld" prevents all motion (6). "frictionless", as a caster is, prevents only motion along the normal (1).
    """
    radius: float = 0.0
    """The ball's radius in m. The default, 0, is a point."""
    normal: Vector = (0.0, 0.0, 1.0)
    """The ground's outward normal in world axes, of any length but zero. The default is up."""
    friction: float = 1.0
    """The coefficient of Coulomb friction, for `Equilibrium` and `ForceLimits`. The default is 1."""

    def __post_init__(self) -> None:
        for name in ("xyz", "normal"):  # as tuples, so that a contact is hashable
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        if self.kind not in _CONSTRAINED:
            raise InputError(f"contact on '{self.link}': {unknown('kind', self.kind, _CONSTRAINED)}")
        if not np.any(self.normal):
            raise InputError(f"contact on '{self.link}': normal is zero; give a direction")

    @property
    def axes(self) -> Array:
        """The contact's frame: a (3, 3) matrix whose columns are two tangents and the unit normal, in world axes."""
        return frame_with_z(self.normal)


def friction_pyramid(contact: Contact) -> Array:
    """Return the edges of the pyramid that stands for a contact's friction cone and lies inside it, in its axes."""
    angles = 2 * np.pi * np.arange(_PYRAMID_EDGES) / _PYRAMID_EDGES
    friction = 0.0 if contact.kind == "frictionless" else contact.friction
    return np.column_stack([friction * np.cos(angles), friction * np.sin(angles), np.ones(_PYRAMID_EDGES)])


def constrained_components(contact: Contact) -> list[int]:
    """Return which components of a wrench (f, m) in its axes a contact can have, in the order of a stance's rows."""
    return _CONSTRAINED[contact.kind]


class Solutions(NamedTuple):
    """Whether a task velocity can be achieved without slip. `Stance.solutions` returns one."""

    exist: bool
    """Whether some joint speeds achieve it."""
    unique: bool
    """Whether exactly one set of joint speeds achieves it."""


class Stance(Term):
    """A constraint that keeps contacts where they were when it was made, and the kinematics of a robot on them.

    Balls roll without slipping, and any drift is corrected in the next step. Make a new stance whenever a foot lifts or
    lands, or after `body.place` has moved the feet.

    The matrices are computed for the body's present configuration. In their shapes, n is the number of independent
    joints, and m is the number of contact constraints: 1, 3, 4 or 6 for each contact, by its kind. V is the root's
    twist (v, ω) in its own axes, and θ̇ holds the joint speeds.

    Args:
        body: The robot, with its feet in place.
        contacts: At least one contact.

    Raises:
        InputError: There are no contacts, or one has an unknown link or an `xyz` that is not three finite numbers.
    """

    body: Body
    """The robot that stands on the contacts."""
    contacts: tuple[Contact, ...]
    """The contacts, in the order given."""

    def __init__(self, body: Body, contacts: Sequence[Contact]) -> None:
        if not contacts:
            raise InputError("contacts: there are none; give at least one")
        self.body = body
        self.contacts = tuple(contacts)
        self._points = [body.point(contact.link, contact.xyz) for contact in contacts]
        self._link_indices = [body.robot.link_index(contact.link) for contact in contacts]
        self._basis = block_diag(*map(_constraint_basis, contacts))
        self._ball_offsets = np.array([contact.radius * contact.axes[:, 2] for contact in contacts])

        # Several contacts on one link repeat each other's constraints, and the solver needs independent equalities.
        triangle, pivots = qr(self._constraint_matrix.T, mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(triangle.diagonal()) > _RANK_TOLERANCE)
        independent_rows = tuple(sorted(pivots[:rank].tolist()))
        names = [f"the contact of '{contact.link}'" for contact in contacts for _ in _CONSTRAINED[contact.kind]]
        self._names = [names[row] for row in independent_rows]

        function = _compile_equalities(self.contacts, independent_rows, body.size)
        self._equalities = Buffered(function, [point.packed for point in self._points])
        self._anchors, self._period, *_ = self._equalities.inputs
        flat_matrix, self._values, self._next_anchors = self._equalities.outputs
        self._matrix = flat_matrix.reshape(len(independent_rows), -1)
        self._anchors[:] = np.concatenate([point.packed[:POSE_SIZE] for point in self._points])

    def add(self, body: Body, problem: Problem) -> None:
        """Add the equalities that hold the contacts to a step's problem. `solve` calls this."""
        self._period[0] = problem.period
        self._equalities.run()
        self._anchors[:] = self._next_anchors
        problem.equal(self._names, self._matrix, self._values)

    def _raise(self, link: str, height: float) -> None:
        """Hold a link's contacts higher along their normals by `height`, in m. They still do not slip."""
        for anchor, contact in zip(self._anchors.reshape(-1, POSE_SIZE), self.contacts, strict=True):
            if contact.link == link:
                anchor[POSITION] += height * contact.axes[:, 2]

    @property
    def contact_points(self) -> Array:
        """The world positions in m at which the contacts touch the ground, of shape (contacts, 3)."""
        return np.concatenate([point.xyz for point in self._points]).reshape(-1, 3) - self._ball_offsets

    @property
    def map(self) -> Array:
        """The stance map S, of shape (6, m), from the contact forces to the wrench on the root.

        Each contact's force, followed by any moments that it holds, is in that contact's `axes`. The wrench is the
        force and then the moment about the root's origin, in the root's axes.
        """
        return self._constraint_matrix[:, ROOT].T

    @property
    def jacobian(self) -> Array:
        """The stance Jacobian J_S, of shape (m, n). The contacts hold if Sᵀ·V + J_S·θ̇ = 0."""
        return self._constraint_matrix[:, JOINTS]

    @property
    def holds_root(self) -> bool:
        """Whether S has rank 6, so that the joint speeds determine the root's motion."""
        return bool(np.linalg.matrix_rank(self.map, _RANK_TOLERANCE) == ROOT_DOFS)

    @property
    def base_jacobian(self) -> Array:
        """The base Jacobian J_B = −(Sᵀ)⁺·J_S, of shape (6, n), which gives the root's twist as V = J_B·θ̇.

        Raises:
            InputError: `holds_root` is false.
        """
        if not self.holds_root:
            raise InputError("contacts: the root can move while the joints stand still; add a contact, or weld one")
        return -np.linalg.pinv(self.map.T) @ self.jacobian

    @property
    def compatibility(self) -> Array:
        """The matrix K = null(S)ᵀ·J_S, of shape (m − rank S, n). No contact slips if K·θ̇ = 0."""
        return _null_space(self.map).T @ self.jacobian

    @property
    def centre_jacobian(self) -> Array:
        """The Jacobian J_C, of shape (3, n), from θ̇ to the velocity of the centre of mass in world axes.

        Raises:
            InputError: `holds_root` is false.
        """
        return self.body.centre_jacobian @ self._velocity_from_speeds

    def reach_jacobian(self, link: str, xyz: Vector = (0.0, 0.0, 0.0)) -> Array:
        """Return the Jacobian J_R of a point of a link, which includes the motion that the stance gives the root.

        Args:
            link: The link's name.
            xyz: The point in the link's frame, in m. The default is the link's origin.

        Returns:
            The map from θ̇ to the twist (v, ω) at the point, in the link's own axes, of shape (6, n).

        Raises:
            InputError: There is no such link, `xyz` is not three finite numbers, or `holds_root` is false.
        """
        point = self.body.point(link, xyz)
        return block_diag(point.rotation.T, point.rotation.T) @ point.jacobian @ self._velocity_from_speeds

    def solutions(self, jacobian: Array, wanted: ArrayLike) -> Solutions:
        """Decide whether joint speeds can give jacobian·θ̇ = wanted while no contact slips.

        Args:
            jacobian: A task's Jacobian, of shape (rows, n), such as `reach_jacobian(link)` or `centre_jacobian`.
            wanted: The task's velocity, of shape (rows,), in the Jacobian's axes.

        Returns:
            Whether such speeds exist, and whether they are unique. Joint limits are not considered.
        """
        reduced_jacobian = jacobian @ self._no_slip_basis
        wanted = np.asarray(wanted, dtype=float)
        unreachable_part = wanted @ _null_space(reduced_jacobian.T)
        exist = bool(np.linalg.norm(unreachable_part) <= _RANK_TOLERANCE * np.linalg.norm(wanted))
        unique = exist and not _null_space(reduced_jacobian).size
        return Solutions(exist, unique)

    def balanced(self, costs: Iterable[Term], period: float) -> Array:
        """Return the balanced-priority solution: the velocity of least cost without slip, in closed form.

        Unlike `solve`, it takes no other constraints and does not correct drift of the contacts.

        Args:
            costs: Quadratic costs only, such as `Reach`, `CentreOfMass`, `Posture` and `Smooth`.
            period: The time until the next step, in s.

        Returns:
            The velocity ν = (V, θ̇), of shape (6 + n,).

        Raises:
            InputError: A term is a constraint or `Brakes`, or `holds_root` is false.
        """
        problem = Problem(self.body, costs, period)
        if problem.equalities or problem.inequalities or problem.l1_weight or problem.upper.min() < FINITE_BELOW:
            raise InputError("balanced: takes quadratic costs only; use solve for constraints and for Brakes")
        hessian, linear = problem.quadratic()
        basis = self._velocity_from_speeds @ self._no_slip_basis
        return basis @ np.linalg.solve(basis.T @ hessian @ basis, basis.T @ linear)

    @property
    def _constraint_matrix(self) -> Array:
        """The matrix [Sᵀ J_S], from ν to the constrained components of every contact's twist."""
        return self._basis.dot(np.concatenate([point.jacobian for point in self._points]))

    @property
    def _velocity_from_speeds(self) -> Array:
        """The map from θ̇ to ν."""
        return np.vstack([self.base_jacobian, np.eye(self.body.size - ROOT_DOFS)])

    @property
    def _no_slip_basis(self) -> Array:
        """Columns that span the joint speeds at which no contact slips."""
        return _null_space(self.compatibility)


@lru_cache(maxsize=256)
def _constraint_basis(contact: Contact) -> Array:
    """Return the map from the twist at a contact's `xyz`, in world axes, to the components that it constrains."""
    to_contact = contact.axes.T
    normal = to_contact[2]
    transform = np.block([[to_contact, contact.radius * to_contact @ hat(normal)], [np.zeros((3, 3)), to_contact]])
    return transform[_CONSTRAINED[contact.kind]]


def _drift(contact: Contact, anchor: ca.SX, pose: ca.SX) -> tuple[ca.SX, ca.SX]:
    """Return the displacement that takes a contact back to its anchor, and the anchor for the next step.

    The anchor is the packed pose at which the contact is held. It moves as a ball rolls.
    """
    # CasADi reshapes by columns, so each reshape gives the transpose of the packed rotation.
    relative_rotation = ca.reshape(anchor[ROTATION], 3, 3).T @ ca.reshape(pose[ROTATION], 3, 3)
    axis_times_sine = ca.inv_skew(relative_rotation)
    sine = ca.sqrt(ca.sumsqr(axis_times_sine) + 1e-100)
    rotation_vector = axis_times_sine * ca.atan2(sine, (ca.trace(relative_rotation) - 1) / 2) / sine
    if contact.kind == "weld":
        return ca.vertcat(anchor[POSITION] - pose[POSITION], rotation_vector), anchor
    normal = contact.axes[:, 2]
    rolled_position = anchor[POSITION] + contact.radius * hat(normal) @ rotation_vector
    return ca.vertcat(rolled_position - pose[POSITION], 0, 0, 0), ca.vertcat(rolled_position, pose[ROTATION])


@lru_cache(maxsize=32)
def _compile_equalities(contacts: tuple[Contact, ...], rows: tuple[int, ...], size: int) -> ca.Function:
    """Compile the given rows of the contact constraints, for a velocity of length `size`.

    The function takes the anchors, the period, and each contact's `LinkPoint.packed`. It returns the constraint
    matrix, the right-hand sides that undo the drift within one period, and the anchors for the next step.
    """
    anchors = ca.SX.sym("anchors", POSE_SIZE, len(contacts))
    period = ca.SX.sym("period")
    points = [ca.SX.sym("point", POSE_SIZE + 6 * size) for _ in contacts]
    drifts = [_drift(contact, anchors[:, k], points[k][:POSE_SIZE]) for k, contact in enumerate(contacts)]
    errors, next_anchors = zip(*drifts, strict=True)
    basis = ca.sparsify(ca.DM(block_diag(*map(_constraint_basis, contacts))[list(rows)]))
    jacobians = [ca.reshape(point[POSE_SIZE:], size, 6).T for point in points]
    matrix = basis @ ca.vertcat(*jacobians)
    values = basis @ ca.vertcat(*errors) / period
    return compile_function("contacts", [anchors, period, *points], [matrix.T, values, ca.vertcat(*next_anchors)])


def _null_space(matrix: Array) -> Array:
    """Return a basis of the null space, as columns.

    The rank tolerance is absolute rather than relative, because a matrix here can consist of rounding errors alone.
    """
    _, singular_values, right_vectors = np.linalg.svd(np.vstack([matrix, np.zeros(matrix.shape[1])]))
    rank = np.count_nonzero(singular_values > _RANK_TOLERANCE)
    return right_vectors[rank:].T
