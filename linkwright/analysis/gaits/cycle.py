"""One cycle of a Fourier gait at Gauss nodes, with the exact derivative of everything in it.

The derivatives are carried forward as dual numbers. A dual array is one whose last axis holds a value, and then its
derivative by each variable. The variables are the gait's coefficients, its frequency, and the free xacro arguments.
"""

from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.analysis.quadrature import gauss_legendre
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.errors import TheoryError
from linkwright.theory.planar import InertialReduction
from linkwright.theory.reduction import SymbolicReduction
from linkwright.theory.resistive import ResistiveReduction

# The outputs of the node function, in order.
_VX, _VY, _YAW_RATE, _METRIC_SPEED, _REGULARITY = range(5)
_INTEGRANDS = slice(_REGULARITY)
_TORQUES = slice(_REGULARITY + 1, None)

_MAX_TRAILING_STEP = 0.5  # in one of Newton's iterations, in rad or m


class GaitCycle(NamedTuple):
    """What one cycle of a gait does. Every field is a dual array, whose last axis is left out of the shapes below."""

    pose: Array
    """The root's (x, y, θ) at the end."""
    path_length: Array
    """The length of the gait in the reduction's metric, ∮√(ṙᵀ·metric·ṙ) dt."""
    effort: Array
    """The time average of Σ τ²."""
    shapes: Array
    """The joint positions, shape (nodes, joints)."""
    speeds: Array
    """The joint speeds, shape (nodes, joints)."""
    torques: Array
    """The joint efforts, shape (nodes, joints), or (nodes, 0) if they were not asked for."""
    regularity: Array
    """A number that is zero at singular shapes, shape (nodes,)."""
    trailing: Array
    """The positions of the trailing joints, shape (nodes, trailing), or (nodes, 0) if they are not followed."""


def fourier_basis(phases: Array, order: int, derivative: int = 0) -> Array:
    """Return 1, the cosines and the sines up to `order`, or a derivative of them, shape (phases, 2·order + 1)."""
    k = np.arange(1, order + 1)
    waves = (1j * k) ** derivative * np.exp(1j * np.outer(phases, k))
    constant = np.full(len(phases), 0.0 if derivative else 1.0)
    return np.column_stack([constant, waves.real, waves.imag])


def dual_product(first: Array, second: Array) -> Array:
    """Multiply two dual arrays, by the product rule."""
    result = first * second[..., :1]
    result[..., 1:] += first[..., :1] * second[..., 1:]
    return result


def dual_power(base: Array, exponent: float) -> Array:
    """Raise a dual array to a constant power."""
    value = base[..., :1]
    return np.concatenate([value**exponent, exponent * value ** (exponent - 1) * base[..., 1:]], axis=-1)


