"""Terms that say what a robot must not do.

Each is a velocity damper: it lets the robot approach a limit no faster than `gain` times the remaining distance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints
from linkwright.controllers.wholebody.body import LINEAR, ROOT_DOFS, Body
from linkwright.controllers.wholebody.problem import UNBOUNDED, Problem, Term
from linkwright.core.arrays import Array, Vector
from linkwright.core.casadi_functions import Buffered, compile_function
from linkwright.core.errors import InputError
from linkwright.robots.description import Robot, independent_joints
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

    Raises:
        InputError: `margin` or `recovery` is no number.
    """

    gain: float
    """The speed allowed toward a position limit for each unit of distance from it, in 1/s, capped at 1 / period."""

    def __init__(self, robot: Robot, margin: float = 0.0, gain: float = 3.0, recovery: float = 0.3) -> None:
        if np.isnan([margin, recovery]).any():
            raise InputError(f"JointLimits: got margin = {margin} and recovery = {recovery}; give numbers")
        self.gain = gain
        joints = independent_joints(robot)
        lower, upper, speed = np.array([(joint.lower, joint.upper, joint.speed) for joint in joints]).T
        inset = np.minimum(margin, (upper - lower) / 2)
        max_speed = np.minimum(speed, UNBOUNDED)
        return_speed = np.minimum(speed, recovery)
        self._limits = np.array([lower + inset, upper - inset, max_speed, return_speed], dtype=float)

    def add(self, body: Body, problem: Problem) -> None:
        """Tighten the bounds on the joint speeds in a step's problem. `solve` calls this."""
        bounds = self._bounds
        positions, gain, _ = bounds.inputs
        positions[:] = body.joints
        gain[0] = problem.capped_gain(self.gain)
        bounds.run()
        lower, upper = bounds.outputs
        np.maximum(problem.lower, lower, out=problem.lower)
        np.minimum(problem.upper, upper, out=problem.upper)

    @cached_property
    def _bounds(self) -> Buffered:
        return Buffered(_compile_bounds(self._limits.shape[1]), [self._limits.ravel()])

    def __getstate__(self) -> dict[str, object]:
        """Leave the buffers out of a copy or a pickle, since they are bound to addresses."""
        return {name: value for name, value in vars(self).items() if name != "_bounds"}


@cache
def _compile_bounds(joint_count: int) -> ca.Function:
    """Compile the lower and upper bounds on ν, from the joints' positions, the gain and `JointLimits._limits`."""
    positions = ca.SX.sym("positions", joint_count)
    gain = ca.SX.sym("gain")
    limits = ca.SX.sym("limits", joint_count, 4)
    lowest, highest, max_speed, return_speed = ca.horzsplit(limits)
    lower = ca.fmin(ca.fmax(gain * (lowest - positions), -max_speed), return_speed)
    upper = ca.fmax(ca.fmin(gain * (highest - positions), max_speed), -return_speed)
    root = ca.DM.ones(ROOT_DOFS) * UNBOUNDED
    return compile_function("bounds", [positions, gain, limits], [ca.vertcat(-root, lower), ca.vertcat(root, upper)])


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
        gap = self.limit - normal.dot(point.xyz)
        name = f"the boundary of '{self.link}'"
        problem.keep_clear(name, normal.dot(point.jacobian[LINEAR]), gap, self.gain, self.recovery)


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
        self._pairs_key: tuple[object, ...] = ()

    def add(self, body: Body, problem: Problem) -> None:
        """Add one inequality for each pair of closest points to a step's problem. `solve` calls this."""
        near = self.closest_points(body.posture, max(self.distance, 1.5 * self.margin))
        if self._initial_distances is None:
            # A pair of links can have several closest points. The nearest is sorted last, so the dictionary keeps it.
            distances = zip(_pair_names(body, near.links), near.distances.tolist(), strict=True)
            self._initial_distances = dict(sorted(distances, key=lambda entry: -entry[1]))
        if not len(near.links):
            return
        key = near.links.tobytes(), near.links.dtype, float(self.margin), body.robot
        if key != self._pairs_key:
            self._names = _pair_names(body, near.links)
            initial = np.array([self._initial_distances.get(name, np.inf) for name in self._names])
            self._margins = np.where(initial < self.margin, initial / 2, self.margin)
            self._closing_signs = _closing_signs(body, near.links)
            self._pairs_key = key
        gaps = near.distances - np.minimum(np.maximum(near.distances, 0.0), self._margins)
        normals = np.concatenate([near.normals, near.normals])
        along_normals = body._speeds_by_axis(near.points.swapaxes(0, 1).reshape(-1, 3), normals)
        along_normals *= self._closing_signs
        closing = (along_normals[: len(gaps)] + along_normals[len(gaps) :]).dot(body._dense_axis_speeds)
        problem.keep_clear(self._names, closing, gaps, self.gain, self.recovery)


def _closing_signs(body: Body, links: NDArray[np.int_]) -> Array:
    """Return −1 where a motion axis moves a pair's first link, 1 where it moves the second, and otherwise 0.

    There is a row for each first link, followed by one for each second link.
    """
    signs = body._moved_by[np.maximum(links.T, 0)]
    signs[0] *= -1
    signs[1, links[:, 1] < 0] = 0  # the ground and the objects do not move
    return np.concatenate(signs)


def _pair_names(body: Body, links: NDArray[np.int_]) -> list[str]:
    return [f"the clearance of {_name(body, first)} from {_name(body, second)}" for first, second in links.tolist()]


def _name(body: Body, index: int) -> str:
    """Return what an entry of `ClosestPoints.links` stands for."""
    if index >= 0:
        return body.robot.link_names[index]
    return "the ground" if index == -1 else f"world.objects.{-2 - index}"
