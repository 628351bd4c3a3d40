"""The user's metrics and test of success, packed so that their code can be hashed and sent to a worker."""

import dis
import importlib.util
import inspect
import io
import json
import math
import os
import pickle
import pickletools
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from linkwright.core.errors import InputError, SimulationError, reason_of
from linkwright.core.files import Attachments
from linkwright.core.python_files import PythonSource, describe_exception
from linkwright.trajectory import Trajectory

MAX_FUNCTION_BYTES = 10_000_000
"""The size of a metric or test that is given as a Python object, with the data that it refers to."""

_EXAMPLE = "metrics.py:name"
_USE_A_FILE = f'put it in a file, and name it like "{_EXAMPLE}"'


@dataclass(frozen=True)
class RunFunction:
    """A function of a run, as all of its code: the text of its files, or else a pickle that holds it by value."""

    key: str
    """Where the user gave it, such as "metrics.tilt", for messages."""
    label: str
    """Its name, which for one in a file is "file.py:name"."""
    files: dict[str, str] = field(default_factory=dict)
    pickled: bytes = b""

    @property
    def content(self) -> bytes:
        """All that decides what it computes."""
        return json.dumps([self.key, self.label, self.files], sort_keys=True).encode() + self.pickled

    def __call__(self, run: Trajectory) -> object:
        """Call a fresh copy of the function, so that nothing that it keeps can pass from one point to the next."""
        try:
            if self.pickled:
                return pickle.loads(self.pickled)(run)
            return PythonSource(self.key, self.label, Attachments(None, self.files), _EXAMPLE).execute()(run)
        except (Exception, SystemExit) as error:
            raise SimulationError(f"{self.key}: {describe_exception(error)}; correct it") from error


@dataclass(frozen=True)
class UserFunctions:
    """The user's metrics by name, and the test of success if there is one."""

    metrics: Mapping[str, RunFunction] = field(default_factory=dict)
    success: RunFunction | None = None

    @property
    def contents(self) -> list[bytes]:
        """All that decides what they compute, whatever the order of the metrics."""
        return sorted(function.content for function in (*self.metrics.values(), self.success) if function)

    def measure(self, run: Trajectory) -> dict[str, float | None]:
        """Return the value of each metric, with None for one that gave None or NaN."""
        values: dict[str, float | None] = {}
        for name, function in self.metrics.items():
            value = function(run)
            if value is None:
                values[name] = None
                continue
            number = float(_single_value(function, value, "biuf", "one number, or None"))
            values[name] = None if math.isnan(number) else number
        return values

    def why_unsuccessful(self, run: Trajectory) -> str | None:
        """Return why a run is no success, or None if it is one."""
        fall = next((str(event) for event in run.events if event.kind == "fall"), None)
        if self.success is None:
            return fall
        if _single_value(self.success, self.success(run), "b", "True or False"):
            return None
        return f"{self.success.label} returned false" + (f"; {fall}" if fall else "")


def _single_value(function: RunFunction, value: object, kinds: str, wanted: str) -> Any:
    """Return a Python or NumPy scalar whose dtype is of one of the `kinds`, or raise an error that asks for one."""
    array = np.asarray(value if isinstance(value, int | float | np.generic | np.ndarray) else None)
    if array.size != 1 or array.dtype.kind not in kinds:
        found = f"an array of shape {array.shape}" if array.size != 1 else f"{value!r:.60}"
        raise SimulationError(f"{function.key}: {function.label} returned {found}; return {wanted}")
    return array.item()


def pack_functions(metrics: Mapping[str, object], success: object) -> UserFunctions:
    """Pack functions that are each a Python object, or "file.py:name" with a path from the current folder.

    Raises:
        InputError: One cannot be found, cannot be called with a run, or has code that cannot be hashed.
    """
    packed = {name: _pack(f"metrics.{name}", function) for name, function in metrics.items()}
    return UserFunctions(packed, None if success is None else _pack("success", success))


