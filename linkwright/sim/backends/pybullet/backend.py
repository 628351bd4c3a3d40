"""The implementation of `Backend` for PyBullet."""

from collections.abc import Sequence
from math import hypot

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements import Caster, Foot, Loop, Rolling, Wheel
from linkwright.elements.laws import Site, SiteState
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import DIVERGED_SPEED, Backend, ForceSource, Obstacles, ShapeSearch, Steps
from linkwright.sim.backends.pybullet.attempts import StepAttempts
from linkwright.sim.backends.pybullet.body import Probe
from linkwright.sim.backends.pybullet.body_contacts import BodyContacts
from linkwright.sim.backends.pybullet.constraint import EngineConstraint
from linkwright.sim.backends.pybullet.contacts import GroundContacts
from linkwright.sim.backends.pybullet.gears import Gears, followers_of
from linkwright.sim.backends.pybullet.links import LinkAccess
from linkwright.sim.backends.pybullet.loops import LoopConstraints
from linkwright.sim.backends.pybullet.mixed_motors import motors_of
from linkwright.sim.backends.pybullet.rotors import Rotors
from linkwright.sim.backends.pybullet.shape_search import PyBulletShapeSearch
from linkwright.sim.backends.pybullet.solver import ConstraintSolver, can_solve_directly
from linkwright.sim.backends.pybullet.standing import StandingFriction
from linkwright.sim.backends.pybullet.start import start_with_impulse
from linkwright.sim.backends.pybullet.world import MOTOR_TORQUES, POSITIONS, SPEEDS, RawState, World
from linkwright.sim.backends.supply_meter import SupplyMeter
from linkwright.trajectory.events import EventLog
from linkwright.world.contacts import Contacts, Surroundings


