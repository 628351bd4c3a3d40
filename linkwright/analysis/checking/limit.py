"""The engine's result at a step of zero, and its uncertainty. Neither depends on the theory's result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.checking.comparison import Comparison
from linkwright.analysis.convergence import weights
from linkwright.core.arrays import Array

MAX_COMBINED_RUNS = 8
"""More runs than this would magnify rounding more than they reduce the error."""

_MIN_UNCERTAINTY = 1e-13  # relative uncertainties below this are rounding, and count as equal


class ZeroStepLimit(NamedTuple):
    """An estimate of what the engine would give with a time step of zero."""

    table: Array
    """The estimate, in the layout of `Comparison.table`."""
    uncertainty: Array
    """How much the coarsest of the combined runs changes the estimate, shape (samples, signals)."""
    motion_weights: Array
    """The weight of each run in the motion, shape (samples, runs), or (runs,) if it is the same at every sample."""
    force_weights: Array
    """The same for efforts and forces."""


def extrapolated_limit(comparison: Comparison, tables: Sequence[Array], steps: Sequence[float]) -> ZeroStepLimit:
    """Apply Richardson extrapolation to the tables of two or more runs, ordered from the longest step to the shortest.

    Coarse runs raise the order, but they can be too coarse, and a high order magnifies noise. So at each sample, the
    motion and the forces each take as many of the latest runs as has left them least uncertain up to then.
    """
    run_count = len(tables)
    samples = np.arange(len(tables[0]))
    # Candidate k combines the last k + 1 runs, and uncertainty k is the change from candidate k to candidate k + 1.
    run_weights = np.array([np.pad(weights(steps[-used:]), (run_count - used, 0)) for used in range(1, run_count + 1)])
    candidates = tables[-1] + np.tensordot(run_weights, np.subtract(tables, tables[-1]), 1)
    uncertainties = np.array([comparison.errors(candidates[k], candidates[k - 1]) for k in range(1, run_count)])
    worst_so_far = np.maximum.accumulate(uncertainties / comparison.sizes, axis=1)
    motion_choice = _least_uncertain(worst_so_far[..., comparison.is_motion])
    force_choice = _least_uncertain(worst_so_far[..., ~comparison.is_motion])
    motion, forces = candidates[motion_choice + 1, samples], candidates[force_choice + 1, samples]
    return ZeroStepLimit(
        table=np.where(comparison.is_motion_column, motion, forces),
        uncertainty=np.where(
            comparison.is_motion, uncertainties[motion_choice, samples], uncertainties[force_choice, samples]
        ),
        motion_weights=run_weights[motion_choice + 1],
        force_weights=run_weights[force_choice + 1],
    )


def _least_uncertain(uncertainties: Array) -> NDArray[np.intp]:
    """For each sample, pick the choice whose worst signal is least uncertain, from (choices, samples, signals).

    A tie goes to the last choice, which combines most runs and so gives the best speeds.
    """
    worst = uncertainties.max(axis=2, initial=_MIN_UNCERTAINTY)
    return len(worst) - 1 - worst[::-1].argmin(axis=0)


def finest_run_as_limit(comparison: Comparison, tables: Sequence[Array]) -> ZeroStepLimit:
    """Take the last of two or more runs as the limit, for motion that cannot be extrapolated."""
    last_only = np.eye(len(tables))[-1]
    uncertainty = comparison.errors(tables[-1], tables[-2])
    return ZeroStepLimit(tables[-1], uncertainty, motion_weights=last_only, force_weights=last_only)
