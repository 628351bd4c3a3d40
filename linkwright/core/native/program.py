"""Routines over one memory, which are interpreted until it pays to compile them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.core.native.compilation import INTERPRETING_AN_OPERATION, Compilation
from linkwright.core.native.functions import bind_interpreter
from linkwright.core.native.lane_arithmetic import for_lanes
from linkwright.core.native.program_ir import Branch, Call, Entry, Step, program_ir
from linkwright.core.native.statements import Assign, Routine, Statement, While

_INTERPRETING_A_STATEMENT = 1.5e-6  # s, besides its operations
_CACHE_LINE = 8  # doubles


class Program:
    """Some routines, and the symbols that they share. A `Machine` runs it.

    Args:
        symbols: Every symbol that the routines read or write. Each becomes a cell of the memory.
        routines: The entries.
        in_lanes: Whether to compile for vectors, with a column in each lane. The columns must then be independent:
            no result may depend on what an earlier column left in the memory.
    """

    def __init__(self, symbols: Sequence[ca.SX], routines: Sequence[Routine], in_lanes: bool = False) -> None:
        self._memory = ca.vertcat(*map(ca.vec, symbols))
        self._cells = {symbol.element_hash(): cell for cell, symbol in enumerate(self._memory.nonzeros())}
        self._in_lanes = in_lanes
        self._calls: dict[Assign, Call] = {}
        self.entries = {routine: self._entry(f"routine{index}", routine) for index, routine in enumerate(routines)}
        self.calls = list(self._calls.values())
        """One for each assignment, however many places it is in."""
        self.size = self._memory.numel()
        self.result_size = max(len(call.targets) for call in self.calls)
        self.work_size = max(call.function.sz_w() for call in self.calls)
        operations = sum(call.function.n_instructions() for call in self.calls)
        self.compilation = Compilation(
            operations,
            self._structure,
            lambda lanes: program_ir(list(self.entries.values()), self.calls, lanes),
            in_lanes,
        )
        self._natives: dict[Routine, Callable[..., int]] = {}

    def cells(self, symbols: ca.SX) -> list[int]:
        """Return where some symbols are in the memory."""
        return [self._cells[symbol.element_hash()] for symbol in symbols.nonzeros()]

    def place(self, symbols: ca.SX) -> slice:
        """Return the part of the memory that holds symbols which were listed together."""
        cells = self.cells(symbols)
        return slice(cells[0], cells[-1] + 1) if cells else slice(0, 0)

    def interpreted_seconds(self, body: Sequence[Statement]) -> float:
        """Estimate how long the interpreter takes for some of the program's statements, without loops and branches."""
        return sum(self._calls[each].seconds for each in body if isinstance(each, Assign))

    def _entry(self, name: str, routine: Routine) -> Entry:
        flag = None if routine.only_while is None else self.cells(routine.only_while)[0]
        return Entry(name, self._steps(routine.body), self.cells(routine.inputs), self.cells(routine.outputs), flag)

    def _steps(self, body: Sequence[Statement]) -> list[Step]:
        return [
            self._call(each)
            if isinstance(each, Assign)
            else Branch(self.cells(each.flag)[0], isinstance(each, While), self._steps(each.body))
            for each in body
        ]

    def _call(self, assignment: Assign) -> Call:
        if assignment not in self._calls:
            options = {"cse": assignment.has_repeats or self._in_lanes}
            function = ca.Function("assignment", [self._memory], [assignment.values], options)
            if self._in_lanes:
                function = for_lanes(function)
            seconds = _INTERPRETING_A_STATEMENT + INTERPRETING_AN_OPERATION * function.n_instructions()
            self._calls[assignment] = Call(len(self._calls), self.cells(assignment.targets), function, seconds)
        return self._calls[assignment]

    def _structure(self) -> Iterator[str]:
        yield repr(list(self.entries.values()))
        for call in self.calls:
            yield call.function.serialize()

    def native(self, routine: Routine) -> Callable[..., int]:
        """Return a routine's native code, as `program_ir` describes it. The program must be compiled."""
        if routine not in self._natives:
            assert self.compilation.library
            self._natives[routine] = self.compilation.library.function(self.entries[routine].name, 5)
        return self._natives[routine]


