"""Local searches from several gaits, which all solve the problem that the scenario's own gait sets."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.candidates import Screening, screen
from linkwright.analysis.gaits.objectives import GaitSpecification
from linkwright.analysis.gaits.search import GaitOptimizer
from linkwright.analysis.gaits.starting_gaits import with_gait
from linkwright.analysis.gaits.systems import GaitSystem, RobotSystem
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError, TheoryError
from linkwright.scenario import Scenario, load
from linkwright.theory import predict

_MAX_EFFORT_TIGHTENINGS = 3


class SearchEnd(NamedTuple):
    """An optimiser at a local optimum, and the objective's value there."""

    optimizer: GaitOptimizer
    value: float


class Searches:
    """Runs the searches of one call of `optimize`, and counts their iterations. One that fails returns its error.

    Args:
        system: The equations and the limits.
        spec: What to optimise.
        own_gaits: The coefficients of the gaits that the scenario gives to start from.
        omega: Their angular frequency, in rad/s.
        progress: Called after each iteration, with its number and the value of the objective.
    """

    def __init__(
        self,
        system: GaitSystem,
        spec: GaitSpecification,
        own_gaits: Sequence[Array],
        omega: float,
        progress: Callable[[int, float], object],
    ) -> None:
        self._system = system
        self._spec = spec
        self._own_gaits = own_gaits
        self._omega = omega
        self._progress = progress
        self._reference = own_gaits[0]  # the gait that sets the limits and the direction of the further searches
        self.iterations = 0
        self.candidates = 0
        """How many random gaits were ranked."""

    def run(self) -> list[SearchEnd | SimulationError]:
        """Return the end of each start, with that from the own gaits first."""
        if self._system.is_reciprocal:
            raise SimulationError(
                f"{self._system.name}: no closed gait moves it, since one joint that goes back and forth undoes its "
                "own motion; compare gaits that keep turning with a sweep"
            )
        # A trial step can land on a singular shape. On matrices this small, threads make the search four times slower.
        with np.errstate(all="ignore"), threadpool_limits(1):
            ends = [self._from_own_gaits()]
            if isinstance(ends[0], SimulationError) and self._spec.objective == "efficiency":
                ends[0] = self._from_the_longest_stride() or ends[0]
            if self._spec.starts > 1:
                further, self.candidates = self._promising_gaits()
                ends += map(self._from_gait, further)
        return ends

    def _from_own_gaits(self) -> SearchEnd | SimulationError:
        """Search from each of the scenario's gaits, and return the best end."""
        results = []
        failures = []
        for gait in self._own_gaits:
            try:
                optimizer = self._optimizer(gait)
                results.append((gait, SearchEnd(optimizer, optimizer.solve(self._report))))
            except SimulationError as failure:
                failures.append(failure)
        if not results:
            return failures[0]
        self._reference, end = max(results, key=lambda result: result[1].value)
        try:
            return self._finished(end)
        except SimulationError as failure:
            return failure

    def _from_the_longest_stride(self) -> SearchEnd | None:
        """Search from the gait that is best for distance.

        A gait that starts with much net rotation can lose it by shrinking to nothing, where every efficiency is zero.
        """
        with suppress(SimulationError):
            spec = replace(self._spec, objective="distance")
            stride = GaitOptimizer(copy(self._system), spec, self._reference, self._omega)
            stride.solve(self._report)
            if isinstance(end := self._from_gait(stride.unpack(stride.point)[0]), SearchEnd):
                return end
        return None

    def _promising_gaits(self) -> Screening:
        """Screen random gaits for those to search from. A singular own gait raises `SimulationError`."""
        optimizer = self._optimizer(self._reference)
        in_batch = isinstance(self._system, RobotSystem) and self._system.suits_batches and self._spec.turn is None
        return screen(scenario_at(optimizer) if in_batch else None, optimizer, self._spec)

    def _from_gait(self, coefficients: Array) -> SearchEnd | SimulationError:
        """Search from another gait."""
        optimizer = self._optimizer(self._reference)
        optimizer.point = optimizer.point_of(coefficients)
        try:
            return self._finished(SearchEnd(optimizer, optimizer.solve(self._report)))
        except SimulationError as failure:
            return failure
        except (TheoryError, np.linalg.LinAlgError) as failure:  # a random gait can lead anywhere
            return SimulationError(str(failure))

    def _optimizer(self, gait: Array) -> GaitOptimizer:
        return GaitOptimizer(copy(self._system), self._spec, gait, self._omega)

    def _report(self, _: int, value: float) -> None:
        self.iterations += 1
        self._progress(self.iterations, value)

    def _finished(self, end: SearchEnd) -> SearchEnd:
        """Search on until the effort limits hold with inertia, and refuse a gait that achieves nothing."""
        optimizer, value = end
        system = optimizer.system
        if np.isfinite(system.limits[:, 3]).any():
            # The search may have left inertia out, and the engine needs some effort to spare.
            for _ in range(_MAX_EFFORT_TIGHTENINGS):
                if not optimizer.tighten_effort_limits(_peak_efforts_with_inertia(optimizer)):
                    break
                value = optimizer.solve(self._report)
        if not (value > 0 and optimizer.is_achieved()):
            effects = {"rotation": "turns it", "attitude": "turns it", "sideways": "moves it sideways"}
            effect = effects.get(self._spec.objective, "moves it without turning it")
            if system.wheel_columns:
                effect += ", since a gait returns every driven wheel to its starting angle"
            remedy = "try another objective, or start from another gait"
            raise SimulationError(f"{system.name}: no closed gait near this one {effect}; {remedy}")
        return SearchEnd(optimizer, value)


def scenario_at(optimizer: GaitOptimizer) -> Scenario:
    """The scenario that runs one cycle of the optimiser's present gait."""
    coefficients, omega, _ = optimizer.unpack(optimizer.point)
    scenario = robot_of(optimizer).scenario
    return with_gait(scenario, scenario.drive.joints, coefficients, omega)


def robot_of(optimizer: GaitOptimizer) -> RobotSystem:
    assert isinstance(optimizer.system, RobotSystem)
    return optimizer.system


def _peak_efforts_with_inertia(optimizer: GaitOptimizer) -> Array:
    """The largest effort of each joint when the theory, with inertia, runs the optimiser's present gait."""
    trial = load(scenario_at(optimizer), {"theory.inertia": True})
    return np.abs(predict(trial).efforts[:, robot_of(optimizer).columns]).max(axis=0)
