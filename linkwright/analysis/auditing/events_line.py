"""The line "events": whether the engine itself reported that the run is unreliable."""

from collections.abc import Iterable

from linkwright.analysis.auditing.audit_line import AuditLine
from linkwright.trajectory import Event
from linkwright.trajectory.events import TUNNELLING

_WRONG_EVENTS = ("unconverged", "unresolved", "unstable", "gap", "violated", "stiff")
_DOUBTFUL_EVENTS = ("friction", "impulse")
_MAX_NAMED_EVENTS = 3


def wrong_events(events: Iterable[Event]) -> list[Event]:
    """Return those of the events that make a run wrong."""
    return [event for event in events if event.kind in _WRONG_EVENTS or event.name.endswith(TUNNELLING)]


def events_line(events: tuple[Event, ...]) -> AuditLine:
    """Return the line on the events in which the engine itself says that the run is unreliable."""
    wrong = wrong_events(events)
    found = wrong + [event for event in events if event.kind in _DOUBTFUL_EVENTS]
    if not found:
        return AuditLine("events", "pass", "the engine reported no trouble")
    reason = "; ".join(map(str, found[:_MAX_NAMED_EVENTS]))
    if len(found) > _MAX_NAMED_EVENTS:
        reason += f"; and {len(found) - _MAX_NAMED_EVENTS} more"
    return AuditLine("events", "fail" if wrong else "warn", reason)
