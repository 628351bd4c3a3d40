"""What one part of an analysis gives."""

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


@dataclass(frozen=True)
class Topic:
    title: str
    parts: Sequence[Part | Plot]
    """Its section of the report."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """Its figures, as plain values."""
    arrays: Mapping[str, Array] = field(default_factory=dict)
