"""Integrating equations along a gait, one smooth piece at a time."""

import numpy as np

from linkwright.controllers.gait import GaitLayout, Piece
from linkwright.core.arrays import Array
from linkwright.core.casadi_functions import Buffered, evaluate
from linkwright.theory.equations import Equations
from linkwright.theory.stepper import stepper_of

TOLERANCE = 1e-12
"""The error allowed in a step, relative to each variable plus its scale."""

_MOST_ATTEMPTS = 5_000_000


class Stalled(Exception):
    """The steps shrank to nothing, `elapsed` into the piece. `degenerate` says whether the guard stopped them."""

    def __init__(self, elapsed: float, degenerate: bool) -> None:
        self.elapsed, self.degenerate = elapsed, degenerate


class Rollout:
    """`state` is where the robot has got to, as `State.packed`."""

    def __init__(
        self, equations: Equations, form: GaitLayout, values: Array, longest_step: float | None = None
    ) -> None:
        self._model = equations.model
        self._longest_step = longest_step
        self._accepted: list[Array] = []
        self.stepper, self.form, self.values = stepper_of(equations, form), form, values
        self._attempt, self._enter, self._leave = map(
            Buffered, (self.stepper.attempt, self.stepper.enter, self.stepper.state)
        )

    def restart(self, state: Array, tolerance: float = TOLERANCE) -> None:
        self.state, self._attempt.inputs[0][1], self._attempt.inputs[2][1] = state, 0.1, tolerance

    def advance(self, piece: Piece, duration: float, start: float = 0.0) -> None:
        """Follow a piece that begins at the time `start`, after the impulse that its starting speed may need."""
        (carry, constants, limits), (result,), attempt = self._attempt.inputs, self._attempt.outputs, self._attempt.run
        self._accepted = []
        constants[:] = np.concatenate([self.form.pack(piece), self.values])
        if self._model.has_user_elements:
            constants[-1] = start
        carry[0], carry[2:], limits[0] = 0.0, self._enter(0.0, self.state, constants)[0], duration
        self._accepted, time, shortest = [carry.copy()], 0.0, 1e-13 * duration
        for _ in range(_MOST_ATTEMPTS):
            if self._longest_step:
                carry[1] = min(carry[1], self._longest_step)
            attempt()
            carry[:] = result
            if result[0] > time:
                self._accepted.append(result.copy())
                if (time := result[0]) >= duration:
                    break
            if not result[1] > shortest:
                break
        self.state = self._leave(time, carry[2:], constants)[0].copy()
        if time < duration:
            raise Stalled(time, self._degenerate(time))

    @property
    def elapsed(self) -> float:
        """How far into the present piece the accepted steps reach."""
        return float(self._accepted[-1][0]) if len(self._accepted) > 1 else -1.0

    def _degenerate(self, time: float) -> bool:
        """Whether the guard is gone, or is about to go at the present rate."""
        carry, constants, _ = self._attempt.inputs
        variables, ahead = carry[2:], 1e-6
        later = variables + ahead * self.stepper.rate(time, variables, constants).full()[:, 0]
        now, then = (
            self.stepper.guard(*at, constants).full()[:, 0] for at in ((time, variables), (time + ahead, later))
        )
        return not now @ then > 1e-8

    def sample(self, elapsed: Array) -> tuple[Array, Array]:
        """Rows of the state and of the drive's signal, at times into the piece just followed."""
        constants, accepted = self._attempt.inputs[1], np.array(self._accepted)
        accepted[:-1, 1] = np.diff(accepted[:, 0])
        variables = self.stepper.interpolate(accepted[:-1], constants, elapsed)
        states, signals = evaluate(self.stepper.state, elapsed[:, None], variables, constants)
        return states[..., 0], signals[..., 0]
