"""Inverse dynamics that learn, from the motion that known torques cause, how far the robot is from its file."""

from collections.abc import Sequence
from functools import lru_cache

import casadi as ca
import numpy as np

from linkwright.controllers.inverse_dynamics import InverseDynamics
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.mechanics.layout import POSITION
from linkwright.mechanics.model import Model, pack_state, plant_parameters
from linkwright.mechanics.motion import impact_map, loop_correction
from linkwright.robots.plant import Plant

_PRIOR = 0.3  # the standard deviation of a factor before anything is measured
_DRIFT = 0.003  # what each measurement adds to it, so that the estimate never stops following
_NOISE = 0.02  # that of a measured torque, as a fraction of the largest that the joint has needed
_FACTOR_RANGE = (0.1, 10.0)
_LOOP_STEPS = (0.2, 0.4, 0.6, 0.8, 1.0, 1.0, 1.0)  # a loop is closed in steps, so that it stays on its branch
_STEP = 1e-6  # of the finite differences


class AdaptiveDynamics(InverseDynamics):
    """The inverse dynamics of one run, with an estimated factor on each of the robot's uncertain quantities.

    These are each link's mass and inertia together, each joint's damping, and each tag's coefficients, such as drag
    or stiffness. The factors start at 1, and an extended Kalman filter updates them.
    """

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant)
        self._nominal = self._parameters.copy()
        self._groups = _uncertain_groups(plant)
        self._factors = np.ones(len(self._groups))
        self._covariance = _PRIOR**2 * np.eye(len(self._groups))
        self._torque_scale = np.zeros(len(plant.joints))
        self._effort_limits = np.array([joint.effort for joint in plant.driven])

    def efforts(self, state: State, motion: Array) -> Array:
        """Return the efforts for motions of the driven joints, without dry friction.

        `motion` has the shape (rows, 3, joints): positions, speeds and accelerations. The rest of the robot is taken
        to be as it is in `state`, except as far as loops and wheels make it follow.
        """
        states = np.tile(pack_state(self._robot, state.posture), (len(motion), 1))
        values = self._values(state.time, self._factors)
        if self._model.rows and self._model.free_dofs:
            partway = motion.copy()
            for fraction in _LOOP_STEPS if self._model.rows_of("loop") else (1.0,):
                partway[:, 0] = state.positions + fraction * (motion[:, 0] - state.positions)
                states[:, self._layout.joint_positions][:, self._driven_indices] = partway[:, 0]
                signals = partway.reshape(len(motion), -1)
                states = evaluate(_onto_constraints(self._model), states, signals, values)[0][..., 0]
        return self._evaluate(states, motion, values)

    def friction(self, speeds: Array) -> Array:
        """Return the efforts that overcome the dry friction of the driven joints at these speeds."""
        return self._friction * np.sign(speeds)

    def learn(self, samples: Sequence[State], torque: Array) -> None:
        """Update the factors from two or more successive states, between which `torque` was commanded."""
        spans = np.diff([sample.time for sample in samples])[:, None]
        positions = np.array([sample.positions for sample in samples])
        speeds = np.array([sample.speeds for sample in samples])
        packed = np.array([pack_state(self._robot, sample.posture) for sample in samples])
        accelerations = np.diff(speeds, axis=0) / spans
        midway = _midpoints(positions) - accelerations * spans**2 / 8
        motion = np.stack([midway, _midpoints(speeds), accelerations], axis=1)

        count = len(self._factors)
        trials = self._factors + _STEP * np.eye(count + 1, count, k=-1)  # the estimate, then each factor nudged
        efforts = self._evaluate(
            np.tile(_midpoints(packed), (count + 1, 1)),
            np.tile(motion, (count + 1, 1, 1)),
            self._values(samples[-1].time, np.repeat(trials, len(motion), axis=0)),
        ).reshape(count + 1, len(motion), -1)
        # Over the whole interval, the noise of the speeds within it cancels from the mean acceleration.
        means = ((efforts + self.friction(motion[:, 1])) * spans).sum(axis=1) / spans.sum()
        sensitivity = (means[1:] - means[0]).T / _STEP
        error = torque.clip(-self._effort_limits, self._effort_limits) - means[0]

        self._torque_scale = np.maximum(self._torque_scale, np.abs(sensitivity).sum(axis=1) + np.abs(error))
        covariance = self._covariance + _DRIFT**2 * np.eye(count)
        innovation = sensitivity @ covariance @ sensitivity.T + np.diag((_NOISE * self._torque_scale) ** 2)
        gain = covariance @ sensitivity.T @ np.linalg.pinv(innovation, hermitian=True)
        self._factors = (self._factors + gain @ error).clip(*_FACTOR_RANGE)
        self._covariance = covariance - gain @ innovation @ gain.T

    def _values(self, time: float, factors: Array) -> Array:
        """Return the model's parameters for these factors, or for rows of them."""
        values = self._nominal * (1 + (factors - 1) @ self._groups)
        self._model.set_time(values, time)
        return values

    def _evaluate(self, states: Array, motion: Array, values: Array) -> Array:
        """Return the efforts for rows of packed states, into which the driven joints' `motion` is written."""
        driven = self._driven_indices
        states[:, self._layout.joint_positions][:, driven] = motion[:, 0]
        states[:, self._layout.joint_speeds][:, driven] = motion[:, 1]
        efforts, _ = evaluate(self._reactions, states, motion.reshape(len(motion), -1), values)
        return efforts[:, driven, 0]


@lru_cache(maxsize=32)
def _onto_constraints(model: Model) -> ca.Function:
    """Return the function from `model.inputs` to a state that is a Newton step nearer to closing the loops.

    Its velocity is the one after the impulse that meets the constraints and the signal's speeds.
    """
    state = model.state
    if model.rows_of("loop") and model.unprescribed:
        passive = state.shape[model.unprescribed, 0] + loop_correction(model, state)
        state = state._replace(shape=model.joint_vector(passive, POSITION))
    state = state._replace(velocity=impact_map(model, state).motion)
    return compile_function("onto_constraints", model.inputs, [state.packed])


def _midpoints(values: Array) -> Array:
    return (values[1:] + values[:-1]) / 2


def _uncertain_groups(plant: Plant) -> Array:
    """Return a row for each factor, which is 1 at the parameters of the plant's model that it multiplies."""
    parameters, _ = plant_parameters(plant)
    groups = [parameters.entries_of(("mass", link.name), ("inertia", link.name)) for link in plant.robot.links]
    groups += [parameters.entries_of(("damping", joint.name)) for joint in plant.robot.moving]
    for index, tag in enumerate(plant.active_elements):
        groups.append(parameters.entries_of(*((name, index) for name in tag.coefficients)))
    rows = np.array(groups, dtype=float)
    return rows[rows.any(axis=1)]
