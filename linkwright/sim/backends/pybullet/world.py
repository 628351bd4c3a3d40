"""One robot in a PyBullet world of its own, with PyBullet's approximations switched off."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from linkwright.core.arrays import Array, cross
from linkwright.core.errors import SimulationError
from linkwright.core.frames import Frame
from linkwright.core.rotations import from_quaternion, rotate, to_quaternion
from linkwright.robots.kinematics import RobotState
from linkwright.robots.scale import joint_scales, typical_length
from linkwright.scenario import Scenario
from linkwright.sim.backends.pybullet.client import Client, pybullet
from linkwright.sim.backends.pybullet.units import Units, units_of
from linkwright.sim.backends.pybullet.urdf import Probe, engine_urdf, link_indices, load_urdf, principal

UNLIMITED = 1e12
"""A force or speed that no run reaches, in PyBullet's units."""

Reading = tuple[float, ...]
"""The raw state, in PyBullet's units: the position, quaternion, velocity and angular velocity of the root's
principal-inertia frame, and then the position, speed and motor torque of each moving joint."""

_FIRST_JOINT = 13
POSITIONS = slice(_FIRST_JOINT, None, 3)
SPEEDS = slice(_FIRST_JOINT + 1, None, 3)
MOTOR_TORQUES = slice(_FIRST_JOINT + 2, None, 3)
ROOT_POSITION, ROOT_QUATERNION, ROOT_VELOCITY, ROOT_SPIN = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 13)


