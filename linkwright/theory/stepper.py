"""Dormand and Prince's adaptive Runge–Kutta method of order 8, as statements that can be interpreted or compiled."""

from functools import cached_property, lru_cache

import casadi as ca
import numpy as np

from linkwright.controllers.gait import GaitLayout
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import compile_function
from linkwright.core.native.statements import Assign, Statement
from linkwright.elements.load import SAME_TIME
from linkwright.mechanics.motion import reactions_at
from linkwright.theory.equations import Equations

FIRST_STEP = 0.1  # s
SHORTEST_STEP = 1e-13
"""As a share of the piece's duration. An integrator that needs a shorter step has stalled."""

_SQUARED_GUARD_TOLERANCE = 1e-14  # a guard whose square is below this counts as zero
_LOOKAHEAD = 1e-6  # s

# The interpolant needs the method's own stages, the slope at the end of the step, and three more stages.
_STAGES = 12
_END_STAGE = _STAGES
_INTERPOLANT_STAGES = 16
_INTERPOLANT_COEFFICIENTS = 7


class _Tableau:
    """The method's coefficients, as SciPy has them, with the interpolant's stages after the method's own."""

    def __init__(self) -> None:
        from scipy.integrate import DOP853

        self.nodes = np.r_[DOP853.C, 1.0, DOP853.C_EXTRA]
        self.weights = np.zeros((_INTERPOLANT_STAGES, _INTERPOLANT_STAGES))
        self.weights[:_STAGES, :_STAGES] = DOP853.A
        self.weights[_END_STAGE, :_STAGES] = DOP853.B
        self.weights[_END_STAGE + 1 :] = DOP853.A_EXTRA
        self.fifth_order_error = DOP853.E5[:_STAGES]
        self.third_order_error = DOP853.E3[:_STAGES]
        whole_step = self.weights[_END_STAGE]
        start_slope, end_slope = np.eye(_INTERPOLANT_STAGES)[[0, _END_STAGE]]
        self.interpolant = np.vstack(
            [whole_step, start_slope - whole_step, 2 * whole_step - start_slope - end_slope, DOP853.D]
        )


