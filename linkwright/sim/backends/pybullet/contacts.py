"""Wheels, casters and feet as real contacts with the ground, and what those contacts measure."""

from functools import cached_property, partial
from math import hypot

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.frames import Frame
from linkwright.core.rotations import axis_angle, rotate
from linkwright.elements import Caster, Foot, Support, Wheel
from linkwright.robots.description import Shape
from linkwright.robots.ground import TOUCHING, support_gaps
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.backends.pybullet.axles import Axles
from linkwright.sim.backends.pybullet.client import pybullet
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.coulomb import SLIPPING, Creep, Grip, obeys_coulomb
from linkwright.sim.backends.pybullet.feet import Feet
from linkwright.sim.backends.pybullet.shapes import ShapeFriction
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.urdf import Probe
from linkwright.sim.backends.pybullet.world import Reading, World
from linkwright.trajectory.events import EventLog

_LIFTED = 2e-6  # robot sizes
_SKIMMING = 1e-5  # robot sizes a second; counts as slip when the wheel is on the ground but carries nothing
_CREEPING = 2e-8  # robot sizes a second; counts as slip when the force is at the friction limit

Forces = dict[int, tuple[float, float, float]]
"""The ground's force on each of PyBullet's links that is near it, in world axes and PyBullet's units."""


def support_probe(support: Support) -> Probe:
    spheres = (Shape("sphere", (support.radius,), np.array([0, y, 0]), np.eye(3)) for y in support.offsets)
    return Probe(support.link, support.xyz, axis_angle((0, 0, 1), support.heading), tuple(spheres))


