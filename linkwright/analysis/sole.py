"""The sole that a base stands on, and the load that a bolted base puts on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.rotations import rotate, rotate_inverse
from linkwright.elements import AddedMass, Buoyancy, Drag
from linkwright.elements.support import MAX_FRICTION
from linkwright.robots.bounds import bounding_corners
from linkwright.robots.description import Robot, Shape
from linkwright.robots.ground import DEFAULT_FRICTION, present_shapes
from linkwright.robots.mesh_files import is_missing
from linkwright.robots.meshes import mesh_hulls
from linkwright.robots.scale import typical_length
from linkwright.robots.wheels import welded_to
from linkwright.scenario import Scenario
from linkwright.trajectory import Trajectory

_FLAT = 1e-2  # of the sole's size; corners this near to one plane lie in it
_RIM_CORNERS = 16


@dataclass(frozen=True, eq=False)
class Sole:
    """A convex polygon on which the base stands."""

    centre: Array
    """The mean of the corners, in m and the root link's frame, of shape (3,)."""
    axes: Array
    """The rotation from the sole's axes to the root link's. Its last column is the normal, away from the ground."""
    corners: Array
    """The corners, anticlockwise, in m from `centre` along the first two of `axes`, of shape (corners, 2)."""

    @staticmethod
    def through(points: ArrayLike, up: Array, max_corners: int | None = None) -> "Sole":
        """Return the convex hull of points in one plane, whose normal is on the side of `up`.

        If it has more than `max_corners`, those that add the least area are cut off.

        Raises:
            InputError: The points span no area, or are not in one plane.
        """
        from scipy.spatial import ConvexHull, QhullError

        points = np.asarray(points, dtype=float)
        offsets = points - points.mean(axis=0)
        normal = np.linalg.eigh(offsets.T @ offsets)[1][:, 0]
        normal *= np.copysign(1.0, normal @ up)
        if np.abs(offsets @ normal).max() > _FLAT * np.ptp(points, axis=0).max():
            raise InputError("sole: its corners are not in one plane; give those of a flat polygon")
        ahead = np.eye(3)[int(abs(normal[0]) > 0.9)]
        across = np.cross(normal, ahead) / np.linalg.norm(np.cross(normal, ahead))
        axes = np.column_stack([np.cross(across, normal), across, normal])
        try:
            hull = ConvexHull(offsets @ axes[:, :2])
        except QhullError:
            raise InputError("sole: its corners are on one line; give at least three that span an area") from None
        corners = hull.points[hull.vertices]
        while max_corners and len(corners) > max_corners:
            sides = np.stack([np.roll(corners, shift, axis=0) - corners for shift in (-1, 1)], axis=1)
            corners = np.delete(corners, np.linalg.det(sides).argmin(), axis=0)
        middle = corners.mean(axis=0)
        return Sole(points.mean(axis=0) + axes[:, :2] @ middle, axes, corners - middle)

    @cached_property
    def edges(self) -> Array:
        """Each edge's outward normal over its distance from `centre`, so that `edges @ point ≤ 1` within the sole."""
        ends = np.stack([self.corners, np.roll(self.corners, -1, axis=0)], axis=1)
        return np.linalg.solve(ends, np.ones((len(ends), 2, 1)))[..., 0]

    @cached_property
    def wrench_transform(self) -> Array:
        """The 6×6 matrix from a force and a moment in the root link's frame to the same in the sole's."""
        moment_of_force = -np.cross(self.centre, np.eye(3)).T
        return np.block([[self.axes.T, np.zeros((3, 3))], [self.axes.T @ moment_of_force, self.axes.T]])

    def centres_of_pressure(self, wrenches: Array) -> Array:
        """Return the centre of pressure in the sole's axes for rows of `base_wrenches`; NaN where the sole pulls."""
        _, _, normal, moment_x, moment_y, _ = self.wrench_transform @ wrenches.T
        return np.column_stack([-moment_y, moment_x]) / np.where(normal > 0, normal, np.nan)[:, None]

    def contains(self, points: Array) -> NDArray[np.bool_]:
        """Return whether each row of `points`, in the sole's axes, is within the polygon."""
        return np.all(points @ self.edges.T <= 1, axis=1)


