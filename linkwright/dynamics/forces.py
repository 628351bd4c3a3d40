"""Applied forces. Tags arrive with symbolic numbers."""

from collections.abc import Callable
from typing import Any

import casadi as ca

from linkwright.dynamics.drag import drag
from linkwright.dynamics.tree import Tree
from linkwright.dynamics.work import Applied
from linkwright.elements import Drag, Load, Spring, Wheel


def weight(tree: Tree, gravity: ca.SX) -> list[Applied]:
    return [
        Applied(body.velocity_at(tree.value["com", name]), body.rotation.T @ gravity * tree.value["mass", name])
        for name, body in tree.bodies.items()
    ]


def joint_damping(tree: Tree) -> list[Applied]:
    return [Applied(speed, -tree.value["damping", name] * speed) for name, speed in tree.speeds.items()]


def _load(tree: Tree, load: Any) -> Applied:
    body = tree.bodies[load.link]
    return Applied(body.velocity_at(load.xyz), body.rotation.T @ load.force)


def _rolling_damping(tree: Tree, wheel: Any) -> Applied:
    forward = ca.vertcat(ca.cos(wheel.yaw), ca.sin(wheel.yaw), 0)
    rolling = ca.dot(forward, tree.bodies[wheel.link].velocity_at(wheel.xyz))
    return Applied(rolling, -wheel.rolling_damping * rolling)


def _spring(tree: Tree, spring: Any) -> Applied:
    return Applied(tree.speeds[spring.joint], spring.stiffness * (spring.rest - tree.positions[spring.joint]))


FORCES: dict[type, Callable[[Tree, Any], Applied]] = {Load: _load, Wheel: _rolling_damping, Drag: drag, Spring: _spring}
