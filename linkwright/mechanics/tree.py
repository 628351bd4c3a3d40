"""Symbolic kinematics and rigid-body dynamics of a tree, in 3-D.

The generalised velocity is (root linear velocity, root angular velocity, ṙ), the first two in the root's own axes.
A fixed base is the same tree with those six held at zero.
"""

from collections.abc import Hashable, Mapping, Sequence

import casadi as ca

from linkwright.elements.terms import AppliedForce, BodyFrame
from linkwright.mechanics.layout import ANGULAR, JOINTS, LINEAR, ROOT_DOFS
from linkwright.mechanics.parameters import Parameters
from linkwright.robots.description import Joint, Robot


def add_tree_parameters(parameters: Parameters, robot: Robot) -> Hashable:
    """Add the robot's geometry and inertia to `parameters`, and return its topology.

    The topology and the structure of the parameters together decide the form of the tree's equations.
    """
    for link in robot.links:
        parameters.add(("mass", link.name), link.mass)
        parameters.add(("com", link.name), link.com)
        parameters.add(("inertia", link.name), link.inertia)
    for name, actuator in robot.actuators.items():
        if actuator.rotor_inertia:
            parameters.add(("rotor", name), (actuator.gear_ratio, actuator.rotor_inertia))
    topology = []
    for joint in robot.joints:
        parameters.add(("xyz", joint.name), joint.xyz)
        parameters.add(("rotation", joint.name), joint.rotation, direction=True)
        parameters.add(("axis", joint.name), joint.axis, direction=True)
        leader = None
        if joint.mimic:
            parameters.add(("mimic", joint.name), (joint.mimic.multiplier, joint.mimic.offset))
            leader = joint.mimic.leader
        topology.append((joint.name, joint.kind, joint.parent, joint.child, leader))
    return tuple(topology)


