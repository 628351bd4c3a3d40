"""A run in the engine that its caller advances one span at a time."""

from __future__ import annotations

import numpy as np

from linkwright.controllers.feedback import SampledController
from linkwright.controllers.gait import Piece
from linkwright.controllers.tuning import ShiftedSignal
from linkwright.core.errors import InputError
from linkwright.robots.wheels import driven_wheel
from linkwright.scenario.grid import Grid, Span
from linkwright.sim.backends.pybullet.attempts import Attempts
from linkwright.sim.backends.pybullet.gears import Gears, followers_of
from linkwright.sim.backends.pybullet.motors import Torques
from linkwright.sim.backends.pybullet.prescribed import Prescribed
from linkwright.sim.backends.pybullet.solver import ConstraintSolver, can_solve_directly
from linkwright.sim.backends.pybullet.start import start
from linkwright.sim.backends.pybullet.world import World
from linkwright.sim.effects import effects_of
from linkwright.sim.proximity import Proximity
from linkwright.sim.recorder import Recorder
from linkwright.trajectory.events import EventLog

_BATCH = 512  # steps between conversions to arrays


class Session:
    # What the run with PyBullet's defaults replaces.
    world_kind = World
    solver_kind = ConstraintSolver
    attempts_kind = Attempts
    can_solve_directly = staticmethod(can_solve_directly)
    effects_of = staticmethod(effects_of)
    start = staticmethod(start)

    def __init__(self, grid: Grid) -> None:
        scenario, log = grid.scenario, EventLog()
        if refusal := driven_wheel(scenario.plant):
            raise InputError(f"{scenario.name}: {refusal}")
        effects, feedback, direct = (
            self.effects_of(scenario),
            scenario.drive.feedback,
            self.can_solve_directly(scenario),
        )
        self.pilot = SampledController(feedback, log.add, Proximity(scenario)) if feedback else None
        self.world = world = self.world_kind(scenario, [probe for effect in effects for probe in effect.probes], direct)
        try:
            self.solver = solver = self.solver_kind(world, direct)
            for effect in effects:
                effect.attach(world, solver)
            self.motors = (Prescribed if scenario.drive.prescribed else Torques)(world, log)
            gears = Gears(world, followers_of(world, set(world.robot.independent) - set(scenario.prescribed)))
            gears.engage(True)
            self.start(world, solver, self.motors, effects, next(grid.spans()).step)
            self._attempts = self.attempts_kind(world, solver, self.motors, gears, effects, log)
            self.recorder = Recorder(world, self.motors, effects, log, grid.record_every)
        except BaseException:
            world.close()
            raise

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.world.close()

    def command(self, span: Span) -> Piece:
        """What the scenario's own drive does in the span that starts now."""
        return self.pilot(span.start, self.recorder.posture()) if self.pilot else span.piece

    def advance(self, span: Span, piece: Piece | ShiftedSignal, first: int = 0, last: int | None = None) -> None:
        """Take the steps of `span` from `first` up to `last`, with the drive following `piece`."""
        motors, recorder, step = self.motors, self.recorder, self._attempts.step
        readings, times = recorder.readings, recorder.times
        last = span.steps if last is None else last
        if motors.set_step(span.step):
            self.solver.set_step(span.step)
        self.world.reclaim()
        for begin in range(first, last, _BATCH):
            end = min(begin + _BATCH, last)
            batch = span.start + span.step * np.arange(begin, end + 1)
            if end == span.steps:
                batch[-1] = span.end
            for command, time in zip(motors.commands(span, piece, batch[:-1]), batch[1:].tolist(), strict=True):
                readings.append(step(command, readings[-1], times[-1]))
                times.append(time)
            if len(times) > _BATCH:
                recorder.flush()
