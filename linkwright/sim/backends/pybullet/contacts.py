"""Builds wheels, casters and feet as real contacts with a bare plane, and records their forces, slip and lift."""

from functools import cached_property, partial
from math import hypot

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.rotations import axis_angle, rotate
from linkwright.elements import Caster, Foot, Rolling, Support, Wheel
from linkwright.robots.description import Shape
from linkwright.robots.ground import TOUCHING, lowest_point, support_gaps
from linkwright.robots.kinematics import state_in_axes
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.backends.pybullet.axles import WheelFriction
from linkwright.sim.backends.pybullet.body import Probe
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.contact_table import constrained_frames
from linkwright.sim.backends.pybullet.coulomb import (
    SLIP_SPEED,
    ContactLoad,
    StickingThreshold,
    all_joints_prescribed,
    obeys_coulomb,
)
from linkwright.sim.backends.pybullet.feet import FootFriction
from linkwright.sim.backends.pybullet.fields import CONTACT_DISTANCE, CONTACT_LINK, LINK_POSITION
from linkwright.sim.backends.pybullet.foot_errors import FootErrors
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.treads import Treads
from linkwright.sim.backends.pybullet.world import RawState, World
from linkwright.trajectory.events import EventLog

_LIFT_HEIGHT = 2e-6  # robot sizes; a support that is lower than this is on the ground
_UNLOADED_SLIP_SPEED = 1e-5  # robot sizes a second; counts as slip when the wheel is on the ground but carries nothing
_IMPULSE_SLIP = 1e-4  # of the highest speed; wheels that still slide by more after the starting impulse cannot all roll
_LIMIT_SLIP_SPEED = 2e-8  # robot sizes a second; counts as slip when the force is at the friction limit
_STALE_FRICTION = 1e-4  # of the total load; a step is repeated if a foot without a load has more friction

_MOST_AIMS = 3  # how often one step is repeated to turn the friction of rolling wheels

GroundForces = dict[int, tuple[float, float, float]]
"""The ground's force on each link that is near it, by the link's index, in world axes and PyBullet's units."""


def support_probe(support: Support) -> Probe:
    """Return the probe that carries a support's spheres. For a wheel, its y axis is the axle."""
    spheres = (Shape("sphere", (support.radius,), np.array([0, y, 0]), np.eye(3)) for y in support.offsets)
    rotation = axis_angle((0, 0, 1), support.heading)
    return Probe(support.link, support.xyz, rotation, tuple(spheres), movable=isinstance(support, Rolling))


