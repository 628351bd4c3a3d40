"""Finds the closest points between a robot's links, and between its links and the ground or obstacles."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints
from linkwright.core.arrays import Array
from linkwright.core.rotations import from_quaternion, rotate, to_quaternion
from linkwright.robots.bounds import bounding_corners
from linkwright.robots.description import Link
from linkwright.robots.kinematics import RobotState
from linkwright.robots.meshes import require_collision_meshes
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import GROUND_NUMBER, Obstacles
from linkwright.sim.backends.pybullet.body import principal_inertia
from linkwright.sim.backends.pybullet.colliders import Collider, RoundedDisc, convex_colliders, create_collider
from linkwright.sim.backends.pybullet.hull_grid import GriddedHull
from linkwright.sim.backends.pybullet.world import World

_ROOT = -1  # PyBullet's index of the root link
_NO_BODY = -1  # in a query about a shape that belongs to no body

_Pose = tuple[tuple[float, ...], tuple[float, ...]]
"""A position in PyBullet's units, and a quaternion."""


class PyBulletShapeSearch:
    """The implementation of `ShapeSearch` for PyBullet. It has a world of its own, which is never stepped.

    That world's body only gives the poses of the links. Each convex piece of their shapes is held apart from it, since
    a link in PyBullet can hold only one hull without a margin.
    """

    def __init__(self, scenario: Scenario, obstacles: Obstacles) -> None:
        links = scenario.engine_robot.links
        require_collision_meshes(links)
        shaped = [number for number, link in enumerate(links) if link.collisions]
        world = self._world = World(scenario, shapes_apart=True)
        try:
            pieces = [
                (row, collider)
                for row, number in enumerate(shaped)
                for collider in convex_colliders(_in_principal_frame(world.built_links[links[number].name]))
            ]
            fixed = [
                (number, collider)
                for number, shape in obstacles
                for collider in convex_colliders(Link("obstacle", 0.0, np.zeros(3), np.eye(3), collisions=(shape,)))
            ]
        except BaseException:
            world.close()
            raise
        self._link_indices = [world.links[links[number].name] for number in shaped]
        self._piece_links = [self._link_indices[row] for row, _ in pieces]
        self._rows = np.array([row for row, _ in pieces], dtype=int)
        """For each piece of the robot, the place of its link among those that have shapes."""
        self._link_numbers = [shaped[row] for row, _ in pieces] + [number for number, _ in fixed]
        """For each piece, its number in `ClosestPoints.links`. Those of the obstacles come last."""
        self._fixed_poses = [((0.0, 0.0, 0.0), tuple(to_quaternion(world.axes.T).tolist()))] * len(fixed)
        pieces += fixed
        self._shapes = [create_collider(world.client, collider, world.units) for _, collider in pieces]
        low, high = np.reshape([_bounds(collider) for _, collider in pieces], (-1, 2, 3)).swapaxes(0, 1)
        self._centres = (low + high) / 2 / world.units.length
        self._half_edges = (high - low) / 2 / world.units.length

    def closest_points(
        self, state: RobotState, distance: float, pairs: NDArray[np.bool_], grounded: NDArray[np.bool_]
    ) -> ClosestPoints:
        """Return the closest points within `distance`, in metres, for the pieces whose bounding boxes are that near."""
        world = self._world
        client = world.client
        world.set_state(state)
        distance /= world.units.length
        link_poses = self._link_poses()
        poses = [link_poses[index] for index in self._piece_links] + self._fixed_poses

        numbers = self._link_numbers
        links = []
        points = []
        normals = []
        distances = []
        for first, second in self._near_pieces(poses, distance, pairs, grounded):
            if second == GROUND_NUMBER:
                other: dict[str, object] = {"bodyB": world.ground}
            else:
                other = {
                    "bodyB": _NO_BODY,
                    "collisionShapeB": self._shapes[second],
                    "collisionShapePositionB": poses[second][0],
                    "collisionShapeOrientationB": poses[second][1],
                }
            for _, _, _, _, _, on_first, on_second, normal, gap, *_ in client.getClosestPoints(
                bodyA=_NO_BODY,
                distance=distance,
                collisionShapeA=self._shapes[first],
                collisionShapePositionA=poses[first][0],
                collisionShapeOrientationA=poses[first][1],
                **other,
            ):
                links.append((numbers[first], GROUND_NUMBER if second == GROUND_NUMBER else numbers[second]))
                points.append((on_first, on_second))
                normals.append(normal)
                distances.append(gap)
        return ClosestPoints(
            np.array(links, dtype=int).reshape(-1, 2),
            np.array(points).reshape(-1, 2, 3) @ world.axes.T * world.units.length,
            np.array(normals).reshape(-1, 3) @ world.axes.T,
            np.array(distances) * world.units.length,
        )

    def _link_poses(self) -> dict[int, _Pose]:
        """Return the pose of the principal-inertia frame of each link that has shapes, by PyBullet's index."""
        world = self._world
        poses = {_ROOT: world.client.getBasePositionAndOrientation(world.body)}
        if children := [index for index in self._link_indices if index != _ROOT]:
            states = world.client.getLinkStates(world.body, children, computeForwardKinematics=True)
            poses |= {index: state[:2] for index, state in zip(children, states, strict=True)}
        return poses

    def _near_pieces(
        self, poses: list[_Pose], distance: float, pairs: NDArray[np.bool_], grounded: NDArray[np.bool_]
    ) -> list[tuple[int, int]]:
        """Return the pairs of pieces, or of a piece and the ground, that count and whose bounding boxes are near."""
        if not len(self._rows):
            return []
        positions, quaternions = zip(*poses, strict=True)
        rotations = from_quaternion(np.array(quaternions))
        centres = np.array(positions) + rotate(rotations, self._centres)
        half_edges = rotate(np.abs(rotations), self._half_edges)
        low, high = centres - half_edges, centres + half_edges
        rows = self._rows
        count = len(self._link_indices)
        x, y, z = low.T.copy()[:, :, None] - high.T.copy()[:, None] <= distance
        near = x & y & z
        near = (near & near.T)[: len(rows)]
        near[:, : len(rows)] &= np.broadcast_to(pairs, (count, count)).take(rows, axis=0).take(rows, axis=1)
        floor = self._world.scenario.environment.ground.floor / self._world.units.length
        near_ground = (low[: len(rows), 2] - floor <= distance) & np.broadcast_to(grounded, count)[rows]
        firsts, seconds = near.nonzero()
        between_links = list(zip(firsts.tolist(), seconds.tolist(), strict=True))
        return between_links + [(first, GROUND_NUMBER) for first in near_ground.nonzero()[0].tolist()]

    def close(self) -> None:
        self._world.close()


def _in_principal_frame(link: Link) -> Link:
    """Return a link whose collision shapes are placed in its principal-inertia frame, the one PyBullet reports."""
    _, axes = principal_inertia(link)
    shapes = [
        replace(shape, xyz=(shape.xyz - link.com) @ axes, rotation=axes.T @ shape.rotation) for shape in link.collisions
    ]
    return replace(link, collisions=tuple(shapes))


def _bounds(collider: Collider) -> Array:
    """Return the lowest and the highest coordinates of a box around a collider, of shape (2, 3)."""
    assert not isinstance(collider, RoundedDisc)
    points = collider.corners if isinstance(collider, GriddedHull) else np.vstack([*map(bounding_corners, collider)])
    return np.array([points.min(axis=0), points.max(axis=0)])
