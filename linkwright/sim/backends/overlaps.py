"""What every engine says about bodies that overlap at the start."""

from collections.abc import Iterable

from linkwright.robots.description import Robot
from linkwright.robots.findings import some_of
from linkwright.trajectory.events import EventLog


def overlap_error(scenario: str, first: str, second: str, depth: float, key: str) -> str:
    """Return the message for a body that starts `depth` metres inside another, and that the `key` would move."""
    return (
        f"{scenario}: {first} starts {depth:.3g} m inside {second}; move them apart with "
        f"{key}, whose z is chosen to rest on the ground, but not on objects, if you leave it out"
    )


def log_overlapping_links(robot: Robot, pairs: Iterable[tuple[int, ...]], log: EventLog) -> None:
    """Remark on the pairs of links, given by their numbers, that self-collision leaves out because they overlap."""
    names = some_of(f"'{robot.link_names[a]}' with '{robot.link_names[b]}'" for a, b in sorted(pairs))
    log.add_remark(f"links that overlap at the start pass through each other: {names}", 0.0)
