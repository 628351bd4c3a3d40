"""Placing the camera, and the chequered floor that gives the scale."""

import numpy as np

from linkwright.core.arrays import Array
from linkwright.robots.appearance import visuals
from linkwright.robots.bounds import bounding_corners
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory
from linkwright.viewer.overlays import centre_of
from linkwright.viewer.scenery import VisibleWorld, scenery_of
from linkwright.viewer.sight import clearest_view

_SQUARE_SIDES = [digit * 10.0**exponent for exponent in range(-5, 4) for digit in (1, 2, 5)]  # m


def states_to_frame(run: Trajectory) -> RobotState:
    """Return up to 100 states from all along a run, which are enough to place the camera."""
    return run.posture[:: 1 + len(run.time) // 100]


class Framing:
    """A view that fits the robot in all of `states`, which has a row for each. `follow` moves it with the robot."""

    focus: Array
    """The world point that the camera looks at."""
    radius: float
    """The radius of the region around `focus` that must be in view, in m."""
    yaw: float
    """The camera's yaw, in degrees."""
    pitch: float
    """The camera's pitch, in degrees."""
    has_ground: bool
    """Whether the floor is a real ground, and not only a backdrop."""
    floor_height: float
    """The world z of the floor at the origin, in m."""
    scenery: VisibleWorld
    """The terrain and the objects."""
    square_side: float
    """The side of the floor's squares, in m."""

    def __init__(self, scenario: Scenario, states: RobotState) -> None:
        self._robot = scenario.engine_robot
        self.has_ground = scenario.settings.world.ground
        environment = scenario.environment
        self.scenery = scenery_of(environment)
        world_points = _outline_points(scenario, states)
        centred_points = world_points - self._centre(states)[:, None]
        self._robot_radius = float(np.linalg.norm(centred_points, axis=2).max()) or 0.1

        # The camera travels with a free base, so only that robot's changes of shape and attitude have to fit.
        start_centre = self._centre(states[0])
        points = (centred_points + start_centre if scenario.free_base else world_points).reshape(-1, 3)
        if not scenario.free_base:
            points = np.vstack([points, *self._objects_within_reach(scenario, start_centre)])
        self.focus = (points.min(axis=0) + points.max(axis=0)) / 2
        self.radius = min(float(np.linalg.norm(points - self.focus, axis=1).max()), 2 * self._robot_radius) or 0.1
        self._focus_offset = self.focus - start_centre if scenario.free_base else np.zeros(3)
        self._dead_zone = self.radius * (0.3 if scenario.free_base else 1.0)

        # Look at the robot's long side, and from higher up if it is flat.
        extent_x, extent_y, extent_z = np.ptp(points, axis=0)
        self.yaw = 62.0 if extent_y > 1.5 * extent_x else 28.0
        self.pitch = -42.0 if extent_z < 0.2 * max(extent_x, extent_y, extent_z) else -20.0
        if self.has_ground and (environment.ground.is_sloping or not environment.is_plane):
            targets = self._centre(states)
            self.yaw, self.pitch = clearest_view(self.scenery, targets, self.radius, self.yaw, self.pitch)
        lowest = min([points[:, 2].min(), *(corners[:, 2].min() for corners in self._object_corners().values())])
        self.floor_height = environment.ground.floor if self.has_ground else float(lowest) - 0.15 * self.radius
        self.square_side = min(_SQUARE_SIDES, key=lambda side: abs(np.log(2.5 * side / self.radius)))

    def _object_corners(self) -> dict[str, Array]:
        """Return the world corners of the boxes around each object's shapes at the start, by its name."""
        return {
            item.name: item.start.point(np.vstack([bounding_corners(shape) for shape in item.body.links[0].visuals]))
            for item in self.scenery.objects
        }

    def _objects_within_reach(self, scenario: Scenario, centre: Array) -> list[Array]:
        """Return the corners of the free objects that a fixed robot may handle, which should be in view too."""
        free = {item.name for item in scenario.environment.free_objects}
        return [
            corners
            for name, corners in self._object_corners().items()
            if name in free and np.linalg.norm(corners - centre, axis=1).max() < 2 * self._robot_radius
        ]

    def _centre(self, state: RobotState) -> Array:
        return centre_of(self._robot, state)

    def follow(self, state: RobotState) -> None:
        """Move the focus after the robot, and lower a backdrop floor if the robot would fall through it.

        The robot moves within a dead zone before it pulls the camera along, so its wobble does not shake the view.
        """
        centre = self._centre(state)
        displacement = centre + self._focus_offset - self.focus
        distance = float(np.linalg.norm(displacement)) or 1.0
        self.focus = self.focus + displacement * max(0.0, 1 - self._dead_zone / distance)
        if not self.has_ground and centre[2] < self.floor_height + 0.1 * self.radius:
            self.floor_height = centre[2] - 3 * self._robot_radius

    @property
    def scale_caption(self) -> str:
        """The size of the floor's squares, as text."""
        if self.square_side >= 1:
            return f"squares of {self.square_side:g} m"
        return f"squares of {100 * self.square_side:g} cm"


def _outline_points(scenario: Scenario, states: RobotState) -> Array:
    """Return the links' centres of mass and the corners of their visuals in the world, as (states, points, 3)."""
    robot = scenario.engine_robot
    world_points = []
    for link, shapes, frame in zip(robot.links, visuals(robot), states.frames(robot), strict=True):
        link_points = [link.com]
        is_fixed_mount = link is robot.links[0] and not scenario.free_base and robot.moving
        if not is_fixed_mount:  # a mount, such as a rail, can dwarf the robot
            link_points += [corner for shape in shapes for corner in bounding_corners(shape)]
        world_points += [frame.point(point) for point in link_points]
    return np.stack(world_points, axis=1)
