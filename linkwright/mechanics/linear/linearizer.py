"""The state-space model of a plant about one state, with the constraints eliminated in numbers."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.mechanics.elimination import ConstrainedSystem, ConstraintSpace
from linkwright.mechanics.layout import YAW, X, Y
from linkwright.mechanics.linear.chart import Chart, ChartPoint
from linkwright.mechanics.linear.expansion import ChartTerms, Expansion
from linkwright.mechanics.linear.states import NamedCoordinates, StateChoice
from linkwright.mechanics.model import model_of
from linkwright.robots.description import commanded_joints
from linkwright.robots.plant import Plant

_ROUNDING = 1e-12  # an entry that is this far below the largest of its kind in its row stands for zero


class LocalModel(NamedTuple):
    """The model δẋ = A·δx + B·δu + drift about one state, and what was found on the way to it."""

    point: ChartPoint
    """The state, with speeds that the constraints allow."""
    choice: StateChoice
    inputs: list[int]
    """The coordinate of each input's joint."""
    A: Array
    B: Array
    trim: Array
    drift: Array
    terms: ChartTerms
    poses: ConstraintSpace
    """The changes in the coordinates that keep supports on the ground and loops closed."""
    velocities: ConstraintSpace
    """The speeds that all the constraints allow."""
    multipliers: Array
    """The force in each constraint row, times the robot's size."""


