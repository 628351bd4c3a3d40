"""The plan of a sweep: which points it has, and how each is run."""

import math
import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from linkwright.core import limits
from linkwright.core.config import Config, Positive
from linkwright.core.errors import InputError

SweepSolver = Literal["engine", "theory", "check", "audit"]
DEFAULT_SAMPLES = 64
DEFAULT_TIME_LIMIT = 600.0  # s
MAX_METRICS = 30
"""The number of the user's own metrics in a sweep."""


def _to_dotted_keys(table: Any) -> Any:
    """Flatten nested tables into dotted keys, since TOML reads an unquoted `a.b = 1` as tables within tables.

    A controller's table that names its `kind` is left whole, because it replaces the scenario's controller.
    """
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_table = isinstance(value, Mapping) and len(value) > 0
        is_whole_controller = is_table and key == "controller" and isinstance(value.get("kind"), str)
        if is_table and not is_whole_controller:
            flat.update(_leaves({key: value}))
        else:
            flat[key] = value
    return flat


def _leaves(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of every entry that is not itself a table."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{name}", entry) for name, entry in _leaves(value))
        else:
            yield key, value


def unwrap_single(value: Any) -> Any:
    """Return the entry of a list of one, and any other value as it is."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _is_numeric(value: Any) -> bool:
    value = unwrap_single(value)
    return type(value) in (int, float) and math.isfinite(value)


def require_within_point_limit(points: int) -> None:
    """Raise an `InputError` if a sweep may not have that many points."""
    if points > limits.SWEEP_POINTS:
        raise InputError(
            f"{points:,} points are past the limit of {limits.SWEEP_POINTS:,}; use sample, or fewer values"
        )


def _checked_range(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) == 3 and not (values[2].is_integer() and values[2] >= 2):
        raise ValueError("its third number is how many evenly spaced values to draw from; give 2 or more, or remove it")
    return values


def _drawn_value(fraction: float, low: float, high: float, count: float | None = None) -> float:
    """Return the value at a fraction of a range. With a `count`, it is one of that many, which are equally likely."""
    if count is None:
        return low + (high - low) * fraction
    step = (high - low) / (count - 1)
    value = low + step * math.floor(fraction * count)
    return round(value) if low.is_integer() and step.is_integer() else float(f"{value:.12g}")


Overrides = Annotated[dict[str, Any], BeforeValidator(_to_dotted_keys)]
_GridValues = Annotated[tuple[Any, ...], Field(min_length=1)]
_SampleRange = Annotated[tuple[float, ...], Field(min_length=2, max_length=3), AfterValidator(_checked_range)]


class Plan(Config):
    """The validated keys of a sweep, which `linkwright.sweep` documents.

    Its points are every one of `points`, combined with every node of the grid `vary` and with every sample.
    """

    points: tuple[Overrides, ...] = ()
    vary: Annotated[dict[str, _GridValues], BeforeValidator(_to_dotted_keys)] = Field(default_factory=dict)
    sample: Annotated[dict[str, _SampleRange], BeforeValidator(_to_dotted_keys)] = Field(default_factory=dict)
    samples: Annotated[StrictInt, Field(ge=1)] = DEFAULT_SAMPLES
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    solver: SweepSolver = "engine"
    time_limit: Annotated[Positive, Field(le=1e7)] = DEFAULT_TIME_LIMIT
    trajectories: bool = False
    metrics: dict[str, Any] = Field(default_factory=dict)
    success: Any = None

    def require_points(self) -> None:
        """Raise an `InputError` if nothing is varied, a key is varied in two ways, or there are too many points."""
        if not self.keys:
            raise InputError("nothing is varied; give vary, sample or points")
        for key in self.keys:
            varied_by = [key in self.vary, key in self.sample, any(key in point for point in self.points)]
            if varied_by.count(True) > 1:
                raise InputError(f"'{key}' is varied in two ways; remove one")
        require_within_point_limit(self.count)

    def require_metric_names(self, columns: Collection[str]) -> None:
        """Raise an `InputError` if there are too many metrics, or one has the name of a key or of these `columns`."""
        if len(self.metrics) > MAX_METRICS:
            raise InputError(f"metrics: {len(self.metrics)} are past the limit of {MAX_METRICS}; give fewer")
        for name in self.metrics:
            if not name.strip():
                raise InputError("metrics: one has an empty name; name it")
            if name in columns or name in self.keys:
                raise InputError(f"metrics.{name}: the results have a column of that name already; choose another")

    @property
    def keys(self) -> list[str]:
        """The dotted keys that are varied, in the order of the results' columns."""
        return list(dict.fromkeys(key for table in (*self.points, self.vary, self.sample) for key in table))

    @property
    def categorical_keys(self) -> list[str]:
        """The keys that take a value that is neither a finite number nor a list of one."""
        in_grid = {key for key, values in self.vary.items() if not all(map(_is_numeric, values))}
        in_points = {key for point in self.points for key, value in point.items() if not _is_numeric(value)}
        return sorted(in_grid | in_points)

    @property
    def count(self) -> int:
        """The number of points."""
        grid_size = math.prod(map(len, self.vary.values()))
        sample_size = self.samples if self.sample else 1
        return grid_size * max(1, len(self.points)) * sample_size

    def all_points(self) -> Iterator[dict[str, Any]]:
        """Yield the overrides of each point, with the last key changing fastest."""
        for point in self.points or [{}]:
            for values in product(*self.vary.values()):
                for sampled in self._sobol_sample():
                    yield point | dict(zip(self.vary, values, strict=True)) | sampled

    def _sobol_sample(self) -> Iterator[dict[str, float]]:
        """Yield the values of the sampled keys. With one seed, a larger sample begins with the smaller one."""
        if not self.sample:
            yield {}
            return
        from scipy.stats import qmc

        with warnings.catch_warnings(action="ignore"):  # SciPy warns that only a power of two is balanced
            unit_points = qmc.Sobol(len(self.sample), seed=self.seed).random(self.samples)
        for unit_point in unit_points:
            pairs = zip(self.sample.items(), unit_point.tolist(), strict=True)
            yield {key: _drawn_value(fraction, *bounds) for (key, bounds), fraction in pairs}
