"""A program whose symbols have become cells of a memory, and its IR."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import casadi as ca

from linkwright.core.native.operations import Lanes, declarations
from linkwright.core.native.translation import Translation


@dataclass(frozen=True)
class Call:
    """An assignment: a function of the whole memory, whose results are then copied to the cells `targets`."""

    number: int
    targets: list[int]
    function: ca.Function = field(repr=False)
    seconds: float = field(repr=False)
    """About how long the interpreter takes for it."""


@dataclass(frozen=True)
class Branch:
    """Steps that run if the cell `flag` is not zero: once, or for as long as that holds."""

    flag: int
    repeats: bool
    steps: list[Step]


Step = Call | Branch


@dataclass(frozen=True)
class Entry:
    """A `Routine`, with cells in place of its symbols."""

    name: str
    steps: list[Step]
    inputs: list[int]
    outputs: list[int]
    only_while: int | None


def program_ir(entries: Sequence[Entry], calls: Sequence[Call], lanes: Lanes) -> str:
    """Return a module with `i64 name(i64 columns, ptr memory, ptr results, ptr work, ptr inputs, ptr outputs)` for each
    entry.

    `inputs` and `outputs` are tables that are stored by rows, and whose number of `columns` is a multiple of the width.
    `results` has room for those of any call. The function returns the number of columns that it ran for.
    """
    writer = _Writer(lanes)
    parts = [declarations(lanes), writer.copy_function()]
    for call in calls:
        parts += writer.assignment(call)
    for entry in entries:
        parts += writer.entry(entry)
    return "\n".join(parts)


def _stretches(cells: list[int]) -> Iterator[tuple[int, int, int]]:
    """Yield (index of the first, first cell, length) for each stretch of consecutive cells in a list."""
    first = 0
    for index in range(1, len(cells) + 1):
        if index == len(cells) or cells[index] != cells[index - 1] + 1:
            yield first, cells[first], index - first
            first = index


class _Writer:
    """Writes the parts of one module, and gives their values and labels names of their own."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._real = lanes.real
        self._numbers = count()
        self._callees: dict[int, str] = {}

    def copy_function(self) -> str:
        """Return `copy`, which moves one value or more. Its strides are in doubles."""
        return f"""
            define internal void @copy(ptr %to, i64 %to_stride, ptr %from, i64 %from_stride, i64 %count) nounwind {{
            start:
                br label %loop
            loop:
                %index = phi i64 [0, %start], [%next, %loop]
                %source = phi ptr [%from, %start], [%next_source, %loop]
                %target = phi ptr [%to, %start], [%next_target, %loop]
                %value = load {self._real}, ptr %source, align 8
                store {self._real} %value, ptr %target, align 8
                %next_source = getelementptr double, ptr %source, i64 %from_stride
                %next_target = getelementptr double, ptr %target, i64 %to_stride
                %next = add i64 %index, 1
                %more = icmp slt i64 %next, %count
                br i1 %more, label %loop, label %end
            end:
                ret void }}"""

    def assignment(self, call: Call) -> Iterator[str]:
        """Write the function of an assignment, whose two arrays are the memory and the results."""
        real = self._real
        translation = Translation(f"values{call.number}", call.function, self._lanes, call.targets)
        yield translation.ir
        self._callees[call.number] = f"{'assign' if translation.left_in_output else 'values'}{call.number}"
        if not translation.left_in_output:
            return
        yield f"""
            define internal void @assign{call.number}(ptr %work, ptr %arrays) nounwind {{
                call void @values{call.number}(ptr %work, ptr %arrays)
                %memory = load ptr, ptr %arrays
                %second = getelementptr ptr, ptr %arrays, i64 1
                %results = load ptr, ptr %second"""
        for index in translation.left_in_output:
            cell = call.targets[index]
            yield f"%from{index} = getelementptr {real}, ptr %results, i64 {index}"
            yield f"%value{index} = load {real}, ptr %from{index}, align 8"
            yield f"%to{index} = getelementptr {real}, ptr %memory, i64 {cell}"
            yield f"store {real} %value{index}, ptr %to{index}, align 8"
        yield "ret void }"

    def entry(self, entry: Entry) -> Iterator[str]:
        yield f"""
            define i64 @{entry.name}(i64 %columns, ptr %memory, ptr %results, ptr %work, ptr %inputs, ptr %outputs) {{
            start:
                %arrays = alloca ptr, i64 2
                store ptr %memory, ptr %arrays
                %second = getelementptr ptr, ptr %arrays, i64 1
                store ptr %results, ptr %second
                br label %loop
            loop:
                %column = phi i64 [0, %start], [%next, %continue]
                %next = add i64 %column, {self._lanes.width}"""
        yield from self._exchange("%inputs", entry.inputs)
        yield from self._steps(entry.steps)
        yield from self._exchange("%outputs", entry.outputs)
        yield "br label %continue" if entry.only_while is None else self._branch(entry.only_while, "continue", "end")
        yield """
            continue:
                %more = icmp slt i64 %next, %columns
                br i1 %more, label %loop, label %end
            end:
                ret i64 %next }"""

    def _exchange(self, table: str, cells: list[int]) -> Iterator[str]:
        """Copy the present column of the inputs to these cells, or the cells to that of the outputs."""
        for row, cell, length in _stretches(cells):
            name = f"%x{next(self._numbers)}"
            yield f"{name}.row = mul i64 %columns, {row}"
            yield f"{name}.index = add i64 {name}.row, %column"
            yield f"{name}.table = getelementptr double, ptr {table}, i64 {name}.index"
            yield f"{name}.cell = getelementptr {self._real}, ptr %memory, i64 {cell}"
            ends = [f"ptr {name}.cell, i64 {self._lanes.width}", f"ptr {name}.table, i64 %columns"]
            target, source = ends if table == "%inputs" else reversed(ends)
            yield f"call void @copy({target}, {source}, i64 {length})"

    def _steps(self, steps: list[Step]) -> Iterator[str]:
        for step in steps:
            if isinstance(step, Call):
                yield f"call void @{self._callees[step.number]}(ptr %work, ptr %arrays)"
                continue
            test, body, after = (f"{part}{next(self._numbers)}" for part in ("test", "body", "after"))
            yield f"br label %{test}\n{test}:"
            yield self._branch(step.flag, body, after)
            yield f"{body}:"
            yield from self._steps(step.steps)
            yield f"br label %{test if step.repeats else after}\n{after}:"

    def _branch(self, flag: int, if_any: str, if_none: str) -> str:
        """Go to one label if a cell is not zero in any lane, and otherwise to another."""
        name = f"%f{next(self._numbers)}"
        lanes = self._lanes
        return f"""
            {name}.cell = getelementptr {lanes.real}, ptr %memory, i64 {flag}
            {name}.value = load {lanes.real}, ptr {name}.cell, align 8
            {name}.lanes = fcmp une {lanes.real} {name}.value, {lanes.constant(0.0)}
            {name}.bits = bitcast {lanes.of("i1")} {name}.lanes to i{lanes.width}
            {name} = icmp ne i{lanes.width} {name}.bits, 0
            br i1 {name}, label %{if_any}, label %{if_none}"""
