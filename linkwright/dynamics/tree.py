"""Symbolic kinematics and rigid-body dynamics of a tree, in 3-D.

The generalised velocity is (root linear velocity, root angular velocity, ṙ), the first two in the root's own axes.
A fixed base is the same tree with those six held at zero.
"""

from collections.abc import Hashable, Mapping

import casadi as ca

from linkwright.dynamics.parameters import Parameters
from linkwright.elements.terms import BodyFrame
from linkwright.robots.description import Robot


def add_tree_parameters(parameters: Parameters, robot: Robot) -> Hashable:
    """Add the robot's geometry and inertia. Returns its topology, which with their structure decides the equations."""
    for link in robot.links:
        for name in ("mass", "com", "inertia"):
            parameters.add((name, link.name), getattr(link, name))
    for joint in robot.joints:
        parameters.add(("xyz", joint.name), joint.xyz)
        parameters.add(("rotation", joint.name), joint.rotation, direction=True)
        parameters.add(("axis", joint.name), joint.axis, direction=True)
        if joint.mimic:
            parameters.add(("mimic", joint.name), (joint.mimic.multiplier, joint.mimic.offset))
    return tuple((j.name, j.kind, j.parent, j.child, j.mimic and j.mimic.leader) for j in robot.joints)


class Tree:
    """Symbols for a robot's state, and expressions in them."""

    def __init__(self, robot: Robot, value: Mapping[Hashable, ca.SX]) -> None:
        self.robot = robot
        self.value = value
        count = len(robot.independent)
        self.xyz, self.rotation = ca.SX.sym("xyz", 3), ca.SX.sym("R", 3, 3)
        self.shape, self.velocity = ca.SX.sym("r", count), ca.SX.sym("v", 6 + count)
        self.acceleration = ca.SX.sym("a", 6 + count)
        self.positions: dict[str, ca.SX] = {}
        self.speeds: dict[str, ca.SX] = {}
        for joint in robot.moving:
            index = robot.independent.index(joint.mimic.leader if joint.mimic else joint.name)
            multiplier, offset = value["mimic", joint.name].elements() if joint.mimic else (1, 0)
            self.positions[joint.name] = multiplier * self.shape[index] + offset
            self.speeds[joint.name] = multiplier * self.velocity[6 + index]
        self.bodies = {robot.links[0].name: BodyFrame(self.xyz, self.rotation, self.velocity[:3], self.velocity[3:6])}
        for joint in robot.joints:
            self.bodies[joint.child] = self._carry(joint.name, joint.kind, self.bodies[joint.parent])

    @property
    def size(self) -> ca.SX:
        """A length typical of the robot, in metres."""
        return self.value["size"]

    def _carry(self, joint: str, kind: str, parent: BodyFrame) -> BodyFrame:
        offset, rotation, axis = (self.value[name, joint] for name in ("xyz", "rotation", "axis"))
        sliding = spin = ca.SX(3, 1)
        if kind == "prismatic":
            offset, sliding = offset + rotation @ axis * self.positions[joint], axis * self.speeds[joint]
        elif kind != "fixed":
            angle, along = self.positions[joint], axis @ axis.T
            rotation = rotation @ (along + ca.cos(angle) * (ca.SX.eye(3) - along) + ca.sin(angle) * ca.skew(axis))
            spin = axis * self.speeds[joint]
        return BodyFrame(
            parent.point(offset),
            parent.rotation @ rotation,
            rotation.T @ parent.velocity_at(offset) + sliding,
            rotation.T @ parent.angular_velocity + spin,
        )

    def rate(self, expression: ca.SX) -> ca.SX:
        """The time derivative of an expression in the pose and shape, at constant generalised velocity."""
        turning = self.rotation @ ca.skew(self.velocity[3:6])
        state = ca.vertcat(self.xyz, ca.vec(self.rotation), self.shape)
        rates = ca.vertcat(self.rotation @ self.velocity[:3], ca.vec(turning), self.velocity[6:, 0])
        return ca.jtimes(expression, state, rates)

    def generalised(self, velocities: ca.SX, forces: ca.SX) -> ca.SX:
        """The generalised force of `forces` that do work on `velocities`, which are linear in the tree's."""
        return ca.jtimes(velocities, self.velocity, forces, True)

    def inverse_dynamics(self) -> ca.SX:
        """M·a + b: the generalised force that gives `acceleration` without gravity, from Newton's and Euler's laws."""
        twists = ca.vertcat(*(ca.vertcat(b.velocity, b.angular_velocity) for b in self.bodies.values()))
        rates = ca.vertsplit(self.rate(twists) + ca.jtimes(twists, self.velocity, self.acceleration), 3)
        wrenches = []
        for (name, body), linear, angular in zip(self.bodies.items(), rates[::2], rates[1::2], strict=True):
            mass, com, inertia = (self.value[key, name] for key in ("mass", "com", "inertia"))
            spin = body.angular_velocity
            at_com = linear + ca.cross(angular, com) + ca.cross(spin, body.velocity_at(com))
            force = mass * at_com
            wrenches += [force, inertia @ angular + ca.cross(spin, inertia @ spin) + ca.cross(com, force)]
        return self.generalised(twists, ca.vertcat(*wrenches))
