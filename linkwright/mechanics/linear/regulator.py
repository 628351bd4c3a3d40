"""Which states of a linear model a regulator looks after, their weights, and the gain in the robot's own terms."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, unknown
from linkwright.mechanics.elimination import ConstraintSpace
from linkwright.mechanics.layout import X, Y
from linkwright.mechanics.linear.linearizer import LocalModel
from linkwright.mechanics.linear.riccati import controllable_basis, discrete_gain, lasting_errors, require_stabilisable
from linkwright.mechanics.linear.states import NamedCoordinates


class Setpoint(NamedTuple):
    """A steady motion, and the law about it, with one row for each torque-driven joint."""

    coordinates: Array
    speeds: Array
    trim: Array
    gain: Array
    """Its columns are those of `ChartPoint.offset_from`, and are zero for what is not regulated."""


class Regulator:
    """The cost of a linear-quadratic regulator that holds the prescribed joints still.

    Args:
        coordinates: The plant's coordinates.
        model: The model about the target, which decides the states and the default weights.
        rate: A typical frequency of the plant, in rad/s.
        state_weights: The weights that were given, by the name of the state.
        input_weights: The same for the inputs.
    """

    def __init__(
        self,
        coordinates: NamedCoordinates,
        model: LocalModel,
        rate: float,
        state_weights: Mapping[str, float],
        input_weights: Mapping[str, float],
    ) -> None:
        self._coordinates = coordinates
        self._rate = rate
        positions, speeds = model.choice
        indices = positions + speeds
        names = coordinates.names(model.choice)
        is_speed = np.arange(len(indices)) >= len(positions)
        scales = np.where(coordinates.is_length, coordinates.size, 1.0)[indices] * np.where(is_speed, rate, 1.0)
        rows = [row for row, index in enumerate(indices) if index not in coordinates.prescribed]
        self._columns = [column for column, index in enumerate(model.inputs) if index not in coordinates.prescribed]
        input_names = [coordinates.position_names[model.inputs[column]] for column in self._columns]
        _check_names("state_weights", "state", state_weights, [names[row] for row in rows])
        _check_names("input_weights", "input", input_weights, input_names)

        # Nothing depends on a wheel's angle, or on a position to the side of where the wheels can go.
        sideways = [axis for axis in (X, Y) if coordinates.root_count and axis not in speeds]
        is_ignorable = ~is_speed & np.isin(indices, [*coordinates.spins, *sideways])
        defaults = np.where(is_ignorable, 0.0, 1 / scales**2)
        weights = np.array([state_weights.get(name, default) for name, default in zip(names, defaults, strict=True)])
        rows = [row for row in rows if weights[row] or not is_ignorable[row]]
        while unneeded := [row for row in rows if not (weights[row] or model.A[rows, row].any())]:
            rows = [row for row in rows if row not in unneeded]
        self._rows = rows
        self._names = [names[row] for row in rows]
        self._scales = scales[rows]
        self._state_weights = (weights * scales**2)[rows]

        self._efforts = _typical_efforts(coordinates, model, rate)[self._columns]
        self._input_weights = np.array(
            [
                input_weights[name] * effort**2 if name in input_weights else 1.0
                for name, effort in zip(input_names, self._efforts, strict=True)
            ]
        )
        A, B = self._scaled(model)
        reached = controllable_basis(A, B)
        shares = np.linalg.norm(reached, axis=1)
        self.out_of_reach = [self._names[row] for row in lasting_errors(A, reached)]
        """The states in which an error can last, since it neither decays nor can be corrected."""
        for name, share in zip(self._names, shares, strict=True):
            if state_weights.get(name) and share < 1e-6:
                raise InputError(f"state_weights.{name}: no effort can change this state at the target; remove it")

    def setpoint(self, model: LocalModel, period: float) -> Setpoint:
        """Design the law about a steady motion with the same states, for efforts that are held for `period` seconds."""
        A, B = self._scaled(model)
        require_stabilisable(A, B, self._names, self._rate)
        scaled_gain = discrete_gain(A, B, self._state_weights, self._input_weights, period * self._rate)
        gain = np.zeros((len(self._columns), 2 * len(model.point.speeds)))
        places = np.array(self._coordinates.point_rows(model.choice), dtype=int)[self._rows]
        gain[:, places] = self._efforts[:, None] * scaled_gain / self._scales
        return Setpoint(model.point.coordinates, model.point.speeds, model.trim[self._columns], gain)

    def _scaled(self, model: LocalModel) -> tuple[Array, Array]:
        """Return A and B of the regulated states, with states, efforts and the time divided by their typical sizes."""
        per_row = 1 / (self._scales * self._rate)[:, None]
        A = per_row * model.A[np.ix_(self._rows, self._rows)] * self._scales
        return A, per_row * model.B[np.ix_(self._rows, self._columns)] * self._efforts


def _typical_efforts(coordinates: NamedCoordinates, model: LocalModel, rate: float) -> Array:
    """Return the effort in each input's joint that accelerates the robot by its own scale in the typical time.

    The motion is the allowed one that is nearest to that of the joint alone. In an arm, the other joints stand still.
    """
    scales = coordinates.scales
    held = np.eye(len(scales))[coordinates.prescribed] / scales
    basis = ConstraintSpace(np.vstack([model.terms.jacobian, held]), scales).unit_basis
    shares = np.linalg.norm(basis[model.inputs], axis=1)
    can_move = shares > 1e-9
    shares = np.where(can_move, shares, 1.0)
    motions = scales[:, None] * (basis @ basis[model.inputs].T) / shares
    inertias = (motions * (model.terms.mass @ motions)).sum(axis=0)
    return np.where(can_move, inertias * rate**2 / (shares * scales[model.inputs]), 1.0)


def _check_names(key: str, kind: str, given: Mapping[str, float], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{key}: {unknown(kind, name, known)}")
