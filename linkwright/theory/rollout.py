"""Integrating equations along a gait, one smooth piece at a time, by a Python loop over attempted steps."""

import numpy as np

from linkwright.controllers.gait import GaitLayout, Piece
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered, evaluate
from linkwright.theory.equations import Equations
from linkwright.theory.stepper import END_TIME, ERROR_TOLERANCE, STEP, TIME, VARIABLES, stepper_of

TOLERANCE = 1e-12
"""The error allowed in a step, relative to each variable plus its scale."""

_FIRST_STEP = 0.1  # s
_MAX_ATTEMPTS = 5_000_000  # in one piece
_MAX_ATTEMPTS_IN_LONGEST_STEP = 10_000
_TOLERANCE_AT_JUMP = 1e-7


class IntegrationStalled(Exception):
    """The integrator could not reach the end of a piece, because its steps became too short."""

    def __init__(self, elapsed: float, guard_vanished: bool) -> None:
        self.elapsed = elapsed
        """How far into the piece it got, in seconds."""
        self.guard_vanished = guard_vanished
        """Whether the equations stop holding there, rather than being too stiff."""


class _UserLawAttempts:
    """Attempts steps through equations that hold a user's laws, which may have short pulses and jumps."""

    def __init__(self, attempt: Buffered, shortest_step: float, longest_step: float) -> None:
        self._attempt = attempt
        self._shortest_step = shortest_step
        self._longest_step = longest_step
        self._count = 0
        self._time_at_last_count = 0.0

    def __call__(self) -> None:
        (current, _, limits), (result,) = self._attempt.inputs, self._attempt.outputs
        current[STEP] = min(current[STEP], self._longest_step)
        self._attempt.run()
        if result[STEP] <= self._shortest_step:
            # No step across a jump in a force is short enough for the usual tolerance.
            tolerance = limits[ERROR_TOLERANCE]
            current[:] = result
            current[STEP] = 100 * self._shortest_step
            limits[ERROR_TOLERANCE] = max(tolerance, _TOLERANCE_AT_JUMP)
            self._attempt.run()
            limits[ERROR_TOLERANCE] = tolerance
        self._count += 1
        if self._count % _MAX_ATTEMPTS_IN_LONGEST_STEP == 0:
            if result[TIME] - self._time_at_last_count < self._longest_step:
                result[STEP] = 0.0  # a force that switches without end; this stops the rollout
            self._time_at_last_count = result[TIME]


class Rollout:
    """One run of a set of equations. Call `restart`, and then `advance` for each piece of the gait."""

    state: Array
    """The robot's present state, as `SymbolicState.packed`."""

    def __init__(
        self, equations: Equations, gait_layout: GaitLayout, values: Array, longest_step: float | None = None
    ) -> None:
        self._model = equations.model
        self._gait_layout = gait_layout
        self._values = values
        self._longest_step = longest_step
        self._stepper = stepper_of(equations, gait_layout)
        self._attempt = Buffered(self._stepper.attempt)
        self._to_variables = Buffered(self._stepper.initial_variables)
        self._to_state = Buffered(self._stepper.state)
        self._integrator_state, self._constants, self._limits = self._attempt.inputs
        self._accepted: list[Array] = []
        """The integrator's state at the start of the present piece, and after each accepted step in it."""

    def restart(self, state: Array, tolerance: float = TOLERANCE) -> None:
        """Begin a run from a packed state."""
        self.state = state
        self._integrator_state[VARIABLES] = 0.0
        self._integrator_state[STEP] = _FIRST_STEP
        self._limits[ERROR_TOLERANCE] = tolerance

    def take_impulse(self, piece: Piece) -> None:
        """Change `state` by the impulse that the constraints and the piece's starting speed need, at time zero."""
        constants = np.concatenate([self._gait_layout.pack(piece), self._values])
        self.state = self._to_state(0.0, self._begin_piece(constants), constants)[0].copy()

    def _begin_piece(self, constants: Array) -> Array:
        """Set the integrator's variables from `state`, and return them."""
        (initial,) = self._to_variables(0.0, self.state, constants)
        variables = self._integrator_state[VARIABLES]
        variables[: len(initial)] = initial
        return variables

    def advance(self, piece: Piece, duration: float, start: float = 0.0) -> None:
        """Follow a piece that begins at the time `start`, after the impulse that its starting speed may need.

        Raises:
            IntegrationStalled: The end was not reached. `state` is then that of the last accepted step.
        """
        self._accepted = []  # so that an interruption from here on does not find the steps of the previous piece
        constants = self._constants
        constants[:] = np.concatenate([self._gait_layout.pack(piece), self._values])
        self._model.set_time(constants, start)
        self._begin_piece(constants)
        current = self._integrator_state
        current[TIME] = 0.0
        self._limits[END_TIME] = duration
        self._accepted.append(current.copy())

        attempt = self._attempt.run
        (result,) = self._attempt.outputs
        shortest_step = 1e-13 * duration
        time = 0.0
        if self._longest_step:
            attempt = _UserLawAttempts(self._attempt, shortest_step, self._longest_step)
        for _ in range(_MAX_ATTEMPTS):
            attempt()
            current[:] = result
            if result[TIME] > time:
                self._accepted.append(result.copy())
                time = result[TIME]
                if time >= duration:
                    break
            if not result[STEP] > shortest_step:  # a NaN stops the loop too
                break

        state, _signal = self._to_state(time, current[VARIABLES], constants)
        self.state = state.copy()
        if time < duration:
            raise IntegrationStalled(time, self._guard_vanishes(time))

    @property
    def elapsed(self) -> float:
        """How far into the present piece the accepted steps reach, in seconds, or −1 if there are none."""
        if len(self._accepted) <= 1:
            return -1.0
        return float(self._accepted[-1][TIME])

    def _guard_vanishes(self, time: float) -> bool:
        """Return whether the guard is zero, or is about to reach zero at the present rate."""
        lookahead = 1e-6  # s
        stepper = self._stepper
        variables = self._integrator_state[VARIABLES]
        later_variables = variables + lookahead * stepper.rate(time, variables, self._constants).full()[:, 0]
        guard_now = stepper.guard(time, variables, self._constants).full()[:, 0]
        guard_later = stepper.guard(time + lookahead, later_variables, self._constants).full()[:, 0]
        return not guard_now @ guard_later > 1e-8

    def sample(self, elapsed: Array) -> tuple[Array, Array]:
        """Return rows of the packed state and of the drive's signal, at times into the piece just followed."""
        accepted = np.array(self._accepted)
        steps = accepted[:-1]
        steps[:, STEP] = np.diff(accepted[:, TIME])  # the length that was taken, in place of the one proposed
        variables = self._stepper.interpolate(steps, self._constants, elapsed)
        states, signals = evaluate(self._stepper.state, elapsed[:, None], variables, self._constants)
        return states[..., 0], signals[..., 0]
