"""Which points a sweep has, and how each is run."""

import math
import warnings
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt

from linkwright.core import limits
from linkwright.core.config import Config, Positive
from linkwright.core.errors import InputError


def _dotted(table: Any) -> Any:
    """TOML reads a dotted key without quotes as tables within tables."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = (
            isinstance(value, Mapping) and value and not (key == "controller" and isinstance(value.get("kind"), str))
        )
        flat |= {f"{key}.{name}": entry for name, entry in _leaves(value)} if inner else {key: value}
    return flat


def _leaves(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{name}", entry) for name, entry in _leaves(value))
        else:
            yield key, value


def require_few_enough(points: int) -> None:
    if points > limits.SWEEP_POINTS:
        raise InputError(
            f"{points:,} points are past the limit of {limits.SWEEP_POINTS:,}; use sample, or fewer values"
        )


Point = Annotated[dict[str, Any], BeforeValidator(_dotted)]
Values = Annotated[tuple[Any, ...], Field(min_length=1)]
Range = Annotated[tuple[float, ...], Field(min_length=2, max_length=2)]


class Plan(Config):
    """Every one of `points`, with every combination in `vary`, with every sample."""

    points: tuple[Point, ...] = ()
    vary: Annotated[dict[str, Values], BeforeValidator(_dotted)] = Field(default_factory=dict)
    sample: Annotated[dict[str, Range], BeforeValidator(_dotted)] = Field(default_factory=dict)
    samples: Annotated[StrictInt, Field(ge=1)] = 64
    seed: Annotated[StrictInt, Field(ge=0)] = 0
    solver: Literal["engine", "theory", "check"] = "engine"
    time_limit: Annotated[Positive, Field(le=1e7)] = 600.0
    trajectories: bool = False

    def require_points(self) -> None:
        if not self.keys:
            raise InputError("nothing is varied; give vary, sample or points")
        for key in self.keys:
            if (key in self.vary) + (key in self.sample) + any(key in point for point in self.points) > 1:
                raise InputError(f"'{key}' is varied in two ways; remove one")
        require_few_enough(self.count)

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for table in (*self.points, self.vary, self.sample) for key in table))

    @property
    def textual(self) -> list[str]:
        """The keys with a value that is neither a finite number nor a list of one."""

        def numeric(value: Any) -> bool:
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            return type(value) in (int, float) and math.isfinite(value)

        pairs = [*self.vary.items(), *((key, [value]) for point in self.points for key, value in point.items())]
        return sorted({key for key, values in pairs if not all(map(numeric, values))})

    @property
    def count(self) -> int:
        return math.prod(map(len, self.vary.values())) * (len(self.points) or 1) * (self.samples if self.sample else 1)

    def each(self) -> Iterator[dict[str, Any]]:
        """The last key changes fastest. More samples of one seed begin with the same ones."""
        for point in self.points or [{}]:
            for values in product(*self.vary.values()):
                for drawn in self._drawn():
                    yield point | dict(zip(self.vary, values, strict=True)) | drawn

    def _drawn(self) -> Iterator[dict[str, float]]:
        if not self.sample:
            yield {}
            return
        from scipy.stats import qmc

        with warnings.catch_warnings(action="ignore"):  # that only a power of two is balanced
            shares = qmc.Sobol(len(self.sample), seed=self.seed).random(self.samples)
        for row in shares:
            pairs = zip(self.sample.items(), row.tolist(), strict=True)
            yield {key: low + (high - low) * share for (key, (low, high)), share in pairs}
