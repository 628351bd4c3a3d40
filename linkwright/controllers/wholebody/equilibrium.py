"""Static equilibrium: where the centre of mass can be for forces in the friction cones to carry it.

That support region is a convex prism along gravity, and changes only with the contacts. Finding its cross-section once
keeps the forces out of every step's programme, and gives the margin in metres.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import daqp
import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, QhullError

from linkwright.controllers.wholebody.body import LINEAR, Body, require_no_fluid
from linkwright.controllers.wholebody.problem import Problem, Term
from linkwright.controllers.wholebody.stance import Stance, friction_pyramid
from linkwright.core.arrays import Array, Vector, cross
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import frame_along, hat

_REGION_TOLERANCE = 1e-4  # m; how closely the polygon follows the true region
_RECOMPUTE_DISTANCE = 2e-3  # m; how far a ball rolls before the region is computed again

# The region is computed in axes whose x points against gravity, so that y and z are horizontal.
_VERTICAL = 0
_HORIZONTAL = slice(1, None)

# A side of a polygon is a row (normal, offset), with normal·point + offset ≤ 0 inside, as `ConvexHull` gives it.
_SIDE_NORMAL = slice(0, 2)
_SIDE_OFFSET = 2


class CarriedLoad(NamedTuple):
    """A constant force on a link, such as the weight of something in a hand. It has no inertia."""

    link: str
    """The link's name."""
    force: Vector
    """The force in world axes, in N."""
    xyz: Vector = (0.0, 0.0, 0.0)
    """Where it acts in the link's frame, in m. The default is the link's origin."""


