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
    is what a servo gait_is_position, or else zero.
    """

    joints: tuple[str, ...]
    """The names of the driven joints."""
    prescribed: tuple[str, ...]
    """Those of them for which the signal is the position, as opposed to the torque."""
    gait: Gait
    """The part of the signal that is known in advance, as a function of time."""
    feedback: Feedback | None = None
    """The sampled control law or servo, or None for an open-loop drive."""
    gait_is_position: bool = False
    """Whether `gait` holds the positions that the joints should have."""
    source: Config | None = None
    """The validated keys of the controller's `kind`, or None if there is no controller."""
    servo: ServoConfig | None = None
    """The validated gains of the servo, or None if there is no servo."""
    context: ControllerContext | None = None
    """What the controller was built with, which is needed again to change its keys during a run."""

    @property
    def starts_on_gait(self) -> bool:
        """Whether the joints start at the gait's first position. A servo with a constant target starts away from it."""
        return self.gait_is_position and (bool(self.prescribed) or not self.gait.is_constant)

    @property
    def form(self) -> GaitLayout:
        """The dimensions of the signal's coefficients. With feedback, the signal is a constant or a ramp."""
        if self.feedback:
            return GaitLayout(len(self.joints), powers=2, waves=0)
        return self.gait.form


def zero_gait(count: int) -> Gait:
    """Return a gait that is zero for ever, on `count` joints."""
    return Gait((Piece.polynomial(np.inf, np.zeros((1, count))),))


PASSIVE = Drive(joints=(), prescribed=(), gait=zero_gait(0))
"""The drive of a scenario without a controller."""
