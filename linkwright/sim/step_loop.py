"""The one loop that steps an engine: controller, drive limits, forces, step, record."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from linkwright.controllers.drive import Drive
from linkwright.controllers.feedback import Sampling
from linkwright.controllers.gait import Piece
from linkwright.controllers.sampled import SampledController, ramp
from linkwright.controllers.sensors import Sensors
from linkwright.controllers.signals import SignalLog
from linkwright.controllers.state import State
from linkwright.controllers.tuning import RetimedGait, ShiftedSignal, retuned
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.robots.description import commanded_joints
from linkwright.robots.kinematics import RobotState
from linkwright.robots.plant import Plant
from linkwright.robots.wheels import driven_wheel
from linkwright.scenario import Scenario
from linkwright.scenario.grid import Grid
from linkwright.sim.actuators import DriveElectronics, actuator_channels
from linkwright.sim.backends.interface import Backend, Command
from linkwright.sim.drives import LimitReached, PositionLimits
from linkwright.sim.forces import AppliedElements, Push
from linkwright.sim.proximity import Proximity
from linkwright.sim.recorder import Recorder
from linkwright.sim.sensors import SensorSuite
from linkwright.trajectory import Trajectory
from linkwright.trajectory.coarse_samples import with_sampling_remarks
from linkwright.trajectory.events import EventLog

_BATCH = 512  # steps whose commands are worked out together, and steps between conversions to arrays
_TUNED_BATCH = 32  # the same for a gait that is being tuned, whose plans are soon dropped
_NATIVE_FLUSH = 2048  # steps between conversions where the steps themselves are so quick that those would show


class _Plan(NamedTuple):
    """The commands of the next steps within a span, worked out ahead."""

    commands: Sequence[Command] | Array
    ends: list[float]
    """When each step ends."""
    signal: Array | Sequence[Array]
    """The commands in SI units, within the drives' limits."""
    limits: list[LimitReached]
    starts: Array


_NO_PLAN = _Plan((), [], np.zeros((0, 0)), [], np.zeros(0))


def commanded_plant(scenario: Scenario) -> Plant:
    """The plant whose `joints` a command drives: the controller's or, if there is none, all independent ones."""
    return replace(scenario.plant, joints=commanded_joints(scenario.robot, scenario.drive.joints))


def _require_no_driven_wheel(name: str, plant: Plant) -> None:
    if refusal := driven_wheel(plant):
        raise InputError(f"{name}: {refusal}")


