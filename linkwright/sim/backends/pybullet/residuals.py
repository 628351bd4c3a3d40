"""How large an error the constraint solver may leave.

An error e in speed, at the end of a step h, is an error e/h in acceleration. Divided by the robot's own acceleration,
that is also the relative error that the forces of the step may have. Accelerations are in rad/s², or in robot sizes a
second squared.
"""

from typing import NamedTuple

ROUNDING = 2e-14
"""An error in position below this fraction of the position, or of the robot's size, is put down to rounding."""


class Accuracy(NamedTuple):
    """Two bounds on the error in acceleration, as fractions of the robot's own acceleration."""

    target: float
    """The solver's settings are tightened until the error is below this."""
    acceptable: float
    """If the error is above this on average, the run gets an event."""


SMOOTH = Accuracy(target=1e-6, acceptable=1e-3)
"""The bounds while no contact slides."""

SLIDING = Accuracy(target=1e-3, acceptable=1e-2)
"""The bounds while a contact slides. The time step itself then leaves errors of this size, and each further digit costs
hundreds of iterations."""
