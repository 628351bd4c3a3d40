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
    """A function bound to arrays: fill `inputs` in place, call `run()`, read `outputs`.

    Arrays are flat and column-major, and every output must be dense. The last inputs and outputs can be bound to
    arrays that exist already, so that one function feeds another without a copy.
    """

    def __init__(self, function: ca.Function, inputs: Sequence[Array] = (), outputs: Sequence[Array] = ()) -> None:
        self._buffer, self.run = function.buffer()
        self.inputs = [np.zeros(function.nnz_in(i)) for i in range(function.n_in() - len(inputs))] + [*inputs]
        self.outputs = [np.zeros(function.nnz_out(i)) for i in range(function.n_out() - len(outputs))] + [*outputs]
        for bind, arrays in ((self._buffer.set_arg, self.inputs), (self._buffer.set_res, self.outputs)):
            for index, array in enumerate(arrays):
                if array.size:
                    bind(index, array.data)

    def __call__(self, *arguments: ArrayLike) -> list[Array]:
        """The outputs, which the next call overwrites."""
        for target, argument in zip(self.inputs, arguments, strict=True):
            target[:] = argument
        self.run()
        return self.outputs


def compile_function(name: str, inputs: list[Any], outputs: list[Any]) -> ca.Function:
    """A function with dense outputs and shared subexpressions merged."""
    return ca.Function(name, inputs, [ca.densify(ca.SX(output)) for output in outputs], {"cse": True})


def evaluate(function: ca.Function, *arguments: Array) -> list[Array]:
    """Evaluate once per row: arguments are (rows, size), or (size,) if shared. Results are (rows, height, width)."""
    count = max((len(argument) for argument in arguments if argument.ndim == 2), default=1)
    call = Buffered(function.map(count))
    for target, argument in zip(call.inputs, arguments, strict=True):
        target.reshape(count, argument.shape[-1])[:] = argument
    call.run()
    shapes = [function.size_out(i) for i in range(function.n_out())]
    return [out.reshape(count, w, h).swapaxes(1, 2) for out, (h, w) in zip(call.outputs, shapes, strict=True)]


class Batched:
    """A matrix expression as a function of named vectors, which may have leading axes."""

    def __init__(self, arguments: dict[str, ca.SX], expression: ca.SX, parameters: ca.SX, values: Array) -> None:
        self._sizes, self._values = {name: symbol.numel() for name, symbol in arguments.items()}, values
        self._function = compile_function("batched", [*arguments.values(), parameters], [expression])

    def __call__(self, *arguments: ArrayLike) -> Array:
        arrays = [np.atleast_1d(np.asarray(argument, dtype=float)) for argument in arguments]
        for (name, size), array in zip(self._sizes.items(), arrays, strict=True):
            if array.shape[-1] != size:
                raise InputError(f"{name}: its last axis has {array.shape[-1]} entries; give {size}")
        leading = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
        rows = [np.broadcast_to(a, (*leading, a.shape[-1])).reshape(prod(leading), a.shape[-1]) for a in arrays]
        (result,) = evaluate(self._function, *rows, self._values)
        return result.reshape(*leading, *result.shape[1:])
