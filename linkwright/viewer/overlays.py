"""Lines that show what a robot's shape does not: its trail, forces, slip, centre of mass and support."""

from collections import deque
from collections.abc import Collection, Hashable, Iterator, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle, rotate
from linkwright.elements import Caster, Drag, Foot, Support, Wheel
from linkwright.robots.ground import sphere_centres, support_gaps
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.viewer.picture import Line

_TRAIL = 250
_COLOURS = {
    "trail": (0.49, 0.36, 0.65),
    "forces": (0.85, 0.1, 0.1),
    "slip": (0.95, 0.1, 0.8),
    "mass": (0.0, 0.0, 0.0),
    "polygon": (0.0, 0.55, 0.55),
    "target": (0.0, 0.6, 0.2),
}
Segments = Iterator[tuple[ArrayLike, ArrayLike]]


class Overlays:
    def __init__(self, scenario: Scenario, radius: float) -> None:
        self.scenario, self._robot, self._radius = scenario, scenario.engine_robot, radius
        self._trail: deque[tuple[int, Array]] = deque(maxlen=_TRAIL)
        self._largest: dict[str, float] = {}

    def forget(self) -> None:
        self._trail.clear()

    def lines(self, shown: Collection[str], posture: RobotState, channels: Mapping[str, Array]) -> dict[Hashable, Line]:
        """`channels` holds one sample of each. A line keeps its key while it stays in place."""
        frames = posture.frames(self._robot)
        centre = posture.centre_of_mass(self._robot) if self._robot.mass else posture.root.xyz
        if not self._trail or np.linalg.norm(centre - self._trail[-1][1]) > self._radius / 20:
            self._trail.append((self._trail[-1][0] + 1 if self._trail else 0, centre))
        points = [*(point for _, point in self._trail), centre]
        groups = {
            "trail": pairwise(points),
            "forces": self._forces(frames, channels),
            "slip": self._slip(frames, channels),
            "mass": iter([*self._cross(centre), (centre, centre * (1, 1, not self.scenario.settings.world.ground))]),
            "polygon": self._polygon(frames),
            "target": (segment for point in self._targets() for segment in self._cross(point)),
        }
        return {
            (name, number): Line(tuple(np.ravel(start).tolist()), tuple(np.ravel(end).tolist()), _COLOURS[name])
            for name, segments in groups.items()
            if name in shown or name == "target"
            for number, (start, end) in enumerate(segments, self._trail[0][0] if name == "trail" else 0)
        }

    def _cross(self, point: ArrayLike) -> Segments:
        return ((np.subtract(point, arm), np.add(point, arm)) for arm in np.eye(3) * self._radius / 12)

    def _targets(self) -> list[Array]:
        table = self.scenario.settings.controller or {}
        points = [*table.get("waypoints", ()), *table.get("reach", {}).get("targets", ())]
        return [np.r_[point, self._radius / 12][:3] for point in points]

    def _arrows(self, name: str, places: list[Array], vectors: Array, least: float) -> Segments:
        """The longest so far, or else one of `least`, is most of the robot's radius."""
        largest = self._largest[name] = max(self._largest.get(name, least), np.linalg.norm(vectors, axis=1).max())
        return ((at, at + 0.8 * self._radius / largest * vector) for at, vector in zip(places, vectors, strict=True))

    def _contacts(self, kind: type[Support], frames: list[Frame]) -> list[Array]:
        return [frames[self._robot.link_index(tag.link)].point(tag.xyz) * (1, 1, 0) for tag in self._robot.tagged(kind)]

    def _forces(self, frames: list[Frame], channels: Mapping[str, Array]) -> Segments:
        for kind in (Wheel, Foot, Caster):
            if (forces := channels.get(f"{kind.__name__.lower()}_force")) is not None:
                places = self._contacts(kind, frames)  # the weight would dwarf the friction, so each has its scale
                yield from self._arrows("load", places, forces * (0, 0, 1), 1e-9)
                yield from self._arrows("friction", places, forces * (1, 1, 0), 1e-3 * self._robot.mass)
        if "drag_force" in channels:
            tags = self._robot.tagged(Drag)
            places = [frames[self._robot.link_index(tag.link)].point(np.add(tag.start, tag.end) / 2) for tag in tags]
            yield from self._arrows("drag", places, channels["drag_force"], 1e-9)

    def _slip(self, frames: list[Frame], channels: Mapping[str, Array]) -> Segments:
        """How far each contact would slide in half a second."""
        for kind in (Wheel, Foot):
            if (speeds := channels.get(f"{kind.__name__.lower()}_slip")) is not None:
                for tag, place, speed in zip(
                    self._robot.tagged(kind), self._contacts(kind, frames), speeds, strict=True
                ):
                    frame = frames[self._robot.link_index(tag.link)]
                    axle = rotate(frame.rotation, axis_angle((0, 0, 1), tag.heading)[:, 1])
                    way = axle if kind is Wheel else frame.velocity_at(place)
                    yield place, place + 0.5 * speed * way / (np.linalg.norm(way) or 1.0)

    def _polygon(self, frames: list[Frame]) -> Segments:
        corners = [
            frames[self._robot.link_index(support.link)].point(centre)[:2]
            for support in self.scenario.supports
            for centre, gap in zip(sphere_centres(support), support_gaps(self._robot, frames, support), strict=True)
            if gap < 2e-3 * self._radius
        ]
        if len(corners) > 2:
            corners = [corners[index] for index in ConvexHull(corners, qhull_options="QJ").vertices]
        ring = [np.r_[corner, 5e-3 * self._radius] for corner in corners]
        yield from zip(ring, ring[1:] + ring[:1], strict=True)