class GroundContacts(EngineConstraint):
    """The contacts of a robot's supports with a level or sloping plane."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        world = scenario.settings.world
        supports = self.robot.tagged(Support) if world.ground and scenario.environment.is_plane else ()
        self.supports = [support.on_ground(world.friction) for support in supports]
        self._support_probes = [support_probe(support) for support in self.supports]
        self._centres = [Probe(tag.link, tag.xyz) for tag in self.supports if isinstance(tag, Rolling)]
        self.probes = [*self._support_probes, *self._centres]
        self._force_history: list[float] = []
        """Since the last `record`, five numbers for each link and step: the step, the link's index and the force."""
        self._step_count = 0
        self._attempt_forces: GroundForces | None = None
        """The forces in the present attempt, once they have been measured."""
        self._last_step_forces: GroundForces = {}
        self._aims: GroundForces = {}
        """The forces along which rolling wheels are to have all their friction in the next attempt."""
        self._times_aimed = 0
        self._unloaded_feet: set[int] = set()
        """The feet that are to have no friction in the next attempt."""

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        super().attach(world, solver)
        del self.probe_indices[len(self.supports) :]
        supports = list(zip(self.probe_indices, self.supports, strict=True))
        for index in self.probe_indices:
            self.client.changeDynamics(self.body, index, lateralFriction=0.0)
        for index, tag in supports:
            if isinstance(tag, Wheel) and self.scenario.settings.world.friction != 1:
                world.add_private_plane(index)  # the tag's coefficient includes the ground's already
        self.wheels = WheelFriction(world, [(index, tag) for index, tag in supports if isinstance(tag, Wheel)])
        self._feet = FootFriction(world, [(index, tag) for index, tag in supports if isinstance(tag, Foot)])
        self._foot_errors = FootErrors(world)
        rolling = [(index, tag) for index, tag in supports if isinstance(tag, Rolling)]
        self._treads = Treads(world, rolling, self._centres)
        self._gripping: dict[int, tuple[float, WheelFriction | Treads]] = {
            index: (tag.friction, self.wheels if isinstance(tag, Wheel) else self._treads)
            for index, tag in supports
            if isinstance(tag, Wheel | Rolling) and tag.friction
        }
        """For each wheel with any friction, by its probe's index, that coefficient and what sets it."""
        self._casters = {index for index, tag in supports if isinstance(tag, Caster)}
        self._sticking = StickingThreshold(world)
        self._all_prescribed = all_joints_prescribed(self.scenario)
        self._link_names = {index: tag.link for index, tag in supports}
        self._link_count = 1 + self.client.getNumJoints(self.body)
        self._axles_locked: bool | None = None

    @cached_property
    def _resting_probes(self) -> list[int]:
        """The indices of the supports that start on the ground and are not leaving it."""
        frames = state_in_axes(self.scenario.engine_start, self.world.axes).frames(self.robot)
        resting = []
        for index, support in zip(self.probe_indices, self.supports, strict=True):
            frame = frames[self.robot.link_index(support.link)]
            rising = frame.velocity_at(lowest_point(support, frame))[2] > _LIMIT_SLIP_SPEED * self.world.size
            if support_gaps(self.robot, frames, support).max() < TOUCHING * self.world.size and not rising:
                resting.append(index)
        return resting

    def during_impulse(self, force: float) -> None:
        """Press each resting support straight down. That moves nothing, and gives friction its normal force."""
        client = self.client
        downward = (0.0, 0.0, -force)
        if self._treads.tags:
            self._treads.place(in_impulse=True)
        for index, state in zip(self.probe_indices, self.probe_states(with_velocity=False), strict=True):
            if index in self._resting_probes:
                client.applyExternalForce(self.body, index, downward, state[LINK_POSITION], client.WORLD_FRAME)
        if not self._lock_axles_if_direct():
            self.wheels.update(full_grip=True)
        self._feet.switch_off(self._feet.tags)
        if not self._treads.grips_in_impulse:
            self._treads.switch_off()

    def lets_go(self, speed: float) -> bool:
        """Wheels that cannot all roll, as in skid steering, start by skidding: no impulse could stop that."""
        if self._treads.grips_in_impulse and self._treads.any_slides(_IMPULSE_SLIP * speed):
            self._treads.grips_in_impulse = False
            return True
        self._treads.grips_in_impulse = True  # for the next start
        self._axles_locked = None
        return False

    def before_step(self) -> None:
        self._attempt_forces = None
        if self._treads.tags:
            self._treads.place()
        if not self._lock_axles_if_direct():
            self.wheels.update()
            if self._treads.tags:
                self._treads.update(self._aims)
        if self._feet.tags:
            self._feet.update(self._last_step_forces)
            self._feet.switch_off(self._unloaded_feet)

    def _lock_axles_if_direct(self) -> bool:
        """Lock the axles for the direct solver or unlock them for the other, and return whether they are locked.

        A locked axle gets all the friction that it needs, and `obeys_friction` checks afterwards that it could have it.
        """
        if self._axles_locked is not self.solver.direct:
            self._axles_locked = self.solver.direct
            self.wheels.lock(self._axles_locked)
            self._treads.lock(self._axles_locked)
        return self._axles_locked

    def _measure_forces(self) -> GroundForces:
        """Return the ground's forces in the present attempt. PyBullet is asked only once."""
        if self._attempt_forces is None:
            self._points = self.world.contact_points()  # a plane is always the second body
            forces: GroundForces = {}
            for _, _, _, index, _, _, _, _, _, normal, friction1, axis1, friction2, axis2 in self._points:
                x, y, z = forces.get(index, (0.0, 0.0, 0.0))
                forces[index] = (
                    x + friction1 * axis1[0] + friction2 * axis2[0],
                    y + friction1 * axis1[1] + friction2 * axis2[1],
                    z + normal,
                )
            self._attempt_forces = forces
        return self._attempt_forces

    def obeys_friction(self, before: RawState, after: RawState) -> bool:
        """Return whether no contact has more friction than its load allows, and none that slides has less."""
        forces = self._measure_forces()
        total_load = 0.0
        for _, _, normal in forces.values():
            total_load += normal
        contacts = []
        for index, (x, y, normal) in forces.items():
            if index in self._gripping:
                friction, wheels = self._gripping[index]
                lateral = hypot(x, y)
                if lateral > friction * normal + 1e-12 * total_load:
                    return False
                if lateral <= 1e-12 * total_load and self._slides(index, wheels, _UNLOADED_SLIP_SPEED):
                    return False
            elif index in self._feet.tags and (normal > 0 or not self.world.is_standing):
                slides = partial(self._foot_slides, index, after)
                contacts.append(ContactLoad(normal, self._feet.load_needed(index, x, y), slides))
        return not contacts or obeys_coulomb(contacts, total_load, self._all_prescribed)

    def yields(self, before: RawState, after: RawState) -> bool:
        return self._treads.allow_creep(before, after)

    def aims_again(self) -> bool:
        return self._drops_stale_friction() or self._aims_treads()

    def _drops_stale_friction(self) -> bool:
        """Return whether a foot had friction without a load, and take that from it for the rest of this step.

        The iterative solver stops updating a contact's friction once its load is zero, and leaves the last value on.
        """
        if self.solver.has_direct or not self._feet.tags:
            return False
        forces = self._measure_forces()
        least = _STALE_FRICTION * sum(load for _, _, load in forces.values())
        stale = {index for index, (x, y, load) in forces.items() if load <= 0 and hypot(x, y) > least}
        stale &= self._feet.tags.keys() - self._unloaded_feet
        self._unloaded_feet |= stale
        return bool(stale)

    def _aims_treads(self) -> bool:
        if not self._treads.tags or self.world.has_cone or self._times_aimed == _MOST_AIMS:
            return False
        forces = self._measure_forces()
        if not self._treads.is_misaimed(forces):
            return False
        self._aims = forces
        self._times_aimed += 1
        return True

    def _foot_slides(self, index: int, state: RawState) -> bool:
        return self._slides(index, self._feet, self._sticking.speed(self._link_names[index], state))

    def _slides(self, index: int, supports: WheelFriction | Treads | FootFriction, speed: float) -> bool:
        """Return whether a support slides along the ground faster than `speed`, in robot sizes a second.

        It need not carry a load: the direct solver takes all the load off a redundant support that is a hair above the
        ground, which a real floor would not.
        """
        size = self.world.size_in_units
        touches = any(
            point[CONTACT_LINK] == index and point[CONTACT_DISTANCE] < _LIFT_HEIGHT * size for point in self._points
        )
        return touches and supports.slides(index, speed * size)

    def sliding_link(self) -> str | None:
        """Return the link of a wheel at its friction limit, or of any foot that carries a load."""
        for index, (x, y, normal) in self._measure_forces().items():
            friction = self._gripping[index][0] if index in self._gripping else 0.0
            share = 0.7 if index in self._treads.tags else 0.99  # a side of its square is that far from the centre
            at_limit = hypot(x, y) >= share * friction * normal
            if normal > 0 and at_limit and index in self._link_names and index not in self._casters:
                return self._link_names[index]
        return None

    def after_step(self) -> None:
        """Keep the forces as plain numbers. Holding on to nested tuples would keep the garbage collector busy."""
        history = self._force_history
        step = self._step_count
        self._aims = self._last_step_forces = self._measure_forces()
        self._times_aimed = 0
        self._unloaded_feet.clear()
        self.world.committed_points = self._points
        for index, force in self._last_step_forces.items():
            history += step, index, *force
        self._step_count = step + 1

    def record(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        """Return the supports' force and slip channels, and log the `lift`, `slip` and `friction` events."""
        forces = self._take_forces(len(steps.times)) * self.units.force
        size = self.world.size
        axes = self.world.axes
        frames = constrained_frames(self.robot, state_in_axes(steps.before, axes), state_in_axes(steps.after, axes))
        # A hop that gravity would undo in a fraction of a step is only the step's error.
        hop = 0.1 * hypot(*self.scenario.settings.world.gravity) * self.world.time_step**2
        lift_height = np.clip(hop, _LIFT_HEIGHT * size, 100 * _LIFT_HEIGHT * size)
        channels: dict[str, list[Array]] = {}
        for index, support, probe in zip(self.probe_indices, self.supports, self._support_probes, strict=True):
            force = forces[:, index]
            force_x, force_y, load = force.T
            channels.setdefault(str(support.force_channel), []).append(force @ axes.T)

            gaps = support_gaps(self.robot, frames, support)
            lifted = gaps.max(axis=1) > lift_height
            if not isinstance(support, Wheel):  # an axle that lifts at one end still carries a load on the other
                lifted &= load <= 0
            log.add_where("lift", support.link, steps.times, lifted)

            frame = frames[self.robot.link_index(support.link)]
            contact_velocity = frame.velocity_at(lowest_point(support, frame))
            vx, vy, vz = contact_velocity.T
            if isinstance(support, Foot):
                channels.setdefault("foot_slip", []).append(np.hypot(vx, vy) * (load > 0))
                if support.is_anisotropic:
                    ahead = rotate(frame.rotation, probe.rotation[:, 0])
                    self._foot_errors.add(index, support, ahead, contact_velocity, force, steps.times, log)
            if isinstance(support, Wheel | Rolling):
                axle = rotate(frame.rotation, probe.rotation[:, 1])
                slip = (contact_velocity * axle).sum(axis=1) if isinstance(support, Wheel) else np.hypot(vx, vy)
                at_limit = np.hypot(force_x, force_y) >= 0.999 * support.friction * load
                on_ground = (load > 0) | ((gaps.min(axis=1) <= lift_height) & (vz <= _UNLOADED_SLIP_SPEED * size))
                threshold = np.select([load <= 0, at_limit], [_UNLOADED_SLIP_SPEED, _LIMIT_SLIP_SPEED], SLIP_SPEED)
                log.add_where("slip", support.link, steps.times, (np.abs(slip) > size * threshold) & on_ground)
                channels.setdefault(f"{support.tag}_slip", []).append(slip)
        return {name: np.stack(columns, axis=1) for name, columns in channels.items()}

    def _take_forces(self, step_count: int) -> Array:
        """Empty the history, and return the ground's forces in its first steps, in PyBullet's units.

        The shape is (steps, links and probes, 3). The root link comes last, so that its index of -1 finds it.
        """
        link_count = self._link_count
        step, index, *components = np.fromiter(self._force_history, float).reshape(-1, 5).T
        self._force_history = []
        self._step_count = 0
        cell = (step * link_count + index % link_count).astype(int)
        cell_count = step_count * link_count
        sums = [np.bincount(cell, component, cell_count)[:cell_count] for component in components]
        return np.stack(sums, axis=-1, dtype=float).reshape(step_count, link_count, 3)
