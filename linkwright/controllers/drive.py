"""How a controller acts on a robot: the one interface that both solvers call."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import Feedback
from linkwright.controllers.gait import Gait, GaitLayout, Piece
from linkwright.controllers.modes import DriveModes
from linkwright.controllers.servos import ServoConfig
from linkwright.controllers.shape_modes import ShapeModes
from linkwright.core.config import Config


@dataclass(frozen=True)
class Drive:
    """A signal on some joints: the positions of those that are `prescribed`, and the torques of the others.

    Without `feedback` the signal is `gait`. With it, the signal is decided one control period at a time, and `gait`
    is what the controller's keys describe, as for a servo to track, or else zero.
    """

    joints: tuple[str, ...]
    """The names of the driven joints."""
    modes: DriveModes
    """The drive of each of them."""
    gait: Gait
    """The part of the signal that is known in advance. For a velocity drive it is the integral of the given speed."""
    feedback: Feedback | None = None
    """The sampled control law or servo, or None for an open-loop drive."""
    on_gait: tuple[str, ...] = ()
    """The joints for which `gait` holds the positions that they should have."""
    source: Config | None = None
    """The validated keys of the controller's `kind`, or None if there is no controller."""
    servo: ServoConfig | None = None
    """The validated gains of the servo, or None if there is no servo."""
    context: ControllerContext | None = None
    """What the controller was built with, which is needed again to change its keys during a run."""
    shape_modes: ShapeModes | None = None
    """The patterns whose amplitudes the controller's keys give, or None if they give each joint's own signal."""

    @property
    def signal_count(self) -> int:
        """How many signals the keys of a gait describe: one for each mode, or else for each driven joint."""
        return len(self.shape_modes.names if self.shape_modes else self.joints)

    @cached_property
    def prescribed(self) -> tuple[str, ...]:
        """The joints whose motion is given to the solvers: those with a prescribed or a velocity drive."""
        return tuple(compress(self.joints, self.modes.is_prescribed))

    @property
    def prescribed_on_gait(self) -> tuple[str, ...]:
        """The prescribed joints, if their motion is known in advance."""
        return self.prescribed if self.on_gait else ()

    @property
    def tracking(self) -> tuple[str, ...]:
        """The joints whose servo tracks the gait."""
        return tuple(name for name in self.on_gait if name not in self.prescribed)

    @property
    def tracks_a_step(self) -> bool:
        """Whether the servo's reference is constant."""
        return self.gait.is_constant(self.columns(self.tracking))

    @property
    def gait_is_position(self) -> bool:
        """Whether the keys give a position for every driven joint, so that a repeating gait is a loop of shapes."""
        return bool(self.on_gait) and bool(self.modes.takes_position.all())

    @property
    def starting_on_gait(self) -> tuple[str, ...]:
        """The joints that start at the gait's first position. A servo with a constant target starts away from it."""
        return self.prescribed_on_gait if self.tracks_a_step else self.on_gait

    @property
    def form(self) -> GaitLayout:
        """The dimensions of the signal's coefficients. With feedback, it is a polynomial in each control period."""
        if not self.feedback:
            return self.gait.form
        if self.prescribed_on_gait:
            return GaitLayout(len(self.joints), powers=6, waves=0)
        return GaitLayout(len(self.joints), powers=3 if self.modes.is_velocity.any() else 2, waves=0)

    def columns(self, names: Iterable[str]) -> list[int]:
        """Return where some of the driven joints are in the signal."""
        return [self.joints.index(name) for name in names]


def zero_gait(count: int) -> Gait:
    """Return a gait that is zero for ever, on `count` joints."""
    return Gait((Piece.polynomial(np.inf, np.zeros((1, count))),))


PASSIVE = Drive(joints=(), modes=DriveModes(()), gait=zero_gait(0))
"""The drive of a scenario without a controller."""
