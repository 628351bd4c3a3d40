"""Things that happen in a run and that the ideal equations leave out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.robots.description import Joint, Robot

EventKind = Literal[
    "slip",
    "impulse",
    "lift",
    "collision",
    "fall",
    "friction",
    "gap",
    "limit",
    "saturation",
    "speed",
    "unconverged",
    "unresolved",
    "unstable",
    "violated",
    "stiff",
    "doubt",
    "remark",
]

BY_HAND = ("was given by hand", "was first pushed", "was first changed")
"""How the remarks end which say that the scenario alone does not give the run."""
TUNNELLING = "passed through the terrain (shorten engine.time_step)"
"""How the remark ends which says that a shape got under a grid of heights."""
FLUID = "<added_mass>"
"""The name of the "violated" event that is about the fluid, and not about a constraint."""

_DESCRIPTIONS: dict[EventKind, str] = {
    "slip": "the wheel on link '{}' slipped",
    "impulse": "a jump in joint speed needed unlimited grip from the wheel on link '{}'",
    "lift": "a support on link '{}' lifted off the ground",
    "collision": "link '{}' touched the ground",
    "fall": "the robot fell, with its root link '{}'",
    "friction": "the friction of '{}' differed from Coulomb's law by {error:.1%} of its impulse, while it slid",
    "gap": "the loop on link '{}' came open",
    "limit": "joint '{}' hit a limit",
    "saturation": "the drive of joint '{}' saturated",
    "speed": "joint '{}' reached its speed limit",
    "unconverged": "the engine's constraint solver did not converge at joint '{}'",
    "unresolved": "the engine's constraint solver did not converge at the contact of link '{}'",
    "unstable": "engine.time_step became too long for the damping or spring of saturated joint '{}'",
    "violated": "the engine could not hold the constraint of {}",
    "stiff": "engine.time_step became too long for the stiffness or damping of {}",
    "doubt": "{}",
    "remark": "{}",
}
_FLUID_MISSED = "the engine found no force of {} that matched the robot's acceleration"


@dataclass(frozen=True, order=True)
class Event:
    """The first time in a run that something happened to a link or joint, such as a wheel slipping.

    Events sort by time, and `str(event)` describes one in words.
    """

    time: float
    """When it first happened, in s from the start of the run."""
    kind: EventKind
    """What happened.

    For these, `name` is a link:

    - "slip": its wheel slipped.
    - "impulse": a jump in joint speed needed unlimited grip from its wheel.
    - "lift": its wheel, caster or foot lifted off the ground.
    - "collision": it touched the ground.
    - "fall": it is the root, and the robot fell: it tilted 60° from its start, or its trunk lay on something.
    - "friction": it slid, and the engine's friction on it was off by the fraction `error`. This can name an object.
    - "gap": its loop came open.
    - "unresolved": the engine's constraint solver did not converge at its contact.

    For these, `name` is a joint:

    - "limit": it hit a position limit.
    - "saturation": its drive reached its effort limit.
    - "speed": it reached its speed limit.
    - "unconverged": the engine's constraint solver did not converge at it.
    - "unstable": once its drive had saturated, the time step was too long for its damping or spring.

    There are four more:

    - "violated": the engine could not hold the constraint of the user's element `name`. If that is "`<added_mass>`",
      the fluid's force in a step did not match the step's acceleration.
    - "stiff": the time step became too long for the stiffness or damping of the element `name`.
    - "doubt": the theory of walking may be wrong about the motion, for the reason that `name` gives.
    - "remark": a message from the controller or the simulator, whose text is `name`.
    """
    name: str
    """The link, joint or element that it happened to, or the text of a doubt or a remark."""
    error: float | None = field(default=None, compare=False)
    """For a "friction" event, how far the friction was from Coulomb's law, as a fraction of it. Otherwise None."""

    def __str__(self) -> str:
        description = _FLUID_MISSED if (self.kind, self.name) == ("violated", FLUID) else _DESCRIPTIONS[self.kind]
        return f"{description.format(self.name, error=self.error or 0.0)} at t = {self.time:.4g} s"


def limit_thresholds(joint: Joint) -> tuple[float, float, float, float]:
    """Return the lowest and highest position, and the greatest speed and effort, beyond which a joint has an event."""
    tolerance = 1e-9 * min(1.0, (joint.upper - joint.lower) or 1.0)
    almost_one = 1 - 1e-9
    return joint.lower - tolerance, joint.upper + tolerance, joint.speed * almost_one, joint.effort * almost_one


class EventLog:
    """Collects the events of a run, and keeps the earliest of each kind for each name."""

    def __init__(self) -> None:
        self._first_times: dict[tuple[EventKind, str], float] = {}
        self._errors: dict[tuple[EventKind, str], float] = {}

    def add(self, kind: EventKind, name: str, time: float) -> None:
        """Record an event, unless an earlier one has the same kind and name."""
        self._first_times[kind, name] = min(float(time), self._first_times.get((kind, name), np.inf))

    def add_where(self, kind: EventKind, name: str, times: Array, happened: NDArray[np.bool_]) -> None:
        """Record an event at the first of the `times` for which `happened` is true, if there is one."""
        if np.count_nonzero(happened):
            self.add(kind, name, times[happened.argmax()])

    def add_joint_limits(
        self, robot: Robot, driven: Collection[str], times: Array, positions: Array, speeds: Array, efforts: Array
    ) -> None:
        """Record where a joint passed a position limit, and where a `driven` one reached its speed or effort limit.

        The arrays have one row for each of the `times`, and one column for each moving joint.
        """
        for joint, position, speed, effort in zip(robot.moving, positions.T, speeds.T, efforts.T, strict=True):
            lower, upper, top_speed, top_effort = limit_thresholds(joint)
            self.add_where("limit", joint.name, times, (position < lower) | (position > upper))
            if joint.name in driven:
                self.add_where("speed", joint.name, times, np.abs(speed) > top_speed)
                self.add_where("saturation", joint.name, times, np.abs(effort) > top_effort)

    def add_friction_error(self, name: str, time: float, error: float) -> None:
        """Record a "friction" event, which keeps the latest `error` that it is given."""
        self.add("friction", name, time)
        self._errors["friction", name] = float(error)

    def add_remark(self, text: str, time: float) -> None:
        self.add("remark", text, time)

    def add_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self.add(event.kind, event.name, event.time)
            if event.error is not None:
                self._errors[event.kind, event.name] = event.error

    @property
    def events(self) -> tuple[Event, ...]:
        """The events so far, in order of time."""
        events = (Event(time, *key, self._errors.get(key)) for key, time in self._first_times.items())
        return tuple(sorted(events))


def event_as_json(event: Event) -> dict[str, object]:
    """Return an event's time, kind and name, and its error if it has one."""
    return {key: value for key, value in vars(event).items() if value is not None}
