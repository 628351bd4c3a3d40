"""The data classes for one section of an analysis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

from linkwright.core.arrays import Array
from linkwright.reports.page import Part


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only when it is wanted."""

    name: str
    draw: Callable[[], Figure]
    is_in_report: bool = True
    """False for one that is only in `Analysis.figures`, since another topic shows the same."""


@dataclass(frozen=True)
class Topic:
    """The results of an analysis on one subject, such as motion or energy."""

    title: str
    parts: Sequence[Part | Plot]
    """The paragraphs, tables and plots of its section of the report."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Its results, as JSON-compatible values."""
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """Its arrays, under names that no other topic uses."""

    def __add__(self, other: "Topic") -> "Topic":
        """Return this topic, continued by the parts, values and arrays of another."""
        values, arrays = {**self.values, **other.values}, {**self.arrays, **other.arrays}
        return Topic(self.title, [*self.parts, *other.parts], values, arrays)
