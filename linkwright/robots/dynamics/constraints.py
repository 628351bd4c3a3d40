"""Ideal constraints, each as a velocity that stays zero. Tags arrive with symbolic numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import casadi as ca

from linkwright.robots.dynamics.tree import Body, Tree
from linkwright.robots.tags import Caster, Wheel

UP = ca.DM([0, 0, 1])


@dataclass(frozen=True)
class Row:
    kind: str
    """normal (a support stays on the ground) or lateral (an axle does not slide)."""
    link: str
    velocity: ca.SX
    direction: ca.SX
    """The world direction of the constraint's force."""


def _resting(link: str, body: Body, centre: ca.SX) -> Row:
    return Row("normal", link, body.rotation[2, :] @ body.velocity_at(centre), UP)


def _caster(tree: Tree, caster: Any) -> list[Row]:
    return [_resting(caster.link, tree.bodies[caster.link], caster.xyz)]


def _wheel(tree: Tree, wheel: Any) -> list[Row]:
    """With both ends on the ground the axle cannot roll over, so its centre slides exactly as its contacts do."""
    body, axle = tree.bodies[wheel.link], ca.vertcat(-ca.sin(wheel.yaw), ca.cos(wheel.yaw), 0)
    ends = [_resting(wheel.link, body, wheel.xyz + side * wheel.track * axle) for side in (0.5, -0.5)]
    return [*ends, Row("lateral", wheel.link, ca.dot(axle, body.velocity_at(wheel.xyz)), body.rotation @ axle)]


CONSTRAINTS: dict[type, Callable[[Tree, Any], list[Row]]] = {Caster: _caster, Wheel: _wheel}