class Linearizer:
    """Linearises one plant at any point of a chart. Get one from `linearizer_of`."""

    def __init__(self, plant: Plant, pitch_last: bool, root_radius: float) -> None:
        self.plant = plant
        self.model, values = model_of(plant.without_pushes())
        self.coordinates = NamedCoordinates(plant, root_radius)
        self.expansion = Expansion(self.model, values, plant.free_base, pitch_last)
        self.holonomic_rows = sorted(self.model.rows_of("normal") + self.model.rows_of("loop"))
        self.driven = [self.coordinates.index[name] for name in commanded_joints(plant.robot, plant.joints)]
        """The coordinates of the driven joints, or of all independent ones if none is driven."""
        self.gravity_rate = float(np.sqrt(np.linalg.norm(plant.gravity) / self.coordinates.size))
        """The frequency of a pendulum of the robot's size, in rad/s."""

    def about(
        self,
        chart: Chart,
        point: ChartPoint,
        trim: Array | None = None,
        choice: StateChoice | None = None,
        prescribed_speeds: Array | None = None,
    ) -> LocalModel:
        """Linearise about a state, after the impulse that brings its speeds onto the constraints.

        Args:
            chart: What the point's coordinates mean.
            point: The state.
            trim: The inputs. By default they are the least efforts that leave the least acceleration.
            choice: The states. By default they are chosen at this point.
            prescribed_speeds: The speeds that the impulse gives the prescribed joints. By default they keep theirs.
        """
        coordinates = self.coordinates
        scales = coordinates.scales
        unit = np.eye(len(scales))
        terms = self.expansion.terms(chart, point)
        poses = ConstraintSpace(terms.jacobian[self.holonomic_rows], scales)
        velocities = ConstraintSpace(terms.jacobian, scales)
        choice = choice or coordinates.choose(poses, velocities)

        # A prescribed joint is one more constraint, unless the other constraints already decide its speed.
        guided = [index for index in coordinates.prescribed if index in choice.speeds]
        inputs = [index for index in self.driven if index in guided or index not in coordinates.prescribed]
        guides = unit[guided] / scales[guided, None]
        space = ConstraintSpace(np.vstack([terms.jacobian, guides]), scales) if guided else velocities
        system = ConstrainedSystem(terms.mass, space)
        row_count = len(terms.jacobian)

        speeds = point.speeds[coordinates.dofs]
        if row_count or guided:
            wanted = speeds.copy()
            if prescribed_speeds is not None:
                wanted[coordinates.prescribed] = prescribed_speeds
            speeds = speeds + system.yielding @ np.concatenate([-terms.jacobian @ speeds, guides @ (wanted - speeds)])
            point = point._replace(speeds=np.concatenate([point.speeds[: coordinates.dofs.start], speeds]))
            terms = self.expansion.terms(chart, point)

        is_effort = np.array([index not in guided for index in inputs], dtype=bool)
        input_forces = unit[:, inputs] * is_effort
        input_targets = np.vstack([np.zeros((row_count, len(inputs))), guides[:, inputs]])
        response = system.motion(input_forces, input_targets)
        coasting = system.motion(terms.force, np.concatenate([-terms.drift, np.zeros(len(guided))]))
        if trim is None:
            trim = np.zeros(len(inputs))
            trim[is_effort] = self._least_efforts(terms, space, coasting, input_forces[:, is_effort])
        acceleration = coasting + response @ trim
        multipliers = system.multipliers(terms.force + input_forces @ trim, acceleration)[:row_count]

        slopes = self.expansion.slopes(chart, point, acceleration, multipliers)
        speed_rates = system.mobility @ slopes.force - system.yielding[:, :row_count] @ slopes.acceleration
        rates = np.vstack([self._coordinate_rates(speeds), speed_rates])
        rows = coordinates.rows(choice)
        state_matrix = rates[rows] @ _completion(poses, velocities, slopes.velocity, choice)
        self._clear_rounding(state_matrix, choice, speeds)
        input_matrix = np.vstack([0 * response, response])[rows] + 0.0
        relative = np.abs(input_matrix) / np.tile(scales, 2)[rows, None]
        input_matrix[relative < _ROUNDING * np.abs(response / scales[:, None]).max(axis=0, initial=0)] = 0.0
        drift = np.concatenate([np.zeros(len(scales)), acceleration])[rows]
        return LocalModel(
            point, choice, inputs, state_matrix, input_matrix, trim, drift, terms, poses, velocities, multipliers
        )

    def _least_efforts(self, terms: ChartTerms, space: ConstraintSpace, coasting: Array, directions: Array) -> Array:
        """Return the least efforts that cancel as much of the acceleration `coasting` as any can, by kinetic energy."""
        basis = space.basis
        if not (basis.size and directions.size):
            return np.zeros(directions.shape[1])
        # Which efforts act at all is a matter of geometry, and is decided before the masses can blur it.
        units = self.coordinates.scales @ directions
        left, singular_values, right = np.linalg.svd(basis.T @ directions / units, full_matrices=False)
        acts = singular_values > 1e-9
        if not acts.any():
            return np.zeros(directions.shape[1])
        factor = np.linalg.cholesky(basis.T @ terms.mass @ basis)
        unbalanced = np.linalg.solve(factor, basis.T @ terms.mass @ coasting)
        amounts, *_ = np.linalg.lstsq(np.linalg.solve(factor, left[:, acts]), -unbalanced)
        works = right[acts].T @ (amounts / singular_values[acts])
        if acts.sum() < len(units):  # of all the efforts that act alike, take the least in N·m, or N times the size
            levers = np.where(np.array(self.coordinates.is_length) @ directions, 1.0, units)
            works = levers * np.linalg.lstsq(right[acts] * levers, right[acts] @ works)[0]
        largest_force = np.abs(terms.force * self.coordinates.scales).max()
        return np.where(np.abs(works) > _ROUNDING * largest_force, works / units, 0.0)

    def _coordinate_rates(self, speeds: Array) -> Array:
        """Return the derivative of the coordinates' rates, in the frame that moves and turns with these speeds."""
        count = len(speeds)
        rates = np.eye(count, 2 * count, count)
        if self.plant.free_base:
            rates[X, Y] = speeds[YAW]
            rates[Y, X] = -speeds[YAW]
            rates[X, YAW] = -speeds[Y]
            rates[Y, YAW] = speeds[X]
        return rates

    def _clear_rounding(self, matrix: Array, choice: StateChoice, speeds: Array) -> None:
        """Set to zero the entries of a state matrix that are only rounding, such as the effect of a wheel's angle."""
        scales = self.coordinates.scales
        state_scales = scales[choice.positions + choice.speeds]
        sizes = np.abs(matrix) * state_scales / state_scales[:, None]
        rate = np.abs(speeds * np.where(self.coordinates.is_length, 1 / scales, 1.0)).max(initial=0)
        positions, rates = slice(len(choice.positions)), slice(len(choice.positions), None)
        for rows, columns, typical in (
            (positions, positions, rate),
            (positions, rates, 1.0),
            (rates, positions, self.gravity_rate**2 + rate**2),
            (rates, rates, rate),
        ):
            block = sizes[rows, columns]
            matrix[rows, columns][block <= _ROUNDING * block.max(axis=1, initial=typical, keepdims=True)] = 0.0


def _completion(poses: ConstraintSpace, velocities: ConstraintSpace, slopes: Array, choice: StateChoice) -> Array:
    """Return the matrix from a change in the states to the change in all coordinates and speeds."""
    by_position = poses.spanned_by(choice.positions)
    by_speed = velocities.spanned_by(choice.speeds)
    # In motion, a change of pose changes which speeds are allowed. The speeds that are not states make up for it.
    correction = -velocities.inverse @ slopes[:, : len(by_position)] @ by_position
    correction -= by_speed @ correction[choice.speeds]
    return np.vstack([np.hstack([by_position, np.zeros(by_speed.shape)]), np.hstack([correction, by_speed])])


def linearizer_of(plant: Plant, chart: Chart) -> Linearizer:
    """Return the linearizer of a plant for charts of this kind, which is kept for the next call."""
    return _cached_linearizer(plant, chart.pitch_last, chart.wheel_radius)


_cached_linearizer = lru_cache(maxsize=16)(Linearizer)