class Stepper:
    """The symbols and statements that integrate one set of equations along any gait of one layout.

    The equations are evaluated at `elapsed` and `equations.variables`, so each stage first sets those.
    """

    def __init__(self, equations: Equations, gait_layout: GaitLayout) -> None:
        self.equations = equations
        self.gait_layout = gait_layout
        self.elapsed = ca.SX.sym("elapsed")
        """The time into the gait's piece at which the equations are evaluated."""
        coefficients, signal_derivatives = gait_layout.symbolic(self.elapsed)
        self._signal = ca.densify(ca.vertcat(*signal_derivatives))
        self.constants = ca.vertcat(coefficients, equations.constants, equations.model.parameters)
        """The piece's coefficients, followed by the equations' own constants and the model's parameters."""
        self.end_time = ca.SX.sym("end_time")
        """The piece's duration."""
        self.tolerance = ca.SX.sym("tolerance")
        """The error allowed in a step, relative to each variable plus its scale."""

        self._rate, self._guard_value, state, signal, efforts, row_forces = self._expressions()
        self.state = ca.densify(state)
        """The robot's packed state, in terms of `elapsed`, the variables and the constants."""
        self.signal = ca.densify(signal)
        """The drive's signal as it reaches the joints, in the same terms."""

        count = equations.variables.numel()
        self.time = ca.SX.sym("time")
        """The time into the piece at which the step begins."""
        self.values = ca.SX.sym("values", count)
        """The variables at that time."""
        self.proposed_step = ca.SX.sym("proposed_step")
        self.step = ca.SX.sym("step")
        """The length of the step, which is the one proposed unless the piece ends sooner."""
        self.is_accepted = ca.SX.sym("is_accepted")
        self.new_time = ca.SX.sym("new_time")
        self.new_values = ca.SX.sym("new_values", count)

        # A variable whose rate is zero, such as the pose of a fixed base, is left out of every sum.
        changing = [row for row, rate in enumerate(ca.densify(self._rate).elements()) if not rate.is_zero()]
        self._changing_variables = equations.variables[changing, 0]
        self._changing_values = self.values[changing, 0]
        self._changing_scales = equations.scales[changing, 0]
        self._slope = ca.SX.sym("slope", len(changing))
        self._increments = ca.SX.sym("increment", len(changing), _INTERPOLANT_STAGES)
        self._coefficients = ca.SX.sym("coefficient", len(changing), _INTERPOLANT_COEFFICIENTS)
        self._error = ca.SX.sym("error")
        self._next_step = ca.SX.sym("next_step")
        self._guard = ca.SX.sym("guard", equations.guard.numel())
        self._guard_before = ca.SX.sym("guard_before", equations.guard.numel())
        self._tableau = _Tableau()
        self.symbols = [
            *(self.constants, self.end_time, self.tolerance, self.time, self.proposed_step, self.values, self.step),
            *(self.elapsed, equations.variables, self.is_accepted, self.new_time, self.new_values, self._error),
            *(self._next_step, self._slope, self._increments, self._coefficients, self._guard, self._guard_before),
        ]
        """All that the statements read and write."""

        self.efforts = efforts
        """After `prepare_reactions`, the effort that reaches each independent joint from its drive."""
        self.row_forces = row_forces
        """After `prepare_reactions`, the force of each constraint in world axes, as a column."""
        self.prepare_reactions: list[Assign] = []
        rate_pair = self._slope, self._rate[changing, 0]
        self._evaluate_rate = Assign(rate_pair, has_repeats=True)
        # The full equations solve for the constraint forces anyway, so that long code is compiled only once.
        if equations.has_inertia and not (equations.is_reduced or equations.model.has_pushes):
            self.efforts = ca.SX.sym("effort", *efforts.shape)
            self.row_forces = ca.SX.sym("row_force", *row_forces.shape)
            self.symbols += [self.efforts, self.row_forces]
            self._evaluate_rate = Assign(
                rate_pair, (self.efforts, efforts), (self.row_forces, row_forces), has_repeats=True
            )
            self.prepare_reactions.append(self._evaluate_rate)

    def _expressions(self) -> list[ca.SX]:
        """Return the rate, the guard, the state, the delivered signal, the efforts and the constraint forces."""
        equations = self.equations
        model = equations.model
        delivered = ca.vec(model.signal if equations.signal is None else equations.signal)
        reactions = list(reactions_at(model, equations.state, equations.has_inertia))
        if equations.signal is not None:
            reactions = ca.substitute(reactions, [ca.vec(model.signal)], [delivered])
        # A push can stop at the run's last sample. Without inertia it is kept there, as the velocity has it.
        if (push_time := model.tree.push_time) is not None and equations.has_inertia:
            reactions = ca.substitute(reactions, [push_time], [push_time + self.elapsed * (1 + SAME_TIME)])
        return self.along_gait(equations.rate, equations.guard, equations.state.packed, delivered, *reactions)

    def along_gait(self, *expressions: ca.SX) -> list[ca.SX]:
        """Return expressions in the model's signal with that signal following the gait, as a function of `elapsed`."""
        model = self.equations.model
        results = ca.substitute([ca.SX(each) for each in expressions], [ca.vec(model.signal)], [self._signal])
        if model.has_user_elements:  # among the constants, the time is that at which the piece began
            results = ca.substitute(results, [model.time], [model.time + self.elapsed])
        return results

    def _function(self, name: str, argument: ca.SX, outputs: list[ca.SX]) -> ca.Function:
        return compile_function(name, [self.elapsed, argument, self.constants], outputs)

    @cached_property
    def state_function(self) -> ca.Function:
        """From (elapsed, variables, constants) to `state`."""
        return self._function("state", self.equations.variables, [self.state])

    @cached_property
    def initial_variables(self) -> ca.Function:
        """From (elapsed, packed state, constants) to the variables after the impulse at the start of a piece."""
        initial = self.along_gait(self.equations.initial_variables)
        return self._function("initial_variables", self.equations.model.state.packed, initial)

    @cached_property
    def guard_vanishes(self) -> ca.Function:
        """From (elapsed, variables, constants) to whether the guard is zero, or is about to be at the present rate."""
        variables = self.equations.variables
        guard = self._function("guard", variables, [self._guard_value])
        later = guard(self.elapsed + _LOOKAHEAD, variables + _LOOKAHEAD * self._rate, self.constants)
        return self._function("guard_vanishes", variables, [ca.logic_not(ca.dot(self._guard_value, later) > 1e-8)])

    def _combination(self, weights: Array, latest: ca.SX | None = None) -> ca.SX:
        """Return a weighted sum of the first increments. The last of them is `latest`, if that is not stored yet."""
        increments = self._increments[:, : len(weights)]
        if latest is not None:
            increments[:, -1] = latest
        return increments @ ca.sparsify(ca.DM(weights))

    @cached_property
    def _stages(self) -> list[list[Statement]]:
        """For each stage, the statements that store its increment and then move on to the next stage's point."""
        stages: list[list[Statement]] = []
        increment = self.step * self._slope
        for stage in range(_INTERPOLANT_STAGES):
            pairs = [(self._increments[:, stage], increment)]
            if (following := stage + 1) < _INTERPOLANT_STAGES:
                change = self._combination(self._tableau.weights[following, :following], increment)
                pairs.append((self.elapsed, self.time + self._tableau.nodes[following] * self.step))
                pairs.append((self._changing_variables, self._changing_values + change))
            stages.append([self._evaluate_rate, Assign(*pairs)])
        return stages

    @cached_property
    def go_to_start(self) -> Assign:
        """Moves the equations' point to `time` and `values`."""
        return Assign((self.elapsed, self.time), (self.equations.variables, self.values))

    @cached_property
    def stages(self) -> list[Statement]:
        """Evaluate the method's stages for the step of length `step` from `time` and `values`."""
        return [self.go_to_start, *(statement for stage in self._stages[:_STAGES] for statement in stage)]

    @cached_property
    def attempt(self) -> list[Statement]:
        """Try the proposed step, and set `step`, `is_accepted`, `new_time` and `new_values`. Then `move_on`."""
        variables = self.equations.variables
        time_left = self.end_time - self.time
        evaluate_guard = Assign((self._guard, self._guard_value))
        new_time = ca.if_else(self.step < time_left, self.time + self.step, self.end_time)
        statements = [
            self.go_to_start,
            evaluate_guard,
            Assign((self._guard_before, self._guard), (self.step, ca.fmin(self.proposed_step, time_left))),
            *self.stages[1:],
            Assign((self._error, self._estimated_error()), (self.elapsed, new_time)),
        ]
        if self.equations.projected_variables is not None:
            statements.append(Assign((variables, *self.along_gait(self.equations.projected_variables))))

        is_regular = ca.dot(self._guard_before, self._guard) > _SQUARED_GUARD_TOLERANCE
        is_accepted = ca.logic_and(self._error <= 1, is_regular)
        # fmax ignores a NaN, so an overflow shortens the step too.
        factor = 0.9 / ca.sqrt(ca.sqrt(ca.sqrt(self._error)))
        factor = ca.if_else(is_regular, ca.fmin(ca.fmax(factor, 0.2), 10), 0.3)
        # A step that was cut short by the end of the piece says nothing about how long the next one can be.
        was_cut_short = ca.logic_and(is_accepted, self.step < self.proposed_step)
        decision = Assign(
            (self.is_accepted, is_accepted),
            (self._next_step, ca.if_else(was_cut_short, self.proposed_step, self.step * factor)),
            (self.new_time, self.elapsed),
            (self.new_values, variables),
        )
        return [*statements, evaluate_guard, decision]

    def _estimated_error(self) -> ca.SX:
        """Return the step's error over that allowed, while the equations' variables are those at its end."""
        magnitudes = ca.fmax(ca.fabs(self._changing_values), ca.fabs(self._changing_variables))
        allowed = self.tolerance * (self._changing_scales + magnitudes)
        fifth_order = ca.sumsqr(self._combination(self._tableau.fifth_order_error) / allowed)
        third_order = ca.sumsqr(self._combination(self._tableau.third_order_error) / allowed)
        return fifth_order / ca.sqrt((fifth_order + 0.01 * third_order) * self.values.numel() + 1e-300)

    def move_on(self, is_running: ca.SX | int = 1) -> Assign:
        """Return the statement that takes an accepted step, and proposes the next one or a shorter attempt."""
        is_taken = ca.logic_and(is_running, self.is_accepted)
        return Assign(
            (self.time, ca.if_else(is_taken, self.new_time, self.time)),
            (self.values, ca.if_else(is_taken, self.new_values, self.values)),
            (self.proposed_step, ca.if_else(is_running, self._next_step, self.proposed_step)),
        )

    @property
    def can_go_on(self) -> ca.SX:
        """Whether the piece has not ended, and the integrator has not stalled."""
        return ca.logic_and(self.time < self.end_time, self.proposed_step > SHORTEST_STEP * self.end_time)

    def interpolant(self, elapsed: ca.SX, read_by: ca.SX | None = None) -> tuple[list[Statement], Assign]:
        """Return the statements that fit a polynomial to a step, and the one that evaluates it at the time `elapsed`.

        The first follow `stages` or `attempt`. The other moves the equations' point, though only in the variables that
        the expressions `read_by` hold, if those are given.
        """
        variables, values = self._changing_variables, self._changing_values
        read = {symbol.element_hash() for symbol in ca.symvar(variables if read_by is None else read_by)}
        rows = [row for row, symbol in enumerate(variables.elements()) if symbol.element_hash() in read]
        end_values = values + self._combination(self._tableau.weights[_END_STAGE, :_STAGES])
        coefficients = ca.horzcat(*map(self._combination, self._tableau.interpolant))
        fit: list[Statement] = [
            self.go_to_start,  # which undoes any projection
            Assign((self.elapsed, self.time + self.step), (variables, end_values)),
            *(statement for stage in self._stages[_END_STAGE:] for statement in stage),
            Assign((self._coefficients[rows, :], coefficients[rows, :])),
        ]
        fraction = (elapsed - self.time) / self.step
        change = ca.SX.zeros(len(rows), 1)
        for power in reversed(range(_INTERPOLANT_COEFFICIENTS)):
            change = (change + self._coefficients[rows, power]) * (1 - fraction if power % 2 else fraction)
        return fit, Assign((self.elapsed, elapsed), (variables[rows, 0], values[rows, 0] + change))


stepper_of = lru_cache(maxsize=32)(Stepper)
