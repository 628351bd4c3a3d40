"""The nonlinear programme for a gait, and its solution."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from linkwright.analysis.gaits.cycle import CycleEvaluator, GaitCycle
from linkwright.analysis.gaits.duals import dual_constant
from linkwright.analysis.gaits.objectives import OMEGA, GaitSpecification, Goal
from linkwright.analysis.gaits.programme import ProgrammeValues, solve_programme
from linkwright.analysis.gaits.systems import GaitSystem
from linkwright.analysis.quadrature import gauss_legendre, peak
from linkwright.controllers.gait import fourier_basis
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError

_SINGULARITY_CLEARANCE = 0.25  # as a fraction of the starting gait's mean regularity
_MAX_VIOLATION = 1e-4  # of a constraint, in a solution that is accepted
_NEAR_MISS = 1e-2  # a violation that is worth repairing
_MAX_REFINEMENTS = 10
_TRUST_RADIUS = 0.15  # in scaled variables
_NO_GAIT = "found no gait within the limits; loosen them, or start elsewhere"
_NO_MANOEUVRE = (
    "found no gait that reaches the attitude within the limits; raise the order or the starts, loosen the limits, or "
    "make the turn in several smaller ones"
)


class _Accuracy(NamedTuple):
    """When a search stops."""

    change: float
    """In the scaled objective, from one iteration to the next."""
    iterations: int
    quadrature: float
    """The relative change in the objective that three times as many nodes may make."""
    pose: float = np.inf
    """How far they may leave the final pose from its conditions, in rad or robot sizes."""


_SMOOTH = _Accuracy(1e-11, 600, 1e-5, _MAX_VIOLATION)
_KINKED = _Accuracy(1e-6, 60, 1e-3, 1e-3)
_ON_THE_WAY = _Accuracy(1e-4, 30, np.inf)
_REPAIR = _Accuracy(1e-9, 20, np.inf)


class GaitRegion(NamedTuple):
    """Which gaits an optimiser allows, and which way it wants them to go.

    Arrays have an entry for each shape variable. In modes, they are a box that fits within the joints' limits.
    """

    lower: Array
    upper: Array
    speed_limits: Array
    wheel_columns: Sequence[int]
    """The variables that have to start at rest."""
    min_regularity: float
    """The regularity that is nearest to zero of those allowed. Its sign tells the side of the singular shapes."""
    max_mean_effort: float | None
    direction: float
    """The sign of the rotation or the sideways displacement that is maximised."""


class GaitOptimizer:
    """Maximises the objective over Fourier gaits, by sequential quadratic programming.

    The variables are the Fourier coefficients, then omega, then the free xacro arguments. A `point` holds them
    scaled: each coefficient is multiplied by the number of its harmonic and divided by its variable's scale, and the
    rest are divided by their starting magnitudes. Derivatives are carried in dual arrays.
    """

    def __init__(self, system: GaitSystem, spec: GaitSpecification, coefficients: Array, omega: float) -> None:
        self.system = system
        self._spec = spec
        self.argument_names = [name for name in spec.free if name != OMEGA]
        ranges = np.array([spec.free.get(OMEGA, (omega, omega)), *(spec.free[name] for name in self.argument_names)])
        initial = np.clip([omega, *system.arguments(self.argument_names)], *ranges.T)
        initial = np.where(initial == 0, ranges @ (0.4, 0.6), initial)  # a zero would drop out of the equations
        harmonic_numbers = np.r_[1, np.tile(np.arange(1, spec.order + 1), 2)]
        self._scale = np.r_[np.outer(1 / harmonic_numbers, system.scales).ravel(), np.abs(initial)]
        unbounded = np.tile([-np.inf, np.inf], (coefficients.size, 1))
        self._bounds = np.vstack([unbounded, ranges]) / self._scale[:, None]
        self._omega_index = coefficients.size
        self.point = np.r_[coefficients.ravel(), initial] / self._scale
        """The best scaled variables so far."""
        self.iterations = 0
        self._centre = initial[1:]
        system.centre_on(self.argument_names, self._centre)

        lower, upper, self._speed_limits, self._effort_limits = system.limits.T
        self._mean_shape = (coefficients[0] / system.scales).round(9) * system.scales
        mean_positions = self._mean_shape @ system.to_joints
        self._lower_limits = np.where(np.isinf(lower), mean_positions - spec.max_excursion, lower)
        self._upper_limits = np.where(np.isinf(upper), mean_positions + spec.max_excursion, upper)

        self._node_count = 40 + 20 * spec.order
        self._evaluator = self._make_evaluator(self._node_count)
        first = self._cycle(self._evaluator, self.point)
        self._max_mean_effort = spec.effort
        if spec.effort is None and spec.objective == "speed":
            self._max_mean_effort = float(first.effort[0])
        regularity = first.regularity[:, 0]
        if not regularity.min() * regularity.max() > 0:
            raise SimulationError(
                f"{system.name}: the starting gait crosses a singular shape; "
                "shrink it or move its offset; `analyze` draws those shapes"
            )
        clearance = min(_SINGULARITY_CLEARANCE * np.abs(regularity).mean(), np.abs(regularity).min())
        self._min_regularity = np.sign(regularity[0]) * clearance
        self.goal = Goal(spec, system, first, self._starting_conditions(self.point))
        self._limit_margins = np.zeros(len(self._limit_ratios(first)))

    @property
    def region(self) -> GaitRegion:
        """The limits, some of which the starting gait has decided."""
        lower, upper, speeds = self._lower_limits, self._upper_limits, self._speed_limits
        reach = np.abs(self.system.to_joints)
        if not np.array_equal(self.system.to_joints, np.eye(len(lower))):
            mean = self._mean_shape @ self.system.to_joints
            spread = self.system.scales @ reach + 1e-300
            room = max((np.minimum(upper - mean, mean - lower) / spread).min(), 0.0) * self.system.scales
            lower, upper = self._mean_shape - room, self._mean_shape + room
            speeds = (speeds / spread).min() * self.system.scales
        limits = self.system.wheel_columns, self._min_regularity, self._max_mean_effort
        return GaitRegion(lower, upper, speeds, *limits, self.goal.direction)

    def point_of(self, coefficients: Array) -> Array:
        """Return `point` with other Fourier coefficients. A search from there keeps the starting gait's `region`."""
        return np.r_[coefficients.ravel() / self._scale[: self._omega_index], self.point[self._omega_index :]]

    def cycle_of(self, coefficients: Array) -> GaitCycle:
        """Evaluate another gait. Its efforts are worked out only if there is a bound on them."""
        return self._cycle(self._evaluator, self.point_of(coefficients))

    def is_achieved(self) -> bool:
        """Return whether the present gait makes any of the motion that the objective asks for."""
        return self.goal.is_achieved(self._cycle(self._evaluator, self.point))

    def start_score(self, coefficients: Array) -> float:
        """Rank another gait as a start: by its objective, which counts for less the more its pose misses."""
        cycle = self.cycle_of(coefficients)
        objective = self._objective(cycle, self.point_of(coefficients))[0]
        if not (np.isfinite(objective) and (cycle.regularity[:, 0] / self._min_regularity >= 1).all()):
            return -np.inf
        miss = self.goal.miss(cycle)
        return -miss if self._spec.turn is not None else float(objective * np.exp(-5 * miss))

    def _make_evaluator(self, nodes: int) -> CycleEvaluator:
        spec, system = self._spec, self.system
        with_torques = spec.objective == "speed" or spec.effort is not None or np.isfinite(self._effort_limits).any()
        equations = system.nodes(bool(with_torques), spec.needs_metric)
        return CycleEvaluator(equations, system.group, len(system.scales), spec.order, nodes)

    def unpack(self, point: Array) -> tuple[Array, float, Array]:
        """Return the Fourier coefficients, shape (2·order + 1, joints), omega, and the free arguments at a point."""
        values = point * self._scale
        coefficients = values[: self._omega_index].reshape(2 * self._spec.order + 1, -1)
        return coefficients, float(values[self._omega_index]), values[self._omega_index + 1 :]

    def _cycle(self, evaluator: CycleEvaluator, point: Array) -> GaitCycle:
        coefficients, omega, arguments = self.unpack(point)
        outputs, derivatives = self.system.parameters(arguments)
        return evaluator(coefficients, omega, outputs[:-1], derivatives[:, :-1])  # without the total length

    def _objective(self, cycle: GaitCycle, point: Array) -> Array:
        """The objective, as a dual array in the unscaled variables."""
        _, omega, arguments = self.unpack(point)
        outputs, derivatives = self.system.parameters(arguments)
        before_omega = np.zeros(self._omega_index)
        length = np.r_[outputs[-1], before_omega, 0, derivatives[:, -1]]
        frequency = np.r_[omega, before_omega, 1, np.zeros(len(arguments))] / (2 * np.pi)
        return self.goal.objective(cycle, length, frequency)

    def _limit_ratios(self, cycle: GaitCycle) -> list[Array]:
        """For each joint limit, and for the clearance from singular shapes, a value at each node that must be ≤ 1."""
        mid_range = (self._lower_limits + self._upper_limits) / 2
        to_joints = self.system.to_joints.T
        offsets = to_joints @ cycle.shapes
        offsets[..., 0] -= mid_range
        least = 1e-9 * min(self.system.scales.min(), 1.0)
        start = None if self._spec.start_shape is None else to_joints @ self._spec.start_shape - mid_range
        ratios = []
        for joint, reach in enumerate(np.maximum(self._upper_limits - mid_range, least)):
            for sign in (1, -1):
                ratio = sign * offsets[:, joint] / reach
                is_at_limit = start is not None and sign * start[joint] > 0.98 * reach
                ratios.append(_without_margin_at_the_ends(ratio) if is_at_limit else ratio)
        for quantity, limits in ((to_joints @ cycle.speeds, self._speed_limits), (cycle.torques, self._effort_limits)):
            for joint in np.flatnonzero(np.isfinite(limits)).tolist():
                ratios += [sign * quantity[:, joint] / max(limits[joint], least) for sign in (1, -1)]
        for column, trailing in enumerate(self.system.trailing):
            if np.isfinite([trailing.lower, trailing.upper]).all():
                offset = (
                    cycle.trailing[:, column] - dual_constant(1.0, cycle.effort) * (trailing.lower + trailing.upper) / 2
                )
                ratios += [sign * 2 * offset / max(trailing.upper - trailing.lower, 1e-9) for sign in (1, -1)]
        if _has_singular_shapes(cycle):
            ratios.append(2 * dual_constant(1.0, cycle.effort) - cycle.regularity / self._min_regularity)
        return ratios

    def _evaluate(self, point: Array) -> ProgrammeValues:
        cycle = self._cycle(self._evaluator, point)
        inequalities = [-ratio for ratio in self._limit_ratios(cycle)]
        for rows, margin in zip(inequalities, self._limit_margins, strict=True):
            rows[:, 0] += 1 - margin
        if self._max_mean_effort:
            inequalities.append((dual_constant(1.0, cycle.effort) - cycle.effort / self._max_mean_effort)[None])
        inequalities += self.goal.inequalities(cycle)
        equalities = np.vstack([self.goal.equalities(cycle), self._starting_conditions(point)])
        scale = np.r_[1, self._scale]
        objective = self._objective(cycle, point)
        return ProgrammeValues(objective * scale, equalities * scale, np.vstack(inequalities) * scale)

    def _starting_conditions(self, point: Array) -> Array:
        """What must be zero at time zero, as a dual array. A driven wheel that does not start at rest skids.

        A manoeuvre to an attitude begins and ends with every joint at rest, in a given shape.
        """
        coefficients, _, _ = self.unpack(point)
        count = coefficients.shape[1]

        def at_start(derivative: int) -> Array:
            (basis,) = fourier_basis(np.zeros(1), self._spec.order, derivative)
            others = np.zeros((count, len(point) - coefficients.size))
            return np.column_stack([basis @ coefficients, np.kron(basis, np.eye(count)), others])

        speeds = at_start(1) / self.system.scales[:, None]
        if self._spec.start_shape is None:
            return speeds[list(self.system.wheel_columns)]
        shapes = at_start(0) - dual_constant(self._spec.start_shape, speeds)
        return np.vstack([speeds, shapes / self.system.scales[:, None]])

    def tighten_effort_limits(self, peak_efforts: Array) -> bool:
        """Lower the effort limits that `peak_efforts` come too near, and return whether there were any."""
        limits = self.system.limits[:, 3]
        too_near = peak_efforts > 0.99 * limits
        self._effort_limits = self._effort_limits / np.where(too_near, peak_efforts / limits / 0.98, 1.0)
        return bool(too_near.any())

    def solve(self, progress: Callable[[int, float], object]) -> float:
        """Move `point` to the optimum, and return the objective there.

        The programme is solved again until the limits hold between the nodes, three times as many nodes give the
        same objective and pose, and the free arguments have settled.
        """
        accuracy = _SMOOTH if self.system.is_smooth else _KINKED
        turn = self._spec.turn
        tolerance = _MAX_VIOLATION if turn is None else min(_MAX_VIOLATION, 1e-3 * float(np.linalg.norm(turn)))
        *on_the_way, target = self.goal.stages(self._cycle(self._evaluator, self.point))
        for stage in on_the_way:
            self.goal.aim_at(stage)
            self._run_slsqp(progress, _ON_THE_WAY)
        self.goal.aim_at(target)
        for _ in range(_MAX_REFINEMENTS):
            self._run_slsqp(progress, accuracy)
            violation = self._violation()
            is_unfinished = tolerance <= violation < _NEAR_MISS  # out of iterations, on a curved constraint
            if is_unfinished:
                self._run_slsqp(progress, _REPAIR, nearest=True)
                violation = self._violation()
            if not violation < tolerance:
                raise SimulationError(f"{self.system.name}: {_NO_GAIT if turn is None else _NO_MANOEUVRE}")
            _, _, arguments = self.unpack(self.point)
            previous_arguments = self._centre
            values = self._evaluate(self.point)
            if self.argument_names:
                self._centre = arguments
                self.system.centre_on(self.argument_names, arguments)
            fine_cycle = self._cycle(self._make_evaluator(3 * self._node_count), self.point)
            objective = float(self._objective(fine_cycle, self.point)[0])
            excess = np.array([peak(ratio[:, 0]) - 1 for ratio in self._limit_ratios(fine_cycle)])
            self._limit_margins += np.where(excess > -1e-4, 1.5 * excess.clip(min=0) + 2e-4, 0.0)
            has_settled = np.allclose(arguments, previous_arguments, rtol=1e-4, atol=0)
            is_inaccurate = abs(objective - values.objective[0]) > accuracy.quadrature * abs(objective)
            if (is_inaccurate or self.goal.miss(fine_cycle) > accuracy.pose) and self._node_count < 600:
                self._node_count = 3 * self._node_count // 2
                self._evaluator = self._make_evaluator(self._node_count)
            elif excess.max() <= -1e-4 and has_settled and not is_unfinished:
                break
        if fine_cycle.trailing.size and not abs(objective - values.objective[0]) <= 1e-3 * abs(objective) + 1e-12:
            names = ", ".join(joint.name for joint in self.system.trailing)
            raise SimulationError(
                f"{self.system.name}: the motion of {names} "
                "is too sensitive to optimise, as a caster's is when it reverses; lower max_excursion"
            )
        if excess.max() > 0:
            raise SimulationError(f"{self.system.name}: {_NO_GAIT}")
        return objective

    def _violation(self) -> float:
        """The most by which `point` breaks a constraint, including those on the pose that no gait can change."""
        values = self._evaluate(self.point)
        miss = self.goal.miss(self._cycle(self._evaluator, self.point))
        return float(np.r_[np.abs(values.equalities[:, 0]), -values.inequalities[:, 0], miss].max())

    def _run_slsqp(self, progress: Callable[[int, float], object], accuracy: _Accuracy, nearest: bool = False) -> None:
        """Move `point` to the optimum, or to the `nearest` allowed point, for the present nodes and parameters."""

        def report(objective: float) -> None:
            self.iterations += 1
            progress(self.iterations, objective)

        # Past a singular shape the functions mean nothing, so where there are any each solve stays in a trust region.
        radius = _TRUST_RADIUS if _has_singular_shapes(self._cycle(self._evaluator, self.point)) else np.inf
        self.point = solve_programme(
            self._evaluate,
            self.point,
            self._bounds,
            report,
            radius=radius,
            iterations=accuracy.iterations,
            change=accuracy.change,
            nearest=nearest,
        )


def _without_margin_at_the_ends(ratio: Array) -> Array:
    """Rescale a limit's ratio for a joint that must start at the limit, so that a margin fades out at the cycle's ends.

    The result is 1 where the ratio is 1 + 1e-9, which leaves room for rounding in the starting shape.
    """
    one = dual_constant(1.0, ratio)
    fractions, _, _ = gauss_legendre(len(ratio))
    return one + (ratio - (1 + 1e-9) * one) / (np.sin(np.pi * fractions[:, None]) ** 2 + 1e-6)


def _has_singular_shapes(cycle: GaitCycle) -> bool:
    """Whether the regularity depends on any variable, and so could reach zero."""
    return bool(np.abs(cycle.regularity[:, 1:]).max() > 1e-13 * np.abs(cycle.regularity[:, 0]).max())
