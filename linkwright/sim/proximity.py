"""The closest points between a robot's links, and to the ground and fixed objects."""

import weakref
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints, some_points
from linkwright.core.rotations import frame_along
from linkwright.elements import Caster, Foot, Rolling
from linkwright.robots.description import Robot, Shape
from linkwright.robots.ground import lowest_height
from linkwright.robots.kinematics import RobotState
from linkwright.robots.neighbours import pairs_apart
from linkwright.scenario import Scenario
from linkwright.sim.backends import backend_of
from linkwright.sim.backends.interface import GROUND_NUMBER, ShapeSearch
from linkwright.sim.terrain_distances import TerrainDistances

_FOOT = 0.03  # m; a link that starts this near the ground is taken for part of a foot
_UNDERFOOT = 0.7  # the least upward part of the normal of a surface that a foot could stand on


class Proximity:
    """Finds the shapes of a robot that are near each other, the ground or a fixed object, for `SelfCollision`.

    It leaves out neighbouring links, links that touch each other at the start, and free objects. A link that starts
    within 3 cm of what is under it is taken for part of a foot, and whatever it could stand on is left out for it.
    A mesh counts as the convex hulls of its parts. The distance from rough ground or a height map is approximate.

    Args:
        scenario: Gives the robot, its start and its world.
    """

    def __init__(self, scenario: Scenario) -> None:
        environment = scenario.environment
        self._scenario = scenario
        if not environment.is_plane and scenario.settings.world.ground:
            self._scenario = replace(scenario, engine_robot=_with_support_shapes(scenario.engine_robot))
        self._start = scenario.engine_start
        self._obstacles = [(GROUND_NUMBER, block) for block in environment.ground.blocks]
        self._obstacles += [(GROUND_NUMBER - 1 - number, shape) for number, shape in environment.fixed_shapes]

    def __call__(self, posture: RobotState, distance: float) -> ClosestPoints:
        """The pairs that are within `distance`, in metres, when the robot is in `posture`."""
        if self._scenario.environment.is_plane:
            return self._search.closest_points(posture, distance, self._pairs, self._off_the_ground)
        near = self._near(posture, distance, self._pairs)
        stands = np.isin(near.links[:, 0], self._feet) & _is_underfoot(near)
        return some_points(near, ~stands)

    def _near(self, posture: RobotState, distance: float, pairs: NDArray[np.bool_]) -> ClosestPoints:
        """Return all that is near, with the feet."""
        has_ground = np.array([self._scenario.settings.world.ground])
        near = self._search.closest_points(posture, distance, pairs, has_ground)
        if self._terrain:
            near = ClosestPoints._make(map(np.concatenate, zip(near, self._terrain(posture, distance), strict=True)))
        return near

    @cached_property
    def _search(self) -> ShapeSearch:
        search = backend_of(self._scenario).shape_search(self._scenario, self._obstacles)
        weakref.finalize(self, search.close).atexit = False
        return search

    @cached_property
    def _terrain(self) -> TerrainDistances | None:
        field = self._scenario.environment.ground.height_field
        return TerrainDistances(self._scenario.engine_robot, self._shaped, field) if field else None

    @cached_property
    def _shaped(self) -> list[int]:
        return [number for number, link in enumerate(self._scenario.engine_robot.links) if link.collisions]

    @cached_property
    def _pairs(self) -> NDArray[np.bool_]:
        """For each pair of links with shapes, once, whether it counts."""
        pairs = pairs_apart(self._scenario.engine_robot)[np.ix_(self._shaped, self._shaped)]
        for first, second in self._near(self._start, 0.0, pairs).links:
            if second >= 0:
                pairs[self._shaped.index(first), self._shaped.index(second)] = False
        return pairs

    @cached_property
    def _feet(self) -> NDArray[np.int_]:
        """The links that start on what is under them, or would if the ground were level."""
        no_pairs = np.zeros((1, 1), bool)
        near = self._near(self._start, _FOOT, no_pairs)
        if self._scenario.environment.is_plane:
            return near.links[:, 0]
        feet = near.links[_is_underfoot(near), 0]
        if self._scenario.free_base and self._shaped:
            robot = self._scenario.engine_robot
            frames = self._start.frames(robot)
            heights = np.array(
                [
                    min(float(lowest_height(shape, frames[link])) for shape in robot.links[link].collisions)
                    for link in self._shaped
                ]
            )
            feet = np.r_[feet, np.array(self._shaped)[heights < heights.min() + _FOOT]]
        return feet

    @cached_property
    def _off_the_ground(self) -> NDArray[np.bool_]:
        """For each link with shapes, whether it is to stay off a bare plane."""
        return ~np.isin(self._shaped, self._feet) & self._scenario.settings.world.ground


def _is_underfoot(near: ClosestPoints) -> NDArray[np.bool_]:
    """Shapes that touch exactly may be given no normal."""
    return (near.links[:, 1] < 0) & ((near.normals[:, 2] > _UNDERFOOT) | ~near.normals.any(axis=1))


def _with_support_shapes(robot: Robot) -> Robot:
    """Return the robot with its `foot`, `caster` and `rolling` tags among its collision shapes."""
    tags = [tag for tag in robot.tags if isinstance(tag, Foot | Caster | Rolling)]
    links = [
        replace(link, collisions=(*link.collisions, *(_shape_of(tag) for tag in tags if tag.link == link.name)))
        for link in robot.links
    ]
    return replace(robot, links=tuple(links))


def _shape_of(tag: Foot | Caster | Rolling) -> Shape:
    if isinstance(tag, Rolling) and tag.axis:
        width = max(2 * tag.crown, 0.01 * tag.radius)
        return Shape("cylinder", (tag.radius, width), np.array(tag.xyz), np.roll(frame_along(tag.axis), -1, axis=1))
    return Shape("sphere", (tag.radius,), np.array(tag.xyz), np.eye(3))
