"""The numbers that equations take as an input vector, so that one derivation serves every robot of a structure."""

from collections.abc import Hashable
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array


class Parameters:
    """Named blocks of numbers. Zeros, and ±1 in directions, are structure: they fold into the equations."""

    def __init__(self) -> None:
        self._blocks: dict[Hashable, tuple[Array, Any]] = {}

    def add(self, name: Hashable, values: ArrayLike, direction: bool = False) -> None:
        array = np.atleast_1d(np.asarray(values, dtype=float))
        if direction:  # a quarter turn leaves 6e-17 where it means 0
            array = np.where(np.abs(array) < 1e-15, 0.0, array)
        self._blocks[name] = array, (array != 0) & ~(direction & (np.abs(array) == 1))

    @property
    def structure(self) -> Hashable:
        """Equal for two sets of parameters exactly when their equations are the same."""
        return tuple((name, np.where(free, np.inf, a + 0.0).tobytes()) for name, (a, free) in self._blocks.items())

    @property
    def values(self) -> Array:
        return np.concatenate([np.zeros(0), *(array[free] for array, free in self._blocks.values())])

    def constants(self) -> dict[Hashable, ca.SX]:
        """Each block with its numbers folded in, for equations that serve one robot only."""
        return {name: ca.SX(ca.DM(array)) for name, (array, _) in self._blocks.items()}

    def symbols(self) -> tuple[ca.SX, dict[Hashable, ca.SX]]:
        """The symbolic counterpart of `values`, and each block written in terms of it."""
        vector = ca.SX.sym("parameter", len(self.values))
        entries = iter(vector.elements())
        blocks = {}
        for name, (array, free) in self._blocks.items():
            blocks[name] = block = ca.SX(ca.DM(array))
            for index in np.argwhere(free.reshape(len(free), -1)).tolist():
                block[index[0], index[1]] = next(entries)
        return vector, blocks
