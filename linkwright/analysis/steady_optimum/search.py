"""The nonlinear programme for a steady gait. Each candidate's cycle is solved for, so only the design is variable."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from linkwright.analysis.gaits.programme import ProgrammeValues, solve_programme
from linkwright.analysis.steady.gait import SETTLE
from linkwright.analysis.steady.strides import group_of
from linkwright.analysis.steady_optimum.design import GaitDesign
from linkwright.analysis.steady_optimum.limits import Limits
from linkwright.analysis.steady_optimum.objectives import Aim, measure_sampled
from linkwright.analysis.steady_optimum.sensitivities import SampledCycle, as_duals, sample_cycle
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, TheoryError
from linkwright.core.groups import SE2, SE3
from linkwright.robots.scale import typical_length
from linkwright.theory.periodic.cycle_run import cycle_run
from linkwright.theory.periodic.shooting import NoSteadyGait, conserved_rows, fixed_point, newton, stability_of

_TRUST_RADIUS = 0.25  # in scaled variables
_PERTURBATION = 1e-3  # of the starting gait, since a symmetric one can sit on a saddle point
_SMOOTH_TOLERANCE = 1e-9  # of the integrator. With a looser one there is dry friction, whose kinks limit the accuracy.


class SteadySearch:
    """Finds the best steady gait of one design, for one aim after another, each from where the last ended.

    A candidate that has no steady cycle near the last, or an unstable one, counts as far worse than any other.

    Raises:
        TheoryError: The starting gait has no steady cycle.
    """

    def __init__(self, design: GaitDesign, order: int, max_excursion: float) -> None:
        self.design = design
        self.point = design.start
        """The best variables so far."""
        self.iterations = 0
        self.met_instability = False
        """Whether the last search ended beside gaits that are unstable, or have no steady cycle."""
        candidate = design.candidate(self.point)
        cycle = candidate.cycle
        self._name = cycle.scenario.name
        near, _ = fixed_point(cycle, SETTLE)
        if len(conserved_rows(cycle, near)) and not cycle.equations.is_reduced:
            raise TheoryError(
                f"{self._name}: nothing damps its momentum, so its start and not its gait decides the steady motion; "
                "add dissipation, or optimise the first cycle from rest"
            )
        self._must_be_stable = stability_of(cycle, near.multipliers) != "unstable"
        self._is_smooth = cycle.tolerance <= _SMOOTH_TOLERANCE
        self._sample_count = (64 + 32 * order) * (1 if self._is_smooth else 2)
        self._size = typical_length(cycle.scenario.robot)
        self.group = SE2 if cycle.equations.is_reduced else group_of(cycle_run(cycle, near.point))
        self.sampled = sample_cycle(candidate, near, self._sample_count)
        """The cycle at `point`."""
        self._latest = self.point, self.sampled
        self._limits = Limits(self.sampled, max_excursion)

    def completed(self, aim: Aim) -> Aim:
        """Return the aim with what the present gait decides: default bounds, and the way to go or to turn."""
        measures = measure_sampled(self.sampled, self.group)
        translation, rotation = measures.translation[0].real, measures.rotation[0].real
        heading_matters = self.sampled.cycle.heading_matters
        if self.group is SE3 and (aim.direction is not None or aim.objective == "rotation" or heading_matters):
            raise InputError(
                f"{self._name}: it moves in space, where a steady gait can be optimised only for going straight in any "
                "direction, with nothing that depends on its heading"
            )
        if aim.objective == "rotation" and heading_matters:
            raise InputError(f"{self._name}: its heading matters, so no steady gait turns; choose another objective")
        if aim.direction is None and heading_matters:
            aim = replace(aim, direction=float(np.arctan2(translation[1], translation[0])))
        if aim.effort is None and aim.objective == "speed":
            aim = replace(aim, effort=float(measures.effort[0].real))
        if aim.min_speed is None and aim.objective == "cost_of_transport":
            aim = replace(aim, min_speed=float(np.linalg.norm(translation)) / self.sampled.cycle.period)
        if (aim.effort is not None and not aim.effort > 0) or (
            aim.min_speed is not None and aim.min_speed * self.sampled.cycle.period < 1e-9 * self._size
        ):
            raise InputError(f"{self._name}: the starting gait does not move it, so give `effort` or `min_speed`")
        return replace(aim, turn_sign=-1.0 if rotation[-1] < -1e-6 else 1.0)

    def _sample(self, point: Array) -> SampledCycle:
        """Solve for a candidate's cycle, from where the latest one's derivatives say that it is."""
        known_point, known = self._latest
        if np.array_equal(point, known_point):
            return known
        candidate = self.design.candidate(point)
        cycle = candidate.cycle
        cycle.limit_work(like=known.cycle)
        near, _ = newton(cycle, known.near.point + (point - known_point) @ known.point_slopes)
        if self._must_be_stable and stability_of(cycle, near.multipliers) == "unstable":
            raise NoSteadyGait(f"{self._name}: the gait is unstable")
        self._latest = point.copy(), sample_cycle(candidate, near, self._sample_count)
        return self._latest[1]

    def _values(self, sampled: SampledCycle, aim: Aim) -> ProgrammeValues:
        measures = measure_sampled(sampled, self.group)
        sign = -1 if aim.objective == "cost_of_transport" else 1
        (objective,) = as_duals(sign * aim.value(measures))
        margins = np.column_stack([*aim.margins(measures), self._limits.margins(sampled)])
        return ProgrammeValues(objective, as_duals(aim.misses(measures, self._size)), as_duals(margins))

    @threadpool_limits.wrap(1)  # the matrices are so small that threads would only wait for each other
    def solve(self, aim: Aim, progress: Callable[[int, float], object]) -> None:
        """Move `point` to the best gait for an aim.

        Raises:
            SimulationError: No gait near the present one meets the conditions.
        """
        tolerance, change = (1e-7, 1e-9) if self._is_smooth else (1e-4, 1e-4)
        start = self.point.copy()
        count = self.design.coefficient_count
        start[:count] += _PERTURBATION * np.abs(start[:count]).max() * np.random.default_rng(0).normal(size=count)
        self._latest = self.point, self.sampled
        latest = self._values(self._sample(start), aim)
        # A condition that holds for every gait, as a robot's with no way to turn does, makes the programme degenerate.
        combinations, strengths, _ = np.linalg.svd(latest.equalities[:, 1:], full_matrices=False)
        independent = combinations.T[strengths > tolerance]
        best: tuple[float, Array, SampledCycle] | None = None
        failures: list[Array] = []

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
            if violation < tolerance and (best is None or latest.objective[0] > best[0]):
                best = latest.objective[0], point.copy(), sampled
            return latest._replace(equalities=independent @ latest.equalities)

        def report(value: float) -> None:
            self.iterations += 1
            progress(self.iterations, abs(value) if aim.objective == "cost_of_transport" else value)

        end = start
        for nearest, iterations in ((False, 100 if self._is_smooth else 15), (True, 20)):
            end = solve_programme(
                evaluate,
                end,
                self.design.bounds,
                report,
                radius=_TRUST_RADIUS,
                iterations=iterations,
                change=1e-3 * tolerance if nearest else change,
                nearest=nearest,
            )
        if best is None:
            raise SimulationError(
                f"{self._name}: found no stable steady gait that goes straight within the limits; loosen `effort`, "
                "`min_speed`, `direction` or the joints' limits, raise the order, or start elsewhere"
            )
        _, self.point, self.sampled = best
        self.met_instability = any(np.abs(point - self.point).max() < 0.01 for point in failures)
