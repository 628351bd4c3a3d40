"""Lets the direct solver carry a robot that stands on prescribed legs.

Such legs are rigid, so the least error in their motion, even that of the time step alone, makes the feet push against
each other with all the friction that they have. The direct solver limits that friction by the loads that there would
be without any, and so breaks Coulomb's law. The iterative solver does not converge if the legs are light.

Those pushes decide no motion. So the friction that holds the robot is applied as explicit forces: the least that have
the net force and moment of the last attempt. PyBullet keeps only a little of its friction, for what changes
within the step. The sum is held to Coulomb's law like any other friction, and if the robot slides it is not used.
"""

from math import dist, hypot, inf
from typing import Any, NamedTuple

import numpy as np

from linkwright.core.arrays import cross
from linkwright.elements import Foot, Rolling, Wheel
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.coulomb import all_joints_prescribed
from linkwright.sim.backends.pybullet.fields import CONTACT_BODIES, CONTACT_FRICTIONS, CONTACT_LOAD
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.surfaces import ContactSurface, Surfaces
from linkwright.sim.backends.pybullet.vectors import ZERO, Vector, plus, scaled
from linkwright.sim.backends.pybullet.world import World

_GRIPS = (0.025, 0.08, 0.08, 0.25, 0.25, 0.25, 0.08, 0.08)  # PyBullet's coefficient in each attempt at a step
_MOST_SHARE = 0.5  # of the true coefficient, if that is less
_MOST_USE = 0.4  # of that friction; if the net force takes more, the robot may be creeping
_LONGEST_PAUSE = 256  # steps that pass before a robot that keeps sliding is tried again
_FIGHT = 0.12  # of the most friction; feet push against each other if more than this cancels
_KEEP_LOADS = 0.05  # how much more readily friction is moved between the contacts than their loads


class _Grip(NamedTuple):
    """One of the robot's links that can touch."""

    name: str
    setting: float
    """The coefficient that PyBullet usually has for it. A `foot` may have its own in other factors."""
    coefficient: float
    """The least that it really has on the ground."""


class _Contact(NamedTuple):
    """One of PyBullet's points at which the robot bears a load. Its vectors are those on the robot."""

    point: list[Any]
    link: int
    position: Vector
    normal: Vector
    load: float
    friction: Vector
    sign: float
    """1 if the robot is the first body of `point`, and otherwise −1."""


class _PointForce(NamedTuple):
    link: int
    position: Vector
    force: Vector


