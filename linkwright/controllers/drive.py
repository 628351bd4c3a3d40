"""How a controller acts on a robot: the one interface that both solvers call."""

from dataclasses import dataclass

import numpy as np

from linkwright.controllers.gait import Gait, Piece


@dataclass(frozen=True)
class Drive:
    """A signal on some joints: their positions if `prescribed`, otherwise their torques."""

    joints: tuple[str, ...]
    prescribed: bool
    gait: Gait


PASSIVE = Drive((), False, Gait((Piece.polynomial(np.inf, np.zeros((1, 0))),)))