class StepLoop:
    """One run in an engine, which goes on past the scenario's duration if it is asked to.

    A sampled controller has one span of the grid for each control period. A gait has one for each smooth piece. A
    push divides the spans in which it starts and stops.
    """

    def __init__(self, grid: Grid, backend: type[Backend]) -> None:
        self._scenario = scenario = grid.scenario
        _require_no_driven_wheel(scenario.name, scenario.plant)
        self.log = EventLog()
        self.signals = SignalLog()
        self.plant = commanded_plant(scenario)
        self._substeps = grid.refinement
        self._spans = chain(grid.spans(), grid.spans_beyond())
        self._span = next(self._spans)
        self._steps_done = 0
        """Of the present span, before the present plan."""
        self._plan = _NO_PLAN
        self._cursor = 0
        """How many steps of the plan have been taken."""
        self._period_signal: Piece | Array | None = None
        """What a sampled controller has decided for the present control period: a signal, or torques to hold."""
        self._tuned_gait: RetimedGait | None = None
        self._sensed: tuple[State, RobotState] | None = None
        """What the sensors reported for the present step or control period, and the true state."""

        feedback = scenario.drive.feedback
        sampling = feedback.sampling if feedback else Sampling()
        self._controller = SampledController(feedback) if feedback else None
        self._sensors = Sensors(self.plant, sampling, self.log.add_remark, self.signals, Proximity(scenario))
        self._position_limits = PositionLimits(scenario) if scenario.drive.prescribed else None
        self._modes = scenario.drive.modes
        self._is_mixed = 0 < len(scenario.prescribed) < len(self.plant.joints)
        self._last_targets = scenario.engine_start.positions[self.plant.driven_indices]
        self._effort_limits = np.array(
            [scenario.engine_robot.moving[column].effort for column in self.plant.driven_indices]
        )
        self._lowest_efforts = -self._effort_limits

        self._elements = AppliedElements(scenario, backend)
        self.backend = backend(scenario, self._elements.sites, self.log)
        self.close = weakref.finalize(self, self.backend.close)
        """Releases the engine's world, as dropping the loop does."""
        self.close.atexit = False
        try:
            self._elements.start(self.backend, self._span.step, self.log)
            self._electronics = DriveElectronics(scenario, self.plant.joints, self.backend, self.log)
            self._suite = SensorSuite(scenario, self.backend)
            self._may_batch = self.backend.steps_in_batches and not (self._electronics.active or self._suite.active)
            self._flush_every = _NATIVE_FLUSH if self._may_batch and not self._elements.act else _BATCH
            self.recorder = Recorder(grid, self.backend, self._elements.record, self.log)
        except BaseException:
            self.close()
            raise

    @property
    def time(self) -> float:
        return self.recorder.times[-1]

    def sense(self) -> tuple[State, RobotState]:
        """What the sensors report now, and the true state. They are read only once for each control period."""
        if self._sensed is None:
            posture = self.recorder.state()
            time = self._span.origin if self._controller else self.time
            state = self._sensors.read(time, posture, self.backend.surroundings(), self._suite.readings(time))
            self._sensed = state, posture
        return self._sensed

    def step(self, command: Array | None, pushes: Sequence[Push]) -> None:
        """Advance by one control period or, if there is none, by one time step with all its substeps.

        `command` stands in for the controller's meanwhile.
        """
        if self._controller:
            self._period_signal = self._decide(self._controller, command)
            while self._period_signal is not None:
                self._take(self._span.steps, pushes)
        elif command is not None:
            self._plan_command(command)
            self._take(self._substeps, pushes)
        elif self._substeps == 1 and self._cursor + 1 < len(self._plan.ends):  # the usual case, made quick
            self._take_planned(pushes)
            self._sensed = None
        else:
            self._take(self._substeps, pushes)

    def run_until(self, time: float, pushes: Sequence[Push] = ()) -> None:
        """Take single steps of the engine, with the `pushes` held, until the time is not before `time`."""
        times = self.recorder.times
        while times[-1] < time:
            span, done = self._span, self._steps_done + self._cursor
            wanted = span.steps if time >= span.end else math.ceil((time - span.start) / span.step)
            self._take(min(max(wanted, done + 1), span.steps) - done, pushes)

    def _take(self, count: int, pushes: Sequence[Push]) -> None:
        """Take `count` steps, all within the present span."""
        while count:
            if self._cursor == len(self._plan.ends):
                self._plan_ahead()
            planned = min(count, len(self._plan.ends) - self._cursor)
            if planned > 1 and self._may_batch and not (pushes or self._elements.act_during(self._span)):
                self._take_batch(planned)
            else:
                for _ in range(planned):
                    self._take_planned(pushes)
            count -= planned
        if self._steps_done + self._cursor == self._span.steps:
            self._end_plan()
            if self._span.ends_piece:
                self._period_signal = self._sensed = None
            self._span, self._steps_done = next(self._spans), 0
        if not self._controller:
            self._sensed = None

    def _take_batch(self, count: int) -> None:
        """Take the next steps of the plan in one call, since no Python has to run between them."""
        rows, times = slice(self._cursor, self._cursor + count), self.recorder.times
        ends = self._plan.ends[rows]
        self.backend.step_batch(self._plan.commands[rows], [times[-1], *ends[:-1]])
        times += ends
        self._cursor += count

    def _take_planned(self, pushes: Sequence[Push]) -> None:
        """Take the next step of the plan."""
        plan, row, times = self._plan, self._cursor, self.recorder.times
        command = plan.commands[row]
        has_electronics = self._electronics.active
        if has_electronics:
            signal = self._electronics.before_step(plan.signal[row], self._span.step)
            (command,) = self.backend.commands(signal[None], self._span.step)
        if self._elements.act or pushes:
            self._elements.step(command, times[-1], self._span.step, pushes)
        else:
            self.backend.step(command, None, times[-1])
        if has_electronics:
            self._electronics.after_step(times[-1])
        times.append(plan.ends[row])
        self._cursor = row + 1
        if self._suite.active:
            self._suite.after_step(times[-2], times[-1])

    def _decide(self, controller: SampledController, command: Array | None) -> Piece | Array:
        """Call the controller for the period that starts now."""
        act = controller.act if self._position_limits else controller.torques
        return act(*self.sense(), command)

    def _plan_ahead(self) -> None:
        """Plan the next batch of steps, as the scenario's own controller drives them."""
        span, signal = self._span, self._period_signal
        if self._controller and signal is None:
            signal = self._period_signal = self._decide(self._controller, None)
        if isinstance(signal, np.ndarray):
            self._plan_torques(signal, _BATCH)
        elif signal is None and self._tuned_gait:
            self._plan_steps(ShiftedSignal(self._tuned_gait, span.start), span.start, _TUNED_BATCH)
        else:
            self._plan_steps(signal or span.piece, span.origin, _BATCH)

    def _plan_command(self, command: Array) -> None:
        """Plan one time step in which a command stands in for the gait, or drives a robot that has no controller."""
        if self.recorder.driven != self.plant.joints:
            _require_no_driven_wheel(self._scenario.name, self.plant)
            self.recorder.flush()
            self.recorder.driven = self.plant.joints
        if self._position_limits:
            positions = self.sense()[1].positions[self.plant.driven_indices]
            duration = self._substeps * self._span.step
            start = np.where(self._modes.is_prescribed, positions, command)  # a torque ramps from itself to itself
            signal = ramp(start, np.where(self._modes.is_velocity, positions + duration * command, command), duration)
            self._plan_steps(signal, self.time, self._substeps)
        else:
            self._plan_torques(command, self._substeps)

    def _begin_plan(self, most: int) -> range:
        """End the present plan, and return the numbers within the span of up to `most` steps for the next."""
        self._end_plan()
        if len(self.recorder.times) > self._flush_every:
            self.recorder.flush()
        return range(self._steps_done, min(self._steps_done + most, self._span.steps))

    def _plan_torques(self, torques: Array, most: int) -> None:
        """Plan up to `most` steps of constant torques. This can run at every step, and so avoids arrays of times."""
        steps, span = self._begin_plan(most), self._span
        start, step = span.start, span.step
        ends = [start + step * (number + 1) for number in steps]
        if steps.stop == span.steps:
            ends[-1] = span.end
        torques = np.minimum(np.maximum(torques, self._lowest_efforts), self._effort_limits)
        commands = self.backend.commands(torques[None], span.step)
        commands = commands.repeat(len(ends), axis=0) if isinstance(commands, np.ndarray) else [*commands] * len(ends)
        self._plan = _Plan(commands, ends, [torques] * len(ends), [], _NO_PLAN.starts)

    def _plan_steps(self, signal: Piece | ShiftedSignal, origin: float, most: int) -> None:
        """Plan up to `most` steps of the present span, in which the drives follow a signal that began at `origin`."""
        steps, span = self._begin_plan(most), self._span
        times = span.start + span.step * np.arange(steps.start, steps.stop + 1)
        if steps.stop == span.steps:
            times[-1] = span.end
        starts, limits = times[:-1], list[LimitReached]()
        if not self._position_limits:
            rows = self._torques(signal, starts - origin)
        elif self._is_mixed:
            prescribed = self._modes.is_prescribed
            rows = self._torques(signal, starts - origin)
            targets = signal.at(starts + span.step - origin)[:, prescribed]
            rows[:, prescribed], limits = self._position_limits.apply(
                targets, self._last_targets[prescribed], span.step
            )
        else:
            targets = signal.at(starts + span.step - origin)
            rows, limits = self._position_limits.apply(targets, self._last_targets, span.step)
        self._plan = _Plan(self.backend.commands(rows, span.step), times[1:].tolist(), rows, limits, starts)

    def _torques(self, signal: Piece | ShiftedSignal, elapsed: Array) -> Array:
        """The signal at those times, within the effort limits."""
        rows = signal.at(elapsed)
        return rows.clip(self._lowest_efforts, self._effort_limits) if rows.size else rows

    def _end_plan(self) -> None:
        """Drop the steps of the plan that have not been taken."""
        if self._cursor:
            self._log_limits()
            self._last_targets = self._plan.signal[self._cursor - 1]
            self._steps_done += self._cursor
        self._plan, self._cursor = _NO_PLAN, 0

    def _log_limits(self) -> None:
        for row, joint in self._plan.limits:
            if row < self._cursor:
                self.log.add("limit", joint, self._plan.starts[row])

    def retune(self, old: Drive, new: Drive) -> None:
        """Pass smoothly from one drive to another of the same kind, which has other parameters."""
        running = self._tuned_gait or RetimedGait(old.gait)
        self._tuned_gait = running.followed_by(new.gait, self.time, self._modes.is_velocity)
        if self._controller:
            self._controller.law = retuned(self._controller.law, old, new, self._tuned_gait)
        else:
            self._end_plan()

    def trajectory(self) -> Trajectory:
        """The run up to the recorder's last flush."""
        self._log_limits()
        run = self.recorder.trajectory(self.signals)
        more = actuator_channels(run)
        if self._suite.active:
            more |= self._suite.channels(run.time)
        return with_sampling_remarks(replace(run, channels={**run.channels, **more})) if more else run