class StandingFriction(EngineConstraint):
    """The friction of a free robot whose joints are all prescribed, for as long as its contacts stick.

    All values are in PyBullet's units and axes.
    """

    @property
    def active(self) -> bool:
        scenario = self.scenario
        stands = scenario.free_base and scenario.settings.world.ground
        has_wheels = any(isinstance(tag, Wheel | Rolling) for tag in self.robot.tags)
        return stands and all_joints_prescribed(scenario) and not has_wheels

    def attach_with(self, world: World, solver: ConstraintSolver, surfaces: Surfaces) -> None:
        """Like `attach`, once the `surfaces` have been given their friction."""
        self.attach(world, solver)
        self._grips = {index: self._grip_of(each) for index, each in surfaces.by_link.get(world.body, {}).items()}
        self._free_bodies = {each.body for each in surfaces.all if each.mass < inf} - {world.body}
        self._given_grip = inf
        self._forces: list[_PointForce] = []
        self._attempt = 0
        self._pause = 0
        self._next_pause = 1

    def _grip_of(self, surface: ContactSurface) -> _Grip:
        setting = coefficient = surface.friction
        if isinstance(foot := surface.support, Foot):
            coefficient = min(foot.forward, foot.backward, foot.sideways)
            setting = setting if self.world.is_uneven else 1.0
        return _Grip(surface.name, setting, coefficient * self.scenario.settings.world.friction)

    def before_step(self) -> None:
        if self.world.is_standing and not self.solver.direct:
            self._disengage()
        if self.world.is_standing:
            connection = self.client.id
            pybullet.getLinkState(self.body, 0, False, True, connection)  # or the forces would gain a false torque
            for link, position, force in self._forces:
                pybullet.applyExternalForce(self.body, link, force, position, pybullet.WORLD_FRAME, connection)

    def is_acceptable(self) -> bool:
        """Return whether an attempt of the direct solver is to be held to Coulomb's law, rather than taken again."""
        if not self.world.is_standing and self._pause:
            return True
        points = [list(point) for point in self.world.contact_points()]
        contacts = self._contacts(points)
        net = hypot(*map(sum, zip(*(contact.friction for contact in contacts), strict=True)))
        if not self.world.is_standing:
            total = sum(hypot(*contact.friction) for contact in contacts)
            most = sum(contact.load * self._grips[contact.link].coefficient for contact in contacts)
            return not (total > _FIGHT * most + 2 * net and self.tries_again())

        grip = max(_GRIPS[: self._attempt + 1])
        may_creep = net > _MOST_USE * sum(contact.load * self._reduced(contact.link, grip) for contact in contacts)
        all_added = self._add_forces_to(contacts)
        self.world.replace_contact_points(points)
        self.world.loaded_links = {self._grips[contact.link].name for contact in contacts}
        return (all_added and not may_creep and not self._touches_free_object) or not self.tries_again()

    def tries_again(self) -> bool:
        """After an attempt of the direct solver that broke Coulomb's law, set up another, or return False."""
        if not self.world.is_standing:
            if self._pause or not self.solver.iterates_slowly or self._touches_free_object:
                return False
            self._attempt = 0
        elif self._attempt + 1 < len(_GRIPS) and not self._touches_free_object:
            self._attempt += 1
        else:
            self._disengage()
            self._pause = self._next_pause
            self._next_pause = min(2 * self._next_pause, _LONGEST_PAUSE)
            return True
        self.world.is_standing = True
        self._prepare()
        return True

    def after_step(self) -> None:
        self._pause = max(0, self._pause - 1)
        if self.world.is_standing:
            self._attempt = 0
            self._next_pause = 1
            self._prepare()

    @property
    def _touches_free_object(self) -> bool:
        if not self._free_bodies:
            return False
        pairs = (point[CONTACT_BODIES] for point in self.world.contact_points() if point[CONTACT_LOAD] > 0)
        return any(self.body in pair and not self._free_bodies.isdisjoint(pair) for pair in pairs)

    def _contacts(self, points: Any) -> list[_Contact]:
        """Return the robot's loaded points. One without a load is taken to be just off the ground."""
        contacts = []
        for point in points:
            _, first, second, first_link, second_link, position, _, normal, _, load, a, along_a, b, along_b = point
            if load > 0 and self.body in (first, second):
                link, sign = (first_link, 1.0) if first == self.body else (second_link, -1.0)
                friction = plus(scaled(along_a, sign * a), along_b, sign * b)
                contacts.append(_Contact(point, link, position, scaled(normal, sign), load, friction, sign))
        return contacts

    def _add_forces_to(self, contacts: list[_Contact]) -> bool:
        """Add each explicit force to the friction of its link's nearest point. Return whether each had one."""
        frictions = [contact.friction for contact in contacts]
        all_added = True
        for link, position, force in self._forces:
            on_link = [
                (dist(each.position, position), place) for place, each in enumerate(contacts) if each.link == link
            ]
            if on_link:
                _, place = min(on_link)
                frictions[place] = plus(frictions[place], force)
            else:
                all_added = False
        for contact, friction in zip(contacts, frictions, strict=True):
            size = hypot(*friction)
            contact.point[CONTACT_FRICTIONS] = size, scaled(friction, contact.sign / (size or 1.0)), 0.0, ZERO
        return all_added

    def _reduced(self, link: int, grip: float) -> float:
        return min(grip, _MOST_SHARE * self._grips[link].coefficient)

    def _give_grip(self, grip: float) -> None:
        """Lower PyBullet's coefficients to `grip`, or with an infinite one, restore them."""
        if grip != self._given_grip:
            self._given_grip = grip
            for link, (_, setting, coefficient) in self._grips.items():
                share = self._reduced(link, grip) / coefficient if coefficient and grip < inf else 1.0
                self.client.changeDynamics(self.body, link, lateralFriction=share * setting)

    def _disengage(self) -> None:
        self.world.is_standing = False
        self._give_grip(inf)

    def _prepare(self) -> None:
        """Share out the last attempt's friction for the next, in proportion to the loads where balance allows."""
        self._give_grip(_GRIPS[self._attempt])
        contacts = self._contacts(self.world.contact_points())
        self._forces = []
        if not contacts:
            return
        _, links, *vectors, _ = zip(*contacts, strict=True)
        positions, normals, loads, frictions = map(np.array, vectors)

        # Each contact's wrench for a unit force along each axis, and how readily it takes a force in each direction.
        arms = (positions - positions.mean(axis=0)) / self.world.size_in_units
        wrenches = np.concatenate([np.broadcast_to(np.eye(3), (len(links), 3, 3)), cross(arms[:, None], np.eye(3))], 2)
        along_normal = normals[:, :, None] * normals[:, None]
        has_friction = np.array([self._grips[link].coefficient > 0 for link in links])
        across = (np.eye(3) - along_normal) * has_friction[:, None, None]
        readiness = loads[:, None, None] * (across + _KEEP_LOADS * along_normal)
        net = np.einsum("pa,paw->w", frictions, wrenches)
        multipliers = np.linalg.lstsq(np.einsum("paw,pab,pbv->wv", wrenches, readiness, wrenches), net, rcond=1e-9)[0]
        forces = np.einsum("p,pab,pbw,w->pa", loads, across, wrenches, multipliers)
        self._forces = [
            _PointForce(contact.link, contact.position, tuple(force))
            for contact, force in zip(contacts, forces.tolist(), strict=True)
            if any(force)
        ]
