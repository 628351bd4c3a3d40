"""Everything in a world that can touch, with its friction and restitution, and the motion of its material."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot, inf
from typing import Any, NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.elements import Foot, Rolling, Support, Wheel
from linkwright.elements.support import MAX_FRICTION
from linkwright.robots.description import Link
from linkwright.robots.ground import DEFAULT_FRICTION
from linkwright.robots.scale import moving_mass
from linkwright.sim.backends.pybullet.body import principal_inertia
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.fields import LINK_ANGULAR_VELOCITY, LINK_POSITION, LINK_QUATERNION, LINK_VELOCITY
from linkwright.sim.backends.pybullet.free_objects import FreeObjects
from linkwright.sim.backends.pybullet.scenery import Scenery
from linkwright.sim.backends.pybullet.vectors import Vector, plus
from linkwright.sim.backends.pybullet.welds import MergedShapes
from linkwright.sim.backends.pybullet.world import (
    ROOT_ANGULAR_VELOCITY,
    ROOT_POSITION,
    ROOT_VELOCITY,
    RawState,
    World,
    link_rotation,
    with_speeds_of,
)
from linkwright.world.contacts import GROUND
from linkwright.world.environment import is_soft

Motion = tuple[Sequence[float], Sequence[float], Sequence[float]]
"""A point of a rigid body, its velocity and the body's angular velocity, in PyBullet's units and axes."""

_AT_REST: Motion = ((0.0, 0.0, 0.0),) * 3


@dataclass(frozen=True, eq=False, slots=True)
class ContactSurface:
    """One of PyBullet's links that can touch others. Two that touch multiply their coefficients."""

    number: int
    """Its place among all surfaces."""
    body: int
    index: int
    owner: int
    """The place of its `name` among the scenario's bodies."""
    name: str
    """The link, object or ground that it belongs to."""
    friction: float
    """PyBullet's coefficient. It is 0 for a support whose friction `GroundContacts` looks after."""
    restitution: float | None
    mass: float
    """That of the whole robot or object, in PyBullet's units; infinite if it is fixed."""
    support: Support | None = None
    is_axle: bool = False
    """Whether that is a `wheel` tag."""


Pair = tuple[ContactSurface, ContactSurface]


class Touch(NamedTuple):
    """A point of contact in one attempt, in PyBullet's units and axes. Forces are those on the first surface.

    The robot comes before an object, and that before the ground.
    """

    first: ContactSurface
    second: ContactSurface
    point: Vector
    normal: Vector
    load: float
    friction: Vector
    """PyBullet's own."""
    parts: tuple[float, float]
    """The two components of that friction which PyBullet limits."""
    distance: float
    """The gap at the start of the step, which is negative where the surfaces overlap."""


def combined_friction(first: ContactSurface, second: ContactSurface) -> float:
    return min(first.friction * second.friction, MAX_FRICTION)


def combined_restitution(first: ContactSurface, second: ContactSurface) -> float:
    """Return the product of the coefficients that are given, or 0 if neither is."""
    if first.restitution is None:
        return second.restitution or 0.0
    return first.restitution * (1.0 if second.restitution is None else second.restitution)


def is_anisotropic(support: Support | None) -> bool:
    """Return whether a support is a foot whose friction depends on the direction."""
    return isinstance(support, Foot) and support.is_anisotropic


def relative_velocity(first: Motion, second: Motion, point: Sequence[float]) -> Vector:
    """Return the velocity of the first body's material at a point, less that of the second's."""
    px, py, pz = point
    (x, y, z), (vx, vy, vz), (wx, wy, wz) = first
    x, y, z = px - x, py - y, pz - z
    ux, uy, uz = vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x
    if second is _AT_REST:
        return ux, uy, uz
    (x, y, z), (vx, vy, vz), (wx, wy, wz) = second
    x, y, z = px - x, py - y, pz - z
    return ux - vx - wy * z + wz * y, uy - vy - wz * x + wx * z, uz - vz - wx * y + wy * x


