"""The `loop` tag, with the theory's constraints. Each back end closes it with joints of its own."""

from typing import Any, Self

import casadi as ca
from pydantic import model_validator

from linkwright.core.config import Direction, Point
from linkwright.elements.base import BuiltinElement
from linkwright.elements.laws import Floats
from linkwright.elements.terms import ConstraintRow, Kinematics


class Loop(BuiltinElement):
    """Joins two points of the tree: with a hinge if there is an axis, and otherwise with a ball joint."""

    tag = "loop"
    force_channel = "loop_force"
    channels = ("loop_force", "loop_gap")

    link: str
    xyz: Point
    """One end, in m and the frame of `link`."""
    to_link: str
    to_xyz: Point
    """The other end, in the frame of `to_link`."""
    axis: Direction | None = None
    """A hinge's axis, in the frame of `link`."""
    to_axis: Direction | None = None
    """The same axis in the frame of `to_link`."""

    @model_validator(mode="after")
    def _joins_two_links(self) -> Self:
        if self.link == self.to_link:
            raise ValueError("link and to_link are the same; name the two links to join")
        if self.to_axis and not self.axis:
            raise ValueError("to_axis needs axis; give both, or neither for a ball joint")
        return self

    def points(self) -> list[tuple[str, Floats]]:
        return [(self.link, self.xyz)]

    def constraint_rows(self, kinematics: Kinematics) -> list[ConstraintRow]:
        return _closure_rows(kinematics, self)


def _closure_rows(kinematics: Kinematics, loop: Any) -> list[ConstraintRow]:
    """The two ends coincide and, for a hinge, so do the two axes. Both are written in the first link's frame."""
    near, far = kinematics.bodies[loop.link], kinematics.bodies[loop.to_link]
    gap = near.rotation.T @ (near.xyz - far.point(loop.to_xyz)) + loop.xyz
    rows = [ConstraintRow("loop", loop.link, kinematics.rate(gap[k]), near.rotation[:, k], gap[k]) for k in range(3)]
    if loop.axis is not None:
        x, y, z = loop.axis.elements()
        sign = ca.if_else(z < 0, -1, 1)
        share = -1 / (sign + z)  # a basis across any unit vector, without a special case
        across = ca.blockcat(
            [[1 + sign * x * x * share, sign * x * y * share, -sign * x], [x * y * share, sign + y * y * share, -y]]
        )
        tilts = kinematics.size * across @ near.rotation.T @ far.rotation @ loop.to_axis  # lengths, like the gap
        rows += [
            ConstraintRow("loop", loop.link, kinematics.rate(tilt), ca.DM(3, 1), tilt) for tilt in tilts.elements()
        ]
    return rows
