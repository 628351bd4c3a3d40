"""A run's recorded contacts, with what the recorded motion and the described surfaces say about each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkwright.analysis.auditing.distances import to_ground, to_shape, to_support
from linkwright.analysis.auditing.moving_bodies import MovingBody, StepBatch
from linkwright.analysis.auditing.vectors import Indices, dot, length, rows_of, unit
from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle, rotate_inverse
from linkwright.elements import Foot, Rolling, Support, Wheel
from linkwright.elements.support import MAX_FRICTION
from linkwright.robots.description import Link
from linkwright.robots.ground import DEFAULT_FRICTION, links_against_ground
from linkwright.trajectory import Trajectory
from linkwright.world.contacts import body_indices

FORWARD, BACKWARD, SIDEWAYS = range(3)

_SAME_PLACE = 0.05  # sizes of the smaller body; a contact this near one of the step before continues it
_OWN_SURFACE = 1e-3  # of a support's radius; it owns a contact unless a shape is nearer by more than this


class LinkContacts(NamedTuple):
    """The contacts in which one link is the first body, or those in which it is the second."""

    link: int
    side: int
    """0 if it is the first, and 1 if it is the second."""
    rows: Indices
    """Their places among all contacts."""
    steps: Indices
    """The places of their steps in the batch."""


class ContactPoints:
    """Every contact of every step, in order of time. Vectors are in world axes, and are those of the first body."""

    def __init__(self, run: Trajectory, bodies: Sequence[MovingBody]) -> None:
        contacts = run.contacts[run.contacts.time < run.time[-1]]  # the last sample only repeats the step before
        count = len(contacts)
        self._scenario = scenario = run.scenario
        self.names = scenario.environment.bodies
        self.time = contacts.time
        self.step = np.searchsorted(run.time, self.time)
        self.duration = np.diff(run.time)[self.step]
        self.pair = body_indices(contacts)
        self.point = contacts.point
        self.normal = contacts.normal
        self.force = contacts.force
        self.load = dot(self.force, self.normal)
        self.friction = self.force - self.load[:, None] * self.normal

        self.velocity_before = np.zeros((count, 3))
        """The velocity relative to the second body at the start of the step."""
        self.velocity = np.zeros((count, 3))
        """The same at its end, in the pose of its start."""
        self.coefficients = np.ones((count, 3))
        """The friction coefficients for sliding forward, backward and sideways, which differ only for supports."""
        self.heading = np.zeros((count, 3))
        """The forward direction of a `wheel` tag or a foot, across the normal; zero for the other contacts."""
        self.is_axle = np.zeros(count, dtype=bool)
        """Whether the contact is that of a `wheel` tag, which rolls freely along `heading`."""
        self.support = np.full(count, -1)
        """The place of its support in `scenario.supports`, or −1."""
        self.is_merged = np.zeros(count, dtype=bool)
        """Whether it stands for both ends of an axle, and is recorded midway between them."""
        self.distances = np.zeros((count, 2))
        """How far the point is outside each of the two bodies, in m; NaN for a fixed mesh."""
        self._between_surfaces = np.zeros((count, 3))
        self.size = np.full(count, np.inf)
        """The size of the smaller moving body, in m."""
        self.mass = np.full(count, np.inf)
        """The mass of the lighter moving body, in kg."""
        self.owner = np.zeros(count, dtype=int)
        """The `first_index` of that body."""

        for body in bodies:
            for batch in body.batches():
                self._read_moving(batch)
        self._read_fixed()
        self.coefficients = self.coefficients.clip(max=MAX_FRICTION)

    def __len__(self) -> int:
        return len(self.step)

    def of_links(self, batch: StepBatch) -> Iterator[LinkContacts]:
        """Yield the contacts of each link that has any in a batch, whose steps are in ascending order."""
        first, last = np.searchsorted(self.step, [batch.steps[0], batch.steps[-1] + 1])
        steps = np.searchsorted(batch.steps, self.step[first:last])
        is_in_batch = batch.steps[steps] == self.step[first:last]
        for side, indices in enumerate(self.pair[first:last].T):
            links = np.where(is_in_batch, indices - batch.body.first_index, -1)
            for link in np.unique(links[(links >= 0) & (links < len(batch.body.robot.links))]).tolist():
                rows = np.flatnonzero(links == link)
                yield LinkContacts(link, side, first + rows, steps[rows])

    def _read_moving(self, batch: StepBatch) -> None:
        body = batch.body
        for link, side, rows, steps in self.of_links(batch):
            points = self.point[rows]
            frame, sign = rows_of(batch.frames[link], steps), 1 - 2 * side
            self.velocity_before[rows] += sign * frame.velocity_at(points)
            self.velocity[rows] += sign * rows_of(batch.stepped_frames[link], steps).velocity_at(points)
            self.size[rows] = self.size[rows].clip(max=body.size)
            heavier = rows[self.mass[rows] > body.mass]
            self.mass[heavier], self.owner[heavier] = body.mass, body.first_index
            local = rotate_inverse(frame.rotation, points - frame.xyz)
            if body.is_robot:
                self._read_link(link, side, rows, frame, local)
            else:
                self.distances[rows, side] = _to_shapes(body.robot.links[0], local)
            spin = batch.stepped_frames[link].angular_velocity[steps]
            self._between_surfaces[rows] += sign * cross(spin, self.to_surface(rows, side))

    def to_surface(self, rows: Indices, side: int) -> Array:
        """Return the vector from some contacts' points to the surface of one of their bodies, along the normal.

        Where two bodies overlap or are a little apart, an engine can push each at its own surface.
        """
        most = _SAME_PLACE * self.size[rows]
        return (1 - 2 * side) * self.distances[rows, side].clip(-most, most)[:, None] * self.normal[rows]

    def _read_link(self, number: int, side: int, rows: Indices, frame: Frame, local: Array) -> None:
        """Find whether a shape or a support of a link made each contact, and take that one's friction."""
        scenario = self._scenario
        robot = scenario.robot
        link = robot.links[number]
        is_self_contact = (self.pair[rows] < len(robot.links)).all(axis=1)
        distances = _to_shapes(link, local)
        if scenario.supports and not links_against_ground(robot)[number].collisions:
            distances[~is_self_contact] = np.inf
        coefficients = np.full((len(rows), 3), dict(link.contact).get("lateral_friction", DEFAULT_FRICTION))
        for place, support in enumerate(scenario.supports):
            if support.link != link.name:
                continue
            turn = axis_angle((0, 0, 1), support.heading)
            to_own, is_merged = to_support(support, local), np.zeros(len(rows), dtype=bool)
            if isinstance(support, Wheel):
                to_middle = length(local - support.xyz) - support.radius
                is_merged = np.abs(to_middle) < np.abs(to_own)
                to_own = np.where(is_merged, to_middle, to_own)
            owns = (np.abs(to_own) < np.abs(distances) + _OWN_SURFACE * support.radius) & ~is_self_contact
            owned = rows[owns]
            distances[owns] = to_own[owns]
            coefficients[owns] = _coefficients(support)
            self.support[owned] = place
            self.is_merged[owned] = is_merged[owns]
            self.is_axle[owned] = isinstance(support, Wheel)
            ahead, axle, _ = np.moveaxis(frame.rotation[owns] @ turn, -1, 0)
            if isinstance(support, Wheel):
                self.heading[owned] = unit(cross(axle, self.normal[owned]))
            else:
                self.heading[owned] = unit(_across(ahead, self.normal[owned])) * isinstance(support, Foot)
        self.distances[rows, side] = distances
        self.coefficients[rows] *= coefficients

    def _read_fixed(self) -> None:
        """Take the friction of the ground and the objects, and the distances from those that are fixed."""
        environment = self._scenario.environment
        for side, indices in enumerate(self.pair.T):
            rows = indices == len(self.names) - 1
            self.coefficients[rows] *= self._scenario.settings.world.friction
            self.distances[rows, side] = to_ground(environment.ground, self.point[rows])
            for number, item in enumerate(environment.objects, len(self._scenario.robot.links)):
                rows = indices == number
                self.coefficients[rows] *= item.config.friction
                if item.is_free or not rows.any():
                    continue
                if any(shape.kind == "mesh" for shape in item.link.collisions):
                    self.distances[rows, side] = np.nan
                else:
                    local = (self.point[rows] - item.start.xyz) @ item.start.rotation
                    self.distances[rows, side] = _to_shapes(item.link, local)

    def _resisted(self, velocity: Array) -> Array:
        """Return the part of a relative velocity that friction resists."""
        sliding = _across(velocity, self.normal)
        return np.where(self.is_axle[:, None], _across(sliding, self.heading), sliding)

    @cached_property
    def slip(self) -> Array:
        """The velocity of sliding with which the step ends. For a `wheel` tag, it is that along the axle.

        It is that at the recorded point or that between the two surfaces, whichever is less.
        """
        at_point, between = self._resisted(self.velocity), self._resisted(self.velocity + self._between_surfaces)
        return np.where((length(between) < length(at_point))[:, None], between, at_point)

    @cached_property
    def slip_before(self) -> Array:
        """The same at the start of the step."""
        return self._resisted(self.velocity_before)

    @cached_property
    def work(self) -> Array:
        """The work of each contact in its step, in J: its impulse times the mean of its two relative velocities.

        A contact that holds does no work, but as a body turns about it, one of those two velocities is off zero by the
        error of the step. Which one depends on the engine. So a contact that continues one of the step before is also
        taken to begin as that one ended, and the lesser work counts. What the integrator loses is then not put down
        to the contact.
        """
        rising, continues, earlier = dot(self.velocity, self.normal), *self.continuations
        normal = self.load * (dot(self.velocity_before, self.normal) + rising)
        sliding = dot(self.friction, self.slip_before + self.slip)
        normal[continues] = _lesser(normal[continues], self.load[continues] * (rising[earlier] + rising[continues]))
        continued = dot(self.friction[continues], self.slip[earlier] + self.slip[continues])
        sliding[continues] = _lesser(sliding[continues], continued)
        return self.duration / 2 * (normal + sliding)

    @cached_property
    def continuations(self) -> tuple[Indices, Indices]:
        """The contacts that continue one of the step before, and those earlier ones."""
        from scipy.spatial import KDTree

        if not len(self):
            return self.step, self.step
        places = np.column_stack([self.step, self.pair, self.point / (2 * _SAME_PLACE * self.size[:, None])])
        tree = KDTree(places, balanced_tree=False)
        distances, earlier = tree.query(places - np.eye(6)[0], distance_upper_bound=0.5)
        continues = np.flatnonzero(np.isfinite(distances))
        return continues, earlier[continues]

    @cached_property
    def pair_number(self) -> Indices:
        """For each contact, the place of its two bodies among the pairs that touch in the run."""
        return np.unique(self.pair @ [len(self.names), 1], return_inverse=True)[1]

    def sum_in_step(self, values: Array, groups: Indices) -> Array:
        """Return, for each contact, the sum of the values of all those in its step that are in the same group."""
        _, together = np.unique(self.step * (groups.max() + 1) + groups, return_inverse=True)
        return np.bincount(together, values).astype(float)[together]

    def describe(self, row: int) -> str:
        """Name the two bodies of a contact."""
        first, second = self.pair[row]
        other = "the ground" if second == len(self.names) - 1 else f"'{self.names[second]}'"
        return f"'{self.names[first]}' on {other}"


def _across(vectors: Array, directions: Array) -> Array:
    return vectors - dot(vectors, directions)[:, None] * directions


def _to_shapes(link: Link, points: Array) -> Array:
    return np.min([np.full(len(points), np.inf), *(to_shape(shape, points) for shape in link.collisions)], axis=0)


def _coefficients(support: Support) -> tuple[float, float, float]:
    """Return a support's coefficients for sliding forward, backward and sideways."""
    if isinstance(support, Foot):
        return support.forward, support.backward, support.sideways
    if isinstance(support, Wheel):
        return 0.0, 0.0, support.friction
    return (support.friction,) * 3 if isinstance(support, Rolling) else (0.0, 0.0, 0.0)


def _lesser(one: Array, other: Array) -> Array:
    """Return the value nearest to zero between the two."""
    return np.zeros(len(one)).clip(np.minimum(one, other), np.maximum(one, other))
