"""Lets the direct solver carry a robot that stands on prescribed legs.

Such legs are rigid, so the least error in their motion, even that of the time step alone, makes the feet push against
each other with all the friction that they have. The direct solver limits that friction by the loads that there would
be without any, and so breaks Coulomb's law. The iterative solver does not converge if the legs are light.

Those pushes decide no motion. So the friction that holds the robot is applied as explicit forces: the least that have
the net force and moment of the last attempt. PyBullet keeps only a small share of each coefficient, for what changes
within the step. The sum is held to Coulomb's law like any other friction, and if the robot slides it is not used.
"""

from math import dist, hypot
from typing import Any, NamedTuple

import numpy as np

from linkwright.core.arrays import cross
from linkwright.elements import Foot, Rolling, Wheel
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.surfaces import Surfaces
from linkwright.sim.backends.pybullet.vectors import ZERO, Vector, plus, scaled
from linkwright.sim.backends.pybullet.world import World

_SHARES = (0.03, 0.1, 0.1, 0.3, 0.3, 0.3, 0.1, 0.1)  # of the coefficients, that PyBullet has in each attempt
_LONGEST_PAUSE = 256  # steps that pass before a robot that keeps sliding is tried again
_FIGHT = 0.1  # of the load; feet push against each other if more friction than this cancels
_MOST_OF_SHARE = 0.3  # the net coefficient that PyBullet's share may supply; near its limit, the robot would creep
_KEEP_LOADS = 0.05  # how much more readily friction is moved between the contacts than their loads


class _PointForce(NamedTuple):
    """A force on one of the robot's links, in PyBullet's units and axes."""

    link: int
    point: Vector
    force: Vector


class StandingFriction(EngineConstraint):
    """The friction of a free robot whose joints are all prescribed, for as long as its contacts stick."""

    @property
    def active(self) -> bool:
        scenario, robot = self.scenario, self.robot
        all_prescribed = len(scenario.prescribed) == len(robot.independent) > 0
        has_wheels = any(isinstance(tag, Wheel | Rolling) for tag in robot.tags)
        stands = scenario.free_base and scenario.settings.world.ground and not scenario.environment.free_objects
        return all_prescribed and stands and not has_wheels

    def attach_with(self, world: World, solver: ConstraintSolver, surfaces: Surfaces) -> None:
        """Like `attach`, once the `surfaces` have been given their friction."""
        self.attach(world, solver)
        self._coefficients = {
            index: 1.0 if isinstance(surface.support, Foot) and not world.is_uneven else surface.friction
            for index, surface in surfaces.by_link.get(world.body, {}).items()
        }
        """PyBullet's usual coefficient of each link that can touch. A foot on a plane has its own in other factors."""
        self._shares = dict.fromkeys(self._coefficients, 1.0)
        self._forces: list[_PointForce] = []
        self._attempt = 0
        self._pause = 0
        self._next_pause = 1

    def before_step(self) -> None:
        if self.world.is_standing and not self.solver.direct:
            self._disengage()
        if self.world.is_standing:
            connection = self.client.id
            pybullet.getLinkState(self.body, 0, False, True, connection)  # or the forces would gain a false torque
            for link, point, force in self._forces:
                pybullet.applyExternalForce(self.body, link, force, point, pybullet.WORLD_FRAME, connection)

    def is_acceptable(self) -> bool:
        """Return whether an attempt of the direct solver is to be held to Coulomb's law, rather than taken again."""
        load = total = 0.0
        net = ZERO
        for point in self.world.contact_points():
            friction = _friction(point)
            load += point[9]
            total += hypot(*friction)
            net = plus(net, friction, self._robot_side(point)[1])
        if not self.world.is_standing:
            feet_fight = total > _FIGHT * load + 2 * hypot(*net)
            return not (feet_fight and self.tries_again())
        may_creep = hypot(*net) > _MOST_OF_SHARE * max(_SHARES[: self._attempt + 1]) * load
        return (self._add_to_contacts() and not may_creep) or not self.tries_again()

    def _add_to_contacts(self) -> bool:
        """Add the explicit forces to the friction of the attempt's contact points. Return whether each found one.

        A point that carries nothing is taken to be just off the ground, so that a foot can leave it or land.
        """
        points = [list(point) for point in self.world.contact_points()]
        all_found = True
        for link, place, force in self._forces:
            on_link = [point for point in points if self._robot_side(point)[0] == link and point[9] > 0]
            if not on_link:
                all_found = False
                continue
            nearest = min(on_link, key=lambda point: dist(point[5], place))
            friction = plus(_friction(nearest), force, self._robot_side(nearest)[1])
            size = hypot(*friction)
            nearest[10:] = size, scaled(friction, 1 / (size or 1.0)), 0.0, ZERO
        self.world.replace_contact_points(points)
        return all_found

    def tries_again(self) -> bool:
        """After an attempt of the direct solver that broke Coulomb's law, set up another, or return False."""
        if not self.world.is_standing:
            if self._pause or not self.solver.iterates_slowly:
                return False
            self._attempt = 0
        elif self._attempt + 1 < len(_SHARES):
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

    def _disengage(self) -> None:
        self.world.is_standing = False
        self._give_share([*self._shares], 1.0)

    def _give_share(self, links: list[int], share: float) -> None:
        for link in links:
            if self._shares[link] != share:
                self._shares[link] = share
                self.client.changeDynamics(self.body, link, lateralFriction=share * self._coefficients[link])

    def _robot_side(self, point: Any) -> tuple[int, float]:
        """Return the robot's link at a contact point, and the sign that turns the point's forces into those on it."""
        return (point[3], 1.0) if point[1] == self.body else (point[4], -1.0)

    def _prepare(self) -> None:
        """Share out the last attempt's friction for the next, in proportion to the loads where balance allows."""
        self._give_share([*self._shares], _SHARES[self._attempt])
        points = self.world.contact_points()
        self._forces = []
        if not any(point[9] > 0 for point in points):
            return
        links, signs = zip(*map(self._robot_side, points), strict=True)
        places = np.array([point[5] for point in points])
        normals = np.array([point[7] for point in points]) * np.array(signs)[:, None]
        loads = np.array([point[9] for point in points])
        frictions = np.array([_friction(point) for point in points]) * np.array(signs)[:, None]

        # Each contact's wrench for a unit force along each axis, and how readily it takes a force in each direction.
        arms = (places - places.mean(axis=0)) / self.world.size_in_units
        wrenches = np.concatenate([np.broadcast_to(np.eye(3), (len(points), 3, 3)), cross(arms[:, None], np.eye(3))], 2)
        along_normal = normals[:, :, None] * normals[:, None]
        grips = np.array([self._coefficients[link] > 0 for link in links])[:, None, None]
        readiness = loads[:, None, None] * (grips * (np.eye(3) - along_normal) + _KEEP_LOADS * along_normal)
        net = np.einsum("pa,paw->w", frictions, wrenches)
        multipliers = np.linalg.lstsq(np.einsum("paw,pab,pbv->wv", wrenches, readiness, wrenches), net, rcond=1e-9)[0]
        forces = np.einsum("pab,pbw,w->pa", (np.eye(3) - along_normal) @ readiness, wrenches, multipliers)
        self._forces = [
            _PointForce(link, point[5], tuple(force))
            for link, point, force in zip(links, points, forces.tolist(), strict=True)
            if any(force)
        ]


def _friction(point: Any) -> Vector:
    """Return the friction on the first body at one of PyBullet's contact points."""
    return plus(scaled(point[11], point[10]), point[13], point[12])
