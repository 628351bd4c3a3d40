"""The points of a theory sweep that the batch predictor can run together, in the processor's vector lanes.

A direct key is one that the predictor varies as an array, such as a number of the gait. The points that differ only in
those form a group. It has one job, and each point adds its own numbers.
No scenario is validated or loaded for each point.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from linkwright.scenario.loading import apply_overrides, split_dotted_key
from linkwright.sweeps.jobs import Job, JobBuilder
from linkwright.sweeps.keys import KeyTemplate, numbers_text

_MAX_GROUPS = 1024  # that are remembered
_MAX_SORTED_POINTS = 8192  # that are held back to bring those of a group together
_MAX_SORTING_TIME = 0.5  # s for which they are held back


@dataclass(frozen=True, eq=False)
class LaneGroup:
    """What the points of a group share."""

    job: Job
    """That of their other keys alone. It is no point's own, so no result depends on which points are in a batch."""
    keys: tuple[str, ...]
    """The direct keys."""


class LanePoint(NamedTuple):
    """A point of a group."""

    key: str
    """The same key as its job has."""
    group: LaneGroup
    values: tuple[Any, ...]
    """A number or a list for each of the group's keys."""

    @property
    def meshes(self) -> set[str]:
        return self.group.job.meshes

    def job(self) -> Job:
        """Return the job that runs this point alone."""
        overrides = dict(zip(self.group.keys, self.values, strict=True))
        settings = apply_overrides(deepcopy(self.group.job.settings), overrides)
        return replace(self.group.job, key=self.key, settings=settings.plain(exclude_unset=True))


Work = Job | LanePoint
"""A point that is ready to be sent to a worker."""


class LanePointBuilder:
    """Makes a `LanePoint` of each point that gives numbers for direct keys, and a `Job` of any other.

    Args:
        jobs: Makes the job of a point.
        direct_keys: The keys that the batch predictor varies without loading a scenario again.
    """

    def __init__(self, jobs: JobBuilder, direct_keys: Collection[str]) -> None:
        self._jobs = jobs
        self._direct_keys = direct_keys
        self._groups: dict[object, _GroupBuilder] = {}
        self._split_keys_cached = lru_cache(maxsize=256)(self._split_keys)

    def __call__(self, point: Mapping[str, Any]) -> Work:
        """Prepare a point, or raise the error that `JobBuilder` raises for it."""
        names = tuple(point)
        direct, others = self._split_keys_cached(names)
        if not direct:
            return self._jobs(point)
        overrides = self._jobs.overrides(point)
        values = tuple([overrides[key] for key in direct])
        try:
            texts = [numbers_text(value) for value in values]
        except ValueError:
            return self._jobs(point)
        lengths = [len(value) if isinstance(value, list) else None for value in values]
        signature = names, repr([point[key] for key in others]), *lengths
        if signature not in self._groups:
            if len(self._groups) == _MAX_GROUPS:
                del self._groups[next(iter(self._groups))]
            self._groups[signature] = _GroupBuilder(self._jobs, point, direct)
        group = self._groups[signature]
        return group.point(values, texts) if group.fits_in_lanes else self._jobs(point)

    def _split_keys(self, keys: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return a point's direct keys, and its others.

        Overrides apply in order, but direct keys last. So a key is not direct if a later one can set the same number,
        as `controller.amplitude.0` does after `controller.amplitude`.
        """
        direct = tuple(
            key
            for index, key in enumerate(keys)
            if key in self._direct_keys and not any(_may_overlap(key, later) for later in keys[index + 1 :])
        )
        return direct, tuple(key for key in keys if key not in direct)


def _may_overlap(first: str, second: str) -> bool:
    """Return whether two dotted keys can set the same number."""
    return all(map(_may_be_same_part, split_dotted_key(first), split_dotted_key(second)))


def _may_be_same_part(first: str, second: str) -> bool:
    try:
        indices = int(first), int(second)
    except ValueError:
        return first == second
    return indices[0] == indices[1] or min(indices) < 0  # an index such as -1 can be any entry of its list


class _GroupBuilder:
    """Makes the points of one group, given the first of them."""

    def __init__(self, jobs: JobBuilder, first: Mapping[str, Any], keys: tuple[str, ...]) -> None:
        _, inputs = jobs.with_key_inputs(first)
        job = jobs({key: value for key, value in first.items() if key not in keys})
        self._group = LaneGroup(job, keys)
        overrides = jobs.overrides(first)
        lists = {
            f"controller.{name}"
            for name, value in (job.settings.get("controller") or {}).items()
            if type(value) is list
        }
        self.fits_in_lanes = all(isinstance(overrides[key], list) for key in lists.intersection(keys))
        """False if a number is given for a list that only another key adds, which the lanes would wrongly fill."""
        self._template = KeyTemplate(inputs, keys)
        # As in `JobBuilder`, the controller's table is validated only by the worker.
        self._checked = [index for index, key in enumerate(keys) if split_dotted_key(key)[0] != "controller"]
        self._last_valid: list[str] = []

    def point(self, values: tuple[Any, ...], texts: Sequence[str]) -> LanePoint:
        """Return the point with these values, which have these `numbers_text`, or raise an `InputError`."""
        if self._checked and (checked := [texts[index] for index in self._checked]) != self._last_valid:
            tables = {"robot": "", "start": deepcopy(self._group.job.settings.get("start", {}))}
            apply_overrides(tables, {self._group.keys[index]: values[index] for index in self._checked})
            self._last_valid = checked
        return LanePoint(self._template.key(texts), self._group, values)


def sorted_by_group(points: Iterable[Work]) -> Iterator[Work]:
    """Yield the points with those of a group together, within a window of bounded size and time.

    The first windows are short, so that the workers start at once. Jobs are not held back.
    """
    window: dict[LaneGroup, list[LanePoint]] = {}
    count = 0
    size = 16
    deadline = time.monotonic() + _MAX_SORTING_TIME
    for point in points:
        if isinstance(point, Job):
            yield point
            continue
        window.setdefault(point.group, []).append(point)
        count += 1
        if count == size or time.monotonic() > deadline:
            yield from chain.from_iterable(window.values())
            window.clear()
            count = 0
            size = min(16 * size, _MAX_SORTED_POINTS)
            deadline = time.monotonic() + _MAX_SORTING_TIME
    yield from chain.from_iterable(window.values())
