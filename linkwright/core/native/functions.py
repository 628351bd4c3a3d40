"""A CasADi function as native code that is evaluated for one row of arguments after another."""

from collections.abc import Callable, Sequence
from functools import partial
from weakref import ref

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.native.compilation import INTERPRETING_AN_OPERATION, Compilation
from linkwright.core.native.operations import Lanes, declarations
from linkwright.core.native.translation import Translation


def _rows_ir(function: ca.Function, lanes: Lanes) -> str:
    """Return the IR of `i64 rows(i64 count, ptr table)`.

    The table holds the address of the work space, then that of each input and output, and then the number of bytes
    from one row of each to the next.
    """
    count = function.n_in() + function.n_out()
    start, each_row = [], []
    for index in range(count):
        start += [
            f"%from{index} = getelementptr i64, ptr %table, i64 {1 + index}",
            f"%first{index} = load ptr, ptr %from{index}",
            f"%by{index} = getelementptr i64, ptr %table, i64 {1 + count + index}",
            f"%stride{index} = load i64, ptr %by{index}",
            f"%to{index} = getelementptr ptr, ptr %arrays, i64 {index}",
        ]
        each_row += [
            f"%offset{index} = mul i64 %row, %stride{index}",
            f"%array{index} = getelementptr i8, ptr %first{index}, i64 %offset{index}",
            f"store ptr %array{index}, ptr %to{index}",
        ]
    lines = [
        declarations(lanes),
        Translation("function", function, lanes).ir,
        "define i64 @rows(i64 %count, ptr %table) nounwind {",
        "start:",
        f"%arrays = alloca ptr, i64 {count}",
        "%work = load ptr, ptr %table",
        *start,
        "br label %loop",
        "loop:",
        "%row = phi i64 [0, %start], [%next, %loop]",
        *each_row,
        "call void @function(ptr %work, ptr %arrays)",
        "%next = add i64 %row, 1",
        "%more = icmp slt i64 %next, %count",
        "br i1 %more, label %loop, label %end",
        "end:",
        "ret i64 %next }",
    ]
    return "\n".join(lines)


class NativeFunction:
    """What is needed to call one CasADi function natively. Get it from `native_function`."""

    def __init__(self, function: ca.Function) -> None:
        operations = function.n_instructions() if function.is_a("SXFunction") else 0
        self.seconds_per_row = INTERPRETING_AN_OPERATION * operations
        """What native code saves in one evaluation."""
        self.input_sizes = [function.nnz_in(index) for index in range(function.n_in())]
        self.output_sizes = [function.nnz_out(index) for index in range(function.n_out())]
        self.output_shapes = [function.size_out(index) for index in range(function.n_out())]
        self._work_size = function.sz_w()
        owner = ref(function)  # which holds this object
        self.compilation = Compilation(
            operations, lambda: [ca.Function.serialize(owner())], lambda lanes: _rows_ir(owner(), lanes), in_lanes=False
        )
        self._rows: Callable[..., int] | None = None

    def bind(self, arrays: Sequence[Array], count: int) -> Callable[[], object]:
        """Return a call of the code, which must be compiled, on `count` rows of inputs and then outputs.

        The arrays are contiguous, and the caller keeps them alive. One that has a single axis serves every row.
        """
        if self._rows is None:
            assert self.compilation.library
            self._rows = self.compilation.library.function("rows", 1)
        work = np.empty(self._work_size)
        addresses = [array.ctypes.data for array in (work, *arrays)]
        strides = [8 * array.shape[1] if array.ndim == 2 else 0 for array in arrays]
        table = np.array(addresses + strides, dtype=np.int64)
        call = partial(self._rows, count, table.ctypes.data)
        vars(call)["kept_alive"] = work, table, self
        return call


def native_function(function: ca.Function) -> NativeFunction:
    """Return the function's own `NativeFunction`, which lasts as long as the function does."""
    attributes = vars(function)
    if "native" not in attributes:
        attributes["native"] = NativeFunction(function)
    return attributes["native"]


def bind_interpreter(
    function: ca.Function, inputs: Sequence[Array], outputs: Sequence[Array]
) -> tuple[object, Callable[[], object]]:
    """Return CasADi's buffer on these arrays, which must be kept alive, and the call that runs its interpreter."""
    buffer, run = function.buffer()
    for index, array in enumerate(inputs):
        if array.size:
            buffer.set_arg(index, array.data)
    for index, array in enumerate(outputs):
        if array.size:
            buffer.set_res(index, array.data)
    return buffer, run
