"""The numbers that equations take as an input vector, so that one derivation serves every robot of a structure."""

from collections.abc import Hashable
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.core.arrays import Array


class _ParameterBlock(NamedTuple):
    """The numbers that were added under one name."""

    numbers: Array
    is_input: NDArray[np.bool_]
    """True where a number is an input of the equations, and false where it is folded into them."""


class Parameters:
    """Named blocks of numbers, such as a link's mass or a joint's axis.

    Zeros, and entries of ±1 in directions, count as part of the robot's structure: they are folded into the equations
    as constants. Every other number is an input.
    """

    def __init__(self) -> None:
        self._blocks: dict[Hashable, _ParameterBlock] = {}

    def add(self, name: Hashable, values: ArrayLike, direction: bool = False) -> None:
        """Add a number, a vector or a matrix. Set `direction` for a unit vector or a rotation matrix."""
        numbers = np.atleast_1d(np.asarray(values, dtype=float))
        if direction:
            numbers = np.where(np.abs(numbers) < 1e-15, 0.0, numbers)  # a quarter turn leaves 6e-17 where it means 0
            is_input = (numbers != 0) & (np.abs(numbers) != 1)
        else:
            is_input = numbers != 0
        self._blocks[name] = _ParameterBlock(numbers, is_input)

    @property
    def structure(self) -> Hashable:
        """A key that is equal for two sets of parameters exactly when they fold the same constants in."""
        return tuple(
            (name, np.where(block.is_input, np.inf, block.numbers + 0.0).tobytes())  # adding 0.0 turns −0.0 into 0.0
            for name, block in self._blocks.items()
        )

    @property
    def values(self) -> Array:
        """The inputs as one vector, in the order in which they were added."""
        return np.concatenate([np.zeros(0), *(block.numbers[block.is_input] for block in self._blocks.values())])

    def entries_of(self, *names: Hashable) -> NDArray[np.bool_]:
        """Return which entries of `values` belong to the blocks of these names."""
        return np.array([name in names for name, block in self._blocks.items() for _ in range(block.is_input.sum())])

    def constants(self) -> dict[Hashable, ca.SX]:
        """Return each block with all of its numbers folded in, for equations that serve one robot only."""
        return {name: ca.SX(ca.DM(block.numbers)) for name, block in self._blocks.items()}

    def symbols(self) -> tuple[ca.SX, dict[Hashable, ca.SX]]:
        """Return the symbolic counterpart of `values`, and each block written in terms of it."""
        vector = ca.SX.sym("parameter", len(self.values))
        entries = iter(vector.elements())
        expressions = {}
        for name, (numbers, is_input) in self._blocks.items():
            expression = ca.SX(ca.DM(numbers))
            for row, column in np.argwhere(is_input.reshape(len(is_input), -1)).tolist():
                expression[row, column] = next(entries)
            expressions[name] = expression
        return vector, expressions
