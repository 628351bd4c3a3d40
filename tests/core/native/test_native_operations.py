"""Native code gives what CasADi's interpreter gives, for every operation and at every width."""

import itertools
import math
import threading

import casadi as ca
import numpy as np
import pytest

from linkwright.core.casadi_functions import Buffered, evaluate
from linkwright.core.native import llvm
from linkwright.core.native.functions import native_function
from linkwright.core.native.lane_arithmetic import sine_and_cosine
from linkwright.core.native.operations import Lanes, templates
from linkwright.core.native.program import Machine, Program
from linkwright.core.native.statements import Assign, If, Routine, While

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.3, 2.0, -2.5, 3.0, 1e-310, 1e300, -1e300, np.inf, -np.inf, np.nan]
PAIRS = np.array([*itertools.product(SPECIAL, repeat=2), *np.random.default_rng(0).normal(size=(200, 2))])
BINARY = "ADD SUB MUL DIV LT LE EQ NE AND OR FMIN FMAX IF_ELSE_ZERO COPYSIGN POW ATAN2 HYPOT FMOD REMAINDER"
UNARY = (
    "NEG SQ TWICE INV NOT SIGN SQRT FABS FLOOR CEIL SIN COS TAN ASIN ACOS ATAN SINH COSH TANH ASINH ACOSH ATANH "
    "EXP EXPM1 LOG LOG1P ERF"
)


def every_operation(x, y):
    unary = [ca.SX.unary(getattr(ca, f"OP_{name}"), x) for name in UNARY.split()]
    binary = [ca.SX.binary(getattr(ca, f"OP_{name}"), x, y) for name in BINARY.split()]
    return ca.vertcat(*unary, *binary, x**2.5, x**0.5, y**-0.125, x, 0.1)


def assert_same_bits(found, expected, signs_of_zero=slice(None)):
    np.testing.assert_array_equal(found, expected)
    is_number = ~np.isnan(expected)
    assert np.array_equal(
        (np.signbit(found) & is_number)[signs_of_zero], (np.signbit(expected) & is_number)[signs_of_zero]
    )


def but_extremes(count):
    """C leaves open which of 0 and −0 is the smaller."""
    names = [*UNARY.split(), *BINARY.split()]
    return np.setdiff1d(np.arange(count), [names.index("FMIN"), names.index("FMAX")])


def test_every_operation_gives_the_interpreters_bits(native):
    pair = ca.SX.sym("pair", 2)
    function = ca.Function("all", [pair], [every_operation(pair[0], pair[1])])
    used = set(map(function.instruction_id, range(function.n_instructions())))
    if ca.SX.unary(ca.OP_TWICE, pair[0]).op() != ca.OP_TWICE:  # CasADi 3.7 never makes this one
        used.add(ca.OP_TWICE)
    assert used - {ca.OP_INPUT, ca.OP_OUTPUT, ca.OP_CONST} == set(templates(Lanes(1)))
    native("always")
    (found,) = evaluate(function, PAIRS)
    assert native_function(function).compilation.library
    assert_same_bits(found[..., 0].T, function(PAIRS.T).full(), but_extremes(function.numel_out()))


@pytest.mark.parametrize("width", [2, 4, 8])
def test_every_operation_gives_the_interpreters_bits_in_lanes(width, native, monkeypatch):
    monkeypatch.setattr(llvm, "vector_width", lambda: width)
    pair = ca.SX.sym("pair", 2)
    values = every_operation(pair[0], pair[1])
    results = ca.SX.sym("result", values.numel())
    routine = Routine([Assign((results, values))], pair, results)
    program = Program([pair, results], [routine], in_lanes=True)
    native("never")
    expected = Machine(program).run(routine, PAIRS.T)
    native("always")
    found = Machine(program).run(routine, PAIRS.T)
    assert program.compilation.lanes.width == width
    assert_same_bits(found, expected, but_extremes(len(found)))
    # The lanes' own sine, cosine and division round otherwise than the C library's, but no worse.
    np.testing.assert_allclose(found[:, -200:], ca.Function("f", [pair], [values])(PAIRS[-200:].T), 1e-15, 3e-16)