@dataclass
class Equilibrium(Term):
    """A constraint that keeps the centre of mass where forces in the contacts' friction cones can carry the robot.

    Where each contact could carry the robot's weight alone, as on level ground, stairs or a gentle slope, that region
    is the support polygon. A weld can carry any load, so with one there is no constraint, and a soft contact counts as
    a point. This term is static: `ForceLimits` adds the joints' efforts and the robot's inertia.
    """

    stance: Stance
    """The contacts that carry the robot. Pass the stance to `solve` as well, to hold them in place."""
    gravity: Vector = (0.0, 0.0, -9.81)
    """Gravity in world axes, in m/s². Zero removes the constraint, unless there are loads.

    The default is (0, 0, −9.81).
    """
    margin: float = 0.05
    """How far inside the region to keep the centre of mass, in m. The default is 0.05."""
    gain: float = 1.5
    """The speed allowed toward the margin for each metre from it, in 1/s, capped at 1 / period. The default is 1.5."""
    recovery: float = 0.05
    """The highest speed at which a centre beyond the margin is required to return, in m/s. The default is 0.05."""
    loads: Sequence[CarriedLoad] = ()
    """The loads that the robot carries. There are none by default.

    With any, the constraint is on `balance_point`, and the region's sides are along the sum of all forces.
    """

    def __post_init__(self) -> None:
        require_no_fluid(self.stance.body.robot, "Equilibrium")
        self._cached_points = self.stance.contact_points
        self._cached_region: tuple[Array, Array] = np.zeros((0, 3)), np.zeros(0)
        self._cached_for: tuple[object, ...] = ()

    @property
    def balance_point(self) -> Array:
        """The point on the line of action of the weight and the loads that is nearest to the centre of mass.

        It is a world position in m, of shape (3,). Without loads it is the centre of mass.
        """
        return self._balance_point_and_jacobian()[0].copy()

    @property
    def _total_force(self) -> Array:
        force = np.multiply(self.stance.body._mass, self.gravity)
        for load in self.loads:
            force = force + load.force
        return force

    def _balance_point_and_jacobian(self) -> tuple[Array, Array]:
        body = self.stance.body
        position, jacobian = body.centre, body.centre_jacobian
        if self.loads and (force := self._total_force).any():
            for load in self.loads:
                point = body.point(load.link, load.xyz)
                shift = -hat(force) @ hat(load.force) / (force @ force)  # for each metre of the load's lever
                position = position + shift @ (point.xyz - body.centre)
                jacobian = jacobian + shift @ (point.jacobian[LINEAR] - body.centre_jacobian)
        return position, jacobian

    @property
    def region(self) -> tuple[Array, Array]:
        """The support region without the margin, as (N, d): a world position c is inside it if N·c ≤ d.

        The rows of N, of shape (sides, 3), are outward unit normals at right angles to gravity. The offsets d, of
        shape (sides,), are in m. Both are empty if there is a weld or no gravity.

        Raises:
            SimulationError: The contacts enclose no area, or the robot would slide wherever its centre of mass is.
        """
        points = self.stance.contact_points
        key = self._total_force.tolist(), self.stance.contacts
        if key == self._cached_for:
            # The mean of the moves carries the region along, as when a base drives straight.
            moves = _mean_and_deviations(len(points)).dot(points - self._cached_points)
            if max(map(abs, moves[1:].ravel().tolist())) <= _RECOMPUTE_DISTANCE:
                normals, offsets = self._cached_region
                return normals, offsets + normals.dot(moves[0])
        self._cached_region = self._compute_region(points)
        self._cached_points = points
        self._cached_for = key
        return self._cached_region

    def add(self, body: Body, problem: Problem) -> None:
        """Add one inequality for each side of the region to a step's problem. `solve` calls this."""
        normals, offsets = self.region
        position, jacobian = self._balance_point_and_jacobian()
        gaps = offsets - self.margin - normals.dot(position)
        problem.keep_clear("equilibrium", normals.dot(jacobian), gaps, self.gain, self.recovery)

    def nearest(self, centre: Array, margin: float) -> Array:
        """Project a position for the centre of mass into the region.

        Args:
            centre: A world position in m, as an array of floats of shape (3,).
            margin: How far inside the region the result must be, in m. The term's own `margin` is not used.

        Returns:
            The nearest such world position, of shape (3,).

        Raises:
            SimulationError: The region is too narrow for the margin, or there is no region.
        """
        normals, offsets = self.region
        position, _, status, _ = daqp.solve(np.eye(3), -centre, normals, offsets - margin)
        if status < 1:
            raise SimulationError(f"the support of {self._link_list} is too narrow for the margin; lower it")
        return position

    @property
    def _link_list(self) -> str:
        """The names of the links in contact, for a message."""
        return ", ".join(dict.fromkeys(f"'{contact.link}'" for contact in self.stance.contacts))

    def _compute_region(self, points: Array) -> tuple[Array, Array]:
        """Compute `region` for contacts that touch at the world positions `points`."""
        contacts = self.stance.contacts
        if not self._total_force.any() or any(contact.kind == "weld" for contact in contacts):
            return np.zeros((0, 3)), np.zeros(0)
        axes = frame_along(-self._total_force)
        centroid = points.mean(axis=0)
        local_points = (points - centroid) @ axes
        pyramids = [friction_pyramid(contact) @ contact.axes.T @ axes for contact in contacts]
        try:
            if all(map(_holds_vertical, pyramids)):
                sides = ConvexHull(local_points[:, _HORIZONTAL]).equations
            else:
                sides = self._sides_on_steep_ground(local_points, pyramids)
        except QhullError:
            raise SimulationError(f"the contacts of {self._link_list} enclose no area to balance on; add one") from None
        normals = np.ascontiguousarray(sides[:, _SIDE_NORMAL] @ axes[:, _HORIZONTAL].T)
        return normals, normals @ centroid - sides[:, _SIDE_OFFSET]

    def _sides_on_steep_ground(self, points: Array, pyramids: list[Array]) -> Array:
        """Find the region's cross-section by pushing each side of a polygon outward until none moves.

        Each push is a linear programme. Its variables are the force along each edge of each friction pyramid, and then
        the two horizontal coordinates of the centre of mass. The arguments are in the axes whose x is up.
        """
        edge_wrenches = [np.hstack([edges, cross(point, edges)]) for point, edges in zip(points, pyramids, strict=True)]
        weight_moments = np.array([[0, 0, 0, 0, 0, 1], [0, 0, 0, 0, -1, 0]])  # of a unit weight, for each metre in y, z
        wrench_matrix = np.vstack([*edge_wrenches, weight_moments]).T
        unit_upward_force = np.eye(6)[_VERTICAL]
        force_count = sum(map(len, pyramids))
        extent = 10 * np.abs(points).max()  # contacts that face each other can hold a centre that is anywhere
        bounds = [(0, None)] * force_count + [(-extent, extent)] * 2

        def furthest_centre(direction: Array) -> Array:
            objective = np.r_[np.zeros(force_count), -direction]
            result = linprog(objective, A_eq=wrench_matrix, b_eq=unit_upward_force, bounds=bounds)
            if not result.success:
                raise SimulationError(
                    f"no forces in the friction cones of {self._link_list} carry the robot; it would slide"
                )
            return result.x[force_count:]

        corners = [furthest_centre(np.array([np.cos(angle), np.sin(angle)])) for angle in np.arange(8) * np.pi / 4]
        while True:
            sides = ConvexHull(corners).equations
            new_corners = []
            for side in sides:
                corner = furthest_centre(side[_SIDE_NORMAL])
                if side[_SIDE_NORMAL] @ corner + side[_SIDE_OFFSET] > _REGION_TOLERANCE:
                    new_corners.append(corner)
            if not new_corners:
                return sides
            corners += new_corners


@cache
def _mean_and_deviations(count: int) -> Array:
    """Return the map from `count` rows to their mean, followed by each row's difference from that."""
    return np.vstack([np.full(count, 1 / count), np.eye(count) - 1 / count])


def _holds_vertical(edges: Array) -> bool:
    """Return whether a friction pyramid contains the vertical. It is a line if there is no friction."""
    if np.abs(edges[:, _HORIZONTAL]).max() < 1e-9:
        return bool(edges[0, _VERTICAL] > 0)
    return bool((cross(edges, np.roll(edges, -1, axis=0))[:, _VERTICAL] > 1e-12).all())
