"""Solving for a motion: more samples are added until it keeps its limits between them as well."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linkwright.analysis.motions.ends import Ends
from linkwright.analysis.motions.instant import Instant, Samples
from linkwright.analysis.motions.program import PADDING, MotionProgram, Solution, Weights
from linkwright.analysis.motions.spline import MotionSpline
from linkwright.analysis.motions.task import MotionTask
from linkwright.analysis.quadrature import gauss_legendre
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.formatting import percent

_GAUSS_POINTS = 3  # in each interval, to begin with
_DENSE_POINTS = 100  # in each interval, at which a solution is verified
_MAX_PASSES = 10
_QUADRATURE_ERROR = 0.01  # of the energy
# Many motions can take the same work. This share of the energy is spent on preferring the one with least acceleration.
_TIE_BREAK = 2e-3
_NEAR = 0.3  # a margin this close to the reserve may come to bind in the next pass
_SHORTFALL_PRICE = 30.0  # the energies that missing the limits by their whole size costs
_KEPT = PADDING / 10  # a shortfall below this is none
_IN_CONFLICT = 0.01  # the share of the largest multiplier from which a limit counts as part of a conflict
_LEAST_ENERGY = 1e-3  # of the first guess's energy, or a typical kinetic one; an optimum is resolved no further
_LEAST_ROUGHNESS = 1.0  # that of a move by 0.3 rad; with less, the tie-break would pin a motion that starts as a hold


class FoundMotion(NamedTuple):
    """A motion that keeps its limits, sampled densely."""

    points: Array
    """The joint positions at the spline's knots."""
    times: Array
    positions: Array
    samples: Samples
    margins: dict[str, float]
    energy: float
    """What the motion takes from the battery, in J."""
    heat: float
    """The part of `energy` that heats the windings."""
    restoring: float
    """The part that restores the mechanical energy with which a periodic motion began."""
    scale: float
    """An energy that errors are measured against, in J. It is not zero even if the energy is."""
    resolution: float
    """The least energy that the search tells from none, in J."""
    iterations: int = 0


