"""What the viewer plays: the engine as it runs, or a recording."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from linkwright.core.errors import SimulationError
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario
from linkwright.sim import Simulator
from linkwright.sim.stability import stable_grid
from linkwright.trajectory import Event, Trajectory
from linkwright.viewer.moment import Moment, contacts_at, drawn_contacts, free_objects_at
from linkwright.viewer.picture import Slider
from linkwright.viewer.sliders import controller_sliders, with_controller_values

_REMARKS_OF_INPUT = ("was first changed", "was first pushed", "was given by hand")


def was_disturbed(events: Iterable[Event]) -> bool:
    """Return whether a run was tuned, pushed or commanded on the way, so that its scenario alone does not give it."""
    return any(event.kind == "remark" and event.name.endswith(_REMARKS_OF_INPUT) for event in events)


class Replay:
    """A finished run, at one of its samples."""

    def __init__(self, run: Trajectory) -> None:
        self.run, self.scenario, self._row = run, run.scenario, 0
        self.events = run.events
        self.disturbed = was_disturbed(run.events)
        self._contacts = drawn_contacts(run)
        self.sliders = {"time": Slider(0.0, float(run.time[-1]), 0.0)}

    @property
    def time(self) -> float:
        return float(self.run.time[self._row])

    @property
    def ended(self) -> bool:
        return self._row == len(self.run.time) - 1

    def sample(self) -> Moment:
        run, row = self.run, self._row
        channels = {name: values[row] for name, values in run.channels.items()}
        return Moment(run.posture[row], channels, contacts_at(self._contacts, self.time), free_objects_at(run, row))

    def play(self, until: float) -> None:
        """Go to the first sample that is not before `until`."""
        self._row = min(int(np.searchsorted(self.run.time, until)), len(self.run.time) - 1)

    def reset(self) -> None:
        self._row = 0

    def close(self) -> None:
        """There is nothing to release."""


class Live(Simulator):
    """The engine as it runs. It takes the very steps that `simulate` takes until it is tuned.

    `scenario` holds the tuned values.
    """

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self.sliders = controller_sliders(scenario)
        self.failure: SimulationError | None = None

    @property
    def ended(self) -> bool:
        return self.finished or self.failure is not None

    @property
    def disturbed(self) -> bool:
        """Whether it has been tuned or pushed since the last reset."""
        return was_disturbed(self.events)

    @property
    def true_state(self) -> RobotState:
        """The robot now, without the noise and delay of the controller's sensors."""
        return self._loop.recorder.state()

    @property
    def events(self) -> tuple[Event, ...]:
        """Those so far."""
        return self._loop.log.events

    @property
    def run(self) -> Trajectory:
        """Since the last reset."""
        return self.trajectory()

    def sample(self) -> Moment:
        """The present, without the noise and delay of the controller's sensors. After a failure, nothing moves."""
        recorder = self._loop.recorder
        channels = {name: values[0] for name, values in recorder.latest.items()}
        if self.failure:
            return Moment(recorder.state(), channels)
        surroundings = self._loop.backend.surroundings()
        objects = {item.name: surroundings.objects[item.name] for item in self.scenario.environment.free_objects}
        return Moment(recorder.state(), channels, surroundings.contacts, objects)

    def play(self, until: float) -> None:
        """Step until the time is not before `until`. A failure ends the run, and keeps what there was."""
        if self.ended:
            return
        try:
            self._run_until(min(until, self.scenario.duration))
        except SimulationError as error:
            self.failure = error

    def tune(self, values: Mapping[str, Any]) -> None:
        """Change keys of the controller. Raises `InputError`, and changes nothing, if it refuses the values."""
        old = self.scenario.drive
        self.scenario = with_controller_values(self.scenario, values)
        self._loop.retune(old, self.scenario.drive)
        for key in values:
            self._loop.log.add_remark(f"controller.{key} was first changed", self.time)

    def reset(self) -> None:
        """Start again, with the tuned values."""
        self._grid = stable_grid(self.scenario)
        super().reset()
        self.failure = None
