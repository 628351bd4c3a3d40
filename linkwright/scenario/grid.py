"""The times at which the engine steps and both solvers record."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from linkwright.controllers.gait import Gait, Piece
from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.scenario.resolved import Scenario, require_scenario

_STEPS_BEYOND = 1000  # in one span after the duration


@dataclass(frozen=True)
class Span:
    """Equal steps between two breakpoints of the drive."""

    start: float
    end: float
    piece: Piece
    """What the drive does, unless feedback decides that."""
    steps: int

    @property
    def step(self) -> float:
        return (self.end - self.start) / self.steps


@dataclass(frozen=True)
class Grid:
    """Steps no longer than `step` that land on every breakpoint, each then cut into `refinement` parts."""

    scenario: Scenario
    step: float
    record_every: int = 1
    refinement: int = 1

    def __post_init__(self) -> None:
        gait = self._schedule
        step = min(self.step, gait.starts[-1] / len(gait.pieces))  # every piece takes at least one step
        steps = self.scenario.duration / step * self.refinement
        where, robot = f"{self.scenario.name}: duration: {steps:.3g} steps", self.scenario.robot
        if steps > limits.STEPS:
            raise InputError(f"{where} is past the limit of {limits.STEPS:,}; shorten it, or raise engine.time_step")
        columns = 14 + 3 * len(robot.moving) + 5 * len(robot.tags)
        if (size := 8 * columns * steps / self.record_every) > limits.RECORDED_BYTES:
            raise InputError(
                f"{where} would record {size / limits.MB:,.0f} MB, past the limit of "
                f"{limits.RECORDED_BYTES // limits.MB:,} MB; shorten it, or raise engine.record_every"
            )

    @property
    def _schedule(self) -> Gait:
        """The gait whose pieces are the spans. A sampled controller has one for each period."""
        drive = self.scenario.drive
        return Gait((replace(drive.gait.pieces[0], duration=drive.feedback.period),)) if drive.feedback else drive.gait

    @staticmethod
    def of(scenario: Scenario) -> Grid:
        engine = require_scenario(scenario).settings.engine
        return Grid(scenario, engine.time_step, engine.record_every)

    def refined(self, parts: int) -> Grid:
        """Each step cut into parts, and recorded at the same times."""
        return replace(self, record_every=parts * self.record_every, refinement=parts * self.refinement)

    def halved(self) -> Grid:
        return self.refined(2)

    def spans(self) -> Iterator[Span]:
        for start, end, piece in self._schedule.spans(self.scenario.duration):
            yield self._span(start, end, piece)

    def spans_beyond(self) -> Iterator[Span]:
        """The endless spans after the scenario's duration."""
        time, longest = self.scenario.duration, _STEPS_BEYOND * self.step
        offset = time if self.scenario.drive.feedback else 0.0  # a sampled controller begins a new period
        for start, end, piece in self._schedule.spans(math.inf):
            start, end = start + offset, end + offset
            while time < end * (1 - 1e-9):
                stop = end if end - time < 2 * longest else time + longest
                yield self._span(time, stop, piece.segment(time - start, stop - time))
                time = stop

    def _span(self, start: float, end: float, piece: Piece) -> Span:
        return Span(start, end, piece, self.refinement * max(1, math.ceil((end - start) / self.step - 1e-6)))

    def recorded(self) -> Iterator[tuple[Span, Array]]:
        """Each span with the recorded times in it. The end of the run is always recorded."""
        done = 0
        for span in self.spans():
            times = span.start + span.step * np.arange(-done % self.record_every, span.steps, self.record_every)
            yield span, np.append(times, span.end) if span.end == self.scenario.duration else times
            done += span.steps
