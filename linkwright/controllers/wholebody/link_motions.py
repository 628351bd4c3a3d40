"""The inertia of a `Body`'s links, and the generalised forces that act on them.

Twists, wrenches and inertias are taken at the world's origin, where those of all the links that an axis moves add up.
"""

from typing import NamedTuple

import numpy as np

from linkwright.controllers.wholebody.body import ANGULAR, JOINTS, LINEAR, ROOT, Body, cross_rows, outer_rows
from linkwright.core.arrays import Array, cross


def _moment_rate_map() -> Array:
    """Return the map to (v + ω × p) × f from the flat outer product of the twist (v, ω) with (f, p·fᵀ)."""
    axes = np.eye(3)
    products = cross(axes[:, None], axes)
    result = np.zeros((6, 12, 3))
    result[LINEAR, :3] = products
    result[ANGULAR, 3:] = cross(products[:, :, None], axes).reshape(3, 9, 3)
    return result.reshape(-1, 3)


_MOMENT_RATE = _moment_rate_map()


class _Pose(NamedTuple):
    """What the links' momenta depend on, besides the velocity."""

    configuration: bytes
    twists: Array
    """The twist of each axis at unit speed, of shape (axes, 6)."""
    centres: Array
    inertias: Array
    """Each link's spatial inertia, of shape (links, 6, 6)."""


class LinkMotions:
    """The inertia and momentum of a body's links. Call `update` whenever the body may have moved.

    An axis is one of the root's six degrees of freedom or a moving joint. Without mimic joints, those are ν's entries.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        robot = body.robot
        self.masses = np.array([link.mass for link in robot.links])
        self._axis_speeds = body._dense_axis_speeds
        children = [robot.link_index(joint.child) for joint in robot.moving]
        self._carries = np.zeros((len(self._axis_speeds),) * 2)
        """1 where the axis of the row carries that of the column, and ½ where each carries the other."""
        self._carries[:, JOINTS] = body._moved_by[children].T
        self._carries[ROOT, ROOT] = 1.0
        self._carries[self._carries * self._carries.T > 0] = 0.5
        self._poses: tuple[_Pose, ...] = ()
        """The present pose, and then the one before it."""

    @property
    def centres(self) -> Array:
        """Each link's centre of mass in the world, of shape (links, 3)."""
        return self._poses[0].centres

    def update(self) -> None:
        """Take the body's present pose, if it has moved, and keep the one before it."""
        body = self._body
        configuration = body._configuration.tobytes()
        if not self._poses or configuration != self._poses[0].configuration:
            pose = _Pose(configuration, body._unit_twists.T.copy(), *body._link_inertias())
            self._poses = pose, *self._poses[:1]

    def mass_matrix(self) -> Array:
        """Return the map from ν to the generalised momentum, by the composite rigid-body algorithm."""
        _, twists, _, inertias = self._poses[0]
        composites = self._body._moved_by.T.dot(inertias.reshape(-1, 36)).reshape(-1, 6, 6)
        momenta = np.einsum("aij,aj->ai", composites, twists)
        carried = twists.dot(momenta.T) * self._carries
        return self._axis_speeds.T.dot(carried + carried.T).dot(self._axis_speeds)

    def earlier_momentum(self, velocity: Array) -> Array:
        """Return, along the present ν, the momenta that the links had about their centres in the pose before this."""
        now, before = self._poses[0], self._poses[-1]
        moved_by = self._body._moved_by
        link_twists = moved_by.dot(before.twists * self._axis_speeds.dot(velocity)[:, None])
        momenta = np.einsum("lij,lj->li", before.inertias, link_twists)
        momenta[:, ANGULAR] += cross_rows(now.centres - before.centres, momenta[:, LINEAR])
        return self._along_velocity(moved_by.T.dot(momenta))

    def generalised_force(self, links: list[int], points: Array, forces: Array) -> Array:
        """Return the generalised force, along ν, of world `forces` that act on `links` at world `points`."""
        wrenches = np.concatenate([forces, cross_rows(points, forces)], axis=1)
        return self._along_velocity(self._body._moved_by.take(links, axis=0).T.dot(wrenches))

    def force_rates(self, links: list[int], points: Array, forces: Array) -> Array:
        """Return the map from ν to the rate of `generalised_force`, for constant forces that are in balance."""
        twists = self._poses[0].twists
        moves = self._body._moved_by.take(links, axis=0).T
        # An axis changes the moment of the forces that it moves at the rate Σ (v + ω × p) × f. That is linear in its
        # twist, and in Σ f and Σ p·fᵀ.
        sums = moves.dot(np.concatenate([forces, outer_rows(points, forces)], axis=1))
        moment_rates = outer_rows(twists, sums).dot(_MOMENT_RATE)
        turning = twists[:, ANGULAR].dot(moment_rates.T)
        carried = turning * self._carries
        rates = carried + carried.T
        rates[ROOT] = turning[ROOT]  # in balance, turning the root's own axes changes nothing
        return self._axis_speeds.T.dot(rates).dot(self._axis_speeds)

    def _along_velocity(self, wrenches: Array) -> Array:
        """Return the generalised force along ν, from the sum of the wrenches on the links that each axis moves."""
        return np.einsum("ai,ai->a", wrenches, self._poses[0].twists).dot(self._axis_speeds)
