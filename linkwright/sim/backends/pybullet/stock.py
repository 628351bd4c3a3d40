"""PyBullet with its default settings, as a baseline against which to measure the engine's own set-up.

It keeps PyBullet's step, solver settings and body damping, takes its wheels from Bullet's own snake demo, and starts
from rest. Everything that PyBullet has no default for is the engine's: drives, drag, feet, rolling wheels, loops, and
inertias from the file.
"""

from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.attempts import StepAttempts
from linkwright.sim.backends.pybullet.backend import PyBulletBackend
from linkwright.sim.backends.pybullet.contacts import GroundContacts
from linkwright.sim.backends.pybullet.solver import ConstraintSolver, SolverReport
from linkwright.sim.backends.pybullet.world import RawState, World
from linkwright.sim.backends.units import SI, Units

STOCK_STEP = 1 / 240
"""PyBullet's default time step, in seconds."""


class _StockWorld(World):
    def choose_units(self) -> Units:
        return SI

    def configure(self) -> None:
        self.set_gravity(self.scenario.settings.world.gravity)

    def remove_damping_and_speed_cap(self) -> None:
        """Keep PyBullet's damping and speed cap."""


class _StockSolver(ConstraintSolver):
    def configure(self, time_step: float) -> None:
        """Keep PyBullet's number of iterations and its residual."""


class _SingleAttempt(StepAttempts):
    """Accepts every step without checking it."""

    def accepts(self, report: SolverReport, before: RawState, after: RawState, time: float) -> bool:
        return True


class _DemoWheels(GroundContacts):
    """Gives wheels the friction that the links of Bullet's snake demo have."""

    def before_step(self) -> None:
        super().before_step()
        for index in self.wheels.coefficients:
            self.client.changeDynamics(self.body, index, lateralFriction=2, anisotropicFriction=(0.01, 1, 0.01))


class StockPyBullet(PyBulletBackend):
    """The back end without its corrections to PyBullet's defaults."""

    name = "PyBullet with its defaults"
    world_class = _StockWorld
    solver_class = _StockSolver
    attempts_class = _SingleAttempt
    contacts_class = _DemoWheels
    may_solve_directly = False

    def start(self, state: RobotState, time_step: float) -> None:
        self.world.set_state(state)
        self._begin()
