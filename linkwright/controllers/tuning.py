"""Changing a controller's parameters while it runs, without a jump in the joints."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkwright.controllers.drive import Drive
from linkwright.controllers.feedback import FADE_TIME, FeedbackConfig, Law, faded
from linkwright.controllers.gait import Gait, Piece
from linkwright.controllers.servos import ServoLaw
from linkwright.core.arrays import Array


@dataclass(frozen=True)
class RetimedGait:
    """A gait that has taken over from another during a run, shifted in time and blended so that nothing jumps."""

    gait: Gait
    time_shift: float = 0.0
    """How far the gait's own time is ahead of the run's, in s."""
    switch_time: float = 0.0
    """The run's time at which this gait took over, in s."""
    correction: Piece | None = None
    """The difference from the previous signal at `switch_time`, which decays to zero over `fade_time`."""
    offset: Array | float = 0.0
    """What stays added to the positions, for joints whose gait gives only their speed."""
    fade_time: float = FADE_TIME
    """In s."""

    def state(self, time: float) -> Array:
        """Return the position, speed and acceleration at the run's `time`, of shape (3, joints)."""
        state = self.gait.state(time + self.time_shift)
        state[0] += self.offset
        if self.correction and time < self.switch_time + self.fade_time:
            return state + self.correction.state(time - self.switch_time)
        return state

    def followed_by(self, gait: Gait, time: float, is_velocity: NDArray[np.bool_]) -> RetimedGait:
        """Switch to `gait` at `time`, keeping the phase and a continuous position, speed and acceleration.

        A joint with a velocity drive passes to its new speed, and makes up no distance.
        """
        both_periodic = np.isfinite(gait.period + self.gait.period)
        period_ratio = gait.period / self.gait.period if both_periodic else 1.0
        time_shift = (time + self.time_shift) * period_ratio - time
        difference = self.state(time) - gait.state(time + time_shift)
        # A difference in acceleration that faded over many periods would carry the joints far outside both gaits.
        fade_time = min(FADE_TIME, gait.period / 4, self.gait.period / 4)
        # The difference in position that is left once a cubic has taken the difference in speed to zero.
        offset = is_velocity * ([1, fade_time / 2, fade_time**2 / 12] @ difference)
        difference[0] -= offset
        correction = Piece.quintic(fade_time, difference, 0 * difference)
        return RetimedGait(gait, time_shift, time, correction, offset, fade_time)


@dataclass(frozen=True)
class ShiftedSignal:
    """A retimed gait from the time `start` on, which can be used in place of a `Piece` that begins then."""

    signal: RetimedGait
    start: float

    def at(self, elapsed: ArrayLike) -> Array:
        """Return the signal's value, with one row for each time since `start`."""
        return np.array([self.signal.state(self.start + time)[0] for time in np.ravel(elapsed)])


def retuned(law: Law, old: Drive, new: Drive, signal: RetimedGait) -> Law:
    """Carry the running law of the drive `old` over to the drive `new`. A servo then tracks `signal`."""
    assert new.context
    if not isinstance(law, ServoLaw):
        if isinstance(new.source, FeedbackConfig):
            return new.source.retune(law, new.context)
        return law
    assert new.servo
    if law.source and isinstance(new.source, FeedbackConfig) and new.source != old.source:
        law.source = new.source.retune(law.source, new.context)
    if new.servo != old.servo:
        law.servo = faded(law.servo, new.servo.begin(new.context))
    law.known_delay = new.servo.known_delay
    law.reference = signal.state
    return law
