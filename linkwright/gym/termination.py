"""What ends an episode before its time is up."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from linkwright.controllers.state import State
from linkwright.core.errors import InputError
from linkwright.scenario import Scenario
from linkwright.sim import Simulator
from linkwright.trajectory.falls import weighs_on_ground

Condition = Literal["fall"] | Callable[[State], bool | np.bool_]
"""The run's `fall` event, or a function that says whether a state ends the episode."""


class EpisodeSimulator(Simulator):
    """A simulator that can be asked after every action whether the robot has fallen."""

    def has_fallen(self) -> bool:
        """Whether the run has a `fall` event. Unlike `trajectory`, this takes no longer as the run grows."""
        self._loop.recorder.salvage()
        return any(event.kind == "fall" for event in self._loop.log.events)


def checked_conditions(terminate: Condition | Sequence[Condition], scenario: Scenario) -> tuple[Condition, ...]:
    """Return one condition or several as a tuple. One that is unknown, or could never hold, raises `InputError`."""
    conditions = tuple(terminate) if isinstance(terminate, list | tuple) else (terminate,)
    for condition in conditions:
        if callable(condition):
            continue
        if condition != "fall":
            raise InputError(f'terminate: got {condition!r}; give "fall", a function of the state, or a list of those')
        if not weighs_on_ground(scenario, scenario.engine_robot):
            raise InputError(
                "terminate: only a robot with a free base, a ground and gravity can fall, and not one that floats; "
                "give a function"
            )
    return conditions


def is_terminal(conditions: Sequence[Condition], simulator: EpisodeSimulator, state: State) -> bool:
    """Return whether any of the conditions holds, after a step that ended in `state`."""
    return any(condition(state) if callable(condition) else simulator.has_fallen() for condition in conditions)
