"""The observations that an environment knows by name."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.scenario import Scenario

Observer = Callable[[State], ArrayLike]
"""A function that computes one entry of the observation from the state."""

DEFAULT_OBSERVATIONS = ("positions", "speeds", "rotation", "body_velocity")


def _body_velocity(state: State) -> Array:
    """Return the root's linear and then angular velocity in its own axes, of shape (6,)."""
    root = state.posture.root
    return np.concatenate([root.velocity.dot(root.rotation), root.angular_velocity.dot(root.rotation)])


def _reading(sensor: str, state: State) -> Array:
    return state.sensors[sensor]


_BUILTIN: dict[str, Observer] = {
    "time": lambda state: [state.time],
    "positions": lambda state: state.posture.positions,
    "speeds": lambda state: state.posture.speeds,
    "xyz": lambda state: state.xyz,
    "rotation": lambda state: state.posture.root.rotation.ravel(),
    "velocity": lambda state: state.velocity,
    "angular_velocity": lambda state: state.angular_velocity,
    "body_velocity": _body_velocity,
}


def observers_of(observations: Sequence[str] | Mapping[str, Observer], scenario: Scenario) -> Mapping[str, Observer]:
    """Return the function behind each entry of the observation. An unknown name raises `InputError`."""
    if isinstance(observations, Mapping):
        return observations
    known = _BUILTIN | {f"sensors.{name}": partial(_reading, name) for name in scenario.settings.sensors}
    for name in observations:
        if name not in known:
            raise InputError(unknown("observation", name, known))
    return {name: known[name] for name in observations}
