"""Any scenario as a Gymnasium environment."""

import copy
import math
import os
from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any, ClassVar, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, unknown
from linkwright.core.files import Attachments
from linkwright.core.rotations import rotate_inverse
from linkwright.gym.actions import command_range, driven_by, sampling_of
from linkwright.robots.description import Robot
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import keys_of, overridden
from linkwright.scenario.resolved import resolve
from linkwright.sim import Simulator
from linkwright.trajectory import Trajectory

Sensor = Callable[[State], ArrayLike]
SENSORS: dict[str, Sensor] = {
    "time": lambda state: [state.time],
    "positions": lambda state: state.posture.positions,
    "speeds": lambda state: state.posture.speeds,
    "xyz": lambda state: state.xyz,
    "rotation": lambda state: state.posture.root.rotation.ravel(),
    "velocity": lambda state: state.velocity,
    "angular_velocity": lambda state: state.angular_velocity,
    "body_velocity": lambda state: rotate_inverse(
        state.posture.root.rotation, [state.velocity, state.angular_velocity]
    ).ravel(),
}
_LARGEST = 1e9
_EPISODE_OVER = "the episode is over"
_REBUILT = ("_sensors", "_simulator", "_state", "_camera")
"""The attributes of an `Env` that a copy makes afresh."""


def progress(before: State, command: Array, after: State) -> float:
    return float(after.xyz[0] - before.xyz[0])


def _never(state: State) -> bool:
    return False


def _sensors_of(observations: Sequence[str] | Mapping[str, Sensor]) -> Mapping[str, Sensor]:
    return observations if isinstance(observations, Mapping) else {name: SENSORS[name] for name in observations}


class _StoredScenario(NamedTuple):
    """An environment's scenario as values that can be pickled."""

    name: str
    keys: dict[str, Any]
    robots: tuple[Robot, Robot]
    files: Attachments
    assumptions: tuple[str, ...]

    @classmethod
    def of(cls, scenario: Scenario) -> "_StoredScenario":
        files = Attachments(scenario.origin.folder, dict(scenario.files))
        return cls(scenario.name, keys_of(scenario), scenario.origin.robots, files, scenario.assumptions)

    def restored(self) -> Scenario:
        settings = overridden(self.keys, {})
        return resolve(self.name, settings, *self.robots, self.files, self.assumptions)


