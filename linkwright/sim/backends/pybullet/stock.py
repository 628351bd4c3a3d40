"""PyBullet as it comes, to measure what the engine's set-up is worth.

It keeps PyBullet's step, solver settings and body damping, takes its wheels from Bullet's own snake demo, and starts
from rest. Everything that PyBullet has no default for is the engine's: drives, drag, feet, loops, and inertias from
the file.
"""

from collections.abc import Sequence
from typing import Any

from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.backends.pybullet.attempts import Attempts
from linkwright.sim.backends.pybullet.contacts import Contacts
from linkwright.sim.backends.pybullet.effect import Effect
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.units import SI, Units
from linkwright.sim.backends.pybullet.world import Reading, World
from linkwright.sim.effects import effects_of
from linkwright.sim.run import simulate_on
from linkwright.sim.session import Session
from linkwright.trajectory import Trajectory

STOCK_STEP = 1 / 240


class _World(World):
    def choose_units(self) -> Units:
        return SI

    def configure(self) -> None:
        self.set_gravity(self.scenario.settings.world.gravity)

    def free_the_body(self) -> None:
        """The damping and the speed cap stay."""


class _Solver(ConstraintSolver):
    def configure(self, step: float) -> None:
        """PyBullet's number of iterations and its residual stay."""


class _Attempts(Attempts):
    def stands(self, report: Any, before: Reading, after: Reading, time: float) -> bool:
        return True


class _Contacts(Contacts):
    def before_step(self) -> None:
        super().before_step()
        for index in self.axles.frictions:
            self.client.changeDynamics(self.body, index, lateralFriction=2, anisotropicFriction=(0.01, 1, 0.01))


class _Session(Session):
    world_kind = _World
    solver_kind = _Solver
    attempts_kind = _Attempts

    @staticmethod
    def can_solve_directly(scenario: Scenario) -> bool:
        return False

    @staticmethod
    def effects_of(scenario: Scenario) -> list[Effect]:
        return [_Contacts(scenario) if isinstance(effect, Contacts) else effect for effect in effects_of(scenario)]

    @staticmethod
    def start(world: World, solver: ConstraintSolver, motors: Motors, effects: Sequence[Effect], step: float) -> None:
        world.place(world.scenario.engine_start)


def simulate_stock(scenario: Scenario) -> Trajectory:
    return simulate_on(Grid(scenario, STOCK_STEP), _Session)
