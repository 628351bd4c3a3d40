"""One cycle of a Fourier gait at Gauss nodes, with the exact derivative of everything in it.

A quantity here is an array whose last axis holds its value, and then its derivative along each variable. The variables
are the gait's coefficients, its frequency, and the robot's free parameters.
"""

from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.analysis.quadrature import gauss
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.errors import TheoryError
from linkwright.theory.planar import Planar
from linkwright.theory.reduction import Symbols
from linkwright.theory.resistive import Resistive


class Cycle(NamedTuple):
    pose: Array
    """The root's (x, y, θ) at the end."""

    path: Array
    """∮√(ṙᵀ·metric·ṙ) dt."""

    effort: Array
    """The mean of Σ τ²."""

    shapes: Array
    speeds: Array
    torques: Array
    regularity: Array


def harmonics(phases: Array, order: int, derivative: int = 0) -> Array:
    """Columns for 1, the cosines and the sines."""
    k = np.arange(1, order + 1)
    waves = (1j * k) ** derivative * np.exp(1j * np.outer(phases, k))
    return np.column_stack([np.full(len(phases), float(not derivative)), waves.real, waves.imag])


def product(first: Array, second: Array) -> Array:
    result = first * second[..., :1]
    result[..., 1:] += first[..., :1] * second[..., 1:]
    return result


def power(quantity: Array, exponent: float) -> Array:
    value = quantity[..., :1]
    return np.concatenate([value**exponent, exponent * value ** (exponent - 1) * quantity[..., 1:]], axis=-1)


@lru_cache(maxsize=8)
def _pointwise(plane: Planar, reduced: Planar | Resistive, torques: bool, free: int) -> tuple[ca.Function, ca.Function]:
    """(ξ, the metric's speed, regularity, τ) and ṗ with their slopes, from (p, r, ṙ, r̈), numbers and slopes."""
    numbers, speed, acceleration = plane.model.parameters, plane.speed, ca.SX.sym("ddr", plane.speed.numel())
    if isinstance(reduced, Planar):
        momentum, twist, torque = plane.momentum, plane.velocity[:3], plane.metric @ acceleration + plane.base_bias
        growth = plane.free_momentum_rate + plane.directions.T @ plane.force[:3]
    else:
        momentum, twist, torque, growth = ca.SX(0, 1), -reduced.connection @ speed, reduced.metric @ speed, ca.SX(0, 1)
    guard = plane.regularity if plane.regularity.is_scalar() else ca.norm_2(plane.regularity)
    rates = ca.vertcat(twist, ca.sqrt(reduced.cost(speed) + 1e-30), guard, torque if torques else ca.SX(0, 1))
    rates, growth = ca.substitute([rates, growth], [ca.vertcat(plane.xyz, plane.heading)], [ca.SX.zeros(4)])
    state, slopes = ca.vertcat(momentum, plane.shape, speed, acceleration), ca.SX.sym("slopes", numbers.numel(), free)

    def differentiated(values: ca.SX) -> ca.Function:
        along = ca.jtimes(values, numbers, slopes) if free and values.numel() else ca.SX(values.numel(), free)
        return compile_function(
            "node", [state, numbers, slopes], [ca.horzcat(values, ca.jacobian(values, state), along)]
        )

    return differentiated(ca.cse(rates)), differentiated(growth)


class Cycles:
    """Evaluates gaits of one order, from rest. Torques are left out unless they are asked for."""

    def __init__(self, symbols: Symbols, order: int, nodes: int, torques: bool, free: int) -> None:
        self._joints = count = symbols.plane.shape.numel()
        self._rates, self._growth = _pointwise(symbols.plane, symbols.reduced, torques, free)
        shares, self._weights, self._running = gauss(nodes)
        self._bases = np.array([harmonics(2 * np.pi * shares, order, k) for k in range(3)])
        self._slopes = np.einsum("dkh,ij->kdihj", self._bases, np.eye(count)).reshape(nodes, 3, count, -1)
        self._momentum = np.zeros((nodes, self._growth.size1_out(0)))

    def __call__(self, coefficients: Array, omega: float, numbers: Array, slopes: Array) -> Cycle:
        """`coefficients` has a row for each harmonic, and `slopes` one for each free parameter."""
        (nodes, momenta), size, free = self._momentum.shape, coefficients.size, len(slopes)
        motion = np.zeros((nodes, 3, self._joints, 2 + size + free))
        motion[..., 0], motion[..., 1 : 1 + size] = (self._bases @ coefficients).swapaxes(0, 1), self._slopes
        motion *= omega ** np.arange(3.0)[:, None, None]
        motion[..., 1 + size] = motion[..., 0] * np.arange(3)[:, None] / omega
        period = np.zeros(2 + size + free)
        period[0], period[1 + size] = 2 * np.pi / omega, -2 * np.pi / omega**2
        state = np.concatenate(
            [np.zeros((nodes, momenta, len(period))), motion.reshape(nodes, -1, len(period))], axis=1
        )

        def at_nodes(function: ca.Function) -> tuple[Array, Array]:
            (table,) = evaluate(function, np.ascontiguousarray(state[..., 0]), numbers, slopes.ravel())
            quantity = table[..., 1 : 1 + state.shape[1]] @ state
            quantity[..., 0] = table[..., 0]
            quantity[..., 2 + size :] += table[..., 1 + state.shape[1] :]
            return quantity, table[..., 1 : 1 + momenta]

        if momenta:  # Newton's method on p = ∫ṗ dt, whose last step also gives the derivatives
            state[:, :momenta, 0] = self._momentum
            for _ in range(30):
                growth, coupling = at_nodes(self._growth)
                miss = np.tensordot(self._running, product(growth, period), 1) - state[:, :momenta]
                matrix = np.einsum("kl,lab->kalb", period[0] * self._running, coupling).reshape(nodes * momenta, -1)
                step = np.linalg.solve(np.eye(len(matrix)) - matrix, miss.reshape(len(matrix), -1)).reshape(miss.shape)
                state[:, :momenta] += step
                if np.abs(step[..., 0]).max() <= 1e-9 * np.abs(state[:, :momenta, 0]).max() + 1e-14:
                    self._momentum = state[:, :momenta, 0]
                    break
        rates = at_nodes(self._rates)[0]
        steps = product(rates[:, :4], period)
        heading = self._running @ steps[:, 2]
        turned = np.exp(1j * heading[:, :1]) * np.column_stack([np.ones(nodes), 1j * heading[:, 1:]])
        way = self._weights @ product(turned, steps[:, 0] + 1j * steps[:, 1])
        pose, torques = np.array([way.real, way.imag, self._weights @ steps[:, 2]]), rates[:, 5:]
        effort = self._weights @ product(torques, torques).sum(axis=1)
        return Cycle(pose, self._weights @ steps[:, 3], effort, motion[:, 0], motion[:, 1], torques, rates[:, 4])


def require_symmetric(symbols: Symbols, name: str) -> None:
    plane, shape = symbols.plane, np.full(symbols.plane.shape.numel(), 0.3)
    inputs = [
        ca.vertcat(plane.xyz, plane.heading),
        plane.shape,
        ca.vertcat(plane.speed, plane.momentum),
        plane.model.parameters,
    ]
    force = ca.Function("force", inputs, [plane.force])
    still = [force(pose, shape + np.arange(len(shape)) / 7, 0, symbols.values).full() for pose in (0, [1, 2, 0, 1])]
    if np.abs(still[0] - still[1]).max() > 1e-12:
        raise TheoryError(f"{name}: a load or a slope makes the motion depend on the heading; remove it to optimise")
