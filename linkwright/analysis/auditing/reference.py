"""The audited run, and how far another run is from it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.auditing.heading import defined_metrics
from linkwright.analysis.auditing.vectors import rows_of
from linkwright.core.arrays import Array
from linkwright.core.frames import Frame
from linkwright.robots.description import Link
from linkwright.robots.scale import moving_mass, typical_length
from linkwright.trajectory import Event, Trajectory

_MAX_COMPARED_TIMES = 2000
_LEAST_TRAVEL = 0.02  # robot sizes; a change is judged against at least this much travel


@dataclass(frozen=True, eq=False)
class RunComparison:
    """What an audit keeps of a run."""

    metrics: dict[str, float]
    separation: Array
    """At each of the reference's `times`, how far any body is from its place in the audited run, in robot sizes."""
    path: Array
    """The centre of mass at those times, in m."""
    events: tuple[Event, ...]


class ReferenceRun:
    """The audited run, with which each variation is compared at some of its `samples`; by default at any."""

    def __init__(self, run: Trajectory, samples: NDArray[np.int_] | None = None) -> None:
        self.run = run
        self.size = typical_length(run.robot, run.scenario.free_base)
        """The robot's size, in m."""
        rows = np.arange(len(run.time)) if samples is None else samples
        rows = rows[np.unique(np.linspace(0, len(rows) - 1, _MAX_COMPARED_TIMES).round().astype(int))]
        self.times = run.time[rows]
        """When the runs are compared, in s."""
        self._bodies = _bodies(run, rows)
        self.path = run.posture[rows].centre_of_mass(run.robot)
        self.metrics = defined_metrics(run)
        if not run.scenario.free_base:
            self.metrics.pop("rotation", None)
        self.scales = self._scales()
        """What a change in each metric is a fraction of. Those that only repeat others have none."""

    def _scales(self) -> dict[str, float]:
        """A metric can end near zero by chance, as for a pendulum, so its scale is the most that it was on the way."""
        run, scenario = self.run, self.run.scenario
        travel = max(float(np.linalg.norm(self.path - self.path[0], axis=1).max()), _LEAST_TRAVEL * self.size)
        heading = run.planar[:, 2]
        acceleration = math.hypot(*scenario.settings.world.gravity) or travel / run.time[-1] ** 2
        least_energy = moving_mass(run.robot, scenario.free_base) * acceleration * _LEAST_TRAVEL * self.size
        least = {
            "displacement": travel,
            "forward": travel,
            "slip": travel,
            "rotation": max(float(np.abs(heading - heading[0]).max()), min(1.0, travel / self.size)),
            "energy": least_energy,
            "electrical_energy": least_energy,
        }
        return {name: max(abs(value), least[name]) for name, value in self.metrics.items() if name in least}

    def separation(self, run: Trajectory) -> Array:
        """Return the `separation` of a run that has a sample at each of the `times`. After its end that is infinite."""
        count = np.searchsorted(self.times, run.time[-1] * (1 + 1e-9), "right")
        separation = np.full(len(self.times), np.inf)
        separation[:count] = 0.0
        for (link, own), (_, other) in zip(self._bodies, _bodies(run, self._rows(run)), strict=True):
            distance = np.linalg.norm(own.point(link.com) - other.point(link.com), axis=-1)
            chord = np.linalg.norm(own.rotation - other.rotation, axis=(-2, -1)) / math.sqrt(2)  # ≈ the angle
            distance += chord * min(math.sqrt(abs(np.trace(link.inertia)) / 2 / link.mass), self.size / 2)
            separation[:count] = np.maximum(separation[:count], distance[:count] / self.size)
        return separation

    def compare(self, run: Trajectory) -> RunComparison:
        """Measure a run of the same scenario that ends when the audited one does."""
        path = run.posture[self._rows(run)].centre_of_mass(run.robot)
        return RunComparison({"slip": 0.0} | defined_metrics(run), self.separation(run), path, run.events)

    def largest_change(self, metrics: dict[str, float]) -> tuple[float, str]:
        """Return the largest change in another run's metrics as a fraction of its scale, and the metric's name."""
        changes = {
            name: abs(metrics[name] - self.metrics[name]) / scale
            for name, scale in self.scales.items()
            if name in metrics
        }
        name = max(changes, key=changes.__getitem__)
        return changes[name], name

    def _rows(self, run: Trajectory) -> NDArray[np.int_]:
        """Return the run's samples that are nearest to the `times`."""
        return np.interp(self.times, run.time, np.arange(len(run.time))).round().astype(int)


def _bodies(run: Trajectory, rows: NDArray[np.int_]) -> list[tuple[Link, Frame]]:
    """Return each link that has mass and each free object, with its frame at some samples."""
    bodies = list(zip(run.robot.links, run.posture[rows].frames(run.robot), strict=True))
    for item in run.scenario.environment.free_objects:
        bodies.append((item.link, rows_of(run.objects[item.name], rows)))
    return [(link, frame) for link, frame in bodies if link.mass]