class Surfaces:
    """The surfaces of one world. `supports` pairs the index of each support's probe with its tag."""

    def __init__(
        self, world: World, scenery: Scenery, objects: FreeObjects, supports: Iterable[tuple[int, Support]]
    ) -> None:
        self._world = world
        self._objects = objects
        self._object_numbers = {body: number for number, body in enumerate(objects.bodies)}
        self.all: list[ContactSurface] = []
        self.by_link: dict[int, dict[int, ContactSurface]] = {}
        """By PyBullet's id of the body and its index of the link."""
        self.merged: dict[ContactSurface, tuple[Link, MergedShapes, dict[str, ContactSurface]]] = {}
        """For each of those that stands for several merged links: their sum, their shapes and their own surfaces."""
        robot, scenario = world.robot, world.scenario
        mass = moving_mass(robot, scenario.free_base) / world.units.mass
        for index, link in world.colliding_links.items():
            contact = dict(link.contact)
            friction = contact.get("lateral_friction", DEFAULT_FRICTION)
            restitution = 0.0 if is_soft(link) else contact.get("restitution")
            members = world.shaped_links_in(link.name)
            surfaces = {
                each.name: self._add(world.body, index, each.name, friction, restitution, mass) for each in members
            }
            if len(members) > 1:
                self.merged[self.by_link[world.body][index]] = link, MergedShapes(members, world.placements), surfaces
        for index, support in supports:
            restitution = dict(robot.links[robot.link_index(support.link)].contact).get("restitution")
            friction = _support_friction(support) if world.is_uneven else 0.0
            self._add(world.body, index, support.link, friction, restitution, mass, support, isinstance(support, Wheel))
        for body, item in scenery.objects.items():
            config = item.config
            mass = (config.mass or inf) / world.units.mass
            for index in scenery.links_of(body):
                self._add(body, index, item.name, config.friction, config.restitution, mass)
        ground = scenario.settings.world
        for body in {*scenery.ground, *world.planes}:
            self._add(body, -1, GROUND, ground.friction, ground.restitution, inf)

    def _add(self, body: int, index: int, name: str, *values: Any) -> ContactSurface:
        names = self._world.scenario.environment.bodies
        owner = len(names) - 1 if name == GROUND and body != self._world.body else names.index(name)
        surface = ContactSurface(len(self.all), body, index, owner, name, *values)
        self.all.append(surface)
        self.by_link.setdefault(body, {})[index] = surface
        return surface

    def member_at(self, surface: ContactSurface, point: Sequence[float]) -> ContactSurface:
        """Return which of some `merged` links touched at a point, at the start of the attempt that has just ended."""
        world = self._world
        host, shapes, surfaces = self.merged[surface]
        state = pybullet.getLinkState(world.body, world.links[host.name], True, True, world.client.id)
        motion = state[LINK_POSITION], state[LINK_VELOCITY], state[LINK_ANGULAR_VELOCITY]
        moved = plus(point, relative_velocity(motion, _AT_REST, point), world.time_step)
        from_com = np.subtract(moved, state[LINK_POSITION]) * world.units.length
        return surfaces[
            shapes.owner(host.com + from_com @ link_rotation(state[LINK_QUATERNION], self._axes[host.name]))
        ]

    @cached_property
    def _axes(self) -> dict[str, Array]:
        return {host.name: principal_inertia(host)[1] for host, _, _ in self.merged.values()}

    def motions(self, surfaces: Collection[ContactSurface], state: RawState) -> dict[ContactSurface, Motion]:
        """Return how the surfaces move now, when the robot is in `state`."""
        return self._motions(surfaces, state, state, None)

    def motions_in_step(
        self, surfaces: Collection[ContactSurface], before: RawState, after: RawState, exactly: bool
    ) -> dict[ContactSurface, Motion]:
        """Return the motions that the solver constrained: the speeds after a step, in the pose before it.

        Unless it is done `exactly`, which takes longer, the velocity of a link is off by its change in one step.
        """
        world = self._world
        if exactly and any(surface.body == world.body and surface.index >= 0 for surface in surfaces):
            world.restore(with_speeds_of(after, before))
            motions = self._motions(surfaces, before, after, 0.0)
            world.restore(after)
            return motions
        return self._motions(surfaces, before, after, world.time_step)

    def _motions(
        self, surfaces: Collection[ContactSurface], posed: RawState, moving: RawState, since: float | None
    ) -> dict[ContactSurface, Motion]:
        """`since` is how long ago the robot's links were in the wanted pose, or None if objects are wanted as now."""
        world = self._world
        motions: dict[ContactSurface, Motion] = {}
        links = []
        present = None
        for surface in surfaces:
            if surface.mass == inf:
                motions[surface] = _AT_REST
            elif surface.body != world.body:
                number = self._object_numbers[surface.body]
                present = present or self._objects.read()
                pose = (present if since is None else self._objects.history[-1])[number]
                motions[surface] = _root_motion(pose, present[number])
            elif surface.index < 0:
                motions[surface] = _root_motion(posed, moving)
            else:
                links.append(surface)
        if links:
            indices = [surface.index for surface in links]
            states = pybullet.getLinkStates(world.body, indices, True, True, world.client.id)
            back = since or 0.0
            for surface, state in zip(links, states, strict=True):
                (x, y, z), (vx, vy, vz) = state[LINK_POSITION], state[LINK_VELOCITY]
                centre = x - back * vx, y - back * vy, z - back * vz
                motions[surface] = centre, state[LINK_VELOCITY], state[LINK_ANGULAR_VELOCITY]
        return motions

    def push_apart(
        self, first: ContactSurface, second: ContactSurface, point: Sequence[float], force: Sequence[float]
    ) -> None:
        """Apply a force to the first surface and its reaction to the second, after `refresh_poses`."""
        connection = self._world.client.id
        if first.mass < inf:
            pybullet.applyExternalForce(first.body, first.index, force, point, pybullet.WORLD_FRAME, connection)
        if second.mass < inf:
            reaction = (-force[0], -force[1], -force[2])
            pybullet.applyExternalForce(second.body, second.index, reaction, point, pybullet.WORLD_FRAME, connection)

    def refresh_poses(self, surfaces: Iterable[ContactSurface]) -> None:
        """Bring PyBullet's link poses up to date, without which a force at a world point gains a false torque."""
        for body in {surface.body for surface in surfaces if surface.index >= 0}:
            pybullet.getLinkState(body, 0, False, True, self._world.client.id)

    @property
    def gravity(self) -> float:
        """The strength of gravity in PyBullet's units or, without any, an acceleration of one robot size a second²."""
        world = self._world
        return hypot(*world.scenario.settings.world.gravity) / world.units.length or world.size_in_units


def _root_motion(posed: RawState, moving: RawState) -> Motion:
    return posed[ROOT_POSITION], moving[ROOT_VELOCITY], moving[ROOT_ANGULAR_VELOCITY]


def _support_friction(support: Support) -> float:
    """Return PyBullet's coefficient for a support. The coefficients of an anisotropic foot are anisotropic factors."""
    if isinstance(support, Foot):
        return 1.0 if is_anisotropic(support) else support.forward
    return support.friction if isinstance(support, Wheel | Rolling) else 0.0