class _InterpretedCall(NamedTuple):
    run: Callable[[], object]
    targets: NDArray[np.intp]
    results: Array
    seconds: float
    buffer: object
    """CasADi's, which `run` needs to be kept alive."""


def _aligned_zeros(size: int) -> tuple[Array, int]:
    """Return an array that begins at a cache line, so that no vector straddles two, and its address."""
    padded = np.zeros(size + _CACHE_LINE)
    address = padded.ctypes.data
    first = -(address // 8) % _CACHE_LINE
    return padded[first : first + size], address + 8 * first


class Machine:
    """The memory in which a program runs. Each thread needs its own."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._allocate(1)
        self.interpreted = 0.0
        """The seconds that native code would have saved this machine so far, by estimate."""

    def _allocate(self, width: int) -> None:
        program = self._program
        self._width = width
        memory_end = width * program.size
        results_end = memory_end + width * program.result_size
        self._space, start = _aligned_zeros(results_end + width * program.work_size)
        self.memory = self._space[:memory_end]
        """The value of each symbol, at its `Program.place`. Only a program that is not in lanes can be given any."""
        self._addresses = start, start + 8 * memory_end, start + 8 * results_end

    def goes_native(self, seconds_ahead: float = 0.0) -> bool:
        """Load or compile the program if that pays for the interpreter's time ahead, and say whether it is native."""
        return self._program.compilation.consider(seconds_ahead, self.interpreted) is not None

    def run(self, routine: Routine, inputs: Array) -> Array:
        """Run a routine for each column of `inputs`, and return its outputs as columns.

        A routine without inputs is given no rows, and as many columns as it may run for.
        """
        if not inputs.shape[1] or not self.goes_native():
            return self._interpret(self._program.entries[routine], inputs)
        width = self._program.compilation.lanes.width
        if width != self._width:
            self._allocate(width)
        count = inputs.shape[1]
        if count % width:  # the spare lanes repeat the last column
            inputs = np.pad(inputs, ((0, 0), (0, -count % width)), mode="edge")
        inputs = np.ascontiguousarray(inputs, dtype=np.float64)
        entry = self._program.entries[routine]
        if len(inputs) != len(entry.inputs):
            raise ValueError(f"got {len(inputs)} inputs for a routine of {len(entry.inputs)}")
        outputs = np.empty((len(entry.outputs), inputs.shape[1]))
        done = self._program.native(routine)(inputs.shape[1], *self._addresses, inputs.ctypes.data, outputs.ctypes.data)
        return np.ascontiguousarray(outputs[:, : min(done, count)])

    @cached_property
    def _interpreters(self) -> list[_InterpretedCall]:
        interpreters = []
        for call in self._program.calls:
            results = np.zeros(len(call.targets))
            buffer, run = bind_interpreter(call.function, [self.memory], [results])
            targets = np.array(call.targets, dtype=np.intp)
            interpreters.append(_InterpretedCall(run, targets, results, call.seconds, buffer))
        return interpreters

    def _interpret(self, entry: Entry, inputs: Array) -> Array:
        memory = self.memory
        input_cells, output_cells = np.array(entry.inputs, dtype=np.intp), np.array(entry.outputs, dtype=np.intp)
        outputs = []
        seconds = 0.0
        for column in inputs.T:
            memory[input_cells] = column
            seconds += self._interpret_steps(entry.steps)
            outputs.append(memory[output_cells])
            if entry.only_while is not None and not memory[entry.only_while]:
                break
        self.interpreted += seconds
        self._program.compilation.record(seconds)
        # Stored as native code stores them, since NumPy's rounding of products can depend on that.
        return np.ascontiguousarray(np.reshape(outputs, (len(outputs), len(output_cells))).T)

    def _interpret_steps(self, steps: list[Step]) -> float:
        """Run some steps, and return an estimate of the seconds that they took."""
        memory, interpreters = self.memory, self._interpreters
        total = 0.0
        for step in steps:
            if isinstance(step, Call):
                run, targets, results, seconds, _ = interpreters[step.number]
                run()
                memory[targets] = results
                total += seconds
                continue
            while memory[step.flag]:
                total += self._interpret_steps(step.steps)
                if not step.repeats:
                    break
        return total
