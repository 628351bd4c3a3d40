"""Builds the terrain and the objects around a robot, decides what collides with what, and casts rays."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, errors_about
from linkwright.core.frames import Frame, in_axes
from linkwright.core.rotations import to_quaternion
from linkwright.robots.neighbours import pairs_apart
from linkwright.robots.scale import moving_links
from linkwright.sim.backends.overlaps import log_overlapping_links, overlap_error
from linkwright.sim.backends.pybullet.body import create_body, principal_inertia
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.colliders import (
    create_collider,
    create_height_field,
    create_triangle_meshes,
    solid_colliders,
)
from linkwright.sim.backends.pybullet.fields import CONTACT_DISTANCE, CONTACT_LINK, RAY_FRACTION
from linkwright.sim.backends.pybullet.world import CONTACT_ERP, World, let_move_freely
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import GROUND
from linkwright.world.objects import WorldObject
from linkwright.world.resting import OVERLAP

# Collision groups. Parts that cannot move must not meet, or they would give the solver rows that nothing can satisfy.
# PyBullet gives a contact the damping of both bodies together, so a rigid floor would undo the softness of an object.
# Free objects therefore have a copy of their own of all that is fixed, which has no stiffness or damping.
_RAY = 1  # PyBullet's own choice
_FIXED, _FIXED_FOR_OBJECTS, _FREE, _MOVING_LINK, _FIXED_LINK = (1 << bit for bit in range(6, 11))
_MEETS = {
    _FIXED: _RAY | _MOVING_LINK,
    _FIXED_FOR_OBJECTS: _FREE,
    _FREE: _RAY | _FIXED_FOR_OBJECTS | _FREE | _MOVING_LINK | _FIXED_LINK,
    _MOVING_LINK: _FIXED | _FREE,
    _FIXED_LINK: _FREE,
}
_RAYS_AT_ONCE = 4096  # PyBullet's limit is four times this on most systems, and this on macOS


class Scenery:
    """The bodies of a world other than its robot, and the filters that decide which pairs collide."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._client = world.client
        environment = world.scenario.environment
        self.ground: list[int] = []
        """PyBullet's ids of the bodies that make up the ground."""
        self.objects: dict[int, WorldObject] = {}
        """The objects by PyBullet's id. A fixed one can have several."""
        self.free: list[int] = []
        """PyBullet's ids of the free objects, in the scenario's order."""
        self._has_groups = world.is_uneven or world.scenario.settings.world.self_collision
        for plane in world.planes:
            self.ground.append(plane)
            self._set_up(plane, world.scenario.settings.world.friction, _FIXED)
            if environment.free_objects:
                floor = _at((0.0, 0.0, environment.ground.floor))
                self._add_fixed(
                    self._client.createCollisionShape(pybullet.GEOM_PLANE), floor, None, [_FIXED_FOR_OBJECTS]
                )
        groups = [_FIXED, _FIXED_FOR_OBJECTS] if environment.free_objects else [_FIXED]
        ground, units = environment.ground, world.units
        for block in ground.blocks:
            # PyBullet sees a shape that is off its body's origin only while another reaches into it.
            centred = create_collider(self._client, [replace(block, xyz=np.zeros(3), rotation=np.eye(3))], units, True)
            self._add_fixed(centred, replace(_at(block.xyz), rotation=block.rotation), None, groups)
        if ground.height_field:
            shape, centre = create_height_field(self._client, ground.height_field, units)
            self._add_fixed(shape, in_axes(_at(centre), ground.height_field.axes.T), None, groups)
        for item in environment.objects:
            with errors_about(f"world.objects: '{item.name}'"):
                if item.is_free:
                    self._add_free(item)
                else:
                    for shape in self._fixed_shapes(item):
                        self._add_fixed(shape, in_axes(item.start, world.axes), item, groups)
        if self._has_groups:
            self._group_robot()

    def links_of(self, body: int) -> range:
        """Return PyBullet's indices of all the links of a body, with its root."""
        return range(-1, self._client.getNumJoints(body))

    def _add_fixed(self, shape: int, frame: Frame, item: WorldObject | None, groups: Sequence[int]) -> None:
        """Add a part of an object, or with None of the ground, once for each of the collision `groups`."""
        world = self._world
        position, quaternion = (frame.xyz / world.units.length).tolist(), to_quaternion(frame.rotation).tolist()
        for group in groups:
            body = self._client.createMultiBody(0, shape, -1, position, quaternion)
            if item:
                self.objects[body] = item
            else:
                self.ground.append(body)
            self._set_up(body, (item.config if item else world.scenario.settings.world).friction, group)
            if group == _FIXED:
                world.rigid_parts[body, -1] = CONTACT_ERP

    def _fixed_shapes(self, item: WorldObject) -> Iterator[int]:
        """Yield the collision shapes of a fixed object. A mesh keeps its own triangles, and so can be concave."""
        for shape in item.link.collisions:
            if shape.kind == "mesh":
                yield from create_triangle_meshes(self._client, shape, self._world.units)
            else:
                yield create_collider(self._client, [shape], self._world.units, rounded=True)

    def _add_free(self, item: WorldObject) -> None:
        colliders = {item.name: solid_colliders(item.link, True, self._world.scenario.environment.has_triangles)}
        body = create_body(self._client, item.body, (), colliders, True, self._world.units, rounded=True).id
        let_move_freely(self._client, body)
        self.objects[body] = item
        self.free.append(body)
        self._set_up(body, item.config.friction, _FREE)
        self._world.soft_parts |= {(body, index): item.link for index in self.links_of(body)}

    def _set_up(self, body: int, friction: float, group: int) -> None:
        for index in self.links_of(body):
            self._client.changeDynamics(body, index, lateralFriction=friction)
            if self._has_groups:
                self._client.setCollisionFilterGroupMask(body, index, group, _MEETS[group])

    def _touching_links(self) -> dict[int, str]:
        """Return the name of the robot's link that each shape or support belongs to, by PyBullet's index."""
        world = self._world
        shapes = {index: link.name for index, link in world.colliding_links.items()}
        return shapes | {index: probe.link for probe, index in world.probes.items() if probe.collisions}

    def _group_robot(self) -> None:
        world = self._world
        moving = moving_links(world.robot, world.scenario.free_base)
        for index, name in self._touching_links().items():
            group = _MOVING_LINK if name in moving else _FIXED_LINK
            self._client.setCollisionFilterGroupMask(world.body, index, group, _MEETS[group])

    def starting_states(self) -> list[tuple[float, ...]]:
        """Return the position, quaternion and velocities of each free object's principal frame, in PyBullet's units."""
        states = []
        length = self._world.units.length
        for body in self.free:
            item = self.objects[body]
            frame = in_axes(item.start, self._world.axes)
            quaternion = to_quaternion(frame.rotation @ principal_inertia(item.link)[1])
            values = np.r_[frame.point(item.link.com) / length, quaternion, frame.velocity / length, 0, 0, 0]
            states.append(tuple(values.tolist()))
        return states

    def allow_self_collision(self, log: EventLog) -> None:
        """Let the robot's links meet, but for neighbours and for those that overlap in its present, starting pose."""
        world, client = self._world, self._client
        robot = world.robot
        apart = pairs_apart(robot)
        indices = [(index, robot.link_index(link.name)) for index, link in world.colliding_links.items()]
        pairs = [
            (one, other) for one, other in combinations(indices, 2) if apart[one[1], other[1]] | apart[other[1], one[1]]
        ]
        depth = -OVERLAP * world.size_in_units
        overlapping = {
            tuple(sorted((first, second)))
            for (one, first), (other, second) in pairs
            for point in client.getClosestPoints(world.body, world.body, 0.0, one, other)
            if point[CONTACT_DISTANCE] < depth
        }
        for (one, first), (other, second) in pairs:
            if tuple(sorted((first, second))) not in overlapping:
                client.filter_links(world.body, one, other)
        if overlapping:
            log_overlapping_links(robot, overlapping, log)

    def require_no_overlap(self) -> None:
        """Refuse a start in which a moving body is inside another, from which it would be thrown."""
        world, client = self._world, self._client
        moving = moving_links(world.robot, world.scenario.free_base)
        links = self._touching_links()
        others = {body: f"object '{item.name}'" for body, item in self.objects.items()}
        terrain = dict.fromkeys(self.ground, f"the {GROUND}")
        for body, name in (others | terrain).items():
            size = min(world.size, self.objects[body].size) if body in self.objects else world.size
            for point in client.getClosestPoints(world.body, body, 0.0):
                link = links[point[CONTACT_LINK]]
                if link in moving or body in self.free:
                    self._refuse_overlap(f"link '{link}'", name, point[CONTACT_DISTANCE], size, "start.xyz")
        for body in self.free:
            size = self.objects[body].size
            for other, name in (others | terrain).items():
                for point in client.getClosestPoints(body, other, 0.0) if other != body else ():
                    self._refuse_overlap(others[body], name, point[CONTACT_DISTANCE], size, "its xyz")

    def _refuse_overlap(self, first: str, second: str, distance: float, size: float, key: str) -> None:
        depth = -distance * self._world.units.length
        if depth > OVERLAP * size:
            raise InputError(overlap_error(self._world.scenario.name, first, second, depth, key))

    def cast_rays(self, starts: Array, ends: Array) -> Array:
        """Return how far along each ray the ground or an object is. The points are in metres and world axes."""
        world = self._world
        if not world.is_uneven:
            return self._rays_to_plane(starts, ends)
        starts, ends = ((points @ world.axes / world.units.length).tolist() for points in (starts, ends))
        hits = []
        for first in range(0, len(starts), _RAYS_AT_ONCE):
            rows = slice(first, first + _RAYS_AT_ONCE)
            hits += pybullet.rayTestBatch(
                starts[rows], ends[rows], collisionFilterMask=_FIXED | _FREE, physicsClientId=world.client.id
            )
        return np.array([hit[RAY_FRACTION] for hit in hits])

    def _rays_to_plane(self, starts: Array, ends: Array) -> Array:
        first, last = starts @ self._world.axes[:, 2], ends @ self._world.axes[:, 2]
        crosses = (first >= 0) & (last < 0) & self._world.scenario.settings.world.ground
        return np.where(crosses, first / np.where(crosses, first - last, 1.0), 1.0)


def _at(xyz: ArrayLike) -> Frame:
    return Frame(np.array(xyz, dtype=float), np.eye(3), np.zeros(3), np.zeros(3))