@lru_cache(maxsize=8)
def _node_functions(
    plane: InertialReduction,
    reduced: InertialReduction | ResistiveReduction,
    with_torques: bool,
    with_trailing: bool,
    argument_count: int,
) -> tuple[ca.Function, ca.Function]:
    """Compile two functions of one node: one gives (ξ, the speed in the metric, regularity, τ), the other (ṗ, ḣ).

    Without `with_trailing`, h is left out. The speed in the metric is then zero if the robot has trailing joints.

    Each takes the state (p, h, r, ṙ, r̈), the model's parameters, and their derivatives by the free arguments. Each
    returns a matrix whose columns are the value, its derivatives by the state, and those by the free arguments.
    """
    parameters = plane.model.parameters
    speed = plane.speed
    acceleration = ca.SX.sym("ddr", speed.numel())
    if isinstance(reduced, InertialReduction):
        momentum = plane.momentum
        velocity = plane.velocity
        torque = plane.metric @ acceleration + plane.base_bias
        momentum_rate = plane.free_momentum_rate + plane.directions.T @ plane.force[:3]
    else:
        momentum = ca.SX(0, 1)
        velocity = reduced.horizontal_lift @ speed
        torque = reduced.metric @ speed
        momentum_rate = ca.SX(0, 1)
    regularity = plane.regularity if plane.regularity.is_scalar() else ca.norm_2(plane.regularity)
    metric_speed = ca.sqrt(reduced.cost(speed) + 1e-30)
    integrated, rates = momentum, momentum_rate
    left_out = ca.vertcat(plane.xyz, plane.heading)
    if with_trailing:
        integrated = ca.vertcat(momentum, plane.trailing)
        rates = ca.vertcat(momentum_rate, plane.coordinate_rates(velocity)[speed.numel() :])
    elif plane.trailing.numel():
        left_out = ca.vertcat(left_out, plane.trailing)
        metric_speed = ca.SX(0)
    outputs = ca.vertcat(velocity[:3], metric_speed, regularity, torque if with_torques else ca.SX(0, 1))
    outputs, rates = ca.substitute([outputs, rates], [left_out], [ca.SX.zeros(left_out.shape)])
    state = ca.vertcat(integrated, plane.shape, speed, acceleration)
    parameter_derivatives = ca.SX.sym("slopes", parameters.numel(), argument_count)

    def with_derivatives(values: ca.SX) -> ca.Function:
        if argument_count and values.numel():
            by_arguments = ca.jtimes(values, parameters, parameter_derivatives)
        else:
            by_arguments = ca.SX(values.numel(), argument_count)
        table = ca.horzcat(values, ca.jacobian(values, state), by_arguments)
        return compile_function("node", [state, parameters, parameter_derivatives], [table])

    return with_derivatives(ca.cse(outputs)), with_derivatives(rates)


