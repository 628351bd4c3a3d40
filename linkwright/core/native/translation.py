"""A CasADi function's list of operations, written as a function in LLVM's IR."""

from collections.abc import Iterator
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


def function_ir(name: str, function: ca.Function, lanes: Lanes) -> str:
    """Return the IR of `void name(ptr work, ptr arrays)`.

    `arrays` holds the addresses of the function's inputs and then of its outputs, which must not overlap the inputs.
    `work` has room for `function.sz_w()` values.

    Raises:
        NotCompilable: An operation has no translation.
    """
    listed = instructions(function)
    operations = templates(lanes)
    if {each.code for each in listed} - {*operations, ca.OP_INPUT, ca.OP_OUTPUT, ca.OP_CONST}:
        raise NotCompilable(function.name())
    last_uses = {operand: place for place, each in enumerate(listed) for operand in each.operands}
    pieces = [
        range(first, min(first + _OPERATIONS_IN_A_PIECE, len(listed)))
        for first in range(0, len(listed), _OPERATIONS_IN_A_PIECE)
    ]
    header = "define internal void @{}(ptr noalias %work, ptr %arrays) noinline nounwind {{"
    lines = []
    calls = []
    for piece in pieces:
        piece_name = name if len(pieces) == 1 else f"{name}.{piece.start}"
        body = _piece_ir(listed, piece, last_uses, function.n_in(), operations, lanes)
        lines += [header.format(piece_name), *body, "ret void }"]
        calls.append(f"call void @{piece_name}(ptr %work, ptr %arrays)")
    if len(pieces) != 1:
        lines += [header.format(name), *calls, "ret void }"]
    return "\n".join(lines)


def _piece_ir(
    listed: list[Instruction],
    piece: range,
    last_uses: dict[int, int],
    input_count: int,
    operations: dict[int, str],
    lanes: Lanes,
) -> Iterator[str]:
    """Yield the lines of some consecutive instructions. Values pass from one piece to another through `work`."""
    real = lanes.real
    names: dict[int, str] = {}
    arrays: set[int] = set()

    def address(place: int, array: int | None, index: int) -> Iterator[str]:
        if array is not None and array not in arrays:
            arrays.add(array)
            yield f"%t{array} = getelementptr ptr, ptr %arrays, i64 {array}\n%a{array} = load ptr, ptr %t{array}"
        yield f"%p{place} = getelementptr {real}, ptr {'%work' if array is None else f'%a{array}'}, i64 {index}"

    def fetch(place: int) -> Iterator[str]:
        source = listed[place]
        if source.code == ca.OP_CONST:
            names[place] = lanes.constant(source.constant)
            return
        yield from address(place, *source.entry) if source.code == ca.OP_INPUT else address(place, None, source.cell)
        names[place] = f"%v{place}"
        yield f"%v{place} = load {real}, ptr %p{place}, align 8"

    # What came before is fetched when it is first used. Its cell is not written again until after its last use.
    for place in piece:
        code, operands, cell, (output, index), _ = listed[place]
        for operand in operands:
            if operand not in names:
                yield from fetch(operand)
        if code == ca.OP_OUTPUT:
            yield from address(place, input_count + output, index)
            yield f"store {real} {names[operands[0]]}, ptr %p{place}, align 8"
        elif operands:
            names[place] = f"%v{place}"
            yield operations[code].format(names[place], names[operands[0]], names[operands[-1]])
            if last_uses.get(place, 0) >= piece.stop:
                yield from address(place, None, cell)
                yield f"store {real} %v{place}, ptr %p{place}, align 8"
