"""A user's own controller: a Python function or class, given directly or named as `file.py:name`."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law, faded
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError
from linkwright.core.files import Attachments
from linkwright.core.python_files import NOT_STORED, PythonSource, describe_exception


def python_source(reference: object, files: Attachments) -> PythonSource:
    """The source that the key `function` names."""
    return PythonSource("function", reference, files, "my_controller.py:name")


class Python(FeedbackConfig):
    drives: ClassVar[tuple[str, ...]] = ("torque", "prescribed", "servo")

    function: Any
    parameters: dict[str, Any] = Field(default_factory=dict)

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        """The file is only compiled here, so that opening a saved run executes none of it."""
        if callable(self.function) or self.function == NOT_STORED:
            return lambda: self._begin(self.function)
        source = python_source(self.function, context.files)

        def begin() -> Law:
            try:
                given = source.execute()
            except InputError as error:
                raise InputError(f"controller.{error}") from error.__cause__
            return self._begin(given)

        return begin

    def _begin(self, given: Any) -> "_Running":
        if given == NOT_STORED:
            raise InputError("controller.function: was a Python object, which a run file cannot hold; pass it again")
        try:
            parameters = copy.deepcopy(self.parameters)
            law = given(**parameters) if isinstance(given, type) else partial(copy.deepcopy(given), **parameters)
        except Exception as error:
            remedy = "check its parameters" if isinstance(given, type) else "each run copies it, so pass its class"
            raise InputError(f"controller.function: setting it up {describe_exception(error)}; {remedy}") from error
        return _Running(given, law)

    def retune(self, law: "_Running", context: ControllerContext) -> Law:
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


def _guarded(law: Law, state: State) -> Array:
    where = f"at t = {state.time:.6g} s the controller"
    try:
        returned = law(state)
    except (Exception, SystemExit) as error:
        raise SimulationError(f"{where} of {', '.join(state.joints)} {describe_exception(error)}") from error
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
