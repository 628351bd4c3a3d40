"""How the numeric parameters of a robot's equations depend on its xacro arguments.

This is the only map that the gait optimiser differentiates by finite differences.
"""

from collections.abc import Sequence

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.elements import Drag
from linkwright.mechanics.model import Model, model_of
from linkwright.scenario import Scenario, load


def argument_value(scenario: Scenario, name: str) -> float:
    """Return the value of a numeric xacro argument. An unknown or non-numeric one raises `InputError`."""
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
    """Return the scenario with the named xacro arguments set to `values`."""
    changed = dict(zip(names, values.tolist(), strict=True))
    return load(scenario, {"parameters": scenario.settings.parameters | changed})


def total_length(scenario: Scenario) -> float:
    """Return the summed length of the robot's drag segments in m, or 1 m if it has none."""
    return sum(tag.length for tag in scenario.robot.tagged(Drag)) or 1.0


class ParameterMap:
    """A local approximation of the model's parameters as functions of some xacro arguments.

    It is quadratic in each argument around `centre`, without cross terms. Its last output is the `total_length`.
    """

    def __init__(self, scenario: Scenario, names: Sequence[str], centre: Array) -> None:
        self.centre = centre
        """The values of the arguments at which the approximation is exact."""
        self.scenario = with_arguments(scenario, names, centre) if names else scenario
        """The scenario with those values."""
        model, self._at_centre = _model_parameters(self.scenario)
        self._first_derivatives = np.zeros((len(names), len(self._at_centre)))
        self._second_derivatives = np.zeros_like(self._first_derivatives)
        for row, step in enumerate(1e-3 * np.abs(centre)):
            offset = step * np.eye(len(names))[row]
            changed_above = with_arguments(scenario, names, centre + offset)
            model_above, above = _model_parameters(changed_above)
            model_below, below = _model_parameters(with_arguments(scenario, names, centre - offset))
            has_same_equations = bool(step) and model_above is model_below is model
            require_smooth_parameter(names[row], centre[row], has_same_equations, self.scenario, changed_above)
            self._first_derivatives[row] = (above - below) / (2 * step)
            self._second_derivatives[row] = (above + below - 2 * self._at_centre) / step**2

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """Return the outputs at the given arguments, and their derivatives, shape (arguments, outputs)."""
        change = values - self.centre
        outputs = self._at_centre + change @ self._first_derivatives + change**2 @ self._second_derivatives / 2
        derivatives = self._first_derivatives + change[:, None] * self._second_derivatives
        return outputs, derivatives


def require_smooth_parameter(
    name: str, value: float, has_same_equations: bool, scenario: Scenario, changed: Scenario
) -> None:
    """Refuse a free parameter unless a small step from its `value` changes only numbers in the same equations.

    `scenario` is at that value, and `changed` is after the step.
    """
    if not has_same_equations:
        raise InputError(
            f"free: '{name}' changes the form of the equations near {value:g}; "
            "free only lengths, masses and coefficients, in a range without 0"
        )
    modes, others = scenario.drive.shape_modes, changed.drive.shape_modes
    if modes and others and not np.allclose(modes.patterns, others.patterns, rtol=0, atol=1e-12):
        raise InputError(
            f"free: '{name}' changes the patterns of controller.modes; give those as a matrix, or vary it with a sweep"
        )


def _model_parameters(scenario: Scenario) -> tuple[Model, Array]:
    """The symbolic model, and the values of its parameters followed by the total length."""
    model, values = model_of(scenario.plant)
    return model, np.r_[values.clip(max=1e30), total_length(scenario)]