class MotionSearch:
    """The search for one task's motion."""

    def __init__(self, task: MotionTask) -> None:
        self._task = task
        self._spline = MotionSpline(task)
        self._instant = Instant(task)
        self._ends = Ends(task, self._instant)
        self._names = np.array([limit.name for limit in self._instant.limits])
        duration = task.scenario.duration
        self._dense_times = np.linspace(0, duration, task.options.intervals * _DENSE_POINTS + 1)
        self._rest_times = np.array([-duration, 2 * duration])[task.rests]
        speeds = np.diag(task.travel + 1e-3 * task.sizes) / duration
        kinetic = sum(float(self._instant.kinetic_energy(task.start, row)) for row in speeds)
        self._least_energy = _LEAST_ENERGY * 2 * kinetic
        self._least_energy = max(self._least_energy, _LEAST_ENERGY * self._sampled(self._spline.guess).scale)

    def run(self, progress: Callable[[int, float], object]) -> FoundMotion:
        """Return the best motion near the first guess.

        Raises:
            SimulationError: No motion within the limits was found, or IPOPT did not converge.
        """
        task, spline = self._task, self._spline
        self._require_poses_held()
        program = MotionProgram(task, spline, self._instant, self._ends)
        unknowns = spline.guess
        found = self._sampled(unknowns)
        checks = np.r_[spline.knots, self._rest_times[(self._rest_times > 0) & task.is_end_free.any()]]
        gauss_points = _GAUSS_POINTS
        was_missed = np.zeros(len(self._names), dtype=bool)
        iterations = 0
        for number in range(_MAX_PASSES):
            nodes, weights, _ = gauss_legendre(gauss_points)
            times = np.r_[(spline.knots[:-1, None] + nodes * spline.knots[1]).ravel(), checks]
            quadrature = np.tile(weights, task.options.intervals) / task.options.intervals
            unit = found.scale
            # Once the solution is roughly known, a limit is imposed only where it is near, unless it has been missed.
            margins = self._instant.at(spline.states(unknowns, times)).margins
            imposed = was_missed | (margins < (task.options.reserve + _NEAR if number else np.inf))
            solve = program.solver(times, imposed, quadrature, unit)
            roughness = self._roughness(unknowns)
            tie_break = _TIE_BREAK / roughness
            solution = solve(unknowns, Weights(1.0, tie_break, _SHORTFALL_PRICE))
            iterations += solution.iterations
            if solution.shortfall > _KEPT or not solution.converged:
                feasible = self._within_limits(solve, solution.unknowns, tie_break, times)
                solution = solve(feasible.unknowns, Weights(1.0, tie_break, 0.0))
                iterations += feasible.iterations + solution.iterations
            if not solution.converged:
                raise self._failure(f"IPOPT stopped with {solution.status}")
            unknowns = solution.unknowns
            found = self._sampled(unknowns)
            progress(iterations, found.energy)
            missed = self._worst_times(found.samples.margins)
            is_coarse = abs(found.energy - solution.energy) > _QUADRATURE_ERROR * found.scale
            can_refine = is_coarse and gauss_points < 4 * _GAUSS_POINTS
            was_badly_scaled = found.scale < unit / 2 or self._roughness(unknowns) > 4 * roughness
            can_improve = (can_refine or was_badly_scaled) and number + 1 < _MAX_PASSES
            if not (len(missed) or can_improve):
                return found._replace(iterations=iterations)
            checks = np.r_[checks, missed]
            was_missed |= (found.samples.margins < task.options.reserve).any(axis=0)
            gauss_points *= 2 if can_refine else 1
        raise self._failure(f"the limits were still missed between the samples after {_MAX_PASSES} refinements")

    def _failure(self, reason: str) -> SimulationError:
        return SimulationError(
            f"{self._task.scenario.name}: no optimum was found, since {reason}; try other intervals, or a pose in via"
        )

    def _sampled(self, unknowns: Array) -> FoundMotion:
        task = self._task
        times = self._dense_times
        count = len(task.sizes)
        states = self._spline.states(unknowns, times)
        samples = self._instant.at(states)
        positions = states[:, :count]
        for_driving, for_braking = task.battery_factors
        driving, braking = (float(np.trapezoid((sign * samples.power).clip(min=0).sum(1), times)) for sign in (1, -1))
        heat = float(np.trapezoid(samples.heat[:, 0], times))
        restoring = self._ends.restoring_energy(states[0], states[-1])
        energy = for_driving * driving + for_braking * braking + heat + restoring
        scale = max(for_driving * driving + abs(for_braking) * braking + heat + restoring, self._least_energy)

        margins = {}
        for name, path, low, high in zip(
            task.scenario.robot.independent, positions.T, task.lower, task.upper, strict=True
        ):
            if 0 < high - low < np.inf:
                margins[f"{name}.position"] = max(float(min(path.min() - low, high - path.max()) / (high - low) * 2), 0)
        least = samples.margins.min(axis=0)
        for time in self._rest_times:
            least = np.minimum(least, self._at_rest(unknowns, time).margins[0])
        margins |= {name: float(least[self._names == name].min()) for name in self._names.tolist()}
        points = positions[::_DENSE_POINTS].clip(task.lower, task.upper)
        return FoundMotion(
            points, times, positions, samples, margins, energy, heat, restoring, scale, self._least_energy
        )

    def _at_rest(self, unknowns: Array, time: float) -> Samples:
        return self._instant.at(self._spline.states(unknowns, np.array([time])))

    def _roughness(self, unknowns: Array) -> float:
        task = self._task
        accelerations = self._spline.states(unknowns, self._dense_times)[:, -len(task.sizes) :]
        squares = (accelerations * task.scenario.duration**2 / task.sizes) ** 2
        return max(float(squares.sum(axis=1).mean()), _LEAST_ROUGHNESS)

    def _worst_times(self, margins: Array) -> Array:
        """Return the times of the dips in the margins that come near the reserve, if any of them goes below it."""
        reserve = self._task.options.reserve
        if margins.min(initial=1) >= reserve:
            return np.zeros(0)
        padded = np.pad(margins, ((1, 1), (0, 0)), constant_values=np.inf)
        is_dip = (margins < reserve + PADDING / 2) & (margins < padded[:-2]) & (margins <= padded[2:])
        return self._dense_times[is_dip.any(axis=1)]

    def _require_poses_held(self) -> None:
        """Refuse a given pose at either end in which the robot is to stand still, and cannot."""
        task = self._task
        for time in self._rest_times[(self._rest_times < 0) | ~task.is_end_free.any()]:
            end = "start" if time < 0 else "end"
            at_rest = self._at_rest(self._spline.guess, time)
            margins = at_rest.margins[0]
            broken = dict.fromkeys(self._names[margins < task.options.reserve + PADDING].tolist())
            if len(broken) > 1:
                broken.pop("sole.twist", None)  # it fails along with the sole's other limits
            if not broken:
                continue
            reasons = [f"{name} has a margin of {percent(margins[self._names == name].min())}" for name in broken]
            if "sole.normal_force" in broken:
                reasons = ["sole.normal_force: nothing presses the sole down"]
            elif task.sole and "sole.centre_of_pressure" in broken:
                point = task.sole.centre + task.sole.axes[:, :2] @ task.sole.centres_of_pressure(at_rest.wrenches)[0]
                place = ", ".join(f"{round(value, 6) + 0:.3g}" for value in point)
                reasons.append(f"the weight bears on ({place}) in the root's frame")
            raise SimulationError(
                f"{task.scenario.name}: the robot cannot rest in its {end} pose with a reserve of "
                f"{percent(task.options.reserve)}, to which the search adds {percent(PADDING)}: "
                f"{', and '.join(reasons)}; change that pose or those limits"
            )

    def _within_limits(
        self, solve: Callable[[Array, Weights], Solution], guess: Array, tie_break: float, times: Array
    ) -> Solution:
        """Return a motion that keeps the limits at the samples, or raise an error that names those in conflict."""
        task = self._task
        solution = solve(guess, Weights(0.1, tie_break / 10, 10 * _SHORTFALL_PRICE))
        if solution.shortfall <= _KEPT:
            return solution
        if not solution.converged:
            raise self._failure(f"IPOPT stopped with {solution.status} before the limits were kept")
        totals = {name: solution.limit_multipliers[:, self._names == name].sum(axis=1) for name in self._names.tolist()}
        threshold = _IN_CONFLICT * max(total.sum() for total in totals.values())
        conflicts = [
            f"{name} (most at t = {times[total.argmax()].clip(0, task.scenario.duration):.3g} s)"
            for name, total in sorted(totals.items(), key=lambda item: -item[1].sum())
            if total.sum() > threshold
        ]
        for index, name in enumerate(task.scenario.robot.independent):
            if solution.range_multipliers[self._spline.joint_of == index].sum() > threshold:
                conflicts.append(f"{name}.position")
        raise SimulationError(
            f"{task.scenario.name}: no motion of {task.scenario.duration:g} s was found within the limits. The nearest "
            f"misses them by {percent(solution.shortfall)}, and is held back by {', '.join(conflicts)}; ease those, or "
            "change the duration or the poses. The search is local, so another via or more intervals may also help"
        )
