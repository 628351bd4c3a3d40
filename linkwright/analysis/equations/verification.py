"""Comparing the equations, as they are printed, with the numbers of `reduce`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import casadi as ca
import numpy as np
import sympy as sp

from linkwright.analysis.equations.exact_numbers import evaluate
from linkwright.analysis.equations.notation import Notation
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Batched
from linkwright.core.rotations import from_rpy, rotate
from linkwright.mechanics.model import coordinate_scales
from linkwright.scenario import Scenario
from linkwright.theory.reduced_functions import starting_pose
from linkwright.theory.reduction import Reduction, evaluate_at, starting_shape, symbols_of, variables_of

TOLERANCE = 1e-8
"""The largest relative difference that is put down to rounding."""
STATES = 8
"""The number of random states at which each robot is compared."""
_FLOOR = 1e-2  # an entry that is smaller than this share of its natural size is compared in absolute terms


class Sample(NamedTuple):
    """The numbers of one robot, each with an entry for each state."""

    point: dict[sp.Symbol, Any]
    """The values of the arguments and of the state."""
    expected: dict[sp.Symbol, Array]
    sizes: dict[sp.Symbol, Array]
    """What a difference in each of `expected` is divided by."""
    velocity_scales: Array
    """A large value of each entry of u."""


def take_sample(
    scenario: Scenario, reduction: Reduction, values: Mapping[sp.Symbol, float], notation: Notation, efforts: bool
) -> Sample:
    """Evaluate a reduction at random shapes, speeds, momenta and attitudes."""
    random = np.random.default_rng(4)
    model, numbers, inertial, _ = symbols_of(reduction)
    body, joint_count = inertial.body, len(reduction.joints)
    model_scales = coordinate_scales(scenario.plant)
    position_scales = variables_of(reduction).scales(scenario)
    body_scales, joint_scales = model_scales[list(inertial.group.entries)], position_scales[:joint_count]
    scales = np.r_[body_scales, joint_scales]

    def draw(sizes: Array) -> Array:
        return random.uniform(-1, 1, (STATES, len(sizes))) * sizes

    shape = starting_shape(reduction) + draw(position_scales)
    speed, acceleration = draw(joint_scales), draw(joint_scales)
    heading, attitude = draw(np.array([np.pi])), from_rpy(draw(np.full(3, np.pi))).swapaxes(1, 2).reshape(STATES, 9)
    connection, metric = reduction.connection(shape), reduction.metric(shape)
    velocity, momentum = -rotate(connection, speed), np.zeros((STATES, 0))
    sample = Sample(dict(values), {}, {}, scales)

    def expect(symbols: Iterable[sp.Symbol], numbers: Array, natural: Any) -> None:
        natural = np.broadcast_to(natural, numbers.shape)
        largest = np.abs(numbers / natural).reshape(STATES, -1).max(axis=1, initial=1)
        for symbol, index in zip(symbols, np.ndindex(numbers.shape[1:]), strict=True):
            sample.expected[symbol] = numbers[:, *index]
            sample.sizes[symbol] = np.abs(numbers[:, *index]) + _FLOOR * largest * natural[:, *index]

    u = ca.SX.sym("u", len(scales))
    arguments = {"shape": inertial.coordinates, "u": u, "pose": inertial.pose}
    force_on_u = Batched(arguments, inertial.force_at(inertial.state, u), model.parameters, numbers)
    pose = np.hstack([np.zeros((STATES, 3)), heading, attitude])
    rest = np.zeros(len(scales))
    if reduction.inertia:
        energy = np.max(np.diagonal(evaluate_at(reduction, inertial.mass, shape), axis1=1, axis2=2) * scales**2)
    else:
        drags = force_on_u(shape[0], np.diag(scales), pose[0]) - force_on_u(shape[0], rest, pose[0])
        energy = np.abs(drags[..., 0] * scales).max()
    # Forces that balance leave a rounding error, of which the weight's is usually the largest.
    work = energy + scenario.robot.mass * np.linalg.norm(scenario.plant.gravity) * model_scales[0]

    directions = (
        evaluate_at(reduction, inertial.directions, shape)
        if inertial.directions.numel()
        else np.zeros((STATES, body.stop, 0))
    )
    reach = np.abs(directions / body_scales[:, None]).max(axis=1)
    if reduction.momenta:
        momentum = energy * reach * draw(np.ones(reduction.momenta))
        velocity = velocity + rotate(reduction.gamma(shape), momentum)
    moving = np.hstack([velocity, speed]) if reduction.inertia else rest
    force = force_on_u(shape, moving, pose)[..., 0]
    along_directions = rotate(directions.swapaxes(1, 2), force[:, body])

    expect(notation.connection, connection, body_scales[:, None] / joint_scales)
    expect(notation.metric, metric, energy / np.outer(joint_scales, joint_scales))
    if reduction.momenta:
        sigma = reduction.sigma(shape)
        free = np.einsum("nijk,nj,nk->ni", sigma.rr, speed, speed) / 2
        free += np.einsum("nijk,nj,nk->ni", sigma.pr, momentum, speed)
        free += np.einsum("nijk,nj,nk->ni", sigma.pp, momentum, momentum) / 2
        expect(notation.directions, reduction.directions(shape), body_scales[:, None] * reach[:, None])
        expect(notation.gamma, reduction.gamma(shape), body_scales[:, None] / (energy * reach[:, None]))
        expect(notation.momentum_force, along_directions, work * reach)
        expect(notation.momentum_rate, free + along_directions, work * reach)
    if reduction.dependent:
        dependent = reduction.dependent_speeds(shape, speed, momentum)
    if not reduction.inertia:
        rows = evaluate_at(reduction, symbols_of(reduction).reduced.rows[:, body], shape)
        pushing = np.hstack([np.zeros((STATES, inertial.wheels.size1())), along_directions])
        drift = np.linalg.solve(rows, pushing[..., None])[..., 0]
        expect(notation.drift, drift, body_scales * work / energy)
        velocity = velocity + drift
        if reduction.dependent:
            dofs = [len(model_scales) - len(model.joints) + model.joints.index(name) for name in reduction.dependent]
            dependent = dependent + rotate(evaluate_at(reduction, inertial.embedding[dofs, body], shape), drift)
    expect(notation.body_velocity, velocity, body_scales * (1 if reduction.inertia else work / energy))
    if reduction.dependent:
        expect(notation.dependent_speeds, dependent, 1.0)
    if efforts and joint_count:
        # `torque` has the forces at the starting attitude or, without inertia, none but those of drag and damping.
        if reduction.inertia:
            force = force - force_on_u(shape, moving, starting_pose(scenario))[..., 0]
        left_out = force[:, body.stop :] - rotate(connection.swapaxes(1, 2), force[:, body])
        expect(notation.efforts, reduction.torque(shape, speed, acceleration, momentum) - left_out, work / joint_scales)

    state = [*notation.shape, *notation.trailing, *notation.speed, *notation.acceleration, *notation.momentum]
    columns = np.hstack([shape, speed, acceleration, momentum, heading, attitude]).T
    sample.point.update(zip([*state, notation.heading, *notation.attitude], columns, strict=True))
    return sample


def largest_difference(
    definitions: Mapping[sp.Symbol, sp.Expr], constraints: Sequence[sp.Expr], notation: Notation, sample: Sample
) -> tuple[float, str]:
    """Return the largest relative difference from a sample, which is infinite if it is no number, and where it is."""
    values = dict(sample.point)
    differences = {}
    for symbol, expression in definitions.items():
        values[symbol] = evaluate(expression, values)
        if symbol in sample.expected:
            differences[symbol.name] = np.abs(values[symbol] - sample.expected[symbol]) / sample.sizes[symbol]
    u = notation.body_velocity + notation.speed
    for number, constraint in enumerate(constraints, 1):
        units = np.diag(sample.velocity_scales)
        size = sum(np.abs(evaluate(constraint, values | dict(zip(u, unit, strict=True)))) for unit in units)
        speed = np.max(
            [
                sample.sizes[each] / scale
                for each, scale in zip(notation.body_velocity, sample.velocity_scales, strict=False)
            ],
            axis=0,
        )
        differences[f"constraint {number}"] = np.abs(evaluate(constraint, values)) / (size * speed)
    return max(
        ((float(np.nan_to_num(each, nan=np.inf, posinf=np.inf).max()), name) for name, each in differences.items())
    )
