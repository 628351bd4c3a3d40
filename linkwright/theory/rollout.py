"""Integrating equations along a gait, one smooth piece at a time, in native code once that pays."""

from functools import lru_cache
from typing import NamedTuple

import casadi as ca
import numpy as np

from linkwright.controllers.gait import GaitLayout, Piece
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import evaluate
from linkwright.core.native.program import Machine, Program
from linkwright.core.native.statements import Assign, If, Routine, Statement
from linkwright.theory.equations import Equations
from linkwright.theory.stepper import FIRST_STEP, SHORTEST_STEP, Stepper, stepper_of

TOLERANCE = 1e-12
"""The error allowed in a step, relative to each variable plus its scale."""

_MAX_ATTEMPTS = 5_000_000  # in one piece
_MAX_ATTEMPTS_IN_LONGEST_STEP = 10_000
_TOLERANCE_AT_JUMP = 1e-7

# Between two calls, Python notices Ctrl-C, and the work ahead is estimated again.
_INTERPRETED_ATTEMPTS_IN_A_CALL = 8
_NATIVE_ATTEMPTS_IN_A_CALL = 200
_SAMPLES_IN_A_CALL = 4096


class IntegrationStalled(Exception):
    """The integrator could not reach the end of a piece, because its steps became too short."""

    def __init__(self, elapsed: float, guard_vanished: bool) -> None:
        self.elapsed = elapsed
        """How far into the piece it got, in seconds."""
        self.guard_vanished = guard_vanished
        """Whether the equations stop holding there, rather than being too stiff."""


class SampleBlock(NamedTuple):
    """Consecutive samples of a run, with one row for each."""

    times: Array
    states: Array
    """The packed states."""
    drive_signals: Array
    """The drive's signal and its two derivatives."""
    efforts: Array
    """The effort that reaches each independent joint from its drive."""
    row_forces: Array
    """The force of each constraint in world axes, of shape (samples, 3, rows)."""


class _RolloutProgram:
    """The routines that step and sample one set of equations, and where their symbols are in the memory."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        equations = stepper.equations
        model = equations.model
        state = model.state.packed
        signal = ca.SX.sym("signal", model.signal.numel())
        scalars = ca.SX.sym("rollout", 4)
        is_running, is_new_step, fitted_time, sample_time = scalars.elements()
        limits = ca.SX.sym("limit", 2)
        history = ca.SX.sym("history", 3)
        point = ca.vertcat(stepper.time, stepper.values)

        (initial,) = stepper.along_gait(equations.initial_variables)
        self.begin = Routine(
            [
                Assign((stepper.time, 0), (stepper.elapsed, 0), (history, 0)),
                Assign((stepper.values[: initial.numel(), 0], initial)),
            ],
            inputs=state,
            outputs=point,
        )
        """Takes the state at the start of a piece, and gives the time and the variables after the impulse there."""
        attempt = [*stepper.attempt, stepper.move_on()]
        if model.has_user_elements:
            attempt = self._through_user_laws(attempt, limits, history)
        self.advance = Routine(
            [*attempt, Assign((is_running, stepper.can_go_on))], outputs=point, only_while=is_running
        )
        """Attempts a step for each column, and gives the time and the variables after it."""
        evaluate_state = Assign((state, stepper.state), (signal, stepper.signal))
        self.present_state = Routine([stepper.go_to_start, evaluate_state], outputs=state)
        fit_interpolant, evaluate_interpolant = stepper.interpolant(sample_time)
        interpolate: list[Statement] = [
            Assign((is_new_step, stepper.time != fitted_time), (fitted_time, stepper.time)),
            If(is_new_step, [*stepper.stages, *fit_interpolant]),
            evaluate_interpolant,
            evaluate_state,
        ]
        inputs = ca.vertcat(sample_time, stepper.step, point)
        self.sample_state = Routine(interpolate, inputs, state)
        """Takes a time, and the length and the start of the step that holds it."""
        reaction_values = ca.vertcat(stepper.efforts, ca.vec(stepper.row_forces))
        reactions = ca.SX.sym("reaction", reaction_values.numel())
        evaluate_reactions = [*stepper.prepare_reactions, Assign((reactions, reaction_values))]
        self.sample = Routine([*interpolate, *evaluate_reactions], inputs, ca.vertcat(state, signal, reactions))
        """Takes the same, and gives the parts of a `SampleBlock`."""

        routines = [self.begin, self.advance, self.present_state, self.sample_state, self.sample]
        self.program = program = Program(
            [*stepper.symbols, scalars, state, signal, reactions, limits, history], routines
        )
        self.seconds_per_sample = {
            routine: program.interpreted_seconds(routine.body) for routine in (self.sample, self.sample_state)
        }
        """About how long the interpreter takes for a column of each sampling routine."""
        self.constants = program.place(stepper.constants)
        self.values = program.place(stepper.values)
        self.limits = program.place(limits)
        self.time, self.proposed_step, self.end_time, self.tolerance = program.cells(
            ca.vertcat(stepper.time, stepper.proposed_step, stepper.end_time, stepper.tolerance)
        )
        self.is_running, _, self.fitted_time, _ = program.cells(scalars)

    def _through_user_laws(self, attempt: list[Statement], limits: ca.SX, history: ca.SX) -> list[Statement]:
        """Return an attempt for equations that hold a user's laws, which may have short pulses and jumps."""
        stepper = self._stepper
        longest_step, usual_tolerance = limits.elements()
        was_at_jump, count, time_at_last_count = history.elements()
        shortest_step = SHORTEST_STEP * stepper.end_time
        # No step across a jump in a force is short enough for the usual tolerance.
        is_at_jump = ca.logic_and(stepper.proposed_step <= shortest_step, ca.logic_not(was_at_jump))
        is_counted = count + 1 >= _MAX_ATTEMPTS_IN_LONGEST_STEP
        switches_without_end = ca.logic_and(is_counted, stepper.time - time_at_last_count < longest_step)
        next_step = ca.if_else(is_at_jump, 100 * shortest_step, stepper.proposed_step)
        return [
            Assign((stepper.proposed_step, ca.fmin(stepper.proposed_step, longest_step))),
            *attempt,
            Assign(
                (was_at_jump, is_at_jump),
                (stepper.proposed_step, ca.if_else(switches_without_end, 0, next_step)),
                (stepper.tolerance, ca.fmax(usual_tolerance, is_at_jump * _TOLERANCE_AT_JUMP)),
                (count, ca.if_else(is_counted, 0, count + 1)),
                (time_at_last_count, ca.if_else(is_counted, stepper.time, time_at_last_count)),
            ),
        ]


