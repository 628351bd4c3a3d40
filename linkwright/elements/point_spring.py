"""The `spring` tag between two points. It is written with nothing but what a user's own `ForceElement` has."""

from collections.abc import Mapping
from typing import Self

import casadi as ca
import numpy as np
from pydantic import model_validator

from linkwright.core.arrays import Array
from linkwright.core.config import NonNegative, Point
from linkwright.core.frames import Frame
from linkwright.elements.base import BuiltinElement, ForceElement
from linkwright.elements.laws import Floats
from linkwright.elements.numeric import NumericRobot
from linkwright.elements.symbolic import SymbolicRobot


class PointSpring(BuiltinElement, ForceElement):
    """A massless spring and damper whose tension is stiffness · (length − rest) + damping · (rate of length)."""

    tag = "spring"
    channels = ("spring_force",)
    coefficients = ("stiffness", "damping")

    link: str
    xyz: Point
    """One end, in m and the frame of `link`."""
    to_link: str
    to_xyz: Point
    """The other end, in the frame of `to_link`."""
    stiffness: NonNegative
    """In N/m."""
    rest: NonNegative
    """The length at which it is relaxed, in m."""
    damping: NonNegative = 0.0
    """In N·s/m."""

    @model_validator(mode="after")
    def _joins_two_links(self) -> Self:
        if self.link == self.to_link:
            raise ValueError("link and to_link are the same; name the two links that the spring joins")
        return self

    def numeric(self, robot: NumericRobot) -> None:
        near, far = robot.link(self.link), robot.link(self.to_link)
        start, end = near.point(self.xyz), far.point(self.to_xyz)
        length = float(np.linalg.norm(end - start))
        direction = (end - start) / length if length else np.zeros(3)
        stretching = direction @ (far.velocity_at(end) - near.velocity_at(start))
        force = (self.stiffness * (length - self.rest) + self.damping * stretching) * direction
        robot.apply_force(self.link, force, self.xyz)
        robot.apply_force(self.to_link, -force, self.to_xyz)
        robot.record("spring_force", force)

    def symbolic(self, robot: SymbolicRobot) -> None:
        frames = robot.link(self.link), robot.link(self.to_link)
        ends = frames[0].point(self.xyz), frames[1].point(self.to_xyz)
        span = ends[1] - ends[0]
        span_rate = frames[1].velocity_at(ends[1]) - frames[0].velocity_at(ends[0])
        squared = ca.sumsqr(span) + 1e-100  # so that it has a derivative where the ends meet
        pull = self.stiffness * (span - self.rest * span / ca.sqrt(squared))
        pull += self.damping * ca.dot(span, span_rate) * span / squared
        robot.apply_force(self.link, pull, self.xyz)
        robot.apply_force(self.to_link, -pull, self.to_xyz)
        robot.record("spring_force", pull)

    def points(self) -> list[tuple[str, Floats]]:
        return [(self.link, self.xyz), (self.to_link, self.to_xyz)]

    def potential_energy(self, frames: Mapping[str, Frame], positions: Mapping[str, Array], gravity: Floats) -> Array:
        span = frames[self.to_link].point(self.to_xyz) - frames[self.link].point(self.xyz)
        return self.stiffness * (np.linalg.norm(span, axis=-1) - self.rest) ** 2 / 2
