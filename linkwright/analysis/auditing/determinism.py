"""Whether a scenario gives the same run twice, without which no difference can be put down to a variation."""

import numpy as np

from linkwright.analysis.auditing.reference import ReferenceRun
from linkwright.analysis.auditing.timed_runs import simulate_until
from linkwright.analysis.auditing.variations import VariedRun
from linkwright.core.errors import SimulationError
from linkwright.scenario.grid import Grid
from linkwright.sim.backends import backend_of
from linkwright.trajectory import Trajectory
from linkwright.trajectory.record import OBJECT_CHANNELS

_TOGETHER = 1e-9  # robot sizes; a disturbed run that stays this near shows that the scenario repeats itself
_APART = 1e-3  # robot sizes; what has parted two runs by this much has been at work by then
_CAUSE = (
    "a controller or an element does not repeat itself; seed its random numbers, and keep its state in its instance"
)


def time_to_repeat(reference: ReferenceRun, disturbed: VariedRun) -> float:
    """Return how long a repeat must be to show whether the disturbed run left for another reason; 0 if it stayed."""
    separation = disturbed.separation
    if separation is None or separation.max() <= _TOGETHER:
        return 0.0
    return float(reference.times[np.argmax(separation >= min(separation.max(), _APART))])


def why_not_deterministic(grid: Grid, first: Trajectory, end: float, deadline: float) -> str:
    """Simulate the `first` run again up to `end`, and return how the two differ, or "" if they are the same."""
    try:
        second = simulate_until(grid, backend_of(grid.scenario), end, deadline)
    except SimulationError as error:
        return f"a second run of the same scenario failed ({error}), so {_CAUSE}"
    times, first_rows, second_rows = np.intersect1d(first.time, second.time, return_indices=True)
    pairs = [(getattr(first, name), getattr(second, name)) for name in ("velocity", "angular_velocity", "speeds")]
    pairs += [(first.channels[name], second.channels[name]) for name in OBJECT_CHANNELS if name in first.channels]
    differs = np.zeros(len(times), dtype=bool)
    for one, other in pairs:
        differs |= np.any(one[first_rows] != other[second_rows], axis=tuple(range(1, one.ndim)))
    if not differs.any():
        return ""
    return f"two runs of the same scenario differ from t = {times[differs.argmax()]:.4g} s on, so {_CAUSE}"
