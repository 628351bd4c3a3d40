"""One cycle of a Fourier gait at Gauss nodes, with the exact derivative of everything in it.

The derivatives are carried forward in dual arrays. The variables are the gait's coefficients, its frequency, and the
free xacro arguments.
"""

from typing import NamedTuple

import numpy as np

from linkwright.analysis.gaits.duals import dual_product
from linkwright.analysis.gaits.final_pose import final_pose
from linkwright.analysis.gaits.node_equations import NodeEquations, NodeFunction
from linkwright.analysis.quadrature import gauss_legendre
from linkwright.controllers.gait import fourier_basis
from linkwright.core.arrays import Array
from linkwright.core.groups import Group

_MAX_TRAILING_STEP = 0.5  # in one of Newton's iterations, in rad or m


class GaitCycle(NamedTuple):
    """What one cycle of a gait does. Every field is a dual array, whose last axis is left out of the shapes below."""

    pose: Array
    """The root's pose at the end, in its frame at the start."""
    path_length: Array
    """The length of the gait in the reduction's metric, ∮√(ṙᵀ·metric·ṙ) dt."""
    path_energy: Array
    """The period times ∮ṙᵀ·metric·ṙ dt. It is the square of the length if the gait keeps an even pace, or else more."""
    effort: Array
    """The time average of Σ τ²."""
    shapes: Array
    """The shape variables, shape (nodes, variables)."""
    speeds: Array
    """Their rates, shape (nodes, variables)."""
    torques: Array
    """The joint efforts, shape (nodes, joints), or (nodes, 0) if they were not asked for."""
    regularity: Array
    """A number that is zero at singular shapes, shape (nodes,)."""
    trailing: Array
    """The positions of the trailing joints, shape (nodes, trailing), or (nodes, 0) if they are not followed."""
    twists: Array
    """The body velocity times the period, shape (nodes, entries of the pose)."""


class CycleEvaluator:
    """Evaluates one cycle, from rest, of Fourier gaits of a given order in so many shape variables."""

    def __init__(self, equations: NodeEquations, group: Group, joints: int, order: int, nodes: int) -> None:
        self._equations = equations
        self._group = group
        self._joint_count = joints
        fractions, self._weights, self._cumulative = gauss_legendre(nodes)
        self._bases = np.array([fourier_basis(2 * np.pi * fractions, order, derivative) for derivative in range(3)])
        self._by_coefficients = np.einsum("dkh,ij->kdihj", self._bases, np.eye(joints)).reshape(nodes, 3, joints, -1)
        self._momenta = equations.momenta
        self._start = np.r_[np.zeros(self._momenta), equations.trailing]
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

        def at_nodes(function: NodeFunction) -> tuple[Array, Array]:
            """The function's outputs as a dual array, and their derivatives by p and h."""
            table = function(np.ascontiguousarray(state[..., 0]), parameters, parameter_derivatives)
            by_state = table[..., 1 : 1 + state_size]
            dual = by_state @ state
            dual[..., 0] = table[..., 0]
            dual[..., argument_columns] += table[..., 1 + state_size :]
            return dual, by_state[..., :unknowns]

        # Newton's method on (p, h) = start + ∫(ṗ, ḣ) dt, whose last step also gives the derivatives.
        if unknowns and self._equations.rates:
            integrated = state[:, :unknowns]  # a view, so that updates reach `state`
            integrated[..., 0] = self._guess
            for _ in range(30 if unknowns == self._momenta else 100):
                rate, rate_by_unknowns = at_nodes(self._equations.rates)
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

        outputs, _ = at_nodes(self._equations.outputs)
        body = self._group.dimension
        per_cycle = dual_product(outputs[:, : body + 1], period)
        pace, regularity, torques = per_cycle[:, body], outputs[:, body + 1], outputs[:, body + 2 :]
        return GaitCycle(
            pose=final_pose(self._group, per_cycle[:, :body]),
            path_length=self._weights @ pace,
            path_energy=self._weights @ dual_product(pace, pace),
            effort=self._weights @ dual_product(torques, torques).sum(axis=1),
            shapes=motion[:, 0],
            speeds=motion[:, 1],
            torques=torques,
            regularity=regularity,
            trailing=state[:, self._momenta : unknowns],
            twists=per_cycle[:, :body],
        )
