"""PyBullet's closest points between a robot's links, and to the ground, in a world that is never stepped."""

import weakref
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.world import World

_FOOT = 0.03  # m; a link that starts this near the ground is taken for part of a foot


class Proximity:
    """Call it with a posture and a distance. Neighbours are left out, and so are links that touch at the start."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario

    @cached_property
    def _world(self) -> World:
        world = World(self._scenario)
        weakref.finalize(self, world.close).atexit = False
        return world

    @cached_property
    def _shaped(self) -> list[int]:
        return [number for number, link in enumerate(self._world.robot.links) if link.collisions]

    @cached_property
    def _counts(self) -> NDArray[np.bool_]:
        """For each pair of links with shapes, once, whether it counts."""
        robot = self._world.robot
        # A part is the links that are welded together; one without shapes belongs to its parent.
        part, parent = [0], {0: 0}
        for number, (joint, link) in enumerate(zip(robot.joints, robot.links[1:], strict=True), 1):
            above = part[robot.link_index(joint.parent)]
            part.append(above if joint.kind == "fixed" or not link.collisions else number)
            parent.setdefault(part[-1], above)
        apart = [[a < b and part[a] not in (part[b], parent[part[b]]) for b in self._shaped] for a in self._shaped]
        counts = np.array(apart, dtype=bool).reshape(len(apart), len(apart))
        for a, b in self._find(self._scenario.engine_start, 0.0, counts, np.zeros(1, bool)).links:
            counts[self._shaped.index(a), self._shaped.index(b)] = False
        return counts

    def __call__(self, posture: RobotState, distance: float) -> ClosestPoints:
        return self._find(posture, distance, self._counts, self._raised)

    @cached_property
    def _raised(self) -> NDArray[np.bool_]:
        """For each link with shapes, whether it is to stay off the ground."""
        raised = np.full(len(self._shaped), self._scenario.settings.world.ground)
        low = self._find(self._scenario.engine_start, _FOOT, np.zeros((1, 1), bool), raised).links[:, 0]
        return raised & ~np.isin(self._shaped, low)

    def _find(
        self, posture: RobotState, distance: float, counts: NDArray[np.bool_], raised: NDArray[np.bool_]
    ) -> ClosestPoints:
        """Asking for the whole body at once would spend most of its time on neighbours that overlap."""
        world, shaped, rows = self._world, self._shaped, []
        client, body, indices = world.client, world.body, list(world.links.values())
        world.place(posture)
        distance /= world.units.length
        low, high = np.array([client.getAABB(body, indices[link]) for link in shaped]).reshape(-1, 2, 3).swapaxes(0, 1)
        near = (low[:, None] - high < distance).all(axis=2)
        for a, b in np.argwhere(near & near.T & counts).tolist():
            for found in client.getClosestPoints(body, body, distance, indices[shaped[a]], indices[shaped[b]]):
                rows.append((shaped[a], shaped[b], *found[5], *found[6], *found[7], found[8]))
        for a in np.flatnonzero(raised & (low[:, 2] < distance)).tolist():
            for found in client.getClosestPoints(body, world.ground, distance, indices[shaped[a]]):
                rows.append((shaped[a], -1, *found[5], *found[6], *found[7], found[8]))
        table = np.array(rows).reshape(-1, 12)
        points, distances = table[:, 2:8].reshape(-1, 2, 3) * world.units.length, table[:, 11] * world.units.length
        return ClosestPoints(table[:, :2].astype(int), points, table[:, 8:11], distances)
