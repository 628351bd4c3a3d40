"""The result of a run, the same from either solver."""

from linkwright.trajectory.events import Event
from linkwright.trajectory.record import Trajectory
from linkwright.trajectory.storage import load_run

__all__ = ["Event", "Trajectory", "load_run"]
