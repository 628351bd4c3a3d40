"""Integrating equations together with their variational equations, which give exact sensitivities.

A *dual* is an array whose last axis but one has two entries: a value, and its derivative along one direction. Each
direction is integrated in a run of its own, so the compiled code is about three times that of the equations alone,
however many directions there are.
"""

from dataclasses import replace
from functools import cached_property, lru_cache

import casadi as ca
import numpy as np

from linkwright.controllers.gait import GaitLayout
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.core.native.program import Machine, Program
from linkwright.core.native.statements import Assign, Routine, While
from linkwright.theory.equations import Equations
from linkwright.theory.rollout import IntegrationStalled
from linkwright.theory.stepper import Stepper, stepper_of

TANGENT_LENIENCE = 100
"""How many times the error that is allowed in a variable is allowed in its derivative."""

_ATTEMPTS_IN_A_CALL = 2000  # between two calls, Python notices Ctrl-C


class TangentStepper(Stepper):
    """Steps the variables and their derivatives along one direction, and gives functions of both.

    The `direction` is the change in each of the `constants`, followed by the relative change in the period. Derivatives
    are taken at a fixed share of the period, and not at a fixed time.
    """

    def __init__(self, equations: Equations, gait_layout: GaitLayout) -> None:
        self.plain = equations
        """The equations without their derivatives."""
        self._tangent = ca.SX.sym("tangent", equations.variables.numel())
        projected = equations.projected_variables
        doubled = replace(
            equations,
            variables=ca.vertcat(equations.variables, self._tangent),
            scales=ca.vertcat(equations.scales, TANGENT_LENIENCE * equations.scales),
            projected_variables=None if projected is None else ca.vertcat(projected, self._tangent),
        )
        super().__init__(doubled, gait_layout)

    def _expressions(self) -> list[ca.SX]:
        rate, guard, state, signal, efforts, row_forces = super()._expressions()
        self.direction = ca.SX.sym("direction", self.constants.numel() + 1)
        self._readings = ca.vertcat(state, signal, efforts, ca.vec(row_forces))
        tangent_rate = self._derivative(rate) + self.direction[-1] * rate
        no_reactions = ca.SX(0, 1)  # `readings` gives them, so the integrator need not
        return [ca.vertcat(rate, tangent_rate), guard, state, signal, no_reactions, no_reactions]

    def _derivative(self, expression: ca.SX, by: tuple[ca.SX, ca.SX] | None = None) -> ca.SX:
        """Return the derivative along the direction. `by` is the symbols and their tangent, if not the variables."""
        symbols, tangent = by or (self.plain.variables, self._tangent)
        arguments = ca.vertcat(symbols, self.constants, self.elapsed)
        change = ca.vertcat(tangent, self.direction[:-1], self.direction[-1] * self.elapsed)
        return ca.jtimes(ca.SX(expression), arguments, change) if expression.numel() else expression

    def _dual_function(self, name: str, expression: ca.SX, by: tuple[ca.SX, ca.SX] | None = None) -> ca.Function:
        """Return the function from (elapsed, a flat dual, constants, direction) to the expression's dual."""
        dual = ca.vertcat(*by) if by else self.equations.variables
        outputs = [ca.horzcat(expression, self._derivative(expression, by))]
        return compile_function(name, [self.elapsed, dual, self.constants, self.direction], outputs)

    @cached_property
    def to_state(self) -> ca.Function:
        """From the variables to the packed state."""
        return self._dual_function("state", self.state)

    @cached_property
    def from_state(self) -> ca.Function:
        """From a packed state to `Equations.initial_variables`."""
        state = self.plain.model.state.packed
        (initial,) = self.along_gait(self.plain.initial_variables)
        return self._dual_function("initial", initial, (state, ca.SX.sym("change", state.numel())))

    @cached_property
    def dual_readings(self) -> ca.Function:
        """From the variables to the state, the signal, the efforts and the constraint forces, in one column."""
        return self._dual_function("readings", self._readings)

    @cached_property
    def readings(self) -> ca.Function:
        """From (elapsed, variables, constants) to the same without its derivative."""
        return self._function("readings", self.plain.variables, [self._readings])

    @cached_property
    def constraint_jacobian(self) -> ca.Function:
        """From the variables to the columns of that Jacobian whose motion is unknown, with lengths in robot sizes."""
        model = self.plain.model
        dofs = model.free_dofs
        jacobian = model.terms_at(self.plain.state).jacobian[:, dofs] @ ca.diag(model.change_per_metre(dofs))
        return self._dual_function("jacobian", *self.along_gait(ca.vec(ca.densify(jacobian))))

    @cached_property
    def constraints(self) -> ca.Function:
        """From the variables to what is zero in any state that the robot can have.

        Those are the errors in the rotation matrix and the gaps in robot sizes, and then, with inertia, the speed of
        each constraint in robot sizes a second.
        """
        equations, model = self.plain, self.plain.model
        state = equations.state
        terms = model.terms_at(state)
        errors = [ca.vec(state.rotation.T @ state.rotation - ca.SX.eye(3)), terms.gap / model.size]
        if equations.has_inertia:
            errors.append(terms.jacobian @ state.velocity / model.size)
        return self._dual_function("constraints", *self.along_gait(ca.densify(ca.vertcat(*errors))))


