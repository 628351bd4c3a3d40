"""How a controller acts on a robot: the one interface that both solvers call."""

from dataclasses import dataclass

import numpy as np

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import Feedback
from linkwright.controllers.gait import Gait, GaitLayout, Piece
from linkwright.controllers.servos import ServoConfig
from linkwright.core.config import Config


@dataclass(frozen=True)
class Drive:
    """A signal on some joints: their positions if `prescribed`, otherwise their torques.

    Without `feedback` the signal is `gait`. With it, the signal is decided one control period at a time, and `gait`
    is what a servo tracks, or else zero.
    """

    joints: tuple[str, ...]
    prescribed: bool
    gait: Gait
    feedback: Feedback | None = None
    tracks: bool = False
    """Whether `gait` holds the positions that the joints should have."""
    source: Config | None = None
    servo: ServoConfig | None = None
    context: ControllerContext | None = None
    """With the two tables, what it was built from."""

    @property
    def starts_on_gait(self) -> bool:
        """A servo that is given a step starts away from it."""
        return self.tracks and (self.prescribed or not self.gait.is_constant)

    @property
    def form(self) -> GaitLayout:
        return GaitLayout(len(self.joints), 2, 0) if self.feedback else self.gait.form


def zero_gait(count: int) -> Gait:
    return Gait((Piece.polynomial(np.inf, np.zeros((1, count))),))


PASSIVE = Drive((), False, zero_gait(0))
