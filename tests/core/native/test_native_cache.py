"""Code is compiled only when that pays, and its cache on disk survives damage and other writers."""

import os
import subprocess
import sys

import casadi as ca
import numpy as np
import pytest

import linkwright as lw
from linkwright.core import limits
from linkwright.core.casadi_functions import Buffered, evaluate
from linkwright.core.native import llvm
from linkwright.core.native.functions import native_function
from linkwright.core.native.program import Machine, Program
from linkwright.core.native.statements import Assign, Routine

ONE_RUN = """
import casadi as ca, numpy as np
from linkwright.core.casadi_functions import evaluate
x = ca.SX.sym("x")
for factor in range(2, 12):
    assert evaluate(ca.Function("f", [x], [factor * x + 1]), np.array([2.0]))[0].item() == 2 * factor + 1
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LINKWRIGHT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch):
    """The modules that LLVM is asked to compile."""
    modules, compile_module = [], llvm.object_code
    monkeypatch.setattr(llvm, "object_code", lambda ir: modules.append(ir) or compile_module(ir))
    return modules


def run_native(factor=3):
    """Evaluate a new function, which must come out right in native code."""
    x = ca.SX.sym("x")
    function = ca.Function("f", [x], [factor * x + 1])
    assert evaluate(function, np.array([2.0]))[0].item() == 2 * factor + 1
    assert native_function(function).compilation.library


def long_function():
    value = x = ca.SX.sym("x")
    for _ in range(500):
        value = value * x + 0.5
    return ca.Function("long", [x], [value])


def test_code_is_found_again_by_structure_and_processor(cache, compiled, native, monkeypatch):
    native("always")
    run_native(3)
    run_native(3)
    assert len(compiled) == 1
    run_native(4)
    assert len(compiled) == 2
    monkeypatch.setattr(llvm, "target", lambda: "another processor or compiler")
    run_native(3)
    assert len(compiled) == len(list(cache.iterdir())) == 3


@pytest.mark.parametrize("damage", ["empty", "cut short", "one bit", "another's code", "a folder"])
def test_a_damaged_file_is_never_run(damage, cache, compiled, native):
    native("always")
    run_native(4)
    (other,) = cache.iterdir()
    run_native(3)
    (path,) = set(cache.iterdir()) - {other}
    whole = path.read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    if damage == "a folder":
        path.unlink()
        path.mkdir()
    else:
        path.write_bytes({"empty": b"", "cut short": whole[:-9], "one bit": flipped}.get(damage, other.read_bytes()))
    run_native(3)
    assert len(compiled) == 3
    assert damage == "a folder" or path.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(cache, native):
    native("always")
    cache.write_text("a file where the folder should be")
    run_native()


def test_the_cache_keeps_to_its_size_and_to_its_own_files(cache, native, monkeypatch):
    native("always")
    run_native(2)
    (oldest,) = cache.iterdir()
    os.utime(oldest, (0, 0))
    (cache / "notes.txt").write_text("x" * 10_000)
    os.utime(cache / "notes.txt", (0, 0))
    monkeypatch.setattr(limits, "CACHED_CODE_BYTES", 2.5 * oldest.stat().st_size)
    run_native(3)
    run_native(4)
    assert not oldest.exists()
    assert len(list(cache.iterdir())) == 3
    assert (cache / "notes.txt").exists()


def test_processes_can_fill_one_cache_at_once(cache, compiled, native):
    native("always")
    processes = [subprocess.Popen([sys.executable, "-c", ONE_RUN]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(list(cache.iterdir())) == 10
    run_native(7)
    assert not compiled


def test_only_work_that_pays_for_it_is_compiled(cache, compiled, native):
    """A thousand operations take the interpreter 5 µs, and the compiler 25 ms."""
    native("auto")
    function = long_function()
    evaluate(function, np.zeros((2000, 1)))
    assert not compiled
    evaluate(function, np.zeros((20_000, 1)))
    assert len(compiled) == 1

    again = long_function()
    evaluate(again, np.zeros((10, 1)))
    assert not native_function(again).compilation.library
    evaluate(again, np.zeros((2000, 1)))  # enough to pay for loading it
    assert native_function(again).compilation.library
    assert len(compiled) == 1


def test_a_function_that_is_called_for_long_enough_is_compiled(cache, compiled, native):
    native("auto")
    buffered = Buffered(long_function())
    results = {buffered(0.3)[0].item() for _ in range(2000)}
    assert not compiled
    results |= {buffered(0.3)[0].item() for _ in range(10_000)}
    assert len(compiled) == len(results) == 1


def test_a_runs_own_past_work_compiles_nothing_until_the_next_run(cache, compiled, native):
    native("auto")
    symbols = ca.SX.sym("s", 2)
    routine = Routine([Assign((symbols[1], long_function()(symbols[0])))], symbols[0], symbols[1])
    program = Program([symbols], [routine])
    machine = Machine(program)
    for _ in range(3):
        machine.run(routine, np.zeros((1, 5000)))
    assert not compiled
    Machine(program).run(routine, np.zeros((1, 1)))
    assert len(compiled) == 1


def test_compiling_can_be_turned_off(cache, compiled, native):
    native("never")
    evaluate(long_function(), np.zeros((20_000, 1)))
    assert not compiled
    native("off")
    with pytest.raises(lw.InputError, match="LINKWRIGHT_NATIVE: unknown value 'off'; choose from auto, always, never"):
        evaluate(long_function(), np.zeros(1))
