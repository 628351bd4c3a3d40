"""A snake that steers toward waypoints by bending its travelling wave."""

from collections.abc import Callable
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from linkwright.controllers.context import ControllerContext
from linkwright.controllers.feedback import FeedbackConfig, Law
from linkwright.controllers.state import State
from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Positive


class Serpenoid(FeedbackConfig):
    """The root is the head and points along its x; the joints follow it in order, and turn about their links' z."""

    drives: ClassVar[tuple[str, ...]] = ("prescribed", "servo")

    amplitude: float
    lag: float
    omega: Positive = 1.0
    waypoints: tuple[Annotated[tuple[float, ...], Field(min_length=2, max_length=2)], ...] = ()
    tolerance: Positive = 0.1
    gain: NonNegative = 0.3
    max_offset: NonNegative = 0.25
    offset: float = 0.0

    def prepare(self, setup: ControllerContext) -> Callable[[], Law]:
        return lambda: SerpenoidLaw(self, setup)


class SerpenoidLaw:
    """The wave grows from nothing, and comes to rest after the last waypoint. `table` is read at every call."""

    def __init__(self, table: Serpenoid, setup: ControllerContext) -> None:
        self.table, self._period = table, setup.period
        self._reached, self._phase, self._first = 0, 0.0, np.zeros(0)
        self._stages = np.array([[0.0, 0.0, table.lag, table.omega, 1.0]] * 2)
        self._senses = np.array([np.sign(joint.axis[2]) for joint in setup.plant.driven])

    def __call__(self, state: State) -> Array:
        table, offset, going = self.table, self.table.offset, True
        if table.waypoints:
            frames = state.posture.frames(state.robot)
            masses = np.array([link.mass for link in state.robot.links])
            centres = np.array([frame.point(link.com) for link, frame in zip(state.robot.links, frames, strict=True)])
            centre, heading = masses @ centres / masses.sum(), masses @ [frame.rotation[:, 0] for frame in frames]
            if going := self._reached < len(table.waypoints):
                way = complex(*(table.waypoints[self._reached] - centre[:2]))
                offset -= np.clip(
                    table.gain * np.angle(way / complex(*heading[:2])), -table.max_offset, table.max_offset
                )
                if abs(way) < table.tolerance:
                    self._reached += 1
                    state.report(f"waypoint {self._reached} was reached")
        wanted = np.array([table.amplitude, offset, table.lag, going * table.omega, 0.0])
        for stage in self._stages:  # two lags in a row, so that no speed jumps
            stage += (wanted - stage) * min(1.0, table.omega * self._period)
            wanted = stage
        amplitude, offset, lag, omega, unchanged = wanted
        self._phase += omega * self._period
        self._first = self._first if len(self._first) else state.positions
        wave = offset + amplitude * np.sin(self._phase - lag * np.arange(len(self._senses)))
        return unchanged * self._first + self._senses * wave
