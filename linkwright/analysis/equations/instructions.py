"""Running a CasADi function's instructions in exact arithmetic."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import casadi as ca
import numpy as np
import sympy as sp
from numpy.typing import NDArray

from linkwright.analysis.equations.exact_numbers import exact
from linkwright.analysis.equations.ring import Ratio, Ring
from linkwright.core.errors import TheoryError

Ratios = NDArray[Any]
"""A matrix whose entries are each a `Ratio`."""

_NEGLIGIBLE = 1e-50  # a law adds 1e-100 under a root, only so that it has a derivative at zero


def run_exactly(function: ca.Function, ring: Ring, inputs: Sequence[Sequence[sp.Expr]]) -> list[Ratios]:
    """Return the function's outputs, which must be dense, as matrices of ratios."""
    operations: dict[int, Callable[..., Ratio]] = {
        ca.OP_ADD: operator.add,
        ca.OP_SUB: operator.sub,
        ca.OP_MUL: operator.mul,
        ca.OP_DIV: operator.truediv,
        ca.OP_NEG: operator.neg,
        ca.OP_SQ: lambda x: x * x,
        ca.OP_TWICE: lambda x: x + x,
        ca.OP_INV: ring.reciprocal,
        ca.OP_SQRT: ring.root,
        ca.OP_FABS: lambda x: ring.root(x * x),
        ca.OP_COS: lambda x: ring.cos_and_sin(ring.expression(x))[0],
        ca.OP_SIN: lambda x: ring.cos_and_sin(ring.expression(x))[1],
    }
    outputs: list[Any] = [np.full(function.numel_out(index), ring.zero) for index in range(function.n_out())]
    work: dict[int, Ratio] = {}
    for index in range(function.n_instructions()):
        code = function.instruction_id(index)
        sources, targets = function.instruction_input(index), function.instruction_output(index)
        if code == ca.OP_OUTPUT:
            outputs[targets[0]][targets[1]] = work[sources[0]]
        elif code == ca.OP_INPUT:
            work[targets[0]] = ring.convert(inputs[sources[0]][sources[1]])
        elif code == ca.OP_CONST:
            number = function.instruction_constant(index)
            work[targets[0]] = ring.convert(exact(number if abs(number) > _NEGLIGIBLE else 0))
        elif code in operations:
            result = operations[code](*(work[source] for source in sources))
            work[targets[0]] = result.cancelled() if result.factors else result
        else:
            name = next(name for name in dir(ca) if name.startswith("OP_") and getattr(ca, name) == code)
            raise TheoryError(f"a force law uses '{name.removeprefix('OP_').lower()}', which has no exact form")
    return [output.reshape(function.size_out(index), order="F") for index, output in enumerate(outputs)]