def sole_on_ground(scenario: Scenario, max_corners: int | None = None) -> Sole | None:
    """Return the hull of where the base's collision shapes start on the ground, or None if that has no area."""
    robot = scenario.robot
    ground = scenario.environment.ground
    if not (scenario.settings.world.ground and ground.is_plane):
        return None
    base = welded_to(robot, robot.link_names[0])
    outlines = [
        frame.point(shape.xyz) + _outline(shape) @ (frame.rotation @ shape.rotation).T
        for link, frame in zip(robot.links, scenario.start.frames(robot), strict=True)
        for shape in link.collisions
        if link.name in base
    ]
    points = np.concatenate([np.zeros((0, 3)), *outlines])
    up = ground.axes[:, 2]
    heights = points @ up
    tolerance = _FLAT * typical_length(robot)
    if not len(points) or abs(heights.min()) > tolerance:
        return None
    touching = (points - np.outer(heights - heights.min(), up))[heights < heights.min() + tolerance / 10]
    root = scenario.start.root
    try:
        return Sole.through((touching - root.xyz) @ root.rotation, up @ root.rotation, max_corners)
    except InputError:
        return None


def friction_under(sole: Sole, scenario: Scenario, robot: Robot) -> float:
    """Return the least coefficient between the ground and the links of the base that reach down to the sole.

    If the collision shapes of none do, all that have any count, or else the root link.
    """
    base = welded_to(robot, robot.link_names[0])
    root = scenario.start.root
    centre, up = root.point(sole.centre), root.rotation @ sole.axes[:, 2]
    heights = {}
    for link, frame in zip(robot.links, scenario.start.frames(robot), strict=True):
        if link.name in base and (shapes := present_shapes(link)):
            corners = frame.xyz + np.concatenate([bounding_corners(shape) for shape in shapes]) @ frame.rotation.T
            heights[link.name] = ((corners - centre) @ up).min()
    tolerance = _FLAT * typical_length(robot)
    touching = [name for name, height in heights.items() if height < tolerance]
    links = [robot.links[robot.link_index(name)] for name in touching or heights] or robot.links[:1]
    least = min(dict(link.contact).get("lateral_friction", DEFAULT_FRICTION) for link in links)
    return min(least * scenario.settings.world.friction, MAX_FRICTION)


def _outline(shape: Shape) -> Array:
    """Return the points of a shape, in its own frame, on which it could stand flat."""
    if shape.kind == "box":
        return (bounding_corners(shape) - shape.xyz) @ shape.rotation
    if shape.kind == "cylinder":
        radius, length = shape.size
        angles = np.linspace(0, 2 * np.pi, _RIM_CORNERS, endpoint=False)
        return np.array([[radius * np.cos(a), radius * np.sin(a), end * length / 2] for a in angles for end in (-1, 1)])
    if shape.kind == "mesh" and not is_missing(shape.file):
        return np.concatenate(mesh_hulls(shape))
    return np.zeros((0, 3))


def base_wrenches(run: Trajectory) -> Array | None:
    """Return the force and the moment that hold a fixed base, in the root link's frame, of shape (samples, 6).

    They come from the rate of change of the links' momentum, less gravity and the loads. The result is None if
    anything else acts on the robot from outside: a contact, a support, a fluid, or an element of the user's.
    """
    scenario = run.scenario
    robot = scenario.engine_robot if run.solver == "engine" else scenario.robot
    is_in_fluid = any(isinstance(tag, Drag | AddedMass | Buoyancy) for tag in robot.tags)
    if scenario.supports or is_in_fluid or scenario.settings.elements or touched_bodies(run):
        return None
    frames = run.posture.frames(robot)
    origin = scenario.start.root.xyz
    momentum = np.zeros((len(run.time), 6))
    applied = np.zeros((len(run.time), 6))
    for link, frame in zip(robot.links, frames, strict=True):
        centre = frame.point(link.com)
        momentum += _about(origin, centre, link.mass * frame.velocity_at(centre))
        momentum[:, 3:] += rotate(frame.rotation, rotate_inverse(frame.rotation, frame.angular_velocity) @ link.inertia)
        applied += _about(origin, centre, link.mass * np.array(scenario.settings.world.gravity))
    for load in scenario.settings.loads:
        acts = (run.time >= load.start) & (run.time < (load.stop or np.inf))
        applied += _about(origin, frames[robot.link_index(load.link)].point(load.xyz), np.outer(acts, load.force))
    wrenches = np.gradient(momentum, run.time, axis=0) - applied
    return (wrenches.reshape(-1, 3) @ scenario.start.root.rotation).reshape(-1, 6)


def touched_bodies(run: Trajectory) -> list[str]:
    """Return the links of a fixed-base robot that pressed on anything, apart from those of the base."""
    if run._contacts is None:
        return []
    contacts = run.contacts
    pressing = set(contacts.links[contacts.force.any(axis=1)].ravel().tolist())
    base = welded_to(run.robot, run.robot.link_names[0])
    return [name for name in run.robot.link_names if name in pressing and name not in base]


def _about(origin: Array, points: Array, vectors: Array) -> Array:
    """Return vectors that act at `points`, followed by their moments about `origin`."""
    return np.hstack(np.broadcast_arrays(vectors, np.cross(points - origin, vectors)))