def test_the_lanes_sine_and_cosine_are_accurate():
    angle = ca.SX.sym("angle")
    function = ca.Function("both", [angle], [ca.vertcat(*sine_and_cosine(angle))])
    random = np.random.default_rng(1)
    angles = np.r_[np.arange(-40, 40) * math.pi / 4, random.choice([-1, 1], 5000) * 10 ** random.uniform(-3, 8, 5000)]
    assert np.abs(function(angles[None]).full() - [np.sin(angles), np.cos(angles)]).max() < 3e-16
    assert float(function(1e-200)[0]) == 1e-200


def test_a_long_function_with_several_arguments(native):
    """Its values pass between many pieces, and the interpreter reuses their cells."""
    random = np.random.default_rng(2)
    first, second = ca.SX.sym("a", 5), ca.SX.sym("b", 3)
    values = [*first.elements(), *second.elements()]
    for _ in range(1500):
        x, y = (values[index] for index in random.integers(len(values), size=2))
        values.append([ca.sin(x + values[-1]), x * ca.cos(y), ca.fmin(x, y - 0.1)][random.integers(3)])
    outputs = [ca.vertcat(*values[::7]), ca.SX(0, 1), ca.reshape(ca.vertcat(*values[-6:]), 2, 3)]
    function = ca.Function("long", [first, ca.SX(0, 1), second], outputs)
    assert function.n_instructions() > 1000
    rows, shared = random.normal(size=(9, 5)), random.normal(size=3)
    native("always")
    found = evaluate(function, rows, np.zeros(0), shared)
    buffered = Buffered(function)
    for number, row in enumerate(rows):
        expected = [matrix.full() for matrix in function(row, [], shared)]
        assert all(np.array_equal(matrix[number], right) for matrix, right in zip(found, expected, strict=True))
        assert np.array_equal(buffered(row, [], shared)[0], expected[0][:, 0])


def test_a_function_without_a_translation_stays_interpreted(native):
    native("always")
    x = ca.SX.sym("x")
    table = ca.interpolant("table", "linear", [[0, 1, 2]], [0, 10, 0])
    for value, expected in ((ca.erfinv(ca.erf(x)), 0.5), (table(x), 5.0)):
        function = ca.Function("f", [x], [value])
        assert evaluate(function, np.array([0.5]))[0].item() == pytest.approx(expected)
        assert not native_function(function).compilation.library


@pytest.mark.parametrize("mode", ["never", "always"])
def test_lanes_that_loop_and_branch_differently_keep_their_own_results(mode, native):
    """The number of Collatz steps to 1, whose values are in the OEIS as A006577."""
    native(mode)
    symbols = ca.SX.sym("s", 4)
    number, steps, is_running, is_odd = symbols.elements()
    decide = Assign((is_running, number > 1), (is_odd, ca.logic_and(number > 1, ca.fmod(number, 2))))
    triple = Assign.where(is_odd, (number, 3 * number + 1), (steps, steps + 1))
    halve = Assign.where(is_running, (number, number / 2), (steps, steps + 1))
    routine = Routine(
        [Assign((steps, 0)), decide, While(is_running, [If(is_odd, [triple]), halve, decide])], number, steps
    )
    machine = Machine(Program([symbols], [routine], in_lanes=True))
    found = machine.run(routine, np.array([[*range(1, 11), 27.0]]))
    assert found.tolist() == [[0, 1, 7, 2, 5, 8, 16, 3, 19, 6, 111]]


def test_native_code_releases_the_gil(native):
    """A native loop runs until this thread, which needs the GIL to do so, sets a cell of its memory."""
    native("always")
    symbols = ca.SX.sym("s", 3)
    count, is_stopped, is_running = symbols.elements()
    most = 1e9
    step = Assign((count, count + 1), (is_running, ca.logic_and(count < most, ca.logic_not(is_stopped))))
    routine = Routine([step, While(is_running, [step])])
    machine = Machine(Program([symbols], [routine]))
    thread = threading.Thread(target=machine.run, args=(routine, np.empty((0, 1))))
    thread.start()
    while thread.is_alive() and not machine.memory[0]:
        thread.join(0.001)
    machine.memory[1] = 1.0
    thread.join()
    assert 0 < machine.memory[0] < most
