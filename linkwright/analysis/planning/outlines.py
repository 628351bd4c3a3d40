"""A robot and the obstacles as seen from above. Points in the plane are complex numbers."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, KDTree

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, TheoryError
from linkwright.core.frames import Frame
from linkwright.core.rotations import rotate
from linkwright.elements import Support
from linkwright.robots.description import Robot, Shape
from linkwright.robots.ground import sphere_centres
from linkwright.robots.kinematics import RobotState, link_frames
from linkwright.robots.mesh_files import is_missing
from linkwright.robots.meshes import mesh_shells
from linkwright.robots.scale import typical_length
from linkwright.scenario import Scenario

_SIDES = 96  # of the polygon around a circle
_SPACING = 1 / 100  # between the points of an outline, in body lengths
_MOST_POINTS = 5_000_000  # on the obstacles' outlines

Points = NDArray[np.complex128]


def placed(poses: Array, points: Points) -> Points:
    """Return points that are given in the frames of some planar poses, with the poses' leading axes."""
    return poses[..., :1] + 1j * poses[..., 1:2] + np.exp(1j * poses[..., 2:]) * points


def as_rows(points: Points) -> Array:
    """Return x and y along a last axis."""
    return np.stack([points.real, points.imag], axis=-1)


class BodyOutline:
    """Points around every part of a robot, which follow its joints.

    A link's parts are its collision shapes or, without any, its visual ones; and its wheels and drag segments. Each
    counts as its convex hull. A link with no shape is taken to reach to its joints and its centre of mass.
    """

    def __init__(self, name: str, robot: Robot, start: RobotState, heading: float) -> None:
        self._robot = robot
        frames = start.frames(robot)
        _require_planar_joints(name, robot, frames)
        world_to_heading = np.array(
            [[np.cos(heading), np.sin(heading), 0], [-np.sin(heading), np.cos(heading), 0], [0, 0, 1]]
        )
        self._root = Frame(np.zeros(3), world_to_heading @ start.root.rotation, np.zeros(3), np.zeros(3))
        parts = [[frame.point(part) for part in _parts(robot, number)] for number, frame in enumerate(frames)]
        heights = np.concatenate([part[:, 2] for link in parts for part in link])
        self.heights = float(heights.min()), float(heights.max())
        """The world z of its lowest and its highest point, in m."""
        width = 1e-6 * typical_length(robot)
        hulls = [[_hull(part, width) for part in link] for link in parts]

        def in_links(outlines: list[list[Points]]) -> list[Array]:
            flat = (as_rows(np.concatenate(link)) - frame.xyz[:2] for link, frame in zip(outlines, frames, strict=True))
            return [points @ frame.rotation[:2] for points, frame in zip(flat, frames, strict=True)]

        self._corners = in_links(hulls)
        self._part_ends = np.cumsum([len(hull) for link in hulls for hull in link])
        straight = self._moved(self._corners, robot.gearing[1])
        straight = _hull(as_rows(straight), width)
        self.length = float(np.abs(straight[:, None] - straight).max())
        """The greatest distance between two of its points while all joints are at zero, in m."""
        self.spacing = _SPACING * self.length
        """The most by which neighbouring points are apart, in m."""
        edges = [[np.column_stack([hull, np.roll(hull, 1)]) for hull in link] for link in hulls]
        self._points = in_links([[points_along(np.vstack(link), self.spacing)] for link in edges])

    def at(self, positions: Array) -> Points:
        """Return the points in the root's planar frame, for positions of the moving joints with any leading axes."""
        return self._moved(self._points, positions)

    def parts_at(self, pose: Array, positions: Array) -> list[Points]:
        """Return the corners of each part in the world, anticlockwise, for one pose and one set of joint positions."""
        return np.split(placed(pose, self._moved(self._corners, positions)), self._part_ends[:-1])

    def corners_at(self, positions: Array) -> Points:
        """Like `at`, for the corners of a box around each link. No point of the outline moves further than they do."""
        boxes = [np.array([*product(*zip(each.min(axis=0), each.max(axis=0), strict=True))]) for each in self._points]
        return self._moved(boxes, positions)

    def _moved(self, points_of_links: list[Array], positions: Array) -> Points:
        frames = link_frames(self._robot, self._root, positions, 0 * positions)
        links = []
        for frame, points in zip(frames, points_of_links, strict=True):
            x, y = (frame.xyz[..., row, None] + frame.rotation[..., row, :] @ points.T for row in (0, 1))
            links.append(np.broadcast_to(x + 1j * y, (*positions.shape[:-1], len(points))))
        return np.concatenate(links, axis=-1)


