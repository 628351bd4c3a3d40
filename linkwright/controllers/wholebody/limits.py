"""Terms that say what a robot must not do. Each approaches its limit at `gain` times the gap, in 1/s."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linkwright.controllers.state import ClosestPoints
from linkwright.controllers.wholebody.body import Body
from linkwright.controllers.wholebody.problem import Problem
from linkwright.core.config import Vec3
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState


class JointLimits:
    """The robot file's limits on position, less `margin`, and on speed. A joint outside them is brought back."""

    def __init__(self, robot: Robot, margin: float = 0.0, gain: float = 3.0, recovery: float = 0.3) -> None:
        joints = [robot.moving[index] for index in robot.leaders]
        lower, upper, speed = np.array([(joint.lower, joint.upper, joint.speed) for joint in joints]).T
        inset = np.minimum(margin, (upper - lower) / 2)
        self._ends, self.gain = np.array([lower + inset, upper - inset]), gain
        speed, back = np.minimum(speed, 1e30), np.minimum(speed, recovery)
        self._least, self._most = np.array([-speed, -back]), np.array([back, speed])

    def add(self, body: Body, problem: Problem) -> None:
        lower, upper = np.minimum(
            np.maximum(problem.gain(self.gain) * (self._ends - body.joints), self._least), self._most
        )
        np.maximum(problem.lower[6:], lower, out=problem.lower[6:])
        np.minimum(problem.upper[6:], upper, out=problem.upper[6:])


@dataclass
class Boundary:
    """Keeps a point of a link where normal·x ≤ limit, in world axes."""

    link: str
    normal: Vec3
    limit: float
    xyz: Vec3 = (0.0, 0.0, 0.0)
    gain: float = 2.0
    recovery: float = 0.05

    def add(self, body: Body, problem: Problem) -> None:
        point, normal = body.point(self.link, self.xyz), np.array([self.normal], dtype=float)
        name, gap = f"the boundary of '{self.link}'", self.limit - normal @ point.xyz
        problem.keep_clear(name, normal @ point.jacobian[:3], gap, self.gain, self.recovery)


@dataclass
class SelfCollision:
    """Keeps links `margin` from each other and from the ground, at the points that `closest_points` finds."""

    closest_points: Callable[[RobotState, float], ClosestPoints]
    margin: float = 0.015
    distance: float = 0.08
    """How near two links must be to count."""

    gain: float = 5.0
    recovery: float = 0.05

    def __post_init__(self) -> None:
        self._built: dict[str, float] | None = None

    def add(self, body: Body, problem: Problem) -> None:
        near = self.closest_points(body.posture, max(self.distance, 1.5 * self.margin))
        names = (*body.robot.link_names, "the ground")
        pairs = [f"the clearance of {names[a]} from {names[b]}" for a, b in near.links.tolist()]
        if self._built is None:
            self._built = dict(sorted(zip(pairs, near.distances.tolist(), strict=True), key=lambda pair: -pair[1]))
        if pairs:
            first, second = (body.rates_along(near.links[:, k], near.points[:, k], near.normals) for k in (0, 1))
            second[near.links[:, 1] < 0] = 0.0
            # Links that begin within the margin may be unable to part, so they keep half of what they began with.
            built = np.array([self._built.get(pair, np.inf) for pair in pairs])
            gaps = near.distances - near.distances.clip(0, np.where(built < self.margin, built / 2, self.margin))
            problem.keep_clear(pairs, second - first, gaps, self.gain, self.recovery)
