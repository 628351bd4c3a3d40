"""PyBullet as it comes, to measure what the engine's set-up is worth.

It keeps PyBullet's step, solver settings and body damping, takes its wheels from Bullet's own snake demo, and starts
from rest. Everything that PyBullet has no default for is the engine's: drives, drag, feet, loops, and inertias from
the file.
"""

from collections.abc import Sequence

from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.contacts import Contacts
from linkwright.sim.effect import Effect
from linkwright.sim.effects import effects_of
from linkwright.sim.motors import Motors
from linkwright.sim.run import simulate_on
from linkwright.sim.session import Session
from linkwright.sim.world import World
from linkwright.trajectory import Trajectory

STOCK_STEP = 1 / 240


class _World(World):
    def configure(self) -> None:
        self.client.setGravity(*self.scenario.settings.world.gravity)

    def free_the_body(self) -> None:
        """The damping and the speed cap stay."""


class _Contacts(Contacts):
    def grip(self, wheels: list[tuple[int, float]]) -> None:
        for index, _ in wheels:
            self.client.changeDynamics(self.body, index, lateralFriction=2, anisotropicFriction=(0.01, 1, 0.01))


class _Session(Session):
    world_kind = _World

    @staticmethod
    def effects_of(scenario: Scenario) -> list[Effect]:
        return [_Contacts(scenario) if isinstance(effect, Contacts) else effect for effect in effects_of(scenario)]

    @staticmethod
    def start(world: World, motors: Motors, effects: Sequence[Effect], step: float) -> None:
        world.place(world.scenario.start)


def simulate_stock(scenario: Scenario) -> Trajectory:
    return simulate_on(Grid(scenario, STOCK_STEP), _Session)
