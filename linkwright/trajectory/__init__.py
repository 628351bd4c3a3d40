"""The result of a run, which has the same form from either solver, and the files that hold it."""

from linkwright.trajectory.events import Event
from linkwright.trajectory.loading import load_run
from linkwright.trajectory.record import Trajectory

__all__ = ["Event", "Trajectory", "load_run"]
