"""Dormand and Prince's adaptive Runge–Kutta method of order 8.

One attempted step, with its stages and its error control, is one CasADi function. CasADi interprets that function, and
`Rollout` calls it from a Python loop.
"""

from functools import cached_property, lru_cache

import casadi as ca
import numpy as np
from scipy.integrate import DOP853

from linkwright.controllers.gait import GaitLayout
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.theory.equations import Equations

# The integrator's state is one vector: the time into the gait's piece, the length of a step, and the variables.
TIME = 0
STEP = 1
VARIABLES = slice(2, None)

# The limits of a step are another: the time not to pass, and the error allowed.
END_TIME = 0
ERROR_TOLERANCE = 1

_SQUARED_GUARD_TOLERANCE = 1e-14  # a guard whose square is below this counts as zero

# The interpolant needs the method's own stages, the slope at the end of the step, and three more stages.
_STAGES = 12
_END_STAGE = _STAGES
_INTERPOLANT_STAGES = 16
_INTERPOLANT_COEFFICIENTS = 7


class Stepper:
    """The CasADi functions that integrate one set of equations along any gait of one layout.

    Unless stated otherwise, each takes (time into the gait's piece, variables, constants). The constants are the
    piece's coefficients followed by the equations' own constants and the model's parameters.
    """

    def __init__(self, equations: Equations, gait_layout: GaitLayout) -> None:
        model = equations.model
        elapsed = ca.SX.sym("t")
        coefficients, signal_derivatives = gait_layout.symbolic(elapsed)
        constants = ca.vertcat(coefficients, equations.constants, model.parameters)
        signal = ca.densify(ca.vertcat(*signal_derivatives))

        def along_gait(name: str, argument: ca.SX, outputs: list[ca.SX]) -> ca.Function:
            """Build a function of (time, argument, constants), in which the drive's signal follows the gait."""
            outputs = ca.substitute(outputs, [ca.vec(model.signal)], [signal])
            if model.has_user_elements:  # among the constants, the time is that at which the piece began
                outputs = ca.substitute(outputs, [model.time], [model.time + elapsed])
            return compile_function(name, [elapsed, argument, constants], outputs)

        self.rate = along_gait("rate", equations.variables, [equations.rate])
        """Gives the time derivative of the variables."""
        self.guard = along_gait("guard", equations.variables, [equations.guard])
        """Gives the vector that vanishes or reverses where the equations stop holding."""
        delivered = model.signal if equations.signal is None else equations.signal
        self.state = along_gait("state", equations.variables, [equations.state.packed, ca.vec(delivered)])
        """Gives the robot's packed state, and the drive's signal as it reaches the joints."""
        self.initial_variables = along_gait("initial_variables", model.state.packed, [equations.initial_variables])
        """Takes a packed state in place of the variables, and gives the variables after the impulse at the start."""
        self._project = None
        if equations.projected_variables is not None:
            self._project = along_gait("project", equations.variables, [equations.projected_variables])
        self._scales = compile_function("scales", [constants], [equations.scales])
        self._variable_count = equations.variables.numel()
        self._integrator_state = ca.MX.sym("integrator_state", VARIABLES.start + self._variable_count)
        self._constants = ca.MX.sym("constants", constants.numel())

    def _stage_increments(self, step: ca.MX, nodes: Array, weights: Array) -> ca.MX:
        """Return the slope at each stage of a Butcher tableau, times the length of the step, as columns."""
        time = self._integrator_state[TIME]
        variables = self._integrator_state[VARIABLES]
        increments = [step * self.rate(time, variables, self._constants)]
        for node, row in zip(nodes[1:], weights[1:], strict=True):
            stage_variables = ca.mac(ca.horzcat(*increments), row[: len(increments)], variables)
            increments.append(step * self.rate(time + node * step, stage_variables, self._constants))
        return ca.horzcat(*increments)

    @cached_property
    def attempt(self) -> ca.Function:
        """The function that tries one step, from (integrator state, constants, limits) to the next integrator state.

        A rejected step leaves the time and the variables as they were, and shortens the step to try next.
        """
        constants = self._constants
        limits = ca.MX.sym("limits", 2)
        time = self._integrator_state[TIME]
        proposed_step = self._integrator_state[STEP]
        variables = self._integrator_state[VARIABLES]
        time_left = limits[END_TIME] - time
        step = ca.fmin(proposed_step, time_left)
        increments = self._stage_increments(step, DOP853.C, DOP853.A)
        new_variables = ca.mac(increments, DOP853.B, variables)
        new_time = ca.if_else(step < time_left, time + step, limits[END_TIME])

        magnitudes = ca.fmax(ca.fabs(variables), ca.fabs(new_variables))
        allowed_errors = limits[ERROR_TOLERANCE] * (self._scales(constants) + magnitudes)
        fifth_order = ca.sumsqr(increments @ DOP853.E5[:_STAGES] / allowed_errors)
        third_order = ca.sumsqr(increments @ DOP853.E3[:_STAGES] / allowed_errors)
        error = fifth_order / ca.sqrt((fifth_order + 0.01 * third_order) * self._variable_count + 1e-300)

        if self._project is not None:
            new_variables = self._project(new_time, new_variables, constants)
        guard_before = self.guard(time, variables, constants)
        guard_after = self.guard(new_time, new_variables, constants)
        is_regular = ca.dot(guard_before, guard_after) > _SQUARED_GUARD_TOLERANCE
        is_accepted = ca.logic_and(error <= 1, is_regular)

        # fmax ignores a NaN, so an overflow shortens the step too.
        step_factor = ca.if_else(is_regular, ca.fmin(ca.fmax(0.9 * error ** (-1 / 8), 0.2), 10), 0.3)
        # A step that was cut short by the end of the piece says nothing about how long the next one can be.
        next_step = ca.if_else(ca.logic_and(is_accepted, step < proposed_step), proposed_step, step * step_factor)
        next_state = ca.vertcat(
            ca.if_else(is_accepted, new_time, time), next_step, ca.if_else(is_accepted, new_variables, variables)
        )
        return ca.Function("attempt", [self._integrator_state, constants, limits], [next_state])

    @cached_property
    def _interpolant(self) -> ca.Function:
        """The function from (integrator state, constants) to the coefficients of the interpolant within that step."""
        weights = np.zeros((_INTERPOLANT_STAGES, _INTERPOLANT_STAGES))
        weights[:_STAGES, :_STAGES] = DOP853.A
        weights[_END_STAGE, :_STAGES] = DOP853.B
        weights[_END_STAGE + 1 :] = DOP853.A_EXTRA
        nodes = np.r_[DOP853.C, 1.0, DOP853.C_EXTRA]
        increments = self._stage_increments(self._integrator_state[STEP], nodes, weights)
        whole_step = weights[_END_STAGE]
        start_slope = np.eye(_INTERPOLANT_STAGES)[0]
        end_slope = np.eye(_INTERPOLANT_STAGES)[_END_STAGE]
        combinations = np.vstack(
            [whole_step, start_slope - whole_step, 2 * whole_step - start_slope - end_slope, DOP853.D]
        )
        return ca.Function("interpolant", [self._integrator_state, self._constants], [increments @ combinations.T])

    def interpolate(self, steps: Array, constants: Array, elapsed: Array) -> Array:
        """Return the variables at the times `elapsed`, one row for each.

        Each row of `steps` is the integrator's state at the start of an accepted step, with that step's true length.
        """
        containing_steps = np.maximum(np.searchsorted(steps[:, TIME], elapsed, "right") - 1, 0)
        used_steps, index_in_used = np.unique(containing_steps, return_inverse=True)
        (coefficients,) = evaluate(self._interpolant, steps[used_steps], constants)
        starts = steps[containing_steps]
        fraction = ((elapsed - starts[:, TIME]) / starts[:, STEP])[:, None]
        change = np.zeros_like(starts[:, VARIABLES])
        for power in reversed(range(_INTERPOLANT_COEFFICIENTS)):
            factor = 1 - fraction if power % 2 else fraction
            change = (change + coefficients[index_in_used, :, power]) * factor
        return starts[:, VARIABLES] + change


stepper_of = lru_cache(maxsize=32)(Stepper)
