"""How the numbers in a robot's equations depend on its xacro arguments. This is the one map that is differenced."""

from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.dynamics.model import Model, model_of
from linkwright.elements import Drag
from linkwright.scenario import Scenario, load


def argument(scenario: Scenario, name: str) -> float:
    """The value that a numeric xacro argument has."""
    arguments = dict(scenario.robot.arguments)
    if name not in arguments:
        raise InputError(f"{scenario.name}: {unknown('parameter', name, arguments)}")
    try:
        return float(arguments[name])
    except ValueError:
        raise InputError(
            f"{scenario.name}: parameter '{name}' is '{arguments[name]}'; choose one that is a number"
        ) from None


def with_arguments(scenario: Scenario, names: Sequence[str], values: Array) -> Scenario:
    return load(scenario, {"parameters": scenario.settings.parameters | dict(zip(names, values.tolist(), strict=True))})


def total_length(scenario: Scenario) -> float:
    """Of the drag segments, or a metre if there are none."""
    return sum(tag.length for tag in scenario.robot.tagged(Drag)) or 1.0


class Design:
    """The numbers, followed by the total length, to second order in each argument around `centre`."""

    def __init__(self, scenario: Scenario, names: Sequence[str], centre: Array) -> None:
        self.centre, self.scenario = centre, with_arguments(scenario, names, centre)
        model, self._middle = _numbers(self.scenario)
        self._slopes, self._bends = np.zeros((2, len(names), len(self._middle)))
        for row, step in enumerate(1e-3 * np.abs(centre)):
            sides = [
                _numbers(with_arguments(scenario, names, centre + s * np.eye(len(names))[row])) for s in (step, -step)
            ]
            if not step or any(other is not model for other, _ in sides):
                raise InputError(
                    f"free: '{names[row]}' changes the form of the equations near {centre[row]:g}; "
                    "free only lengths, masses and coefficients, away from 0"
                )
            high, low = (numbers for _, numbers in sides)
            self._slopes[row], self._bends[row] = (high - low) / (2 * step), (high + low - 2 * self._middle) / step**2

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """The numbers, and a row of their slopes for each argument."""
        change = values - self.centre
        return self._middle + change @ self._slopes + change**2 @ self._bends / 2, self._slopes + change[
            :, None
        ] * self._bends


def _numbers(scenario: Scenario) -> tuple[Model, Array]:
    model, values = model_of(scenario.plant)
    return model, np.r_[values.clip(max=1e30), total_length(scenario)]
