"""Wheels, casters and feet on terrain or among objects, where each is an ordinary collision shape.

On a bare plane they are built otherwise, and more exactly (`contacts.py`). That needs a plane under each of them.
"""

from collections.abc import Sequence
from functools import cached_property
from math import hypot

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.rotations import frame_along
from linkwright.elements import Caster, Foot, Rolling, Support, Wheel
from linkwright.robots.ground import TOUCHING, sphere_centres
from linkwright.sim.backends.pybullet.axles import WheelFriction
from linkwright.sim.backends.pybullet.body import Probe
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.colliders import RoundedDisc
from linkwright.sim.backends.pybullet.contact_table import SURFACE
from linkwright.sim.backends.pybullet.contacts import support_probe
from linkwright.sim.backends.pybullet.coulomb import SLIP_SPEED
from linkwright.sim.backends.pybullet.feet import LEAST_COEFFICIENT
from linkwright.sim.backends.pybullet.fields import LINK_POSITION, LINK_QUATERNION
from linkwright.sim.backends.pybullet.surfaces import ContactSurface, Surfaces, Touch, is_anisotropic
from linkwright.sim.backends.pybullet.vectors import Vector, dot, scaled, tangential
from linkwright.sim.backends.pybullet.world import World
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import FORCE, SLIP

_LEAST_CROWN = 0.005  # of the radius; PyBullet finds the contact of a sharp edge with another shape only roughly


def uneven_probe(support: Support) -> Probe:
    """Return the probe that carries a support's shape. A rolling wheel is a disc with a rounded rim, or a ball."""
    if not isinstance(support, Rolling):
        return support_probe(support)
    if support.axis is None:
        return support_probe(Caster(link=support.link, xyz=support.xyz, radius=support.radius))
    disc = RoundedDisc(support.radius, max(support.crown, _LEAST_CROWN * support.radius))
    return Probe(support.link, support.xyz, np.roll(frame_along(support.axis), -1, axis=1), disc)


