"""The nonlinear programme for a gait, and its solution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize

from linkwright.analysis.gaits.cycle import CycleEvaluator, GaitCycle, dual_power, dual_product, fourier_basis
from linkwright.analysis.gaits.parameters import ParameterMap, argument_value
from linkwright.core.arrays import Array
from linkwright.core.errors import SimulationError
from linkwright.core.rotations import from_rpy
from linkwright.mechanics.linear.heading import fixed_axles, rolling_direction
from linkwright.scenario import Scenario
from linkwright.theory.joint_roles import wheel_joints
from linkwright.theory.reduction import reduce, symbols_of, trails_connection

GaitObjective = Literal["distance", "efficiency", "rotation", "sideways", "speed"]

OMEGA = "omega"
"""The name under which the gait's angular frequency can be made a free parameter."""

_SINGULARITY_CLEARANCE = 0.25  # as a fraction of the starting gait's mean regularity
_MAX_VIOLATION = 1e3 * 1e-7  # of a constraint, in a solution that is accepted
_MAX_REFINEMENTS = 10
_TRUST_RADIUS = 0.15  # in scaled variables
_MAX_TRUST_REGIONS = 40


@dataclass(frozen=True)
class GaitSpecification:
    """What to optimise. The fields are the arguments of `optimize`."""

    objective: GaitObjective
    order: int
    effort: float | None
    free: Mapping[str, Sequence[float] | Array]
    max_excursion: float


class GaitRegion(NamedTuple):
    """Which gaits an optimiser allows, and which way it wants them to go. Arrays have an entry for each joint."""

    lower: Array
    upper: Array
    speed_limits: Array
    wheel_columns: list[int]
    """The joints that have to start at rest."""
    min_regularity: float
    """The regularity that is nearest to zero of those allowed. Its sign tells the side of the singular shapes."""
    max_mean_effort: float | None
    direction: float
    """The sign of the rotation or the sideways displacement that is maximised."""


class _ProgrammeValues(NamedTuple):
    """The functions of the programme at one point, as dual arrays in the scaled variables."""

    objective: Array
    equalities: Array
    """One row for each function that must be zero."""
    inequalities: Array
    """One row for each function that must not be negative."""


