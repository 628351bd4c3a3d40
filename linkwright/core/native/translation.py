"""A CasADi function's list of operations, written as a function in LLVM's IR."""

from collections.abc import Sequence
from typing import NamedTuple

import casadi as ca

from linkwright.core.native.operations import Lanes, templates

# LLVM's time grows faster than the length of a function, and its quick register allocator is poor on a long one. In
# pieces of this length, 31,000 operations compile in 0.2 s, and run twice as fast as they do in one piece.
_OPERATIONS_IN_A_PIECE = 250


class NotCompilable(Exception):
    """A function has an operation with no translation, such as a call of a lookup table. It stays interpreted."""


class Instruction(NamedTuple):
    """One operation of a function. Its result is known by its place in the function's list."""

    code: int
    operands: list[int]
    """The places of the instructions whose results it takes."""
    cell: int
    """Where the interpreter keeps the result, which no other value uses while this one is needed."""
    entry: tuple[int, int]
    """For an input or an output, which one it is, and the index into it."""
    constant: float


def instructions(function: ca.Function) -> list[Instruction]:
    """Return the operations of an SX function, in the order in which the interpreter does them."""
    if not function.is_a("SXFunction"):
        raise NotCompilable(function.name())
    listed = []
    latest: dict[int, int] = {}  # for each cell, the instruction that wrote it last
    code_of, inputs_of, outputs_of = function.instruction_id, function.instruction_input, function.instruction_output
    for place in range(function.n_instructions()):
        code, inputs, outputs = code_of(place), inputs_of(place), outputs_of(place)
        if code == ca.OP_CALL:
            raise NotCompilable(function.name())
        if code == ca.OP_OUTPUT:
            listed.append(Instruction(code, [latest[inputs[0]]], -1, (outputs[0], outputs[1]), 0.0))
            continue
        if code == ca.OP_INPUT:
            listed.append(Instruction(code, [], outputs[0], (inputs[0], inputs[1]), 0.0))
        elif code == ca.OP_CONST:
            listed.append(Instruction(code, [], outputs[0], (0, 0), function.instruction_constant(place)))
        else:
            listed.append(Instruction(code, [latest[cell] for cell in inputs], outputs[0], (0, 0), 0.0))
        latest[outputs[0]] = place
    return listed


class Translation:
    """The IR of `void name(ptr work, ptr arrays)` for one function.

    `arrays` holds the addresses of the function's inputs and then of its outputs, which must not overlap the inputs.
    `work` has room for `function.sz_w()` values.

    Args:
        name: The name in the IR.
        function: What to translate.
        lanes: The width of its values.
        targets: If given, the entries of the first input that those of the only output are meant to replace. They are
            written there at once, except for those in `left_in_output`, whose old values are needed for longer.

    Raises:
        NotCompilable: An operation has no translation.
    """

    def __init__(self, name: str, function: ca.Function, lanes: Lanes, targets: Sequence[int] = ()) -> None:
        self._listed = listed = instructions(function)
        self._operations = templates(lanes)
        if {each.code for each in listed} - {*self._operations, ca.OP_INPUT, ca.OP_OUTPUT, ca.OP_CONST}:
            raise NotCompilable(function.name())
        self._lanes = lanes
        self._input_count = function.n_in()
        self._targets = targets
        self._last_uses = {operand: place for place, each in enumerate(listed) for operand in each.operands}
        self._readers: dict[tuple[int, int], list[int]] = {}
        for place, each in enumerate(listed):
            if each.code == ca.OP_INPUT:
                self._readers.setdefault(each.entry, []).append(place)
        self.left_in_output: list[int] = []

        header = "define internal void @{}(ptr noalias %work, ptr %arrays) noinline nounwind {{"
        firsts = range(0, len(listed), _OPERATIONS_IN_A_PIECE)
        lines = []
        calls = []
        for first in firsts:
            piece_name = name if len(firsts) == 1 else f"{name}.{first}"
            body = self._piece(range(first, min(first + _OPERATIONS_IN_A_PIECE, len(listed))))
            lines += [header.format(piece_name), *body, "ret void }"]
            calls.append(f"call void @{piece_name}(ptr %work, ptr %arrays)")
        if len(firsts) != 1:
            lines += [header.format(name), *calls, "ret void }"]
        self.ir = "\n".join(lines)

    def _piece(self, piece: range) -> list[str]:
        """Return the lines of some consecutive instructions. Values pass from one piece to another through `work`."""
        listed, last_uses, real = self._listed, self._last_uses, self._lanes.real
        lines: list[str] = []
        names: dict[int, str] = {}
        arrays: set[int] = set()

        def address(place: int, array: int | None, index: int) -> str:
            if array is not None and array not in arrays:
                arrays.add(array)
                lines.append(f"%t{array} = getelementptr ptr, ptr %arrays, i64 {array}")
                lines.append(f"%a{array} = load ptr, ptr %t{array}")
            base = "%work" if array is None else f"%a{array}"
            lines.append(f"%p{place} = getelementptr {real}, ptr {base}, i64 {index}")
            return f"ptr %p{place}, align 8"

        def value(place: int) -> str:
            """Name a result, which is fetched when first used. Its cell is not written again before its last use."""
            if place not in names:
                code, _, cell, entry, constant = listed[place]
                names[place] = self._lanes.constant(constant) if code == ca.OP_CONST else f"%v{place}"
                if code != ca.OP_CONST:
                    source = address(place, *entry) if code == ca.OP_INPUT else address(place, None, cell)
                    lines.append(f"%v{place} = load {real}, {source}")
            return names[place]

        def destination(place: int, output: int, index: int) -> str:
            if self._targets:
                readers = self._readers.get((0, self._targets[index]), ())
                still_needed = [reader for reader in readers if last_uses.get(reader, 0) > place]
                if all(last_uses[reader] < piece.stop for reader in still_needed):
                    for reader in still_needed:
                        value(reader)
                    return address(place, 0, self._targets[index])
                self.left_in_output.append(index)
            return address(place, self._input_count + output, index)

        for place in piece:
            code, operands, cell, entry, _ = listed[place]
            if code == ca.OP_OUTPUT:
                result = value(operands[0])
                lines.append(f"store {real} {result}, {destination(place, *entry)}")
            elif operands:
                lines.append(self._operations[code].format(f"%v{place}", value(operands[0]), value(operands[-1])))
                names[place] = f"%v{place}"
                if last_uses.get(place, 0) >= piece.stop:
                    lines.append(f"store {real} %v{place}, {address(place, None, cell)}")
        return lines
