"""Finds the closest points between a robot's links, and between its links and the ground or obstacles."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.state import ClosestPoints
from linkwright.robots.kinematics import RobotState
from linkwright.robots.meshes import require_collision_meshes
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import GROUND_NUMBER, Obstacles
from linkwright.sim.backends.mujoco.document import add
from linkwright.sim.backends.mujoco.geoms import geom_attributes
from linkwright.sim.backends.mujoco.mjcf import Mjcf
from linkwright.sim.backends.mujoco.model import CompiledModel
from linkwright.sim.backends.units import units_of


class MuJoCoShapeSearch:
    """The implementation of `ShapeSearch` for MuJoCo. It has a model of its own, which is never stepped."""

    def __init__(self, scenario: Scenario, obstacles: Obstacles) -> None:
        links, ground = scenario.engine_robot.links, scenario.environment.ground
        require_collision_meshes(links)
        mjcf = Mjcf(scenario, units_of(scenario))
        shaped = [number for number, link in enumerate(links) if link.collisions]
        names: list[str] = []
        rows = []
        for row, link in enumerate(links[number] for number in shaped):
            for geom in (geom for shape in link.collisions for geom in geom_attributes(mjcf, shape, link.name)):
                names.append(mjcf.unused_name(f"piece {len(names)}"))
                rows.append(row)
                add(mjcf.bodies[link.name], "geom", name=names[-1], **geom)
        self._owners = [shaped[row] for row in rows]
        """For each piece, its number in `ClosestPoints.links`. Those of the obstacles come last."""
        for number, shape in obstacles:
            for geom in geom_attributes(mjcf, shape, "obstacle"):
                names.append(mjcf.unused_name(f"piece {len(names)}"))
                self._owners.append(number)
                add(mjcf["worldbody"], "geom", name=names[-1], **geom)
        plane = mjcf.unused_name("floor")
        pose = mjcf.pose((0, 0, ground.floor), ground.axes)
        add(mjcf["worldbody"], "geom", name=plane, type="plane", size="0 0 1", **pose)
        self._model = model = CompiledModel(mjcf)
        self._plane = model.m.geom(plane).id
        self._geoms = np.array([model.m.geom(name).id for name in names], dtype=int)
        self._rows = np.array(rows, dtype=int)
        """For each piece of the robot, the place of its link among those that have shapes."""
        self._shaped = shaped

    def closest_points(
        self, state: RobotState, distance: float, pairs: NDArray[np.bool_], grounded: NDArray[np.bool_]
    ) -> ClosestPoints:
        """Return the closest points within `distance`, in metres, of the pieces whose bounding spheres are as near."""
        model, rows, count = self._model, self._rows, len(self._shaped)
        m, d, length = model.m, model.d, model.units.length
        model.set_state(state)
        model.update_frames()
        distance /= length
        centres, radii = d.geom_xpos[self._geoms], m.geom_rbound[self._geoms]
        near = np.linalg.norm(centres[:, None] - centres, axis=2) - radii[:, None] - radii <= distance
        near = near[: len(rows)]
        near[:, : len(rows)] &= np.broadcast_to(pairs, (count, count))[np.ix_(rows, rows)]
        heights = (centres - d.geom_xpos[self._plane]) @ d.geom_xmat[self._plane, 2::3]
        near_ground = (heights - radii <= distance)[: len(rows)] & np.broadcast_to(grounded, count)[rows]
        candidates = np.argwhere(near).tolist()
        candidates += [[first, GROUND_NUMBER] for first in np.flatnonzero(near_ground).tolist()]

        links, points, distances = [], [], []
        beyond = distance + 1e-9 * model.size
        for first, second in candidates:
            ends, other = np.zeros(6), self._plane if second == GROUND_NUMBER else self._geoms[second]
            gap = mujoco.mj_geomDistance(m, d, self._geoms[first], other, beyond, ends)
            if gap <= distance:
                links.append((self._owners[first], GROUND_NUMBER if second == GROUND_NUMBER else self._owners[second]))
                points.append(ends)
                distances.append(gap)
        found, gaps = np.reshape(points, (-1, 2, 3)), np.array(distances)
        normals = (found[:, 0] - found[:, 1]) * np.where(gaps < 0, -1.0, 1.0)[:, None]
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        return ClosestPoints(np.array(links, dtype=int).reshape(-1, 2), found * length, normals, gaps * length)

    def close(self) -> None:
        """There is nothing to release."""
