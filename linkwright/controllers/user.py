"""A user's own controller: a Python function or class, given directly or named as `file.py:name`."""

import copy
import sys
import traceback
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law, faded
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, unknown

NOT_STORED = "<a Python object, which is not stored>"


class Python(FeedbackConfig):
    drives: ClassVar[tuple[str, ...]] = ("torque", "prescribed", "servo")

    function: Any
    parameters: dict[str, Any] = Field(default_factory=dict)

    def prepare(self, setup: ControllerContext) -> Callable[[], Law]:
        """The file is only compiled here, so that opening a saved run executes none of it."""
        if callable(self.function) or self.function == NOT_STORED:
            return lambda: self._begin(self.function)
        file, _, name = str(self.function).rpartition(":")
        if not (file.endswith(".py") and name.isidentifier()):
            raise InputError(f'function: got {self.function!r}; write it like "my_controller.py:name"')
        try:
            code = compile(setup.files.read(file), file, "exec")
        except (SyntaxError, ValueError) as error:
            raise InputError(f"function: {file} is not valid Python: {error}; correct it") from error

        def begin() -> Law:
            module = sys.modules["linkwright_controller"] = ModuleType("linkwright_controller")
            module.__file__ = str(setup.files.folder / file) if setup.files.folder else file
            try:
                exec(code, vars(module))
            except (Exception, SystemExit) as error:
                raise InputError(f"controller.function: importing {file} {_describe(error)}; correct it") from error
            known = [key for key, value in vars(module).items() if callable(value)]
            if name not in known:
                raise InputError(f"controller.function: {file}: {unknown('function or class', name, known)}")
            return self._begin(vars(module)[name])

        return begin

    def _begin(self, given: Any) -> "_Running":
        if given == NOT_STORED:
            raise InputError("controller.function: was a Python object, which a run file cannot hold; pass it again")
        try:
            parameters = copy.deepcopy(self.parameters)
            law = given(**parameters) if isinstance(given, type) else partial(copy.deepcopy(given), **parameters)
        except Exception as error:
            remedy = "check its parameters" if isinstance(given, type) else "each run copies it, so pass its class"
            raise InputError(f"controller.function: setting it up {_describe(error)}; {remedy}") from error
        return _Running(given, law)

    def retune(self, law: "_Running", setup: ControllerContext) -> Law:
        """An instance keeps its state if it stores each parameter under that name, and otherwise starts afresh."""
        if isinstance(law.given, type) and all(hasattr(law.own, name) for name in self.parameters):
            own = copy.deepcopy(law.own)
            vars(own).update(self.parameters)
        else:
            own = self._begin(law.given).own
        return _Running(law.given, own, law)


class _Running:
    """The user's function or instance, with its answers checked. It fades in from the law that it `replaces`."""

    def __init__(self, given: Any, own: Law, replaces: Law | None = None) -> None:
        self.given, self.own = given, own
        self._call = faded(replaces, partial(_guarded, own)) if replaces else partial(_guarded, own)

    def __call__(self, state: State) -> Array:
        return self._call(state)


def _describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frames = [frame for frame in frames if frame.filename == frames[0].filename][-1:]
    return f"raised {type(error).__name__}: {error}" + "".join(f" ({at.filename}, line {at.lineno})" for at in frames)


def _guarded(law: Law, state: State) -> Array:
    where = f"at t = {state.time:.6g} s the controller"
    try:
        returned = law(state)
    except (Exception, SystemExit) as error:
        raise SimulationError(f"{where} of {', '.join(state.joints)} {_describe(error)}") from error
    try:
        command = np.atleast_1d(np.asarray(returned).astype(float, casting="same_kind"))
    except (TypeError, ValueError):
        command = np.zeros(0)
    if returned is None or command.shape != (len(state.joints),):
        raise SimulationError(
            f"{where} returned {returned!r:.80}; return one number for each of {', '.join(state.joints)}"
        )
    for index in np.flatnonzero(~np.isfinite(command)):
        raise SimulationError(f"{where} returned {command[index]} for joint '{state.joints[index]}'")
    return command
