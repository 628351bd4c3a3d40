"""A run in the engine that its caller advances one span at a time."""

from __future__ import annotations

import numpy as np

from linkwright.controllers.feedback import Pilot
from linkwright.controllers.gait import Piece
from linkwright.controllers.tuning import From
from linkwright.scenario.grid import Grid, Span
from linkwright.sim.effect import Effect
from linkwright.sim.effects import effects_of
from linkwright.sim.motors import Prescribed, Torques
from linkwright.sim.proximity import Proximity
from linkwright.sim.recorder import Recorder
from linkwright.sim.start import start
from linkwright.sim.world import World
from linkwright.trajectory.events import EventLog

_BATCH = 512  # steps between conversions to arrays


class Session:
    world_kind, effects_of, start = World, staticmethod(effects_of), staticmethod(start)

    def __init__(self, grid: Grid) -> None:
        scenario, log = grid.scenario, EventLog()
        effects, feedback = self.effects_of(scenario), scenario.drive.feedback
        self.pilot = Pilot(feedback, log.add, Proximity(scenario)) if feedback else None
        self.world = world = self.world_kind(scenario, [probe for effect in effects for probe in effect.probes])
        try:
            for effect in effects:
                effect.attach(world)
            self.motors = (Prescribed if scenario.drive.prescribed else Torques)(world, log)
            self.start(world, self.motors, effects, grid.step / grid.refinement)
        except BaseException:
            world.close()
            raise
        self.recorder = Recorder(world, self.motors, effects, log, grid.record_every)
        self._before = [effect.before_step for effect in effects]
        self._after = [effect.after_step for effect in effects if type(effect).after_step is not Effect.after_step]

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.world.close()

    def command(self, span: Span) -> Piece:
        """What the scenario's own drive does in the span that starts now."""
        return self.pilot(span.start, self.recorder.posture()) if self.pilot else span.piece

    def advance(self, span: Span, piece: Piece | From, first: int = 0, last: int | None = None) -> None:
        """Take the steps of `span` from `first` up to `last`, with the drive following `piece`."""
        motors, recorder, before, after = self.motors, self.recorder, self._before, self._after
        send, step = motors.send, self.world.client.stepSimulation
        read, keep = self.world.read, recorder.readings.append
        last = span.steps if last is None else last
        motors.set_step(span.step)
        for begin in range(first, last, _BATCH):
            times = span.start + span.step * np.arange(begin, (end := min(begin + _BATCH, last)) + 1)
            if end == span.steps:
                times[-1] = span.end
            for command in motors.commands(span, piece, times[:-1]):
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
