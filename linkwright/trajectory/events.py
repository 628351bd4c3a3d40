"""Things that happen in a run and that the ideal equations leave out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linkwright.core.arrays import Array
from linkwright.robots.description import Robot

_PHRASES = {
    "slip": "the wheel on link '{}' slipped",
    "impulse": "a jump in joint speed needed unlimited grip from the wheel on link '{}'",
    "lift": "a support on link '{}' lifted off the ground",
    "collision": "link '{}' touched the ground",
    "gap": "the loop on link '{}' came open",
    "limit": "joint '{}' hit a limit",
    "saturation": "the drive of joint '{}' saturated",
    "speed": "joint '{}' reached its speed limit",
    "unconverged": "the engine's constraint solver did not converge at joint '{}'",
    "unresolved": "the engine's constraint solver did not converge at the contact of link '{}'",
    "unstable": "engine.time_step became too long for the damping or spring of saturated joint '{}'",
    "violated": "the engine could not hold the constraint of {}",
    "remark": "{}",
}


@dataclass(frozen=True, order=True)
class Event:
    """The first time something happened to a link or joint."""

    time: float
    kind: str
    """A key of `_PHRASES`. A controller's remark has its text as the name."""
    name: str

    def __str__(self) -> str:
        return f"{_PHRASES[self.kind].format(self.name)} at t = {self.time:.4g} s"


class EventLog:
    """Keeps the first event of each kind for each name."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], float] = {}

    def add(self, kind: str, name: str, time: float) -> None:
        self._first[kind, name] = min(float(time), self._first.get((kind, name), np.inf))

    def add_where(self, kind: str, name: str, times: Array, happened: NDArray[np.bool_]) -> None:
        if happened.any():
            self.add(kind, name, times[happened.argmax()])

    def add_joint_limits(
        self, robot: Robot, driven: Collection[str], times: Array, positions: Array, speeds: Array, efforts: Array
    ) -> None:
        reached = 1 - 1e-9
        for joint, position, speed, effort in zip(robot.moving, positions.T, speeds.T, efforts.T, strict=True):
            slack = 1e-9 * min(1.0, joint.upper - joint.lower or 1.0)
            beyond = (position < joint.lower - slack) | (position > joint.upper + slack)
            self.add_where("limit", joint.name, times, beyond)
            if joint.name in driven:
                self.add_where("speed", joint.name, times, np.abs(speed) > joint.speed * reached)
                self.add_where("saturation", joint.name, times, np.abs(effort) > joint.effort * reached)

    def add_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self.add(event.kind, event.name, event.time)

    @property
    def events(self) -> tuple[Event, ...]:
        return tuple(sorted(Event(time, kind, name) for (kind, name), time in self._first.items()))
