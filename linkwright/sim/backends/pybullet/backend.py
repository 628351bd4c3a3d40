"""PyBullet behind the interface `Backend`."""

from collections.abc import Sequence
from math import hypot

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.elements import Caster, Foot, Loop, Wheel
from linkwright.elements.laws import Site, SiteState
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import RUNAWAY, Backend, ForceSource, ShapeSearch, Steps
from linkwright.sim.backends.pybullet.attempts import Attempts
from linkwright.sim.backends.pybullet.contacts import Contacts
from linkwright.sim.backends.pybullet.gears import Gears, followers_of
from linkwright.sim.backends.pybullet.links import Links
from linkwright.sim.backends.pybullet.loops import Loops
from linkwright.sim.backends.pybullet.motors import Torques
from linkwright.sim.backends.pybullet.prescribed import Prescribed
from linkwright.sim.backends.pybullet.shape_search import PyBulletShapeSearch
from linkwright.sim.backends.pybullet.solver import ConstraintSolver, can_solve_directly
from linkwright.sim.backends.pybullet.start import start
from linkwright.sim.backends.pybullet.urdf import Probe
from linkwright.sim.backends.pybullet.world import POSITIONS, SPEEDS, Reading, World
from linkwright.trajectory.events import EventLog


class PyBulletBackend(Backend):
    name = "PyBullet"
    constraints = (Wheel, Caster, Foot, Loop)

    # The parts that `StockPyBullet` replaces.
    world_class = World
    solver_class = ConstraintSolver
    attempts_class = Attempts
    contacts_class = Contacts
    may_solve_directly = True

    def __init__(self, scenario: Scenario, sites: Sequence[Site], log: EventLog) -> None:
        contacts, loops = self.contacts_class(scenario), Loops(scenario)
        probes = {site: Probe(site.link, site.xyz, site.rotation) for site in sites}
        direct = self.may_solve_directly and can_solve_directly(scenario)
        self.world = world = self.world_class(scenario, [*contacts.probes, *probes.values(), *loops.probes], direct)
        self._log = log
        self._constraints = [constraint for constraint in (contacts, loops) if constraint.active]
        self._readings: list[Reading] = []
        self._motor_torques = np.zeros(0)
        """With one row for each of the `_readings` at the last call of `history`."""
        # One unit of length is so many metres at most, which bounds the speeds in SI units from those in a reading.
        self._bound = RUNAWAY / max(1.0, world.units.length)
        try:
            self._solver = self.solver_class(world, direct)
            for constraint in self._constraints:
                constraint.attach(world, self._solver)
            self._motors = Prescribed(world) if scenario.drive.prescribed else Torques(world)
            gears = Gears(world, followers_of(world, set(world.robot.independent) - set(scenario.prescribed)))
            gears.engage(True)
            self._links = Links(world, probes)
            self._attempts = self.attempts_class(
                world, self._solver, self._motors, gears, self._links, self._constraints, log
            )
        except BaseException:
            world.close()
            raise

    def start(self, state: RobotState, time_step: float) -> None:
        start(self.world, self._solver, self._motors, self._constraints, state, time_step)
        self._readings = [self.world.read()]

    def commands(self, signal: Array, time_step: float) -> list[list[float]]:
        if self._motors.set_step(time_step):
            self._solver.set_step(time_step)
        self.world.reclaim()
        return self._motors.commands(signal)

    def step(self, command: list[float], forces: ForceSource | None, time: float) -> None:
        after = self._attempts.attempt(command, forces, self._readings[-1], time)
        self._attempts.keep(after, time)
        self._readings.append(after)

    def preview(self, command: list[float], forces: ForceSource | None, time: float) -> RobotState:
        after = self._attempts.attempt(command, forces, self._readings[-1], time)
        self.world.restore(self._readings[-1])
        return self.world.posture(after)

    def state(self) -> RobotState:
        return self.world.posture(self._readings[-1])

    def is_bounded(self) -> bool:
        return hypot(*self._readings[-1]) < self._bound

    def link_frame(self, link: str) -> Frame:
        return self._links.frame(link)

    def joint_state(self, joint: str) -> tuple[float, float]:
        column, reading = self.world.robot.joint_index(joint), self._readings[-1]
        unit = float(self.world.joint_units[column])
        return reading[POSITIONS][column] * unit, reading[SPEEDS][column] * unit

    def site_states(self, sites: Sequence[Site]) -> list[SiteState]:
        return self._links.site_states(sites)

    def history(self) -> RobotState:
        states, self._motor_torques = self.world.decode(self._readings)
        return states

    def record(self, steps: Steps) -> dict[str, Array]:
        count = len(steps.times)
        arrays = {"efforts": self._motors.efforts(self._motor_torques[1 : 1 + count], steps.after.speeds)}
        for constraint in self._constraints:
            arrays |= constraint.record(steps, self._log)
        self._readings = [self._readings[count]]
        return arrays

    def close(self) -> None:
        self.world.close()

    @staticmethod
    def shape_search(scenario: Scenario) -> ShapeSearch:
        return PyBulletShapeSearch(scenario)
