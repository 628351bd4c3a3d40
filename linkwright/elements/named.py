"""Running the laws of an element so that whatever goes wrong in them is reported under the element's name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.errors import InputError, SimulationError, TheoryError
from linkwright.core.python_files import describe_exception
from linkwright.elements.base import ConstraintElement, ForceElement, has_law
from linkwright.elements.laws import Forces, MotionReader
from linkwright.elements.numeric import NumericRobot, require_declared, take_recorded
from linkwright.elements.symbolic import SymbolicRobot, applied_to, as_column
from linkwright.elements.terms import AppliedForce, Kinematics

_ONLY_RETURNS = "a constraint only returns its velocities; apply and record forces in a ForceElement"
_ONLY_APPLIES = (
    "it returned a value, which would be ignored; call the robot's apply_force, apply_torque or apply_effort"
)


@dataclass(frozen=True, eq=False)
class NamedElement:
    """An element with `numeric` and `symbolic` methods, and what messages call it."""

    name: str
    element: ForceElement | ConstraintElement

    @property
    def is_constraint(self) -> bool:
        return isinstance(self.element, ConstraintElement)

    def require_numeric(self) -> None:
        if not has_law(self.element, "numeric"):
            raise InputError(f"{self.name} has no `numeric` method, which the engine needs; write one, or use predict")

    def require_symbolic(self) -> None:
        if not has_law(self.element, "symbolic"):
            raise TheoryError(
                f"{self.name} has no `symbolic` method, which the theory needs; write one, or use the engine"
            )

    def numeric_force(self, time: float, reader: MotionReader, forces: Forces) -> dict[str, Array]:
        """Add a force element's forces to `forces`, and return what it recorded."""
        robot = NumericRobot(time, reader, forces)
        try:
            if self._law("numeric")(robot) is not None:
                raise InputError(_ONLY_APPLIES)
            recorded = take_recorded(robot)
            require_declared(recorded, self.element.channels)
        except (Exception, SystemExit) as error:
            raise self._failure(time, error) from error
        return recorded

    def numeric_constraint(self, time: float, reader: MotionReader) -> Array:
        """The velocities that a constraint element holds at zero."""
        forces = Forces()
        robot = NumericRobot(time, reader, forces)
        try:
            returned = self._law("numeric")(robot)
            velocities = np.array(returned, dtype=float).ravel()
            if forces.link_wrenches or forces.joint_efforts or take_recorded(robot):
                raise InputError(_ONLY_RETURNS)
            if not (len(velocities) and np.isfinite(velocities).all()):
                raise InputError(f"it returned {returned!r:.80}; return the velocities that stay zero")
        except (Exception, SystemExit) as error:
            raise self._failure(time, error) from error
        return velocities

    def symbolic_force(self, time: ca.SX, kinematics: Kinematics) -> AppliedForce:
        """A force element's part in the equations."""
        robot = SymbolicRobot(time, kinematics)
        try:
            if self._law("symbolic")(robot) is not None:
                raise InputError(_ONLY_APPLIES)
            applied = applied_to(robot)
            require_declared(applied.readings, self.element.channels)
            _require_numbers(ca.vertcat(applied.velocity, applied.force, *applied.readings.values()))
        except (Exception, SystemExit) as error:
            raise self._mistake(error) from error
        return applied

    def symbolic_constraint(self, time: ca.SX, kinematics: Kinematics) -> ca.SX:
        """The column of velocities that a constraint element holds at zero."""
        robot = SymbolicRobot(time, kinematics)
        try:
            velocities = as_column("what it returned", self._law("symbolic")(robot))
            applied = applied_to(robot)
            if applied.force.numel() or applied.readings:
                raise InputError(_ONLY_RETURNS)
            _require_numbers(velocities)
        except (Exception, SystemExit) as error:
            raise self._mistake(error) from error
        return velocities

    def _law(self, name: str) -> Any:
        return getattr(self.element, name)

    def _failure(self, time: float, error: BaseException) -> SimulationError:
        return SimulationError(f"at t = {time:.6g} s the numeric law of {self.name} {_describe(error)}")

    def _mistake(self, error: BaseException) -> InputError:
        branches = isinstance(error, RuntimeError) and "truth value" in str(error)
        remedy = "; use casadi.if_else, fmax or fmin in place of if, max and min" if branches else ""
        return InputError(f"the symbolic law of {self.name} {_describe(error)}{remedy}")


def require_one_size(sizes: Mapping[str, set[int]]) -> None:
    """Refuse a channel whose values, over the elements and the steps, have several `sizes`."""
    for channel, found in sizes.items():
        if len(found) > 1:
            raise InputError(f"channel '{channel}': its values have {sorted(found)} entries; record one size only")


def _describe(error: BaseException) -> str:
    return f"is wrong: {error}" if isinstance(error, InputError) else describe_exception(error)


def _require_numbers(expression: ca.SX) -> None:
    """Python's `float`, and so all of `math`, turns a CasADi symbol into NaN without a word."""
    function = ca.Function("law", ca.symvar(expression), [expression])
    for index in range(function.n_instructions()):
        if function.instruction_id(index) == ca.OP_CONST and np.isnan(function.instruction_constant(index)):
            raise InputError(
                "it holds a NaN; use casadi.sin and the like, since math.sin and float make one of a symbol"
            )
