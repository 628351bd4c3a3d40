"""The results of a batch, as arrays."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.summary import METRIC_UNITS, first_event, run_metrics
from linkwright.core.arrays import Array
from linkwright.core.errors import unknown
from linkwright.trajectory import Trajectory

PENDING = "pending"
"""The status of a point that has no result yet. `predict_batch` leaves none."""

_FIELDS = ("status", "xyz", "planar", *METRIC_UNITS, "event")


class Batch(Mapping[str, NDArray[Any]]):
    """The results of `predict_batch`: arrays with one row for each point, in the order in which they were given.

    Each is an attribute, as in `batch.speed`, and also an entry, as in `batch["speed"]`. A number that a point does
    not have is NaN.
    """

    status: NDArray[np.object_]
    """The text "ok", or one of these, followed by a colon and the reason: "unsuccessful" (the run ended, but the robot
    fell), "invalid" (a value is wrong) or "failed" (the theory refuses the point, or cannot follow it to the end).

    Select the good points with `batch.status == "ok"`.
    """
    xyz: Array
    """The root link's final position in m, of shape (points, 3)."""
    planar: Array
    """The root link's final (x, y, θ) in m and rad, of shape (points, 3). θ does not wrap."""
    displacement: Array
    """The straight-line distance that the centre of mass moved, in m."""
    forward: Array
    """The signed part of that displacement along the starting heading, in m."""
    speed: Array
    """The displacement divided by the duration, in m/s."""
    rotation: Array
    """The root link's net rotation about the world's z axis, in rad."""
    energy: Array
    """The drives' absolute work ∫Σ|τ·q̇| dt in J, summed over the samples that `predict` would record."""
    cost_of_transport: Array
    """The energy divided by weight times horizontal distance; dimensionless."""
    slip: Array
    """The longest distance that a walker's foot slid, in m. It is NaN for other robots, which record no sliding."""
    electrical_energy: Array
    """What the motors of `actuators` took from their supply, less what they fed back, in J."""
    fall: Array
    """The time at which the robot fell, in s."""
    event: NDArray[np.object_]
    """The run's first event in words, or None. After one, such as a slip, a real robot would move otherwise."""

    def __init__(self, count: int) -> None:
        self.status = np.empty(count, dtype=object)
        self.status[:] = [PENDING] * count  # one shared text, where `np.full` would make a copy for each point
        self.event = np.full(count, None, dtype=object)
        self.xyz = np.full((count, 3), np.nan)
        self.planar = np.full((count, 3), np.nan)
        for name in METRIC_UNITS:
            setattr(self, name, np.full(count, np.nan))

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in _FIELDS:
            raise KeyError(unknown("result", str(name), _FIELDS))
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(_FIELDS)

    def __len__(self) -> int:
        return len(_FIELDS)

    def __repr__(self) -> str:
        counts = Counter(status.partition(":")[0] for status in self.status)
        with_events = sum(event is not None for event in self.event)
        return f"<Batch of {len(self.status)} points: {dict(counts)}, {with_events} with an event>"


def store_run(batch: Batch, row: int, run: Trajectory) -> None:
    """Fill one row of a batch from a whole run."""
    fall = next((event for event in run.events if event.kind == "fall"), None)
    batch.status[row] = f"unsuccessful: {fall}" if fall else "ok"
    batch.event[row] = first_event(run)
    batch.xyz[row] = run.xyz[-1]
    batch.planar[row] = run.planar[-1]
    for name, value in run_metrics(run).items():
        batch[name][row] = value
