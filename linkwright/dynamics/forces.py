"""Applied forces. Tags arrive with symbolic numbers."""

from collections.abc import Callable
from typing import Any

import casadi as ca

from linkwright.dynamics.drag import drag
from linkwright.dynamics.tree import Tree
from linkwright.dynamics.work import AppliedForce
from linkwright.elements import Drag, Load, Spring, Wheel


def weight(tree: Tree, gravity: ca.SX) -> list[AppliedForce]:
    return [
        AppliedForce(body.velocity_at(tree.value["com", name]), body.rotation.T @ gravity * tree.value["mass", name])
        for name, body in tree.bodies.items()
    ]


def joint_damping(tree: Tree) -> list[AppliedForce]:
    return [AppliedForce(speed, -tree.value["damping", name] * speed) for name, speed in tree.speeds.items()]


def _load(tree: Tree, load: Any) -> AppliedForce:
    body = tree.bodies[load.link]
    return AppliedForce(body.velocity_at(load.xyz), body.rotation.T @ load.force)


def _rolling_damping(tree: Tree, wheel: Any) -> AppliedForce:
    forward = ca.vertcat(ca.cos(wheel.yaw), ca.sin(wheel.yaw), 0)
    rolling = ca.dot(forward, tree.bodies[wheel.link].velocity_at(wheel.xyz))
    return AppliedForce(rolling, -wheel.rolling_damping * rolling)


def _spring(tree: Tree, spring: Any) -> AppliedForce:
    return AppliedForce(tree.speeds[spring.joint], spring.stiffness * (spring.rest - tree.positions[spring.joint]))


FORCES: dict[type, Callable[[Tree, Any], AppliedForce]] = {
    Load: _load,
    Wheel: _rolling_damping,
    Drag: drag,
    Spring: _spring,
}
