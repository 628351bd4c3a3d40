"""The base class of the constraints that PyBullet solves itself: contacts, closed loops and the gears of rotors."""

from collections.abc import Sequence
from typing import Any

from linkwright.core.arrays import Array
from linkwright.scenario import Scenario
from linkwright.sim.backends.interface import Steps
from linkwright.sim.backends.pybullet.body import Probe
from linkwright.sim.backends.pybullet.solver import ConstraintSolver
from linkwright.sim.backends.pybullet.world import RawState, World
from linkwright.trajectory.events import EventLog


class EngineConstraint:
    """All the constraints of one kind, in one run.

    A subclass lists the `probes` that it needs in `__init__`, before the world exists. It then overrides whichever of
    the hooks below it needs.
    """

    probes: Sequence[Probe] = ()

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.robot = scenario.engine_robot

    @property
    def active(self) -> bool:
        """Whether the scenario has any such constraint. If not, no hook is called."""
        return bool(self.probes)

    def attach(self, world: World, solver: ConstraintSolver) -> None:
        """Build the constraints in a world that has been loaded with the `probes`."""
        self.world = world
        self.solver = solver
        self.client = world.client
        self.body = world.body
        self.units = world.units
        self.probe_indices = [world.probes[probe] for probe in self.probes]

    def probe_states(self, with_velocity: bool) -> Sequence[Any]:
        """Return PyBullet's link states of the probes, in its units."""
        # The last argument asks for forward kinematics, without which the poses would be one step old.
        return self.client.getLinkStates(self.body, self.probe_indices, with_velocity, True) or ()

    def during_impulse(self, force: float) -> None:
        """Act in a substep of the starting impulse. `force`, in PyBullet's units, could stop the robot within it."""

    def lets_go(self, speed: float) -> bool:
        """Return whether the starting impulse, at speeds of up to `speed`, must be repeated without these."""
        return False

    def before_step(self) -> None:
        """Set PyBullet up. This runs before every attempt at a step, so it uses plain floats and keeps no record."""

    def obeys_friction(self, before: RawState, after: RawState) -> bool:
        """Return whether the direct solver kept to the law of friction, in the attempt that ended in `after`."""
        return True

    def yields(self, before: RawState, after: RawState) -> bool:
        """Return whether, after an attempt that broke that law, the direct solver has been set up to keep it next time.

        This may leave the robot in any state.
        """
        return False

    def aims_again(self) -> bool:
        """Return whether the iterative solver's attempt must be repeated, with friction that is better aimed."""
        return False

    def revises(self, before: RawState, after: RawState) -> bool:
        """Return whether an attempt that is otherwise good must be repeated, with forces that have been improved."""
        return False

    def undo(self) -> None:
        """Put back whatever the last attempt moved besides the robot."""

    def sliding_link(self) -> str | None:
        """Return the name of a link whose contact is at the limit of its friction, if there is one."""
        return None

    def position_errors(self, before: RawState, after: RawState) -> list[tuple[float, str]]:
        """Return the errors that an attempt left, in robot sizes, each with the name of the nearest joint."""
        return []

    def after_step(self) -> None:
        """Keep the raw measurements of the attempt that has just been committed, for `record`."""

    def record(self, steps: Steps, log: EventLog) -> dict[str, Array]:
        """Turn the measurements since the last call into channels, and log events.

        After a divergence, `steps` holds only the earlier ones of the steps that were measured.
        """
        return {}
