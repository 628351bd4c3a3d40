"""What passes between an element's numeric law and the engine at every step. All of it is in SI units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from linkwright.core.arrays import Array
from linkwright.core.frames import Frame

Floats = Sequence[float]

SiteState = tuple[Floats, Floats, Floats]
"""A site's quaternion, velocity and angular velocity, in world axes and as plain floats."""


@dataclass(frozen=True, eq=False)
class Site:
    """A frame that is fixed in a link. The engine is told of it before the run, and so reads and pushes it quickly."""

    link: str
    xyz: Floats | Array
    rotation: Array = field(default_factory=lambda: np.eye(3))


class MotionReader(Protocol):
    """The state of a robot at one instant."""

    def link_frame(self, link: str) -> Frame:
        """The pose and velocity of a link's frame."""

    def joint_state(self, joint: str) -> tuple[float, float]:
        """The position and speed of a moving joint."""


class SiteReader(MotionReader, Protocol):
    """The same, with the sites that the engine was told of."""

    def site_states(self, sites: Sequence[Site]) -> Sequence[SiteState]:
        """The states of these sites, in this order."""


class Forces:
    """All that is applied to a robot during one step, besides gravity and its drives. Entries add up."""

    __slots__ = ("joint_efforts", "link_wrenches", "site_forces", "site_wrenches")

    def __init__(self) -> None:
        self.site_wrenches: list[tuple[Site, Floats, Floats]] = []
        """A force at a site and a torque, both in the site's own axes."""
        self.site_forces: list[tuple[Site, Floats]] = []
        """A force at a site, in world axes."""
        self.link_wrenches: list[tuple[str, Array, Array]] = []
        """A force at the origin of a link's frame and a torque, both in world axes."""
        self.joint_efforts: list[tuple[str, float]] = []
        """A torque on a moving joint, or a force if it is prismatic."""

    def copy(self) -> "Forces":
        copy = Forces()
        for name in self.__slots__:
            getattr(copy, name).extend(getattr(self, name))
        return copy


class ForceLaw:
    """The numeric law of all the elements of one kind, for one run of the engine."""

    sites: Sequence[Site] = ()

    def set_world(self, gravity: Floats, wind: Floats) -> None:
        """Take note of the acceleration of gravity and the fluid's velocity in world axes, before the run."""

    def apply(self, time: float, robot: SiteReader, forces: Forces) -> None:
        """Add to `forces` for the step that starts at `time`. An engine may attempt a step several times."""
        raise NotImplementedError

    def keep(self) -> None:
        """The step has been taken, with the forces of the last `apply`. Keep what `record` needs of them."""

    def record(self, count: int, frames: Mapping[str, Frame]) -> dict[str, Array]:
        """The channels of the first `count` steps since the last call, whose link `frames` have one row a step."""
        return {}

    def damping(self, motions: Mapping[str, Frame], speed: float) -> Array | float:
        """The generalised damping matrix, which limits the time step, for links that move at up to `speed` in m/s.

        `motions` are the links' frames, with one row of velocity for each generalised coordinate.
        """
        return 0.0

    def stiffness(self, gearing: Mapping[str, Array]) -> Array | float:
        """The generalised stiffness matrix. `gearing` is each moving joint's rate for each generalised coordinate."""
        return 0.0
