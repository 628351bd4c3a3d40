"""PyBullet as it comes, to measure what the engine's set-up is worth.

It keeps PyBullet's step, solver settings and body damping, takes its wheels from Bullet's own snake demo, and starts
from rest. Everything that PyBullet has no default for is the engine's: drives, drag, feet, loops, and inertias from
the file.
"""

from typing import Any

from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.attempts import Attempts
from linkwright.sim.backends.pybullet.backend import PyBulletBackend
from linkwright.sim.backends.pybullet.contacts import Contacts
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.units import SI, Units
from linkwright.sim.backends.pybullet.world import Reading, World

STOCK_STEP = 1 / 240


class _StockWorld(World):
    def choose_units(self) -> Units:
        return SI

    def configure(self) -> None:
        self.set_gravity(self.scenario.settings.world.gravity)

    def free_the_body(self) -> None:
        """The damping and the speed cap stay."""


class _StockSolver(ConstraintSolver):
    def configure(self, step: float) -> None:
        """PyBullet's number of iterations and its residual stay."""


class _SingleAttempt(Attempts):
    def stands(self, report: Any, before: Reading, after: Reading, time: float) -> bool:
        return True


class _DemoWheels(Contacts):
    def before_step(self) -> None:
        super().before_step()
        for index in self.axles.frictions:
            self.client.changeDynamics(self.body, index, lateralFriction=2, anisotropicFriction=(0.01, 1, 0.01))


class StockPyBullet(PyBulletBackend):
    name = "PyBullet with its defaults"
    world_class = _StockWorld
    solver_class = _StockSolver
    attempts_class = _SingleAttempt
    contacts_class = _DemoWheels
    may_solve_directly = False

    def start(self, state: RobotState, time_step: float) -> None:
        self.world.place(state)
        self._readings = [self.world.read()]
