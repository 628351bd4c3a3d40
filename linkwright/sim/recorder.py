"""Turns an engine's steps into a trajectory, a batch at a time."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.signals import SignalLog
from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.frames import Frame
from linkwright.core.rotations import to_quaternion
from linkwright.robots.kinematics import RobotState
from linkwright.scenario.grid import Grid
from linkwright.sim.backends.interface import DIVERGED_SPEED, Backend, Steps
from linkwright.sim.stability import stable_step
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog
from linkwright.trajectory.falls import FallDetector
from linkwright.trajectory.record import ARRAYS, OBJECT_CHANNELS
from linkwright.world.contacts import COLUMNS, Contacts, joined

_CONTACT_BYTES = 8 * COLUMNS


class _Batch(NamedTuple):
    """What is recorded of some steps, by the name of the array."""

    samples: dict[str, Array]
    end: dict[str, Array]
    """The sample after the last step, which is recorded if the run ends there."""


class Recorder:
    """Events are looked for at every step, but only one step in `grid.record_every` is kept.

    A sample's forces are those of the step that starts at it; the last sample repeats the ones before.

    Args:
        grid: The scenario and its steps.
        backend: The engine, which has been started.
        element_channels: Gives the channels that the engine does not record itself.
        log: Where events go.
    """

    def __init__(
        self, grid: Grid, backend: Backend, element_channels: Callable[[Steps], dict[str, Array]], log: EventLog
    ) -> None:
        self._scenario = grid.scenario
        self._robot = grid.scenario.engine_robot
        self._every = grid.record_every
        self._backend = backend
        self._element_channels = element_channels
        self._log = log
        self.driven = grid.scenario.drive.joints
        """The joints whose speed and effort limits are watched."""
        self.times = [0.0]
        """Of the states in the back end's history. Whoever takes a step appends its end."""
        self.latest = {"efforts": np.zeros((1, len(self._robot.moving)))}
        """The efforts and channels of the last step that was flushed, as one row."""
        self._falls = FallDetector(grid.scenario, self._robot)
        self._steps_recorded = 0
        self._saturated_so_far: set[str] = set()
        self._is_recording = False
        self._last_sound_state: RobotState | None = None
        """Set once the run has diverged."""
        start = _state_arrays(np.zeros(1), backend.history()) | _object_arrays(backend.object_history())
        self._batches = [_Batch({}, start | self.latest)]
        self._contact_count = 0
        self._contacts: list[Contacts] = []
        """Those of the samples so far, and last of all those of the run's end."""

    def state(self) -> RobotState:
        """The present state or, once a divergence has been reported, the last one before it."""
        if not self._backend.is_bounded():
            self.flush()
        return self._last_sound_state or self._backend.state()

    def flush(self) -> None:
        """Record the steps since the last call. If the run diverged, keep those before it did, and raise."""
        if self._last_sound_state or len(self.times) == 1:
            return
        times = np.array(self.times)
        states = self._backend.history()[: len(times)]
        objects = {name: rows[: len(times)] for name, rows in _object_arrays(self._backend.object_history()).items()}
        speeds = np.hstack([states.speeds, states.root.velocity, states.root.angular_velocity])
        if objects:
            speeds = np.hstack([speeds, np.abs(objects["objects.velocity"]).max(axis=2)])
        runaways = np.argwhere(~(np.abs(speeds) < DIVERGED_SPEED))
        sound = runaways[0, 0] if len(runaways) else len(times)
        if sound > 1:
            self._record(times[:sound], states[:sound], {name: rows[:sound] for name, rows in objects.items()})
        if len(runaways):
            del self.times[1:]
            self._last_sound_state = states[max(sound - 1, 0)]
            names = [f"joint '{name}'" for name in self._robot.joint_names] + ["the base"] * 6
            names += [f"object '{item.name}'" for item in self._scenario.environment.free_objects]
            raise SimulationError(
                f"the engine diverged at t = {times[sound]:.6g} s in {names[runaways[0, 1]]}; "
                "shorten engine.time_step, or lower the torques or gains"
            )
        if self._contact_count * _CONTACT_BYTES > limits.RECORDED_BYTES:
            raise SimulationError(
                f"at t = {times[-1]:.6g} s the recorded contacts passed the limit of "
                f"{limits.RECORDED_BYTES // limits.MB:,} MB; shorten the run, or raise engine.record_every"
            )

    def salvage(self) -> None:
        """Record what can be recorded, after an exception has stopped the run at any line."""
        if not self._is_recording:
            with suppress(SimulationError):
                self.flush()

    def _record(self, times: Array, states: RobotState, objects: dict[str, Array]) -> None:
        self._is_recording = True
        steps = Steps(self._robot, times[:-1], states[:-1], states[1:])
        forces = self._backend.record(steps) | self._element_channels(steps)
        after = steps.after
        self._log.add_joint_limits(
            self._robot, self.driven, times[1:], after.positions, after.speeds, forces["efforts"]
        )
        self._falls.watch(times, states.root.rotation, self._log)
        self._log_instability(times[-1] - times[-2])
        rows = slice(-self._steps_recorded % self._every, len(steps.times), self._every)
        samples = _state_arrays(times[rows], states[rows]) | {
            name: values[rows] for name, values in (forces | objects).items()
        }
        self.latest = {name: values[-1:].copy() for name, values in forces.items()}
        end = {name: values.copy() for name, values in _state_arrays(times[-1:], states[-1:]).items()} | self.latest
        end |= {name: values[-1:].copy() for name, values in objects.items()}
        self._keep_contacts(np.arange(len(steps.times)), rows, times)
        self._batches.append(_Batch({name: values.copy() for name, values in samples.items() if len(values)}, end))
        self._batches[-2].end.clear()
        if not self._batches[-2].samples:
            del self._batches[-2]
        self._steps_recorded += len(steps.times)
        del self.times[: len(steps.times)]
        self._is_recording = False

    def _keep_contacts(self, steps: NDArray[np.int_], sampled: slice, times: Array) -> None:
        if self._falls.has_carried_trunk and (of_shapes := self._backend.shape_contacts()):
            self._falls.watch_contacts(of_shapes, self._log)
        contacts = self._backend.recorded_contacts(steps[sampled], times[steps[sampled]])
        at_end = self._backend.recorded_contacts(steps[-1:], times[-1:])
        if contacts is not None and at_end is not None:
            self._contacts[-1:] = [contacts, at_end] if len(contacts) else [at_end]
            self._contact_count += len(contacts)

    def _log_instability(self, time_step: float) -> None:
        """The step was chosen for joints that follow their gait, and can be too long for those that cannot."""
        if not self._scenario.drive.prescribed:
            return
        for event in self._log.events:
            if event.kind == "saturation" and event.name not in self._saturated_so_far:
                self._saturated_so_far.add(event.name)
                if time_step > 2 * stable_step(self._scenario, self._saturated_so_far):
                    self._log.add("unstable", event.name, event.time)

    def trajectory(self, signals: SignalLog) -> Trajectory:
        """Everything flushed so far, with the `signals` that the controller has logged."""
        end = self._batches[-1].end
        parts = [batch.samples for batch in self._batches if batch.samples]
        arrays = {name: np.concatenate([*(part[name] for part in parts), last]) for name, last in end.items()}
        samples = {name: values[:-1] for name, values in arrays.items()} if parts else {}
        self._batches = [_Batch(samples, end)]
        columns: dict[str, Any] = {name: arrays.pop(name) for name in ARRAYS}
        channels = arrays | signals.channels(columns["time"], taken=arrays)
        contacts = joined(self._contacts, self._scenario.environment.bodies) if self._contacts else None
        events = self._log.events
        return Trajectory(self._scenario, "engine", **columns, channels=channels, events=events, _contacts=contacts)


def _state_arrays(times: Array, states: RobotState) -> dict[str, Array]:
    root = states.root
    return {
        "time": times,
        "xyz": root.xyz,
        "quaternion": to_quaternion(root.rotation) if len(times) else np.zeros((0, 4)),
        "velocity": root.velocity,
        "angular_velocity": root.angular_velocity,
        "positions": states.positions,
        "speeds": states.speeds,
    }


def _object_arrays(frames: Frame | None) -> dict[str, Array]:
    if frames is None:
        return {}
    quaternions = to_quaternion(frames.rotation.reshape(-1, 3, 3)).reshape(*frames.xyz.shape[:2], 4)
    return dict(zip(OBJECT_CHANNELS, (frames.xyz, quaternions, frames.velocity, frames.angular_velocity), strict=True))