_program_of = lru_cache(maxsize=32)(_RolloutProgram)


class Rollout:
    """One run of a set of equations. Call `restart`, and then `advance` for each piece of the gait.

    Args:
        equations: What to integrate.
        gait_layout: The form of the gait's pieces.
        values: Those of the equations' own constants, and then those of the model's parameters.
        longest_step: A limit on the steps through a user's laws.
    """

    state: Array
    """The robot's present state, as `SymbolicState.packed`."""

    def __init__(self, equations: Equations, gait_layout: GaitLayout, values: Array, longest_step: float) -> None:
        self._model = equations.model
        self._gait_layout = gait_layout
        self._values = values
        self._longest_step = longest_step
        self._stepper = stepper_of(equations, gait_layout)
        self._routines = routines = _program_of(self._stepper)
        self._machine = Machine(routines.program)
        self._constants = self._machine.memory[routines.constants]
        self._variables = np.zeros(routines.values.stop - routines.values.start)
        self._points: list[Array] = []
        """As columns, the time and the variables at the start of the present piece, and after each attempt in it."""

    def restart(self, state: Array, tolerance: float, duration: float, samples: float) -> None:
        """Begin a run from a packed state. Its `duration` and about how many `samples` it has tell the work ahead."""
        self._duration = duration
        self._sampling_seconds = samples * self._routines.seconds_per_sample[self._routines.sample]
        self.state = state
        self._variables[:] = 0.0
        self._tolerance = tolerance
        self._machine.memory[self._routines.proposed_step] = FIRST_STEP

    def take_impulse(self, piece: Piece) -> None:
        """Change `state` by the impulse that the constraints and the piece's starting speed need, at time zero."""
        self._begin_piece(piece, 0.0)
        self._update_state()

    def _begin_piece(self, piece: Piece, start: float) -> Array:
        """Set the constants for a piece that begins at the time `start`, and the variables from `state`."""
        self._constants[:] = np.concatenate([self._gait_layout.pack(piece), self._values])
        self._model.set_time(self._constants, start)
        self._machine.memory[self._routines.values] = self._variables  # those that carry over, such as a lagging effort
        return self._machine.run(self._routines.begin, self.state[:, None])

    def _update_state(self) -> None:
        self._variables[:] = self._machine.memory[self._routines.values]
        self.state = self._machine.run(self._routines.present_state, np.empty((0, 1)))[:, 0]

    def advance(self, piece: Piece, duration: float, start: float = 0.0) -> None:
        """Follow a piece that begins at the time `start`, after the impulse that its starting speed may need.

        Raises:
            IntegrationStalled: The end was not reached. `state` is then that of the last accepted step.
        """
        self._points = []  # so that an interruption from here on does not find the steps of the previous piece
        self._points.append(self._begin_piece(piece, start))
        routines, machine = self._routines, self._machine
        memory = machine.memory
        memory[routines.end_time] = duration
        memory[routines.tolerance] = self._tolerance
        memory[routines.limits] = self._longest_step, self._tolerance

        attempts = 0
        while attempts < _MAX_ATTEMPTS:
            is_native = machine.goes_native(self._seconds_ahead(start + memory[routines.time]))
            count = _NATIVE_ATTEMPTS_IN_A_CALL if is_native else _INTERPRETED_ATTEMPTS_IN_A_CALL
            self._points.append(machine.run(routines.advance, np.empty((0, count))))
            attempts += count
            if not memory[routines.is_running]:
                break

        time = float(memory[routines.time])
        self._update_state()
        if time < duration:
            (vanishes,) = evaluate(self._stepper.guard_vanishes, np.array([time]), self._variables, self._constants)
            raise IntegrationStalled(time, bool(vanishes.item()))

    def _seconds_ahead(self, time: float) -> float:
        """Estimate the interpreter's time for the rest of the run."""
        left = 1 - time / self._duration
        # The first steps are often short, so they are not trusted to tell much more than themselves.
        stepping = self._machine.interpreted * left / max(1 - left, 0.1)
        return stepping + self._sampling_seconds * left

    @property
    def elapsed(self) -> float:
        """How far into the present piece the accepted steps reach, in seconds, or −1 if there are none."""
        return (float(self._points[-1][0, -1]) if self._points else 0.0) or -1.0

    def sample(self, times: Array, start: float) -> SampleBlock:
        """Return the samples at some times within the piece just followed, which began at the time `start`."""
        table = self._interpolate(self._routines.sample, times - start)
        state_end = len(self.state)
        signal_end = state_end + 3 * len(self._model.driven)
        efforts_end = signal_end + len(self._model.joints)
        row_forces = table[:, efforts_end:].reshape(len(times), -1, 3).swapaxes(1, 2)  # CasADi stores by columns
        return SampleBlock(
            times, table[:, :state_end], table[:, state_end:signal_end], table[:, signal_end:efforts_end], row_forces
        )

    def sample_states(self, elapsed: Array) -> Array:
        """Return rows of the packed state, at times into the piece just followed."""
        return self._interpolate(self._routines.sample_state, elapsed)

    def _interpolate(self, routine: Routine, elapsed: Array) -> Array:
        """Return a row of a sampling routine's outputs for each time into the piece."""
        if len(self._points) > 1:
            self._points = [np.concatenate(self._points, axis=1)]
        (points,) = self._points
        times = points[0]
        # A rejected attempt repeats a time, and the last column that has a time is the one from which a step was taken.
        before = np.minimum(times.searchsorted(elapsed, "right"), times.searchsorted(times[-1])) - 1
        before = np.maximum(before, times.searchsorted(0.0, "right") - 1)
        routines, machine = self._routines, self._machine
        machine.goes_native(len(elapsed) * routines.seconds_per_sample[routine])
        machine.memory[routines.fitted_time] = np.nan
        blocks = []
        for first in range(0, len(elapsed), _SAMPLES_IN_A_CALL):
            steps = before[first : first + _SAMPLES_IN_A_CALL]
            inputs = np.empty((2 + len(points), len(steps)))
            inputs[0] = elapsed[first : first + _SAMPLES_IN_A_CALL]
            inputs[2:] = points.take(steps, axis=1)
            inputs[1] = times[steps + 1] - inputs[2]
            blocks.append(machine.run(routine, inputs).T)
        return np.concatenate(blocks)
