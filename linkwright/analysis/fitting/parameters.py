"""The numbers that a fit can estimate: xacro arguments by name, and scenario keys such as `links.NAME.mass`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linkwright.analysis.gaits.parameters import argument_value
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, errors_about, unknown
from linkwright.robots.description import Robot, moving_joint
from linkwright.robots.reading.overrides import INERTIA_ENTRIES
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import split_dotted_key, value_of

_IN_PLACE_OF_ZERO = 1e-3  # a zero would drop out of the equations
_NEAR_BOUND = 1e-3  # an estimate is at a bound if changing it by this fraction is refused


def initial_guess(scenario: Scenario, name: str) -> float:
    """Return a parameter's present value, or a small number if that is zero. A wrong name raises `InputError`."""
    if _is_argument(scenario, name):
        return argument_value(scenario, name) or _IN_PLACE_OF_ZERO
    with errors_about(f"{scenario.name}: parameter '{name}'"):
        value = _present_value(scenario, name)
    if isinstance(value, list | tuple):
        raise InputError(f"{scenario.name}: parameter '{name}' is a list; name one entry, such as {name}.0")
    if not isinstance(value, float):
        raise InputError(f"{scenario.name}: parameter '{name}' holds no real number; check it, or set a first guess")
    table, *rest = split_dotted_key(name)
    if not value and table == "links" and rest[1] == "inertia":  # it has to stay within what the moments allow
        return _IN_PLACE_OF_ZERO * (max(_values_of(scenario.robot, table, rest[0])["inertia"]) or 1.0)
    return value or _IN_PLACE_OF_ZERO


def with_values(scenario: Scenario, names: Sequence[str], values: Array) -> Scenario:
    """Return the scenario with the named parameters set to `values`."""
    arguments = dict(scenario.settings.parameters)
    whole_lists: dict[str, Any] = {}
    keys: dict[str, Any] = {}
    for name, value in zip(names, values.tolist(), strict=True):
        if _is_argument(scenario, name):
            arguments[name] = value
            continue
        parent, _, last = name.rpartition(".")
        if last.isdecimal():  # an entry can be set only in a list that the scenario holds
            whole_lists[parent] = _present_value(scenario, parent)
        keys[name] = value
    return load(scenario, ({"parameters": arguments} if arguments else {}) | whole_lists | keys)


def doubts_about(scenario: Scenario, estimates: Mapping[str, float], errors: Mapping[str, float]) -> list[str]:
    """Warn of each estimate that the data do not decide, or that a bound has stopped. `scenario` is the first guess."""
    doubts = []
    for name, value in estimates.items():
        if errors[name] > max(abs(value), abs(initial_guess(scenario, name))):
            doubts.append(
                f"the data do not decide {name}, whose standard error exceeds it; motion alone gives only ratios of "
                "masses and coefficients, so keep a known one out of the fit"
            )
            continue
        try:
            for factor in (1 - _NEAR_BOUND, 1 + _NEAR_BOUND):
                with_values(scenario, list(estimates), np.array([*{**estimates, name: value * factor}.values()]))
        except InputError as error:
            doubts.append(f"{name} stopped at a bound, and the best value may lie beyond it, where {error}")
    return doubts


def _is_argument(scenario: Scenario, name: str) -> bool:
    return "." not in name or name in dict(scenario.robot.arguments)


def _present_value(scenario: Scenario, key: str) -> Any:
    """Return the value of a dotted key. That of a link or a joint comes from the robot, and so from its file."""
    table, *rest = split_dotted_key(key)
    if table not in ("links", "joints") or len(rest) < 2:
        return value_of(scenario.settings, key)
    part, quantity, *entry = rest
    values = _values_of(scenario.robot, table, part)
    if quantity in ("friction", "restitution"):
        raise InputError(f"a fit runs the theory, which cannot estimate {quantity}; compare engine runs in a sweep")
    if quantity not in values:
        raise InputError(unknown("quantity to fit", quantity, values))
    if not entry:
        return values[quantity]
    entries = {str(index): value for index, value in enumerate(np.ravel(values[quantity]).tolist())}
    if np.ndim(values[quantity]) == 0:
        raise InputError(f"{quantity} is one number; end the key there")
    if len(entry) > 1 or entry[0] not in entries:
        raise InputError(unknown("entry", ".".join(entry), entries))
    return entries[entry[0]]


def _values_of(robot: Robot, table: str, name: str) -> dict[str, Any]:
    """Return the numbers of a link or a joint that decide the motion, by their keys in the scenario."""
    if table == "joints":
        return {"damping": moving_joint(robot, name).damping}
    link = robot.links[robot.link_index(name)]
    return {"mass": link.mass, "com": link.com.tolist(), "inertia": link.inertia[INERTIA_ENTRIES].tolist()}
