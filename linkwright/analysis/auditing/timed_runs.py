"""Engine runs that stop at a deadline, and the grids that an audit runs on."""

import math
import time
from dataclasses import replace

from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import Backend
from linkwright.sim.simulator import Simulator
from linkwright.sim.stability import stable_grid
from linkwright.trajectory import Trajectory
from linkwright.trajectory.record import ARRAYS

MAX_SAMPLES = 50_000
"""The most samples that are recorded of the audited run, which bounds an audit's memory."""
MAX_LAW_NUMBERS = 5_000_000
"""The most numbers that the states may have in the record at every step that is made for the laws."""

_STEPS_AT_ONCE = 8  # between two looks at the clock; steps can become a thousand times slower from one to the next
_JUST_BEFORE = 1 - 1e-12  # so that rounding in the time of a step's end cannot add a step


def audit_grid(scenario: Scenario, end: float) -> Grid:
    """Return the scenario's own steps, all recorded unless there are more than `MAX_SAMPLES` up to the time `end`."""
    grid = stable_grid(scenario)
    return replace(grid, record_every=math.ceil(max(end, scenario.duration) / grid.step_length / MAX_SAMPLES))


def every_step_grid(grid: Grid, end: float) -> tuple[Grid, float]:
    """Return a grid that records every step, and the time, at most `end`, up to which that record fits in memory."""
    scenario = grid.scenario
    numbers_per_sample = 14 + 3 * len(scenario.robot.moving) + 13 * len(scenario.environment.free_objects)
    longest = max(MAX_SAMPLES, MAX_LAW_NUMBERS // numbers_per_sample) * grid.step_length
    if scenario.duration > longest:
        scenario = replace(scenario, settings=scenario.settings.model_copy(update={"duration": longest}))
    return replace(grid, scenario=scenario, record_every=1), min(end, longest)


def first_samples(run: Trajectory, count: int) -> Trajectory:
    """Return the beginning of a run. It keeps the events of the whole."""
    if count >= len(run.time):
        return run
    contacts = run._contacts
    return replace(
        run,
        **{name: getattr(run, name)[:count] for name in ARRAYS},
        channels={name: values[:count] for name, values in run.channels.items()},
        _contacts=None if contacts is None else contacts[contacts.time < run.time[count]],
    )


def has_reached(run: Trajectory, end: float) -> bool:
    """Return whether a run goes on to the time `end`."""
    return bool(run.time[-1] >= end * _JUST_BEFORE)


class _TimedRun(Simulator):
    def __init__(self, grid: Grid, backend: type[Backend]) -> None:
        self._set_up(grid, backend)

    def run(self, end: float, deadline: float) -> Trajectory:
        """The recorder is not flushed at the pauses, so where they fall cannot change the result."""
        end *= _JUST_BEFORE
        stride = (_STEPS_AT_ONCE - 0.5) * self._grid.step_length
        try:
            while self.time < end:
                self._loop.run_until(min(end, self.time + stride))
                if time.monotonic() > deadline:
                    break
            self._loop.recorder.flush()
        except BaseException as error:
            self._stop(error)
            raise
        return self.trajectory()


def simulate_until(grid: Grid, backend: type[Backend], end: float, deadline: float) -> Trajectory:
    """Like `simulate_on`, up to the time `end`. It stops a few steps after `time.monotonic` passes `deadline`."""
    with _TimedRun(grid, backend) as simulator:
        return simulator.run(end, deadline)
