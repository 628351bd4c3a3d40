"""The nonlinear programme for a steady gait. Each candidate's cycle is solved for, so only the design is variable."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.programme import ProgrammeValues, solve_programme
from linkwright.analysis.gaits.steady_optimum.design import DesignVariables
from linkwright.analysis.gaits.steady_optimum.limits import LEAST_RESERVE, Limits
from linkwright.analysis.gaits.steady_optimum.objectives import Aim, measure_run, measure_sampled
from linkwright.analysis.gaits.steady_optimum.sensitivities import SampledCycle, as_duals, sample_cycle
from linkwright.analysis.steady.gait import SETTLE
from linkwright.analysis.steady.strides import group_of
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, TheoryError
from linkwright.core.groups import SE3
from linkwright.robots.scale import typical_length
from linkwright.theory.periodic.cycle_run import cycle_run
from linkwright.theory.periodic.settling import fixed_point
from linkwright.theory.periodic.shooting import (
    NoSteadyGait,
    conserved_rows,
    neutral_margin,
    newton,
    stability_of,
)
from linkwright.theory.scope import has_friction

_TRUST_RADIUS = 0.25  # in scaled variables
_PERTURBATION = 1e-3  # of the starting gait, since a symmetric one can sit on a saddle point
_NO_MOTION = 1e-8  # robot sizes in a cycle
_SHRUNK = 0.01  # of the starting gait's distance and speed
_LEAST_SPIN = 0.1  # rad in a cycle, from which a robot in space is taken to be meant to spin
_MOST_REFINEMENTS = 3
_REPAIRS = 20  # iterations


class _Stopping(NamedTuple):
    """When a search stops, and by how much its result may miss a condition."""

    change: float
    """In the scaled objective, from one iteration to the next."""
    iterations: int
    violation: float


_SMOOTH = _Stopping(1e-8, 400, 1e-7)
_KINKED = _Stopping(1e-4, 60, 1e-4)  # for dry friction


class _OutOfIterations(Exception):
    """Ends a solve, of whose trust regions each has iterations of its own."""


class SteadySearch:
    """Finds the best steady gait of one design, for one aim after another, each from where the last ended.

    A candidate that has no steady cycle near the last, or an unstable one, counts as far worse than any other.

    Raises:
        TheoryError: The starting gait has no steady cycle.
    """

    def __init__(self, design: DesignVariables, order: int, max_excursion: float) -> None:
        self.design = design
        self.point = design.start
        """The best variables so far."""
        self.iterations = 0
        self.caveats: list[str] = []
        """What is to be said against the last search's end being an optimum with some margin."""
        candidate = design.candidate(self.point)
        cycle = candidate.cycle
        self._name = cycle.scenario.name
        near = fixed_point(cycle, SETTLE).near
        if len(conserved_rows(cycle, near)) and not cycle.equations.is_reduced:
            raise TheoryError(
                f"{self._name}: nothing damps its momentum, so its start and not its gait decides the steady motion; "
                "add dissipation, or optimise the first cycle from rest"
            )
        self._margin = neutral_margin(cycle)
        self._must_be_stable = stability_of(near.multipliers, self._margin) != "unstable"
        self._accuracy = _KINKED if has_friction(cycle.scenario) else _SMOOTH
        self._sample_count = (64 + 32 * order) * (1 if self._accuracy is _SMOOTH else 2)
        self._size = typical_length(cycle.scenario.robot)
        own_cycle = design.own_cycle()
        own_run = cycle_run(own_cycle, fixed_point(own_cycle, SETTLE).near.point)
        self.group = group_of(cycle_run(cycle, near.point))
        self._own = measure_run(own_run, self.group)
        """The measures of the scenario's own gait, of which the order may hold only a part."""
        self.sampled = sample_cycle(candidate, near, self._sample_count)
        """The cycle at `point`."""
        self._latest = self.point, self.sampled
        self._limits = Limits(self.sampled, max_excursion)

    def completed(self, aim: Aim) -> Aim:
        """Return the aim with what the scenario's own gait decides: default bounds, and the way to go or to turn."""
        measures = self._own
        heading_matters = self.sampled.cycle.heading_matters
        if self.group is SE3 and (aim.direction is not None or aim.objective == "rotation" or heading_matters):
            raise InputError(
                f"{self._name}: it moves in space, where a steady gait can be optimised only for going straight in any "
                "direction, with nothing that depends on its heading"
            )
        if aim.objective == "rotation" and heading_matters:
            raise InputError(f"{self._name}: its heading matters, so no steady gait turns; choose another objective")
        aim = replace(
            aim,
            turn_sign=-1.0 if measures.rotation[-1] < -1e-6 else 1.0,
            is_screw=self.group is SE3 and bool(np.trace(measures.turned) < 1 + 2 * np.cos(_LEAST_SPIN)),
        )
        distance = float(replace(aim, direction=None).distance(measures))
        if aim.direction is None and heading_matters:
            aim = replace(aim, direction=float(np.arctan2(measures.translation[1], measures.translation[0])))
        needs_effort = aim.effort is None and aim.objective == "speed"
        needs_speed = aim.min_speed is None and aim.objective == "cost_of_transport"
        if (needs_effort and not measures.effort > 0) or (needs_speed and distance < _NO_MOTION * self._size):
            raise InputError(f"{self._name}: the starting gait does not move it, so give `effort` or `min_speed`")
        return replace(
            aim,
            effort=float(measures.effort) if needs_effort else aim.effort,
            min_speed=distance / float(measures.period) if needs_speed else aim.min_speed,
        )

    def _sample(self, point: Array) -> SampledCycle:
        """Solve for a candidate's cycle, from where the latest one's derivatives say that it is."""
        known_point, known = self._latest
        candidate = self.design.candidate(point)
        cycle = candidate.cycle
        cycle.limit_work(like=known.cycle)
        near, _ = newton(cycle, known.near.point + (point - known_point) @ known.point_slopes)
        if self._must_be_stable and stability_of(near.multipliers, self._margin) == "unstable":
            raise NoSteadyGait(f"{self._name}: the gait is unstable")
        self._latest = point.copy(), sample_cycle(candidate, near, self._sample_count)
        return self._latest[1]

    def _distance(self, aim: Aim, sampled: SampledCycle) -> float:
        return float(aim.distance(measure_sampled(sampled, self.group))[0].real)

    def _reverse_if_backward(self, aim: Aim) -> None:
        """Run the gait backwards if it moves against the wanted direction, and that does better."""
        if (distance := self._distance(aim, self.sampled)) > 0:
            return
        point = self.design.reversed(self.point)
        candidate = self.design.candidate(point)
        with suppress(TheoryError):
            sampled = sample_cycle(candidate, fixed_point(candidate.cycle, SETTLE).near, self._sample_count)
            if self._distance(aim, sampled) > distance + _NO_MOTION * self._size:
                self.point, self.sampled = point, sampled

    def _values(self, sampled: SampledCycle, aim: Aim) -> ProgrammeValues:
        measures = measure_sampled(sampled, self.group)
        (objective,) = as_duals(aim.sign * aim.value(measures))
        margins = np.column_stack([*aim.margins(measures), self._limits.margins(sampled)])
        return ProgrammeValues(objective, as_duals(aim.misses(measures, self._size)), as_duals(margins))

    @threadpool_limits.wrap(1)  # the matrices are so small that threads would only wait for each other
    def solve(self, aim: Aim, progress: Callable[[int, float], object]) -> None:
        """Move `point` to the best gait for an aim, with more samples until the limits hold between them too.

        Raises:
            SimulationError: No gait near the present one meets the conditions.
        """
        self._reverse_if_backward(aim)
        count = self.design.coefficient_count
        start = self.point.copy()
        start[:count] += _PERTURBATION * np.abs(start[:count]).max() * np.random.default_rng(0).normal(size=count)
        for _ in range(_MOST_REFINEMENTS):
            self._solve_from(start, aim, progress)
            start = self.point
            finer = sample_cycle(self.design.candidate(start), self.sampled.near, 3 * self._sample_count)
            if self._limits.margins(finer).real.min(initial=0) > -LEAST_RESERVE:
                break
            self._sample_count *= 3
        self._require_motion(aim)
        own, found = self._own, measure_sampled(self.sampled, self.group)
        is_allowed = (
            np.abs(aim.misses(own, self._size)).max(initial=0) < 1e-4 and min(aim.margins(own), default=0) > -1e-4
        )
        if is_allowed and aim.sign * (aim.value(found)[0].real - aim.value(own)) < -1e-3 * abs(aim.value(own)):
            self.caveats.append(
                f"the scenario's own gait does better, with {aim.value(own):.6g}; "
                "unless it breaks a limit, raise the order"
            )

    def _require_motion(self, aim: Aim) -> None:
        """Refuse a search that has shrunk its gait to a standstill, as it does to meet a condition that it cannot."""
        if aim.objective == "rotation":
            return
        distance = self._distance(aim, self.sampled)
        can_shrink = aim.min_speed is None and (aim.direction is not None or aim.objective == "efficiency")
        own = float(replace(aim, direction=None).distance(self._own))
        least = _SHRUNK * own * min(1.0, self.sampled.cycle.period / self._own.period) if can_shrink else 0.0
        if distance > max(least, _NO_MOTION * self._size):
            return
        if aim.direction is None and aim.objective == "efficiency":
            raise SimulationError(f"{self._name}: its efficiency is greatest at a standstill; give `min_speed`")
        raise SimulationError(
            f"{self._name}: found no steady gait that moves it{'' if aim.direction is None else ' that way'}; "
            "start from one that does, or raise the order"
        )

    def _solve_from(self, start: Array, aim: Aim, progress: Callable[[int, float], object]) -> None:
        """Solve the programme at the present samples, and keep the best candidate that meets its conditions."""
        accuracy = self._accuracy
        self._latest = self.point, self.sampled
        latest = self._values(self._sample(start), aim)
        # A condition that holds for every gait, as a robot's with no way to turn does, makes the programme degenerate.
        combinations, strengths, _ = np.linalg.svd(latest.equalities[:, 1:], full_matrices=False)
        independent = combinations.T[strengths > accuracy.violation]
        best: tuple[float, Array, SampledCycle] | None = None
        failures: list[Array] = []
        last_iteration = self.iterations + accuracy.iterations

        def evaluate(point: Array) -> ProgrammeValues:
            nonlocal latest, best
            try:
                sampled = self._sample(point)
            except TheoryError:
                failures.append(point.copy())
                worse = latest.objective.copy()
                worse[0] -= 100 * np.abs(worse).max()
                return ProgrammeValues(worse, independent @ latest.equalities, latest.inequalities)
            latest = self._values(sampled, aim)
            violation = max(np.abs(latest.equalities[:, 0]).max(initial=0), -latest.inequalities[:, 0].min(initial=0))
            if violation < accuracy.violation and (best is None or latest.objective[0] > best[0]):
                best = latest.objective[0], point.copy(), sampled
            return latest._replace(equalities=independent @ latest.equalities)

        def report(value: float) -> None:
            self.iterations += 1
            progress(self.iterations, aim.sign * value)
            if self.iterations == last_iteration:
                raise _OutOfIterations

        solve = partial(solve_programme, evaluate, bounds=self.design.bounds, report=report, radius=_TRUST_RADIUS)
        with suppress(_OutOfIterations):
            solve(start, iterations=accuracy.iterations, change=accuracy.change, nearest=False)
        is_unfinished = self.iterations == last_iteration
        last_iteration = self.iterations + _REPAIRS
        with suppress(_OutOfIterations):  # the search can end a little outside a curved constraint
            solve(self._latest[0], iterations=_REPAIRS, change=1e-3 * accuracy.violation, nearest=True)
        if best is None:
            raise SimulationError(
                f"{self._name}: found no stable steady gait that goes straight within the limits; loosen `effort`, "
                "`min_speed`, `direction` or the joints' limits, raise the order, or start elsewhere"
            )
        _, self.point, self.sampled = best
        self.caveats = []
        if is_unfinished:
            self.caveats.append(f"the search stopped after {accuracy.iterations} iterations; go on from its result")
        if any(np.abs(point - self.point).max() < 0.01 for point in failures):
            self.caveats.append("the search ended beside gaits that are unstable or have no steady cycle")