class Obstacles:
    """The outlines of those parts of the fixed objects that lie between the robot's lowest and highest points."""

    def __init__(self, scenario: Scenario, body: BodyOutline) -> None:
        margin = body.spacing / 5
        low, high = body.heights[0] - margin, body.heights[1] + margin
        if scenario.supports:
            low = max(low, margin)  # what is flush with the ground is not in the way
        self.edges: dict[str, Points] = {}
        """For each object that is in the way, a row of the two ends of each edge."""
        self._sections: list[tuple[str, Points]] = []
        for number, shape in scenario.environment.fixed_shapes:
            name = scenario.environment.objects[number].name
            for triangles, is_closed in _surfaces(shape):
                bottom, top = max(low, triangles[..., 2].min()), min(high, triangles[..., 2].max())
                if bottom > top:
                    continue
                edges = [_edges_between(triangles, low, high), _section(triangles, low), _section(triangles, high)]
                self.edges[name] = np.vstack([self.edges.get(name, np.zeros((0, 2))), *edges])
                if is_closed:
                    self._sections.append((name, _section(triangles, (bottom + top) / 2)))
        total = sum(np.abs(np.diff(edges)).sum() for edges in self.edges.values()) / body.length
        if total > _MOST_POINTS * _SPACING:
            raise InputError(
                f"{scenario.name}: world.objects: their edges are {total:,.0f} body lengths long, past the limit of "
                f"{_MOST_POINTS * _SPACING:,.0f}; remove or shrink those far from the route, or use coarser meshes"
            )
        outlines = [points_along(edges, body.spacing) for edges in self.edges.values()]
        self.points: Points = np.concatenate([np.zeros(0, complex), *outlines])
        """Points along all the edges, as far apart as the body's."""
        self._ends = np.cumsum([len(outline) for outline in outlines])
        self._tree = KDTree(as_rows(self.points))

    def nearest(self, points: Points, within: float = np.inf) -> tuple[float, str | None]:
        """Return the least distance from some points to an outline, and whose it is; or ∞ and None beyond `within`."""
        distances, indices = self._tree.query(as_rows(points.ravel()), distance_upper_bound=within)
        best = distances.argmin()
        if np.isinf(distances[best]):
            return np.inf, None
        return float(distances[best]), self._owner(indices[best])

    def _owner(self, index: int) -> str:
        """The name of the object that one of `points` belongs to."""
        return list(self.edges)[np.searchsorted(self._ends, index, "right")]

    def covered_by(self, parts: list[Points]) -> str | None:
        """Return the name of an object that has some of its outline inside one of a body's parts, if there is one."""
        for corners in parts:
            centre = corners.mean()
            near = np.array(self._tree.query_ball_point(as_rows(centre), np.abs(corners - centre).max()), dtype=int)
            for first, second in zip(corners, np.roll(corners, -1), strict=True):
                near = near[((second - first).conj() * (self.points[near] - first)).imag >= 0]
            if len(near):
                return self._owner(near.min())
        return None

    def enclosing_any(self, parts: list[Points]) -> str | None:
        """Return the name of a solid object that the middle of one of a body's parts is inside, if there is one."""
        return next(filter(None, (self.enclosing(corners.mean()) for corners in parts)), None)

    def enclosing(self, point: complex) -> str | None:
        """Return the name of a solid object that a point is inside, if there is one."""
        for name, section in self._sections:
            first, second = (section - point).T
            crosses = (first.imag > 0) != (second.imag > 0)
            is_ahead = (first.conj() * second).imag * (second.imag - first.imag) > 0
            if np.count_nonzero(crosses & is_ahead) % 2:
                return name
        return None


def _require_planar_joints(name: str, robot: Robot, frames: list[Frame]) -> None:
    for joint in robot.moving:
        axis = rotate(frames[robot.link_index(joint.child)].rotation, joint.axis)
        if (abs(axis[2]) if joint.kind == "prismatic" else np.hypot(*axis[:2])) > 1e-3:
            raise TheoryError(
                f"{name}: joint '{joint.name}' moves its link out of the horizontal plane, and gait families are for "
                "flat robots; fix the joint, or lay the robot flat with start.rpy"
            )


