"""A Gymnasium environment whose actions drive the joints of any scenario."""

import copy
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from linkwright.controllers.state import State
from linkwright.core.arrays import Array, Vector
from linkwright.core.errors import InputError, SimulationError, unknown
from linkwright.core.files import Attachments
from linkwright.gym.actions import Actions, action_kinds, command_range, control_rate, with_external_controller
from linkwright.gym.observations import DEFAULT_OBSERVATIONS, Observer, observers_of
from linkwright.gym.randomization import Randomization, Ranges, noise_seeds
from linkwright.gym.termination import Condition, EpisodeSimulator, checked_conditions, is_terminal
from linkwright.robots.description import Robot
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import apply_overrides, given_keys
from linkwright.scenario.resolved import resolve
from linkwright.sim import Simulator
from linkwright.trajectory import Trajectory

if TYPE_CHECKING:
    from linkwright.viewer.displays.pybullet.camera import Camera

_OBSERVATION_BOUND = 1e9
_IMAGE_SIZE = (480, 360)
_EPISODE_OVER = "the episode is over"
_REBUILT_IN_COPIES = ("_observers", "_simulator", "_state", "_camera")
"""The attributes of an `Env` that a copy makes afresh."""


def _progress_along_x(before: State, command: Array, after: State) -> float:
    return float(after.xyz[0] - before.xyz[0])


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
        return cls(scenario.name, given_keys(scenario), scenario.origin.robots, files, scenario.assumptions)

    def restored(self) -> Scenario:
        settings = apply_overrides(self.keys, {})
        return resolve(self.name, settings, *self.robots, self.files, self.assumptions)


