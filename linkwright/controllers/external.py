"""The kind of controller whose commands come from the program that steps a `Simulator`."""

from collections.abc import Callable
from typing import ClassVar, NoReturn

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.state import State
from linkwright.core.errors import InputError


class External(FeedbackConfig):
    """It has no law, and only gives the commands a rate, a drive, limits and sensors."""

    drives: ClassVar[tuple[str, ...]] = ("torque", "prescribed", "velocity", "servo")

    def prepare(self, context: ControllerContext) -> Callable[[], Law]:
        return lambda: _no_law

    def retune(self, law: Law, context: ControllerContext) -> Law:
        return law


def _no_law(state: State) -> NoReturn:
    raise InputError(
        "controller.kind: an external controller gets its commands from linkwright.Simulator's `step`, and a scenario "
        "does not hold them; step it from Python, or choose another kind"
    )
