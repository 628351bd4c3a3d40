"""Static equilibrium: where the centre of mass can be for forces in the friction cones to carry it.

That support region is a convex prism along gravity, and changes only with the contacts. Finding its cross-section once
keeps the forces out of every step's programme, and gives the margin in metres.
"""

from dataclasses import dataclass

import daqp
import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, QhullError

from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.problem import Problem, Term
from linkwright.controllers.wholebody.stance import Stance
from linkwright.core.arrays import Array, Vector, cross
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import frame_along

_PYRAMID_EDGES = 8  # each friction cone is approximated by a pyramid inside it
_REGION_TOLERANCE = 1e-4  # m; how closely the polygon follows the true region
_RECOMPUTE_DISTANCE = 2e-3  # m; how far a ball rolls before the region is computed again

# The region is computed in axes whose x points against gravity, so that y and z are horizontal.
_VERTICAL = 0
_HORIZONTAL = slice(1, None)

# A side of a polygon is a row (normal, offset), with normal·point + offset ≤ 0 inside, as `ConvexHull` gives it.
_SIDE_NORMAL = slice(0, 2)
_SIDE_OFFSET = 2


@dataclass
class Equilibrium(Term):
    """A constraint that keeps the centre of mass where forces in the contacts' friction cones can carry the robot.

    On level ground that region is the support polygon. A weld can carry any load, so with one there is no constraint,
    and a soft contact counts as a point. Joint torques are not considered.
    """

    stance: Stance
    """The contacts that carry the robot. Pass the stance to `solve` as well, to hold them in place."""
    gravity: Vector = (0.0, 0.0, -9.81)
    """Gravity in world axes, in m/s². Only its direction matters, and zero removes the constraint.

    The default is (0, 0, −9.81).
    """
    margin: float = 0.05
    """How far inside the region to keep the centre of mass, in m. The default is 0.05."""
    gain: float = 1.5
    """The speed allowed toward the margin for each metre from it, in 1/s, capped at 1 / period. The default is 1.5."""
    recovery: float = 0.05
    """The highest speed at which a centre beyond the margin is required to return, in m/s. The default is 0.05."""

    def __post_init__(self) -> None:
        self._cached_points = self.stance.contact_points
        self._cached_gravity: tuple[float, ...] = ()

    @property
    def region(self) -> tuple[Array, Array]:
        """The support region without the margin, as (N, d): a world position c is inside it if N·c ≤ d.

        The rows of N, of shape (sides, 3), are outward unit normals at right angles to gravity. The offsets d, of
        shape (sides,), are in m. Both are empty if there is a weld or no gravity.

        Raises:
            SimulationError: The contacts enclose no area, or the robot would slide wherever its centre of mass is.
        """
        points = self.stance.contact_points
        gravity = tuple(self.gravity)
        if self._cached_gravity != gravity or np.abs(points - self._cached_points).max() > _RECOMPUTE_DISTANCE:
            self._cached_region = self._compute_region(points)
            self._cached_points = points
            self._cached_gravity = gravity
        return self._cached_region

    def add(self, body: Body, problem: Problem) -> None:
        """Add one inequality for each side of the region to a step's problem. `solve` calls this."""
        normals, offsets = self.region
        gaps = offsets - self.margin - normals @ body.centre
        problem.keep_clear("equilibrium", normals @ body.centre_jacobian, gaps, self.gain, self.recovery)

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
        if not np.any(self.gravity) or any(contact.kind == "weld" for contact in contacts):
            return np.zeros((0, 3)), np.zeros(0)
        axes = frame_along(np.negative(self.gravity))
        centroid = points.mean(axis=0)
        local_points = (points - centroid) @ axes
        contact_frames = [axes.T @ contact.axes for contact in contacts]
        same_height = np.ptp(local_points[:, _VERTICAL]) < _REGION_TOLERANCE
        normals_vertical = all(frame[_VERTICAL, 2] > 1 - 1e-12 for frame in contact_frames)
        try:
            if same_height and normals_vertical:
                sides = ConvexHull(local_points[:, _HORIZONTAL]).equations
            else:
                sides = self._sides_on_uneven_ground(local_points, contact_frames)
        except QhullError:
            raise SimulationError(f"the contacts of {self._link_list} enclose no area to balance on; add one") from None
        normals = np.ascontiguousarray(sides[:, _SIDE_NORMAL] @ axes[:, _HORIZONTAL].T)
        return normals, normals @ centroid - sides[:, _SIDE_OFFSET]

    def _sides_on_uneven_ground(self, points: Array, contact_frames: list[Array]) -> Array:
        """Find the region's cross-section by pushing each side of a polygon outward until none moves.

        Each push is a linear programme. Its variables are the force along each edge of each friction pyramid, and then
        the two horizontal coordinates of the centre of mass. The arguments are in the axes whose x is up.
        """
        angles = 2 * np.pi * np.arange(_PYRAMID_EDGES) / _PYRAMID_EDGES
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        edge_wrenches = []
        for point, frame, contact in zip(points, contact_frames, self.stance.contacts, strict=True):
            tangents, normal = frame[:, :2], frame[:, 2]
            forces = normal + contact.friction * circle @ tangents.T
            edge_wrenches.append(np.hstack([forces, cross(point, forces)]))
        weight_moments = np.array([[0, 0, 0, 0, 0, 1], [0, 0, 0, 0, -1, 0]])  # of a unit weight, for each metre in y, z
        wrench_matrix = np.vstack([*edge_wrenches, weight_moments]).T
        unit_upward_force = np.eye(6)[_VERTICAL]
        force_count = _PYRAMID_EDGES * len(points)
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

        corners = [furthest_centre(np.array([np.cos(angle), np.sin(angle)])) for angle in angles]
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
