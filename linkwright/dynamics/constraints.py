"""Ideal constraints, each as a velocity that stays zero. Tags arrive with symbolic numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import casadi as ca

from linkwright.dynamics.tree import SymbolicFrame, Tree
from linkwright.elements import Caster, Foot, Loop, Wheel

UP = ca.DM([0, 0, 1])


@dataclass(frozen=True)
class ConstraintRow:
    kind: str
    """normal (a support stays on the ground), lateral (an axle does not slide) or loop."""
    link: str
    velocity: ca.SX
    direction: ca.SX
    """The world direction of the constraint's force."""
    gap: ca.SX | float = 0.0
    """For a loop, what `velocity` is the rate of."""


def _resting(link: str, body: SymbolicFrame, centre: ca.SX) -> ConstraintRow:
    return ConstraintRow("normal", link, body.rotation[2, :] @ body.velocity_at(centre), UP)


def _caster(tree: Tree, caster: Any) -> list[ConstraintRow]:
    return [_resting(caster.link, tree.bodies[caster.link], caster.xyz)]


def _wheel(tree: Tree, wheel: Any) -> list[ConstraintRow]:
    """With both ends on the ground the axle cannot roll over, so its centre slides exactly as its contacts do."""
    body, axle = tree.bodies[wheel.link], ca.vertcat(-ca.sin(wheel.yaw), ca.cos(wheel.yaw), 0)
    ends = [_resting(wheel.link, body, wheel.xyz + side * wheel.track * axle) for side in (0.5, -0.5)]
    return [
        *ends,
        ConstraintRow("lateral", wheel.link, ca.dot(axle, body.velocity_at(wheel.xyz)), body.rotation @ axle),
    ]


def _loop(tree: Tree, loop: Any) -> list[ConstraintRow]:
    """The two ends coincide and, for a hinge, so do the two axes. Both are written in the first link's frame."""
    near, far = tree.bodies[loop.link], tree.bodies[loop.to_link]
    gap = near.rotation.T @ (near.xyz - far.point(loop.to_xyz)) + loop.xyz
    rows = [ConstraintRow("loop", loop.link, tree.rate(gap[k]), near.rotation[:, k], gap[k]) for k in range(3)]
    if loop.axis is not None:
        x, y, z = loop.axis.elements()
        sign = ca.if_else(z < 0, -1, 1)
        share = -1 / (sign + z)  # a basis across any unit vector, without a special case
        across = ca.blockcat(
            [[1 + sign * x * x * share, sign * x * y * share, -sign * x], [x * y * share, sign + y * y * share, -y]]
        )
        tilts = tree.value["size"] * across @ near.rotation.T @ far.rotation @ loop.to_axis  # lengths, like the gap
        rows += [ConstraintRow("loop", loop.link, tree.rate(tilt), ca.DM(3, 1), tilt) for tilt in tilts.elements()]
    return rows


CONSTRAINTS: dict[type, Callable[[Tree, Any], list[ConstraintRow]]] = {
    Caster: _caster,
    Foot: _caster,
    Wheel: _wheel,
    Loop: _loop,
}