def _parts(robot: Robot, number: int) -> Iterator[Array]:
    """Yield points around each part of a link, in its frame."""
    link = robot.links[number]
    shapes = [shape for shape in link.collisions or link.visuals if shape.kind != "mesh" or not is_missing(shape.file)]
    for shape in shapes:
        yield np.vstack([triangles.reshape(-1, 3) for triangles, _ in _surfaces(shape)])
    if not shapes:
        joints = [joint.xyz for joint in robot.joints if joint.parent == link.name]
        yield np.array([link.com, *joints, *([np.zeros(3)] if number else [])])
    for tag in robot.tags:
        if isinstance(tag, Support) and tag.link == link.name:
            yield np.vstack([centre + tag.radius * _ball() for centre in sphere_centres(tag)])
        elif points := [xyz for owner, xyz in tag.points() if owner == link.name]:
            yield np.array(points, dtype=float)


def _ring() -> Array:
    """The corners of a polygon around the unit circle in the plane z = 0."""
    angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) / np.cos(np.pi / _SIDES)


def _ball() -> Array:
    """The corners of a polyhedron around the unit sphere."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, _SIDES // 4 + 1)[:, None, None]
    corners = np.cos(latitudes) * _ring() + np.sin(latitudes) * (0, 0, 1)
    return corners.reshape(-1, 3) / np.cos(2 * np.pi / _SIDES)


def _surfaces(shape: Shape) -> Iterator[tuple[Array, bool]]:
    """Yield the triangles of each surface of a shape, in the frame that it is placed in, and whether it is closed."""
    if shape.kind == "mesh":
        for shell in mesh_shells(shape):
            yield shape.xyz + shell.triangles @ shape.rotation.T, shell.is_watertight
        return
    if shape.kind == "box":
        corners = np.array([*product((-0.5, 0.5), repeat=3)]) * shape.size
    elif shape.kind == "sphere":
        corners = shape.size[0] * _ball()
    else:
        end = shape.size[0] * (_ring() if shape.kind == "cylinder" else _ball())
        corners = np.vstack([end + np.array([0, 0, side * shape.size[1]]) for side in (-0.5, 0.5)])
    triangles = corners[ConvexHull(corners / np.ptp(corners, axis=0).clip(min=1e-300), qhull_options="QJ").simplices]
    yield shape.xyz + triangles @ shape.rotation.T, True


def _hull(points: Array, width: float) -> Points:
    """Return the corners of the convex hull from above, in order. The `width` gives a line or a point an area."""
    offsets = points[:, :2] - points[0, :2]
    widened = np.vstack([offsets + width * np.array(side) for side in ((0, 0), (1, 0), (0, 1))])
    return (points[0, :2] + widened[ConvexHull(widened).vertices]) @ (1, 1j)


def points_along(edges: Points, spacing: float) -> Points:
    """Return points on some edges, so that every point of those is within 0.7 spacings of one."""
    counts = 1 + (2 * np.abs(edges[:, 1] - edges[:, 0]) / spacing).astype(int)
    shares = (np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts) + 0.5) / np.repeat(counts, counts)
    first, second = np.repeat(edges, counts, axis=0).T
    points = first + shares * (second - first)
    return points[np.unique(np.round(points / (0.3 * spacing)), return_index=True)[1]]


def _edges_between(triangles: Array, low: float, high: float) -> Points:
    """Return the parts of the triangles' edges that lie between two heights."""
    first, second = triangles.reshape(-1, 3), np.roll(triangles, 1, axis=1).reshape(-1, 3)
    is_within = (np.maximum(first, second)[:, 2] >= low) & (np.minimum(first, second)[:, 2] <= high)
    first, change = first[is_within], (second - first)[is_within]
    is_level = change[:, 2:] == 0
    shares = np.where(is_level, (0, 1), ((low, high) - first[:, 2:]) / np.where(is_level, 1, change[:, 2:])).clip(0, 1)
    return (first @ (1, 1j, 0))[:, None] + shares * (change @ (1, 1j, 0))[:, None]


def _section(triangles: Array, height: float) -> Points:
    """Return the lines along which a horizontal plane cuts the triangles."""
    others = np.roll(triangles, 1, axis=1)
    is_cut = (triangles[..., 2] > height) != (others[..., 2] > height)  # two edges of a triangle, or none
    first, change = triangles[is_cut], (others - triangles)[is_cut]
    return ((first + change * (height - first[:, 2:]) / change[:, 2:]) @ (1, 1j, 0)).reshape(-1, 2)