class Contacts(EngineConstraint):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.supports = self.robot.tagged(Support) if scenario.settings.world.ground else ()
        self.probes = [support_probe(support) for support in self.supports]
        self._touches: list[float] = []
        self._step = 0
        self._attempt: Forces | None = None
        self._last: Forces = {}

    @property
    def active(self) -> bool:
        has_shapes = any(link.collisions for link in self.robot.links)
        return bool(self.probes) or (has_shapes and self.scenario.settings.world.ground)

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        super().attach(world, solver)
        pairs = list(zip(self.indices, self.supports, strict=True))
        for index in self.indices:
            self.client.changeDynamics(self.body, index, lateralFriction=0.0)
        self.axles = Axles(world, [(index, support) for index, support in pairs if isinstance(support, Wheel)])
        self._feet = Feet(world, [(index, support) for index, support in pairs if isinstance(support, Foot)])
        self._creep = Creep(world)
        self._shapes = ShapeFriction(world, self._creep)
        self._all_prescribed = len(self.scenario.prescribed) == len(self.robot.independent) > 0
        self._casters = {index for index, support in pairs if isinstance(support, Caster)}
        self._names = {index: name for name, index in world.links.items()} | {index: s.link for index, s in pairs}
        self._locked: bool | None = None

    @cached_property
    def _resting(self) -> list[int]:
        """The supports that start on the ground and are not leaving it."""
        frames, resting = self.scenario.engine_start.frames(self.robot), []
        for index, support in zip(self.indices, self.supports, strict=True):
            frame = frames[self.robot.link_index(support.link)]
            rising = frame.velocity_at(frame.point(support.xyz))[2] > _CREEPING * self.world.size
            if support_gaps(self.robot, frames, support).max() < TOUCHING * self.world.size and not rising:
                resting.append(index)
        return resting

    def during_impulse(self, strength: float) -> None:
        """Friction needs a normal force, so press each resting support straight down, which moves nothing."""
        client, force = self.client, (0.0, 0.0, -strength)
        for index, state in zip(self.indices, self.states(False) or (), strict=True):
            if index in self._resting:
                client.applyExternalForce(self.body, index, force, state[0], client.WORLD_FRAME)
        if not self._lock_axles():
            self.axles.grip(fully=True)
        self._feet.release()

    def before_step(self) -> None:
        self._attempt = None
        if not self._lock_axles():
            self.axles.grip()
        if self._feet.tags:
            self._feet.grip(self._last)

    def _lock_axles(self) -> bool:
        """For the direct solver, axles get all the friction that they need, and `obeys_friction` checks it."""
        if self._locked is not self.solver.direct:
            self._locked = self.solver.direct
            self.axles.lock(self._locked)
        return self._locked

    def _measure(self) -> Forces:
        if self._attempt is None:
            self._points = pybullet.getContactPoints(self.body, -1, -2, -2, self.client.id)  # on any links
            forces: Forces = {}
            for _, _, _, link, _, _, _, _, _, normal, first, a, second, b in self._points:
                x, y, z = forces.get(link, (0.0, 0.0, 0.0))
                forces[link] = x + first * a[0] + second * b[0], y + first * a[1] + second * b[1], z + normal
            self._attempt = forces
        return self._attempt

    def obeys_friction(self, reading: Reading) -> bool:
        """No contact may have more friction than its load allows, and none that slides may have less."""
        forces = self._measure()
        total = 0.0
        for _, _, normal in forces.values():
            total += normal
        grips = []
        for index, (x, y, normal) in forces.items():
            if friction := self.axles.frictions.get(index):
                lateral = hypot(x, y)
                if lateral > friction * normal + 1e-12 * total:
                    return False
                if lateral <= 1e-12 * total and self._slides(index, self.axles, _SKIMMING):
                    return False
            elif index in self._feet.tags:
                slides = partial(self._foot_slides, index, reading)
                grips.append(Grip(normal, self._feet.load_needed(index, x, y), slides))
        if self._shapes.coefficients:
            grips += self._shapes.grips(self._points, reading)
        return not grips or obeys_coulomb(grips, total, self._all_prescribed)

    def _foot_slides(self, index: int, reading: Reading) -> bool:
        return self._slides(index, self._feet, self._creep.speed(self._names[index], reading))

    def _slides(self, index: int, supports: Axles | Feet, speed: float) -> bool:
        """Whether a support slides along the ground faster than `speed`, in robot sizes a second.

        It need carry no load: the direct solver takes all the load off a redundant support that is a hair above the
        ground, which a real floor would not.
        """
        size = self.world.size_in_units
        touches = any(point[3] == index and point[8] < _LIFTED * size for point in self._points)
        return touches and supports.slides(index, speed * size)

    def sliding_link(self) -> str | None:
        """Feet and collision shapes count whenever they carry a load."""
        for index, (x, y, normal) in self._measure().items():
            at_limit = hypot(x, y) >= 0.99 * self.axles.frictions.get(index, 0.0) * normal
            if normal > 0 and at_limit and index not in self._casters:
                return self._names[index]
        return None

    def after_step(self) -> None:
        """Only numbers are kept: holding on to PyBullet's nested tuples keeps the garbage collector busy."""
        touches, step = self._touches, self._step
        self._last = self._measure()
        for link, force in self._last.items():
            touches += step, link, *force
        self._step = step + 1

    def record(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        forces, size = self._forces(len(steps.times)) * self.units.force, self.world.size
        for name, index in self.world.links.items():
            log.add_where("collision", name, steps.times, forces[:, index, 2] > 0)
        frames = self._constrained_frames(steps)
        # A hop that gravity would undo in a fraction of a step is only the step's error.
        hop = 0.1 * hypot(*self.scenario.settings.world.gravity) * self.world.step**2
        lifted = np.clip(hop, _LIFTED * size, 100 * _LIFTED * size)
        columns: dict[str, list[Array]] = {}
        for index, support, probe in zip(self.indices, self.supports, self.probes, strict=True):
            gaps, force = support_gaps(self.robot, frames, support), forces[:, index]
            free = isinstance(support, Wheel) | (force[:, 2] <= 0)  # an axle still carries load on its other end
            log.add_where("lift", support.link, steps.times, free & (gaps.max(axis=1) > lifted))
            columns.setdefault(str(support.force_channel), []).append(force)
            frame = frames[self.robot.link_index(support.link)]
            sliding = frame.velocity_at(frame.point(support.xyz) - (0, 0, support.radius))
            if isinstance(support, Foot):
                columns.setdefault("foot_slip", []).append(np.hypot(*sliding.T[:2]) * (force[:, 2] > 0))
            if isinstance(support, Wheel):
                slip = (sliding * rotate(frame.rotation, probe.rotation[:, 1])).sum(axis=1)
                at_limit = np.hypot(force[:, 0], force[:, 1]) >= 0.999 * support.friction * force[:, 2]
                down = (force[:, 2] > 0) | ((gaps.min(axis=1) <= lifted) & (sliding[:, 2] <= _SKIMMING * size))
                slowest = np.select([force[:, 2] <= 0, at_limit], [_SKIMMING, _CREEPING], SLIPPING)
                slipped = (np.abs(slip) > size * slowest) & down
                log.add_where("slip", support.link, steps.times, slipped)
                columns.setdefault("wheel_slip", []).append(slip)
        return {name: np.stack(parts, axis=1) for name, parts in columns.items()}

    def _constrained_frames(self, steps: Steps) -> list[Frame]:
        """The solver constrains the new velocity at the old pose; any other pairing shows a false slip of order h."""
        old, new, com = steps.before.root, steps.after.root, self.robot.links[0].com
        velocity = new.velocity_at(new.point(com)) - cross(new.angular_velocity, rotate(old.rotation, com))
        root = Frame(old.xyz, old.rotation, velocity, new.angular_velocity)
        return RobotState(root, steps.before.positions, steps.after.speeds).frames(self.robot)

    def _forces(self, count: int) -> Array:
        """The ground's force on each of PyBullet's links at each step; the base is the last column."""
        width = len(self.world.links) + len(self.world.probes)
        step, link, *components = np.fromiter(self._touches, float).reshape(-1, 5).T
        self._touches, self._step = [], 0
        cell = (step * width + link % width).astype(int)
        sums = [np.bincount(cell, component, count * width)[: count * width] for component in components]
        return np.stack(sums, axis=-1, dtype=float).reshape(count, width, 3)
