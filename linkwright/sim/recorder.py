"""Collects raw readings, and turns them into a trajectory a batch at a time."""

from collections.abc import Sequence

import numpy as np

from linkwright.errors import SimulationError
from linkwright.robots.kinematics import Posture
from linkwright.robots.rotations import Array, to_quaternion
from linkwright.sim.effect import Effect, Steps
from linkwright.sim.motors import Motors
from linkwright.sim.world import World
from linkwright.trajectory import Trajectory
from linkwright.trajectory.events import EventLog
from linkwright.trajectory.record import ARRAYS

_RUNAWAY = 1e6  # m/s or rad/s
_STILL = 1e-9


class Recorder:
    """Events are looked for at every step, but only one step in `every` is kept.

    A sample's forces are those of the step that starts at it; the last sample repeats the ones before.
    """

    def __init__(self, world: World, motors: Motors, effects: Sequence[Effect], log: EventLog, every: int) -> None:
        self.world, self.motors, self.effects, self.log, self.every = world, motors, effects, log, every
        self.readings: list[tuple[float, ...]] = [world.read()]
        self.times = [0.0]
        self._done = 0
        self._kept: dict[str, list[Array]] = {}
        self.latest = {"efforts": np.zeros((1, len(world.joints)))}
        """The efforts and channels of the last step that was flushed, as one row."""

    def posture(self) -> Posture:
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

    def _digest(self, times: Array, postures: Posture, measured: Array) -> None:
        steps = Steps(times[:-1], postures[:-1], postures[1:])
        forces = {"efforts": self.motors.efforts(measured[1:], steps.after.speeds)}
        for effect in self.effects:
            forces |= effect.digest(steps, self.log)
        joints = steps.after.positions, steps.after.speeds, forces["efforts"]
        self.log.add_joint_limits(self.world.robot, self.motors.drive.joints, times[1:], *joints)
        self._log_stops(steps)
        rows = slice(-self._done % self.every, len(steps.times), self.every)
        for name, values in (_states(times[rows], postures[rows]) | {k: v[rows] for k, v in forces.items()}).items():
            if len(values):
                self._kept.setdefault(name, []).append(values.copy())
        self.latest = {name: values[-1:] for name, values in forces.items()}
        self._done += len(steps.times)
        del self.readings[: len(steps.times)], self.times[: len(steps.times)]

    def _log_stops(self, steps: Steps) -> None:
        """A joint that arrives exactly at a limit, or starts there, is held without ever passing it."""
        for joint, position, speed in zip(
            self.world.robot.moving, steps.after.positions.T, steps.after.speeds.T, strict=True
        ):
            if joint.name not in self.world.scenario.prescribed:
                held = ((position <= joint.lower) | (position >= joint.upper)) & (np.abs(speed) < _STILL)
                self.log.add_where("limit", joint.name, steps.times[:-1], held[:-1] & held[1:])

    def trajectory(self) -> Trajectory:
        """Everything flushed so far."""
        last = _states(np.array(self.times[:1]), self.world.decode(self.readings[:1])[0]) | self.latest
        arrays = {name: np.concatenate([*self._kept.pop(name, ()), values]) for name, values in last.items()}
        self._kept = {name: [values[:-1]] for name, values in arrays.items()}
        columns = {name: arrays.pop(name) for name in ARRAYS}
        return Trajectory(self.world.scenario, "engine", **columns, channels=arrays, events=self.log.events)


def _states(times: Array, postures: Posture) -> dict[str, Array]:
    root = postures.root
    quaternion = to_quaternion(root.rotation) if len(times) else np.zeros((0, 4))
    values = times, root.xyz, quaternion, root.velocity, root.angular_velocity, postures.positions, postures.speeds
    return dict(zip(ARRAYS, values, strict=False))