class GaitOptimizer:
    """Maximises the objective over Fourier gaits, by sequential quadratic programming.

    The variables are the Fourier coefficients, then omega, then the free xacro arguments. A `point` holds them
    scaled: each coefficient is multiplied by the number of its harmonic, and the rest are divided by their starting
    magnitudes. Derivatives are carried in dual arrays, which the module `cycle` describes.
    """

    def __init__(self, scenario: Scenario, spec: GaitSpecification, coefficients: Array, omega: float) -> None:
        self._spec = spec
        self.argument_names = [name for name in spec.free if name != OMEGA]
        ranges = np.array([spec.free.get(OMEGA, (omega, omega)), *(spec.free[name] for name in self.argument_names)])
        initial = np.clip([omega, *(argument_value(scenario, name) for name in self.argument_names)], *ranges.T)
        initial = np.where(initial == 0, ranges @ (0.4, 0.6), initial)  # a zero would drop out of the equations
        harmonic_numbers = np.r_[1, np.tile(np.arange(1, spec.order + 1), 2)]
        self._scale = np.r_[np.repeat(1 / harmonic_numbers, coefficients.shape[1]), np.abs(initial)]
        unbounded = np.tile([-np.inf, np.inf], (coefficients.size, 1))
        self._bounds = np.vstack([unbounded, ranges]) / self._scale[:, None]
        self._omega_index = coefficients.size
        self.point = np.r_[coefficients.ravel(), initial] / self._scale
        """The best scaled variables so far."""
        self.iterations = 0
        self.parameter_map = ParameterMap(scenario, self.argument_names, initial[1:])

        joints = self.parameter_map.scenario.plant.driven
        lower, upper = np.array([(joint.lower, joint.upper) for joint in joints]).T
        mean_shape = coefficients[0].round(9)
        self._lower_limits = np.where(np.isinf(lower), mean_shape - spec.max_excursion, lower)
        self._upper_limits = np.where(np.isinf(upper), mean_shape + spec.max_excursion, upper)
        self._speed_limits = np.array([joint.speed for joint in joints], dtype=float)
        self._effort_limits = np.array([joint.effort for joint in joints], dtype=float)

        robot = scenario.robot
        wheels = [robot.independent[joint] for joint in wheel_joints(robot)]
        self._wheel_columns = [column for column, joint in enumerate(joints) if joint.name in wheels]
        self._trailing = [robot.moving[robot.joint_index(name)] for name in reduce(scenario).trailing]

        self._node_count = 40 + 20 * spec.order
        self._evaluator = self._make_evaluator(self._node_count)
        first = self._cycle(self._evaluator, self.point)
        self._max_mean_effort = spec.effort
        if spec.effort is None and spec.objective == "speed":
            self._max_mean_effort = float(first.effort[0])
        regularity = first.regularity[:, 0]
        if not regularity.min() * regularity.max() > 0:
            raise SimulationError(
                f"{scenario.name}: the starting gait crosses a singular shape; "
                "shrink it or move its offset; `analyze` draws those shapes"
            )
        clearance = min(_SINGULARITY_CLEARANCE * np.abs(regularity).mean(), np.abs(regularity).min())
        self._min_regularity = np.sign(regularity[0]) * clearance
        self._to_wheel_axes = to_wheel_axes(scenario)
        _, net_sideways, net_rotation = self._to_wheel_axes @ first.pose[:, 0]
        self._direction = -1.0 if (net_sideways if spec.objective == "sideways" else net_rotation) < -1e-6 else 1.0
        self._limit_margins = np.zeros(len(self._limit_ratios(first)))

    @property
    def region(self) -> GaitRegion:
        """The limits, some of which the starting gait has decided."""
        return GaitRegion(
            self._lower_limits,
            self._upper_limits,
            self._speed_limits,
            self._wheel_columns,
            self._min_regularity,
            self._max_mean_effort,
            self._direction,
        )

    def point_of(self, coefficients: Array) -> Array:
        """Return `point` with other Fourier coefficients. A search from there keeps the starting gait's `region`."""
        return np.r_[coefficients.ravel() / self._scale[: self._omega_index], self.point[self._omega_index :]]

    def mean_effort(self, coefficients: Array) -> float:
        """Return the time average of Σ τ² for another gait. It is worked out only if there is a bound on it."""
        return float(self._cycle(self._evaluator, self.point_of(coefficients)).effort[0])

    def _make_evaluator(self, nodes: int) -> CycleEvaluator:
        spec = self._spec
        with_torques = spec.objective == "speed" or spec.effort is not None or np.isfinite(self._effort_limits).any()
        scenario = self.parameter_map.scenario
        reduction = reduce(scenario)
        has_limits = any(np.isfinite([joint.lower, joint.upper]).any() for joint in self._trailing)
        needs_inertia = with_torques or spec.objective == "efficiency" or reduction.momenta
        followed = reduction.trailing if has_limits or needs_inertia or trails_connection(reduction) else ()
        start = scenario.start.positions[[scenario.robot.joint_index(name) for name in followed]]
        return CycleEvaluator(
            symbols_of(reduction), spec.order, nodes, bool(with_torques), len(self.argument_names), start
        )

    def unpack(self, point: Array) -> tuple[Array, float, Array]:
        """Return the Fourier coefficients, shape (2·order + 1, joints), omega, and the free arguments at a point."""
        values = point * self._scale
        coefficients = values[: self._omega_index].reshape(2 * self._spec.order + 1, -1)
        return coefficients, float(values[self._omega_index]), values[self._omega_index + 1 :]

    def _cycle(self, evaluator: CycleEvaluator, point: Array) -> GaitCycle:
        coefficients, omega, arguments = self.unpack(point)
        outputs, derivatives = self.parameter_map(arguments)
        return evaluator(coefficients, omega, outputs[:-1], derivatives[:, :-1])  # without the total length

    def _objective(self, cycle: GaitCycle, point: Array) -> Array:
        """The objective, as a dual array in the unscaled variables."""
        translation, rotation = cycle.pose[:2], cycle.pose[2]
        if self._spec.objective == "rotation":
            return self._direction * rotation
        if self._spec.objective == "sideways":
            return self._direction * (self._to_wheel_axes[1] @ cycle.pose)
        _, omega, arguments = self.unpack(point)
        omega_column = 1 + self._omega_index
        squared_distance = dual_product(translation, translation).sum(axis=0)
        squared_distance[0] += 1e-30
        factor = np.zeros(len(squared_distance))
        if self._spec.objective == "efficiency":  # the factor is the total length
            outputs, derivatives = self.parameter_map(arguments)
            factor[0] = outputs[-1]
            factor[omega_column + 1 :] = derivatives[:, -1]
            return dual_product(dual_product(squared_distance, factor), dual_power(cycle.path_length, -2))
        if self._spec.objective == "speed":  # the factor is the frequency
            factor[0] = omega / (2 * np.pi)
            factor[omega_column] = 1 / (2 * np.pi)
        else:
            factor[0] = 1
        return dual_product(dual_power(squared_distance, 0.5), factor)

    def _limit_ratios(self, cycle: GaitCycle) -> list[Array]:
        """For each joint limit, and for the clearance from singular shapes, a value at each node that must be ≤ 1."""
        mid_range = (self._lower_limits + self._upper_limits) / 2
        offsets = cycle.shapes.copy()
        offsets[..., 0] -= mid_range
        ratios = []
        for quantity, limits in (
            (offsets, self._upper_limits - mid_range),
            (cycle.speeds, self._speed_limits),
            (cycle.torques, self._effort_limits),
        ):
            for joint in np.flatnonzero(np.isfinite(limits)):
                ratios += [sign * quantity[:, joint] / max(limits[joint], 1e-9) for sign in (1, -1)]
        for column, trailing in enumerate(self._trailing):
            if np.isfinite([trailing.lower, trailing.upper]).all():
                offset = cycle.trailing[:, column] - _dual_one(cycle) * (trailing.lower + trailing.upper) / 2
                ratios += [sign * 2 * offset / max(trailing.upper - trailing.lower, 1e-9) for sign in (1, -1)]
        if _has_singular_shapes(cycle):
            ratios.append(2 * _dual_one(cycle) - cycle.regularity / self._min_regularity)
        return ratios

    def _evaluate(self, point: Array) -> _ProgrammeValues:
        cycle = self._cycle(self._evaluator, point)
        inequalities = [-ratio for ratio in self._limit_ratios(cycle)]
        for rows, margin in zip(inequalities, self._limit_margins, strict=True):
            rows[:, 0] += 1 - margin
        if self._max_mean_effort:
            inequalities.append((_dual_one(cycle) - cycle.effort / self._max_mean_effort)[None])
        held = self._to_wheel_axes[{"rotation": [], "sideways": [0, 2]}.get(self._spec.objective, [2])] @ cycle.pose
        # One that is zero for every gait would make the programme degenerate.
        equalities = np.vstack([held[np.abs(held).max(axis=1) > 1e-10], self._starting_wheel_speeds(point)])
        scale = np.r_[1, self._scale]
        objective = self._objective(cycle, point)
        return _ProgrammeValues(objective * scale, equalities * scale, np.vstack(inequalities) * scale)

    def _starting_wheel_speeds(self, point: Array) -> Array:
        """The speed of each driven wheel at time zero, over omega, as a dual array. Unless it is zero, they skid."""
        coefficients, _, _ = self.unpack(point)
        (basis,) = fourier_basis(np.zeros(1), self._spec.order, 1)
        speeds = np.zeros((coefficients.shape[1], 1 + len(point)))
        speeds[:, 0] = basis @ coefficients
        speeds[:, 1 : 1 + coefficients.size] = np.kron(basis, np.eye(coefficients.shape[1]))
        return speeds[self._wheel_columns]

    def tighten_effort_limits(self, peak_efforts: Array) -> bool:
        """Lower the effort limits that `peak_efforts` come too near, and return whether there were any."""
        limits = np.array([joint.effort for joint in self.parameter_map.scenario.plant.driven])
        too_near = peak_efforts > 0.99 * limits
        self._effort_limits = self._effort_limits / np.where(too_near, peak_efforts / limits / 0.98, 1.0)
        return bool(too_near.any())

    def solve(self, progress: Callable[[int, float], object]) -> float:
        """Move `point` to the optimum, and return the objective there.

        The programme is solved again until the limits hold between the nodes, three times as many nodes give the
        same objective, and the free arguments have settled.
        """
        for _ in range(_MAX_REFINEMENTS):
            self._run_slsqp(progress)
            _, _, arguments = self.unpack(self.point)
            previous_arguments = self.parameter_map.centre
            values = self._evaluate(self.point)
            meets_equalities = np.abs(values.equalities[:, 0]).max(initial=0) < _MAX_VIOLATION
            meets_inequalities = values.inequalities[:, 0].min() > -_MAX_VIOLATION
            if not (meets_equalities and meets_inequalities):
                name = self.parameter_map.scenario.name
                raise SimulationError(f"{name}: found no gait within the limits; loosen them, or start elsewhere")
            if self.argument_names:
                self.parameter_map = ParameterMap(self.parameter_map.scenario, self.argument_names, arguments)
            fine_cycle = self._cycle(self._make_evaluator(3 * self._node_count), self.point)
            objective = float(self._objective(fine_cycle, self.point)[0])
            excess = np.array([ratio[:, 0].max() - 1 for ratio in self._limit_ratios(fine_cycle)])
            self._limit_margins += np.where(excess > -1e-4, 1.5 * excess.clip(min=0) + 2e-4, 0.0)
            is_inaccurate = abs(objective - values.objective[0]) > 1e-5 * abs(objective)
            if is_inaccurate and self._node_count < 600:
                self._node_count = 3 * self._node_count // 2
                self._evaluator = self._make_evaluator(self._node_count)
            elif excess.max() <= -1e-4 and np.allclose(arguments, previous_arguments, rtol=1e-4, atol=0):
                break
        if fine_cycle.trailing.size and not abs(objective - values.objective[0]) <= 1e-3 * abs(objective) + 1e-12:
            names = ", ".join(joint.name for joint in self._trailing)
            raise SimulationError(
                f"{self.parameter_map.scenario.name}: the motion of {names} "
                "is too sensitive to optimise, as a caster's is when it reverses; lower max_excursion"
            )
        return objective

    def _run_slsqp(self, progress: Callable[[int, float], object]) -> None:
        """Move `point` to the optimum for the present nodes, margins and parameter map."""
        cache: dict[bytes, _ProgrammeValues] = {}

        def at(point: Array) -> _ProgrammeValues:
            key = point.tobytes()
            if key not in cache:
                cache.clear()
                cache[key] = self._evaluate(point)
            return cache[key]

        def report(point: Array) -> None:
            self.iterations += 1
            progress(self.iterations, float(at(point).objective[0]))

        start = at(self.point)
        cost_scale = -max(abs(start.objective[0]), np.abs(start.objective[1:]).max(), 1e-12)  # negative, to maximise

        def cost_and_gradient(point: Array) -> tuple[float, Array]:
            objective = at(point).objective
            return objective[0] / cost_scale, objective[1:] / cost_scale

        constraints = [
            {"type": "ineq", "fun": lambda x: at(x).inequalities[:, 0], "jac": lambda x: at(x).inequalities[:, 1:]}
        ]
        if len(start.equalities):
            constraints.append(
                {"type": "eq", "fun": lambda x: at(x).equalities[:, 0], "jac": lambda x: at(x).equalities[:, 1:]}
            )
        # Past a singular shape the functions mean nothing, so where there are any each solve stays in a trust region.
        radius = _TRUST_RADIUS if _has_singular_shapes(self._cycle(self._evaluator, self.point)) else np.inf
        for _ in range(_MAX_TRUST_REGIONS):
            centre = self.point
            self.point = minimize(
                cost_and_gradient,
                centre,
                method="SLSQP",
                jac=True,
                bounds=np.clip(centre[:, None] + (-radius, radius), *self._bounds.T[..., None]),
                constraints=constraints,
                callback=report,
                options={"maxiter": 600 if radius == np.inf else 100, "ftol": 1e-11},
            ).x
            if np.abs(self.point - centre).max() < 0.99 * radius:
                break


def _has_singular_shapes(cycle: GaitCycle) -> bool:
    """Whether the regularity depends on any variable, and so could reach zero."""
    return bool(np.abs(cycle.regularity[:, 1:]).max() > 1e-13 * np.abs(cycle.regularity[:, 0]).max())


def _dual_one(cycle: GaitCycle) -> Array:
    """The constant 1, as a dual array in the cycle's variables."""
    return np.eye(len(cycle.effort))[0]


def to_wheel_axes(scenario: Scenario) -> Array:
    """Return the matrix that takes (x, y, θ) in the root's planar frame to axes along and across its rolling wheels."""
    axles = fixed_axles(scenario.plant, scenario.start.positions)
    cosine, sine = rolling_direction(axles, from_rpy((*scenario.plant.tilt, 0.0)))
    return np.array([[cosine, sine, 0.0], [-sine, cosine, 0.0], [0.0, 0.0, 1.0]])