class Tree:
    """Symbols for a robot's state, and the motion of its joints and links as expressions in them."""

    def __init__(self, robot: Robot, value: Mapping[Hashable, ca.SX]) -> None:
        joint_count = len(robot.independent)
        self.robot = robot
        self.value = value
        """Each block of the robot's `Parameters`, by its name."""
        self.xyz = ca.SX.sym("xyz", 3)
        """The root's position in the world."""
        self.rotation = ca.SX.sym("R", 3, 3)
        """The rotation from the root's axes to the world's."""
        self.shape = ca.SX.sym("r", joint_count)
        """The positions of the independent joints."""
        self.velocity = ca.SX.sym("v", ROOT_DOFS + joint_count)
        """The generalised velocity."""
        self.acceleration = ca.SX.sym("a", ROOT_DOFS + joint_count)
        """The time derivative of `velocity`."""

        self.positions: dict[str, ca.SX] = {}
        """The position of each moving joint, by name. Mimic joints are included, here and in `speeds`."""
        self.speeds: dict[str, ca.SX] = {}
        for joint in robot.moving:
            if joint.mimic:
                index = robot.independent.index(joint.mimic.leader)
                multiplier, offset = value["mimic", joint.name].elements()
            else:
                index = robot.independent.index(joint.name)
                multiplier, offset = 1, 0
            self.positions[joint.name] = multiplier * self.shape[index] + offset
            self.speeds[joint.name] = multiplier * self.velocity[ROOT_DOFS + index]

        root = BodyFrame(self.xyz, self.rotation, self.velocity[LINEAR], self.velocity[ANGULAR])
        self.bodies = {robot.links[0].name: root}
        """The frame of each link, by name."""
        for joint in robot.joints:
            self.bodies[joint.child] = self._child_frame(joint, self.bodies[joint.parent])

    @property
    def size(self) -> ca.SX:
        """A length typical of the robot, in metres."""
        return self.value["size"]

    @property
    def ground_axes(self) -> ca.SX:
        """The rotation from the ground's axes to the world's."""
        return self.value["ground_axes"]

    @property
    def gravity(self) -> ca.SX:
        """The acceleration of gravity, in world axes."""
        return self.value["gravity"]

    @property
    def wind(self) -> ca.SX:
        """The velocity of the fluid, in world axes."""
        return self.value["wind"]

    @property
    def push_time(self) -> ca.SX | None:
        """The time that decides which pushes act, or None if there are none."""
        return self.value.get("push_time")

    def _child_frame(self, joint: Joint, parent: BodyFrame) -> BodyFrame:
        """Return the pose and velocity of a joint's child link, given those of its parent."""
        offset = self.value["xyz", joint.name]
        rotation = self.value["rotation", joint.name]
        axis = self.value["axis", joint.name]
        relative_velocity = ca.SX(3, 1)
        relative_angular_velocity = ca.SX(3, 1)
        if joint.kind == "prismatic":
            offset = offset + rotation @ axis * self.positions[joint.name]
            relative_velocity = axis * self.speeds[joint.name]
        elif joint.kind != "fixed":
            rotation = rotation @ _axis_angle(axis, self.positions[joint.name])
            relative_angular_velocity = axis * self.speeds[joint.name]
        return BodyFrame(
            parent.point(offset),
            parent.rotation @ rotation,
            rotation.T @ parent.velocity_at(offset) + relative_velocity,
            rotation.T @ parent.angular_velocity + relative_angular_velocity,
        )

    def rate(self, expression: ca.SX) -> ca.SX:
        """Return the time derivative of an expression in the pose and shape, at constant generalised velocity."""
        rotation_rate = self.rotation @ ca.skew(self.velocity[ANGULAR])
        configuration = ca.vertcat(self.xyz, ca.vec(self.rotation), self.shape)
        rates = ca.vertcat(self.rotation @ self.velocity[LINEAR], ca.vec(rotation_rate), self.velocity[JOINTS, 0])
        return ca.jtimes(expression, configuration, rates)

    def full_rate(self, expression: ca.SX) -> ca.SX:
        """Return the time derivative of an expression in the whole state, in terms of `acceleration`."""
        return self.rate(expression) + ca.jtimes(expression, self.velocity, self.acceleration)

    def generalised_force(self, forces: Sequence[AppliedForce]) -> ca.SX:
        """Return the generalised force of all the `forces`, whose velocities must be linear in the tree's."""
        if not forces:
            return ca.SX.zeros(self.velocity.shape)
        velocities = ca.vertcat(*(applied.velocity for applied in forces))
        return ca.jtimes(velocities, self.velocity, ca.vertcat(*(applied.force for applied in forces)), True)

    def inverse_dynamics(self) -> ca.SX:
        """Return M·a + b, the generalised force that gives `acceleration` without gravity.

        It comes from Newton's and Euler's laws for each link, in the link's own axes. A rotor only resists the
        acceleration of its own joint.
        """
        twists = ca.vertcat(*(ca.vertcat(body.velocity, body.angular_velocity) for body in self.bodies.values()))
        twist_rates = self.full_rate(twists)
        wrenches = []
        for (name, body), twist_rate in zip(self.bodies.items(), ca.vertsplit(twist_rates, 6), strict=True):
            mass = self.value["mass", name]
            com = self.value["com", name]
            inertia = self.value["inertia", name]
            omega = body.angular_velocity
            omega_rate = twist_rate[ANGULAR]
            com_acceleration = twist_rate[LINEAR] + ca.cross(omega_rate, com) + ca.cross(omega, body.velocity_at(com))
            force = mass * com_acceleration
            torque = inertia @ omega_rate + ca.cross(omega, inertia @ omega) + ca.cross(com, force)
            wrenches += [force, torque]
        total = self.generalised_force([AppliedForce(twists, ca.vertcat(*wrenches))])
        for dof, name in enumerate(self.robot.independent, ROOT_DOFS):
            if ("rotor", name) in self.value:
                ratio, rotor_inertia = self.value["rotor", name].elements()
                total[dof] += ratio * rotor_inertia * (ratio * self.acceleration[dof])
        return total


def _axis_angle(axis: ca.SX, angle: ca.SX) -> ca.SX:
    """Return the matrix of a rotation about a unit axis, by Rodrigues' formula."""
    projection = axis @ axis.T
    return projection + ca.cos(angle) * (ca.SX.eye(3) - projection) + ca.sin(angle) * ca.skew(axis)
