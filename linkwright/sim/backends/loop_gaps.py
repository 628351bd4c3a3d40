"""How far an engine lets loops come open."""

from linkwright.core.arrays import Array
from linkwright.elements import Loop
from linkwright.robots.loops import gaps, loop_scale
from linkwright.sim.backends.interface import Steps
from linkwright.trajectory.events import EventLog

_OPEN_GAP = 0.01  # of `loop_scale`; a larger gap is logged as an event


def loop_gaps(steps: Steps, log: EventLog) -> Array:
    """Return the channel `loop_gap` of some steps, and log their `gap` events."""
    found = gaps(steps.robot, list(steps.frames.values()))
    for loop, gap in zip(steps.robot.tagged(Loop), found.T, strict=True):
        log.add_where("gap", loop.link, steps.times, gap > _OPEN_GAP * loop_scale(steps.robot))
    return found
