"""The result of a run, the same from either solver."""

from linkwright.trajectory.events import Event
from linkwright.trajectory.loading import load_run
from linkwright.trajectory.record import Trajectory

__all__ = ["Event", "Trajectory", "load_run"]
