"""What the viewer plays: the engine as it runs, or a recording."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from linkwright.controllers.tuning import RetimedGait, ShiftedSignal, retuned
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Span
from linkwright.sim.session import Session
from linkwright.sim.stability import stable_grid
from linkwright.trajectory import Trajectory
from linkwright.viewer.picture import Slider
from linkwright.viewer.sliders import changed, sliders


class Replay:
    def __init__(self, run: Trajectory) -> None:
        self.run, self.scenario, self._row = run, run.scenario, 0
        self.sliders = {"time": Slider(0.0, float(run.time[-1]), 0.0)}

    @property
    def time(self) -> float:
        return float(self.run.time[self._row])

    @property
    def ended(self) -> bool:
        return self._row == len(self.run.time) - 1

    def sample(self) -> tuple[RobotState, Mapping[str, Array]]:
        return self.run.posture[self._row], {name: values[self._row] for name, values in self.run.channels.items()}

    def play(self, until: float) -> None:
        """Go to the first sample that is not before `until`."""
        self._row = min(int(np.searchsorted(self.run.time, until)), len(self.run.time) - 1)

    def reset(self) -> None:
        self._row = 0

    def close(self) -> None:
        """There is nothing to release."""


class Live:
    """Takes the very steps that `simulate` takes, until it is tuned. `scenario` holds the tuned values."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.sliders = scenario, sliders(scenario)
        self._begin()

    def _begin(self) -> None:
        grid = stable_grid(self.scenario)
        self._session, self._spans = Session(grid), grid.spans()
        self._span: Span | None = next(self._spans)
        self._done, self._signal, self.tuned = 0, RetimedGait(self.scenario.drive.gait), False
        self.failure: SimulationError | None = None

    @property
    def time(self) -> float:
        return self._session.recorder.times[-1]

    @property
    def ended(self) -> bool:
        return self._span is None

    @property
    def run(self) -> Trajectory:
        """Since the last reset."""
        return self._session.recorder.trajectory()

    def sample(self) -> tuple[RobotState, Mapping[str, Array]]:
        recorder = self._session.recorder
        return recorder.posture(), {name: values[0] for name, values in recorder.latest.items()}

    def play(self, until: float) -> None:
        """Step until the time is not before `until`. A failure ends the run, and keeps what there was."""
        self._attempt(lambda: self._step(until))
        self._attempt(self._session.recorder.flush)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except SimulationError as error:
            self._span, self.failure = None, self.failure or error

    def _step(self, until: float) -> None:
        session = self._session
        while (span := self._span) and self.time < until:
            if not self._done:
                self._piece = session.command(span)
            last = int(np.clip(np.ceil((until - span.start) / span.step), self._done + 1, span.steps))
            piece = ShiftedSignal(self._signal, span.start) if self.tuned and not session.pilot else self._piece
            session.advance(span, piece, self._done, last)
            self._span, self._done = (next(self._spans, None), 0) if last == span.steps else (span, last)

    def tune(self, values: Mapping[str, Any]) -> None:
        """Raises `InputError`, and changes nothing, if the controller refuses the values."""
        old, self.scenario, session = self.scenario.drive, changed(self.scenario, values), self._session
        self._signal, self.tuned = self._signal.followed_by(self.scenario.drive.gait, self.time), True
        if session.pilot:
            session.pilot.law = retuned(session.pilot.law, old, self.scenario.drive, self._signal)
        for key in values:
            session.recorder.log.add("remark", f"controller.{key} was first changed", self.time)

    def reset(self) -> None:
        """Start again, with the tuned values."""
        before = self._session
        self._begin()
        before.world.close()

    def close(self) -> None:
        self._session.world.close()
