"""The times at which the engine steps and both solvers record."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from linkwright.controllers.gait import Gait, Piece
from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.elements.load import SAME_TIME
from linkwright.scenario.resolved import Scenario, require_scenario

_STEPS_PER_EXTRA_SPAN = 1000
"""The usual number of steps in a span that comes after the scenario's duration."""


class Span(NamedTuple):
    """A stretch of time between two breakpoints of the drive or of a push, divided into equal steps."""

    start: float
    """The time at which the span begins, in s."""
    end: float
    """The time at which it ends, in s."""
    piece: Piece
    """The drive's signal during the span, unless a feedback controller decides that."""
    steps: int
    """The number of steps in the span."""
    origin: float
    """The time at which the piece or the control period began. That is before `start` if a push has divided it."""
    ends_piece: bool
    """Whether the piece or the control period ends with this span."""
    step: float
    """The length of each step, in s."""


def divided(start: float, end: float, times: Sequence[float], shortest: float = 0.0) -> list[float]:
    """Return `start`, those of the sorted `times` that leave no part shorter than `shortest`, and `end`."""
    edges = [start]
    shortest = max(shortest, SAME_TIME * start)
    for time in times[bisect_right(times, start) : bisect_right(times, end)]:
        if time - edges[-1] > shortest and end - time > max(shortest, SAME_TIME * time):
            edges.append(time)
    return [*edges, end]


def steps_in(duration: Any, step: float) -> Any:
    """Return the number which, rounded up, is that of the steps in a duration or in each of an array of them."""
    return duration / step - 1e-6  # a duration that was typed to some digits gets no step for the rest


@dataclass(frozen=True)
class Grid:
    """The time steps of a run, which land on every breakpoint of the drive, and where a push starts or stops."""

    scenario: Scenario
    step: float
    """The longest step before refinement, in s."""
    record_every: int = 1
    """The number of steps, after refinement, from one recorded sample to the next."""
    refinement: int = 1
    """The number of equal parts that each step is cut into."""
    shortest_span: float = 0.25
    """A push does not divide off a span shorter than this share of a step, in which contacts would get a jolt.

    The engine then spreads that part of the push over the step that holds it.
    """

    def __post_init__(self) -> None:
        """Refuse a run that would take too many steps or record too much."""
        steps = self._step_count
        where = f"{self.scenario.name}: duration: {steps:.3g} steps"
        if steps > limits.STEPS:
            raise InputError(f"{where} is past the limit of {limits.STEPS:,}; shorten it, or raise engine.time_step")

        recorded_bytes = self._bytes_per_sample * self.sample_count
        if recorded_bytes > limits.RECORDED_BYTES:
            raise InputError(
                f"{where} would record {recorded_bytes / limits.MB:,.0f} MB, past the limit of "
                f"{limits.RECORDED_BYTES // limits.MB:,} MB; shorten it, or raise engine.record_every"
            )

    @cached_property
    def _step_count(self) -> float:
        gait = self._schedule
        step = min(self.step, gait.starts[-1] / len(gait.pieces))  # every piece takes at least one step
        return self.scenario.duration / step * self.refinement

    @property
    def sample_count(self) -> float:
        """About how many samples are recorded."""
        return self._step_count / self.record_every

    @property
    def _bytes_per_sample(self) -> int:
        """A sample has the time, 13 numbers for the root, three for each joint, and about five for each tag."""
        robot = self.scenario.robot
        return 8 * (14 + 3 * len(robot.moving) + 5 * len(robot.tags))

    @property
    def longest_duration(self) -> float:
        """The duration, in s, beyond which a run with these steps is refused."""
        steps = min(limits.STEPS, limits.RECORDED_BYTES / self._bytes_per_sample * self.record_every)
        return self.scenario.duration * steps / self._step_count

    @property
    def step_length(self) -> float:
        """About how long the steps are after refinement, in s. None outlasts the run or a control period."""
        feedback = self.scenario.drive.feedback
        return min(self.step, self.scenario.duration, feedback.period if feedback else math.inf) / self.refinement

    @property
    def _schedule(self) -> Gait:
        """The gait whose pieces are the spans. For a feedback controller, each control period is one piece."""
        drive = self.scenario.drive
        if drive.feedback:
            return Gait((replace(drive.gait.pieces[0], duration=drive.feedback.period),))
        return drive.gait

    @cached_property
    def switching_times(self) -> list[float]:
        """The times at which a push starts or stops, in order."""
        return self.scenario.plant.switching_times

    @staticmethod
    def of(scenario: Scenario) -> Grid:
        """Return the grid that the scenario's `engine` table asks for."""
        engine = require_scenario(scenario).settings.engine
        return Grid(scenario, engine.time_step, engine.record_every)

    def refined(self, parts: int) -> Grid:
        """Return a grid with each step cut into `parts`, which records at the same times."""
        return replace(self, record_every=parts * self.record_every, refinement=parts * self.refinement)

    def halved(self) -> Grid:
        """Return a grid with steps of half the length, which records at the same times."""
        return self.refined(2)

    def spans(self) -> Iterator[Span]:
        """Yield the spans from t = 0 to the scenario's duration."""
        return self._spans(self._schedule.spans(self.scenario.duration))

    def spans_beyond(self) -> Iterator[Span]:
        """Yield spans without end from the scenario's duration on. A long piece of the gait is cut into several."""
        return self._spans(self._pieces_beyond())

    def _pieces_beyond(self) -> Iterator[tuple[float, float, Piece]]:
        time = self.scenario.duration
        usual_length = _STEPS_PER_EXTRA_SPAN * self.step
        is_sampled = self.scenario.drive.feedback is not None
        offset = time if is_sampled else 0.0  # a sampled controller begins a new period
        for start, end, piece in self._schedule.spans(math.inf):
            start, end = start + offset, end + offset
            while time < end * (1 - 1e-9):
                stop = end if end - time < 2 * usual_length else time + usual_length
                yield time, stop, piece if is_sampled else piece.segment(time - start, stop - time)
                time = stop

    def _spans(self, pieces: Iterator[tuple[float, float, Piece]]) -> Iterator[Span]:
        """Yield the spans of each piece: just one, unless a push starts or stops in it."""
        for origin, last, piece in pieces:
            edges = [origin, last]
            if self.switching_times:
                edges = divided(origin, last, self.switching_times, self.shortest_span * min(self.step, last - origin))
            for start, end in pairwise(edges):
                steps = self.refinement * max(1, math.ceil(steps_in(end - start, self.step)))
                yield Span(start, end, piece, steps, origin, end == last, (end - start) / steps)

    def recorded(self) -> Iterator[tuple[Span, Array]]:
        """Yield each span with the recorded times in it. The end of the run is always recorded."""
        steps_done = 0
        for span in self.spans():
            first_recorded = -steps_done % self.record_every
            times = span.start + span.step * np.arange(first_recorded, span.steps, self.record_every)
            if span.end == self.scenario.duration:
                times = np.concatenate([times, [span.end]])
            yield span, times
            steps_done += span.steps
