"""The contacts that a robot stands on: their kinematics, and the term that keeps them in place."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag, qr

from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.problem import Problem, Term
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered, compile_function
from linkwright.core.config import Vec3
from linkwright.core.errors import InputError, unknown
from linkwright.core.rotations import frame_along, hat

_HELD = {"point": [0, 1, 2], "soft": [0, 1, 2, 5], "weld": [0, 1, 2, 3, 4, 5]}
"""Which parts of a twist each kind of contact holds, in axes whose z is the normal."""

_RANK = 1e-9


@dataclass(frozen=True)
class Contact:
    """A point of a link or, with a `radius`, a ball around it that rolls. `normal` is the ground's, in world axes."""

    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)
    kind: Literal["point", "soft", "weld"] = "point"
    radius: float = 0.0
    normal: Vec3 = (0.0, 0.0, 1.0)
    friction: float = 1.0

    def __post_init__(self) -> None:
        for name in ("xyz", "normal"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        if self.kind not in _HELD:
            raise InputError(f"contact on '{self.link}': {unknown('kind', self.kind, _HELD)}")
        if not np.any(self.normal):
            raise InputError(f"contact on '{self.link}': normal is zero; give a direction")

    @property
    def axes(self) -> Array:
        """Two tangents and the normal, as columns."""
        return frame_along(self.normal)[:, [1, 2, 0]]


class Solutions(NamedTuple):
    exist: bool
    unique: bool


def _basis(contact: Contact) -> Array:
    """From a point's twist in world axes to the parts of its contact's twist that are held."""
    axes = contact.axes.T
    return np.block([[axes, contact.radius * axes @ hat(axes[2])], [np.zeros((3, 3)), axes]])[_HELD[contact.kind]]


def _drift(contact: Contact, anchor: ca.SX, pose: ca.SX) -> tuple[ca.SX, ca.SX]:
    """The twist that takes a contact back to its anchor, and the anchor, which moves as a ball rolls."""
    between = ca.reshape(anchor[3:], 3, 3).T @ ca.reshape(pose[3:], 3, 3)
    sines = ca.inv_skew(between)
    size = ca.sqrt(ca.sumsqr(sines) + 1e-100)
    turn = sines * ca.atan2(size, (ca.trace(between) - 1) / 2) / size
    if contact.kind == "weld":
        return ca.vertcat(anchor[:3] - pose[:3], turn), anchor
    rolled = anchor[:3] + contact.radius * hat(contact.axes[:, 2]) @ turn
    return ca.vertcat(rolled - pose[:3], 0, 0, 0), ca.vertcat(rolled, pose[3:])


@lru_cache(maxsize=32)
def _equalities(contacts: tuple[Contact, ...], kept: tuple[int, ...], size: int) -> ca.Function:
    """(anchors, period, each `Point.packed`) → the kept rows, their values, and the anchors again."""
    anchors, period = ca.SX.sym("anchors", 12, len(contacts)), ca.SX.sym("period")
    points = [ca.SX.sym("point", 12 + 6 * size) for _ in contacts]
    errors, moved = zip(*(_drift(c, anchors[:, k], points[k][:12]) for k, c in enumerate(contacts)), strict=True)
    basis = ca.sparsify(ca.DM(block_diag(*map(_basis, contacts))[list(kept)]))
    rows = basis @ ca.vertcat(*(ca.reshape(point[12:], size, 6).T for point in points))
    outputs = [rows.T, basis @ ca.vertcat(*errors) / period, ca.vertcat(*moved)]
    return compile_function("contacts", [anchors, period, *points], outputs)


class Stance:
    """Contacts, held where they are now. The matrices are for the body's present configuration."""

    def __init__(self, body: Body, contacts: Sequence[Contact]) -> None:
        if not contacts:
            raise InputError("contacts: there are none; give at least one")
        self.body, self.contacts = body, tuple(contacts)
        self._points = [body.point(contact.link, contact.xyz) for contact in contacts]
        # Several contacts on one link repeat each other, and the solver needs independent equalities.
        triangle, order = qr(self._rows.T, mode="r", pivoting=True)
        kept = tuple(sorted(order[: np.count_nonzero(np.abs(triangle.diagonal()) > _RANK)].tolist()))
        names = [f"the contact of '{contact.link}'" for contact in contacts for _ in _HELD[contact.kind]]
        self._call = Buffered(_equalities(self.contacts, kept, body.size), [point.packed for point in self._points])
        self._call.inputs[0][:] = np.concatenate([point.packed[:12] for point in self._points])
        self._held = [names[row] for row in kept], self._call.outputs[0].reshape(len(kept), -1), self._call.outputs[1]

    def add(self, body: Body, problem: Problem) -> None:
        call = self._call
        call.inputs[1][0] = problem.period
        call.run()
        call.inputs[0][:] = call.outputs[2]
        problem.equal(*self._held)

    @property
    def places(self) -> Array:
        """Where the contacts touch, as rows."""
        pairs = zip(self._points, self.contacts, strict=True)
        return np.array([p.xyz - np.multiply(c.radius / math.hypot(*c.normal), c.normal) for p, c in pairs])

    @property
    def _rows(self) -> Array:
        return np.vstack([_basis(c) @ point.jacobian for c, point in zip(self.contacts, self._points, strict=True)])

    @property
    def map(self) -> Array:
        """S: from contact forces, each in its contact's `axes`, to the wrench on the root in its own frame."""
        return self._rows[:, :6].T

    @property
    def jacobian(self) -> Array:
        """J_S, with Sᵀ·V + J_S·θ̇ = 0."""
        return self._rows[:, 6:]

    @property
    def holds_root(self) -> bool:
        """Whether S has rank 6, so that the joints decide the root's motion."""
        return bool(np.linalg.matrix_rank(self.map, _RANK) == 6)

    @property
    def base_jacobian(self) -> Array:
        """J_B, with V = J_B·θ̇."""
        if not self.holds_root:
            raise InputError("contacts: the root can move while the joints stand still; add a contact, or weld one")
        return -np.linalg.pinv(self.map.T) @ self.jacobian

    @property
    def compatibility(self) -> Array:
        """K: no contact slips if K·θ̇ = 0."""
        return _kernel(self.map).T @ self.jacobian

    @property
    def centre_jacobian(self) -> Array:
        """J_C: from θ̇ to the velocity of the centre of mass, in world axes."""
        return self.body.centre_jacobian @ self._lift

    def reach_jacobian(self, link: str, xyz: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
        """J_R: from θ̇ to the twist at a point of a link, in that link's axes."""
        point = self.body.point(link, xyz)
        return block_diag(point.rotation.T, point.rotation.T) @ point.jacobian @ self._lift

    def solutions(self, jacobian: Array, wanted: ArrayLike) -> Solutions:
        """Whether joint speeds exist that give jacobian·θ̇ = wanted without slip, and whether they are unique."""
        rows, wanted = jacobian @ self._allowed, np.asarray(wanted, dtype=float)
        exist = bool(np.linalg.norm(wanted @ _kernel(rows.T)) <= _RANK * np.linalg.norm(wanted))
        return Solutions(exist, exist and not _kernel(rows).size)

    def balanced(self, costs: Iterable[Term], period: float) -> Array:
        """The ν of least cost without slip, in closed form. It knows no other constraint."""
        problem = Problem(self.body, costs, period)
        if problem.equalities or problem.inequalities or problem.sparsity or problem.upper.min() < 1e29:
            raise InputError("balanced: takes quadratic costs only; use solve for constraints and for Brakes")
        (hessian, pull), free = problem.quadratic(), self._lift @ self._allowed
        return free @ np.linalg.solve(free.T @ hessian @ free, free.T @ pull)

    @property
    def _lift(self) -> Array:
        return np.vstack([self.base_jacobian, np.eye(self.body.size - 6)])

    @property
    def _allowed(self) -> Array:
        return _kernel(self.compatibility)


def _kernel(matrix: Array) -> Array:
    """A basis of the null space. A matrix here can be rounding alone, so its rank is not taken relatively."""
    _, sizes, basis = np.linalg.svd(np.vstack([matrix, np.zeros(matrix.shape[1])]))
    return basis[np.count_nonzero(sizes > _RANK) :].T
