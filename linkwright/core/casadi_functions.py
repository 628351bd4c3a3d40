"""Calling CasADi functions without the cost of converting arguments, and as native code once that pays."""

import reprlib
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError
from linkwright.core.native.functions import bind_interpreter, native_function

_SECONDS_BETWEEN_DECISIONS = 1e-3  # of the interpreter's time
_NATIVE_CALL = 0.3e-6  # s that calling native code takes beyond calling the interpreter


class Buffered:
    """A CasADi function bound to arrays: fill `inputs` in place, call `run()`, read `outputs`.

    Arrays are flat and column-major, and every output must be dense. The last inputs and outputs can be bound to
    arrays that exist already, so that one function feeds another without a copy.
    """

    def __init__(self, function: ca.Function, inputs: Sequence[Array] = (), outputs: Sequence[Array] = ()) -> None:
        self._function = function
        self._native = native = native_function(function)
        self.inputs = [np.zeros(size) for size in native.input_sizes[: len(native.input_sizes) - len(inputs)]]
        self.inputs += inputs
        self.outputs = [np.zeros(size) for size in native.output_sizes[: len(native.output_sizes) - len(outputs)]]
        self.outputs += outputs
        self._buffer, self._call = bind_interpreter(function, self.inputs, self.outputs)
        self._seconds_per_call = native.seconds_per_row - _NATIVE_CALL
        self._is_decided = self._seconds_per_call <= 0
        self._undecided_seconds = _SECONDS_BETWEEN_DECISIONS  # so that the first call takes code that exists already

    def run(self) -> None:
        """Compute `outputs` from `inputs`."""
        if not self._is_decided:
            self._consider_native_code()
        self._call()

    def _consider_native_code(self) -> None:
        compilation = self._native.compilation
        compilation.record(self._seconds_per_call)
        self._undecided_seconds += self._seconds_per_call
        if self._undecided_seconds > _SECONDS_BETWEEN_DECISIONS:
            self._undecided_seconds = 0.0
            if compilation.consider():
                self._call = self._native.bind([*self.inputs, *self.outputs], 1)
                self._is_decided = True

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
    native = native_function(function)
    outputs = [np.empty((count, size)) for size in native.output_sizes]
    seconds = count * native.seconds_per_row
    is_native = count > 0 and native.compilation.consider(seconds) is not None
    inputs = []
    for argument, size in zip(arguments, native.input_sizes, strict=True):
        shape = (size,) if is_native and argument.ndim == 1 else (count, size)
        whole = argument if argument.shape == shape else np.broadcast_to(argument, shape)
        inputs.append(np.ascontiguousarray(whole, dtype=np.float64))
    if is_native:
        native.bind([*inputs, *outputs], count)()
    else:
        native.compilation.record(seconds)
        _buffer, run = bind_interpreter(function.map(count), inputs, outputs)
        run()
    shapes = zip(outputs, native.output_shapes, strict=True)  # CasADi stores by columns
    return [output.reshape(count, width, height).swapaxes(1, 2) for output, (height, width) in shapes]


class Batched:
    """A matrix expression as a NumPy function of named vectors, whose leading axes are broadcast together.

    The symbols `parameters` are fixed at `values`. The names of the arguments appear in error messages.
    """

    def __init__(self, arguments: dict[str, ca.SX], expression: ca.SX, parameters: ca.SX, values: Array) -> None:
        self._sizes = {name: symbol.numel() for name, symbol in arguments.items()}
        self._values = values
        self._function = compile_function("batched", [*arguments.values(), parameters], [expression])

    def __call__(self, *arguments: ArrayLike) -> Array:
        return over_leading_axes(lambda *rows: evaluate(self._function, *rows, self._values)[0], self._sizes, arguments)


def over_leading_axes(function: Callable[..., Array], sizes: dict[str, int], arguments: Sequence[ArrayLike]) -> Array:
    """Call a function of rows on vectors of the named `sizes`, whose leading axes are broadcast together and kept."""
    arrays = []
    for (name, size), argument in zip(sizes.items(), arguments, strict=True):
        try:
            array = np.atleast_1d(np.asarray(argument, dtype=float))
        except (TypeError, ValueError):
            raise InputError(
                f"{name}: is {reprlib.repr(argument)}; give {size} numbers, or rows of that many"
            ) from None
        arrays.append(array)
        if array.shape[-1] != size:
            raise InputError(f"{name}: its last axis has {array.shape[-1]} entries; give {size}")
    batch_shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    rows = [
        np.broadcast_to(array, (*batch_shape, array.shape[-1])).reshape(prod(batch_shape), array.shape[-1])
        for array in arrays
    ]
    result = function(*rows)
    return result.reshape(*batch_shape, *result.shape[1:])
