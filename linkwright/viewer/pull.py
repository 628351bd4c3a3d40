"""Pulling a link with the mouse, through a spring."""

from dataclasses import dataclass

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Drag
from linkwright.robots.description import Robot
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario

_RESPONSE_RATE = 4.0  # 1/s: how quickly a robot follows a pull of the usual strength


@dataclass(frozen=True, eq=False)
class Pull:
    """A spring from a point of a link to the pointer."""

    link: str
    xyz: Array
    """Where it holds the link, in m and in the link's frame."""
    pointer: Array
    """The world point of its other end, in m."""
    reach: float
    """The stretch at which it gives its full strength, in m. It gives no more beyond."""
    strength: float
    """Its largest force, in N."""

    def held_point(self, robot: Robot, state: RobotState) -> Array:
        """Return the world point at which it holds the link, in m."""
        return state.point(robot, self.link, self.xyz)

    def force(self, robot: Robot, state: RobotState) -> Array:
        """Return its force on the link, in N and world axes."""
        stretch = self.pointer - self.held_point(robot, state)
        return self.strength * stretch / max(self.reach, float(np.linalg.norm(stretch)))


def usual_strength(scenario: Scenario, reach: float) -> float:
    """Return a force in N that moves a robot by `reach` metres within a second, against its inertia and its drag."""
    robot = scenario.engine_robot
    mass = robot.mass - (0.0 if scenario.free_base else robot.links[0].mass)
    speed = _RESPONSE_RATE * reach
    speed_factors = {"linear": speed, "quadratic": speed**2, "coulomb": 1.0}
    drag = sum(tag.across * tag.length * speed_factors[tag.law] for tag in robot.tagged(Drag))
    return float(f"{mass * _RESPONSE_RATE * speed + drag:.1g}")
