"""Wheels, casters and feet as real contacts with the ground, and what those contacts measure."""

from functools import cached_property
from math import hypot

import numpy as np

from linkwright.robots.description import Shape
from linkwright.robots.ground import TOUCHING, support_gaps
from linkwright.robots.kinematics import Frame, Posture, cross
from linkwright.robots.rotations import Array, about, turn
from linkwright.robots.tags import MAX_FRICTION, Foot, Support, Wheel
from linkwright.scenario import Scenario
from linkwright.sim.effect import Effect, Steps
from linkwright.sim.feet import Feet
from linkwright.sim.model import Probe
from linkwright.sim.world import World
from linkwright.trajectory.events import EventLog

_LIFTED = 1e-6  # m
_SLIPPING = 1e-3  # m/s; above what the contact solver leaves unresolved, which shrinks with the step
_CREEPING = 1e-8  # m/s; counts as slip when the force is at the friction limit

_FACTORS = (0.0, 1.0, 0.0)  # along the rolling direction, the axle and the vertical; a rolling factor is a brake
# On an axle along world x or y, those factors scale one friction direction to nothing. Its residual is then 0/0, which
# erases the residuals before it, and the solver can stop after one iteration. There the factors are magnified and the
# coefficient reduced to match, which leaves room for a rolling factor that the solver can see and that brakes nothing.
_MAGNIFIED = 1e6
_VISIBLE = 1e-7  # times √kg; the solver drops a direction whose factor² / mass is below 2e-16
_ALIGNED = 1e-5


def support_probe(support: Support) -> Probe:
    spheres = (Shape("sphere", (support.radius,), np.array([0, y, 0]), np.eye(3)) for y in support.offsets)
    return Probe(support.link, support.xyz, about((0, 0, 1), support.heading), tuple(spheres))


