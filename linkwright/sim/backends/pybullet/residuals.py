"""How large an error the constraint solver may leave.

An error e in speed, at the end of a step h, is an error e/h in acceleration. Its share of the accelerations that the
robot has is also the share by which the forces of that step may be wrong. Accelerations are in rad/s², or in robot
sizes a second squared.
"""

from typing import NamedTuple

ROUNDING = 2e-14
"""An error in position below this share of the position, or of the robot's size, is no fault of the solver."""


class Accuracy(NamedTuple):
    """Errors in acceleration, as shares of the robot's own."""

    wanted: float
    """The solver works harder until it is below this."""
    needed: float
    """Above this on average, the run gets an event."""


SMOOTH = Accuracy(wanted=1e-6, needed=1e-3)
SLIDING = Accuracy(wanted=1e-3, needed=1e-2)
"""Where a contact slides, the step itself leaves errors of this size, and each digit costs hundreds of iterations."""
