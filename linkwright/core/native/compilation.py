"""Deciding when to compile, so that compiling takes less time than it saves.

Times here are estimates from counts of operations, in seconds on a processor of 2.6 GHz. Only their ratios matter.
Compiled code gives the interpreter's results, so the decision changes nothing but the time.
"""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from linkwright.core.errors import InputError, unknown
from linkwright.core.native.operations import Lanes
from linkwright.core.native.translation import NotCompilable

if TYPE_CHECKING:
    from linkwright.core.native.llvm import Library

INTERPRETING_AN_OPERATION = 5e-9
"""What native code saves of the time that the interpreter takes for an operation."""

_IMPORTING_LLVM = 0.04
_LOADING = 1e-3
_LOADING_AN_OPERATION = 3e-6  # mostly for the key
_COMPILING = 0.01
_COMPILING_AN_OPERATION = 14e-6
_COMPILING_AN_OPERATION_IN_LANES = 50e-6
_MODES = ("auto", "always", "never")


def native_mode() -> str:
    """Return when to compile, as LINKWRIGHT_NATIVE says: "auto", which is the default, "always" or "never"."""
    mode = os.environ.get("LINKWRIGHT_NATIVE") or "auto"
    if mode not in _MODES:
        raise InputError(f"LINKWRIGHT_NATIVE: {unknown('value', mode, _MODES)}")
    return mode


@cache
def _translator_version() -> bytes:
    """Return a hash of the code that writes the IR, which can change within a version of Linkwright."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


class Compilation:
    """The native code of one function or program, which is made once the interpreter has enough work to pay for it.

    Args:
        operations: How many operations there are to compile.
        structure: Gives texts that together decide the IR. They are quicker to get than the IR itself.
        ir: Gives the IR for some lanes.
        in_lanes: Whether the code is for the processor's vectors, as opposed to single numbers.
    """

    def __init__(
        self, operations: int, structure: Callable[[], Iterable[str]], ir: Callable[[Lanes], str], in_lanes: bool
    ) -> None:
        self._operations = operations
        self._structure = structure
        self._ir = ir
        self._in_lanes = in_lanes
        self._key: str | None = None
        self._is_compilable = True
        self._interpreted = 0.0
        self._lock = Lock()
        self.lanes = Lanes(1)
        """The width of the native code, once there is any."""
        self.library: Library | None = None
        """The native code, or None while it has not paid to load or compile it."""

    def record(self, seconds: float) -> None:
        """Count time that the interpreter took, and native code would have saved."""
        self._interpreted += seconds

    def consider(self, seconds_ahead: float = 0.0, recorded_in_this_run: float = 0.0) -> Library | None:
        """Load or compile the code if that pays, and return `library`.

        What it will save is taken as the time that is known to lie ahead or, if that is more, the time recorded before
        this run: code that has been used for so long is likely to be used for as long again. A run's own work is left
        out, or a single run could compile just before its end.
        """
        if self.library or not self._is_compilable:
            return self.library
        forecast = max(seconds_ahead, self._interpreted - recorded_in_this_run)
        saved = {"auto": forecast, "always": float("inf"), "never": 0.0}[native_mode()]
        if "linkwright.core.native.llvm" not in sys.modules:
            saved -= _IMPORTING_LLVM
        if saved > _LOADING + _LOADING_AN_OPERATION * self._operations:
            with self._lock:
                if not self.library:
                    self._load_or_compile(saved)
        return self.library

    def _load_or_compile(self, saved: float) -> None:
        from linkwright.core.native import disk_cache, llvm

        code = None
        if self._key is None:  # the disk is asked only once
            self.lanes = Lanes(llvm.vector_width() if self._in_lanes else 1)
            parts = [llvm.target(), str(self.lanes.width), *self._structure()]
            self._key = hashlib.sha256(_translator_version() + "\n".join(parts).encode()).hexdigest()
            code = disk_cache.read_code(self._key)
        each_operation = _COMPILING_AN_OPERATION_IN_LANES if self._in_lanes else _COMPILING_AN_OPERATION
        if code is None and saved > _COMPILING + each_operation * self._operations:
            try:
                code = llvm.object_code(self._ir(self.lanes))
            except NotCompilable:
                self._is_compilable = False
                return
            disk_cache.write_code(self._key, code)
        if code is not None:
            self.library = llvm.Library(code)
