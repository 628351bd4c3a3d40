"""A scenario's `loads`."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import model_validator

from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Positive, Vec3
from linkwright.core.frames import Frame
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import Floats, ForceLaw, Forces, Site, SiteReader
from linkwright.elements.terms import AppliedForce, Kinematics

SAME_TIME = 1e-9
"""Two times that differ by less than this share count as one, as 0.3 and 3 · 0.1 should."""

_SHORTEST_PUSH = 1e-6  # of the time at which it starts


class Load(BuiltinElement):
    """A constant world force at a point of a link. With a `start` or a `stop`, it is a push."""

    tag = "load"

    link: str
    xyz: Vec3 = (0.0, 0.0, 0.0)
    """In m and the link's frame."""
    force: Vec3
    """In N and world axes."""
    start: NonNegative = 0.0
    """When it begins to act, in s."""
    stop: Positive | None = None
    """When it ceases, in s. With None, the default, it never does."""

    @model_validator(mode="after")
    def _stops_after_start(self) -> Self:
        if self.stop is not None and self.stop <= self.start * (1 + _SHORTEST_PUSH):
            raise ValueError(
                f"stop is {self.stop:g} s, which is not after start, {self.start:g} s; give the time at which the push "
                "ends, and not how long it lasts"
            )
        return self

    @property
    def is_push(self) -> bool:
        """Whether it acts for only a part of the time."""
        return self.start > 0 or self.stop is not None

    def share_of_step(self, time: float, time_step: float) -> float:
        """The part of the engine's step from `time` during which it acts. Scaled by that, its impulse is exact."""
        overlap = min(time + time_step, self.stop or math.inf) - max(time, self.start)
        return overlap / time_step if overlap > 4 * math.ulp(time + time_step) else 0.0

    @classmethod
    def force_law(cls, elements: Sequence["Load"]) -> ForceLaw:
        return _Loads(elements)

    def applied_force(self, kinematics: Kinematics) -> AppliedForce:
        body = kinematics.bodies[self.link]
        force = body.rotation.T @ self.force
        if (time := kinematics.push_time) is not None:
            force *= time >= self.start
            if self.stop is not None:
                force *= time < self.stop
        return AppliedForce(body.velocity_at(self.xyz), force)

    def potential_energy(
        self, frames: Mapping[str, Frame], positions: Mapping[str, Array], gravity: Floats
    ) -> Array | float:
        return 0.0 if self.is_push else -(frames[self.link].point(self.xyz) @ self.force)


class _Loads(ForceLaw):
    def __init__(self, loads: Sequence[Load]) -> None:
        self.sites = [Site(load.link, load.xyz) for load in loads]
        self._forces = [(site, load.force) for site, load in zip(self.sites, loads, strict=True)]

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        forces.site_forces += self._forces