def rotation_of(quaternion: Sequence[float], principal_axes: Array) -> Array:
    """The rotation of a link, from PyBullet's quaternion of its principal-inertia frame."""
    x, y, z, w = quaternion
    half = [
        [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
    ]
    return 2 * np.dot(half, principal_axes.T)


class World:
    """Its methods take and return SI units, but for readings. Whatever goes through `client` is in `units`."""

    def __init__(self, scenario: Scenario, probes: Sequence[Probe] = (), direct: bool = False) -> None:
        """`direct` gives the world PyBullet's direct constraint solver."""
        self.scenario = scenario
        self.robot = robot = scenario.engine_robot
        self.size = typical_length(robot, scenario.free_base)
        self.units = units = self.choose_units()
        self.size_in_units = self.size / units.length
        """The robot's size as PyBullet has it."""
        self.joint_units = joint_scales(robot, units.length)
        """For each moving joint, PyBullet's unit of position, in radians or metres."""
        self.effort_units = units.torque / self.joint_units
        """For each moving joint, PyBullet's unit of torque or force."""
        root_units = [*[units.length] * 3, 1, 1, 1, 1, *[units.length] * 3, 1, 1, 1]
        joint_units = np.column_stack([self.joint_units, self.joint_units, self.effort_units])
        self._reading_units = np.concatenate([root_units, joint_units.ravel()])
        if not scenario.free_base:
            # PyBullet takes anything welded to its first link for part of a fixed base, and then drops its contacts and
            # constraints. This probe becomes that first link.
            probes = [Probe(robot.links[0].name, (0.0, 0.0, 0.0), first=True), *probes]
        urdf = engine_urdf(robot, probes, units=units)
        self._principal_axes = principal(robot.links[0])[1]
        self.client = Client(direct=direct)
        self.step = 0.0
        self.planes: list[int] = []
        try:
            self.configure()
            if scenario.settings.world.ground:
                self.ground = self.add_plane()
            self.body = load_urdf(self.client, urdf, robot.name, useFixedBase=not scenario.free_base)
            self._index(probes)
            self.free_the_body()
            self._verify_inertia()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> World:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.client.release()

    def choose_units(self) -> Units:
        return units_of(self.scenario)

    def configure(self) -> None:
        self.client.setPhysicsEngineParameter(
            enableFileCaching=0,  # a cached file is served even after it changes
            enableConeFriction=0,  # the cone couples the two friction directions, and then a wheel cannot roll freely
            erp=1.0,  # each step closes the whole gap that the last one left in a loop or a gear
            contactERP=0.08,
            contactSlop=0.0,  # by default everything sinks 0.01 mm
            deterministicOverlappingPairs=1,
            reportSolverAnalytics=1,
        )
        self.set_gravity(self.scenario.settings.world.gravity)

    def reclaim(self) -> None:
        """Undo what other PyBullet code may have done to a setting that all worlds in a process share."""
        self.client.setPhysicsEngineParameter(contactBreakingThreshold=0.02)

    def set_gravity(self, gravity: Sequence[float]) -> None:
        self.client.setGravity(*(component / self.units.length for component in gravity))

    def add_plane(self) -> int:
        ground = self.client.createMultiBody(0, self.client.createCollisionShape(self.client.GEOM_PLANE))
        self.client.changeDynamics(ground, -1, lateralFriction=1.0)  # the coefficients of two bodies multiply
        self.planes.append(ground)
        return ground

    def _index(self, probes: Sequence[Probe]) -> None:
        found = link_indices(self.client, self.body)
        self.links = {name: found.get(number, -1) for number, name in enumerate(self.robot.link_names)}
        self.probes = {probe: found[number] for number, probe in enumerate(probes, start=len(self.links))}
        self.joints = [self.links[joint.child] for joint in self.robot.moving]

    def free_the_body(self) -> None:
        # These three redirect a whole changeDynamics call to the base, so they get a call of their own.
        self.client.changeDynamics(self.body, -1, linearDamping=0.0, angularDamping=0.0, maxJointVelocity=UNLIMITED)

    def _verify_inertia(self) -> None:
        units = np.array([self.units.mass, *[self.units.torque] * 3])
        negligible = 1e-14 * self.robot.mass * np.array([1, *[self.size**2] * 3])
        for link in self.robot.links[0 if self.scenario.free_base else 1 :]:
            mass, _, moments, *_ = self.client.getDynamicsInfo(self.body, self.links[link.name])
            wanted = np.array([link.mass, *principal(link)[0]])
            if np.any(np.abs(units * (mass, *moments) - wanted) > 1e-9 * wanted + negligible):
                raise SimulationError(f"PyBullet changed the inertia of link '{link.name}' on loading it")

    def place(self, posture: RobotState) -> None:
        """Set the pose and velocity. PyBullet wants those of the root's principal-inertia frame."""
        root = posture.root
        centre = root.point(self.robot.links[0].com)
        quaternion = to_quaternion(root.rotation @ self._principal_axes)
        joints = np.column_stack([posture.positions, posture.speeds, np.zeros(len(self.joints))])
        row = np.concatenate([centre, quaternion, root.velocity_at(centre), root.angular_velocity, joints.ravel()])
        self.restore(tuple((row / self._reading_units).tolist()))

    def restore(self, reading: Reading) -> None:
        """Put the robot back as it was when `reading` was taken."""
        client, body = self.client, self.body
        client.resetBasePositionAndOrientation(body, reading[ROOT_POSITION], reading[ROOT_QUATERNION])
        client.resetBaseVelocity(body, reading[ROOT_VELOCITY], reading[ROOT_SPIN])
        if self.joints:
            client.resetJointStatesMultiDof(body, self.joints, [*zip(reading[POSITIONS])], [*zip(reading[SPEEDS])])

    def read(self) -> Reading:
        """The present state; `decode` turns a list of readings into arrays."""
        body, connection = self.body, self.client.id
        centre, orientation = pybullet.getBasePositionAndOrientation(body, connection)
        velocity, spin = pybullet.getBaseVelocity(body, connection)
        row = centre + orientation + velocity + spin
        for position, speed, _, torque in pybullet.getJointStates(body, self.joints, connection) if self.joints else ():
            row += position, speed, torque
        return row

    def decode(self, readings: Sequence[Reading]) -> tuple[RobotState, Array]:
        """Postures with one row a reading, and the motor torques of the steps that led to them."""
        table = np.fromiter(chain.from_iterable(readings), float).reshape(len(readings), -1)
        diverged = ~(np.abs(table[:, :_FIRST_JOINT]) < UNLIMITED).all(axis=1) | ~table[:, ROOT_QUATERNION].any(axis=1)
        table[diverged, :_FIRST_JOINT] = np.nan
        table[diverged, ROOT_QUATERNION] = (0, 0, 0, 1)
        with np.errstate(over="ignore"):
            table *= self._reading_units
        rotation = from_quaternion(table[:, ROOT_QUATERNION]) @ self._principal_axes.T
        offset, spin = rotate(rotation, self.robot.links[0].com), table[:, ROOT_SPIN]
        root = Frame(table[:, ROOT_POSITION] - offset, rotation, table[:, ROOT_VELOCITY] - cross(spin, offset), spin)
        return RobotState(root, table[:, POSITIONS], table[:, SPEEDS]), table[:, MOTOR_TORQUES]

    def posture(self, reading: Reading) -> RobotState:
        """One sound reading, at a fraction of the cost of `decode`."""
        row = self._reading_units * reading
        rotation = rotation_of(reading[ROOT_QUATERNION], self._principal_axes)
        p, q, r = reading[ROOT_SPIN]
        a, b, c = (offset := rotation @ self.robot.links[0].com).tolist()
        velocity = row[ROOT_VELOCITY] - (q * c - r * b, r * a - p * c, p * b - q * a)
        root = Frame(row[ROOT_POSITION] - offset, rotation, velocity, row[ROOT_SPIN])
        return RobotState(root, row[POSITIONS], row[SPEEDS])
