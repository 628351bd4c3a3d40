"""The base of what PyBullet solves for itself: contacts and closed loops."""

from collections.abc import Sequence
from typing import Any

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.urdf import Probe
from linkwright.sim.backends.pybullet.world import Reading, World
from linkwright.trajectory.events import EventLog


class EngineConstraint:
    """A subclass asks for probes in `__init__`, and overrides the hooks it needs."""

    probes: Sequence[Probe] = ()

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.robot = scenario, scenario.engine_robot

    @property
    def active(self) -> bool:
        return bool(self.probes)

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        self.world = world
        self.solver = solver
        self.client = world.client
        self.body = world.body
        self.units = world.units
        self.indices = [world.probes[probe] for probe in self.probes]

    def states(self, velocity: bool) -> Sequence[Any]:
        """PyBullet's states of the probes, in its units. Without the forward kinematics they would be one step old."""
        return self.client.getLinkStates(self.body, self.indices, velocity, True)

    def during_impulse(self, strength: float) -> None:
        """Act in each of the instants that start the run. `strength`, in PyBullet's units, could stop it in one."""

    def before_step(self) -> None:
        """Set PyBullet up. This runs before every attempt at a step, so it uses plain floats and keeps no record."""

    def obeys_friction(self, reading: Reading) -> bool:
        """Whether the direct solver kept to the law of friction, in the attempt that ended in `reading`."""
        return True

    def sliding_link(self) -> str | None:
        """The name of a link whose contact is at the limit of its friction, if there is one."""
        return None

    def misses(self, before: Reading, after: Reading) -> list[tuple[float, str]]:
        """By how many robot sizes its constraints missed in an attempt, each with the name of the nearest joint."""
        return []

    def after_step(self) -> None:
        """The last attempt stands: keep its raw measurements for `record`."""

    def record(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        """Turn the measurements since the last call into channels, and log events.

        After a divergence `steps` holds only the first of the steps measured.
        """
        return {}
