"""Calling CasADi functions without the cost of converting arguments."""

from typing import Any

import casadi as ca
import numpy as np

from linkwright.robots.rotations import Array


class Buffered:
    """A function bound to arrays: fill `inputs` in place, call `run()`, read `outputs`.

    Arrays are flat and column-major, and every output must be dense.
    """

    def __init__(self, function: ca.Function) -> None:
        self._buffer, self.run = function.buffer()
        self.inputs = [np.zeros(function.nnz_in(i)) for i in range(function.n_in())]
        self.outputs = [np.zeros(function.nnz_out(i)) for i in range(function.n_out())]
        for bind, arrays in ((self._buffer.set_arg, self.inputs), (self._buffer.set_res, self.outputs)):
            for index, array in enumerate(arrays):
                if array.size:
                    bind(index, memoryview(array))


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
