"""The keys that a batch varies. Most need a scenario to be loaded for each value; the direct ones are just arrays."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.drive import Drive
from linkwright.controllers.gait_kinds import FormulaGait
from linkwright.core import limits
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.scenario import Scenario, load
from linkwright.scenario.loading import given_keys, split_dotted_key, to_toml_types, with_filled_lists

Rows = NDArray[np.intp]
"""The places of some points in their batch."""

_START_LISTS = ("xyz", "rpy", "velocity", "angular_velocity")
_START_TABLES = ("joints", "joint_speeds")


class Target(NamedTuple):
    """The numbers that a direct key sets."""

    name: tuple[str, ...]
    """The key without any index into a list, such as ("controller", "amplitude")."""
    entry: tuple[int, ...]
    """The index into a list, if the key has one."""
    shape: tuple[int, ...]
    """That of one point's value."""
    can_be_filled: bool = False
    """Whether a single number stands for the whole list."""


def formula_of(drive: Drive) -> FormulaGait | None:
    """Return the keys of a gait that is one endless formula of them, or None for any other drive."""
    return drive.source if isinstance(drive.source, FormulaGait) and np.isinf(drive.gait.cycles) else None


def _target(scenario: Scenario, key: str) -> Target | None:
    """Return what a key sets, or None if it is not direct."""
    parts = split_dotted_key(key)
    drive = scenario.drive
    if drive.feedback or (len(parts) < 2 and parts != ["duration"]):
        return None
    if parts == ["duration"]:
        return Target(("duration",), (), ()) if np.isinf(drive.gait.starts[1]) else None
    table, field, *rest = parts
    if table == "start" and field in _START_TABLES and len(rest) == 1 and rest[0] in scenario.robot.independent:
        return Target(tuple(parts), (), ())
    if table == "start" and field in _START_LISTS:
        current = np.array(getattr(scenario.settings.start, field))
    elif table == "controller" and (formula := formula_of(drive)) and field in type(formula).model_fields:
        current = formula.numbers(drive.signal_count)[field]
    else:
        return None
    given = given_keys(scenario).get(table, {}).get(field)
    if not rest:
        can_be_filled = table == "controller" and current.ndim == 1 and isinstance(given, list)
        return Target((table, field), (), current.shape, can_be_filled)
    with suppress(IndexError, ValueError):
        index = tuple(map(int, rest))
        return Target((table, field), index, current[index].shape) if isinstance(given, list) else None
    return None


def direct_targets(scenario: Scenario, keys: Collection[str]) -> dict[str, Target]:
    """Return what each direct key sets. A key that overlaps another is not direct, since their order would matter."""
    paths = {key: split_dotted_key(key) for key in keys}
    targets = {}
    for key, path in paths.items():
        overlaps = any(other != key and path[: len(each)] == each[: len(path)] for other, each in paths.items())
        if not overlaps and (target := _target(scenario, key)):
            targets[key] = target
    return targets


def direct_keys(scenario: Scenario, keys: Collection[str]) -> list[str]:
    """Return those of the dotted keys that can vary without the scenario being loaded again."""
    return list(direct_targets(scenario, keys))


def _as_numbers(values: Any, target: Target, leading: int) -> Array | None:
    """Convert values to the target's shape behind so many `leading` axes, or return None if they do not fit it."""
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    if array.dtype.kind not in "iuf":
        return None
    if not isinstance(values, np.ndarray) and {bool, np.bool_} & set(map(type, np.asarray(values, dtype=object).flat)):
        return None
    shape = array.shape[leading:]
    if target.can_be_filled and not shape:
        return np.broadcast_to(array[..., None], (*array.shape, *target.shape))
    has_other_harmonics = len(shape) == len(target.shape) == 2 and shape[1] == target.shape[1]
    return array if shape == target.shape or has_other_harmonics else None


def _column_of(values: Any, target: Target) -> Array:
    """Return a direct key's values as one array, with NaN for a point whose value is not numbers of the right shape."""
    if (whole := _as_numbers(values, target, 1)) is not None:
        return whole
    entries = [_as_numbers(value, target, 0) for value in values]
    shape = target.shape
    if len(shape) == 2:  # a missing harmonic is zero, and there must be at least one to hold a NaN
        shape = max([1, *(len(numbers) for numbers in entries if numbers is not None)]), shape[1]
    column = np.zeros((len(values), *shape))
    for row, numbers in enumerate(entries):
        if numbers is None:
            column[row] = np.nan
        else:
            column[row, ...][tuple(map(slice, numbers.shape))] = numbers
    return column


class VariedKeys:
    """A scenario, and the values that some of its keys take at each point of a batch.

    Raises:
        InputError: The values are not sequences of one length, or there are too many.
    """

    def __init__(self, scenario: Scenario, vary: Mapping[str, Any]) -> None:
        if not (isinstance(vary, Mapping) and vary and all(isinstance(key, str) for key in vary)):
            raise InputError(
                f'vary: got {vary!r:.80}; give the values of each dotted key, such as {{"controller.omega": [1, 2]}}'
            )
        self.scenario = scenario
        self._values = {key: _sequence(key, values) for key, values in vary.items()}
        lengths = {key: len(values) for key, values in self._values.items()}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{key} has {length}" for key, length in lengths.items())
            raise InputError(
                f"vary: the keys vary together, so each needs one value for each point, but {listed}; "
                "for every combination, pass them through numpy.meshgrid and ravel"
            )
        self.count = max(lengths.values())
        if self.count > limits.BATCH_POINTS:
            raise InputError(f"vary: {self.count:,} points are past the limit of {limits.BATCH_POINTS:,}; split them")
        self.targets = direct_targets(scenario, list(vary))
        """What each direct key sets."""
        self._columns = {key: _column_of(self._values[key], target) for key, target in self.targets.items()}

    @property
    def keys(self) -> list[str]:
        return list(self._values)

    def columns(self, rows: Rows) -> dict[str, Array]:
        """Return the values of the direct keys at some points."""
        return {key: column[rows].astype(float) for key, column in self._columns.items()}

    def load(self, row: int, with_direct_keys: bool = True) -> Scenario:
        """Load one point's scenario, perhaps with the direct keys left as they are."""
        keys = [key for key in self._values if with_direct_keys or key not in self.targets]
        point = {key: to_toml_types(self._values[key][row]) for key in keys}
        return load(self.scenario, with_filled_lists(self.scenario, point)) if point else self.scenario

    def groups(self) -> Iterator[Rows]:
        """Yield the points that agree in all keys but the direct ones."""
        others = [values for key, values in self._values.items() if key not in self.targets]
        groups: dict[str, list[int]] = {}
        for row, point in enumerate(zip(*others, strict=True)):
            groups.setdefault(repr(to_toml_types(point)), []).append(row)
        if self.count and not others:
            yield np.arange(self.count)
        yield from map(np.array, groups.values())


def _sequence(key: str, values: Any) -> Any:
    """Return a key's values as something that is indexed by position, which a pandas Series is not."""
    if hasattr(values, "__array__"):
        values = np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else np.asarray(values)
    if isinstance(values, str | bytes) or not (isinstance(values, Sequence) or np.ndim(values)):
        raise InputError(f"{key}: got {values!r:.80}; give a list or an array, with one value for each point")
    return values