class CycleEvaluator:
    """Evaluates one cycle, from rest, of Fourier gaits of a given order.

    `trailing` holds the starting positions of the trailing joints. It is empty if nothing that is wanted needs them.
    """

    def __init__(
        self,
        symbols: SymbolicReduction,
        order: int,
        nodes: int,
        with_torques: bool,
        argument_count: int,
        trailing: Array,
    ) -> None:
        joints = symbols.plane.shape.numel()
        self._joint_count = joints
        self._outputs, self._rates = _node_functions(
            symbols.plane, symbols.reduced, with_torques, bool(len(trailing)), argument_count
        )
        fractions, self._weights, self._cumulative = gauss_legendre(nodes)
        self._bases = np.array([fourier_basis(2 * np.pi * fractions, order, derivative) for derivative in range(3)])
        self._by_coefficients = np.einsum("dkh,ij->kdihj", self._bases, np.eye(joints)).reshape(nodes, 3, joints, -1)
        self._momenta = self._rates.size1_out(0) - len(trailing)
        self._start = np.r_[np.zeros(self._momenta), trailing]
        self._guess = np.tile(self._start, (nodes, 1))  # of p and h at each node

    def __call__(self, coefficients: Array, omega: float, parameters: Array, parameter_derivatives: Array) -> GaitCycle:
        """Evaluate one gait.

        Args:
            coefficients: The weights of `fourier_basis`, shape (2·order + 1, joints).
            omega: The gait's angular frequency, in rad/s.
            parameters: The values of the model's parameters.
            parameter_derivatives: Their derivatives by the free arguments, shape (arguments, parameters).
        """
        nodes, unknowns = self._guess.shape
        omega_column = 1 + coefficients.size
        coefficient_columns = slice(1, omega_column)
        argument_columns = slice(omega_column + 1, None)
        width = omega_column + 1 + len(parameter_derivatives)

        # The joints' positions, speeds and accelerations at each node.
        motion = np.zeros((nodes, 3, self._joint_count, width))
        motion[..., 0] = (self._bases @ coefficients).swapaxes(0, 1)
        motion[..., coefficient_columns] = self._by_coefficients
        motion *= omega ** np.arange(3.0)[:, None, None]
        motion[..., omega_column] = motion[..., 0] * np.arange(3)[:, None] / omega
        period = np.zeros(width)
        period[0] = 2 * np.pi / omega
        period[omega_column] = -2 * np.pi / omega**2
        state = np.concatenate([np.zeros((nodes, unknowns, width)), motion.reshape(nodes, -1, width)], axis=1)
        state_size = state.shape[1]

        def at_nodes(function: ca.Function) -> tuple[Array, Array]:
            """The function's outputs as a dual array, and their derivatives by p and h."""
            (table,) = evaluate(
                function, np.ascontiguousarray(state[..., 0]), parameters, parameter_derivatives.ravel()
            )
            by_state = table[..., 1 : 1 + state_size]
            dual = by_state @ state
            dual[..., 0] = table[..., 0]
            dual[..., argument_columns] += table[..., 1 + state_size :]
            return dual, by_state[..., :unknowns]

        if unknowns:  # Newton's method on (p, h) = start + ∫(ṗ, ḣ) dt, whose last step also gives the derivatives
            integrated = state[:, :unknowns]  # a view, so that updates reach `state`
            integrated[..., 0] = self._guess
            for _ in range(30 if unknowns == self._momenta else 100):
                rate, rate_by_unknowns = at_nodes(self._rates)
                residual = np.tensordot(self._cumulative, dual_product(rate, period), 1) - integrated
                residual[..., 0] += self._start
                coupling = np.einsum("kl,lab->kalb", period[0] * self._cumulative, rate_by_unknowns)
                jacobian = np.eye(nodes * unknowns) - coupling.reshape(nodes * unknowns, -1)
                step = np.linalg.solve(jacobian, residual.reshape(nodes * unknowns, -1)).reshape(residual.shape)
                # A caster that flips over is far from linear. With short steps, the solution grows from the start.
                trailing_step = step[:, self._momenta :, 0]
                trailing_step[:] = trailing_step.clip(-_MAX_TRAILING_STEP, _MAX_TRAILING_STEP)
                integrated += step
                if np.abs(step[..., 0]).max() <= 1e-9 * np.abs(integrated[..., 0]).max() + 1e-14:
                    self._guess = integrated[..., 0]
                    break

        outputs, _ = at_nodes(self._outputs)
        per_cycle = dual_product(outputs[:, _INTEGRANDS], period)
        heading = self._cumulative @ per_cycle[:, _YAW_RATE]
        # Planar vectors are complex numbers here, and e^(iθ) turns them from body axes to world axes.
        rotation = np.exp(1j * heading[:, :1]) * np.column_stack([np.ones(nodes), 1j * heading[:, 1:]])
        displacement = self._weights @ dual_product(rotation, per_cycle[:, _VX] + 1j * per_cycle[:, _VY])
        torques = outputs[:, _TORQUES]
        return GaitCycle(
            pose=np.array([displacement.real, displacement.imag, self._weights @ per_cycle[:, _YAW_RATE]]),
            path_length=self._weights @ per_cycle[:, _METRIC_SPEED],
            effort=self._weights @ dual_product(torques, torques).sum(axis=1),
            shapes=motion[:, 0],
            speeds=motion[:, 1],
            torques=torques,
            regularity=outputs[:, _REGULARITY],
            trailing=state[:, self._momenta : unknowns],
        )


def require_pose_invariant(symbols: SymbolicReduction, name: str) -> None:
    """Raise `TheoryError` if the applied forces, in body axes, depend on where the robot is or which way it faces."""
    plane = symbols.plane
    joints = plane.coordinates.numel()
    inputs = [
        ca.vertcat(plane.xyz, plane.heading),
        plane.coordinates,
        ca.vertcat(plane.speed, plane.momentum),
        plane.model.parameters,
    ]
    force = ca.Function("force", inputs, [plane.force])
    generic_shape = 0.3 + np.arange(joints) / 7
    at_origin = force(0, generic_shape, 0, symbols.values).full()
    elsewhere = force([1, 2, 0, 1], generic_shape, 0, symbols.values).full()
    if np.abs(at_origin - elsewhere).max() > 1e-12:
        raise TheoryError(
            f"{name}: a load, a slope or a wind makes the motion depend on the heading; remove it to optimise"
        )