def _pack(key: str, given: object) -> RunFunction:
    if callable(given):
        _require_one_argument(key, given)
        name = getattr(given, "__name__", "")
        return RunFunction(key, name if name.isidentifier() else "your function", pickled=_pickle_by_value(key, given))
    file, _, name = str(given).rpartition(":")
    if not (isinstance(given, str) and file):
        raise InputError(f'{key}: got {given!r}; give a function of the run, or name one like "{_EXAMPLE}"')
    # The folder stays out of the label, so that a study can be moved without being computed again.
    files, label = Attachments(Path(file).parent), f"{Path(file).name}:{name}"
    try:
        source = PythonSource(key, label, files, _EXAMPLE)
    except InputError as error:
        raise InputError(f"{key}: {reason_of(error, key)}") from None
    _require_one_argument(key, source.execute())
    return RunFunction(key, label, files.texts)


def _require_one_argument(key: str, function: Callable[..., object]) -> None:
    try:
        inspect.signature(function).bind(None)
    except TypeError as error:
        raise InputError(f"{key}: cannot be called with a run: {error}; make the run its only argument") from None
    except ValueError:  # a compiled function need not state its signature
        pass


def _pickle_by_value(key: str, function: object) -> bytes:
    """Pickle a function with all the user's code and data that it refers to. Installed packages are only named."""
    stream = io.BytesIO()
    try:
        with _own_modules_by_value():
            _CodePickler(stream, protocol=3).dump(function)  # this protocol spells out each name that it refers to
    except Exception as error:
        raise InputError(f"{key}: cannot be sent to a worker: {error}; {_USE_A_FILE}") from None
    pickled = stream.getvalue()
    if len(pickled) > MAX_FUNCTION_BYTES:
        raise InputError(
            f"{key}: with the data that it refers to, it is past the limit of {MAX_FUNCTION_BYTES // 10**6} MB; "
            "let it refer to less"
        )
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "GLOBAL" and _is_own(str(argument).split()[0]):
            name = str(argument).replace(" ", ".")
            raise InputError(f"{key}: uses {name}, in which a change would go unnoticed; {_USE_A_FILE}")
    return pickled


class _CodePickler(cloudpickle.Pickler):
    """Refuses a function that imports the user's code as it runs, since the pickle would not hold that code."""

    def reducer_override(self, item: object) -> Any:
        if isinstance(item, CodeType):
            for instruction in dis.get_instructions(item):
                if instruction.opname == "IMPORT_NAME" and _is_own(instruction.argval):
                    raise pickle.PicklingError(f"{item.co_name} imports '{instruction.argval}' only when it is called")
        return super().reducer_override(item)


@contextmanager
def _own_modules_by_value() -> Iterator[None]:
    """Make cloudpickle store the user's own modules as code. Otherwise it stores a name, which no edit changes."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name not in registered and _is_own_file(inspect.getattr_static(module, "__file__", None))
        if module.__name__ == name
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_own(module: str) -> bool:
    """Return whether a module is the user's own, as opposed to a part of Python or of an installed package."""
    top = module.partition(".")[0]
    if top in ("", "__main__"):
        return True
    if top in sys.modules:
        loaded = sys.modules[top]
        places = [getattr(loaded, "__file__", None), *getattr(loaded, "__path__", ())]
    elif spec := importlib.util.find_spec(top):
        places = [spec.origin if spec.has_location else None, *(spec.submodule_search_locations or ())]
    else:
        return True
    return any(map(_is_own_file, places))


def _is_own_file(file: object) -> bool:
    return isinstance(file, str) and not (file + os.sep).startswith(_installed_folders())


@cache
def _installed_folders() -> tuple[str, ...]:
    standard = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    folders = [*standard, *site.getsitepackages(), site.getusersitepackages(), Path(__file__).parents[1]]
    return tuple(f"{folder}{os.sep}" for folder in folders)
