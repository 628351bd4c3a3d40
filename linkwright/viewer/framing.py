"""Where the camera looks, and the floor that gives the scale."""

from itertools import product

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import rotate
from linkwright.robots.appearance import visuals
from linkwright.robots.description import Shape
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario

_CORNERS = np.array([*product((-0.5, 0.5), repeat=3)])


class Framing:
    """Fits the robot in all of `postures`, which has a row for each. `focus` and `floor` follow it."""

    def __init__(self, scenario: Scenario, postures: RobotState) -> None:
        robot, self.ground = scenario.engine_robot, scenario.settings.world.ground
        self._robot, clouds = robot, []
        for link, shapes, frame in zip(robot.links, visuals(robot), postures.frames(robot), strict=True):
            held = link is robot.links[0] and not scenario.free_base and robot.moving  # a rail can dwarf the robot
            points = [link.com, *(point for shape in (() if held else shapes) for point in _corners(shape))]
            clouds += [frame.point(point) for point in points]
        cloud = np.stack(clouds, axis=1)
        own = cloud - self._centre(postures)[:, None]
        size = float(np.linalg.norm(own, axis=2).max()) or 0.1
        seen = (own + self._centre(postures[0]) if scenario.free_base else cloud).reshape(-1, 3)
        spread, self.focus = np.ptp(seen, axis=0), (seen.min(axis=0) + seen.max(axis=0)) / 2
        self.radius = min(float(np.linalg.norm(seen - self.focus, axis=1).max()), 2 * size) or 0.1
        self._rise = self.focus - self._centre(postures[0]) if scenario.free_base else np.zeros(3)
        self._slack, self._depth = self.radius * (0.3 if scenario.free_base else 1.0), size
        self.yaw = 62.0 if spread[1] > 1.5 * spread[0] else 28.0
        self.pitch = -42.0 if spread[2] < 0.2 * spread.max() else -20.0
        self.floor = 0.0 if self.ground else float(seen[:, 2].min()) - 0.15 * self.radius
        self.square = min(
            (m * 10.0**k for k in range(-5, 4) for m in (1, 2, 5)), key=lambda s: abs(np.log(2.5 * s / self.radius))
        )
        """The side of the floor's squares."""

    def _centre(self, posture: RobotState) -> Array:
        return posture.centre_of_mass(self._robot) if self._robot.mass else posture.root.xyz

    def follow(self, posture: RobotState) -> None:
        """The robot can move a little before it pulls the camera along, so that its wobble does not shake the view."""
        centre = self._centre(posture)
        way = centre + self._rise - self.focus
        self.focus = self.focus + way * max(0.0, 1 - self._slack / (float(np.linalg.norm(way)) or 1.0))
        if not self.ground and centre[2] < self.floor + 0.1 * self.radius:
            self.floor = centre[2] - 3 * self._depth

    @property
    def legend(self) -> str:
        return f"squares of {self.square:g} m" if self.square >= 1 else f"squares of {100 * self.square:g} cm"


def _corners(shape: Shape) -> Array:
    if shape.kind == "mesh":
        return shape.xyz[None]
    across = 2 * shape.size[0]
    edges = {"box": shape.size, "cylinder": (across, across, shape.size[-1])}.get(shape.kind, (across,) * 3)
    return shape.xyz + rotate(shape.rotation, _CORNERS * edges)