class Env(gymnasium.Env[Any, Any]):
    """A Gymnasium environment that runs a scenario in the physics engine, with actions in place of its controller.

    An action has one number from −1 to 1 for each of `joints`. An observation is a dictionary of arrays. An episode is
    truncated at the scenario's duration. The driven joints, their limits, and the sensor noise and delay are taken
    from the scenario's controller.

    `copy.copy`, `copy.deepcopy` and `pickle` give an independent environment in the same state, by replaying the
    episode so far in a simulator of its own.

    Args:
        scenario: A `Scenario`, or a built-in name or a path as for `linkwright.load`.
        action: With "torque", a command is each joint's torque or force, and with "velocity" its speed. With
            "position", it is the reference of the scenario's servo. If there is no servo, the joint ramps toward it, at
            up to its speed limit or else 5 rad/s. A list, or a dictionary by joint name, gives each joint its own.
        scale: The command that an action of 1 stands for, as one number or one for each joint: N·m or N for torques,
            rad/s or m/s for speeds, and rad or m from the scenario's start for positions. For torques the default is
            the effort limit or, without one, what gives 10 rad/s². For speeds it is the speed limit, or else 5. For
            positions it is the distance to the further limit, up to π/2.
        rate: The number of actions in a simulated second.
        observations: The names of built-in observations, or a dictionary of your own functions of the `State`. The
            built-in ones are "time"; "positions" and "speeds" of all moving joints; the root link's "xyz", "rotation"
            (its matrix, row by row), "velocity" and "angular_velocity" in world axes; and "body_velocity", which is
            both velocities in the root's own axes. "sensors.NAME" is the reading of one of the scenario's sensors. The
            default is "positions", "speeds", "rotation" and "body_velocity".
        reward: A function of the state before a step, the command in SI units, and the state after it. The default is
            the root link's progress along world x, in m.
        terminate: What ends an episode early: "fall" for the run's `fall` event, a function of the state after a step,
            or a list of those. By default nothing does.
        randomize: A (low, high) range for each dotted scenario key, such as `{"links.shin.mass": (0.4, 0.7)}`. Each
            reset draws from it uniformly. For a key that holds a list, both ends are lists. A key that takes whole
            numbers, such as "world.terrain.seed", gets those, with both ends included.
        render_mode: "rgb_array" to have `render` return images.

    Raises:
        InputError: An argument or the scenario is wrong, or the robot has no moving joint.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 50}  # type: ignore[misc]
    """Gymnasium's description of the rendering. For an instance, "render_fps" is its `rate`."""
    scenario: Scenario
    """The scenario of the present episode, with the drawn values, and an external controller in place of its own."""
    joints: tuple[str, ...]
    """The names of the driven joints, in the order of an action's entries."""

    def __init__(
        self,
        scenario: str | os.PathLike[str] | Scenario,
        *,
        action: Actions = "torque",
        scale: float | Vector | None = None,
        rate: float = 50,
        observations: str | Sequence[str] | Mapping[str, Observer] = DEFAULT_OBSERVATIONS,
        reward: Callable[[State, Array, State], float | np.floating] = _progress_along_x,
        terminate: Condition | Sequence[Condition] = (),
        randomize: Ranges | None = None,
        render_mode: Literal["rgb_array"] | None = None,
    ) -> None:
        observed = [observations] if isinstance(observations, str) else observations
        if scale is not None and not np.isfinite(scale).all():
            raise InputError(f"scale: got {scale}; give finite numbers")
        if render_mode and render_mode != "rgb_array":
            raise InputError(unknown("render_mode", render_mode, ["rgb_array"]))
        if not 0 < rate < math.inf:
            raise InputError(f"rate: is {rate}; give the number of actions in a second")

        original = load(scenario)
        self._observations = observed if isinstance(observed, Mapping) else tuple(observed)
        self._observers = observers_of(self._observations, original)
        self._reward = reward
        self._terminate = checked_conditions(terminate, original)
        self._randomization = Randomization(randomize or {}, original)
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": rate}  # type: ignore[misc]

        self._base_scenario = with_external_controller(original, action_kinds(original, action), rate)
        self.scenario = self._base_scenario
        self.joints = self._base_scenario.drive.joints
        self._periods_per_action = round(control_rate(self._base_scenario) / rate)
        self._command_range = command_range(self._base_scenario, scale)
        self._simulator: EpisodeSimulator | None = None
        self._camera: Camera | None = None

        self.action_space = spaces.Box(-1, 1, (len(self.joints),), np.float32)
        observation, _ = self.reset()
        self.observation_space = spaces.Dict(
            {
                name: spaces.Box(-_OBSERVATION_BOUND, _OBSERVATION_BOUND, values.shape, np.float64)
                for name, values in observation.items()
            }
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """Start a new episode.

        Args:
            seed: Seeds the draws of `randomize` and the sensor noise. With None, the random sequence continues.
            options: Overrides of dotted scenario keys for this episode, as for `linkwright.load`. They take precedence
                over the drawn values.

        Returns:
            The first observation, and a dictionary whose "drawn" holds the value drawn for each key of `randomize`.

        Raises:
            InputError: An override or a drawn value is not valid.
        """
        super().reset(seed=seed)
        drawn = self._randomization.draw(self.np_random)
        overrides = noise_seeds(self._base_scenario, self.np_random) | drawn | (options or {})
        self.close()
        self.scenario = load(self._base_scenario, overrides)
        self._simulator = EpisodeSimulator(self.scenario)
        self._state = self._simulator.state
        self._why_stopped: str | None = None
        return self._observe(), {"drawn": drawn}

    def _observe(self) -> dict[str, Array]:
        return {name: np.array(read(self._state), dtype=float, ndmin=1) for name, read in self._observers.items()}

    def step(self, action: ArrayLike) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        """Apply an action for 1 / `rate` seconds.

        Args:
            action: One number from −1 to 1 for each of `joints`, as a list, a tuple or an array. Larger ones are
                clipped.

        Returns:
            The observation, the reward, whether the episode terminated, whether it reached the scenario's duration,
            and a dictionary. That is empty unless the run diverged or failed: the episode then terminates with a
            reward of 0, and the dictionary's "error" gives the reason.

        Raises:
            InputError: The action is not one finite number for each joint, or `reset` is needed because the episode
                reached its duration or failed, or the environment was closed.
        """
        simulator = self._simulator
        action = np.asarray(action, dtype=float)
        if simulator is None or self._why_stopped:
            raise InputError(f"step: {self._why_stopped or _EPISODE_OVER}; call reset")
        if action.shape != self._command_range.scale.shape or not math.isfinite(sum(action.tolist())):
            raise InputError(f"action: got {action}; give one finite number for each of {', '.join(self.joints)}")
        before = self._state
        command = self._command_range.command(action)
        try:
            self._hold(simulator, command)
        except SimulationError as error:
            self._why_stopped = _EPISODE_OVER
            return self._observe(), 0.0, True, False, {"error": str(error)}
        reward = float(self._reward(before, command, self._state))
        return self._observe(), reward, is_terminal(self._terminate, simulator, self._state), simulator.finished, {}

    def _hold(self, simulator: Simulator, command: Array) -> None:
        """Hold a command for the time of one action, which is several control periods for a servo."""
        for _ in range(self._periods_per_action):
            simulator.step(command)
            self._state = simulator.state
            if simulator.finished:
                self._why_stopped = _EPISODE_OVER
                return

    def trajectory(self) -> Trajectory:
        """Return the episode so far, to save, analyse or render.

        Raises:
            InputError: The environment is closed.
        """
        if not self._simulator:
            raise InputError("trajectory: the environment is closed; call reset")
        return self._simulator.trajectory()

    def render(self) -> NDArray[np.uint8] | None:
        """Draw the robot as it is now.

        Returns:
            An RGB image of shape (360, 480, 3), or None if there is no `render_mode`.

        Raises:
            InputError: There is a `render_mode`, and the environment is closed.
        """
        from linkwright.viewer.displays.pybullet.camera import Camera
        from linkwright.viewer.moment import free_objects_at

        if not self.render_mode:
            return None
        run = self.trajectory()
        states = run.posture
        if self._camera is None:
            self._camera = Camera(self.scenario, states[:1], _IMAGE_SIZE)
        return np.array(self._camera(self._state.time, states[-1], free_objects_at(run, -1)))

    def close(self) -> None:
        """Release the engine's world. Closing twice does no harm, and `reset` opens a new world."""
        if self._simulator:
            self._simulator.close()
        self._simulator = None
        self._camera = None

    def __getstate__(self) -> dict[str, Any]:
        """Return what a copy needs, with a snapshot in place of the simulator."""
        attributes = {name: value for name, value in vars(self).items() if name not in _REBUILT_IN_COPIES}
        return attributes | {
            "_base_scenario": _StoredScenario.of(self._base_scenario),
            "scenario": _StoredScenario.of(self.scenario),
            "_snapshot": self._simulator.snapshot() if self._simulator else None,
            "_np_random": copy.deepcopy(self._np_random),  # or a shallow copy would use up the original's numbers
        }

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Rebuild the scenarios, and replay the episode in a new simulator."""
        vars(self).update(attributes)
        self._base_scenario = attributes["_base_scenario"].restored()
        self.scenario = attributes["scenario"].restored()
        self._observers = observers_of(self._observations, self._base_scenario)
        self._simulator = None
        self._camera = None
        snapshot = vars(self).pop("_snapshot")
        if snapshot is None:  # the original was closed
            return
        self._simulator = EpisodeSimulator(self.scenario)
        try:
            self._simulator.restore(snapshot)
        except InputError:
            self.close()
            self._why_stopped = "this copy did not reach the original's state, as can happen on another machine"
        else:
            self._state = self._simulator.state
