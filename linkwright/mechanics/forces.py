"""The forces that act on every robot, whatever its elements."""

import casadi as ca

from linkwright.elements.terms import AppliedForce
from linkwright.mechanics.tree import Tree


def weight(tree: Tree, gravity: ca.SX) -> list[AppliedForce]:
    """Return the weight of each link, at its centre of mass and in its own axes. `gravity` is in world axes."""
    return [
        AppliedForce(body.velocity_at(tree.value["com", name]), body.rotation.T @ gravity * tree.value["mass", name])
        for name, body in tree.bodies.items()
    ]


def joint_damping(tree: Tree) -> list[AppliedForce]:
    """Return the effort of viscous damping in each moving joint."""
    return [AppliedForce(speed, -tree.value["damping", name] * speed) for name, speed in tree.speeds.items()]