class PyBulletBackend(Backend):
    """One run of a scenario in PyBullet. It connects the parts of this package; `Backend` documents its methods."""

    name = "PyBullet"
    constraints = (Wheel, Rolling, Caster, Foot, Loop)
    integrates_centre_of_mass = True

    # The parts that `StockPyBullet` replaces.
    world_class = World
    solver_class = ConstraintSolver
    attempts_class = StepAttempts
    contacts_class = GroundContacts
    may_solve_directly = True

    def __init__(self, scenario: Scenario, sites: Sequence[Site], log: EventLog) -> None:
        contacts = self.contacts_class(scenario)
        standing = StandingFriction(scenario)
        self._bodies = bodies = BodyContacts(scenario, log)
        loops = LoopConstraints(scenario)
        rotors = Rotors(scenario)
        site_probes = {site: Probe(site.link, site.xyz, site.rotation) for site in sites}
        direct = self.may_solve_directly and can_solve_directly(scenario)
        world = self.world_class(
            scenario, [*contacts.probes, *bodies.probes, *site_probes.values(), *loops.probes, *rotors.probes], direct
        )
        self.world = world
        self._log = log
        self._constraints: list[EngineConstraint] = [
            constraint for constraint in (contacts, loops, rotors) if constraint.active
        ]
        self._states: list[RawState] = []
        """The state at the last `record` or `start`, and the state after each step since."""
        self._motor_torques = np.zeros(0)
        """The torques of PyBullet's motors, with one row for each of the `_states` at the last call of `history`."""
        self._raw_speed_bound = DIVERGED_SPEED / max(1.0, world.units.length)
        """A linear or angular speed that is below this in PyBullet's units is below `DIVERGED_SPEED` in SI units."""
        try:
            bodies.build(world)
            self._solver = self.solver_class(world, direct)
            for constraint in self._constraints:
                constraint.attach(world, self._solver)
            bodies.attach_with(world, self._solver, contacts)
            if bodies.acts:
                self._constraints.append(bodies)
            may_stand = direct and standing.active
            if may_stand:
                standing.attach_with(world, self._solver, bodies.surfaces)
                self._constraints.insert(0, standing)
            self._motors = motors_of(world)
            unprescribed = set(world.robot.independent) - set(scenario.prescribed)
            gears = Gears(world, followers_of(world, unprescribed))
            gears.engage(True)
            self._links = LinkAccess(world, site_probes)
            self._attempts = self.attempts_class(
                world,
                self._solver,
                self._motors,
                gears,
                self._links,
                self._constraints,
                standing if may_stand else None,
                log,
            )
        except BaseException:
            world.close()
            raise

    def start(self, state: RobotState, time_step: float) -> None:
        start_with_impulse(self.world, self._solver, self._motors, self._constraints, state, time_step)
        self._begin()

    def _begin(self) -> None:
        self._states = [self.world.read()]
        self._last_step: tuple[RawState, float] = self._states[0], 0.0
        """The state and the time at which the last step began."""
        self._bodies.start(self._states[0])
        self._meter = SupplyMeter(self.world.robot, self.rotor_speed) if self.world.robot.actuators else None

    def commands(self, signal: Array, time_step: float) -> list[list[float]]:
        step_changed = self._motors.set_time_step(time_step)
        if step_changed:
            self._solver.set_time_step(time_step)
        self.world.reset_shared_settings()
        return self._motors.commands(signal)

    def step(self, command: list[float], forces: ForceSource | None, time: float) -> None:
        after = self._attempts.attempt(command, forces, self._states[-1], time)
        if self._bodies.acts:
            self._bodies.commit(after, time)
        self._attempts.commit(after, time)
        self._last_step = self._states[-1], time
        self._states.append(after)
        if self._meter:
            self._meter.after_step(self.world.time_step)

    def preview(self, command: list[float], forces: ForceSource | None, time: float) -> RobotState:
        after = self._attempts.attempt(command, forces, self._states[-1], time)
        self._attempts.undo(self._states[-1])
        return self.world.decode_one(after)

    def state(self) -> RobotState:
        return self.world.decode_one(self._states[-1])

    def is_bounded(self) -> bool:
        return hypot(*self._states[-1]) < self._raw_speed_bound

    def link_frame(self, link: str) -> Frame:
        return self._links.frame(link)

    def joint_state(self, joint: str) -> tuple[float, float]:
        state = self._states[-1]
        column = self.world.robot.joint_index(joint)
        unit = float(self.world.joint_units[column])
        return state[POSITIONS][column] * unit, state[SPEEDS][column] * unit

    def rotor_speed(self, joint: str) -> float:
        column = self.world.robot.joint_index(joint)
        speed = self._motors.loose_rotor_speed(column)
        return (self._states[-1][SPEEDS][column] if speed is None else speed) * float(self.world.joint_units[column])

    def mark_full_voltage(self, joints: Sequence[str]) -> None:
        assert self._meter
        self._meter.mark_full_voltage(joints)

    def site_states(self, sites: Sequence[Site]) -> list[SiteState]:
        return self._links.site_states(sites)

    def efforts(self) -> Array:
        state, world = self._states[-1], self.world
        return self._motors.latest_efforts(state[MOTOR_TORQUES] * world.effort_units, state[SPEEDS] * world.joint_units)

    def surroundings(self) -> Surroundings:
        before, time = self._last_step
        return self._bodies.surroundings(before, self._states[-1], time)

    def cast_rays(self, starts: Array, ends: Array) -> Array:
        return self._bodies.scenery.cast_rays(starts, ends)

    def history(self) -> RobotState:
        states, self._motor_torques = self.world.decode(self._states)
        return states

    def record(self, steps: Steps) -> dict[str, Array]:
        count = len(steps.times)
        motor_torques = self._motor_torques[1 : 1 + count]  # a step's torques are part of the state that it ends in
        arrays = {"efforts": self._motors.efforts(motor_torques, steps.after.speeds)}
        if self._meter:
            arrays |= self._meter.record(steps, arrays["efforts"])
        for constraint in self._constraints:
            arrays |= constraint.record(steps, self._log)
        self._states = [self._states[count]]
        return arrays

    def object_history(self) -> Frame | None:
        objects = self._bodies.objects
        return objects.decode(objects.history) if objects.bodies else None

    def recorded_contacts(self, rows: NDArray[np.int_], times: Array) -> Contacts | None:
        return self._bodies.recorded_contacts(rows, times)

    def shape_contacts(self) -> Contacts | None:
        return self._bodies.shape_contacts()

    def close(self) -> None:
        self.world.close()

    @staticmethod
    def shape_search(scenario: Scenario, obstacles: Obstacles = ()) -> ShapeSearch:
        return PyBulletShapeSearch(scenario, obstacles)