class Contacts(Effect):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.supports = self.robot.tagged(Support) if scenario.settings.world.ground else ()
        self.probes = [support_probe(support) for support in self.supports]
        self._touches: list[float] = []
        self._step = 0

    @property
    def active(self) -> bool:
        has_shapes = any(link.collisions for link in self.robot.links)
        return bool(self.probes) or (has_shapes and self.scenario.settings.world.ground)

    def attach(self, world: World) -> None:
        super().attach(world)
        pairs = list(zip(self.indices, self.supports, strict=True))
        self._wheels = [(index, support.friction) for index, support in pairs if isinstance(support, Wheel)]
        self._axles = [index for index, _ in self._wheels]
        for index in self.indices:
            self.client.changeDynamics(self.body, index, lateralFriction=0.0)
        feet = [(index, support) for index, support in pairs if isinstance(support, Foot)]
        self._feet = Feet(world, feet) if feet else None
        self._aligned: set[int] = set()
        self._magnified = (_VISIBLE * self.robot.mass**0.5, _MAGNIFIED, 0.0)
        for index in self._axles:
            self.client.changeDynamics(self.body, index, anisotropicFriction=_FACTORS)

    @cached_property
    def _resting(self) -> list[int]:
        """The supports that start on the ground and are not leaving it."""
        frames, resting = self.scenario.start.frames(self.robot), []
        for index, support in zip(self.indices, self.supports, strict=True):
            frame = frames[self.robot.link_index(support.link)]
            rising = frame.velocity_at(frame.point(support.xyz))[2] > _CREEPING
            if support_gaps(self.robot, frames, support).max() < TOUCHING and not rising:
                resting.append(index)
        return resting

    def during_impulse(self, strength: float) -> None:
        """Friction needs a normal force, so press each resting support straight down, which moves nothing."""
        client, force = self.client, (0.0, 0.0, -strength)
        for index, state in zip(self.indices, self.states(False) or (), strict=True):
            if index in self._resting:
                client.applyExternalForce(self.body, index, force, state[0], client.WORLD_FRAME)
        self.grip([(index, MAX_FRICTION if friction else 0.0) for index, friction in self._wheels])
        if self._feet:
            self._feet.release()

    def before_step(self) -> None:
        self.grip(self._wheels)
        if self._feet:
            self._feet.grip()

    def grip(self, wheels: list[tuple[int, float]]) -> None:
        """Give each axle the same friction at any heading ψ.

        PyBullet limits friction along world x and y apart, so an axle would hold |cos ψ| + |sin ψ| times too much.
        """
        if not wheels:
            return
        body, change, aligned = self.body, self.client.changeDynamics, self._aligned
        states = self.client.getLinkStates(body, self._axles, False, True)
        for (index, friction), state in zip(wheels, states, strict=True):
            x, y, z, w = state[1]
            east, north = abs(x * y - w * z), abs(0.5 - x * x - z * z)
            if east < _ALIGNED or north < _ALIGNED:
                aligned.add(index)
                share = hypot(east, north) / (east + north) if east + north else 1.0
                change(body, index, -1, friction * share / _MAGNIFIED, anisotropicFriction=self._magnified)
                continue
            if index in aligned:
                aligned.remove(index)
                change(body, index, anisotropicFriction=_FACTORS)
            change(body, index, -1, friction * hypot(east, north) / (east + north))

    def after_step(self) -> None:
        """Only numbers are kept: holding on to PyBullet's nested tuples keeps the garbage collector busy."""
        touches, step = self._touches, self._step
        for _, _, _, link, _, _, _, _, _, normal, first, a, second, b in self.client.getContactPoints(self.body):
            touches += step, link, first * a[0] + second * b[0], first * a[1] + second * b[1], normal
        self._step = step + 1

    def digest(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        forces = self._forces(len(steps.times))
        for name, index in self.world.links.items():
            log.add_where("collision", name, steps.times, forces[:, index, 2] > 0)
        # The solver constrains the new velocity at the old pose; any other pairing shows a false slip of order h.
        root = steps.before.root
        com = turn(root.rotation, self.robot.links[0].com)
        velocity = steps.after.root.velocity_at(steps.after.root.point(self.robot.links[0].com))
        spin = steps.after.root.angular_velocity
        moving = Frame(root.xyz, root.rotation, velocity - cross(spin, com), spin)
        frames = Posture(moving, steps.before.positions, steps.after.speeds).frames(self.robot)
        columns: dict[str, list[Array]] = {}
        for index, support, probe in zip(self.indices, self.supports, self.probes, strict=True):
            gaps, force = support_gaps(self.robot, frames, support), forces[:, index]
            free = isinstance(support, Wheel) | (force[:, 2] <= 0)  # an axle still carries load on its other end
            log.add_where("lift", support.link, steps.times, free & (gaps.max(axis=1) > _LIFTED))
            columns.setdefault(f"{type(support).__name__.lower()}_force", []).append(force)
            frame = frames[self.robot.link_index(support.link)]
            sliding = frame.velocity_at(frame.point(support.xyz) - (0, 0, support.radius))
            if isinstance(support, Foot):
                columns.setdefault("foot_slip", []).append(np.hypot(*sliding.T[:2]) * (force[:, 2] > 0))
            if isinstance(support, Wheel):
                slip = (sliding * turn(frame.rotation, probe.rotation[:, 1])).sum(axis=1)
                at_limit = np.hypot(force[:, 0], force[:, 1]) >= 0.999 * support.friction * force[:, 2]
                slipped = (np.abs(slip) > np.where(at_limit, _CREEPING, _SLIPPING)) & (force[:, 2] > 0)
                log.add_where("slip", support.link, steps.times, slipped)
                columns.setdefault("wheel_slip", []).append(slip)
        return {name: np.stack(parts, axis=1) for name, parts in columns.items()}

    def _forces(self, count: int) -> Array:
        """The ground's force on each of PyBullet's links at each step; the base is the last column."""
        width = len(self.world.links) + len(self.world.probes)
        step, link, *components = np.fromiter(self._touches, float).reshape(-1, 5).T
        self._touches, self._step = [], 0
        cell = (step * width + link % width).astype(int)
        sums = [np.bincount(cell, component, count * width)[: count * width] for component in components]
        return np.stack(sums, axis=-1, dtype=float).reshape(count, width, 3)
