"""The closest points between a robot's links, and to the ground."""

import weakref
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints
from linkwright.robots.kinematics import RobotState
from linkwright.robots.neighbours import pairs_apart
from linkwright.scenario import Scenario
from linkwright.sim.backends import backend_of
from linkwright.sim.backends.interface import ShapeSearch

_FOOT = 0.03  # m; a link that starts this near the ground is taken for part of a foot


class Proximity:
    """Finds the collision shapes of a robot that are near each other or the ground, for `SelfCollision`.

    It leaves out neighbouring links, links that touch at the start and, against the ground, links that start within
    3 cm of it.

    Args:
        scenario: Gives the robot, its start, and whether there is a ground.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario

    def __call__(self, posture: RobotState, distance: float) -> ClosestPoints:
        """The pairs that are within `distance`, in metres, when the robot is in `posture`."""
        return self._search.closest_points(posture, distance, self._pairs, self._grounded)

    @cached_property
    def _search(self) -> ShapeSearch:
        search = backend_of(self._scenario).shape_search(self._scenario)
        weakref.finalize(self, search.close).atexit = False
        return search

    @cached_property
    def _shaped(self) -> list[int]:
        return [number for number, link in enumerate(self._scenario.engine_robot.links) if link.collisions]

    @cached_property
    def _pairs(self) -> NDArray[np.bool_]:
        """For each pair of links with shapes, once, whether it counts."""
        pairs = pairs_apart(self._scenario.engine_robot)[np.ix_(self._shaped, self._shaped)]
        touching = self._search.closest_points(self._scenario.engine_start, 0.0, pairs, np.zeros(1, bool))
        for first, second in touching.links:
            pairs[self._shaped.index(first), self._shaped.index(second)] = False
        return pairs

    @cached_property
    def _grounded(self) -> NDArray[np.bool_]:
        """For each link with shapes, whether it is to stay off the ground."""
        grounded = np.full(len(self._shaped), self._scenario.settings.world.ground)
        feet = self._search.closest_points(self._scenario.engine_start, _FOOT, np.zeros((1, 1), bool), grounded)
        return grounded & ~np.isin(self._shaped, feet.links[:, 0])
