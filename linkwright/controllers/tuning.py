"""Changing a controller's parameters while it runs, without a jump in the joints."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from linkwright.controllers.drive import Drive
from linkwright.controllers.feedback import FADE, FeedbackConfig, Law, faded
from linkwright.controllers.gait import Gait, Piece
from linkwright.controllers.servos import ServoLaw


@dataclass(frozen=True)
class RetimedGait:
    """A gait that is `shift` seconds ahead, plus what is left since `since` of the signal that it took over from."""

    gait: Gait
    shift: float = 0.0
    since: float = 0.0
    rest: Piece | None = None

    def state(self, time: float) -> np.ndarray:
        own = self.gait.state(time + self.shift)
        return own + self.rest.state(time - self.since) if self.rest and time < self.since + FADE else own

    def followed_by(self, gait: Gait, time: float) -> RetimedGait:
        """The new gait goes on from the same phase, and position, speed and acceleration are continuous."""
        ratio = gait.period / self.gait.period if np.isfinite(gait.period + self.gait.period) else 1.0
        shift = (time + self.shift) * ratio - time
        gap = self.state(time) - gait.state(time + shift)
        return RetimedGait(gait, shift, time, Piece.quintic(FADE, gap, 0 * gap))


@dataclass(frozen=True)
class ShiftedSignal:
    """A signal from `start` on, which stands in for a piece."""

    signal: RetimedGait
    start: float

    def at(self, elapsed: ArrayLike) -> np.ndarray:
        return np.array([self.signal.state(self.start + each)[0] for each in np.ravel(elapsed)])


def retuned(law: Law, old: Drive, new: Drive, signal: RetimedGait) -> Law:
    """The running law of `old`, carried over to `new`."""
    assert new.setup
    if not isinstance(law, ServoLaw):
        return new.source.retune(law, new.setup) if isinstance(new.source, FeedbackConfig) else law
    assert new.servo
    if law.source and isinstance(new.source, FeedbackConfig) and new.source != old.source:
        law.source = new.source.retune(law.source, new.setup)
    if new.servo != old.servo:
        law.servo = faded(law.servo, new.servo.begin(new.setup))
    law.reference = signal.state
    return law
