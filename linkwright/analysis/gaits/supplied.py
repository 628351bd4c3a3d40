"""The best gait for a `Connection`, which has no robot to confirm it on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from linkwright.analysis.gaits.attitude import turn_to
from linkwright.analysis.gaits.objectives import GaitObjective, GaitSpecification
from linkwright.analysis.gaits.searches import SearchEnd, Searches
from linkwright.analysis.gaits.starting_gaits import PHASES, coefficients_of, fourier_keys, small_wave
from linkwright.analysis.gaits.systems import SuppliedSystem
from linkwright.analysis.geometry.connection import Connection, built_gait
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class ConnectionOptimum:
    """The result of `optimize` for a `Connection`: the best gait that was found, and the value that it reaches."""

    name: GaitObjective
    """Which objective was maximised."""
    objective: float
    """The value that the gait reaches. `optimize` gives its definition, in which L is 1."""
    model: Connection
    """The same model with that gait. Its `gait` has the keys of a "fourier" controller, and its `doubts` still hold."""
    displacement: Array
    """The pose after one cycle, from `Connection.displacement`, which is independent of the optimiser's integration."""
    iterations: int
    """The total number of iterations that the optimiser took."""

    def __repr__(self) -> str:
        return f"<ConnectionOptimum of {self.model.name}: {self.name} {self.objective:.8g}>"


def optimize_supplied(
    model: Connection, spec: GaitSpecification, attitude: ArrayLike | None, progress: Callable[[int, float], object]
) -> ConnectionOptimum:
    """Search from the model's gait or, if it has none, from a small wave in the middle of its limits."""
    if spec.objective == "speed" or spec.effort is not None or spec.free:
        raise InputError(
            f'{model.name}: a Connection has no efforts and no parameters, so "speed", effort and free do not apply; '
            'use "efficiency" for the fastest gait at a given power'
        )
    omega = 1.0
    if gait := built_gait(model):
        omega = 2 * np.pi / gait.period
        path = gait.at(PHASES / omega)
        start = path[0]
    else:
        start, scales = _middle(model.limits)
        path = small_wave(start, scales)
    system = SuppliedSystem(model, path)
    if spec.objective == "attitude":
        spec = replace(spec, turn=turn_to(attitude, np.eye(3), system.group), start_shape=start)
    units = {"rotation": 1.0, "attitude": system.cost**-2, "efficiency": (system.length / system.cost) ** 2}
    unit = units.get(spec.objective, system.length)
    own_gaits = coefficients_of([path], system.scales, spec)
    searches = Searches(system, spec, own_gaits, omega, lambda number, value: progress(number, unit * value))
    ends = searches.run()
    found = [end for end in ends if isinstance(end, SearchEnd)]
    if not found:
        raise next(end for end in ends if not isinstance(end, SearchEnd))
    optimizer, value = max(found, key=lambda end: end.value)
    best = model.with_gait(fourier_keys(optimizer.unpack(optimizer.point)[0], omega))
    return ConnectionOptimum(spec.objective, unit * value, best, best.displacement(), searches.iterations)


def _middle(limits: Array) -> tuple[Array, Array]:
    """Return a shape well within the limits, near zero where they are open, and the room around it."""
    lower, upper = limits.T
    room = np.where(np.isfinite(upper - lower), (upper - lower) / 2, 1.0)
    return np.clip(0.0, lower + room, upper - room), room
