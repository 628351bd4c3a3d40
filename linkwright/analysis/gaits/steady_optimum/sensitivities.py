"""The steady cycle of a candidate gait, with the exact derivatives of all that is measured on it.

Derivatives are carried by the complex step: an array has a row for each variable of the design, whose real part is the
value and whose imaginary part is `STEP` times the derivative. Any analytic function of such arrays keeps that form.
"""

from typing import Any, NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.analysis.gaits.steady_optimum.design import Candidate
from linkwright.core.arrays import Array
from linkwright.theory.periodic.cycle_map import CycleMap, LocalCycleMap
from linkwright.theory.periodic.cycle_run import split_readings
from linkwright.theory.periodic.shooting import newton_inverse
from linkwright.theory.periodic.tangents import apply_to_duals

STEP = 1e-100

Stepped = NDArray[Any]
"""A complex array whose first axis is that of the variables, in the form of the complex step."""


class SampledCycle(NamedTuple):
    """A steady cycle at evenly spaced phases from 0 to a whole period. Arrays begin (variables, samples)."""

    cycle: CycleMap
    near: LocalCycleMap
    point_slopes: Array
    """The derivative of the fixed point by each variable, as rows."""
    period: Stepped
    mass: Stepped
    length: Stepped
    jacobians: Stepped
    """The transposed `TangentStepper.constraint_jacobian`, which is empty if the robot has no axles or loops."""
    states: Stepped
    signals: Stepped
    efforts: Stepped
    row_forces: Stepped


def sample_cycle(candidate: Candidate, near: LocalCycleMap, count: int) -> SampledCycle:
    """Sample the cycle from a fixed point at `count` intervals.

    A change of a variable moves the fixed point too, by what the implicit function theorem gives.
    """
    cycle, directions, mass_and_length = candidate
    (piece,) = cycle.pieces
    times = np.linspace(0, piece.duration, count + 1)
    held = cycle.tangents_for(near.point, directions)
    free = near.basis.T * cycle.scales
    all_directions = np.vstack([directions, cycle.no_direction.repeat(len(free), axis=0)])
    ends, (samples,) = cycle.follow(near.point, np.vstack([held, free]), all_directions, [times])

    residual_slopes = (ends[: len(held), 1] - held / cycle.scales) @ near.basis
    moves = -residual_slopes @ newton_inverse(cycle, near).T
    duals, along_free = np.split(samples, [len(held)])
    duals[:, :, 0] = duals[0, :, 0]
    duals[:, :, 1] += np.tensordot(moves, along_free[:, :, 1], axes=1)

    rows = duals.reshape(-1, *duals.shape[2:])

    def stepped(function: ca.Function) -> Stepped:
        ways = directions.repeat(len(times), axis=0)
        results = apply_to_duals(function, np.tile(times, len(held)), rows, piece.constants, ways)
        return (results[:, 0] + 1j * STEP * results[:, 1]).reshape(len(held), len(times), -1)

    model = cycle.model
    readings = split_readings(model, stepped(cycle.stepper.dual_readings))
    jacobians = np.zeros((len(held), len(times), 0, 0))
    if model.axle_rows or model.rows_of("loop"):
        jacobians = stepped(cycle.stepper.constraint_jacobian).reshape(len(held), len(times), -1, len(model.rows))
    period = piece.duration * (1 + 1j * STEP * directions[:, -1])
    mass, length = (mass_and_length[0] + 1j * STEP * mass_and_length[1:]).T
    return SampledCycle(cycle, near, duals[:, 0, 1], period, mass, length, jacobians, *readings)


def as_duals(values: Stepped) -> Array:
    """Return a row for each entry of the other axes: its value, followed by its derivatives."""
    flat = values.reshape(len(values), -1)
    return np.vstack([flat[0].real, flat.imag / STEP]).T


def norm(vectors: Stepped) -> Stepped:
    """Return the length along the last axis."""
    return np.sqrt((vectors**2).sum(axis=-1) + 1e-60)


def singular_values(matrices: Stepped) -> Stepped:
    """Return the singular values of the matrices in the last two axes, largest first."""
    left, values, right = np.linalg.svd(matrices[0].real, full_matrices=False)
    return values + 1j * ((matrices.imag @ right.swapaxes(-1, -2)) * left).sum(axis=-2)


def unwrapped_angle(y: Stepped, x: Stepped) -> Stepped:
    """Return the angle of (x, y), unwrapped along the last axis."""
    slope = (x.real * y.imag - y.real * x.imag) / (x.real**2 + y.real**2)
    return np.unwrap(np.arctan2(y.real, x.real)) + 1j * slope
