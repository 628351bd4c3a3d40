"""Calling CasADi functions without the cost of converting arguments."""

from collections.abc import Sequence
from math import prod
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError


class Buffered:
    """A CasADi function bound to arrays: fill `inputs` in place, call `run()`, read `outputs`.

    Arrays are flat and column-major, and every output must be dense. The last inputs and outputs can be bound to
    arrays that exist already, so that one function feeds another without a copy.
    """

    def __init__(self, function: ca.Function, inputs: Sequence[Array] = (), outputs: Sequence[Array] = ()) -> None:
        self._buffer, self.run = function.buffer()
        self.inputs = [np.zeros(function.nnz_in(i)) for i in range(function.n_in() - len(inputs))] + [*inputs]
        self.outputs = [np.zeros(function.nnz_out(i)) for i in range(function.n_out() - len(outputs))] + [*outputs]
        for index, array in enumerate(self.inputs):
            if array.size:
                self._buffer.set_arg(index, array.data)
        for index, array in enumerate(self.outputs):
            if array.size:
                self._buffer.set_res(index, array.data)

    def __call__(self, *arguments: ArrayLike) -> list[Array]:
        """Copy the arguments in, run the function, and return the outputs, which the next call overwrites."""
        for target, argument in zip(self.inputs, arguments, strict=True):
            target[:] = argument
        self.run()
        return self.outputs


def compile_function(name: str, inputs: list[Any], outputs: list[Any]) -> ca.Function:
    """Build a CasADi function whose outputs are dense and whose common subexpressions are merged."""
    return ca.Function(name, inputs, [ca.densify(ca.SX(output)) for output in outputs], {"cse": True})


def evaluate(function: ca.Function, *arguments: Array) -> list[Array]:
    """Evaluate once per row: arguments are (rows, size), or (size,) if shared. Results are (rows, height, width)."""
    count = max((len(argument) for argument in arguments if argument.ndim == 2), default=1)
    call = Buffered(function.map(count))
    for target, argument in zip(call.inputs, arguments, strict=True):
        target.reshape(count, argument.shape[-1])[:] = argument
    call.run()
    results = []
    for index, output in enumerate(call.outputs):
        height, width = function.size_out(index)
        results.append(output.reshape(count, width, height).swapaxes(1, 2))  # CasADi stores by columns
    return results


class Batched:
    """A matrix expression as a NumPy function of named vectors, whose leading axes are broadcast together.

    The symbols `parameters` are fixed at `values`. The names of the arguments appear in error messages.
    """

    def __init__(self, arguments: dict[str, ca.SX], expression: ca.SX, parameters: ca.SX, values: Array) -> None:
        self._sizes = {name: symbol.numel() for name, symbol in arguments.items()}
        self._values = values
        self._function = compile_function("batched", [*arguments.values(), parameters], [expression])

    def __call__(self, *arguments: ArrayLike) -> Array:
        arrays = [np.atleast_1d(np.asarray(argument, dtype=float)) for argument in arguments]
        for (name, size), array in zip(self._sizes.items(), arrays, strict=True):
            if array.shape[-1] != size:
                raise InputError(f"{name}: its last axis has {array.shape[-1]} entries; give {size}")
        batch_shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
        rows = [
            np.broadcast_to(array, (*batch_shape, array.shape[-1])).reshape(prod(batch_shape), array.shape[-1])
            for array in arrays
        ]
        (result,) = evaluate(self._function, *rows, self._values)
        return result.reshape(*batch_shape, *result.shape[1:])
