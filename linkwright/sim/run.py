"""Running a scenario in the engine."""

from collections.abc import Sequence

import numpy as np

from linkwright.errors import SimulationError
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.effect import Effect
from linkwright.sim.effects import effects_of
from linkwright.sim.motors import Motors, Prescribed, Torques
from linkwright.sim.recorder import Recorder
from linkwright.sim.stability import require_stable
from linkwright.sim.start import start
from linkwright.sim.world import World
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog

_BATCH = 512  # steps between conversions to arrays


def simulate(scenario: Scenario) -> Trajectory:
    """Run the scenario in PyBullet. The same scenario gives the same bits."""
    grid = Grid.of(scenario)
    require_stable(scenario, min(grid.step, scenario.duration))
    return simulate_on(grid)


def simulate_on(grid: Grid) -> Trajectory:
    scenario, log = grid.scenario, EventLog()
    effects = effects_of(scenario)
    with World(scenario, [probe for effect in effects for probe in effect.probes]) as world:
        for effect in effects:
            effect.attach(world)
        motors = (Prescribed if scenario.drive.prescribed else Torques)(world, log)
        start(world, motors, effects, grid.step / grid.refinement)
        recorder = Recorder(world, motors, effects, log, grid.record_every)
        try:
            _step_through(grid, world, motors, effects, recorder)
        except SimulationError as error:
            error.partial = recorder.trajectory()
            raise
        return recorder.trajectory()


def _step_through(grid: Grid, world: World, motors: Motors, effects: Sequence[Effect], recorder: Recorder) -> None:
    before = [effect.before_step for effect in effects]
    after = [effect.after_step for effect in effects if type(effect).after_step is not Effect.after_step]
    send, step, read, keep = motors.send, world.client.stepSimulation, world.read, recorder.readings.append
    for span in grid.spans():
        motors.set_step(span.step)
        for first in range(0, span.steps, _BATCH):
            times = span.start + span.step * np.arange(first, min(first + _BATCH, span.steps) + 1)
            if first + _BATCH >= span.steps:
                times[-1] = span.end
            for command in motors.commands(span, times[:-1]):
                for hook in before:
                    hook()
                send(command)
                step()
                keep(read())
                for hook in after:
                    hook()
            recorder.times += times[1:].tolist()
            if len(recorder.times) > _BATCH:
                recorder.flush()
    recorder.flush()