class Env(gymnasium.Env[Any, Any]):
    """An action has one number from −1 to 1 for each driven joint. An episode lasts the scenario's duration.

    A copy, or an unpickled environment, replays the episode so far in a PyBullet world of its own.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 50}  # type: ignore[misc]

    def __init__(
        self,
        scenario: str | os.PathLike[str] | Scenario,
        *,
        action: str = "torque",
        scale: float | Sequence[float] | None = None,
        rate: float = 50,
        observations: Sequence[str] | Mapping[str, Sensor] = ("positions", "speeds", "rotation", "body_velocity"),
        reward: Callable[[State, Array, State], float] = progress,
        terminate: Callable[[State], bool] = _never,
        randomize: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
        render_mode: str | None = None,
    ) -> None:
        observations = [observations] if isinstance(observations, str) else observations
        for key, ends in (randomize or {}).items():
            if not (isinstance(ends, Sized) and len(ends) == 2 and np.all(np.less_equal(*ends))):
                raise InputError(f"randomize: {key}: got {ends}; give (low, high)")
        if scale is not None and not np.isfinite(scale).all():
            raise InputError(f"scale: got {scale}; give finite numbers")
        for key, given, known in (
            ("action", action, ["torque", "position"]),
            ("render_mode", render_mode or "rgb_array", ["rgb_array"]),
            *(("observation", name, SENSORS) for name in observations if not isinstance(observations, Mapping)),
        ):
            if given not in known:
                raise InputError(unknown(key, given, known))
        if not 0 < rate < math.inf:
            raise InputError(f"rate: is {rate}; give the number of actions in a second")
        self._sensors = _sensors_of(observations)
        self._observations = observations if isinstance(observations, Mapping) else tuple(observations)
        self._reward, self._terminate, self._randomize = reward, terminate, randomize or {}
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": rate}  # type: ignore[misc]
        self.scenario = self._base = driven_by(load(scenario), action, rate)
        self.joints, self._repeats = self._base.drive.joints, round(sampling_of(self._base).rate / rate)
        self._middle, self._half, *self._ends = command_range(self._base, action, scale)
        self._simulator: Simulator | None = None
        self._camera: Any = None
        self.action_space = spaces.Box(-1, 1, (len(self.joints),), np.float32)
        seen = self.reset()[0].items()
        self.observation_space = spaces.Dict({n: spaces.Box(-_LARGEST, _LARGEST, v.shape, np.float64) for n, v in seen})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """`options` are overrides for this episode."""
        super().reset(seed=seed)
        drawn = {key: np.asarray(self.np_random.uniform(*ends)).tolist() for key, ends in self._randomize.items()}  # type: ignore[arg-type]
        overrides = {"controller.seed": int(self.np_random.integers(2**31))} | drawn | (options or {})
        self.close()
        self.scenario = load(self._base, overrides)
        self._simulator = Simulator(self.scenario)
        self._state = self._simulator.state
        self._why_stopped: str | None = None
        return self._observe(), {"drawn": drawn}

    def _observe(self) -> dict[str, Array]:
        return {name: np.array(sensor(self._state), dtype=float, ndmin=1) for name, sensor in self._sensors.items()}

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        """A run that diverges ends its episode, with the reason in `info["error"]`."""
        simulator = self._simulator
        action = np.asarray(action, dtype=float)
        if simulator is None or self._why_stopped:
            raise InputError(f"step: {self._why_stopped or _EPISODE_OVER}; call reset")
        if action.shape != self._half.shape or not math.isfinite(action.sum()):
            raise InputError(f"action: got {action}; give one finite number for each of {', '.join(self.joints)}")
        before = self._state
        command = (self._middle + self._half * action.clip(-1, 1)).clip(*self._ends)
        try:
            self._hold(simulator, command)
        except SimulationError as error:
            self._why_stopped = _EPISODE_OVER
            return self._observe(), 0.0, True, False, {"error": str(error)}
        reward = float(self._reward(before, command, self._state))
        return self._observe(), reward, bool(self._terminate(self._state)), simulator.finished, {}

    def _hold(self, simulator: Simulator, command: Array) -> None:
        """Hold a command for the time of one action, which is several control periods for a servo."""
        for _ in range(self._repeats):
            simulator.step(command)
            self._state = simulator.state
            if simulator.finished:
                self._why_stopped = _EPISODE_OVER
                return

    def trajectory(self) -> Trajectory:
        """The episode so far."""
        if not self._simulator:
            raise InputError("trajectory: the environment is closed; call reset")
        return self._simulator.trajectory()

    def render(self) -> Any:
        from linkwright.viewer.displays.pybullet.camera import Camera

        if self.render_mode:
            postures = self.trajectory().posture
            self._camera = self._camera or Camera(self.scenario, postures[:1], (480, 360))
            return np.array(self._camera(self._state.time, postures[-1]))

    def close(self) -> None:
        if self._simulator:
            self._simulator.close()
        self._simulator = None
        self._camera = None

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        return attributes | {
            "_base": _StoredScenario.of(self._base),
            "scenario": _StoredScenario.of(self.scenario),
            "_snapshot": self._simulator.snapshot() if self._simulator else None,
            "_np_random": copy.deepcopy(self._np_random),  # or a shallow copy would use up the original's numbers
        }

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._sensors = _sensors_of(self._observations)
        self._base = attributes["_base"].restored()
        self.scenario = attributes["scenario"].restored()
        self._simulator = None
        self._camera = None
        snapshot = vars(self).pop("_snapshot")
        if snapshot is None:  # the original was closed
            return
        self._simulator = Simulator(self.scenario)
        try:
            self._simulator.restore(snapshot)
        except InputError:
            self.close()
            self._why_stopped = "this copy did not reach the original's state, as can happen on another machine"
        else:
            self._state = self._simulator.state