class UnevenSupports:
    """Sets the friction of the supports among some `surfaces`, and records their channels and events."""

    def __init__(self, world: World, surfaces: Surfaces) -> None:
        self._world = world
        self.surfaces = [surface for surface in surfaces.all if surface.support and world.is_uneven]
        for surface in self.surfaces:
            world.client.changeDynamics(world.body, surface.index, lateralFriction=surface.friction)
        wheels = [(each.index, each.support) for each in self.surfaces if isinstance(each.support, Wheel)]
        self._axles = WheelFriction(world, wheels)
        self.has_axles = bool(wheels)
        self._axles_locked: bool | None = None
        self.headings = {surface: (1.0, 0.0, 0.0) for surface in self.surfaces if is_anisotropic(surface.support)}
        """The forward direction of each anisotropic foot, at the start of the present step."""
        self._slides_forward = dict.fromkeys(self.headings, True)

    def during_impulse(self, force: float, direct: bool) -> None:
        """Give the axles that rest on the ground a load and all their grip, as `GroundContacts` does on a plane."""
        world = self._world
        for surface in self._resting_axles:
            centre = pybullet.getLinkState(world.body, surface.index, False, True, world.client.id)[LINK_POSITION]
            world.client.applyExternalForce(world.body, surface.index, (0.0, 0.0, -force), centre, pybullet.WORLD_FRAME)
        self._axles_locked = direct
        self._axles.lock(direct)
        if not direct:
            self._axles.update(full_grip=True)

    @cached_property
    def _resting_axles(self) -> list[ContactSurface]:
        world = self._world
        ground, frames = world.scenario.environment.ground, world.scenario.engine_start.frames(world.robot)
        resting = []
        for surface in self.surfaces:
            if isinstance(surface.support, Wheel):
                centres = frames[world.robot.link_index(surface.name)].point(sphere_centres(surface.support))
                gaps = (centres[:, 2] - ground.height(centres[:, :2])) * ground.axes[2, 2] - surface.support.radius
                if gaps.max() < TOUCHING * world.size:
                    resting.append(surface)
        return resting

    def before_step(self, direct: bool) -> None:
        """Give the axles their friction, and the anisotropic feet the ellipse for the way that they last pushed."""
        if self.has_axles:
            if self._axles_locked is not direct:
                self._axles_locked = direct
                self._axles.lock(direct)
            if not direct:
                self._axles.update()
        for surface in self.headings:
            x, y, z, w = self._quaternion(surface)
            self.headings[surface] = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)
            along, across = _coefficients(surface, self._slides_forward[surface])
            self._world.client.changeDynamics(surface.body, surface.index, anisotropicFriction=(along, across, along))

    def after_step(self, touches: Sequence[Touch]) -> None:
        pushes = dict.fromkeys(self.headings, 0.0)
        for touch in touches:
            if touch.first in pushes:
                pushes[touch.first] += dot(touch.friction, self.headings[touch.first])
        self._slides_forward |= {surface: push < 0 for surface, push in pushes.items() if push}

    def _quaternion(self, surface: ContactSurface) -> Sequence[float]:
        return pybullet.getLinkState(surface.body, surface.index, False, True, self._world.client.id)[LINK_QUATERNION]

    def ellipse(self, foot: ContactSurface, normal: Vector, force: Sequence[float]) -> tuple[Vector, float, float]:
        """Return a foot's forward direction in a contact's plane, and its coefficients for a `force` on it."""
        ahead = tangential(self.headings[foot], normal)
        ahead = scaled(ahead, 1 / (hypot(*ahead) or 1.0))
        return ahead, *_coefficients(foot, dot(force, ahead) < 0)

    def along_axle(self, wheel: ContactSurface, velocity: Vector) -> Vector:
        """Return the part of a velocity that is along the axle of a `wheel` tag."""
        x, y, z, w = self._quaternion(wheel)
        axle = 2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)
        return scaled(axle, dot(velocity, axle))

    def record(
        self,
        table: Array,
        step_of_row: NDArray[np.int_],
        times: Array,
        log: EventLog,
    ) -> dict[str, Array]:
        """Return the supports' channels, and log their `lift` and `slip` events.

        Args:
            table: The contacts in SI units and world axes. A support has a row wherever it is on the ground.
            step_of_row: The step that each row belongs to.
            times: When each step began.
            log: Where events go.
        """
        channels: dict[str, list[Array]] = {}
        for surface in self.surfaces:
            support = surface.support
            assert support is not None
            rows = np.flatnonzero(table[:, SURFACE] == surface.number)
            steps, forces = step_of_row[rows], table[rows, FORCE]
            force = np.zeros((len(times), 3))
            np.add.at(force, steps, forces)
            channels.setdefault(str(support.force_channel), []).append(force)
            log.add_where("lift", support.link, times, np.bincount(steps, minlength=len(times)) == 0)
            if isinstance(support, Caster):
                continue
            speeds = table[rows, SLIP]
            weights = np.linalg.norm(forces, axis=1)
            slip = np.bincount(steps, weights * speeds, len(times)) / (np.bincount(steps, weights, len(times)) + 1e-300)
            channels.setdefault(f"{support.tag}_slip", []).append(slip)
            if not isinstance(support, Foot):
                log.add_where("slip", support.link, times, np.abs(slip) > SLIP_SPEED * self._world.size)
        return {name: np.stack(columns, axis=1) for name, columns in channels.items()}


def _coefficients(surface: ContactSurface, slides_forward: bool) -> tuple[float, float]:
    """Return a foot's coefficients along its heading and across it."""
    foot = surface.support
    assert isinstance(foot, Foot)
    along = foot.forward if slides_forward else foot.backward
    return max(along, LEAST_COEFFICIENT), max(foot.sideways, LEAST_COEFFICIENT)
