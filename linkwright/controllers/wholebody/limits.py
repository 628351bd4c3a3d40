"""Terms that say what a robot must not do.

Each is a velocity damper: it lets the robot approach a limit no faster than `gain` times the remaining distance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linkwright.controllers.state import ClosestPoints
from linkwright.controllers.wholebody.body import JOINTS, LINEAR, Body
from linkwright.controllers.wholebody.problem import UNBOUNDED, Problem, Term
from linkwright.core.arrays import Vector
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState


class JointLimits(Term):
    """A constraint that keeps the independent joints within the robot file's limits on position and speed.

    A joint that is outside its position limits is brought back. The limits of mimic joints are not enforced.

    Args:
        robot: The robot whose limits apply.
        margin: How far to stay inside the position limits, in rad or m. A joint whose range is less than twice
            this is held at the middle of its range.
        gain: The speed allowed toward a position limit for each unit of distance from it, in 1/s.
        recovery: The highest speed at which a joint outside its limits is required to return, in rad/s or m/s.
    """

    gain: float
    """The speed allowed toward a position limit for each unit of distance from it, in 1/s, capped at 1 / period."""

    def __init__(self, robot: Robot, margin: float = 0.0, gain: float = 3.0, recovery: float = 0.3) -> None:
        self.gain = gain
        joints = [robot.moving[index] for index in robot.independent_indices]
        lower, upper, speed = np.array([(joint.lower, joint.upper, joint.speed) for joint in joints]).T
        inset = np.minimum(margin, (upper - lower) / 2)
        max_speed = np.minimum(speed, UNBOUNDED)
        return_speed = np.minimum(speed, recovery)
        # Each array has one row for the lower bound on θ̇, and one for the upper bound.
        self._position_limits = np.array([lower + inset, upper - inset])
        self._bound_floors = np.array([-max_speed, -return_speed])
        self._bound_ceilings = np.array([return_speed, max_speed])

    def add(self, body: Body, problem: Problem) -> None:
        """Tighten the bounds on the joint speeds in a step's problem. `solve` calls this."""
        bounds = problem.capped_gain(self.gain) * (self._position_limits - body.joints)
        lower, upper = np.minimum(np.maximum(bounds, self._bound_floors), self._bound_ceilings)
        np.maximum(problem.lower[JOINTS], lower, out=problem.lower[JOINTS])
        np.minimum(problem.upper[JOINTS], upper, out=problem.upper[JOINTS])


@dataclass
class Boundary(Term):
    """A constraint that keeps the world position x of a point of a link in the half-space normal·x ≤ limit.

    The fields can be changed between steps.
    """

    link: str
    """The link's name."""
    normal: Vector
    """The plane's normal in world axes, pointing to the forbidden side. It is not normalised; give a unit vector."""
    limit: float
    """The plane's distance from the world's origin along `normal`, in m."""
    xyz: Vector = (0.0, 0.0, 0.0)
    """The point in the link's frame, in m. The default is the link's origin."""
    gain: float = 2.0
    """The speed allowed toward the plane for each metre from it, in 1/s, capped at 1 / period. The default is 2."""
    recovery: float = 0.05
    """The highest speed at which a point beyond the plane is required to return, in m/s. The default is 0.05."""

    def add(self, body: Body, problem: Problem) -> None:
        """Add the inequality on the point's velocity to a step's problem. `solve` calls this."""
        point = body.point(self.link, self.xyz)
        normal = np.array([self.normal], dtype=float)
        gap = self.limit - normal @ point.xyz
        name = f"the boundary of '{self.link}'"
        problem.keep_clear(name, normal @ point.jacobian[LINEAR], gap, self.gain, self.recovery)


@dataclass
class SelfCollision(Term):
    """A constraint that keeps links `margin` away from each other, the ground and fixed objects.

    Two links that are within the margin at the first step may be unable to separate, so they need only keep half of
    the distance that they began with. The fields can be changed between steps.
    """

    closest_points: Callable[[RobotState, float], ClosestPoints]
    """A function of a configuration and a distance in m, which returns the pairs of links within that distance.

    Pass `Proximity(scenario)` or, inside a controller, `state.closest_points`.
    """
    margin: float = 0.015
    """The distance to keep, in m. The default is 0.015."""
    distance: float = 0.08
    """How near a pair must be to be constrained, in m. At least 1.5 margins are used. The default is 0.08."""
    gain: float = 5.0
    """The closing speed allowed for each metre outside the margin, in 1/s, capped at 1 / period. The default is 5."""
    recovery: float = 0.05
    """The highest speed at which links that overlap are required to separate, in m/s. The default is 0.05.

    Links that are within the margin but do not overlap are only kept from coming closer.
    """

    def __post_init__(self) -> None:
        self._initial_distances: dict[str, float] | None = None

    def add(self, body: Body, problem: Problem) -> None:
        """Add one inequality for each pair of closest points to a step's problem. `solve` calls this."""
        near = self.closest_points(body.posture, max(self.distance, 1.5 * self.margin))
        names = [f"the clearance of {_name(body, a)} from {_name(body, b)}" for a, b in near.links.tolist()]
        if self._initial_distances is None:
            # A pair of links can have several closest points. The nearest is sorted last, so the dictionary keeps it.
            distances = zip(names, near.distances.tolist(), strict=True)
            self._initial_distances = dict(sorted(distances, key=lambda entry: -entry[1]))
        if not names:
            return
        first = body.directional_jacobian(near.links[:, 0], near.points[:, 0], near.normals)
        second = body.directional_jacobian(near.links[:, 1].clip(min=0), near.points[:, 1], near.normals)
        second[near.links[:, 1] < 0] = 0.0  # the ground and the objects do not move
        initial = np.array([self._initial_distances.get(name, np.inf) for name in names])
        margins = np.where(initial < self.margin, initial / 2, self.margin)
        gaps = near.distances - near.distances.clip(0, margins)
        problem.keep_clear(names, second - first, gaps, self.gain, self.recovery)


def _name(body: Body, index: int) -> str:
    """Return what an entry of `ClosestPoints.links` stands for."""
    if index >= 0:
        return body.robot.link_names[index]
    return "the ground" if index == -1 else f"world.objects.{-2 - index}"
