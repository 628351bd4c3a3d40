"""Lines drawn over the robot: its trail, contacts, forces, slip, centre of mass, support polygon and targets."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import axis_angle, frame_along, rotate
from linkwright.elements import Caster, Drag, Wheel
from linkwright.robots.description import Robot
from linkwright.robots.ground import lowest_point, sphere_centres
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.viewer.moment import Moment
from linkwright.viewer.picture import Line, LineKey
from linkwright.viewer.targets import targets_of
from linkwright.world.contacts import Contacts, body_indices, joined

_MAX_TRAIL_POINTS = 250
_MAX_CONTACTS = 100  # of more, those with the largest forces are drawn
COLOURS = {
    "trail": (0.49, 0.36, 0.65),
    "contacts": (0.95, 0.55, 0.0),
    "forces": (0.85, 0.1, 0.1),
    "slip": (0.95, 0.1, 0.8),
    "mass": (0.0, 0.0, 0.0),
    "polygon": (0.0, 0.55, 0.55),
    "target": (0.0, 0.6, 0.2),
}

Segments = Iterator[tuple[ArrayLike, ArrayLike]]
"""The start and end of each line, as world points."""


def centre_of(robot: Robot, state: RobotState) -> Array:
    """Return the point that the camera and the trail follow: the centre of mass or, without mass, the root."""
    return state.centre_of_mass(robot) if robot.mass else state.root.xyz


class Overlays:
    """Makes the overlay lines of successive frames, sized for a view of `radius` metres."""

    def __init__(self, scenario: Scenario, radius: float) -> None:
        self.scenario = scenario
        self._robot = scenario.engine_robot
        self._radius = radius
        self._trail: deque[Array] = deque(maxlen=_MAX_TRAIL_POINTS)
        self._trail_points_added = 0
        """Since the trail was cleared, including those that have dropped off its end."""
        self._largest_forces: dict[str, float] = {}
        """For each group of arrows, the largest force so far, in N."""

    def restart_trail(self, past: RobotState | None = None) -> None:
        """Drop the trail, and lay a new one along the states of the `past`, which has a row for each."""
        self._trail.clear()
        self._trail_points_added = 0
        if past is not None:
            for centre in centre_of(self._robot, past):
                self._extend_trail(centre)

    def _extend_trail(self, centre: Array) -> None:
        if not self._trail or np.linalg.norm(centre - self._trail[-1]) > self._radius / 20:
            self._trail.append(centre)
            self._trail_points_added += 1

    def lines(self, shown: Collection[str], moment: Moment) -> dict[LineKey, Line]:
        """Extend the trail to a new state, and return the lines to draw.

        Args:
            shown: The names of the overlays to draw. The controller's targets are always drawn.
            moment: The robot and its surroundings now.

        Returns:
            The lines, by overlay and number. A segment of the trail keeps its number for as long as it is drawn.
        """
        state = moment.state
        frames = state.frames(self._robot)
        contacts = self._drawn_contacts(moment)
        centre = centre_of(self._robot, state)
        self._extend_trail(centre)

        overlays: dict[str, Segments] = {  # lazy, so a hidden overlay costs nothing
            "trail": pairwise([*self._trail, centre]),
            "contacts": self._contact_rings(contacts),
            "forces": self._forces(frames, contacts, moment.channels),
            "slip": self._slip(frames, contacts, moment.objects),
            "mass": self._centre_of_mass_marker(centre),
            "polygon": self._support_polygon(frames, contacts),
            "target": self._target_markers(),
        }
        lines: dict[LineKey, Line] = {}
        for name, segments in overlays.items():
            if name not in shown and name != "target":
                continue
            first_number = self._trail_points_added - len(self._trail) if name == "trail" else 0
            for number, (start, end) in enumerate(segments, first_number):
                lines[name, number] = _line(name, start, end)
        return lines

    def target_lines(self) -> list[Line]:
        """Return only the crosses at the controller's targets."""
        return [_line("target", start, end) for start, end in self._target_markers()]

    def _drawn_contacts(self, moment: Moment) -> Contacts:
        """Return the robot's own contacts, and not those of objects with each other or the ground."""
        contacts = moment.contacts or joined([], self.scenario.environment.bodies)
        contacts = contacts[body_indices(contacts)[:, 0] < len(self._robot.links)]
        if len(contacts) > _MAX_CONTACTS:
            return contacts[np.sort(np.argsort(-np.linalg.norm(contacts.force, axis=1))[:_MAX_CONTACTS])]
        return contacts

    def _on_ground(self, point: ArrayLike) -> Array:
        """Return the point of the ground that has a point's x and y."""
        xy = np.asarray(point, dtype=float)[:2]
        return np.r_[xy, self.scenario.environment.ground.height(xy)]

    def _cross_marker(self, point: ArrayLike) -> Segments:
        for arm in np.eye(3) * self._radius / 12:
            yield np.subtract(point, arm), np.add(point, arm)

    def _contact_rings(self, contacts: Contacts) -> Segments:
        """Yield a ring around each point of contact, just above the surface."""
        angles = np.linspace(0, 2 * np.pi, 13)
        ring = self._radius * np.column_stack([np.full(13, 5e-3), np.cos(angles) / 13, np.sin(angles) / 13])
        for point, normal in zip(contacts.point, contacts.normal, strict=True):
            yield from pairwise(point + ring @ frame_along(normal).T)

    def _centre_of_mass_marker(self, centre: Array) -> Segments:
        """Yield a cross, and a plumb line to the ground, which has no length if there is no ground."""
        yield from self._cross_marker(centre)
        yield centre, (self._on_ground(centre) if self.scenario.settings.world.ground else centre)

    def _target_markers(self) -> Segments:
        for target in targets_of(self.scenario, self._radius):
            yield from self._cross_marker(target.xyz)

    def _force_arrows(self, group: str, origins: Iterable[Array], forces: Array, min_full_scale: float) -> Segments:
        """Yield arrows, scaled so that the group's largest force so far spans most of the view's radius.

        While all its forces have been below `min_full_scale`, in N, that is taken as the largest.
        """
        largest = max(self._largest_forces.get(group, min_full_scale), np.linalg.norm(forces, axis=1).max())
        self._largest_forces[group] = largest
        for origin, force in zip(origins, forces, strict=True):
            yield origin, origin + 0.8 * self._radius / largest * force

    def _link_frame(self, frames: list[Frame], link: str) -> Frame:
        return frames[self._robot.link_index(link)]

    def _forces(self, frames: list[Frame], contacts: Contacts, channels: Mapping[str, Array]) -> Segments:
        """Yield the normal, friction and drag forces. Each has its own scale, or the weight would dwarf the rest."""
        if contacts:
            loads = contacts.normal * (contacts.force * contacts.normal).sum(axis=1, keepdims=True)
            yield from self._force_arrows("load", contacts.point, loads, 1e-9)
            yield from self._force_arrows("friction", contacts.point, contacts.force - loads, 1e-3 * self._robot.mass)
        if "drag_force" in channels:
            tags = self._robot.tagged(Drag)
            midpoints = [self._link_frame(frames, tag.link).point(np.add(tag.start, tag.end) / 2) for tag in tags]
            yield from self._force_arrows("drag", midpoints, channels["drag_force"], 1e-9)

    def _slip(self, frames: list[Frame], contacts: Contacts, objects: Mapping[str, Frame]) -> Segments:
        """Yield how far each contact would slide in half a second: a skate along its axle, others as they move."""
        bodies = dict(zip(self._robot.link_names, frames, strict=True)) | dict(objects)
        casters = {caster.link for caster in self._robot.tagged(Caster)}
        rows = zip(contacts.links.tolist(), contacts.point, contacts.normal, contacts.slip, strict=True)
        for (link, other), point, normal, speed in rows:
            frame = bodies[link]
            direction = frame.velocity_at(point) - (bodies[other].velocity_at(point) if other in bodies else 0.0)
            direction -= normal * (direction @ normal)
            if skates := [tag for tag in self._robot.tagged(Wheel) if tag.link == link]:
                nearest = skates[int(np.argmin([np.linalg.norm(frame.point(tag.xyz) - point) for tag in skates]))]
                axle = rotate(frame.rotation, axis_angle((0, 0, 1), nearest.heading)[:, 1])
                direction, speed = axle * (direction @ axle), abs(direction @ axle)
            if skates or link not in casters:
                yield point, point + 0.5 * speed * direction / (np.linalg.norm(direction) or 1.0)

    def _support_polygon(self, frames: list[Frame], contacts: Contacts) -> Segments:
        """Yield the outline, seen from above, of the points that carry the robot. It is drawn just above them."""
        environment = self.scenario.environment
        is_carried = (body_indices(contacts)[:, 1] >= len(frames)) & (contacts.normal[:, 2] > 0.1)
        corners = list(contacts.point[is_carried])
        if environment.ground.is_plane:  # a skate's contact is midway along its axle, but it stands on both ends
            axes = environment.ground.axes
            for support in self.scenario.supports:
                frame = in_axes(self._link_frame(frames, support.link), axes)
                points = lowest_point(support, frame) + rotate(frame.rotation, sphere_centres(support) - support.xyz)
                corners += [axes @ point for point in points if point[2] < 2e-3 * self._radius]
        if len(corners) > 2:
            corners = [corners[index] for index in ConvexHull(np.array(corners)[:, :2], qhull_options="QJ").vertices]
        vertices = [corner + np.array([0, 0, 5e-3 * self._radius]) for corner in corners]
        yield from zip(vertices, vertices[1:] + vertices[:1], strict=True)


def _line(overlay: str, start: ArrayLike, end: ArrayLike) -> Line:
    return Line(tuple(np.ravel(start).tolist()), tuple(np.ravel(end).tolist()), COLOURS[overlay])
