"""Collects raw readings, and turns them into a trajectory a batch at a time."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import to_quaternion
from linkwright.robots.kinematics import RobotState
from linkwright.sim.backends.pybullet.effect import Effect, Steps
from linkwright.sim.backends.pybullet.motors import Motors
from linkwright.sim.backends.pybullet.world import Reading, World
from linkwright.sim.stability import stable_step
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog
from linkwright.trajectory.record import ARRAYS

_RUNAWAY = 1e6  # m/s or rad/s


class _Batch(NamedTuple):
    """What is recorded of some steps, by the name of the array."""

    samples: dict[str, Array]
    end: dict[str, Array]
    """The sample after the last step, which is recorded if the run ends there."""


class Recorder:
    """Events are looked for at every step, but only one step in `every` is kept.

    A sample's forces are those of the step that starts at it; the last sample repeats the ones before.
    """

    def __init__(self, world: World, motors: Motors, effects: Sequence[Effect], log: EventLog, every: int) -> None:
        self.world, self.motors, self.effects, self.log, self.every = world, motors, effects, log, every
        self.readings: list[Reading] = [world.read()]
        self.times = [0.0]
        self._done = 0
        self._saturated_so_far: set[str] = set()
        self._digesting = False
        self.latest = {"efforts": np.zeros((1, len(world.joints)))}
        """The efforts and channels of the last step that was flushed, as one row."""
        self._batches = [_Batch({}, _states(np.zeros(1), world.decode(self.readings)[0]) | self.latest)]

    def posture(self) -> RobotState:
        """The latest reading."""
        if not sum(map(abs, self.readings[-1])) < _RUNAWAY:
            self.flush()
        return self.world.posture(self.readings[-1])

    def flush(self) -> None:
        """Digest the steps since the last call. If the run diverged, keep those before it did, and raise."""
        times, (postures, measured) = np.array(self.times), self.world.decode(self.readings)
        speeds = np.hstack([postures.speeds, postures.root.velocity, postures.root.angular_velocity])
        runaways = np.argwhere(~(np.abs(speeds) < _RUNAWAY))
        sound = runaways[0, 0] if len(runaways) else len(times)
        if sound > 1:
            self._digest(times[:sound], postures[:sound], measured[:sound])
        if len(runaways):
            del self.readings[1:], self.times[1:]
            names = [f"joint '{name}'" for name in self.world.robot.joint_names] + ["the base"] * 6
            raise SimulationError(
                f"the engine diverged at t = {times[sound]:.6g} s in {names[runaways[0, 1]]}; "
                "shorten engine.time_step, or lower the torques or gains"
            )

    def salvage(self) -> Trajectory:
        """The run so far, after Ctrl-C has stopped it at any line."""
        if not self._digesting:
            del self.readings[len(self.times) :]
            with suppress(SimulationError):
                self.flush()
        return self.trajectory()

    def _digest(self, times: Array, postures: RobotState, measured: Array) -> None:
        self._digesting = True
        steps = Steps(times[:-1], postures[:-1], postures[1:])
        forces = {"efforts": self.motors.efforts(measured[1:], steps.after.speeds)}
        for effect in self.effects:
            forces |= effect.digest(steps, self.log)
        joints = steps.after.positions, steps.after.speeds, forces["efforts"]
        self.log.add_joint_limits(self.world.robot, self.motors.drive.joints, times[1:], *joints)
        self._log_instability()
        rows = slice(-self._done % self.every, len(steps.times), self.every)
        samples = _states(times[rows], postures[rows]) | {name: values[rows] for name, values in forces.items()}
        self.latest = {name: values[-1:].copy() for name, values in forces.items()}
        end = {name: values.copy() for name, values in _states(times[-1:], postures[-1:]).items()} | self.latest
        self._batches.append(_Batch({name: values.copy() for name, values in samples.items() if len(values)}, end))
        self._batches[-2].end.clear()
        if not self._batches[-2].samples:
            del self._batches[-2]
        self._done += len(steps.times)
        del self.readings[: len(steps.times)], self.times[: len(steps.times)]
        self._digesting = False

    def _log_instability(self) -> None:
        """The step was chosen for joints that follow their gait, and can be too long for those that cannot."""
        scenario = self.world.scenario
        for event in self.log.events if scenario.drive.prescribed else ():
            if event.kind == "saturation" and event.name not in self._saturated_so_far:
                self._saturated_so_far.add(event.name)
                if self.world.step > 2 * stable_step(scenario, self._saturated_so_far):
                    self.log.add("unstable", event.name, event.time)

    def trajectory(self) -> Trajectory:
        """Everything flushed so far."""
        end = self._batches[-1].end
        parts = [batch.samples for batch in self._batches if batch.samples]
        arrays = {name: np.concatenate([*(part[name] for part in parts), last]) for name, last in end.items()}
        samples = {name: values[:-1] for name, values in arrays.items()} if parts else {}
        self._batches = [_Batch(samples, end)]
        columns = {name: arrays.pop(name) for name in ARRAYS}
        return Trajectory(self.world.scenario, "engine", **columns, channels=arrays, events=self.log.events)


def _states(times: Array, postures: RobotState) -> dict[str, Array]:
    root = postures.root
    quaternion = to_quaternion(root.rotation) if len(times) else np.zeros((0, 4))
    values = times, root.xyz, quaternion, root.velocity, root.angular_velocity, postures.positions, postures.speeds
    return dict(zip(ARRAYS, values, strict=False))
