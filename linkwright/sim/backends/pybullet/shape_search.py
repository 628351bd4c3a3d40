"""Finds the closest points between a robot's links, and between its links and the ground."""

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.world import World

_GROUND = -1  # stands for the ground in a pair of link numbers


class PyBulletShapeSearch:
    """The implementation of `ShapeSearch` for PyBullet. It has a world of its own, which is never stepped."""

    def __init__(self, scenario: Scenario) -> None:
        self._world = World(scenario)
        self._links_with_shapes = [number for number, link in enumerate(self._world.robot.links) if link.collisions]

    def closest_points(
        self, state: RobotState, distance: float, pairs: NDArray[np.bool_], grounded: NDArray[np.bool_]
    ) -> ClosestPoints:
        """Return the closest points within `distance`, in metres, for the pairs whose bounding boxes are that near.

        Asking PyBullet about the whole body at once would spend most of the time on neighbours that overlap.
        """
        world = self._world
        client = world.client
        body = world.body
        indices = list(world.links.values())
        candidates = self._links_with_shapes
        world.set_state(state)
        distance /= world.units.length

        boxes = np.array([client.getAABB(body, indices[link]) for link in candidates])
        low, high = boxes.reshape(-1, 2, 3).swapaxes(0, 1)
        near = (low[:, None] - high < distance).all(axis=2)
        near_ground = low[:, 2] < distance
        queries = [(candidates[a], candidates[b]) for a, b in np.argwhere(near & near.T & pairs).tolist()]
        queries += [(candidates[a], _GROUND) for a in np.flatnonzero(grounded & near_ground).tolist()]

        links = []
        points = []
        normals = []
        distances = []
        for first, second in queries:
            if second == _GROUND:
                found = client.getClosestPoints(body, world.ground, distance, indices[first])
            else:
                found = client.getClosestPoints(body, body, distance, indices[first], indices[second])
            for _, _, _, _, _, on_first, on_second, normal, gap, *_ in found:
                links.append((first, second))
                points.append((on_first, on_second))
                normals.append(normal)
                distances.append(gap)
        return ClosestPoints(
            np.array(links, dtype=int).reshape(-1, 2),
            np.reshape(points, (-1, 2, 3)) * world.units.length,
            np.reshape(normals, (-1, 3)),
            np.array(distances) * world.units.length,
        )

    def close(self) -> None:
        self._world.close()
