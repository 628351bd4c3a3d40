"""All that the simulator applies to a robot in a step: force elements, added mass, pushes, and users' constraints."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.elements import CONSTRAINT_CHANNEL
from linkwright.elements.laws import Forces
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Span
from linkwright.sim.backends.interface import Backend, Command, ForceSource, Steps
from linkwright.sim.constraints import UserConstraints
from linkwright.sim.fluid import EngineInFluid, fluid_sites
from linkwright.sim.laws import force_laws, general_elements, require_implemented, user_elements
from linkwright.sim.stiffness import log_stiff_elements
from linkwright.trajectory.events import EventLog


class Push(NamedTuple):
    """A force in world axes, at a point given in a link's frame."""

    link: str
    force: tuple[float, ...]
    xyz: tuple[float, ...]


class AppliedElements:
    """The elements of one run that the back end does not build itself."""

    def __init__(self, scenario: Scenario, backend: type[Backend]) -> None:
        require_implemented(scenario, backend)
        self._scenario = scenario
        self._laws = force_laws(scenario)
        self._general = general_elements(scenario)
        self._constraining = [named for named in user_elements(scenario) if named.is_constraint]
        self._constraints: UserConstraints | None = None
        self._fluid: EngineInFluid | None = None
        self._fluid_sites = fluid_sites(scenario)
        self.sites = [*(site for law in self._laws for site in law.sites), *self._fluid_sites]
        self._always_act = bool(self._laws or self._constraining or self._fluid_sites)
        self._timed = scenario.plant.pushes
        self.act = self._always_act or bool(self._timed)
        """Whether there are any."""

    def act_during(self, span: Span) -> bool:
        """Return whether any of them acts in a span of the grid."""
        pushes = (load.share_of_step(span.start, span.end - span.start) for load in self._timed)
        return self._always_act or any(pushes)

    def start(self, backend: Backend, time_step: float, log: EventLog) -> None:
        """Start the engine, which has been told of the `sites`."""
        self._backend = backend
        self._log = log
        if self._fluid_sites:
            self._fluid = EngineInFluid(self._scenario, self._fluid_sites, backend, log)
        self._engine = self._fluid or backend
        if self._constraining:
            self._constraints = UserConstraints(self._scenario, self._constraining, self._engine, log)
            self._constraints.start(time_step)
        else:
            self._engine.start(self._scenario.engine_start, time_step)

    def step(self, command: Command, time: float, time_step: float, pushes: Sequence[Push]) -> None:
        """Take the engine's step that starts at `time`, under all these forces."""
        for load in self._timed:
            if share := load.share_of_step(time, time_step):
                pushes = [*pushes, Push(load.link, tuple(share * part for part in load.force), load.xyz)]
        if not (self._always_act or pushes):
            self._backend.step(command, None, time)
            return
        if self._fluid:
            self._fluid.time_step = time_step
        forces: ForceSource = partial(self._forces, time, pushes)
        if self._constraints:
            forces = self._constraints.with_reactions(command, forces(), time, time_step).copy
        self._engine.step(command, forces, time)
        for law in self._laws:
            law.keep()

    def _forces(self, time: float, pushes: Sequence[Push]) -> Forces:
        forces, backend = Forces(), self._backend
        for law in self._laws:
            law.apply(time, backend, forces)
        for link, force, xyz in pushes:
            arm, vector = backend.link_frame(link).rotation @ xyz, np.array(force)
            forces.link_wrenches.append((link, vector, cross(arm, vector)))
        return forces

    def record(self, steps: Steps) -> dict[str, Array]:
        """The elements' channels in these steps. Their events are logged."""
        channels: dict[str, Array] = {}
        for law in self._laws:
            channels |= law.record(len(steps.times), steps.frames)
        if self._constraints:
            channels[CONSTRAINT_CHANNEL] = self._constraints.record(len(steps.times))
        if self._general:
            log_stiff_elements(self._scenario, self._general, steps, self._log)
        return channels
