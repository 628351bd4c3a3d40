"""Estimation of parameters: the theory is driven by the measured joints, and matched to the other measurements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, CubicSpline
from scipy.optimize import least_squares

from linkwright.analysis.fitting.measurement import Measurement
from linkwright.analysis.fitting.parameters import initial_guess, with_values
from linkwright.analysis.fitting.smoothing import gait_from_spline
from linkwright.analysis.fitting.stretch import MeasuredStretch
from linkwright.analysis.fitting.wheeled import rolling_reduction
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, LinkwrightError
from linkwright.core.groups import SE2
from linkwright.robots.description import independent_joints
from linkwright.scenario import Scenario, load
from linkwright.theory import predict
from linkwright.trajectory import Event

_BOOTSTRAP_SAMPLES = 16
_POSE_SIZE = 3  # x, y and θ


class PredictedStretch(NamedTuple):
    """What the theory predicts for one stretch of a measurement, at the measured times."""

    poses: Array
    """The root's x, y and θ."""
    passive_positions: Array
    doubts: list[Event]
    """The theory's reasons why this motion may be wrong, with times on the measurement's clock."""


class ParameterEstimator:
    """The nonlinear least-squares problem of a fit.

    The unknowns are the named parameters, followed by the starting state of each stretch, which a measurement gives too
    roughly: the root's (ẋ, ẏ, θ̇), the positions of the passive joints, and their speeds.
    """

    def __init__(self, scenario: Scenario, data: Measurement, names: Sequence[str]) -> None:
        self._scenario = scenario
        self._data = data
        self._names = names
        joints = scenario.robot.independent
        driven = scenario.drive.joints
        reduction = rolling_reduction(scenario)
        if not driven and scenario.free_base:
            driven = reduction.joints if reduction else joints
        self._driven = [joints.index(name) for name in driven]
        self.passive = [index for index, name in enumerate(joints) if name not in driven]
        """The indices, among the independent joints, of those whose motion is predicted rather than prescribed."""
        if not (scenario.free_base or self.passive):
            raise InputError(f"{scenario.name}: with a fixed base and every joint driven, no motion is left to fit")
        self._is_dictated = np.zeros(len(names) + _POSE_SIZE + 2 * len(self.passive), dtype=bool)
        """For the arguments and one starting state, whether rolling decides each, so that it need not be varied."""
        if reduction:
            passive_names = [joints[index] for index in self.passive]
            is_kinematic = not reduction.momenta and set(reduction.joints) <= set(driven)
            self._is_dictated[len(names) : len(names) + _POSE_SIZE] = is_kinematic
            self._is_dictated[len(self._is_dictated) - len(self.passive) :] = np.isin(
                passive_names, reduction.dependent
            )
        self._scenario_cache: dict[bytes, Scenario] = {}
        arguments = np.array([initial_guess(scenario, name) for name in names])
        starts = []
        for stretch in data.stretches:
            root_velocity = stretch.pose_spline.curve(0.0, 1)
            positions = stretch.shape_spline.curve(0.0)[self.passive]
            speeds = stretch.shape_spline.curve(0.0, 1)[self.passive]
            starts += [root_velocity, positions, speeds]
        self._initial = np.concatenate([arguments, *starts])
        self._scale = np.r_[np.abs(arguments), np.ones(len(self._initial) - len(names))]

    def predict_motion(self, unknowns: Array) -> list[PredictedStretch]:
        """Return the theory's motion in each stretch."""
        arguments, starts = self._split(unknowns)
        return [
            self._predict_stretch(stretch, arguments, start, stretch.shape_spline.curve)
            for stretch, start in zip(self._data.stretches, starts, strict=True)
        ]

    def _split(self, unknowns: Array) -> tuple[Array, Array]:
        """Return the parameters, and a row for each stretch with its starting state."""
        arguments, starts = np.split(unknowns, [len(self._names)])
        return arguments, starts.reshape(len(self._data.stretches), -1)

    def _predict_stretch(
        self, data: MeasuredStretch, arguments: Array, start: Array, shape_curve: BSpline
    ) -> PredictedStretch:
        """Run the theory over one stretch, with the driven joints following `shape_curve`."""
        root_velocity, passive_state = np.split(start, [_POSE_SIZE])
        positions, speeds = passive_state.reshape(2, -1)
        key = arguments.tobytes()
        if key not in self._scenario_cache:
            self._scenario_cache[key] = with_values(self._scenario, self._names, arguments)
        scenario = self._scenario_cache[key]
        robot = scenario.robot
        limits = np.array([(joint.lower, joint.upper) for joint in independent_joints(robot)])
        passive = [robot.independent[index] for index in self.passive]
        driven = [robot.independent[index] for index in self._driven]
        target = shape_curve(0.0).clip(*limits.T)[self._driven]
        time_step = max(float(np.median(np.diff(data.times))), data.times[-1] / len(shape_curve.t) / 8)
        overrides = {
            "controller": {"kind": "step", "joints": driven, "target": target} if driven else None,
            "duration": data.times[-1],
            "engine": {"time_step": time_step},
            "start.joints": dict(zip(passive, positions.clip(*limits[self.passive].T), strict=True)),
            "start.joint_speeds": dict(zip(passive, speeds, strict=True)),
        }
        if self._scenario.free_base:
            vx, vy, yaw_rate = root_velocity
            roll, pitch, _ = self._scenario.settings.start.rpy
            _, _, yaw = data.pose_spline.curve(0.0)
            overrides["start.velocity"] = [vx, vy, 0]
            overrides["start.angular_velocity"] = [0, 0, yaw_rate]
            overrides["start.rpy"] = [roll, pitch, yaw]
        trial = load(scenario, overrides)
        if driven:  # the step only set the start, and the measured motion now replaces it
            trial = replace(trial, drive=replace(trial.drive, gait=gait_from_spline(shape_curve, self._driven)))
        run = predict(trial)
        passive_positions = run.positions[:, robot.independent_indices][:, self.passive]
        values = CubicSpline(run.time, np.hstack([run.planar, passive_positions]))(data.times)
        # A walker settles at t = 0 only because its tilt was not measured, so that doubt says nothing of the real one.
        events = [event for event in run.events if event.kind == "doubt" and event.time > 0]
        doubts = [replace(event, time=data.start_time + event.time) for event in events]
        return PredictedStretch(values[:, :_POSE_SIZE], values[:, _POSE_SIZE:], doubts)

    def _residuals(self, unknowns: Array, random: np.random.Generator | None = None) -> Array:
        """The prediction errors in units of the noise, with one row per training sample.

        With `random`, the driven joints follow a curve that another measurement might have given.
        """
        arguments, starts = self._split(unknowns)
        rows = []
        for stretch, start in zip(self._data.stretches, starts, strict=True):
            curve = stretch.shape_spline.resampled(random) if random else stretch.shape_spline.curve
            rows.append(self._stretch_residuals(stretch, arguments, start, curve))
        return np.vstack(rows)

    def _stretch_residuals(self, data: MeasuredStretch, arguments: Array, start: Array, shape_curve: BSpline) -> Array:
        """The residuals of one stretch.

        Each predicted cycle is first moved rigidly onto the measured one, so drift between cycles costs nothing.
        """
        poses, passive, _ = self._predict_stretch(data, arguments, start, shape_curve)
        x_noise, y_noise, heading_noise = self._data.pose_noise
        position_noise = max(x_noise, y_noise)
        noise = np.r_[position_noise, position_noise, heading_noise, self._data.shape_noise[self.passive]]
        rows = []
        for cycle in data.cycles[: data.training_cycles]:
            heading_offset = (data.poses[cycle] - poses[cycle])[:, 2].mean()
            pose_error = SE2.compose(np.array([0, 0, heading_offset]), poses[cycle]) - data.poses[cycle]
            joint_error = passive[cycle] - data.shapes[cycle, self.passive]
            rows.append(np.hstack([pose_error - pose_error.mean(axis=0), joint_error]))
        residuals = np.vstack(rows) / noise
        return residuals if self._scenario.free_base else residuals[:, _POSE_SIZE:]

    def solve(self, progress: Callable[[int], object]) -> tuple[Array, Array]:
        """Return the best unknowns, and the standard error of each parameter."""
        residual_shape = self._residuals(self._initial).shape
        run_numbers = count(1)
        # A stretch's start affects no other stretch, so one run varies the same part of every start. Each group lists
        # the unknown that is varied in each stretch.
        stretches = self._data.stretches
        argument_columns, start_columns = self._split(np.arange(len(self._initial), dtype=float))
        column_groups = np.vstack([np.tile(argument_columns, (len(stretches), 1)).T, start_columns.T]).astype(int)
        row_counts = [stretch.first_held_out * residual_shape[1] for stretch in stretches]
        stretch_of_row = np.repeat(np.arange(len(stretches)), row_counts)

        def residuals(scaled: Array) -> Array:
            progress(next(run_numbers))
            try:
                return self._residuals(scaled * self._scale).ravel()
            except LinkwrightError:  # the search then takes a shorter step
                return np.full(np.prod(residual_shape), np.inf)

        def jacobian(scaled: Array) -> Array:
            here = residuals(scaled)
            steps = 1e-5 * np.maximum(np.abs(scaled), 1)
            matrix = np.zeros((len(here), len(scaled)))
            for columns in column_groups[~self._is_dictated]:
                step = np.zeros(len(scaled))
                step[columns] = steps[columns]
                ahead = residuals(scaled + step)
                # At the top of its range, an argument can only be lowered.
                change = ahead - here if np.isfinite(ahead[0]) else here - residuals(scaled - step)
                column_of_row = columns[stretch_of_row]
                matrix[np.arange(len(here)), column_of_row] = change / steps[column_of_row]
            return matrix

        start = self._initial / self._scale
        for name, column in zip(self._names, jacobian(start).T, strict=False):
            if not np.isfinite(column).all():
                raise InputError(f"parameter '{name}': cannot be varied smoothly; choose a length, mass or coefficient")
            if not column.any():
                raise InputError(f"parameter '{name}': the theory's motion does not depend on it; leave it out")
        lower_bounds = np.full(len(start), -np.inf)
        for index in range(len(self._names)):
            if self._must_be_positive(index):
                lower_bounds[index] = 0
        solution = least_squares(residuals, start, jacobian, (lower_bounds, np.inf), ftol=1e-7, xtol=1e-7, max_nfev=60)
        unknowns = solution.x * self._scale
        scaled_errors = self._standard_errors(unknowns, solution.jac, solution.fun.reshape(residual_shape))
        return unknowns, scaled_errors * self._scale[: len(self._names)]

    def _must_be_positive(self, index: int) -> bool:
        """Whether an argument starts positive and the scenario refuses a negative value for it."""
        try:
            with_values(self._scenario, [self._names[index]], -np.abs(self._initial[[index]]))
        except InputError:
            return bool(self._initial[index] > 0)
        return False

    def _standard_errors(self, unknowns: Array, jacobian: Array, residuals: Array) -> Array:
        """The standard errors of the scaled arguments, as the larger of two estimates.

        One propagates the noise of the outputs, and adds that of the driven joints by a parametric bootstrap. The
        other uses the size of the residuals, inflated for their autocorrelation.
        """
        by_arguments, by_start = jacobian[:, : len(self._names)], jacobian[:, len(self._names) :]
        # Only the part of an argument's effect that no change of the starting state can imitate identifies it.
        identifiable = by_arguments - by_start @ np.linalg.lstsq(by_start, by_arguments, rcond=1e-5)[0]
        left, singular_values, right = np.linalg.svd(identifiable, full_matrices=False)
        pseudoinverse = right.T / np.maximum(singular_values, 1e-12 * singular_values.max()) @ left.T
        white_noise_variance = (pseudoinverse**2).sum(axis=1)
        random = np.random.default_rng(0)
        shifts = []
        for _ in range(_BOOTSTRAP_SAMPLES):
            resampled = self._residuals(unknowns, random)
            shifts.append(pseudoinverse @ (resampled - residuals).ravel())
        noise_variance = white_noise_variance + np.mean(np.square(shifts), axis=0)
        autocorrelation = (residuals[1:] * residuals[:-1]).sum() / (residuals**2).sum()
        autocorrelation = np.clip(autocorrelation, 0, 1 - 2 / len(residuals))
        residual_variance = white_noise_variance * (residuals**2).mean() * (1 + autocorrelation) / (1 - autocorrelation)
        return np.sqrt(np.maximum(noise_variance, residual_variance))
