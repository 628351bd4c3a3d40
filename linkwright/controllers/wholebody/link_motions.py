"""The motion of every link of a `Body`, and the generalised forces that follow from it."""

import numpy as np

from linkwright.controllers.wholebody.body import ANGULAR, JOINTS, LINEAR, ROOT, Body
from linkwright.core.arrays import Array, cross


class LinkMotions:
    """The Jacobians and momenta of a body's links. Call `update` whenever the body has moved.

    An axis is one of the root's six degrees of freedom or a moving joint. Without mimic joints, those are ν's entries.
    """

    centres: Array
    """Each link's centre of mass in the world, of shape (links, 3)."""
    jacobian: Array
    """The map from ν to the links' twists at their centres of mass, of shape (6·links, size)."""
    momentum_map: Array
    """The map from ν to the links' momenta about their centres of mass, of the same shape."""

    def __init__(self, body: Body) -> None:
        self._body = body
        robot = body.robot
        self.masses = np.array([link.mass for link in robot.links])
        self._inertias = np.array([link.inertia for link in robot.links])
        self._axis_speeds = np.ascontiguousarray(body._axis_speeds.full())
        children = [robot.link_index(joint.child) for joint in robot.moving]
        self._carries = np.zeros((len(self._axis_speeds),) * 2)
        """1 where the axis of the row carries the joint of the column, or is that joint."""
        self._carries[:, JOINTS] = body._moved_by[children].T

    def update(self) -> None:
        self.centres, rotations = self._body._link_frames()
        links = list(range(len(self.centres)))
        linear = self._point_velocities(links, self.centres).swapaxes(1, 2) @ self._axis_speeds
        angular = (self._body._unit_twists[ANGULAR] * self._body._moved_by[:, None]) @ self._axis_speeds
        inertias = rotations @ self._inertias @ rotations.swapaxes(1, 2)
        size = self._body.size
        self.jacobian = np.hstack([linear, angular]).reshape(-1, size)
        self.momentum_map = np.hstack([self.masses[:, None, None] * linear, inertias @ angular]).reshape(-1, size)

    def generalised_force(self, links: list[int], points: Array, forces: Array) -> Array:
        """Return the generalised force, along ν, of world `forces` that act on `links` at world `points`."""
        return np.einsum("pax,px->a", self._point_velocities(links, points), forces) @ self._axis_speeds

    def force_rates(self, links: list[int], points: Array, forces: Array) -> Array:
        """Return the map from ν to the rate of `generalised_force`, for constant forces that are in balance."""
        moment_rates = cross(self._point_velocities(links, points), forces[:, None]).sum(axis=0)
        turning = self._body._unit_twists[ANGULAR].T @ moment_rates.T
        carried = turning * self._carries
        rates = carried + carried.T - np.diag(carried.diagonal())
        rates[ROOT] = turning[ROOT]  # in balance, turning the root's own axes changes nothing
        return self._axis_speeds.T @ rates @ self._axis_speeds

    def _point_velocities(self, links: list[int], points: Array) -> Array:
        """Return the velocity of each point for a unit speed of each axis, of shape (points, axes, 3)."""
        twists = self._body._unit_twists.T
        velocities = twists[:, LINEAR] + cross(twists[:, ANGULAR], points[:, None])
        return velocities * self._body._moved_by[links][:, :, None]
