"""One robot in a PyBullet world of its own, with PyBullet's approximations switched off."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from linkwright.errors import SimulationError
from linkwright.robots.kinematics import Frame, Posture, cross
from linkwright.robots.rotations import Array, from_quaternion, to_quaternion, turn
from linkwright.robots.tags import Loop
from linkwright.scenario import Scenario
from linkwright.sim.bullet import Client
from linkwright.sim.model import Probe, engine_urdf, link_indices, load_urdf, principal

UNLIMITED = 1e12
"""A force or speed that no run reaches."""


class World:
    def __init__(self, scenario: Scenario, probes: Sequence[Probe] = ()) -> None:
        self.scenario, self.robot = scenario, scenario.engine_robot
        if not scenario.free_base:
            # PyBullet takes anything welded to its first link for part of a fixed base, and then drops its contacts and
            # constraints. This probe becomes that first link.
            probes = [Probe(self.robot.links[0].name, (0.0, 0.0, 0.0), first=True), *probes]
        urdf = engine_urdf(self.robot, probes)
        self._principal_axes = principal(self.robot.links[0])[1]
        self.client, self.step = Client(), 0.0
        try:
            self.configure()
            if scenario.settings.world.ground:
                self.ground = self.add_plane()
            self.body = load_urdf(self.client, urdf, self.robot.name, useFixedBase=not scenario.free_base)
            self._index(probes)
            self.free_the_body()
            self._gear_mimics()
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

    def configure(self) -> None:
        client, settings = self.client, self.scenario.settings
        client.setPhysicsEngineParameter(
            enableFileCaching=0,  # a cached file is served even after it changes
            enableConeFriction=0,  # the cone couples the two friction directions, and then a wheel cannot roll freely
            solverResidualThreshold=settings.engine.residual**2,  # the default leaves errors of 4e-5
            numSolverIterations=settings.engine.iterations,
            erp=1.0 if self.robot.tagged(Loop) else 0.2,  # the share of a gap that one step closes
            contactERP=0.08,
            globalCFM=0.0,
            contactSlop=0.0,  # by default everything sinks 0.01 mm
            deterministicOverlappingPairs=1,
        )
        client.setGravity(*settings.world.gravity)

    def add_plane(self) -> int:
        ground = self.client.createMultiBody(0, self.client.createCollisionShape(self.client.GEOM_PLANE))
        self.client.changeDynamics(ground, -1, lateralFriction=1.0)  # the coefficients of two bodies multiply
        return ground

    def _index(self, probes: Sequence[Probe]) -> None:
        found = link_indices(self.client, self.body)
        self.links = {name: found.get(number, -1) for number, name in enumerate(self.robot.link_names)}
        self.probes = {probe: found[number] for number, probe in enumerate(probes, start=len(self.links))}
        self.joints = [self.links[joint.child] for joint in self.robot.moving]

    def free_the_body(self) -> None:
        # These three redirect a whole changeDynamics call to the base, so they get a call of their own.
        self.client.changeDynamics(self.body, -1, linearDamping=0.0, angularDamping=0.0, maxJointVelocity=UNLIMITED)

    def _gear_mimics(self) -> None:
        client, body = self.client, self.body
        for joint, index in zip(self.robot.moving, self.joints, strict=True):
            if joint.mimic:
                leader = self.joints[self.robot.joint_index(joint.mimic.leader)]
                gear = client.createConstraint(body, index, body, leader, client.JOINT_GEAR, *[(1, 0, 0)] * 3)
                ratio = -joint.mimic.multiplier or 1e-300  # PyBullet takes 0 for “leave as it is”
                client.changeConstraint(gear, gearRatio=ratio, maxForce=UNLIMITED)

    def _verify_inertia(self) -> None:
        for link in self.robot.links[0 if self.scenario.free_base else 1 :]:
            mass, _, moments, *_ = self.client.getDynamicsInfo(self.body, self.links[link.name])
            wanted = np.array([link.mass, *principal(link)[0]])
            if np.any(np.abs((mass, *moments) - wanted) > 1e-9 * wanted + 1e-14 * self.robot.mass):
                raise SimulationError(f"PyBullet changed the inertia of link '{link.name}' on loading it")

    def place(self, posture: Posture) -> None:
        """Set the pose and velocity. PyBullet wants those of the root's principal-inertia frame."""
        root, client = posture.root, self.client
        centre, axes = root.point(self.robot.links[0].com), root.rotation @ self._principal_axes
        client.resetBasePositionAndOrientation(self.body, centre.tolist(), to_quaternion(axes).tolist())
        client.resetBaseVelocity(self.body, root.velocity_at(centre).tolist(), root.angular_velocity.tolist())
        if self.joints:
            joints = posture.positions[:, None].tolist(), posture.speeds[:, None].tolist()
            client.resetJointStatesMultiDof(self.body, self.joints, *joints)

    def read(self) -> tuple[float, ...]:
        """The raw state as one flat row; `decode` turns a list of them into arrays."""
        client, body = self.client, self.body
        centre, orientation = client.getBasePositionAndOrientation(body)
        velocity, spin = client.getBaseVelocity(body)
        row = centre + orientation + velocity + spin
        for position, speed, _, torque in client.getJointStates(body, self.joints) if self.joints else ():
            row += position, speed, torque
        return row

    def decode(self, readings: Sequence[tuple[float, ...]]) -> tuple[Posture, Array]:
        """Postures with one row a reading, and the motor torques of the steps that led to them."""
        table = np.fromiter(chain.from_iterable(readings), float).reshape(len(readings), -1)
        diverged = ~(np.abs(table[:, :13]) < UNLIMITED).all(axis=1) | ~table[:, 3:7].any(axis=1)
        table[diverged, :13], table[diverged, 3:7] = np.nan, (0, 0, 0, 1)
        rotation = from_quaternion(table[:, 3:7]) @ self._principal_axes.T
        offset, spin = turn(rotation, self.robot.links[0].com), table[:, 10:13]
        root = Frame(table[:, :3] - offset, rotation, table[:, 7:10] - cross(spin, offset), spin)
        return Posture(root, table[:, 13::3], table[:, 14::3]), table[:, 15::3]

    def posture(self, reading: tuple[float, ...]) -> Posture:
        """One sound reading, at a fraction of the cost of `decode`."""
        row, (x, y, z, w), (p, q, r) = np.array(reading), reading[3:7], reading[10:13]
        half = [
            [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
        ]
        rotation = 2 * np.dot(half, self._principal_axes.T)
        a, b, c = (offset := rotation @ self.robot.links[0].com).tolist()
        velocity = row[7:10] - (q * c - r * b, r * a - p * c, p * b - q * a)
        return Posture(Frame(row[:3] - offset, rotation, velocity, row[10:13]), row[13::3], row[14::3])
