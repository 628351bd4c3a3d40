"""Each of CasADi's scalar operations in LLVM's intermediate representation (IR).

No operation is fused with another or reordered, and transcendental ones call the C library that the interpreter calls.
The results are therefore the interpreter's to the bit, at any width.
"""

import struct
from functools import cache
from typing import NamedTuple

import casadi as ca


class Lanes(NamedTuple):
    """The IR's types and constants for values that hold `width` numbers side by side."""

    width: int

    def of(self, element: str) -> str:
        """Return the type that has an element of this type in each lane."""
        return element if self.width == 1 else f"<{self.width} x {element}>"

    @property
    def real(self) -> str:
        return self.of("double")

    @property
    def suffix(self) -> str:
        """How the names of LLVM's intrinsic functions end."""
        return "f64" if self.width == 1 else f"v{self.width}f64"

    def constant(self, value: float) -> str:
        """Return the literal that has this value in every lane."""
        bits = f"0x{struct.pack('>d', value).hex()}"
        return bits if self.width == 1 else f"<{', '.join([f'double {bits}'] * self.width)}>"


def _truth(condition: str) -> str:
    return f"{{r}}.c = {condition}\n{{r}} = select {{flag}} {{r}}.c, {{real}} {{one}}, {{real}} {{zero}}"


def _logic(operator: str) -> str:
    operands = "{r}.x = fcmp une {real} {x}, {zero}\n{r}.y = fcmp une {real} {y}, {zero}\n"
    return operands + _truth(f"{operator} {{flag}} {{r}}.x, {{r}}.y")


def _extreme(comparison: str) -> str:
    """Return C's fmin or fmax, which ignore a NaN."""
    return (
        f"{{r}}.c = fcmp {comparison} {{real}} {{x}}, {{y}}\n"
        "{r}.n = fcmp uno {real} {y}, {y}\n"
        "{r}.x = or {flag} {r}.c, {r}.n\n"
        "{r} = select {flag} {r}.x, {real} {x}, {real} {y}"
    )


_INLINE = {
    ca.OP_ADD: "{r} = fadd {real} {x}, {y}",
    ca.OP_SUB: "{r} = fsub {real} {x}, {y}",
    ca.OP_MUL: "{r} = fmul {real} {x}, {y}",
    ca.OP_DIV: "{r} = fdiv {real} {x}, {y}",
    ca.OP_NEG: "{r} = fneg {real} {x}",
    ca.OP_SQ: "{r} = fmul {real} {x}, {x}",
    ca.OP_TWICE: "{r} = fadd {real} {x}, {x}",
    ca.OP_INV: "{r} = fdiv {real} {one}, {x}",
    ca.OP_LT: _truth("fcmp olt {real} {x}, {y}"),
    ca.OP_LE: _truth("fcmp ole {real} {x}, {y}"),
    ca.OP_EQ: _truth("fcmp oeq {real} {x}, {y}"),
    ca.OP_NE: _truth("fcmp une {real} {x}, {y}"),
    ca.OP_NOT: _truth("fcmp oeq {real} {x}, {zero}"),
    ca.OP_AND: _logic("and"),
    ca.OP_OR: _logic("or"),
    ca.OP_FMIN: _extreme("olt"),
    ca.OP_FMAX: _extreme("ogt"),
    ca.OP_IF_ELSE_ZERO: "{r}.c = fcmp une {real} {x}, {zero}\n{r} = select {flag} {r}.c, {real} {y}, {real} {zero}",
    ca.OP_SIGN: (
        "{r}.c = fcmp one {real} {x}, {zero}\n"
        "{r}.s = call {real} @llvm.copysign.{suffix}({real} {one}, {real} {x})\n"
        "{r} = select {flag} {r}.c, {real} {r}.s, {real} {x}"
    ),
    ca.OP_COPYSIGN: "{r} = call {real} @llvm.copysign.{suffix}({real} {x}, {real} {y})",
}
_INTRINSICS = {ca.OP_SQRT: "sqrt", ca.OP_FABS: "fabs", ca.OP_FLOOR: "floor", ca.OP_CEIL: "ceil"}
_UNARY_NAMES = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log1p erf"
_BINARY_NAMES = "pow atan2 hypot fmod remainder"
_UNARY_CALLS = {getattr(ca, f"OP_{name.upper()}"): name for name in _UNARY_NAMES.split()}
_BINARY_CALLS = {getattr(ca, f"OP_{name.upper()}"): name for name in _BINARY_NAMES.split()} | {ca.OP_CONSTPOW: "pow"}


@cache
def templates(lanes: Lanes) -> dict[int, str]:
    """Return the IR of each operation by CasADi's code for it.

    Each is a format string. Its first field is the name of the result, and the others are the operands.
    """
    texts = dict(_INLINE)
    for code, name in _INTRINSICS.items():
        texts[code] = f"{{r}} = call {{real}} @llvm.{name}.{{suffix}}({{real}} {{x}})"
    for code, name in _UNARY_CALLS.items():
        texts[code] = _library_call(name, "x", lanes)
    for code, name in _BINARY_CALLS.items():
        texts[code] = _library_call(name, "xy", lanes)
    fields = {"r": "{0}", "x": "{1}", "y": "{2}", "real": lanes.real, "flag": lanes.of("i1"), "suffix": lanes.suffix}
    fields |= {"zero": lanes.constant(0.0), "one": lanes.constant(1.0)}
    return {code: text.format(**fields) for code, text in texts.items()}


def _library_call(name: str, operands: str, lanes: Lanes) -> str:
    """Return the call of a function of the C library, once for each lane."""
    if lanes.width == 1:
        return f"{{r}} = call double @{name}({', '.join(f'double {{{operand}}}' for operand in operands)})"
    lines = []
    filled = "undef"
    for lane in range(lanes.width):
        lines += [f"{{r}}.{each}{lane} = extractelement {{real}} {{{each}}}, i32 {lane}" for each in operands]
        arguments = ", ".join(f"double {{r}}.{each}{lane}" for each in operands)
        lines.append(f"{{r}}.r{lane} = call double @{name}({arguments})")
        result = "{r}" if lane == lanes.width - 1 else f"{{r}}.p{lane}"
        lines.append(f"{result} = insertelement {{real}} {filled}, double {{r}}.r{lane}, i32 {lane}")
        filled = result
    return "\n".join(lines)


def declarations(lanes: Lanes) -> str:
    """Return the IR that declares every function that the `templates` call."""
    real = lanes.real
    lines = [f"declare {real} @llvm.{name}.{lanes.suffix}({real})" for name in _INTRINSICS.values()]
    lines.append(f"declare {real} @llvm.copysign.{lanes.suffix}({real}, {real})")
    # Without `nobuiltin`, LLVM would replace some calls by arithmetic that rounds differently.
    lines += [f"declare double @{name}(double) nobuiltin nounwind" for name in _UNARY_NAMES.split()]
    lines += [f"declare double @{name}(double, double) nobuiltin nounwind" for name in _BINARY_NAMES.split()]
    return "\n".join(lines)
