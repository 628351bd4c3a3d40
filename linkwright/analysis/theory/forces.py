"""Applied forces, each as velocities and the forces that do work on them. Tags arrive with symbolic numbers."""

from collections.abc import Callable
from typing import Any

import casadi as ca

from linkwright.robots.symbolic import Tree
from linkwright.robots.tags import Wheel
from linkwright.scenario.settings import Load

Work = tuple[ca.SX, ca.SX]


def weight(tree: Tree, gravity: ca.SX) -> list[Work]:
    return [
        (body.velocity_at(tree.value["com", name]), body.rotation.T @ gravity * tree.value["mass", name])
        for name, body in tree.bodies.items()
    ]


def joint_damping(tree: Tree) -> list[Work]:
    return [(speed, -tree.value["damping", name] * speed) for name, speed in tree.speeds.items()]


def _load(tree: Tree, load: Any) -> Work:
    body = tree.bodies[load.link]
    return body.velocity_at(load.xyz), body.rotation.T @ load.force


def _rolling_damping(tree: Tree, wheel: Any) -> Work:
    forward = ca.vertcat(ca.cos(wheel.yaw), ca.sin(wheel.yaw), 0)
    rolling = ca.dot(forward, tree.bodies[wheel.link].velocity_at(wheel.xyz))
    return rolling, -wheel.rolling_damping * rolling


FORCES: dict[type, Callable[[Tree, Any], Work]] = {Load: _load, Wheel: _rolling_damping}