class _TangentProgram:
    """The routine that steps to one time after another, and where its symbols are in the memory."""

    def __init__(self, equations: Equations, gait_layout: GaitLayout) -> None:
        self.stepper = stepper = TangentStepper(equations, gait_layout)
        scalars = ca.SX.sym("tangents", 3)
        is_running, attempts, longest_step = scalars.elements()
        decide = Assign((is_running, ca.logic_and(stepper.can_go_on, attempts < _ATTEMPTS_IN_A_CALL)))
        prepare = Assign(
            (stepper.proposed_step, ca.fmin(stepper.proposed_step, longest_step)), (attempts, attempts + 1)
        )
        self.advance = Routine(
            [decide, While(is_running, [prepare, *stepper.attempt, stepper.move_on(), decide])],
            inputs=stepper.end_time,
            outputs=ca.vertcat(stepper.time, stepper.values),
        )
        self.program = program = Program([*stepper.symbols, stepper.direction, scalars], [self.advance])
        self.constants, self.direction, self.values = map(
            program.place, (stepper.constants, stepper.direction, stepper.values)
        )
        self.settings = program.cells(ca.vertcat(stepper.time, stepper.proposed_step, stepper.tolerance, longest_step))
        (self.attempts,) = program.cells(attempts)


_program_of = lru_cache(maxsize=16)(_TangentProgram)


class TangentFlow:
    """Integrates duals of one set of equations along pieces of a gait.

    Args:
        equations: What to integrate.
        gait_layout: The form of the gait's pieces.
        tolerance: The error allowed in a step, relative to each variable plus its scale.
        longest_step: A limit on the steps, in s.
    """

    def __init__(self, equations: Equations, gait_layout: GaitLayout, tolerance: float, longest_step: float) -> None:
        self._routines = _program_of(equations, gait_layout)
        self.stepper = self._routines.stepper
        self._machine = Machine(self._routines.program)
        self._machine.goes_native(np.inf)  # compiling takes as long as interpreting some 200 steps
        self._tolerance = tolerance
        self._longest_step = longest_step
        self.attempt_limit = 5_000_000
        """The most steps to try in one run through a piece, after which it counts as stalled."""
        self.most_attempts = 0
        """The most that any run which reached its end has tried."""

    def follow(self, dual: Array, constants: Array, direction: Array, times: Array) -> Array:
        """Return the duals at increasing `times` into a piece, of shape (times, 2, variables), from that at its start.

        Raises:
            IntegrationStalled: The last time was not reached. `last_variables` then says where it stopped.
        """
        routines, memory = self._routines, self._machine.memory
        memory[routines.constants] = constants
        memory[routines.direction] = direction
        memory[routines.values] = dual.ravel()
        memory[routines.settings] = 0.0, times[-1] / 100, self._tolerance, self._longest_step
        attempts = 0
        blocks = []
        while len(times):
            memory[routines.attempts] = 0
            points = self._machine.run(routines.advance, times[None]).T
            attempts += int(memory[routines.attempts])
            reached = np.count_nonzero(points[:, 0] >= times)
            blocks.append(points[:reached, 1:])
            times = times[reached:]
            if len(times) and (memory[routines.attempts] < _ATTEMPTS_IN_A_CALL or attempts > self.attempt_limit):
                plain = stepper_of(self.stepper.plain, self.stepper.gait_layout)
                (vanishes,) = evaluate(plain.guard_vanishes, points[-1, :1], self.last_variables, constants)
                raise IntegrationStalled(float(points[-1, 0]), bool(vanishes.item()))
        self.most_attempts = max(self.most_attempts, attempts)
        return np.concatenate(blocks).reshape(-1, *dual.shape)

    @property
    def last_variables(self) -> Array:
        """The variables after the last step that was accepted."""
        return np.split(self._machine.memory[self._routines.values], 2)[0].copy()


def apply_to_duals(
    function: ca.Function, elapsed: Array | float, duals: Array, constants: Array, directions: Array
) -> Array:
    """Evaluate one of a `TangentStepper`'s dual functions for rows of duals, and return rows of duals."""
    times = np.reshape(elapsed, (-1, 1) if np.ndim(elapsed) else 1)
    (results,) = evaluate(function, times, duals.reshape(len(duals), -1), constants, directions)
    return results.swapaxes(1, 2)
