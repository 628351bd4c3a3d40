"""A foot's directional Coulomb friction, rounded off below its `creep` speed so that it can be integrated."""

from typing import Any

import casadi as ca

from linkwright.dynamics.constraints import UP
from linkwright.dynamics.tree import Tree
from linkwright.dynamics.work import AppliedForce


def foot_friction(tree: Tree, foot: Any, load: ca.SX) -> AppliedForce:
    """Of all forces within the ellipse of the coefficients, the one that dissipates most."""
    body = tree.bodies[foot.link]
    sliding = (body.rotation @ body.velocity_at(foot.xyz - foot.radius * body.rotation.T @ UP))[:2]
    ahead = body.rotation[:2, :2] @ ca.vertcat(ca.cos(foot.yaw), ca.sin(foot.yaw))
    axes = ca.horzcat(ahead, ca.vertcat(-ahead[1], ahead[0])) / ca.sqrt(ca.sumsqr(ahead) + 1e-100)
    local = axes.T @ sliding
    squares = ca.vertcat(ca.if_else(local[0] > 0, foot.forward, foot.backward), foot.sideways) ** 2
    share = squares * local / ca.sqrt(ca.dot(squares, local**2) + squares * foot.creep**2 + 1e-100)
    force = -ca.fmax(load, 0) * axes @ share
    return AppliedForce(sliding, force, {"foot_force": ca.vertcat(force, 0)})
