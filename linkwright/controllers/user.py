"""A user's own controller: a Python function or class, given directly or named as `file.py:name`."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law, faded
from linkwright.controllers.state import State, independent_copy
from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError
from linkwright.core.files import Attachments
from linkwright.core.python_files import NOT_STORED, PythonSource, describe_exception


def python_source(reference: object, files: Attachments) -> PythonSource:
    """Read and compile the file that the key `function` names."""
    return PythonSource("function", reference, files, "my_controller.py:name")


class Python(FeedbackConfig):
    """The keys of a controller of the kind "python"."""

    drives: ClassVar[tuple[str, ...]] = ("torque", "prescribed", "velocity", "servo")

    function: Any
    """A function of the state, a callable instance, a class of such instances, or the text "file.py:name" of one."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments: for a class's constructor, or else for every call."""

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        """Compile the user's file. It is executed only when a run starts, so opening a saved run executes nothing."""
        if callable(self.function) or self.function == NOT_STORED:
            return lambda: self._instantiate(self.function)
        source = python_source(self.function, context.files)

        def make_law() -> Law:
            try:
                definition = source.execute()
            except InputError as error:
                raise InputError(f"controller.{error}") from error.__cause__
            return self._instantiate(definition)

        return make_law

    def _instantiate(self, definition: Any) -> "_UserLaw":
        """Make the law of one run from the user's function, instance or class. It shares no state with other runs."""
        if definition == NOT_STORED:
            raise InputError("controller.function: was a Python object, which a run file cannot hold; pass it again")
        is_class = isinstance(definition, type)
        try:
            parameters = copy.deepcopy(self.parameters)
            instance = definition(**parameters) if is_class else partial(copy.deepcopy(definition), **parameters)
        except Exception as error:
            remedy = "check its parameters" if is_class else "each run copies it, so pass its class"
            raise InputError(f"controller.function: setting it up {describe_exception(error)}; {remedy}") from error
        return _UserLaw(definition, instance)

    def retune(self, law: "_UserLaw", context: ControllerContext) -> Law:
        """Fade a running law over to these parameters.

        A class's instance keeps its state if it stores each parameter under that name, and otherwise starts afresh.
        """
        if isinstance(law.definition, type) and all(hasattr(law.instance, name) for name in self.parameters):
            instance = copy.deepcopy(law.instance)
            vars(instance).update(self.parameters)
        else:
            instance = self._instantiate(law.definition).instance
        return _UserLaw(law.definition, instance, replaces=law)


class _UserLaw:
    """The user's controller during one run, with its commands checked.

    Args:
        definition: The function, instance or class that the user gave.
        instance: What is called with the state: an instance of that class, or a copy with its parameters bound.
        replaces: A running law that this one fades in from.
    """

    def __init__(self, definition: object, instance: Law, replaces: Law | None = None) -> None:
        self.definition = definition
        self.instance = instance
        checked = partial(_checked_command, instance)
        self._call = faded(replaces, checked) if replaces else checked

    def __call__(self, state: State) -> Array:
        return self._call(state)


def _where(state: State) -> str:
    return f"at t = {state.time:.6g} s the controller"


def _checked_command(law: Law, state: State) -> Array:
    """Call the user's law. Raise a `SimulationError` unless it returns one finite number for each joint."""
    try:
        returned = law(independent_copy(state))
    except (Exception, SystemExit) as error:
        raise SimulationError(f"{_where(state)} of {', '.join(state.joints)} {describe_exception(error)}") from error
    try:
        command = np.array(returned, ndmin=1).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        command = np.zeros(0)
    if returned is None or command.shape != (len(state.joints),):
        raise SimulationError(
            f"{_where(state)} returned {returned!r:.80}; return one number for each of {', '.join(state.joints)}"
        )
    if not all(map(math.isfinite, command.tolist())):
        first = np.isfinite(command).argmin()
        raise SimulationError(f"{_where(state)} returned {command[first]} for joint '{state.joints[first]}'")
    return command
