"""A model's equations in a chart's coordinates, and their exact derivatives.

With coordinates q and speeds w, the equations are
    mass(q)·ẇ = force(q, w) + efforts + jacobian(q)ᵀ·λ,    jacobian(q)·w = 0,    gap(q) = 0,
and the rate of the second is jacobian·ẇ + drift(q, w) = 0. Constraints are measured in robot sizes.
"""

from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function
from linkwright.core.errors import TheoryError
from linkwright.mechanics.bound_function import BoundFunction
from linkwright.mechanics.layout import JOINTS, LINEAR, PITCH, ROLL, ROOT_DOFS, YAW
from linkwright.mechanics.linear.chart import Chart, ChartPoint, heading_axes
from linkwright.mechanics.model import Model, SymbolicState


class ChartTerms(NamedTuple):
    """The terms of the equations at one state. A fixed base has no rows or columns for the root."""

    mass: Array
    force: Array
    jacobian: Array
    drift: Array
    gap: Array


class ChartSlopes(NamedTuple):
    """Derivatives by the coordinates, with x and y along the heading, and then by the speeds."""

    force: Array
    """Of force + jacobianᵀ·λ − mass·ẇ."""
    velocity: Array
    """Of jacobian·w."""
    acceleration: Array
    """Of jacobian·ẇ + drift."""


class Expansion:
    """Evaluates the terms of one plant's equations, and their derivatives, at any point of a chart."""

    def __init__(self, model: Model, values: Array, free_base: bool, pitch_last: bool) -> None:
        self._free_base = free_base
        terms, slopes = _derive(model, free_base, pitch_last)
        self._terms = BoundFunction(terms, model, values)
        self._slopes = BoundFunction(slopes, model, values)

    def terms(self, chart: Chart, point: ChartPoint) -> ChartTerms:
        results = _finite(self._terms(point.time, chart.constants, point.coordinates, point.speeds))
        mass, force, jacobian, drift, gap = results
        return ChartTerms(mass, force[:, 0], jacobian, drift[:, 0], gap[:, 0])

    def slopes(self, chart: Chart, point: ChartPoint, acceleration: Array, multipliers: Array) -> ChartSlopes:
        arguments = chart.constants, point.coordinates, point.speeds, acceleration, multipliers
        results = _finite(self._slopes(point.time, *arguments))
        if self._free_base:
            heading = heading_axes(point.coordinates[YAW])
            for result in results:
                result[:, LINEAR] = result[:, LINEAR] @ heading
        return ChartSlopes(*results)


def _finite(results: list[Array]) -> list[Array]:
    if not all(np.isfinite(result).all() for result in results):
        raise TheoryError(
            "a force or constraint has no finite derivative in this state, as with a wheel that lies flat or a spring "
            "of zero length; move the state away from there"
        )
    return results


@lru_cache(maxsize=32)
def _derive(model: Model, free_base: bool, pitch_last: bool) -> tuple[ca.Function, ca.Function]:
    """Return the functions that give the `ChartTerms` and the `ChartSlopes`."""
    count = ROOT_DOFS + len(model.joints)
    dofs = list(range(0 if free_base else ROOT_DOFS, count))
    constants = ca.SX.sym("chart", 21)
    coordinates = ca.SX.sym("q", count)
    speeds = ca.SX.sym("w", count)
    acceleration = ca.SX.sym("dw", len(dofs))
    multipliers = ca.SX.sym("multipliers", len(model.rows))

    moving_speeds = speeds if free_base else ca.vertcat(ca.SX.zeros(ROOT_DOFS), speeds[JOINTS, 0])
    state = _state(constants, coordinates, moving_speeds, pitch_last)
    coordinate_rates = ca.vertcat(_rotation(2, coordinates[YAW]) @ moving_speeds[LINEAR], moving_speeds[ROLL:])
    to_velocity = ca.jacobian(state.velocity, speeds[dofs, 0])
    convective = ca.jtimes(state.velocity, coordinates, coordinate_rates)  # the acceleration at constant speeds

    terms = model.terms_at(state)
    mass = to_velocity.T @ terms.mass @ to_velocity
    force = to_velocity.T @ (terms.force - terms.bias - terms.mass @ convective)
    jacobian = terms.jacobian @ to_velocity / model.size
    drift = (terms.drift + terms.jacobian @ convective) / model.size
    point = [constants, coordinates, speeds]
    outputs = [mass, force, jacobian, drift, terms.gap / model.size]

    inertial_force = to_velocity.T @ (terms.mass @ (to_velocity @ acceleration))
    residuals = [
        force + jacobian.T @ multipliers - inertial_force,
        jacobian @ speeds[dofs, 0],
        jacobian @ acceleration + drift,
    ]
    variables = ca.vertcat(coordinates[dofs, 0], speeds[dofs, 0])
    slopes = [ca.jacobian(residual, variables) for residual in residuals]
    return (
        compile_function("chart_terms", [*point, model.parameters], outputs),
        compile_function("chart_slopes", [*point, acceleration, multipliers, model.parameters], slopes),
    )


def _state(constants: ca.SX, coordinates: ca.SX, speeds: ca.SX, pitch_last: bool) -> SymbolicState:
    """Return the state that a chart's coordinates and speeds stand for: the inverse of `Chart.locate`."""
    world_axes = ca.reshape(constants[:9], 3, 3)
    body_axes = ca.reshape(constants[9:18], 3, 3)
    body_origin = constants[18:]
    attitude = ca.SX.eye(3)
    spin = ca.SX.zeros(3)
    tilt = ca.SX.eye(3)
    for angle in (YAW, ROLL, PITCH) if pitch_last else (YAW, PITCH, ROLL):
        axis = angle - ROLL
        step = _rotation(axis, coordinates[angle])
        attitude = attitude @ step
        spin = step.T @ spin + ca.SX.eye(3)[:, axis] * speeds[angle]
        if angle != YAW:
            tilt = tilt @ step
    rotation = world_axes @ attitude @ body_axes.T
    angular_velocity = body_axes @ spin
    velocity = body_axes @ tilt.T @ speeds[LINEAR] - ca.cross(angular_velocity, body_origin)
    xyz = world_axes @ coordinates[LINEAR] - rotation @ body_origin
    return SymbolicState(
        xyz, rotation, coordinates[JOINTS, 0], ca.vertcat(velocity, angular_velocity, speeds[JOINTS, 0])
    )


def _rotation(axis: int, angle: ca.SX) -> ca.SX:
    """Return the rotation about the x, y or z axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = ca.SX.eye(3)
    matrix[first, first] = matrix[second, second] = ca.cos(angle)
    matrix[second, first] = ca.sin(angle)
    matrix[first, second] = -ca.sin(angle)
    return matrix
