"""The Poincaré map of a gait: from the variables at its phase 0 to those a cycle later, less the robot's symmetry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.controllers.gait import Gait
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.errors import TheoryError
from linkwright.mechanics.layout import Z
from linkwright.scenario import Scenario, load
from linkwright.theory.actuation import actuated, joints_with_losses
from linkwright.theory.equations import Equations
from linkwright.theory.formulation import formulation_of
from linkwright.theory.periodic.repetition import advance_in
from linkwright.theory.periodic.symmetry import Symmetry
from linkwright.theory.periodic.tangents import TangentFlow, apply_to_duals
from linkwright.theory.prediction import longest_step_for, predict
from linkwright.theory.rollout import TOLERANCE, IntegrationStalled
from linkwright.theory.scope import directions_of_motion
from linkwright.theory.stalls import stall_message

REDUNDANT = 1e-5
"""A singular value of the scaled constraints that is smaller than this counts as zero."""

_HEADING = 3  # its place among the variables of the reduced equations
_ROOT_VARIABLES = 12  # the position and the rotation matrix, with which those of the full equations begin
_POSITION_ROWS = 9  # of the constraints, before those of the gaps
_MOST_PROJECTIONS = 12
_ROUNDING = 1e-9  # in the terms of the equations, as a share of each


class CyclePiece(NamedTuple):
    """One smooth piece of the cycle."""

    start: float
    duration: float
    constants: Array
    """The values of `Stepper.constants`."""


class LocalCycleMap(NamedTuple):
    """The map near one point, in local coordinates for the states that the robot can have, less its symmetries."""

    point: Array
    """The variables at phase 0."""
    basis: Array
    """A column for each coordinate. They are orthonormal in the variables divided by `CycleMap.scales`."""
    change: Array
    """What one cycle adds to those scaled variables."""
    monodromy: Array
    """The derivative of the coordinates after a cycle by those before it."""

    @property
    def residual(self) -> Array:
        """What one cycle adds to the coordinates."""
        return self.change @ self.basis

    @property
    def slopes(self) -> Array:
        """The derivative of the `residual` by the coordinates."""
        return self.monodromy - np.eye(len(self.monodromy))

    @property
    def multipliers(self) -> Array:
        """The eigenvalues of the monodromy matrix, largest first."""
        values = np.linalg.eigvals(self.monodromy).astype(complex)
        return values[np.lexsort((-values.imag, -np.abs(values).round(12)))]


@lru_cache(maxsize=32)
def _variable_kinds(equations: Equations) -> tuple[ca.Function, NDArray[np.bool_]]:
    """Return the function from the constants to `Equations.scales`, and which variables are positions."""
    state = equations.state
    pose = ca.vertcat(state.xyz, ca.vec(state.rotation), state.shape)
    constants = ca.vertcat(equations.constants, equations.model.parameters)
    is_position = np.array(ca.which_depends(pose, equations.variables, 1, False), dtype=bool)
    return compile_function("scales", [constants], [equations.scales]), is_position


class CycleMap:
    """One cycle of a scenario's gait, as a map of the variables of its equations just after any impulse at phase 0.

    Args:
        scenario: One that `endless` has passed.
        period: The length of the cycle, from `period_of`.
        gait: A signal to use in place of the scenario's own.
        holds_heading: Whether to turn the robot back after each cycle even if its heading matters, as on a slope. A
            fixed point is then a steady gait only if its cycle has no net rotation.

    Raises:
        TheoryError: The theory refuses the scenario, or a joint that keeps turning ends the cycle in another pose.
    """

    def __init__(
        self, scenario: Scenario, period: float, gait: Gait | None = None, holds_heading: bool = False
    ) -> None:
        self.scenario = scenario
        self.period = period
        self.formulation = formulation = formulation_of(scenario)
        self.model = model = formulation.model
        self.gear_directions = _gear_directions(scenario, period)
        self.equations, own_constants = actuated(formulation.planar or formulation.full, scenario, self.gear_directions)
        self.values = np.concatenate([own_constants, formulation.values])
        """The constants that follow the gait's coefficients."""
        self.tolerance = formulation.step_tolerance(TOLERANCE)

        gait = gait or scenario.drive.gait
        self.pieces = []
        for start, end, piece in gait.spans(period):
            constants = np.concatenate([gait.form.pack(piece), self.values])
            model.set_time(constants, start)
            self.pieces.append(CyclePiece(start, end - start, constants))
        self._flow = TangentFlow(self.equations, gait.form, self.tolerance, longest_step_for(scenario, model))
        self.stepper = self._flow.stepper
        self.no_direction = np.zeros((1, len(self.pieces[0].constants) + 1))
        """The one direction, as a row, in which neither the constants nor the period change."""

        scale_function, self.is_position = _variable_kinds(self.equations)
        (scales,) = evaluate(scale_function, self.values)
        self.scales = scales.ravel() * np.where(self.is_position, 1.0, 2 * np.pi / period)
        """A large change in each variable, for this robot at this gait's frequency."""

        unchanged = max(_ROUNDING, 10 * self.tolerance)  # the static loads on feet are far less exact
        self.symmetry = Symmetry(scenario, model, formulation.values, period, self.equations.is_reduced, unchanged)
        self.heading_matters = scenario.free_base and not len(self.symmetry.axes)
        if holds_heading and self.heading_matters:
            self.symmetry.axes = scenario.plant.ground_axes.T[Z:]
        self._require_same_pose(advance_in(gait, period))

    def _require_same_pose(self, advance: Array) -> None:
        shift = np.zeros(len(self.model.joints))
        shift[self.model.driven] = advance
        if shift.any() and not self.symmetry.allows_joint_shift(shift):
            moves = ", ".join(
                f"'{name}' by {step:.6g}" for name, step in zip(self.model.joints, shift, strict=True) if step
            )
            raise TheoryError(
                f"{self.scenario.name}: controller: a cycle of {self.period:.6g} s advances {moves}, which leaves the "
                "robot in another shape; give a period in which each joint makes whole turns, or a speed with no mean"
            )

    def limit_work(self, like: CycleMap) -> None:
        """From now on, give up on a piece that takes far more steps than any has in a map, as a runaway's does."""
        self._flow.attempt_limit = 20_000 + 30 * like._flow.most_attempts

    @property
    def start(self) -> Array:
        """The variables with which the scenario starts."""
        carried = np.zeros((1, 2, len(self.scales)))
        return self._begin(self.pieces[0], _duals(self.formulation.start), carried, self.no_direction)[0, 0]

    def _begin(self, piece: CyclePiece, states: Array, carried: Array, directions: Array) -> Array:
        """Return the duals after the impulse at the start of a piece. Those that no state holds are `carried` over."""
        initial = apply_to_duals(self.stepper.from_state, 0.0, states, piece.constants, directions)
        return np.concatenate([initial, carried[..., initial.shape[-1] :]], axis=-1)

    def magnitude(self, point: Array) -> float:
        """Return how large the scaled variables are: 1 plus the largest that is no position."""
        return 1 + float(np.abs(point / self.scales)[~self.is_position].max(initial=0))

    def state_at(self, point: Array) -> Array:
        """Return the packed state at phase 0."""
        return self._states(self.pieces[0], 0.0, _duals(point), self.no_direction)[0, 0]

    def _states(self, piece: CyclePiece, elapsed: float, duals: Array, directions: Array) -> Array:
        return apply_to_duals(self.stepper.to_state, elapsed, duals, piece.constants, directions)

    def follow(
        self, point: Array, tangents: Array, directions: Array, times: Sequence[Array] | None = None
    ) -> tuple[Array, list[Array]]:
        """Integrate one cycle along several directions.

        Args:
            point: The variables at phase 0.
            tangents: Their derivative along each direction, as rows.
            directions: Rows of `TangentStepper.direction`. The gait must be one piece if they are not zero.
            times: For each piece, times since its start at which to take samples. The last must be its duration.

        Returns:
            What the cycle adds to the scaled variables and what it makes of the scaled tangents, as duals of shape
            (directions, 2, variables); and for each piece the samples, of shape (directions, times, 2, variables).

        Raises:
            TheoryError: The equations stop holding, or become too stiff.
        """
        duals = _duals(point, tangents)
        samples = []
        for index, piece in enumerate(self.pieces):
            nodes = times[index] if times else np.array([piece.duration])
            try:
                runs = [
                    self._flow.follow(dual, piece.constants, way, nodes)
                    for dual, way in zip(duals, directions, strict=True)
                ]
            except IntegrationStalled as stall:
                state = self._states(piece, stall.elapsed, _duals(self._flow.last_variables), self.no_direction)[0, 0]
                message = stall_message(self.scenario, self.model, stall, piece.start + stall.elapsed, state)
                raise TheoryError(message) from None
            samples.append(np.array(runs))
            duals = samples[-1][:, -1]
            states = self._states(piece, piece.duration, duals, directions)
            if piece is self.pieces[-1]:
                states = self.symmetry.brought_back(states, self.state_at(point))
            duals = self._begin(self.pieces[(index + 1) % len(self.pieces)], states, duals, directions)
        return self._relative_to(point, duals), samples

    def _relative_to(self, point: Array, duals: Array) -> Array:
        """Return the scaled duals of the difference from a point."""
        duals[:, 0] -= point
        if self.equations.is_reduced:
            duals[:, 0, _HEADING] = (duals[:, 0, _HEADING] + np.pi) % (2 * np.pi) - np.pi
        return duals / self.scales

    def offset(self, point: Array, origin: Array) -> Array:
        """Return the scaled difference of a point from another, once the symmetry has brought them together."""
        state = self.symmetry.brought_back(_duals(self.state_at(point)), self.state_at(origin))
        return self._relative_to(origin, self._begin(self.pieces[0], state, _duals(point), self.no_direction))[0, 0]

    def change(self, point: Array) -> Array:
        """Return what one cycle adds to the scaled variables."""
        return self.follow(point, np.zeros((1, len(point))), self.no_direction)[0][0, 0]

    def linearise(self, point: Array) -> LocalCycleMap:
        """Return the map's value and its exact derivative at a point that keeps to the constraints."""
        rows = np.vstack([self._constraints(point)[1], self._symmetries(point)])
        _, strengths, vectors = np.linalg.svd(rows)
        basis = vectors[np.count_nonzero(strengths > REDUNDANT) :].T
        if not basis.size:
            return LocalCycleMap(point, basis, self.change(point), np.zeros((0, 0)))
        duals, _ = self.follow(point, basis.T * self.scales, self.no_direction.repeat(basis.shape[1], axis=0))
        return LocalCycleMap(point, basis, duals[0, 0], (duals[:, 1] @ basis).T)

    def _symmetries(self, point: Array) -> Array:
        """Return unit rows, in the scaled variables, along the symmetries or along what a fixed base holds still."""
        generators = self.symmetry.generators(state := self.state_at(point))
        rows = np.zeros((0, len(point)))
        if len(generators):
            carried = np.zeros((len(generators), 2, len(point)))
            rows = (
                self._begin(self.pieces[0], _duals(state, generators), carried, self.no_direction[0])[:, 1]
                / self.scales
            )
        if not self.scenario.free_base:
            rows = np.vstack([rows, np.eye(len(point))[:_ROOT_VARIABLES]])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def _constraint_duals(self, duals: Array, directions: Array) -> Array:
        errors = apply_to_duals(self.stepper.constraints, 0.0, duals, self.pieces[0].constants, directions)
        errors[..., _POSITION_ROWS + len(self.model.rows) :] *= self.period / (2 * np.pi)
        return errors

    def _constraints(self, point: Array) -> tuple[Array, Array]:
        """Return the constraints' errors, and their derivatives by the scaled variables. A reduction has none."""
        if self.equations.is_reduced:
            return np.zeros(0), np.zeros((0, len(point)))
        errors = self._constraint_duals(_duals(point, np.diag(self.scales)), self.no_direction[0])
        return errors[0, 0], errors[:, 1].T

    def _least_correction(self, point: Array, slopes: Array, errors: Array) -> Array:
        """Return the rows of change in the variables that undo rows of constraint errors, and follow no symmetry."""
        rows = np.vstack([slopes, self._symmetries(point)])
        inverse = np.linalg.pinv(rows, REDUNDANT / np.linalg.norm(rows, 2))
        return -errors @ inverse[:, : len(slopes)].T * self.scales

    def on_constraints(self, point: Array) -> Array:
        """Return the nearest point at which the supports touch, the loops are closed, and no wheel slides."""
        for _ in range(0 if self.equations.is_reduced else _MOST_PROJECTIONS):
            errors, slopes = self._constraints(point)
            if not np.isfinite(slopes).all():
                raise TheoryError(f"{self.scenario.name}: the constraints cannot be met near the steady gait")
            correction = self._least_correction(point, slopes, errors)
            point = point + correction
            if np.abs(correction / self.scales).max() < 1e-8:  # what is left is of the order of its square
                break
        return point

    def moved(self, near: LocalCycleMap, step: Array) -> Array:
        """Return the point at some local coordinates."""
        return self.on_constraints(near.point + near.basis @ step * self.scales)

    def tangents_for(self, point: Array, directions: Array) -> Array:
        """Return the least derivative of the variables along each direction that keeps them on the constraints."""
        still = np.zeros((len(directions), len(point)))
        if self.equations.is_reduced:
            return still
        errors = self._constraint_duals(_duals(point, still), directions)[:, 1]
        return self._least_correction(point, self._constraints(point)[1], errors)


def _duals(value: Array, tangents: Array | None = None) -> Array:
    """Return a dual for each row of `tangents`, all with one value; or else one, whose derivative is zero."""
    duals = np.zeros((1 if tangents is None else len(tangents), 2, len(value)))
    duals[:, 0] = value
    if tangents is not None:
        duals[:, 1] = tangents
    return duals


def _gear_directions(scenario: Scenario, period: float) -> Mapping[str, float]:
    """Return the way in which each torque-driven joint turns whose gear has losses."""
    lossy = joints_with_losses(scenario.plant)
    if not lossy:
        return {}
    signs = directions_of_motion(scenario, predict(load(scenario, {"duration": period})).speeds).sum(axis=0)
    return {name: -1.0 if signs[scenario.robot.joint_index(name)] < 0 else 1.0 for name in lossy}
