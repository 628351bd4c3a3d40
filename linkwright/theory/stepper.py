"""Dormand and Prince's adaptive method of order 8, with each attempted step compiled whole."""

from functools import cached_property, lru_cache

import casadi as ca
import numpy as np
from scipy.integrate import DOP853

from linkwright.controllers.gait import GaitLayout
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function, evaluate
from linkwright.theory.equations import Equations

_DEGENERATE = 1e-14  # the square of a guard that counts as zero


class Stepper:
    """Functions of (time into the gait's piece, variables, constants).

    The constants are the piece's coefficients followed by the model's parameters.
    """

    def __init__(self, equations: Equations, form: GaitLayout) -> None:
        model, elapsed = equations.model, ca.SX.sym("t")
        coefficients, signal = form.symbolic(elapsed)
        constants, signal = ca.vertcat(coefficients, model.parameters), ca.densify(ca.vertcat(*signal))

        def function(name: str, argument: ca.SX, outputs: list[ca.SX]) -> ca.Function:
            bound = ca.substitute(outputs, [ca.vec(model.signal)], [signal])
            if model.has_user_elements:  # among the constants, the time is that at which the piece began
                bound = ca.substitute(bound, [model.time], [model.time + elapsed])
            return compile_function(name, [elapsed, argument, constants], bound)

        self.rate = function("rate", equations.variables, [equations.rate])
        self.guard = function("guard", equations.variables, [equations.guard])
        self.state = function("state", equations.variables, [equations.state.packed, ca.vec(model.signal)])
        self.enter = function("enter", model.state.packed, [equations.entry])
        self.settle = (
            None if equations.settled is None else function("settle", equations.variables, [equations.settled])
        )
        self._scales = compile_function("scales", [constants], [equations.scales])
        self.size = equations.variables.numel()
        self._carry, self._constants = ca.MX.sym("carry", 2 + self.size), ca.MX.sym("constants", constants.numel())

    def _stages(self, step: ca.MX, times: Array, weights: Array) -> ca.MX:
        """The slopes of a step, times its length, as columns."""
        time, variables = self._carry[0], self._carry[2:]
        slopes = [step * self.rate(time, variables, self._constants)]
        for fraction, row in zip(times[1:], weights[1:], strict=True):
            stage = ca.mac(ca.horzcat(*slopes), row[: len(slopes)], variables)
            slopes.append(step * self.rate(time + fraction * step, stage, self._constants))
        return ca.horzcat(*slopes)

    @cached_property
    def attempt(self) -> ca.Function:
        """((time, step, variables), constants, (end, tolerance)) → the next carry. A rejected step moves nothing."""
        carry, constants, limits = self._carry, self._constants, ca.MX.sym("limits", 2)
        time, before, left = carry[0], carry[2:], limits[0] - carry[0]
        step = ca.fmin(carry[1], left)
        slopes = self._stages(step, DOP853.C, DOP853.A)
        after, reached = ca.mac(slopes, DOP853.B, before), ca.if_else(step < left, time + step, limits[0])
        scale = limits[1] * (self._scales(constants) + ca.fmax(ca.fabs(before), ca.fabs(after)))
        fifth, third = (ca.sumsqr(slopes @ weights[:-1] / scale) for weights in (DOP853.E5, DOP853.E3))
        error = fifth / ca.sqrt((fifth + 0.01 * third) * self.size + 1e-300)
        if self.settle is not None:
            after = self.settle(reached, after, constants)
        regular = ca.dot(self.guard(time, before, constants), self.guard(reached, after, constants)) > _DEGENERATE
        accepted = ca.logic_and(error <= 1, regular)
        # fmax ignores a NaN, so an overflow shortens the step too.
        factor = ca.if_else(regular, ca.fmin(ca.fmax(0.9 * error ** (-1 / 8), 0.2), 10), 0.3)
        following = ca.if_else(ca.logic_and(accepted, step < carry[1]), carry[1], step * factor)
        result = ca.vertcat(ca.if_else(accepted, reached, time), following, ca.if_else(accepted, after, before))
        return ca.Function("attempt", [carry, constants, limits], [result])

    @cached_property
    def _dense(self) -> ca.Function:
        """The seven coefficients of the method's interpolant within an accepted step."""
        weights = np.zeros((16, 16))
        weights[:12, :12], weights[12, :12], weights[13:] = DOP853.A, DOP853.B, DOP853.A_EXTRA
        slopes = self._stages(self._carry[1], np.r_[DOP853.C, 1.0, DOP853.C_EXTRA], weights)
        change, first, last = weights[12], np.eye(16)[0], np.eye(16)[12]
        combinations = np.vstack([change, first - change, 2 * change - first - last, DOP853.D])
        return ca.Function("dense", [self._carry, self._constants], [slopes @ combinations.T])

    def interpolate(self, steps: Array, constants: Array, elapsed: Array) -> Array:
        """The variables at times `elapsed`, from rows of (time, length, variables) of the accepted steps."""
        used, index = np.unique(np.maximum(np.searchsorted(steps[:, 0], elapsed, "right") - 1, 0), return_inverse=True)
        (coefficients,), rows = evaluate(self._dense, steps[used], constants), steps[used][index]
        fraction, total = ((elapsed - rows[:, 0]) / rows[:, 1])[:, None], np.zeros_like(rows[:, 2:])
        for power in reversed(range(7)):
            total = (total + coefficients[index, :, power]) * (1 - fraction if power % 2 else fraction)
        return rows[:, 2:] + total


stepper_of = lru_cache(maxsize=32)(Stepper)
