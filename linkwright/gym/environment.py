"""Any scenario as a Gymnasium environment."""

import copy
import math
import os
import weakref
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
from linkwright.robots.kinematics import RobotState
from linkwright.scenario import Scenario, load
from linkwright.scenario.grid import Span
from linkwright.scenario.loading import keys_of, overridden
from linkwright.scenario.resolved import resolve
from linkwright.sim.session import Session
from linkwright.sim.stability import stable_grid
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
_REBUILT = ("_sensors", "_held", "_session", "_close_session", "_spans", "_span", "_state", "_camera")
"""The attributes of an `Env` that a copy makes afresh."""


def progress(before: State, command: Array, after: State) -> float:
    return float(after.xyz[0] - before.xyz[0])


def _never(state: State) -> bool:
    return False


def _sensors_of(observations: Sequence[str] | Mapping[str, Sensor]) -> Mapping[str, Sensor]:
    return observations if isinstance(observations, Mapping) else {name: SENSORS[name] for name in observations}


def _numbers(posture: RobotState) -> Array:
    return np.concatenate([*map(np.ravel, vars(posture.root).values()), posture.positions, posture.speeds])


def _close_world(session: Session) -> None:
    session.world.close()


class _HeldCommand:
    """The latest action in SI units. The scenario's controller reads it here, and so keeps no `Env` alive."""

    value: Array

    def __call__(self) -> Array:
        return self.value


class _StoredScenario(NamedTuple):
    """An environment's scenario as values that can be pickled: all but the function that feeds it the actions."""

    name: str
    keys: dict[str, Any]
    robots: tuple[Robot, Robot]
    files: Attachments
    assumptions: tuple[str, ...]

    @classmethod
    def of(cls, scenario: Scenario) -> "_StoredScenario":
        keys = keys_of(scenario)
        del keys["controller"]["function"]
        files = Attachments(scenario.origin.folder, dict(scenario.files))
        return cls(scenario.name, keys, scenario.origin.robots, files, scenario.assumptions)

    def restored(self, held: _HeldCommand) -> Scenario:
        settings = overridden(self.keys, {"controller.function": lambda state: held()})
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
        self._held = _HeldCommand()
        self._reward, self._terminate, self._randomize = reward, terminate, randomize or {}
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": rate}  # type: ignore[misc]
        self.scenario = self._base = driven_by(load(scenario), action, rate, self._held)
        self.joints, self._repeats = self._base.drive.joints, round(sampling_of(self._base).rate / rate)
        self._middle, self._half, *self._ends = command_range(self._base, action, scale)
        self._session: Session | None = None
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
        self._begin_episode()
        return self._observe(), {"drawn": drawn}

    def _begin_episode(self) -> Session:
        grid = stable_grid(self.scenario)
        self._session = session = Session(grid)
        self._close_session = weakref.finalize(self, _close_world, session)  # also if the environment is dropped
        self._close_session.atexit = False
        self._spans = grid.spans()
        self._span: Span | None = next(self._spans)
        self._commands: list[Array] = []
        self._why_stopped = _EPISODE_OVER
        self._sense(session)
        return session

    def _sense(self, session: Session) -> None:
        assert session.pilot
        self._posture = session.recorder.posture()
        self._state = session.pilot.sense(session.recorder.times[-1], self._posture)

    def _observe(self) -> dict[str, Array]:
        return {name: np.array(sensor(self._state), dtype=float, ndmin=1) for name, sensor in self._sensors.items()}

    def step(self, action: Array) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        """A run that diverges ends its episode, with the reason in `info["error"]`."""
        session = self._session
        action = np.asarray(action, dtype=float)
        if not (session and self._span):
            raise InputError(f"step: {self._why_stopped}; call reset")
        if action.shape != self._half.shape or not math.isfinite(action.sum()):
            raise InputError(f"action: got {action}; give one finite number for each of {', '.join(self.joints)}")
        before = self._state
        command = (self._middle + self._half * action.clip(-1, 1)).clip(*self._ends)
        if error := self._advance(session, command.copy()):
            return self._observe(), 0.0, True, False, {"error": error}
        reward = float(self._reward(before, command, self._state))
        return self._observe(), reward, bool(self._terminate(self._state)), self._span is None, {}

    def _advance(self, session: Session, command: Array) -> str | None:
        """Hold a command for the time of one action. If the run fails, end the episode and return the reason."""
        assert session.pilot
        self._held.value = command
        self._commands.append(command)
        try:
            for _ in range(self._repeats):
                if self._span:
                    session.advance(self._span, session.pilot.act(self._state, self._posture))
                    self._span = next(self._spans, None)
                    self._sense(session)
        except SimulationError as error:
            self._span = None
            return str(error)
        return None

    def trajectory(self) -> Trajectory:
        """The episode so far."""
        if not self._session:
            raise InputError("trajectory: the environment is closed; call reset")
        self._session.recorder.flush()
        return self._session.recorder.trajectory()

    def render(self) -> Any:
        from linkwright.viewer.displays.pybullet.camera import Camera

        if self.render_mode:
            self._camera = self._camera or Camera(self.scenario, self.trajectory().posture[:1], (480, 360))
            return np.array(self._camera(self._state.time, self._posture))

    def close(self) -> None:
        if self._session:
            self._close_session()
        self._session = None
        self._camera = None

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        return attributes | {
            "_base": _StoredScenario.of(self._base),
            "scenario": _StoredScenario.of(self.scenario),
            "_commands": list(self._commands) if self._session else None,
            "_np_random": copy.deepcopy(self._np_random),  # or a shallow copy would use up the original's numbers
        }

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._sensors = _sensors_of(self._observations)
        self._held = _HeldCommand()
        self._base = attributes["_base"].restored(self._held)
        self.scenario = attributes["scenario"].restored(self._held)
        self._session = None
        self._camera = None
        if attributes["_commands"] is None:  # the original was closed
            return
        session = self._begin_episode()
        for command in attributes["_commands"]:
            self._advance(session, command)
        if not np.array_equal(_numbers(self._posture), _numbers(attributes["_posture"]), equal_nan=True):
            self.close()
            self._why_stopped = "this copy did not reach the original's state, as can happen on another machine"
