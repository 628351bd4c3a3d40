"""What a gait does at one instant, and the derivatives of that: from symbolic equations, or by finite differences.

The state at a node is (p, h, r, ṙ, r̈): the momentum and the trailing joints, if they are followed, and then the shape
with two derivatives. Each function returns a table for each node, with a row for each output. Its columns are the
value, the derivatives by the state, and those by the free xacro arguments.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.theory.inertial import InertialReduction
from linkwright.theory.resistive import ResistiveReduction

NodeFunction = Callable[[Array, Array, Array], Array]
"""A function of the states, of the model's parameters, and of their derivatives by the free arguments."""

_DIFFERENCE_STEP = 1e-5  # as a share of a variable's scale


class NodeEquations(NamedTuple):
    """The functions that `CycleEvaluator` needs."""

    outputs: NodeFunction
    """ξ, the speed in the metric, the regularity, and any joint efforts."""
    rates: NodeFunction | None = None
    """(ṗ, ḣ), if there is any to follow."""
    momenta: int = 0
    """The number of entries of p."""
    trailing: Array = np.zeros(0)
    """The starting value of h."""


def symbolic_nodes(
    inertial: InertialReduction,
    reduced: InertialReduction | ResistiveReduction,
    pose: Array,
    *,
    with_momentum: bool,
    with_torques: bool,
    trailing: Array,
    argument_count: int,
) -> NodeEquations:
    """Compile a reduction's equations, with the forces that act at `pose`.

    Without `with_momentum`, p stays zero. If `trailing` is empty, h is left out, and the speed in the metric is then
    zero for a robot that has trailing joints.
    """
    outputs, rates = _compiled(inertial, reduced, with_momentum, with_torques, bool(len(trailing)), argument_count)

    def bound(function: ca.Function) -> NodeFunction:
        return lambda states, values, slopes: evaluate(function, states, values, slopes.ravel(), pose)[0]

    return NodeEquations(bound(outputs), bound(rates), inertial.momentum.numel() if with_momentum else 0, trailing)


@lru_cache(maxsize=8)
def _compiled(
    inertial: InertialReduction,
    reduced: InertialReduction | ResistiveReduction,
    with_momentum: bool,
    with_torques: bool,
    with_trailing: bool,
    argument_count: int,
) -> tuple[ca.Function, ca.Function]:
    parameters = inertial.model.parameters
    speed = inertial.speed
    acceleration = ca.SX.sym("ddr", speed.numel())
    nothing = ca.SX(0, 1)
    integrated, rates, left_out = nothing, nothing, inertial.momentum
    if with_momentum:
        integrated, rates, left_out = inertial.momentum, inertial.momentum_rate, nothing
    regularity = inertial.regularity if inertial.regularity.is_scalar() else ca.norm_2(inertial.regularity)
    metric_speed = ca.sqrt(reduced.cost(speed) + 1e-30)
    if with_trailing:
        integrated = ca.vertcat(integrated, inertial.trailing)
        rates = ca.vertcat(rates, inertial.coordinate_rates(reduced.velocity)[speed.numel() :])
    elif inertial.trailing.numel():
        left_out = ca.vertcat(left_out, inertial.trailing)
        metric_speed = ca.SX(0)
    torques = reduced.joint_efforts(acceleration) if with_torques else nothing
    outputs = ca.vertcat(reduced.velocity[inertial.body], metric_speed, regularity, torques)
    outputs, rates = ca.substitute([outputs, rates], [left_out], [ca.SX.zeros(left_out.shape)])
    state = ca.vertcat(integrated, inertial.shape, speed, acceleration)
    parameter_derivatives = ca.SX.sym("slopes", parameters.numel(), argument_count)

    def with_derivatives(values: ca.SX) -> ca.Function:
        if argument_count and values.numel():
            by_arguments = ca.jtimes(values, parameters, parameter_derivatives)
        else:
            by_arguments = ca.SX(values.numel(), argument_count)
        table = ca.horzcat(values, ca.jacobian(values, state), by_arguments)
        return compile_function("node", [state, parameters, parameter_derivatives, inertial.pose], [table])

    return with_derivatives(ca.cse(outputs)), with_derivatives(rates)


def numeric_nodes(outputs: Callable[[Array, Array], Array], scales: Array, limits: Array) -> NodeEquations:
    """Differentiate a function of r and ṙ by central differences. It broadcasts their leading axes together.

    The function is called within `limits` only. Beyond them, where a trial step can land, it is continued linearly.
    """
    count = len(scales)
    steps = _DIFFERENCE_STEP * scales
    both_ways = np.vstack([np.diag(steps), -np.diag(steps)])

    def differences(values: Array) -> Array:
        return (values[:, :count] - values[:, count:]).swapaxes(1, 2) / (2 * steps)

    def table(states: Array, *_: Array) -> Array:
        wanted, speeds = np.nan_to_num(states[:, None, :count]), np.nan_to_num(states[:, None, count : 2 * count])
        shapes = wanted.clip(limits[:, 0] + steps, limits[:, 1] - steps)
        pace = np.abs(speeds / scales).max() or 1.0
        along_speeds = outputs(shapes, speeds + pace * np.vstack([np.zeros(count), both_ways]))
        by_shape = differences(outputs(shapes + both_ways, speeds))
        by_speed = differences(along_speeds[:, 1:]) / pace
        values = along_speeds[:, 0, :, None] + by_shape @ (wanted - shapes).swapaxes(1, 2)
        return np.concatenate([values, by_shape, by_speed, np.zeros_like(by_speed)], axis=-1)

    return NodeEquations(table)
